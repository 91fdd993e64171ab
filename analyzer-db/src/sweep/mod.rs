//! The database of a sweep: many runs' totals side by side.

mod comparison;
mod merge;
mod write;

pub use comparison::{Comparison, Effect, Point, ProgramComparison};
pub use merge::merge;
pub use write::{Header, PointResult, SweepWriter};
