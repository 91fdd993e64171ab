//! The source lines that took longest, and why.

use super::tally::cause_named;
use super::{Analysis, FunctionCost, FunctionName, Instruction, Run, Source, Tally};
use anyhow::Result;
use indexmap::IndexMap;
use pmusim_model::{Cause, Event};
use serde::Serialize;

/// A cause is named if it has this share of its line's cycles.
const NOTABLE_PERCENT: u64 = 15;
/// A line is no lead if it has less than this share of all cycles, unless none has more.
const LEAD_PERCENT: u64 = 1;

/// One source line of a function, or all of its code that has none.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct CostlyLine {
    #[serde(flatten)]
    pub name: FunctionName,
    pub source: Option<Source>,
    pub cycles: u64,
    /// Largest first.
    pub costs: Vec<Cost>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Cost {
    pub cause: String,
    pub cycles: u64,
    /// The instruction with the most of these cycles.
    pub instruction: Instruction,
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
        let cycles = Vec::from_iter(functions.iter().map(|function| function.own.cycles()));
        let least = (cycles.iter().sum::<u64>() * LEAD_PERCENT / 100).max(1);
        let least_function = least.min(cycles.iter().copied().max().unwrap_or(0)).max(1);
        let candidates = functions.iter().zip(cycles).filter(|(_, cycles)| *cycles >= least_function);
        let mut lines: Vec<(u64, FunctionName, Vec<Instruction>)> = Vec::new();
        for listing in self.listings(&Vec::from_iter(candidates.map(|(function, _)| &function.name)))? {
            let mut by_line: IndexMap<Option<Source>, Vec<Instruction>> = IndexMap::new();
            for instruction in listing.instructions {
                by_line.entry(instruction.source.clone()).or_default().push(instruction);
            }
            let cycles = |line: &[Instruction]| line.iter().map(|instruction| instruction.tally.cycles()).sum();
            lines.extend(by_line.into_values().map(|line| (cycles(&line), listing.name.clone(), line)));
        }
        lines.sort_by(|a, b| b.0.cmp(&a.0).then_with(|| a.1.cmp(&b.1)));
        lines.truncate(lines.partition_point(|(cycles, ..)| *cycles >= least).max(1).min(limit));
        lines.iter().map(|(cycles, name, instructions)| self.explain(*cycles, name, instructions)).collect()
    }

    fn explain(&self, cycles: u64, name: &FunctionName, instructions: &[Instruction]) -> Result<CostlyLine> {
        let mut tally = Tally::default();
        instructions.iter().for_each(|instruction| tally += &instruction.tally);
        let mut costs = Vec::new();
        for (cause, spent) in tally.ranked_causes() {
            if !costs.is_empty() && spent * 100 < cycles * NOTABLE_PERCENT {
                break;
            }
            let worst = instructions.iter().max_by_key(|instruction| instruction.tally.find(cause));
            let instruction = worst.cloned().unwrap_or_default();
            let object = self.main_object(&name.module, instruction.pc, cause)?;
            let (summary, advice) = match cause_named(cause) {
                Some(known) => (summary(&self.run, known, &tally, object.as_deref()), advice(known)),
                None => (cause.into(), ""),
            };
            costs.push(Cost { cause: cause.into(), cycles: spent, instruction, object, summary, advice });
        }
        Ok(CostlyLine { name: name.clone(), source: instructions[0].source.clone(), cycles, costs })
    }

    /// The object behind at least half of an instruction's stalls of one cause, over the whole run.
    fn main_object(&self, module: &str, pc: u64, cause: &str) -> Result<Option<String>> {
        let sql = format!(
            "SELECT object, sum(cycles) FROM data_stalls WHERE pc = ? AND module = ? AND cause = ? AND {}
             GROUP BY object ORDER BY 2",
            self.scope.who()
        );
        let mut objects: Vec<(String, u64)> =
            self.select(&sql, &[&pc.cast_signed(), &module, &cause], |row| row.try_into())?;
        let total: u64 = objects.iter().map(|(_, cycles)| cycles).sum();
        Ok(objects.pop().filter(|(name, cycles)| cycles * 2 > total && name != "[unknown]").map(|(name, _)| name))
    }
}

