//! How long calls took.

use super::Analysis;
use super::worst_call::tracing_command;
use crate::function::NamedFunction;
use crate::range::TracedCall;
use crate::sql::{Select, sql};
use anyhow::Result;
use pmusim_model::Event;
use rusqlite::Row;
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

/// Calls are read a window at a time. Windows grow in a run that is long because it mostly sleeps.
const MIN_WINDOW_CYCLES: u64 = 1 << 20;
const MAX_WINDOWS: u64 = 4096;

/// Cycles from entry to return, without interrupts, other tasks and sleep.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct CallStatistics {
    #[serde(flatten)]
    pub function: NamedFunction,
    pub calls: u64,
    pub min_cycles: u64,
    pub mean_cycles: f64,
    pub max_cycles: u64,
    pub max_start_cycle: u64,
    pub max_end_cycle: u64,
    pub max_core: u8,
    /// No call had returned when recording stopped, so the figures are lower bounds.
    pub unfinished: bool,
    /// The command that traces the worst call.
    pub command: Vec<String>,
}

impl CallStatistics {
    fn include(&mut self, call: &TracedCall) {
        let cycles = call.active_cycles;
        self.calls += 1;
        if self.calls == 1 {
            (self.function, self.min_cycles) = (NamedFunction::clone(&call.function), cycles);
        }
        self.min_cycles = self.min_cycles.min(cycles);
        self.mean_cycles += (cycles as f64 - self.mean_cycles) / self.calls as f64;
        if self.calls == 1 || cycles > self.max_cycles {
            (self.max_cycles, self.max_core) = (cycles, call.who.core);
            (self.max_start_cycle, self.max_end_cycle) = (call.cycles.start, call.cycles.end);
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct CallRanking {
    /// The most cycles of their own first.
    pub functions: Vec<CallStatistics>,
    pub left_out: usize,
    /// False if the figures of a function in the scope include its calls outside it.
    pub follows_scope: bool,
}

impl Analysis<'_> {
    /// The first `limit` functions, among `only` unless that is empty. A range takes the calls that start in it.
    pub fn calls(&self, only: &[NamedFunction], limit: usize) -> Result<CallRanking> {
        let is_narrowed = self.scope.picks_code() || (self.scope.core.is_some() && self.run.cores > 1);
        let mut functions = if self.scope.has_range() {
            self.calls_in_range()?
        } else {
            self.rows(sql!("calls/of_all_functions"), &[], read)?
        };
        let follows_scope = self.scope.has_range() || !is_narrowed;
        let costs = self.functions(Event::CPU_CYCLES)?.into_iter().map(|cost| (cost.function, cost.own.cycles()));
        let own: BTreeMap<NamedFunction, u64> = costs.collect();
        let own = |times: &CallStatistics| own.get(&times.function).copied().unwrap_or(0);
        functions
            .retain(|times| (follows_scope || own(times) > 0) && (only.is_empty() || only.contains(&times.function)));
        functions.sort_by_cached_key(|times| (Reverse(own(times)), times.function.clone()));
        let left_out = functions.len().saturating_sub(limit);
        functions.truncate(limit);
        for times in &mut functions {
            let worst = times.max_start_cycle..times.max_end_cycle;
            times.command = tracing_command(&self.run.command, self.database.path(), worst);
        }
        Ok(CallRanking { functions, left_out, follows_scope })
    }

    /// Over the whole run, whatever the scope.
    pub(crate) fn calls_of(&self, function: &NamedFunction) -> Result<Option<CallStatistics>> {
        self.optional_row(sql!("calls/of_function"), &function.parameters(), read)
    }

    fn calls_in_range(&self) -> Result<Vec<CallStatistics>> {
        let mut functions: BTreeMap<Arc<NamedFunction>, CallStatistics> = BTreeMap::new();
        let start = self.cycles().start;
        self.each_call(&mut |call| {
            if call.cycles.start >= start {
                functions.entry(call.function.clone()).or_default().include(call);
            }
        })?;
        Ok(functions.into_values().collect())
    }

    /// Visits each call of the trace that overlaps the range, without holding them all.
    pub(crate) fn each_call(&self, visit: &mut dyn FnMut(&TracedCall)) -> Result<()> {
        let Range { start, end } = self.cycles();
        let window = ((end - start) / MAX_WINDOWS).max(MIN_WINDOW_CYCLES);
        for from in (start..end).step_by(window as usize) {
            let calls = self.range(from..end.min(from + window))?.calls(0)?;
            calls.iter().filter(|call| call.cycles.start >= from || from == start).for_each(&mut *visit);
        }
        Ok(())
    }
}

fn read(row: &Row) -> rusqlite::Result<CallStatistics> {
    Ok(CallStatistics {
        function: NamedFunction::read(row, 0)?,
        calls: row.get(2)?,
        min_cycles: row.get(3)?,
        mean_cycles: row.get(4)?,
        max_cycles: row.get(5)?,
        max_start_cycle: row.get(6)?,
        max_end_cycle: row.get(7)?,
        max_core: row.get(8)?,
        unfinished: row.get(9)?,
        command: Vec::new(),
    })
}
