//! What a database says about a [`Scope`], as plain data for the text reports, the exports and the viewer.

mod calls;
mod costs;
mod data;
mod diff;
mod functions;
mod interrupts;
mod listing;
mod measures;
mod omissions;
mod pipeline;
mod report;
mod run;
mod scope;
mod sums;
mod tally;
#[cfg(test)]
mod tests;

pub use calls::{CallTimes, Calls};
pub use costs::{Cost, CostlyLine};
pub use data::{DataAccess, DataObject};
pub use diff::{Breach, Change, Diff, Threshold};
pub use functions::{FunctionCost, FunctionName, resolve_function};
pub use interrupts::InterruptTimes;
pub use listing::{Instruction, Listing, Source};
pub use measures::{Measures, Traffic};
pub use pipeline::{Pipeline, Step};
pub use report::{CauseShare, Finding, Part, PluginResult, Report};
pub use run::{DramRates, Run, recorded_event};
pub use scope::{Scope, resolve_process};
pub use tally::Tally;
pub(crate) use tally::is_awake;

use crate::Database;
use crate::database::each;
pub(crate) use crate::database::select;
use anyhow::{Result, ensure};
use rusqlite::{Row, ToSql};
use std::ops::Range;

pub struct Analysis<'db> {
    database: &'db Database,
    run: Run,
    scope: Scope,
}

impl<'db> Analysis<'db> {
    pub fn new(database: &'db Database, scope: Scope) -> Result<Analysis<'db>> {
        let name = database.path().display();
        ensure!(database.has_view("run")?, "{name} holds a sweep, not one run: use `pmusim report` or `pmusim query`");
        let run = Run::read(database.connection())?;
        if let Some(core) = scope.core {
            ensure!(core < run.cores, "{name} has no core {core}: its last is core {}", run.cores.saturating_sub(1));
        }
        let analysis = Analysis { database, run, scope };
        if analysis.scope.has_range() {
            database.require_trace("a range of cycles")?;
            let Run { start_cycle, end_cycle, .. } = analysis.run;
            ensure!(
                !analysis.cycles().is_empty(),
                "no recorded cycle is in that range: {name} has cycles {start_cycle} until {end_cycle}"
            );
        }
        Ok(analysis)
    }

    /// For a comparison: each event means what it does in `other`, if that has a later format.
    pub fn beside(&self, other: &Analysis) -> Analysis<'db> {
        let mut run = self.run.clone();
        run.translate(other.run.format, |_| true);
        Analysis { database: self.database, run, scope: self.scope.clone() }
    }

    pub fn database(&self) -> &'db Database {
        self.database
    }

    pub fn run(&self) -> &Run {
        &self.run
    }

    pub fn scope(&self) -> &Scope {
        &self.scope
    }

    /// The scope's range, within the run's.
    pub fn cycles(&self) -> Range<u64> {
        let start = self.scope.from.unwrap_or(0).max(self.run.start_cycle);
        start..self.scope.until.unwrap_or(u64::MAX).min(self.run.end_cycle)
    }

    pub(crate) fn select<T>(
        &self,
        sql: &str,
        parameters: &[&dyn ToSql],
        read: fn(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        select(self.database.connection(), sql, parameters, read)
    }

    pub(crate) fn each(
        &self,
        sql: &str,
        parameters: &[&dyn ToSql],
        take: &mut dyn FnMut(&Row) -> Result<()>,
    ) -> Result<()> {
        each(self.database.connection(), sql, parameters, take)
    }
}

/// SQLite keeps an address as a signed integer.
pub(crate) fn address(row: &Row, column: usize) -> rusqlite::Result<u64> {
    row.get(column).map(i64::cast_unsigned)
}

/// Kernel addresses do not fit a JavaScript number.
fn as_hex<S: serde::Serializer>(address: &u64, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&format_args!("{address:#x}"))
}