/// Completes "N% of the cycles ...".
fn summary(run: &Run, cause: Cause, line: &Tally, object: Option<&str>) -> String {
    let of = object.map_or_else(String::new, |object| format!(" of {object}"));
    let to = object.map_or_else(String::new, |object| format!(" to {object}"));
    let words = match cause {
        Cause::InstructionTlb => "waiting for the TLB to find the code".into(),
        Cause::InstructionCache => "waiting for code that was not in the instruction cache".into(),
        Cause::FetchUncached => "waiting for code that may not be cached".into(),
        Cause::Fetch => "waiting for instructions after taken branches".into(),
        Cause::AddressDependency => "waiting for addresses that were only just loaded or computed".into(),
        Cause::SimdDependency => "waiting for earlier floating-point or SIMD results".into(),
        Cause::LoadUse => "waiting to use values that were only just loaded".into(),
        Cause::Dependency => "waiting for earlier integer results".into(),
        Cause::Issue => "executing instructions".into(),
        Cause::MultiCycle => "in wide accesses and long operations".into(),
        Cause::LoadTlb => format!("waiting for loads{of} that missed the TLB"),
        Cause::LoadL2 => format!("waiting for loads{of} that missed the L1 cache"),
        Cause::LoadSnoop => format!("waiting for loads{of} whose line was in another core's cache"),
        Cause::LoadDram => format!("waiting for loads{of} that missed both caches"),
        Cause::LoadUncached => format!("waiting for uncached loads{of}"),
        Cause::StoreTlb => format!("waiting for stores{to} that missed the TLB"),
        Cause::StoreBuffer => format!("waiting for stores{to} to drain"),
        Cause::Barrier => "in barriers, exclusives or cache maintenance".into(),
        Cause::Mispredict => "recovering from mispredicted branches".into(),
        Cause::Flush => "refilling the pipeline after exceptions, their returns or ISBs".into(),
        Cause::Kernel => "in the kernel, by an estimate".into(),
        Cause::Sleep | Cause::Off => "asleep".into(),
        Cause::Unrecorded => "outside the recording".into(),
    };
    match evidence(cause).map(|event| run.stored_as(event)).map(|event| (event, line.count(event))) {
        Some((event, count)) if count > 0 => format!("{words} ({} {event})", crate::text::thousands(count)),
        _ => words,
    }
}

/// The event that goes with a cause.
fn evidence(cause: Cause) -> Option<Event> {
    Some(match cause {
        Cause::InstructionTlb => Event::L1I_MICRO_TLB_MISS,
        Cause::InstructionCache => Event::L1I_CACHE_REFILL,
        Cause::Issue => Event::INST_RETIRED,
        Cause::LoadTlb | Cause::StoreTlb => Event::L1D_MICRO_TLB_MISS,
        Cause::LoadL2 => Event::L1D_CACHE_REFILL,
        Cause::LoadSnoop => Event::EXT_SNOOP,
        Cause::LoadDram => Event::L2D_CACHE_REFILL,
        Cause::LoadUncached => Event::EXT_MEM_REQ_NC,
        Cause::Mispredict => Event::BR_MIS_PRED,
        _ => return None,
    })
}

fn advice(cause: Cause) -> &'static str {
    match cause {
        Cause::InstructionTlb | Cause::InstructionCache => "Keep hot code small and together.",
        Cause::FetchUncached => "Turn the instruction cache on early, and map code as cacheable.",
        Cause::Fetch => "Unroll short loops, and let the common path fall through.",
        Cause::AddressDependency | Cause::LoadUse => {
            "Load earlier, or interleave independent work: the core is in-order."
        }
        Cause::SimdDependency => "Interleave independent operations, such as several partial sums.",
        Cause::Dependency => "Interleave independent work; multiplies and divides take several cycles.",
        Cause::Issue => "Only fewer instructions help here: vectorise, or do less.",
        Cause::MultiCycle => "A cycle loads at most 8 bytes, so keep reused data in registers.",
        Cause::LoadTlb | Cause::StoreTlb => "Touch fewer pages at a time, or use larger ones.",
        Cause::LoadL2 => "Use a whole 64-byte line at a time: walk memory in order, or in tiles that fit L1.",
        Cause::LoadSnoop => "Give each core's data a 64-byte line of its own.",
        Cause::LoadDram => "Shrink the data, reuse it while it is cached, or prefetch it well ahead.",
        Cause::LoadUncached => "Map memory as cacheable, and read device registers less often.",
        Cause::StoreBuffer => "Write less, and whole lines in order; keep cores from writing to the same line.",
        Cause::Barrier => "Synchronise less often, and with fewer stores outstanding.",
        Cause::Mispredict => "Make the outcome regular, or use a conditional select.",
        Cause::Flush => "Make fewer system calls and changes of context.",
        Cause::Kernel => "Make fewer and larger system calls, and reuse memory that is already mapped.",
        Cause::Sleep | Cause::Off | Cause::Unrecorded => "",
    }
}
