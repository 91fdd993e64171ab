//! Some of one core's time, cycle by cycle.

use super::{Analysis, ListedInstruction, by_name};
use crate::function::NamedFunction;
use crate::measures::cost_named;
use crate::sql::{Select, address, sql};
use anyhow::{Context, Result};
use pmusim_model::Cause;
use pmusim_model::CostId;
use rusqlite::named_params;
use rustc_hash::FxHashMap;
use serde::Serialize;
use std::ops::Range;

/// The trace is read in windows of this many cycles, until there are enough steps.
const WINDOW: u64 = 2000;
/// How far past the middle of a call to look for the function's own code.
const SEARCH_CYCLES: u64 = 100_000;

/// Some cycles of one instruction.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct PipelineStep {
    pub cycle: u64,
    /// 0 for an instruction that issued with the one before.
    pub cycles: u64,
    #[serde(serialize_with = "by_name")]
    pub cause: Cause,
    #[serde(flatten)]
    pub function: NamedFunction,
    /// In the step in which it issues, its tally holds the events that it raised.
    pub instruction: ListedInstruction,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct PipelineExcerpt {
    pub core: u8,
    pub steps: Vec<PipelineStep>,
    /// Where the range goes on, if the limit cut it short.
    pub next_cycle: Option<u64>,
}

impl Analysis<'_> {
    /// About `limit` steps from the start of the scope's range. With no range, from the middle of the longest call of
    /// `function`, where the caches and predictors have settled, or from the start of a call that fits.
    pub fn pipeline(&self, function: &NamedFunction, limit: usize) -> Result<PipelineExcerpt> {
        self.database.require_trace("the pipeline")?;
        let (core, cycles) = self.where_to_look(function, limit)?;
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
        let is_next_issue = |index: usize| steps[index].cycles > 0 && steps[index].cause == Cause::Issue;
        let cut = (limit..steps.len()).find(|&index| is_next_issue(index));
        let next_cycle = cut.map(|index| steps[index].cycle).or((start < cycles.end).then_some(start));
        steps.truncate(cut.unwrap_or(steps.len()));
        Ok(PipelineExcerpt { core, steps, next_cycle })
    }

    /// A core, and the cycles from the first that is to be shown.
    fn where_to_look(&self, function: &NamedFunction, limit: usize) -> Result<(u8, Range<u64>)> {
        let (whole, longest) = (self.cycles(), self.calls_of(function)?);
        let core = self.scope.core.or(longest.as_ref().map(|call| call.max_core)).unwrap_or(0);
        if self.scope.has_range() {
            return Ok((core, whole));
        }
        if let Some((start, end)) = longest.map(|call| (call.max_start_cycle, call.max_end_cycle)) {
            let middle = if end - start > 4 * limit as u64 { start.midpoint(end) } else { start };
            for from in [middle, start] {
                if let Some(first) = self.first_step(core, Some(function), from..end.min(from + SEARCH_CYCLES))? {
                    return Ok((core, first..end));
                }
            }
        }
        let missing = || format!("{:?} did not run on core {core}: choose one with --core", function.name);
        Ok((core, self.first_step(core, Some(function), whole.clone())?.with_context(missing)?..whole.end))
    }

    fn first_step(&self, core: u8, function: Option<&NamedFunction>, cycles: Range<u64>) -> Result<Option<u64>> {
        let (module, name) = function.map(|function| (&function.module, &function.name)).unzip();
        let parameters = named_params! {
            ":start": cycles.start, ":end": cycles.end, ":core": core, ":module": module, ":function": name,
        };
        self.optional_row(sql!("pipeline/first_step"), parameters, |row| row.get(0))
    }

    /// The steps that overlap `cycles`.
    fn steps(&self, core: u8, cycles: Range<u64>) -> Result<Vec<PipelineStep>> {
        let window = named_params! { ":start": cycles.start, ":end": cycles.end, ":core": core };
        let mut steps = Vec::new();
        self.each_row(sql!("pipeline/steps"), window, &mut |row| {
            let cause = cost_named(row.get_ref(2)?.as_str()?).and_then(CostId::cause);
            let cause = cause.context("upgrade pmusim to read this trace")?;
            let function = NamedFunction::read(row, 3)?;
            let instruction = self.instruction(&function.module, address(row, 5)?)?;
            steps.push(PipelineStep { cycle: row.get(0)?, cycles: row.get(1)?, cause, function, instruction });
            Ok(())
        })?;

        let issued = steps.iter_mut().filter(|step| step.cause == Cause::Issue);
        let mut issued: FxHashMap<(u64, u64), &mut PipelineStep> =
            issued.map(|step| ((step.cycle, step.instruction.pc), step)).collect();
        self.each_row(sql!("pipeline/events"), window, &mut |row| {
            let step = issued.get_mut(&(row.get(2)?, address(row, 3)?));
            step.map_or(Ok(()), |step| step.instruction.tally.add_row(row, 1))
        })?;
        Ok(steps)
    }
}

/// The trace is in program order, which puts the second of a pair after whatever the first then waited for.
fn pair_up(steps: &mut [PipelineStep]) {
    let mut first: Option<usize> = None;
    for index in 0..steps.len() {
        if steps[index].cause != Cause::Issue {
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
