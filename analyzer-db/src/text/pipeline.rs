//! What `annotate --pipeline` prints.

use super::labels::{MISSES, column_name, disassembly, short_place, shorten};
use super::table::{TextTable, section};
use crate::analysis::{PipelineExcerpt, PipelineStep};
use crate::measures::Tally;
use pmusim_model::{Cause, Event};
use pmusim_notation::thousands;
use pmusim_symbols::names::plain;
use std::io::{Result, Write};

/// With the misses that each instruction raised, or `events` if there are any.
pub fn pipeline(out: &mut dyn Write, pipeline: &PipelineExcerpt, events: &[Event]) -> Result<()> {
    let (Some(first), Some(end)) = (pipeline.steps.first(), pipeline.steps.iter().map(end_cycle).max()) else {
        return writeln!(out, "Core {} ran nothing here.", pipeline.core);
    };
    let issued = pipeline.steps.iter().filter(|step| step.cause == Cause::Issue).count();
    writeln!(out, "Core {}, cycles {} until {end}: {issued} instructions\n", pipeline.core, first.cycle)?;
    let events = if events.is_empty() { &MISSES.map(|(event, _)| event) } else { events };
    let mut table = TextTable::new(&[">cycle", "<", "<line", "<instruction", "<events"]);
    let mut previous: Option<&PipelineStep> = None;
    for step in &pipeline.steps {
        if let Some(gap) = previous.map(end_cycle).filter(|&gap| gap < step.cycle) {
            let what = format!("{} cycles not shown", thousands(step.cycle - gap));
            table.row(&[gap.to_string(), what, String::new(), String::new(), String::new()]);
        }
        if previous.is_none_or(|previous| previous.function != step.function) {
            table.row(&[format!("{}:", shorten(&plain(&step.function.name), 50)), String::new()]);
        }
        previous = Some(step);
        table.row(&step_cells(step, events));
    }
    write!(out, "{table:2}")?;

    let mut legend = TextTable::new(&[">", "<", "<"]);
    let mut tally = Tally::default();
    pipeline.steps.iter().for_each(|step| tally.add(step.cause, step.cycles));
    for (cause, cycles) in tally.ranked_causes() {
        legend.row(&[thousands(cycles), cause.name().into(), cause.description().into()]);
    }
    section(out, "Cycles", &legend)?;
    pipeline.next_cycle.map_or(Ok(()), |cycle| writeln!(out, "\nIt goes on with --from {cycle}."))
}

fn end_cycle(step: &PipelineStep) -> u64 {
    step.cycle + step.cycles.max(1)
}

fn step_cells(step: &PipelineStep, events: &[Event]) -> [String; 5] {
    let instruction = &step.instruction;
    let code = format!("{:x}:  {}", instruction.pc, shorten(&disassembly(instruction, &step.function), 50));
    let line = instruction.source.as_ref().map(short_place).unwrap_or_default();
    let raised = events.iter().filter(|&&event| instruction.tally.count(event) > 0).map(|&event| column_name(event));
    let raised = Vec::from_iter(raised).join(", ");
    match (step.cause == Cause::Issue, step.cycles) {
        (true, 0) => [String::new(), "  + paired".into(), line, format!("  {code}"), raised],
        (true, _) => [step.cycle.to_string(), "issue".into(), line, format!("  {code}"), raised],
        (false, cycles) => [
            step.cycle.to_string(),
            format!("wait {cycles}: {}", step.cause.name()),
            String::new(),
            format!(" ({code})"),
            raised,
        ],
    }
}
