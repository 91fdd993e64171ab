//! Makes a database of an earlier format look like a new one, without changing its file.
//!
//! Its own tables and views stay as they are, and its ids are matched to ours by name. What it lacks is added in
//! SQLite's temporary schema, and filled from what it has.

use crate::database::select;
use crate::range::Reader;
use crate::schema::{FILES, FORMAT_VERSION};
use anyhow::Result;
use rusqlite::Connection;

/// The steps from format 1 to 2, 2 to 3 and so on.
const STEPS: [fn(&Connection) -> Result<()>; FORMAT_VERSION as usize - 1] = [from_format_1];

/// For the database of one run.
pub fn upgrade(connection: &Connection, format: i32) -> Result<()> {
    if format < FORMAT_VERSION {
        add_what_is_missing(connection)?;
    }
    (1..).zip(STEPS).filter(|(from, _)| *from >= format).try_for_each(|(_, step)| step(connection))
}

fn add_what_is_missing(connection: &Connection) -> Result<()> {
    let current = Connection::open_in_memory()?;
    FILES.iter().try_for_each(|file| current.execute_batch(file))?;
    let sql = "SELECT name, sql FROM sqlite_schema WHERE type IN ('table', 'view')";
    let mut stored = connection.prepare("SELECT 1 FROM sqlite_schema WHERE name = ?")?;
    for (name, sql) in select(&current, sql, &[], |row| <(String, String)>::try_from(row))? {
        if !stored.exists([name])? {
            connection.execute_batch(&sql.replacen("CREATE", "CREATE TEMP", 1))?;
        }
    }
    Ok(())
}

fn from_format_1(connection: &Connection) -> Result<()> {
    connection.execute_batch(include_str!("../schema/from-format-1.sql"))?;
    if connection.prepare("SELECT 1 FROM run WHERE trace AND cycles <> end_cycle - start_cycle")?.exists([])? {
        let mut insert = connection.prepare("INSERT INTO _periods VALUES (?1, ?2, ?2 - ?1)")?;
        for cycles in Reader::new(connection)?.traced_cycles(connection)? {
            insert.execute((cycles.start, cycles.end))?;
        }
    }
    Ok(())
}
