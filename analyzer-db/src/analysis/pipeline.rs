//! A stretch of one core's time, cycle by cycle.

use super::{Analysis, FunctionName, Instruction, address};
use anyhow::{Context, Result};
use pmusim_model::Cause;
use rustc_hash::FxHashMap;
use serde::Serialize;
use std::ops::Range;

/// The trace is read in windows of this many cycles, until there are enough steps.
const WINDOW: u64 = 2000;
/// How far past the middle of a call to look for the function's own code.
const SEARCH_CYCLES: u64 = 100_000;

/// Some cycles of one instruction.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Step {
    pub cycle: u64,
    /// 0 for an instruction that issued with the one before.
    pub cycles: u64,
    pub cause: String,
    #[serde(flatten)]
    pub name: FunctionName,
    /// In the step in which it issues, its tally holds the events that it raised.
    pub instruction: Instruction,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Pipeline {
    pub core: u8,
    pub steps: Vec<Step>,
    /// Where the stretch goes on, if the limit cut it short.
    pub next_cycle: Option<u64>,
}

impl Analysis<'_> {
    /// About `limit` steps from the start of the scope's range. With no range, from the middle of the longest call of
    /// `function`, where the caches and predictors have settled, or from the start of a call that fits.
    pub fn pipeline(&self, function: &FunctionName, limit: usize) -> Result<Pipeline> {
        self.database.require_trace("the pipeline")?;
        let (core, cycles) = self.stretch_of(function, limit)?;
        let mut steps = Vec::new();
        let mut start = cycles.start;
        while start < cycles.end && steps.len() <= limit {
            let end = cycles.end.min(start + WINDOW);
            let fresh = self.steps(core, start..end)?;
            let next = if fresh.is_empty() { self.first_step(core, None, end..cycles.end)? } else { Some(end) };
            steps.extend(fresh.into_iter().filter(|step| step.cycle >= start || start == cycles.start));
            start = next.unwrap_or(cycles.end);
        }
        pair_up(&mut steps);
        let is_next_issue = |index: usize| steps[index].cycles > 0 && steps[index].cause == Cause::Issue.name();
        let cut = (limit..steps.len()).find(|&index| is_next_issue(index));
        let next_cycle = cut.map(|index| steps[index].cycle).or((start < cycles.end).then_some(start));
        steps.truncate(cut.unwrap_or(steps.len()));
        Ok(Pipeline { core, steps, next_cycle })
    }

    fn stretch_of(&self, name: &FunctionName, limit: usize) -> Result<(u8, Range<u64>)> {
        let whole = self.cycles();
        let sql = "SELECT max_core, max_start_cycle, max_end_cycle FROM function_calls
                   WHERE module = ? AND function = ? AND max_cycles IS NOT NULL";
        let longest: Option<(u8, u64, u64)> =
            self.select(sql, &[&name.module, &name.function], |row| row.try_into())?.pop();
        let core = self.scope.core.or(longest.map(|(core, ..)| core)).unwrap_or(0);
        if let Some((_, start, end)) = longest.filter(|_| !self.scope.has_range()) {
            let middle = if end - start > 4 * limit as u64 { start.midpoint(end) } else { start };
            for from in [middle, start] {
                if let Some(first) = self.first_step(core, Some(name), from..end.min(from + SEARCH_CYCLES))? {
                    return Ok((core, first..end));
                }
            }
        }
        if self.scope.has_range() {
            return Ok((core, whole));
        }
        let first = self.first_step(core, Some(name), whole.clone())?;
        Ok((
            core,
            first.with_context(|| format!("{:?} did not run on core {core}: choose one with --core", name.function))?
                ..whole.end,
        ))
    }

    fn first_step(&self, core: u8, name: Option<&FunctionName>, cycles: Range<u64>) -> Result<Option<u64>> {
        let sql = format!(
            "SELECT cycle FROM pipeline WHERE span_start BETWEEN ?1 - span_bound AND ?2 AND cycle >= ?1 AND cycle < ?2
             AND core = ?3 AND (?4 IS NULL OR module = ?4 AND function = ?5 AND cause = 'issue' AND cycles > 0) AND {} LIMIT 1",
            self.scope.who()
        );
        let (module, function) = name.map(|name| (&name.module, &name.function)).unzip();
        Ok(self.select(&sql, &[&cycles.start, &cycles.end, &core, &module, &function], |row| row.get(0))?.pop())
    }

    /// The steps that overlap `cycles`.
    fn steps(&self, core: u8, cycles: Range<u64>) -> Result<Vec<Step>> {
        let Range { start, end } = cycles;
        // The second of a pair can be in the span after its cycle.
        let window = format!(
            "span_start BETWEEN ?1 - span_bound AND ?2 + 1 AND cycle < ?2 AND core = ?3 AND {}",
            self.scope.who()
        );
        let sql = format!(
            "SELECT cycle, cycles, cause, module, function, pc FROM pipeline
             WHERE {window} AND cycle + max(cycles, 1) > ?1 ORDER BY sequence"
        );
        let mut steps = Vec::new();
        self.each(&sql, &[&start, &end, &core], &mut |row| {
            let name = FunctionName::read(row, 3)?;
            let instruction = self.instruction(&name.module, address(row, 5)?)?;
            steps.push(Step { cycle: row.get(0)?, cycles: row.get(1)?, cause: row.get(2)?, name, instruction });
            Ok(())
        })?;

        let issued = steps.iter_mut().filter(|step| step.cause == Cause::Issue.name());
        let mut issued: FxHashMap<(u64, u64), &mut Step> =
            issued.map(|step| ((step.cycle, step.instruction.pc), step)).collect();
        let sql = format!("SELECT event, count, cycle, pc FROM cycle_events WHERE {window} AND cycle >= ?1");
        self.each(&sql, &[&start, &end, &core], &mut |row| match issued.get_mut(&(row.get(2)?, address(row, 3)?)) {
            Some(step) => super::sums::add(&mut step.instruction.tally, row, 1),
            None => Ok(()),
        })?;
        Ok(steps)
    }
}

/// The trace is in program order, which puts the second of a pair after whatever the first then waited for.
fn pair_up(steps: &mut [Step]) {
    let mut first: Option<usize> = None;
    for index in 0..steps.len() {
        if steps[index].cause != Cause::Issue.name() {
            continue;
        }
        if steps[index].cycles > 0 {
            first = Some(index);
        } else if let Some(first) = first.take() {
            steps[index].cycle = steps[first].cycle;
            steps[first + 1..=index].rotate_right(1);
        }
    }
}
