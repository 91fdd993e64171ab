//! The shared second-level cache's tags. It replaces the least recently used line.

use super::{LINE_BYTES, Line};
use pmusim_notation::units::Size;
use serde::{Deserialize, Serialize};
use wide::bytemuck::cast;
use wide::{i8x16, i16x8, u32x4};

const WAYS: usize = 16;
const WAY_BITS: u32 = WAYS.ilog2();
const EMPTY: u32 = u32::MAX;

/// The bits of each line's number above those of its set.
#[derive(Clone, Serialize, Deserialize)]
#[repr(align(64))]
struct L2Tags([[u32; 4]; WAYS / 4]);

impl L2Tags {
    #[inline(always)]
    fn find(&self, tag: u32) -> Option<usize> {
        let matches = |four: usize| u32x4::from_array(self.0[four]).simd_eq(u32x4::splat(tag));
        let narrow = |first: usize| i16x8::from_i32x8_saturate(cast([matches(first), matches(first + 1)]));
        let found = i8x16::from_i16x16_saturate(cast([narrow(0), narrow(2)])).to_bitmask();
        (found != 0).then(|| found.trailing_zeros() as usize % WAYS)
    }

    #[inline(always)]
    fn replace(&mut self, way: usize, tag: u32) -> u32 {
        std::mem::replace(&mut self.0.as_flattened_mut()[way], tag)
    }
}

#[derive(Clone, Serialize, Deserialize)]
struct L2Usage {
    /// The ways' numbers, from the low end: the most recent comes first, and empty ways last.
    order: u64,
    /// A bit for each way.
    dirty: u16,
}

impl L2Usage {
    /// Takes a way out of the order, which leaves the last place zero.
    #[inline(always)]
    fn order_without(&self, way: usize) -> u64 {
        const ONES: u64 = u64::MAX / (WAYS as u64 - 1);
        let differences = self.order ^ (ONES * way as u64);
        // The lowest place that borrows is the one that is zero.
        let borrows = differences.wrapping_sub(ONES) & !differences & ONES << (WAY_BITS - 1);
        let earlier = ((borrows & borrows.wrapping_neg()) >> (WAY_BITS - 1)).wrapping_sub(1);
        self.order & earlier | self.order >> WAY_BITS & !earlier
    }

    #[inline(always)]
    fn way_at(&self, place: usize) -> usize {
        (self.order >> (WAY_BITS * place as u32)) as usize % WAYS
    }

    /// Returns whether it was dirty.
    #[inline(always)]
    fn clean(&mut self, way: usize) -> bool {
        let was_dirty = self.dirty >> way & 1 == 1;
        self.dirty &= !(1 << way);
        was_dirty
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct L2Cache {
    tags: Vec<L2Tags>,
    usage: Vec<L2Usage>,
    set_bits: u32,
}

impl L2Cache {
    pub fn new(size: Size) -> L2Cache {
        let sets = (size.0 / LINE_BYTES) as usize / WAYS;
        L2Cache {
            tags: vec![L2Tags([[EMPTY; 4]; WAYS / 4]); sets],
            usage: vec![L2Usage { order: 0xfedc_ba98_7654_3210, dirty: 0 }; sets],
            set_bits: sets.checked_ilog2().unwrap_or(0),
        }
    }

    #[inline]
    pub fn is_fitted(&self) -> bool {
        !self.tags.is_empty()
    }

    /// Its set and its tag.
    #[inline(always)]
    fn locate(&self, Line(line): Line) -> (usize, u32) {
        (line as usize & self.tags.len().wrapping_sub(1), line.wrapping_shr(self.set_bits) as u32)
    }

    fn line(&self, set: usize, tag: u32) -> Line {
        Line(u64::from(tag).wrapping_shl(self.set_bits) | set as u64)
    }

    #[inline]
    pub fn contains(&self, line: Line) -> bool {
        let (set, tag) = self.locate(line);
        self.tags.get(set).is_some_and(|tags| tags.find(tag).is_some())
    }

    /// Takes a line out, and says whether it was dirty.
    #[inline(always)]
    pub fn remove(&mut self, line: Line) -> Option<bool> {
        let (set, tag) = self.locate(line);
        let (tags, usage) = (self.tags.get_mut(set)?, self.usage.get_mut(set)?);
        let way = tags.find(tag)?;
        tags.replace(way, EMPTY);
        usage.order = usage.order_without(way) | (way as u64) << (u64::BITS - WAY_BITS);
        Some(usage.clean(way))
    }

    /// Makes a line the most recent, and returns any that must now be written to memory.
    #[inline(always)]
    pub fn insert(&mut self, line: Line, dirty: bool) -> Option<Line> {
        let (set, tag) = self.locate(line);
        let (Some(tags), Some(usage)) = (self.tags.get_mut(set), self.usage.get_mut(set)) else {
            return dirty.then_some(line);
        };
        let (way, written_back) = match tags.find(tag) {
            Some(way) => {
                usage.order = usage.order_without(way);
                (way, None)
            }
            None => {
                let way = usage.way_at(WAYS - 1);
                let old = tags.replace(way, tag);
                (way, usage.clean(way).then_some(old))
            }
        };
        usage.order = usage.order << WAY_BITS | way as u64;
        usage.dirty |= u16::from(dirty) << way;
        written_back.map(|old| self.line(set, old))
    }

    /// Takes out the oldest line of a set. A loop over all ways thus meets every line.
    pub fn remove_oldest(&mut self, set: u64) -> Option<(Line, bool)> {
        let (set, _) = self.locate(Line(set));
        let (tags, usage) = (self.tags.get(set)?.0.as_flattened(), self.usage.get(set)?);
        let oldest = (0..WAYS).map(|place| tags[usage.way_at(place)]).rfind(|&tag| tag != EMPTY)?;
        let line = self.line(set, oldest);
        Some((line, self.remove(line)?))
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
