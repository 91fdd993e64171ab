//! A database as an output.

use super::sqlite_file::connect_to;
use super::{Draft, OutputKind};
use crate::database::Database;
use crate::schema::{APPLICATION_ID, FORMAT_VERSION, starts_database};
use crate::sql::{Select, sql};
use anyhow::Result;
use rusqlite::Connection;
use std::path::Path;

const PAGE_BYTES: u32 = 8 << 10;
/// A span is a few KiB long, and would leave much of a smaller page empty.
const TRACE_PAGE_BYTES: u32 = 32 << 10;

const DATABASE: OutputKind = OutputKind {
    option: "-o",
    objection: |_, head| (!starts_database(head)).then_some("not a pmusim database"),
    is_blank: |path| {
        let cycles = |run: Database| run.connection().row(sql!("database/recorded_cycles"), &[], |row| row.get(0)).ok();
        Database::open(path).ok().and_then(cycles) == Some(0u64)
    },
};

/// A database in the making. Dropping it leaves the folder as it was.
pub struct DatabaseDraft(Draft);

impl DatabaseDraft {
    pub fn create(target: &Path) -> Result<DatabaseDraft> {
        Draft::create(target, &DATABASE).map(DatabaseDraft)
    }

    pub fn target(&self) -> &Path {
        self.0.name()
    }

    /// Opens the empty database, inside a transaction that [`DatabaseDraft::commit`] ends.
    pub fn connect(&self, has_trace: bool) -> Result<Connection> {
        let connection = connect_to(self.0.file())?;
        connection.pragma_update(None, "page_size", if has_trace { TRACE_PAGE_BYTES } else { PAGE_BYTES })?;
        connection.execute_batch(sql!("database/prepare_to_write"))?;
        connection.set_prepared_statement_cache_capacity(64);
        Ok(connection)
    }

    /// Marks the database complete and puts it in place.
    pub fn commit(self, connection: Connection) -> Result<()> {
        connection.execute_batch("COMMIT")?;
        connection.pragma_update(None, "user_version", FORMAT_VERSION)?;
        connection.pragma_update(None, "application_id", APPLICATION_ID)?;
        connection.close().map_err(|(_, error)| error)?;
        self.0.commit()
    }
}
