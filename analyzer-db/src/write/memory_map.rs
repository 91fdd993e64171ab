//! What each process has at each address.

use super::catalog::ModuleId;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

#[derive(Clone)]
pub enum Contents {
    Module { module: ModuleId, bias: u64 },
    Data(Arc<str>),
}

/// The end and the contents of each mapping, by its start.
type Space = BTreeMap<u64, (u64, Contents)>;

#[derive(Default)]
pub struct MemoryMap {
    /// `None` holds what every process has.
    spaces: FxHashMap<Option<u32>, Space>,
    /// Counts changes, so that an earlier answer can be known to hold still.
    pub version: u64,
}

impl MemoryMap {
    /// Returns whether a module came or went.
    pub fn replace(&mut self, pid: Option<u32>, range: Range<u64>, contents: Option<Contents>) -> bool {
        if range.is_empty() {
            return false;
        }
        self.version += 1;
        let space = self.spaces.entry(pid).or_default();
        let mut code_changed = matches!(contents, Some(Contents::Module { .. }));
        while let Some((&start, (end, old))) = space.range(..range.end).next_back().filter(|(_, m)| m.0 > range.start) {
            let (end, old) = (*end, old.clone());
            code_changed |= matches!(old, Contents::Module { .. });
            space.remove(&start);
            if end > range.end {
                space.insert(range.end, (end, old.clone()));
            }
            if start < range.start {
                space.insert(start, (range.start, old));
            }
        }
        if let Some(contents) = contents {
            space.insert(range.start, (range.end, contents));
        } else if space.is_empty() {
            self.spaces.remove(&pid);
        }
        code_changed
    }

    pub fn find(&self, pid: u32, address: u64) -> Option<(Range<u64>, &Contents)> {
        [Some(pid), None].iter().find_map(|owner| {
            let (&start, (end, contents)) = self.spaces.get(owner)?.range(..=address).next_back()?;
            (address < *end).then_some((start..*end, contents))
        })
    }

    /// The part of `within` that is unmapped around `address`, which is unmapped itself.
    pub fn gap(&self, pid: u32, address: u64, mut within: Range<u64>) -> Range<u64> {
        for space in [Some(pid), None].iter().filter_map(|owner| self.spaces.get(owner)) {
            within.start = within.start.max(space.range(..=address).next_back().map_or(0, |(_, (end, _))| *end));
            within.end = within.end.min(space.range(address..).next().map_or(u64::MAX, |(start, _)| *start));
        }
        within
    }
}
