//! The system analyzer database. Internal to pmusim: this API may change in any release.

pub mod analysis;
pub mod command;
mod counts;
mod database;
pub mod event_names;
pub mod export;
pub mod library;
mod note;
pub mod output;
pub mod peer;
mod period;
pub mod range;
mod schema;
pub mod sweep;
pub mod text;
mod upgrade;
pub mod view;
mod write;

pub use counts::{BusMeasure, Counts, TotalsWithBus};
pub use database::Database;
pub use note::{Batch, Finding, Note};
pub use output::Output;
pub use schema::{APPLICATION_ID, FORMAT_VERSION};
pub use write::{Options, RunInfo, Status, Writer, WriterOptions};
