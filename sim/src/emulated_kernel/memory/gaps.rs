//! The free ranges between mappings, indexed so that the highest one of a size is found in a few steps.

use pmusim_isa::PAGE_BYTES;
use std::collections::BTreeMap;

const BITS_PER_LEVEL: u32 = 4;
/// Enough for the 36 bits of a page's number.
const LEVELS: usize = 9;

/// The first level has each gap's bytes by the page at which it ends. An entry of a later level has the largest of the
/// 16 entries before it whose keys start with its own.
#[derive(Default)]
pub struct Gaps([BTreeMap<u64, u64>; LEVELS]);

fn children(level: &BTreeMap<u64, u64>, parent: u64) -> impl DoubleEndedIterator<Item = (u64, u64)> {
    level.range(parent << BITS_PER_LEVEL..(parent + 1) << BITS_PER_LEVEL).map(|(&key, &bytes)| (key, bytes))
}

impl Gaps {
    /// A gap of 0 bytes is none.
    pub fn set(&mut self, end: u64, bytes: u64) {
        let (mut key, mut largest) = (end / PAGE_BYTES, bytes);
        for level in &mut self.0 {
            let before = if largest == 0 { level.remove(&key) } else { level.insert(key, largest) };
            if before.unwrap_or(0) == largest {
                return;
            }
            key >>= BITS_PER_LEVEL;
            largest = children(level, key).map(|(_, bytes)| bytes).max().unwrap_or(0);
        }
    }

    /// The end of the highest gap that holds `bytes`.
    pub fn highest(&self, bytes: u64) -> Option<u64> {
        let descend = |parent, level| children(level, parent).rfind(|&(_, size)| size >= bytes).map(|(key, _)| key);
        self.0.iter().rev().try_fold(0, descend).map(|page| page * PAGE_BYTES)
    }
}
