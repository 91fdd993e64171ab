//! Everything that was counted in a scope: what metrics are made from.

use super::{DramRates, Run, Scope, Tally, select};
use crate::{BusMeasure, Counts};
use anyhow::Result;
use pmusim_model::{Cause, Event};
use rusqlite::Connection;
use rusqlite::types::Value;
use serde::Serialize;

/// Sums over bus transactions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Traffic {
    pub transactions: u64,
    pub read_bytes: u64,
    pub write_bytes: u64,
    pub latency: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Measures {
    /// Each recorded event, zeros too, and the cycles of each cause.
    pub tally: Tally,
    pub bus: Traffic,
    /// The recorded time; for a level or a process, no more than it ran.
    pub elapsed_cycles: u64,
    pub clock_hz: u64,
    pub bus_divider: u64,
    pub dram: DramRates,
}

type Measure = (&'static str, fn(&Measures) -> u64);

const MEASURES: [Measure; 9] = [
    ("elapsed_cycles", |measures| measures.elapsed_cycles),
    ("clock_hz", |measures| measures.clock_hz),
    ("bus_divider", |measures| measures.bus_divider),
    ("dram_read_bandwidth", |measures| measures.dram.read),
    ("dram_write_bandwidth", |measures| measures.dram.write),
    (BusMeasure::Transactions.name(), |measures| measures.bus.transactions),
    (BusMeasure::ReadBytes.name(), |measures| measures.bus.read_bytes),
    (BusMeasure::WriteBytes.name(), |measures| measures.bus.write_bytes),
    (BusMeasure::Latency.name(), |measures| measures.bus.latency),
];

impl Measures {
    /// From what a stretch of a trace counted in so many recorded `cycles`.
    pub fn of_stretch(run: &Run, scope: &Scope, counts: &Counts, cycles: u64) -> Measures {
        let bus = Traffic {
            transactions: counts[BusMeasure::Transactions],
            read_bytes: counts[BusMeasure::ReadBytes],
            write_bytes: counts[BusMeasure::WriteBytes],
            latency: counts[BusMeasure::Latency],
        };
        Measures::new(run, scope, counts.into(), bus, cycles)
    }

    fn new(run: &Run, scope: &Scope, mut tally: Tally, bus: Traffic, cycles: u64) -> Measures {
        for event in &run.events {
            tally.add(event, 0);
        }
        run.fill_in(&mut tally);
        let elapsed_cycles = if scope.picks_code() { cycles.min(tally.cycles()) } else { cycles };
        Measures { tally, bus, elapsed_cycles, clock_hz: run.clock_hz, bus_divider: run.bus_divider, dram: run.dram }
    }

    /// Over the whole run, whatever the scope's range.
    pub(crate) fn read(connection: &Connection, run: &Run, scope: &Scope) -> Result<Measures> {
        let who = scope.who();
        let events = if scope.picks_code() { "samples" } else { "totals" };
        let sql = format!(
            "SELECT event, sum(count) FROM {events} WHERE {who} GROUP BY event
             UNION ALL SELECT cause, sum(cycles) FROM cycle_stack WHERE {who} GROUP BY cause"
        );
        let mut tally = Tally::default();
        for (name, count) in select(connection, &sql, &[], |row| <(String, u64)>::try_from(row))? {
            tally.add(&name, count);
        }
        let sql = format!(
            "SELECT sum(transactions), sum(bytes * (1 - is_write)), sum(bytes * is_write), sum(cycles)
             FROM bus_totals WHERE {who} HAVING count(*) > 0"
        );
        let bus = select(connection, &sql, &[], |row| {
            Ok(Traffic {
                transactions: row.get(0)?,
                read_bytes: row.get(1)?,
                write_bytes: row.get(2)?,
                latency: row.get(3)?,
            })
        })?;
        Ok(Measures::new(run, scope, tally, bus.first().copied().unwrap_or_default(), run.cycles))
    }

    pub fn seconds(&self) -> Option<f64> {
        (self.clock_hz > 0).then(|| self.elapsed_cycles as f64 / self.clock_hz as f64)
    }

    /// The SQL parameters that it gives values to.
    pub fn names() -> impl Iterator<Item = &'static str> {
        let events = Event::ALL.iter().map(|event| event.name());
        let causes = Cause::ALL.iter().map(|cause| cause.name());
        events.chain(causes).chain(MEASURES.map(|(name, _)| name)).chain(["seconds"])
    }

    /// A real number, so that dividing one by another does not round; NULL for an event that was not recorded.
    pub(crate) fn parameter(&self, name: &str) -> Value {
        let count = match MEASURES.iter().find(|(measure, _)| *measure == name) {
            Some((_, read)) => Some(read(self)),
            None if name == "seconds" => return self.seconds().into(),
            None => self.tally.find(name).or(Cause::ALL.iter().any(|cause| cause.name() == name).then_some(0)),
        };
        count.map(|count| count as f64).into()
    }
}
