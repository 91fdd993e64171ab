//! How long calls took, and how to look at the worst.

use super::{Analysis, FunctionName, Run};
use crate::range::{Call, Function};
use anyhow::Result;
use pmusim_model::Event;
use rusqlite::Row;
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

/// Calls are read a window at a time. Windows grow in a run that is long because it mostly sleeps.
const MIN_WINDOW_CYCLES: u64 = 1 << 20;
const MAX_WINDOWS: u64 = 4096;

/// Cycles from entry to return, without interrupts, other tasks and sleep.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct CallTimes {
    #[serde(flatten)]
    pub name: FunctionName,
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

impl CallTimes {
    fn include(&mut self, call: &Call) {
        let cycles = call.active_cycles;
        self.calls += 1;
        if self.calls == 1 {
            (self.name, self.min_cycles) = (call.function.as_ref().into(), cycles);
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
pub struct Calls {
    /// The most cycles of their own first.
    pub functions: Vec<CallTimes>,
    pub left_out: usize,
    /// False if the figures of a function in the scope include its calls outside it.
    pub follows_scope: bool,
}

impl Analysis<'_> {
    /// The first `limit` functions, among `only` unless that is empty. A range takes the calls that start in it.
    pub fn calls(&self, only: &[FunctionName], limit: usize) -> Result<Calls> {
        let is_narrowed = self.scope.picks_code() || (self.scope.core.is_some() && self.run.cores > 1);
        let mut functions = if self.scope.has_range() {
            self.calls_in_range()?
        } else {
            let sql = "SELECT module, function, calls, min_cycles, mean_cycles, max_cycles, max_start_cycle,
                              max_end_cycle, max_core, unfinished >= calls
                       FROM function_calls WHERE max_cycles IS NOT NULL";
            self.select(sql, &[], read)?
        };
        let follows_scope = self.scope.has_range() || !is_narrowed;
        let costs = self.functions(Event::CPU_CYCLES)?.into_iter().map(|cost| (cost.name, cost.own.cycles()));
        let own: BTreeMap<FunctionName, u64> = costs.collect();
        let own = |times: &CallTimes| own.get(&times.name).copied().unwrap_or(0);
        functions.retain(|times| (follows_scope || own(times) > 0) && (only.is_empty() || only.contains(&times.name)));
        functions.sort_by_cached_key(|times| (Reverse(own(times)), times.name.clone()));
        let left_out = functions.len().saturating_sub(limit);
        functions.truncate(limit);
        for times in &mut functions {
            times.command = worst_call_command(&self.run, self.database.path(), times);
        }
        Ok(Calls { functions, left_out, follows_scope })
    }

    fn calls_in_range(&self) -> Result<Vec<CallTimes>> {
        let mut functions: BTreeMap<Arc<Function>, CallTimes> = BTreeMap::new();
        let start = self.cycles().start;
        self.each_call(&mut |call| {
            if call.cycles.start >= start {
                functions.entry(call.function.clone()).or_default().include(call);
            }
        })?;
        Ok(functions.into_values().collect())
    }

    /// Visits each call of the trace that overlaps the range, without holding them all.
    pub(crate) fn each_call(&self, visit: &mut dyn FnMut(&Call)) -> Result<()> {
        let Range { start, end } = self.cycles();
        let window = ((end - start) / MAX_WINDOWS).max(MIN_WINDOW_CYCLES);
        for from in (start..end).step_by(window as usize) {
            let includes = |core, el, pid| self.scope.includes(core, el, pid);
            let calls = self.database.stretch(from..end.min(from + window), includes)?.calls(0)?;
            calls.iter().filter(|call| call.cycles.start >= from || from == start).for_each(&mut *visit);
        }
        Ok(())
    }
}

fn read(row: &Row) -> rusqlite::Result<CallTimes> {
    Ok(CallTimes {
        name: FunctionName::read(row, 0)?,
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

/// The run's own command, changed to trace the worst call into `worst.db`.
fn worst_call_command(run: &Run, database: &Path, times: &CallTimes) -> Vec<String> {
    let own = run.command.get(2..).unwrap_or_default();
    let (options, guest) = own.split_at(own.iter().position(|word| word == "--").unwrap_or(own.len()));
    // With --fast, the recorded stretch decides what is timed, so another stretch would have other cycle numbers.
    let keeps_stretch = options.iter().any(|word| word == "--fast");
    let dropped: &[&str] = match keeps_stretch {
        true => &["-o", "--output"],
        false => &["-o", "--output", "--from", "--until", "--function", "--warm-up", "--save"],
    };
    let output = if database.ends_with("worst.db") { "worst2.db" } else { "worst.db" };
    let mut command = Vec::from(["pmusim", "run", "--trace", "-o", output].map(String::from));
    if !keeps_stretch {
        let cycle = |cycle: u64| format!("cycle:{cycle}");
        command.extend(["--from".into(), cycle(times.max_start_cycle), "--until".into(), cycle(times.max_end_cycle)]);
    }
    let mut words = options.iter();
    while let Some(word) = words.next() {
        let has_value_attached = dropped.contains(&word.split('=').next().unwrap_or(word)) || word.starts_with("-o");
        if dropped.contains(&word.as_str()) {
            words.next();
        } else if !has_value_attached && word != "--trace" {
            command.push(word.clone());
        }
    }
    command.extend_from_slice(guest);
    command
}

#[cfg(test)]
mod tests {
    use super::*;

    fn command(original: &str) -> String {
        let run = Run { command: original.split(' ').map(String::from).collect(), ..Run::default() };
        let times = CallTimes { max_start_cycle: 5, max_end_cycle: 9, ..CallTimes::default() };
        worst_call_command(&run, Path::new("a.db"), &times).join(" ")
    }

    #[test]
    fn the_command_replaces_the_output_and_stretch_and_keeps_the_rest() {
        assert_eq!(
            command("bin/pmusim run -oa.db --from=main --board rpi3 --function f --trace x.elf -- -o --from 3"),
            "pmusim run --trace -o worst.db --from cycle:5 --until cycle:9 --board rpi3 x.elf -- -o --from 3"
        );
    }

    #[test]
    fn a_fast_run_keeps_its_stretch() {
        assert_eq!(
            command("pmusim run --fast --from f --output a.db x.elf"),
            "pmusim run --trace -o worst.db --fast --from f x.elf"
        );
    }
}
