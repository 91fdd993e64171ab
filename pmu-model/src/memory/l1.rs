//! A first-level cache's tags, with pseudo-random replacement.

use super::{LINE_BYTES, Line, way_where};
use pmusim_notation::units::Size;
use serde::{Deserialize, Serialize};

const EMPTY: Line = Line::NONE;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct L1Cache<T, const WAYS: usize> {
    sets: usize,
    /// Set by set.
    tags: Vec<Line>,
    states: Vec<T>,
    random: u64,
}

impl<T: Copy + Default, const WAYS: usize> L1Cache<T, WAYS> {
    pub fn new(size: Size, seed: u64) -> Self {
        let lines = (size.0 / LINE_BYTES) as usize;
        L1Cache { sets: lines / WAYS, tags: vec![EMPTY; lines], states: vec![T::default(); lines], random: seed }
    }

    pub fn set_of(&self, line: Line) -> usize {
        line.0 as usize & (self.sets - 1)
    }

    #[inline]
    fn place(&self, set: usize, tag: Line) -> Option<usize> {
        let first = set * WAYS;
        way_where(&self.tags[first..][..WAYS], |held| held == tag).map(|way| first + way)
    }

    #[inline]
    pub fn get(&mut self, line: Line) -> Option<&mut T> {
        self.place(self.set_of(line), line).map(|place| &mut self.states[place])
    }

    /// Adds a line that is absent, and returns the one that it displaces.
    pub fn insert(&mut self, line: Line, state: T) -> Option<(Line, T)> {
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

    fn vacate(&mut self, place: usize) -> Option<(Line, T)> {
        let line = std::mem::replace(&mut self.tags[place], EMPTY);
        (line != EMPTY).then(|| (line, self.states[place]))
    }

    pub fn remove(&mut self, line: Line) -> Option<T> {
        self.vacate(self.place(self.set_of(line), line)?).map(|(_, state)| state)
    }

    pub fn line_at(&self, set: usize, way: usize) -> Option<Line> {
        Some(self.tags[set % self.sets * WAYS + way % WAYS]).filter(|&line| line != EMPTY)
    }

    pub fn lines(&self) -> Vec<Line> {
        self.tags.iter().copied().filter(|&line| line != EMPTY).collect()
    }

    pub fn states(&mut self) -> impl Iterator<Item = &mut T> {
        self.states.iter_mut()
    }

    pub fn clear(&mut self) {
        self.tags.fill(EMPTY);
    }
}
