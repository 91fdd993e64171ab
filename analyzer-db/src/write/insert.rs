//! Inserting rows.

use anyhow::Result;
use rusqlite::types::Value;
use rusqlite::{Connection, Params, params_from_iter};

const ROWS_PER_STATEMENT: usize = 32;

pub fn insert(db: &Connection, sql: &str, row: impl Params) -> Result<()> {
    db.prepare_cached(sql)?.execute(row)?;
    Ok(())
}

/// Inserts many rows with each statement, which is about twice as quick as one at a time.
pub struct Bulk<'db> {
    db: &'db Connection,
    table: &'static str,
    on_conflict: &'static str,
    columns: usize,
    values: Vec<Value>,
    full_statement: String,
}

impl<'db> Bulk<'db> {
    pub fn new(db: &'db Connection, table: &'static str) -> Bulk<'db> {
        Bulk { db, table, on_conflict: "", columns: 0, values: Vec::new(), full_statement: String::new() }
    }

    /// Adds to the `count` of a row that is there already.
    pub fn adding(db: &'db Connection, table: &'static str) -> Bulk<'db> {
        Bulk { on_conflict: "ON CONFLICT DO UPDATE SET count = count + excluded.count", ..Bulk::new(db, table) }
    }

    pub fn push(&mut self, row: impl IntoIterator<Item = Value>) -> Result<()> {
        self.values.extend(row);
        if self.columns == 0 {
            self.columns = self.values.len();
            self.full_statement = self.statement(ROWS_PER_STATEMENT);
        }
        if self.values.len() == self.columns * ROWS_PER_STATEMENT {
            insert(self.db, &self.full_statement, params_from_iter(&self.values))?;
            self.values.clear();
        }
        Ok(())
    }

    pub fn flush(&mut self) -> Result<()> {
        if !self.values.is_empty() {
            let statement = self.statement(1);
            for row in self.values.chunks(self.columns) {
                insert(self.db, &statement, params_from_iter(row))?;
            }
            self.values.clear();
        }
        Ok(())
    }

    fn statement(&self, rows: usize) -> String {
        let row = format!("({})", vec!["?"; self.columns].join(","));
        // With no journal there is nothing to roll a statement back to, and FAIL spares SQLite from preparing for it.
        format!("INSERT OR FAIL INTO {} VALUES {} {}", self.table, vec![row; rows].join(","), self.on_conflict)
    }
}

/// An address or count, as the signed integer with the same bits.
pub fn int(number: impl Into<u64>) -> Value {
    Value::Integer(number.into() as i64)
}
