//! All that a database shows its users, for comparing with another.

use crate::Database;
use rusqlite::types::Value;
use std::collections::BTreeMap;

/// These tell how pmusim was called, and how it cut the trace into spans and passes.
const INCIDENTAL_COLUMNS: &str = "'command', 'max_span', 'span_start', 'span_bound', 'sequence'";
/// All that `sequence` promises.
const PROGRAM_ORDER: &str = "SELECT core, cycle, pc, cause FROM pipeline ORDER BY core, sequence";

/// The sorted rows of each public view, by the query that gave them.
pub struct Views(BTreeMap<String, Vec<Vec<Value>>>);

impl Database {
    pub fn views(&self) -> Views {
        let queries = self.rows(&format!(
            r#"SELECT format('SELECT %s FROM %s ORDER BY %s', columns, name, columns) FROM (
                SELECT v.name, group_concat(format('"%w"', c.name), ', ') AS columns
                FROM sqlite_schema v, pragma_table_info(v.name) c
                WHERE v.type = 'view' AND v.name NOT GLOB '_*' AND c.name NOT IN ({INCIDENTAL_COLUMNS})
                GROUP BY v.name)"#
        ));
        assert!(!queries.is_empty(), "the database has no views");
        let queries = queries.into_iter().flatten().chain([Value::Text(PROGRAM_ORDER.to_owned())]);
        Views(BTreeMap::from_iter(queries.map(|query| {
            let Value::Text(query) = query else { unreachable!("format gives text") };
            let rows = self.rows(&query);
            (query, rows)
        })))
    }
}

impl Views {
    /// A failure names the `case`, and shows the first difference in each view.
    #[track_caller]
    pub fn assert_same(&self, expected: &Views, case: &str) {
        assert!(self.0.keys().eq(expected.0.keys()), "{case}: the views are not the same ones");
        let differences = self.0.iter().zip(expected.0.values()).filter_map(|((query, found), expected)| {
            let row = (0..found.len().max(expected.len())).find(|&row| found.get(row) != expected.get(row))?;
            Some(format!("\n{query}\n   found {:?}\nexpected {:?}", found.get(row), expected.get(row)))
        });
        let differences = String::from_iter(differences);
        assert!(differences.is_empty(), "{case}{differences}");
    }
}
