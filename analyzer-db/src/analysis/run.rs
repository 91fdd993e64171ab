//! What ran, and what was recorded.

use super::{Tally, select};
use crate::command::without_env_values;
use crate::schema::FORMAT_VERSION;
use anyhow::{Result, ensure};
use pmusim_model::Event;
use pmusim_notation::units::Bandwidth;
use rusqlite::Connection;
use serde::{Deserialize, Serialize};

/// Events that the databases before some format counted under another name, or not at all.
const REDEFINED: [(i32, Event, Option<Event>); 5] = [
    (2, Event::L1I_TLB_REFILL, Some(Event::L1I_TLB_WALK)),
    (2, Event::L1D_TLB_REFILL, Some(Event::L1D_TLB_WALK)),
    (2, Event::L1I_MICRO_TLB_MISS, Some(Event::L1I_TLB_REFILL)),
    (2, Event::L1D_MICRO_TLB_MISS, Some(Event::L1D_TLB_REFILL)),
    (2, Event::L1D_CACHE_WB, None),
];

/// The bytes in a second of the memory's one channel, when it only reads and when it only writes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct DramRates {
    pub read: u64,
    pub write: u64,
}

impl DramRates {
    fn of_board(yaml: &str) -> Option<DramRates> {
        #[derive(Deserialize)]
        struct Board {
            dram: Dram,
        }
        #[derive(Deserialize)]
        struct Dram {
            read_bandwidth: Bandwidth,
            write_bandwidth: Bandwidth,
        }
        let Board { dram } = serde_yaml::from_str(yaml).ok()?;
        Some(DramRates { read: dram.read_bandwidth.0, write: dram.write_bandwidth.0 })
    }
}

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
    pub dram: DramRates,
    pub cores: u8,
    pub trace: bool,
    pub command: Vec<String>,
    /// The recorded events, in the catalog's order.
    pub events: Vec<String>,
    pub format: i32,
    /// The events whose counts come from one of another name, because the format is an earlier one.
    pub stand_ins: Vec<(Event, Event)>,
}

impl Run {
    pub(crate) fn read(connection: &Connection) -> Result<Run> {
        let sql = "SELECT name FROM events WHERE recorded ORDER BY code IS NULL, code, name";
        let events = select(connection, sql, &[], |row| row.get(0))?;
        // The mark is set last, so a database that is being written has none.
        let format = match connection.query_row("PRAGMA user_version", [], |row| row.get(0))? {
            0 => FORMAT_VERSION,
            format => format,
        };
        let mut run = connection.query_row("SELECT * FROM run", [], |row| {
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
                dram: DramRates::of_board(row.get_ref("config")?.as_str()?).unwrap_or_default(),
                cores: row.get("cores")?,
                trace: row.get("trace")?,
                command: without_env_values(
                    serde_json::from_str(&row.get::<_, String>("command")?).unwrap_or_default(),
                ),
                events,
                format,
                stand_ins: Vec::new(),
            })
        })?;
        let known: Vec<String> = select(connection, "SELECT name FROM events", &[], |row| row.get(0))?;
        run.translate(FORMAT_VERSION, |event| known.iter().all(|name| name != event.name()));
        Ok(run)
    }

    /// Gives the events that `is_chosen` the meaning that they have in `format`.
    pub(super) fn translate(&mut self, format: i32, is_chosen: impl Fn(Event) -> bool) {
        let changed = REDEFINED.into_iter().filter(|(since, ..)| (self.format + 1..=format).contains(since));
        let changed = changed.filter(|&(_, event, _)| is_chosen(event) && self.stored_as(event) == event);
        for (_, event, stored) in Vec::from_iter(changed) {
            match stored.filter(|&stored| self.records(stored)) {
                Some(stored) => self.stand_ins.push((event, stored)),
                None => self.events.retain(|name| name != event.name()),
            }
        }
    }

    /// The event that holds this one's counts in the database.
    pub fn stored_as(&self, event: Event) -> Event {
        self.stand_ins.iter().find(|(known, _)| *known == event).map_or(event, |(_, stored)| *stored)
    }

    /// Gives each event that has a stand-in its count.
    pub(super) fn fill_in(&self, tally: &mut Tally) {
        let counts = self.stand_ins.iter().map(|(event, stored)| (event.name().to_owned(), tally.count(*stored)));
        let counts = Vec::from_iter(counts);
        tally.events.extend(counts);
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
    let event = crate::event_names::parse_event(typed)?;
    Run::read(connection)?.require(event)?;
    Ok(event)
}
