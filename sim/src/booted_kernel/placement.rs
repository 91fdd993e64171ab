//! Where a whole ELF file lies, going by one mapping of its code.

// SEAM: this belongs in `pmusim_symbols::elf`. `Process::note_mapping` can then call it, and `LoadPlan::bias` can go.

use object::elf::EM_AARCH64;
use pmusim_isa::PAGE_BYTES;
use pmusim_symbols::elf::{Elf, LoadSegment};
use std::ops::Range;

/// The pages from its first segment to its last, and its bias, if the page at `offset` is mapped at `address` to run.
pub fn place_file(bytes: &[u8], address: u64, offset: u64) -> Option<(Range<u64>, u64)> {
    let file = Elf::parse(bytes).filter(|file| file.target.machine == EM_AARCH64 && file.target.is_program())?;
    let segments = || file.segments().filter(|segment| segment.memory_bytes > 0);
    let page_of = |address: u64| address & !(PAGE_BYTES - 1);
    let holds = |segment: &LoadSegment| {
        (page_of(segment.offset)..segment.offset.saturating_add(segment.file_bytes)).contains(&offset)
    };
    let mapped = segments().filter(holds).min_by_key(|segment| !segment.is_executable)?;
    let bias = address.wrapping_sub(offset).wrapping_sub(mapped.address.wrapping_sub(mapped.offset));
    let start = page_of(segments().map(|segment| segment.address).min()?);
    let end = segments().map(|segment| segment.address.saturating_add(segment.memory_bytes)).max()?;
    let pages = start.wrapping_add(bias)..end.checked_next_multiple_of(PAGE_BYTES)?.wrapping_add(bias);
    (!pages.is_empty()).then_some((pages, bias))
}
