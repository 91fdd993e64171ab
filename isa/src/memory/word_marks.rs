//! Words of RAM that matter, such as decoded code, so that a write to one is noticed and a write beside one is not.

use super::{PAGE_BYTES, PAGE_MASK};
use rustc_hash::FxHashMap;
use std::ops::Range;

const WORD_BYTES: u64 = 4;
/// The words that one `u64` of marks stands for take this many bytes.
const GROUP_BYTES: u64 = 64 * WORD_BYTES;

/// Addresses are physical.
#[derive(Default)]
pub(crate) struct WordMarks {
    /// A bit for each word of each page that has any.
    pages: FxHashMap<u64, [u64; (PAGE_BYTES / GROUP_BYTES) as usize]>,
    /// How often a page has come to have any.
    pub epoch: u64,
    /// Marked words that have been written, one for each page that has lost its marks.
    pub rewritten: Vec<u64>,
}

/// Each group that a range of addresses touches, with a bit for each word of it that the range touches.
fn groups(addresses: Range<u64>) -> impl Iterator<Item = (u64, u64)> {
    let end = if addresses.is_empty() { 0 } else { addresses.end.div_ceil(GROUP_BYTES) };
    (addresses.start / GROUP_BYTES..end).map(move |number| {
        let start = number * GROUP_BYTES;
        let first = addresses.start.saturating_sub(start) / WORD_BYTES;
        let last = (addresses.end - 1 - start).min(GROUP_BYTES - 1) / WORD_BYTES;
        (start, u64::MAX << first & u64::MAX >> (63 - last))
    })
}

fn place_in_page(group: u64) -> usize {
    (group % PAGE_BYTES / GROUP_BYTES) as usize
}

impl WordMarks {
    pub fn mark(&mut self, addresses: Range<u64>) {
        for (group, words) in groups(addresses) {
            let page = self.pages.entry(group & PAGE_MASK).or_insert_with(|| {
                self.epoch += 1;
                Default::default()
            });
            page[place_in_page(group)] |= words;
        }
    }

    pub fn page_is_marked(&self, address: u64) -> bool {
        self.pages.contains_key(&(address & PAGE_MASK))
    }

    /// A write to a marked word takes all the marks from its page.
    #[inline]
    pub fn note_write(&mut self, addresses: Range<u64>) {
        for (group, words) in groups(addresses) {
            let marked = self.pages.get(&(group & PAGE_MASK)).map_or(0, |page| page[place_in_page(group)] & words);
            if marked != 0 {
                self.pages.remove(&(group & PAGE_MASK));
                self.rewritten.push(group + WORD_BYTES * u64::from(marked.trailing_zeros()));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_write_to_a_marked_word_takes_its_pages_marks() {
        let mut marks = WordMarks::default();
        marks.mark(0x10f8..0x1100);
        for beside in [0x10f0..0x10f8, 0x1100..0x3000, 0..0x1000, 0x10f8..0x10f8] {
            marks.note_write(beside);
        }
        assert!(marks.rewritten.is_empty() && marks.page_is_marked(0x1fff));
        marks.note_write(0x10ff..0x1101);
        assert!(marks.rewritten == [0x10fc] && !marks.page_is_marked(0x1fff));
    }
}
