//! A first-level cache's tags, with pseudo-random replacement.
//!
//! Each choice is drawn from the core's count of instructions, and not from the choices before it. So one fill more or
//! less does not change every later victim, and a cache that was kept warm without timing holds what a timed one would.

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
    seed: u64,
}

impl<T: Copy + Default, const WAYS: usize> L1Cache<T, WAYS> {
    pub fn new(size: Size, seed: u64) -> Self {
        let lines = (size.0 / LINE_BYTES) as usize;
        L1Cache { sets: lines / WAYS, tags: vec![EMPTY; lines], states: vec![T::default(); lines], seed }
    }

    pub fn set_of(&self, line: Line) -> usize {
        line.0 as usize & (self.sets - 1)
    }

    #[inline(always)]
    fn place(&self, set: usize, tag: Line) -> Option<usize> {
        let first = set * WAYS;
        way_where(&self.tags[first..][..WAYS], |held| held == tag).map(|way| first + way)
    }

    #[inline(always)]
    pub fn get(&mut self, line: Line) -> Option<&mut T> {
        self.place(self.set_of(line), line).map(|place| &mut self.states[place])
    }

    /// Adds a line that is absent, for the core's `instruction`th, and returns the one that it displaces.
    #[inline(always)]
    pub fn insert(&mut self, line: Line, state: T, instruction: u64) -> Option<(Line, T)> {
        let set = self.set_of(line);
        let place = self.place(set, EMPTY).unwrap_or_else(|| set * WAYS + self.random_way(line, instruction));
        let victim =
            (std::mem::replace(&mut self.tags[place], line), std::mem::replace(&mut self.states[place], state));
        (victim.0 != EMPTY).then_some(victim)
    }

    fn random_way(&self, line: Line, instruction: u64) -> usize {
        const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
        let mix = |hash: u64, word: u64| (hash ^ hash >> 32 ^ word).wrapping_mul(ODD);
        ([self.seed, line.0, instruction, 0].into_iter().fold(0, mix) >> 56) as usize % WAYS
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

    pub fn drain(&mut self) -> impl Iterator<Item = (Line, T)> {
        (0..self.tags.len()).filter_map(|place| self.vacate(place))
    }
}
