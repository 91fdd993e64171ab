//! Opening a finished database.

use crate::output::{is_database, plain_path};
use crate::range::Reader;
use crate::schema::FORMAT_VERSION;
use crate::upgrade::upgrade;
use anyhow::{Context, Result, bail, ensure};
use rusqlite::{Connection, OpenFlags, Row, ToSql};
use std::cell::{OnceCell, RefCell, RefMut};
use std::path::{Path, PathBuf};

/// A pmusim database, open read-only.
pub struct Database {
    connection: Connection,
    path: PathBuf,
    reader: OnceCell<RefCell<Reader>>,
}

impl Database {
    pub fn open(path: impl AsRef<Path>) -> Result<Database> {
        let path = path.as_ref();
        let name = path.display();
        ensure!(path.exists(), "{name} does not exist: `pmusim run PROGRAM` writes a database");
        ensure!(
            path.is_file() && is_database(path)?,
            "{name} is not a pmusim database: give the .db file that `pmusim run PROGRAM` writes"
        );
        let damaged = || format!("{name} is damaged (run the program again)");
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = Connection::open_with_flags(plain_path(path), flags).with_context(damaged)?;
        let version: i32 = connection.query_row("PRAGMA user_version", [], |row| row.get(0)).with_context(damaged)?;
        if version > FORMAT_VERSION {
            bail!("{name} has format {version}, and this pmusim reads up to format {FORMAT_VERSION}: upgrade pmusim");
        }
        connection.execute_batch("PRAGMA cache_size = -65536; PRAGMA temp_store = MEMORY").with_context(damaged)?;
        connection.query_row("SELECT count(*) FROM sqlite_schema", [], |_| Ok(())).with_context(damaged)?;
        connection.set_prepared_statement_cache_capacity(64);
        let database = Database { connection, path: path.into(), reader: OnceCell::new() };
        if database.has_view("run")? {
            upgrade(&database.connection, version).with_context(damaged)?;
        }
        Ok(database)
    }

    pub fn connection(&self) -> &Connection {
        &self.connection
    }

    pub(crate) fn reader(&self) -> Result<RefMut<'_, Reader>> {
        let reader = match self.reader.get() {
            Some(reader) => reader,
            None => {
                let reader = Reader::new(&self.connection)?;
                self.reader.get_or_init(|| RefCell::new(reader))
            }
        };
        Ok(reader.borrow_mut())
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether it has a table or view of this name. A sweep's database has no `run`.
    pub fn has_view(&self, name: &str) -> Result<bool> {
        Ok(self.connection.prepare_cached("SELECT 1 FROM pragma_table_info(?)")?.exists([name])?)
    }

    pub fn has_trace(&self) -> Result<bool> {
        Ok(self.has_view("run")? && self.connection.query_row("SELECT trace FROM run", [], |row| row.get(0))?)
    }

    /// Fails, saying what to do, if the run had no `--trace`. `what` is the thing that needs it.
    pub fn require_trace(&self, what: &str) -> Result<()> {
        ensure!(
            self.has_trace()?,
            "{what} needs every cycle, and {} was recorded without them: run the program again with --trace",
            self.path.display()
        );
        Ok(())
    }
}

pub(crate) fn select<T>(
    connection: &Connection,
    sql: &str,
    parameters: &[&dyn ToSql],
    read: fn(&Row) -> rusqlite::Result<T>,
) -> Result<Vec<T>> {
    let mut rows = Vec::new();
    each(connection, sql, parameters, &mut |row| {
        rows.push(read(row)?);
        Ok(())
    })?;
    Ok(rows)
}

pub(crate) fn each(
    connection: &Connection,
    sql: &str,
    parameters: &[&dyn ToSql],
    take: &mut dyn FnMut(&Row) -> Result<()>,
) -> Result<()> {
    let mut statement = connection.prepare_cached(sql)?;
    let mut rows = statement.query(parameters)?;
    while let Some(row) = rows.next()? {
        take(row)?;
    }
    Ok(())
}
