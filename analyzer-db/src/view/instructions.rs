//! The instructions of a short range: when each issued, and what it waited for.

use crate::analysis::{Analysis, ListedInstruction};
use crate::range::TraceRange;
use anyhow::Result;
use indexmap::IndexSet;
use pmusim_model::Event;
use serde::Serialize;

#[derive(Serialize)]
pub struct InstructionTrack {
    /// Each instruction that ran, once for each core, in the order in which they first ran.
    rows: Vec<InstructionRow>,
    steps: Vec<DrawnStep>,
}

#[derive(Serialize)]
struct InstructionRow {
    core: u8,
    module: String,
    function: String,
    instruction: ListedInstruction,
}

#[derive(Serialize)]
struct DrawnStep {
    row: usize,
    start: u64,
    /// 0 for the second of a pair.
    cycles: u64,
    cause: &'static str,
    events: Vec<(&'static str, u64)>,
}

impl InstructionTrack {
    pub fn new(analysis: &Analysis, range: &TraceRange) -> Result<InstructionTrack> {
        let mut places = IndexSet::new();
        let mut steps = Vec::new();
        for step in range.steps()? {
            let events = step.events.iter().filter(|(event, _)| *event != Event::CPU_CYCLES);
            steps.push(DrawnStep {
                row: places.insert_full((step.who.core, step.function, step.pc)).0,
                start: step.cycles.start,
                cycles: step.cycles.end - step.cycles.start,
                cause: step.cause.name(),
                events: events.map(|(event, count)| (event.name(), *count)).collect(),
            });
        }
        let rows = places.into_iter().map(|(core, function, pc)| {
            let instruction = analysis.instruction(&function.module, pc)?;
            Ok(InstructionRow { core, module: function.module.clone(), function: function.name.clone(), instruction })
        });
        Ok(InstructionTrack { rows: rows.collect::<Result<_>>()?, steps })
    }
}
