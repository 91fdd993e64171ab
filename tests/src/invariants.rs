//! What must hold of every database, and of two that should agree.

use crate::Database;

impl Database {
    /// Each event adds up to the same in every view, and every cycle of every core has one cause. `totals` and
    /// `run.cycles` are the model's own counts, and the other views come from its records.
    #[track_caller]
    pub fn assert_consistent(&self) {
        let sums = |view: &str| {
            self.rows(&format!(
                "SELECT core, event, sum(count) FROM {view} GROUP BY 1, 2 HAVING sum(count) > 0 ORDER BY 1, 2"
            ))
        };
        let traced: bool = self.value("SELECT trace FROM run");
        for view in ["samples", "pc_events"].into_iter().chain(traced.then_some("cycle_events")) {
            assert_eq!(sums(view), sums("totals"), "{view} and totals disagree");
        }
        let whole_cores = "SELECT count(*) FROM (SELECT sum(cycles) AS cycles FROM cycle_stack GROUP BY core) JOIN run USING (cycles)";
        let stacks = self.rows("SELECT core, sum(cycles), (SELECT cycles FROM run) FROM cycle_stack GROUP BY core");
        assert_eq!(
            self.value::<i64>(whole_cores),
            self.value::<i64>("SELECT cores * (cycles > 0) FROM run"),
            "{stacks:?}"
        );
        assert_eq!(self.value::<String>("PRAGMA integrity_check"), "ok");
    }

    /// The same counts fall on the same instructions.
    #[track_caller]
    pub fn assert_same_counts(&self, other: &Database) {
        for query in [
            "SELECT core, event, count FROM totals ORDER BY 1, 2",
            "SELECT core, cause, sum(cycles) FROM cycle_stack GROUP BY 1, 2 ORDER BY 1, 2",
            "SELECT core, el, pid, pc, event, sum(count) FROM pc_events GROUP BY 1, 2, 3, 4, 5 ORDER BY 1, 2, 3, 4, 5",
        ] {
            let (ours, theirs) = (self.rows(query), other.rows(query));
            let difference = ours.iter().zip(&theirs).find(|(ours, theirs)| ours != theirs);
            assert!(ours == theirs, "{query}: the first difference is {difference:?}");
        }
    }

    /// Each core's counts are the sum of those in `parts`.
    #[track_caller]
    pub fn assert_sum_of(&self, parts: &[&Database]) {
        let counts = |database: &Database| -> Vec<i64> {
            let mut statement =
                database.0.prepare("SELECT count FROM totals ORDER BY core, event").expect("a database");
            statement.query_map([], |row| row.get(0)).and_then(Iterator::collect).expect("counts")
        };
        let add = |sum: Vec<i64>, part: Vec<i64>| sum.iter().zip(part).map(|(sum, count)| sum + count).collect();
        let sum = parts.iter().map(|part| counts(part)).reduce(add).unwrap_or_default();
        let names = self.rows("SELECT core, event FROM totals ORDER BY core, event");
        let wrong: Vec<_> =
            names.iter().zip(counts(self).into_iter().zip(sum)).filter(|(_, (whole, sum))| whole != sum).collect();
        assert!(wrong.is_empty(), "the whole and the sum of its parts differ: {wrong:?}");
    }
}
