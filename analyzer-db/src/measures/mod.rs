//! Everything that was counted in a scope: what metrics are made from.

mod parameter;
mod run;
mod tally;

pub(crate) use parameter::Measure;
pub use run::{DramRates, RecordedRun};
pub use tally::Tally;
pub(crate) use tally::cost_named;

use crate::counts::{BusMeasure, TotalsWithBus};
use crate::scope::{Scope, ScopedConnection};
use crate::sql::{Select, sql};
use anyhow::Result;
use rusqlite::Connection;
use serde::Serialize;

/// Sums over bus transactions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct BusSums {
    pub transactions: u64,
    pub read_bytes: u64,
    pub write_bytes: u64,
    pub latency: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Measures {
    /// Each recorded event, zeros too, and the cycles of each cause.
    pub tally: Tally,
    pub bus: BusSums,
    /// The recorded time; for a level or a process, no more than it ran.
    pub elapsed_cycles: u64,
    pub clock_hz: u64,
    pub bus_divider: u64,
    pub dram: DramRates,
}

impl Measures {
    /// Whatever the scope's range.
    pub(crate) fn of_whole_run(connection: &Connection, run: &RecordedRun, scope: &Scope) -> Result<Measures> {
        let scoped = ScopedConnection { connection, scope };
        let events =
            if scope.picks_code() { sql!("measures/events_of_code") } else { sql!("measures/events_of_cores") };
        let mut tally = Tally::default();
        for sql in [events, sql!("measures/causes")] {
            scoped.each_row(sql, &[], &mut |row| tally.add_row(row, 1))?;
        }
        let bus = scoped.optional_row(sql!("measures/bus"), &[], |row| {
            let (transactions, read_bytes, write_bytes, latency) = row.try_into()?;
            Ok(BusSums { transactions, read_bytes, write_bytes, latency })
        })?;
        Ok(Measures::new(run, scope, tally, bus.unwrap_or_default(), run.cycles))
    }

    /// From what a range counted in so many recorded `cycles`.
    pub(crate) fn of_range(run: &RecordedRun, scope: &Scope, counts: &TotalsWithBus, cycles: u64) -> Measures {
        let bus = BusSums {
            transactions: counts[BusMeasure::Transactions],
            read_bytes: counts[BusMeasure::ReadBytes],
            write_bytes: counts[BusMeasure::WriteBytes],
            latency: counts[BusMeasure::Latency],
        };
        Measures::new(run, scope, counts.into(), bus, cycles)
    }

    fn new(run: &RecordedRun, scope: &Scope, mut tally: Tally, bus: BusSums, cycles: u64) -> Measures {
        run.events.iter().for_each(|&event| tally.add(event, 0));
        run.fill_in(&mut tally);
        let elapsed_cycles = if scope.picks_code() { cycles.min(tally.cycles()) } else { cycles };
        Measures { tally, bus, elapsed_cycles, clock_hz: run.clock_hz, bus_divider: run.bus_divider, dram: run.dram }
    }
}
