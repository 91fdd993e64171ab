//! The list of mappings that `/proc/self/maps` shows.

use super::{LOWEST_ADDRESS, Protection};
use crate::linux::files::HostFile;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::ops::Range;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Backing {
    /// Zeros at first, under a name such as `[heap]`, or none.
    Anonymous(String),
    /// `offset` is that of the area's first byte.
    File { file: HostFile, offset: u64 },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Area {
    pub start: u64,
    pub end: u64,
    pub protection: Protection,
    pub backing: Backing,
    pub shared: bool,
    /// `MADV_HUGEPAGE` applies.
    pub huge: bool,
}

impl Area {
    pub fn anonymous(range: Range<u64>, protection: Protection, name: &str) -> Area {
        let backing = Backing::Anonymous(name.to_owned());
        Area { start: range.start, end: range.end, protection, backing, shared: false, huge: false }
    }

    /// The area as it is, or would continue, over `range`.
    pub fn part(&self, range: Range<u64>) -> Area {
        let mut part = Area { start: range.start, end: range.end, ..self.clone() };
        if let Backing::File { offset, .. } = &mut part.backing {
            *offset = offset.wrapping_add(range.start.wrapping_sub(self.start));
        }
        part
    }

    pub fn name(&self) -> String {
        match &self.backing {
            Backing::Anonymous(name) => name.clone(),
            Backing::File { file, .. } => file.path.display().to_string(),
        }
    }
}

/// Disjoint, and keyed by their starts.
#[derive(Default, Serialize, Deserialize)]
pub struct Areas(BTreeMap<u64, Area>);

impl Areas {
    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Area> {
        self.0.values()
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Area> {
        self.0.values_mut()
    }

    pub fn find(&self, address: u64) -> Option<&Area> {
        self.0.range(..=address).next_back().map(|(_, area)| area).filter(|area| address < area.end)
    }

    /// The parts of areas that lie in `range`.
    pub fn within(&self, range: Range<u64>) -> Vec<Area> {
        let first = self.find(range.start).map_or(range.start, |area| area.start);
        let overlapping = self.0.range(first..range.end.max(first)).map(|(_, area)| area);
        let parts = overlapping.map(|area| area.part(area.start.max(range.start)..area.end.min(range.end)));
        parts.filter(|part| part.start < part.end).collect()
    }

    pub fn is_free(&self, range: Range<u64>) -> bool {
        self.0.range(..range.end).next_back().is_none_or(|(_, area)| area.end <= range.start)
    }

    pub fn covers(&self, range: Range<u64>) -> bool {
        self.within(range.clone()).iter().map(|area| area.end - area.start).sum::<u64>() == range.end - range.start
    }

    /// The highest place under `ceiling` for `bytes`.
    pub fn find_gap(&self, ceiling: u64, bytes: u64) -> Option<u64> {
        let mut top = ceiling;
        for (_, area) in self.0.range(..ceiling).rev() {
            if top.saturating_sub(area.end) >= bytes {
                break;
            }
            top = area.start;
        }
        top.checked_sub(bytes).filter(|&start| start >= LOWEST_ADDRESS)
    }

    pub fn remove(&mut self, range: Range<u64>) {
        for part in self.within(range) {
            let Some(whole) = self.find(part.start).cloned() else { continue };
            self.0.remove(&whole.start);
            for rest in [whole.start..part.start, part.end..whole.end] {
                if !rest.is_empty() {
                    self.0.insert(rest.start, whole.part(rest));
                }
            }
        }
    }

    /// Replaces what is there, and joins neighbours that it continues.
    pub fn insert(&mut self, mut area: Area) {
        self.remove(area.start..area.end);
        for beside in [area.start.wrapping_sub(1), area.end] {
            let Some(other) = self.find(beside).filter(|other| area.part(other.start..other.end) == **other) else {
                continue;
            };
            let other_start = other.start;
            area = area.part(area.start.min(other.start)..area.end.max(other.end));
            self.0.remove(&other_start);
        }
        self.0.insert(area.start, area);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outline(areas: &Areas) -> Vec<(u64, u64, bool)> {
        areas.iter().map(|area| (area.start >> 20, area.end >> 20, area.protection.write)).collect()
    }

    fn area(mebibytes: Range<u64>, protection: Protection) -> Area {
        Area::anonymous(mebibytes.start << 20..mebibytes.end << 20, protection, "")
    }

    #[test]
    fn areas_split_and_join() {
        let mut areas = Areas::default();
        areas.insert(area(1..9, Protection::DATA));
        areas.insert(area(3..4, Protection::default()));
        assert_eq!(outline(&areas), [(1, 3, true), (3, 4, false), (4, 9, true)]);
        areas.insert(area(3..4, Protection::DATA));
        assert_eq!(outline(&areas), [(1, 9, true)]);
    }

    #[test]
    fn the_highest_gap_that_fits_is_chosen() {
        let mut areas = Areas::default();
        areas.insert(area(4..12, Protection::DATA));
        areas.remove(6 << 20..8 << 20);
        let place = |mebibytes: u64| areas.find_gap(10 << 20, mebibytes << 20).map(|start| start >> 20);
        assert_eq!([place(1), place(2), place(3), place(5)], [Some(7), Some(6), Some(1), None]);
    }
}
