//! What `annotate` prints.

use super::report::section;
use super::*;
use crate::analysis::{Instruction, Listing, Pipeline, Step};
use indexmap::{IndexMap, IndexSet};
use pmusim_model::{Cause, Event};
use rustc_hash::FxHashSet;
use std::cmp::Reverse;
use std::io::{Result, Write};

/// The events that explain a stall, with their column headings.
const MISSES: [(Event, &str); 9] = [
    (Event::L1I_CACHE_REFILL, "L1I miss"),
    (Event::L1D_CACHE_REFILL, "L1D miss"),
    (Event::L2D_CACHE_REFILL, "L2 miss"),
    (Event::L1I_TLB_REFILL, "ITLB miss"),
    (Event::L1D_TLB_REFILL, "DTLB miss"),
    (Event::L1I_MICRO_TLB_MISS, "micro-ITLB"),
    (Event::L1D_MICRO_TLB_MISS, "micro-DTLB"),
    (Event::EXT_SNOOP, "snoop"),
    (Event::BR_MIS_PRED, "mispredict"),
];
const HOT_LINES: usize = 5;
/// A shorter run of instructions that did not execute is shown all the same.
const SHORTEST_GAP: usize = 4;

pub(super) fn column_name(event: Event) -> &'static str {
    MISSES.iter().find(|(miss, _)| *miss == event).map_or(event.name(), |(_, name)| name)
}

/// With a column for each of `events`, or if there are none, for each kind of miss that matters here.
/// `cycles` is the scope's.
pub fn listing(out: &mut dyn Write, listing: &Listing, events: &[Event], show_all: bool, cycles: u64) -> Result<()> {
    let tally = &listing.tally;
    let (own, instructions) = (tally.cycles(), tally.count(Event::INST_RETIRED));
    writeln!(out, "{}", escape(&function_label(&listing.name, true)))?;
    if own == 0 && instructions == 0 {
        return writeln!(out, "None of its own instructions ran here.");
    }
    write!(out, "{} cycles ({} of all)", thousands(own), percent(own, cycles))?;
    if instructions > 0 {
        write!(out, ", {} instructions, {} per cycle", thousands(instructions), per_cycle(instructions, own))?;
    }
    let causes = tally.ranked_causes().into_iter().filter(|(_, spent)| spent * 100 >= own);
    writeln!(
        out,
        "\n{}",
        escape(&Vec::from_iter(causes.map(|(cause, spent)| format!("{cause} {}", percent(spent, own)))).join(", "))
    )?;
    section(out, "Hottest lines", &hot_lines(listing))?;

    // Even a miss to memory costs only a few hundred cycles, so rarer ones cannot matter.
    let misses = MISSES.iter().map(|(event, _)| *event).filter(|&event| tally.count(event) * 20_000 >= own);
    let events = if events.is_empty() { misses.collect() } else { events.to_vec() };
    write!(out, "\n{:2}", instruction_table(listing, &events, show_all))?;
    if listing.instructions.iter().all(|instruction| instruction.source.is_none()) {
        writeln!(out, "\nNo source lines: build it with -g to have them.")?;
    }
    let sources = listing.instructions.iter().filter_map(|instruction| instruction.source.as_ref());
    let notes = Vec::from_iter(IndexSet::<String>::from_iter(sources.filter_map(missing_source)));
    if notes.is_empty() { Ok(()) } else { writeln!(out, "\n{}", notes.join("\n")) }
}

fn hot_lines(listing: &Listing) -> Table {
    let mut lines: IndexMap<&Source, Tally> = IndexMap::new();
    for instruction in &listing.instructions {
        if let Some(source) = &instruction.source {
            *lines.entry(source).or_default() += &instruction.tally;
        }
    }
    lines.sort_by_cached_key(|_, tally| Reverse(tally.cycles()));
    let own = listing.tally.cycles();
    let mut table = Table::new(&[">", "<", "<", "<"]);
    for (source, tally) in lines.iter().take(HOT_LINES).filter(|(_, tally)| tally.cycles() * 100 >= own) {
        table.row(&[percent(tally.cycles(), own), main_stalls(tally, 1), place(source), source_text(source)]);
    }
    table
}

