//! The system analyzer database. Internal to pmusim: this API may change in any release.

mod counts;
mod database;
mod output;
pub mod range;
mod schema;
mod symbols;
mod write;

pub use counts::{BusMeasure, Counts};
pub use database::Database;
pub use output::Output;
pub use schema::{APPLICATION_ID, FORMAT_VERSION};
pub use symbols::SymbolTable;
pub use write::{Options, RunInfo, Status, Writer};
