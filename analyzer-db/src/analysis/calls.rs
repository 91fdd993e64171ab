//! How long calls took, and how to look at the worst.

use super::{Analysis, FunctionName, Run};
use anyhow::Result;
use pmusim_model::Event;
use rusqlite::Row;
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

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
    fn include(&mut self, call: &CallTimes) {
        let calls = self.calls + 1;
        let mean_cycles = self.mean_cycles + (call.mean_cycles - self.mean_cycles) / calls as f64;
        let min_cycles = self.min_cycles.min(call.min_cycles);
        if call.max_cycles > self.max_cycles {
            self.clone_from(call);
        }
        (self.calls, self.min_cycles, self.mean_cycles) = (calls, min_cycles, mean_cycles);
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Calls {
    /// The most time in all first.
    pub functions: Vec<CallTimes>,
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
        if !follows_scope {
            let own = self.functions(Event::CPU_CYCLES)?.into_iter().filter(|function| function.own.cycles() > 0);
            let inside: BTreeSet<FunctionName> = own.map(|function| function.name).collect();
            functions.retain(|times| inside.contains(&times.name));
        }
        functions.retain(|times| only.is_empty() || only.contains(&times.name));
        let total = |times: &CallTimes| times.mean_cycles * times.calls as f64;
        functions.sort_by(|a, b| total(b).total_cmp(&total(a)).then_with(|| a.name.cmp(&b.name)));
        functions.truncate(limit);
        for times in &mut functions {
            times.command = worst_call_command(&self.run, self.database.path(), times);
        }
        Ok(Calls { functions, follows_scope })
    }

    fn calls_in_range(&self) -> Result<Vec<CallTimes>> {
        let sql = format!(
            "SELECT module, function, 1, active_cycles, active_cycles, active_cycles, start_cycle, end_cycle, core, FALSE
             FROM calls WHERE span_start BETWEEN ?1 - span_bound AND ?2 AND start_cycle >= ?1 AND start_cycle < ?2 AND {}",
            self.scope.who()
        );
        let mut functions: BTreeMap<FunctionName, CallTimes> = BTreeMap::new();
        self.each(&sql, &[&self.cycles().start, &self.cycles().end], &mut |row| {
            let call = read(row)?;
            functions.entry(call.name.clone()).and_modify(|times| times.include(&call)).or_insert(call);
            Ok(())
        })?;
        Ok(functions.into_values().collect())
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