fn instruction_table(listing: &Listing, events: &[Event], show_all: bool) -> Table {
    let mut headings = Vec::from([">share", ">cycles", ">executed"].map(String::from));
    headings.extend(events.iter().map(|&event| format!(">{}", column_name(event))));
    headings.extend([">line".into(), "<code and main stalls".into()]);
    let mut table = Table::new(&headings);
    let own = listing.tally.cycles();
    let ran = |instruction: &Instruction| instruction.tally != Tally::default();
    let mut quoted = FxHashSet::default();
    let mut last_quoted: Option<&Source> = None;
    for stretch in listing.instructions.chunk_by(|a, b| ran(a) == ran(b)) {
        if !show_all && !ran(&stretch[0]) && stretch.len() >= SHORTEST_GAP {
            table.row(&[format!("    ... {} instructions that did not run", stretch.len())]);
            continue;
        }
        for instruction in stretch {
            let (tally, source) = (&instruction.tally, instruction.source.as_ref());
            // Optimised code hops between lines, so each is quoted once, and again only where it is hot.
            if let Some(source) = source.filter(|&source| last_quoted != Some(source)) {
                let is_other_file = last_quoted.is_some_and(|last| last.file != source.file);
                if quoted.insert(source) || is_other_file || tally.cycles() * 20 >= own {
                    table.row(&[format!("{}  {}", short_place(source), source_text(source))]);
                    last_quoted = Some(source);
                }
            }
            let is_visible = tally.cycles() * 2000 >= own;
            let share = if is_visible { percent(tally.cycles(), own) } else { String::new() };
            let mut cells = vec![share, sparse(tally.cycles()), sparse(tally.count(Event::INST_RETIRED))];
            cells.extend(events.iter().map(|&event| sparse(tally.count(event))));
            cells.push(source.map(|source| source.line.to_string()).unwrap_or_default());
            let stalls = if is_visible { main_stalls(tally, 2) } else { String::new() };
            let code = disassembly(instruction, &listing.name);
            cells.push(format!("    {:x}:  {code:30}  {stalls}", instruction.pc));
            table.row(&cells);
        }
    }
    table
}

/// A branch within the function needs no more than its offset.
fn disassembly(instruction: &Instruction, name: &FunctionName) -> String {
    match instruction.text.split_once(" <").and_then(|(code, target)| Some((code, target.strip_suffix('>')?))) {
        Some((code, target)) => {
            let offset = target.strip_prefix(&name.function).filter(|offset| offset.starts_with('+'));
            format!("{code} <{}>", offset.map_or_else(|| function_name(target), String::from))
        }
        None => instruction.text.clone(),
    }
}

/// With the misses that each instruction raised, or `events` if there are any.
pub fn pipeline(out: &mut dyn Write, pipeline: &Pipeline, events: &[Event]) -> Result<()> {
    let (Some(first), Some(end)) = (pipeline.steps.first(), pipeline.steps.iter().map(end_cycle).max()) else {
        return writeln!(out, "Core {} ran nothing here.", pipeline.core);
    };
    let issued = pipeline.steps.iter().filter(|step| step.cause == Cause::Issue.name()).count();
    writeln!(out, "Core {}, cycles {} until {end}: {issued} instructions\n", pipeline.core, first.cycle)?;
    let events = if events.is_empty() { &MISSES.map(|(event, _)| event) } else { events };
    let mut table = Table::new(&[">cycle", "<", "<line", "<instruction", "<events"]);
    let mut previous: Option<&Step> = None;
    for step in &pipeline.steps {
        if let Some(gap) = previous.map(end_cycle).filter(|&gap| gap < step.cycle) {
            let what = format!("{} cycles not shown", thousands(step.cycle - gap));
            table.row(&[gap.to_string(), what, String::new(), String::new(), String::new()]);
        }
        if previous.is_none_or(|previous| previous.name != step.name) {
            table.row(&[format!("{}:", shorten(&plain(&step.name.function), 50)), String::new()]);
        }
        previous = Some(step);
        table.row(&step_cells(step, events));
    }
    write!(out, "{table:2}")?;

    let mut legend = Table::new(&[">", "<", "<"]);
    let mut tally = Tally::default();
    pipeline.steps.iter().for_each(|step| tally.add(&step.cause, step.cycles));
    for (name, cycles) in tally.ranked_causes() {
        let cause = Cause::ALL.iter().find(|cause| cause.name() == name);
        legend.row(&[thousands(cycles), name.into(), cause.map_or("", |cause| cause.description()).into()]);
    }
    section(out, "Cycles", &legend)?;
    pipeline.next_cycle.map_or(Ok(()), |cycle| writeln!(out, "\nIt goes on with --from {cycle}."))
}

fn end_cycle(step: &Step) -> u64 {
    step.cycle + step.cycles.max(1)
}

fn step_cells(step: &Step, events: &[Event]) -> [String; 5] {
    let instruction = &step.instruction;
    let code = format!("{:x}:  {}", instruction.pc, shorten(&disassembly(instruction, &step.name), 50));
    let line = instruction.source.as_ref().map(short_place).unwrap_or_default();
    let raised = events.iter().filter(|&&event| instruction.tally.count(event) > 0).map(|&event| column_name(event));
    let raised = Vec::from_iter(raised).join(", ");
    match (step.cause == Cause::Issue.name(), step.cycles) {
        (true, 0) => [String::new(), "  + paired".into(), line, format!("  {code}"), raised],
        (true, _) => [step.cycle.to_string(), "issue".into(), line, format!("  {code}"), raised],
        (false, cycles) => [
            step.cycle.to_string(),
            format!("wait {cycles}: {}", step.cause),
            String::new(),
            format!(" ({code})"),
            raised,
        ],
    }
}
