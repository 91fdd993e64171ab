//! The instructions of a short range: when each issued, and what it waited for.

use crate::analysis::{Analysis, Instruction};
use crate::range::Stretch;
use anyhow::Result;
use indexmap::IndexSet;
use pmusim_model::Event;
use serde::Serialize;

#[derive(Serialize)]
pub struct Steps {
    /// Each instruction that ran, once for each core, in the order in which they first ran.
    rows: Vec<Row>,
    steps: Vec<Step>,
}

#[derive(Serialize)]
struct Row {
    core: u8,
    module: String,
    function: String,
    instruction: Instruction,
}

#[derive(Serialize)]
struct Step {
    row: usize,
    start: u64,
    /// 0 for the second of a pair.
    cycles: u64,
    cause: &'static str,
    events: Vec<(&'static str, u64)>,
}

pub fn steps(analysis: &Analysis, stretch: &Stretch) -> Result<Steps> {
    let mut places = IndexSet::new();
    let mut steps = Vec::new();
    for step in stretch.steps()? {
        let events = step.events.iter().filter(|(event, _)| *event != Event::CPU_CYCLES);
        steps.push(Step {
            row: places.insert_full((step.who.core, step.function, step.pc)).0,
            start: step.cycles.start,
            cycles: step.cycles.end - step.cycles.start,
            cause: step.cause.name(),
            events: events.map(|(event, count)| (event.name(), *count)).collect(),
        });
    }
    let rows = places.into_iter().map(|(core, function, pc)| {
        let instruction = analysis.instruction(&function.module, pc)?;
        Ok(Row { core, module: function.module.clone(), function: function.name.clone(), instruction })
    });
    Ok(Steps { rows: rows.collect::<Result<_>>()?, steps })
}
