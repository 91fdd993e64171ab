//! The source lines that took longest, and why.

use super::advice::{advice, summary};
use super::{Analysis, FunctionCost, ListedInstruction, SourceLine, by_name};
use crate::function::NamedFunction;
use crate::measures::Tally;
use crate::sql::{Select, sql};
use anyhow::Result;
use indexmap::IndexMap;
use pmusim_model::Cause;
use rusqlite::named_params;
use serde::Serialize;

/// A cause is named if it has this share of its line's cycles.
const NOTABLE_PERCENT: u64 = 15;
/// A line is no lead if it has less than this share of all cycles, unless none has more.
const LEAD_PERCENT: u64 = 1;

/// One source line of a function, or all of its code that has none.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct CostlyLine {
    #[serde(flatten)]
    pub function: NamedFunction,
    pub source: Option<SourceLine>,
    pub cycles: u64,
    /// Largest first.
    pub costs: Vec<LineCause>,
}

/// The cycles of one cause on one line.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct LineCause {
    #[serde(serialize_with = "by_name")]
    pub cause: Cause,
    pub cycles: u64,
    /// The instruction with the most of these cycles.
    pub instruction: ListedInstruction,
    /// The data that this instruction mostly waited for.
    pub object: Option<String>,
    /// What happened, in plain words.
    pub summary: String,
    /// What usually helps.
    pub advice: &'static str,
}

impl Analysis<'_> {
    /// The `limit` costliest lines of `functions`, which may be in any order.
    pub fn costly_lines(&self, functions: &[FunctionCost], limit: usize) -> Result<Vec<CostlyLine>> {
        let cycles = Vec::from_iter(functions.iter().map(|cost| cost.own.cycles()));
        let least = (cycles.iter().sum::<u64>() * LEAD_PERCENT / 100).max(1);
        let least_function = least.min(cycles.iter().copied().max().unwrap_or(0)).max(1);
        let candidates = functions.iter().zip(cycles).filter(|(_, cycles)| *cycles >= least_function);
        let mut lines: Vec<(u64, NamedFunction, Vec<ListedInstruction>)> = Vec::new();
        for listing in self.listings(&Vec::from_iter(candidates.map(|(cost, _)| &cost.function)))? {
            let mut by_line: IndexMap<Option<SourceLine>, Vec<ListedInstruction>> = IndexMap::new();
            for instruction in listing.instructions {
                by_line.entry(instruction.source.clone()).or_default().push(instruction);
            }
            let cycles = |line: &[ListedInstruction]| line.iter().map(|instruction| instruction.tally.cycles()).sum();
            lines.extend(by_line.into_values().map(|line| (cycles(&line), listing.function.clone(), line)));
        }
        lines.sort_by(|a, b| b.0.cmp(&a.0).then_with(|| a.1.cmp(&b.1)));
        lines.truncate(lines.partition_point(|(cycles, ..)| *cycles >= least).max(1).min(limit));
        lines.iter().map(|(cycles, function, instructions)| self.explain(*cycles, function, instructions)).collect()
    }

    fn explain(&self, cycles: u64, function: &NamedFunction, instructions: &[ListedInstruction]) -> Result<CostlyLine> {
        let mut tally = Tally::default();
        instructions.iter().for_each(|instruction| tally += &instruction.tally);
        let mut costs = Vec::new();
        for (cause, spent) in tally.ranked_causes() {
            if !costs.is_empty() && spent * 100 < cycles * NOTABLE_PERCENT {
                break;
            }
            let worst = instructions.iter().max_by_key(|instruction| instruction.tally.cycles_of(cause));
            let instruction = worst.cloned().unwrap_or_default();
            let object = self.main_object(&function.module, instruction.pc, cause)?;
            let summary = summary(&self.run, cause, &tally, object.as_deref());
            costs.push(LineCause { cause, cycles: spent, instruction, object, summary, advice: advice(cause) });
        }
        Ok(CostlyLine { function: function.clone(), source: instructions[0].source.clone(), cycles, costs })
    }

    /// The object behind at least half of an instruction's stalls of one cause, over the whole run.
    fn main_object(&self, module: &str, pc: u64, cause: Cause) -> Result<Option<String>> {
        let parameters = named_params! { ":pc": pc.cast_signed(), ":module": module, ":cause": cause.name() };
        let mut objects: Vec<(String, u64)> =
            self.rows(sql!("profile/objects_of_stall"), parameters, |row| row.try_into())?;
        let total: u64 = objects.iter().map(|(_, cycles)| cycles).sum();
        Ok(objects.pop().filter(|(name, cycles)| cycles * 2 > total && name != "[unknown]").map(|(name, _)| name))
    }
}
