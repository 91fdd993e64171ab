//! The profile by instruction, which is kept by pattern and multiplied out at the end.
//!
//! A pattern has virtual addresses, and all processes share it. To be counted it is *placed*: given the instructions
//! that one `who` has at those addresses, and cut where it passes from one function into another.

mod cache;
mod extras;
mod profile;
mod tables;

pub use cache::{PatternCache, Placement};
pub use profile::{PatternProfile, PlacedId, PlacedPattern};
pub use tables::ProfileTables;
