//! A first-level cache's tags, with pseudo-random replacement.

use super::{LINE_BYTES, way_where};
use pmusim_notation::units::Size;
use serde::{Deserialize, Serialize};

const EMPTY: u64 = u64::MAX;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Level1<T, const WAYS: usize> {
    sets: usize,
    /// Line numbers, set by set.
    tags: Vec<u64>,
    states: Vec<T>,
    random: u64,
}

impl<T: Copy + Default, const WAYS: usize> Level1<T, WAYS> {
    pub fn new(size: Size, seed: u64) -> Self {
        let lines = (size.0 / LINE_BYTES) as usize;
        Level1 { sets: lines / WAYS, tags: vec![EMPTY; lines], states: vec![T::default(); lines], random: seed }
    }

    pub fn set_of(&self, line: u64) -> usize {
        line as usize & (self.sets - 1)
    }

    #[inline]
    fn place(&self, set: usize, tag: u64) -> Option<usize> {
        let first = set * WAYS;
        way_where(&self.tags[first..][..WAYS], |held| held == tag).map(|way| first + way)
    }

    #[inline]
    pub fn get(&mut self, line: u64) -> Option<&mut T> {
        self.place(self.set_of(line), line).map(|place| &mut self.states[place])
    }

    /// Adds a line that is absent, and returns the one that it displaces.
    pub fn insert(&mut self, line: u64, state: T) -> Option<(u64, T)> {
        let set = self.set_of(line);
        let place = self.place(set, EMPTY).unwrap_or_else(|| {
            // Knuth's MMIX generator.
            self.random = self.random.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            set * WAYS + ((self.random >> 56) as usize & (WAYS - 1))
        });
        let victim = self.vacate(place);
        (self.tags[place], self.states[place]) = (line, state);
        victim
    }

    fn vacate(&mut self, place: usize) -> Option<(u64, T)> {
        let line = std::mem::replace(&mut self.tags[place], EMPTY);
        (line != EMPTY).then(|| (line, self.states[place]))
    }

    pub fn remove(&mut self, line: u64) -> Option<T> {
        self.vacate(self.place(self.set_of(line), line)?).map(|(_, state)| state)
    }

    pub fn line_at(&self, set: usize, way: usize) -> Option<u64> {
        Some(self.tags[set % self.sets * WAYS + way % WAYS]).filter(|&line| line != EMPTY)
    }

    pub fn lines(&self) -> Vec<u64> {
        self.tags.iter().copied().filter(|&line| line != EMPTY).collect()
    }

    pub fn states(&mut self) -> impl Iterator<Item = &mut T> {
        self.states.iter_mut()
    }

    pub fn clear(&mut self) {
        self.tags.fill(EMPTY);
    }
}
