//! What ran, and what was recorded.

use super::select;
use crate::command::without_env_values;
use anyhow::{Result, ensure};
use pmusim_model::Event;
use rusqlite::Connection;
use serde::Serialize;

/// The row of the `run` view.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Run {
    pub program: String,
    pub board: String,
    pub config: String,
    pub status: String,
    pub exit_code: Option<i32>,
    pub cycles: u64,
    pub start_cycle: u64,
    pub end_cycle: u64,
    pub clock_hz: u64,
    pub bus_divider: u64,
    pub cores: u8,
    pub trace: bool,
    pub command: Vec<String>,
    /// The recorded events, in the catalog's order.
    pub events: Vec<String>,
}

impl Run {
    pub(crate) fn read(connection: &Connection) -> Result<Run> {
        let sql = "SELECT name FROM events WHERE recorded ORDER BY code IS NULL, code, name";
        let events = select(connection, sql, &[], |row| row.get(0))?;
        Ok(connection.query_row("SELECT * FROM run", [], |row| {
            Ok(Run {
                program: row.get("program")?,
                board: row.get("board")?,
                config: row.get("config")?,
                status: row.get("status")?,
                exit_code: row.get("exit_code")?,
                cycles: row.get("cycles")?,
                start_cycle: row.get("start_cycle")?,
                end_cycle: row.get("end_cycle")?,
                clock_hz: row.get("clock_hz")?,
                bus_divider: row.get("bus_divider")?,
                cores: row.get("cores")?,
                trace: row.get("trace")?,
                command: without_env_values(
                    serde_json::from_str(&row.get::<_, String>("command")?).unwrap_or_default(),
                ),
                events,
            })
        })?)
    }

    pub fn records(&self, event: Event) -> bool {
        self.events.iter().any(|name| name == event.name())
    }

    /// Fails if `--events` left `event` out. Cycles can always be had from the cycle stack.
    pub fn require(&self, event: Event) -> Result<()> {
        ensure!(
            event == Event::CPU_CYCLES || self.records(event),
            "{event} was not recorded: run the program again without --events, or with {event} among them"
        );
        Ok(())
    }

    /// Such as `exited with 0`.
    pub fn ending(&self) -> String {
        match (self.status.as_str(), self.exit_code) {
            ("exited", Some(code)) => format!("exited with {code}"),
            ("limit", _) => "stopped at a limit".into(),
            ("fault", _) => "stopped at a fault".into(),
            ("interrupted", _) => "was interrupted".into(),
            (status, _) => status.into(),
        }
    }
}

/// The event that a user typed, if the database has it.
pub fn recorded_event(connection: &Connection, typed: &str) -> Result<Event> {
    let event = typed.parse()?;
    Run::read(connection)?.require(event)?;
    Ok(event)
}
