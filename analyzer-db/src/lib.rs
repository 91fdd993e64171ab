//! The system analyzer database. Internal to pmusim: this API may change in any release.

mod database;
mod output;
mod schema;
mod write;

pub use database::Database;
pub use output::Output;
pub use schema::{APPLICATION_ID, FORMAT_VERSION};
pub use write::{Options, RunInfo, Status, Writer};
