//! A first-level cache's tags, with pseudo-random replacement.
//!
//! Each choice is drawn from the core's count of instructions, and not from the choices before it. So one fill more or
//! less does not change every later victim, and a cache that was kept warm without timing holds what a timed one would.

use super::{LINE_BYTES, Line};
use pmusim_notation::units::Size;
use serde::{Deserialize, Serialize};
use wide::u32x4;

const EMPTY: u32 = u32::MAX;
const MOST_WAYS: usize = 4;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct L1Cache<T, const WAYS: usize> {
    set_bits: u32,
    /// The bits of each line's number above those of its set.
    tags: Vec<[u32; MOST_WAYS]>,
    /// Set by set.
    states: Vec<T>,
    seed: u64,
}

impl<T: Copy + Default, const WAYS: usize> L1Cache<T, WAYS> {
    pub fn new(size: Size, seed: u64) -> Self {
        let sets = (size.0 / LINE_BYTES) as usize / WAYS;
        let (tags, states) = (vec![[EMPTY; MOST_WAYS]; sets], vec![T::default(); sets * WAYS]);
        L1Cache { set_bits: sets.ilog2(), tags, states, seed }
    }

    #[inline(always)]
    pub fn set_of(&self, line: Line) -> usize {
        line.0 as usize & self.tags.len().wrapping_sub(1)
    }

    #[inline(always)]
    fn tag_of(&self, line: Line) -> u32 {
        line.0.wrapping_shr(self.set_bits) as u32
    }

    #[inline(always)]
    fn line(&self, set: usize, tag: u32) -> Option<Line> {
        (tag != EMPTY).then_some(Line(u64::from(tag).wrapping_shl(self.set_bits) | set as u64))
    }

    /// The first that matches. It looks at them all, because the host cannot predict where a search would end.
    #[inline(always)]
    fn way(&self, set: usize, tag: u32) -> Option<usize> {
        let found = u32x4::from_array(self.tags[set]).simd_eq(u32x4::splat(tag)).to_bitmask() % (1 << WAYS);
        (found != 0).then(|| found.trailing_zeros() as usize % WAYS)
    }

    #[inline(always)]
    pub fn contains(&self, line: Line) -> bool {
        self.way(self.set_of(line), self.tag_of(line)).is_some()
    }

    #[inline(always)]
    pub fn get(&mut self, line: Line) -> Option<&mut T> {
        let set = self.set_of(line);
        self.way(set, self.tag_of(line)).map(|way| &mut self.states[set * WAYS + way])
    }

    /// Adds a line that is absent, for the core's `instruction`th, and returns the one that it displaces.
    #[inline(always)]
    pub fn insert(&mut self, line: Line, state: T, instruction: u64) -> Option<(Line, T)> {
        let (set, tag) = (self.set_of(line), self.tag_of(line));
        let way = if let Some(empty) = self.way(set, EMPTY) { empty } else { self.random_way(line, instruction) };
        // A look that follows at once would wait for a narrower store.
        let (tags, chosen) =
            (u32x4::from_array(self.tags[set]), u32x4::from_array([0, 1, 2, 3]).simd_eq(u32x4::splat(way as u32)));
        let victim = self.line(set, self.tags[set][way]);
        self.tags[set] = chosen.select(u32x4::splat(tag), tags).to_array();
        victim.zip(Some(std::mem::replace(&mut self.states[set * WAYS + way], state)))
    }

    #[inline(always)]
    fn random_way(&self, line: Line, instruction: u64) -> usize {
        const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
        let mix = |hash: u64, word: u64| (hash ^ hash >> 32 ^ word).wrapping_mul(ODD);
        (mix(mix(mix(mix(0, self.seed), line.0), instruction), 0) >> 56) as usize % WAYS
    }

    fn vacate(&mut self, set: usize, way: usize) -> Option<(Line, T)> {
        let tag = std::mem::replace(&mut self.tags[set][way], EMPTY);
        Some((self.line(set, tag)?, self.states[set * WAYS + way]))
    }

    pub fn remove(&mut self, line: Line) -> Option<T> {
        let set = self.set_of(line);
        self.vacate(set, self.way(set, self.tag_of(line))?).map(|(_, state)| state)
    }

    pub fn line_at(&self, set: usize, way: usize) -> Option<Line> {
        let set = set % self.tags.len();
        self.line(set, self.tags[set][way % WAYS])
    }

    pub fn lines(&self) -> Vec<Line> {
        (0..self.states.len()).filter_map(|place| self.line_at(place / WAYS, place)).collect()
    }

    pub fn states(&mut self) -> impl Iterator<Item = &mut T> {
        self.states.iter_mut()
    }

    pub fn drain(&mut self) -> impl Iterator<Item = (Line, T)> {
        (0..self.states.len()).filter_map(|place| self.vacate(place / WAYS, place % WAYS))
    }
}
