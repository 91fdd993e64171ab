//! The database of a sweep: many runs' totals side by side.

mod comparison;
mod merge;
mod write;

pub use comparison::{ComparedPoint, Comparison, ProgramComparison, SettingEffect};
pub use merge::merge;
pub use write::{PointResult, SweepHeader, SweepWriter};

use crate::database::Database;
use crate::sql::sql;

/// The statement that gives the rows of `sweep_points` in today's columns.
fn points_statement(database: &Database) -> &'static str {
    let current = sql!("sweep/points");
    if database.connection().prepare_cached(current).is_ok() { current } else { sql!("sweep/points_of_format_1") }
}
