//! The database of a sweep: many runs' totals side by side.

mod comparison;
mod merge;
mod write;

pub use comparison::{Comparison, Effect, Point, ProgramComparison};
pub use merge::merge;
pub use write::{Header, PointResult, SweepWriter};

/// A query for the rows of `sweep_points`, in today's columns.
fn points_query(database: &crate::Database) -> &'static str {
    match database.connection().prepare("SELECT comparable FROM sweep_points") {
        Ok(_) => "SELECT * FROM sweep_points ORDER BY point",
        // Format 1.
        Err(_) => {
            "SELECT *, status IN ('exited', 'halted') AND coalesce(exit_code, 0) = 0 AND cycles > 0
             FROM sweep_points ORDER BY point"
        }
    }
}
