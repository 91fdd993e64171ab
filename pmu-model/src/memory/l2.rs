//! The shared second-level cache's tags. It replaces the least recently used line.

use super::{LINE_BYTES, Line, way_where};
use pmusim_notation::units::Size;
use serde::{Deserialize, Serialize};

const WAYS: usize = 16;
const EMPTY: u64 = u64::MAX;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct L2Cache {
    /// Twice the line number, plus one if it is dirty. The most recent comes first, and empty ways last.
    sets: Vec<[u64; WAYS]>,
}

impl L2Cache {
    pub fn new(size: Size) -> L2Cache {
        L2Cache { sets: vec![[EMPTY; WAYS]; (size.0 / LINE_BYTES) as usize / WAYS] }
    }

    pub fn is_fitted(&self) -> bool {
        !self.sets.is_empty()
    }

    fn set(&mut self, line: Line) -> Option<&mut [u64; WAYS]> {
        let index = line.0 as usize & self.sets.len().wrapping_sub(1);
        self.sets.get_mut(index)
    }

    pub fn contains(&mut self, line: Line) -> bool {
        self.set(line).is_some_and(|set| set.iter().any(|entry| entry >> 1 == line.0))
    }

    /// Takes a line out, and says whether it was dirty.
    pub fn remove(&mut self, line: Line) -> Option<bool> {
        let set = self.set(line)?;
        let way = way_where(set, |entry| entry >> 1 == line.0)?;
        let dirty = set[way] & 1 == 1;
        set.copy_within(way + 1.., way);
        set[WAYS - 1] = EMPTY;
        Some(dirty)
    }

    /// Makes a line the most recent, and returns any that must now be written to memory.
    pub fn insert(&mut self, line: Line, dirty: bool) -> Option<Line> {
        let Some(set) = self.set(line) else { return dirty.then_some(line) };
        let found = way_where(set, |entry| entry >> 1 == line.0);
        let way = found.unwrap_or(WAYS - 1);
        let (old, was_dirty) = (set[way] >> 1, set[way] != EMPTY && set[way] & 1 == 1);
        set.copy_within(..way, 1);
        set[0] = line.0 << 1 | u64::from(dirty || (found.is_some() && was_dirty));
        (found.is_none() && was_dirty).then_some(Line(old))
    }

    /// Takes out the oldest line of a set. Ways have no fixed place here, but a loop over them all meets every line.
    pub fn remove_oldest(&mut self, set: u64) -> Option<(Line, bool)> {
        let entry = self.set(Line(set))?.iter_mut().rfind(|entry| **entry != EMPTY)?;
        let entry = std::mem::replace(entry, EMPTY);
        Some((Line(entry >> 1), entry & 1 == 1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_least_recent_of_sixteen_leaves_and_only_dirty_data_is_written() {
        let mut l2 = L2Cache::new(Size::kib(128));
        let line = |way: u64| Line(128 * way);
        assert!((0..16).all(|way| l2.insert(line(way), way < 3).is_none()));
        assert_eq!(l2.insert(line(0), false), None);
        assert_eq!([16, 17, 18].map(|way| l2.insert(line(way), false)), [Some(line(1)), Some(line(2)), None]);
        assert_eq!([0, 3, 4].map(|way| l2.remove(line(way))), [Some(true), None, Some(false)]);
    }
}
