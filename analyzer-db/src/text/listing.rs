//! What `annotate` prints.

use super::labels::{
    MISSES, column_name, disassembly, function_label, main_stalls, missing_source, place, short_place, source_text,
};
use super::numbers::{per_cycle, percent, sparse};
use super::table::{TextTable, section};
use crate::analysis::{FunctionListing, ListedInstruction, SourceLine};
use crate::measures::Tally;
use indexmap::{IndexMap, IndexSet};
use pmusim_model::Event;
use pmusim_notation::{escape, thousands};
use rustc_hash::FxHashSet;
use std::cmp::Reverse;
use std::io::{Result, Write};

const HOT_LINES: usize = 5;
/// Fewer instructions in a row that did not execute are shown all the same.
const SHORTEST_GAP: usize = 4;

/// With a column for each of `events`, or if there are none, for each kind of miss that matters here.
/// `cycles` is the scope's.
pub fn listing(
    out: &mut dyn Write,
    listing: &FunctionListing,
    events: &[Event],
    show_all: bool,
    cycles: u64,
) -> Result<()> {
    let tally = &listing.tally;
    let (own, instructions) = (tally.cycles(), tally.count(Event::INST_RETIRED));
    writeln!(out, "{}", escape(&function_label(&listing.function, true)))?;
    if own == 0 && instructions == 0 {
        return writeln!(out, "None of its own instructions ran here.");
    }
    write!(out, "{} cycles ({} of all)", thousands(own), percent(own, cycles))?;
    if instructions > 0 {
        write!(out, ", {} instructions, {} per cycle", thousands(instructions), per_cycle(instructions, own))?;
    }
    let causes = tally.ranked_causes().filter(|(_, spent)| spent * 100 >= own);
    let causes = Vec::from_iter(causes.map(|(cause, spent)| format!("{} {}", cause.name(), percent(spent, own))));
    writeln!(out, "\n{}", causes.join(", "))?;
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

fn hot_lines(listing: &FunctionListing) -> TextTable {
    let mut lines: IndexMap<&SourceLine, Tally> = IndexMap::new();
    for instruction in &listing.instructions {
        if let Some(source) = &instruction.source {
            *lines.entry(source).or_default() += &instruction.tally;
        }
    }
    lines.sort_by_cached_key(|_, tally| Reverse(tally.cycles()));
    let own = listing.tally.cycles();
    let mut table = TextTable::new(&[">", "<", "<", "<"]);
    for (source, tally) in lines.iter().take(HOT_LINES).filter(|(_, tally)| tally.cycles() * 100 >= own) {
        table.row(&[percent(tally.cycles(), own), main_stalls(tally, 1), place(source), source_text(source)]);
    }
    table
}

fn instruction_table(listing: &FunctionListing, events: &[Event], show_all: bool) -> TextTable {
    let mut headings = Vec::from([">share", ">cycles", ">executed"].map(String::from));
    headings.extend(events.iter().map(|&event| format!(">{}", column_name(event))));
    headings.extend([">line".into(), "<code and main stalls".into()]);
    let mut table = TextTable::new(&headings);
    let own = listing.tally.cycles();
    let ran = |instruction: &ListedInstruction| !instruction.tally.is_empty();
    let mut quoted = FxHashSet::default();
    let mut last_quoted: Option<&SourceLine> = None;
    for group in listing.instructions.chunk_by(|a, b| ran(a) == ran(b)) {
        if !show_all && !ran(&group[0]) && group.len() >= SHORTEST_GAP {
            table.row(&[format!("    ... {} instructions that did not run", group.len())]);
            continue;
        }
        for instruction in group {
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
            let code = disassembly(instruction, &listing.function);
            cells.push(format!("    {:x}:  {code:30}  {stalls}", instruction.pc));
            table.row(&cells);
        }
    }
    table
}
