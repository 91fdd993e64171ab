//! What `report --data` prints.

use super::labels::{column_name, main_stalls, short_place, shorten};
use super::numbers::{percent, sparse};
use super::table::{TextTable, section};
use crate::analysis::DataObject;
use crate::measures::Tally;
use pmusim_model::Event;
use pmusim_notation::thousands;
use pmusim_symbols::names::plain;
use std::io::{Result, Write};

/// `cycles` is the scope's.
pub fn data(out: &mut dyn Write, objects: &[DataObject], event: Event, cycles: u64) -> Result<()> {
    if objects.is_empty() {
        return writeln!(out, "\nNo data missed a cache or a TLB.");
    }
    let mut events =
        vec![Event::L1D_CACHE_REFILL, Event::L2D_CACHE_REFILL, Event::L1D_TLB_REFILL, Event::L1D_MICRO_TLB_MISS];
    events.extend((event != Event::CPU_CYCLES && !events.contains(&event)).then_some(event));
    let mut headings = vec![">share".into(), ">cycles waited".into()];
    headings.extend(events.iter().map(|&event| format!(">{}", column_name(event))));
    headings.extend(["<main stall".into(), "<object, and where it is accessed".into()]);
    let mut table = TextTable::new(&headings);
    let mut add = |tally: &Tally, label: String| {
        let mut cells = vec![percent(tally.cycles(), cycles), thousands(tally.cycles())];
        cells.extend(events.iter().map(|&event| sparse(tally.count(event))));
        cells.extend([main_stalls(tally, 1), label]);
        table.row(&cells);
    };
    for object in objects {
        add(&object.tally, shorten(&object.object, 100));
        let matters = |part: &Tally| part.count(event) * 100 >= object.tally.count(event);
        for access in object.accesses.iter().filter(|access| matters(&access.instruction.tally)) {
            let instruction = &access.instruction;
            let whence = instruction.source.as_ref().map_or(format!("{:#x}", instruction.pc), short_place);
            add(&instruction.tally, format!("  {whence} in {}: {}", plain(&access.function.name), instruction.text));
        }
    }
    section(out, "Data", &table)
}
