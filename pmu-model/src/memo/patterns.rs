//! The distinct timings of runs, and their announcement in the records.

use crate::record::{Charge, Exit, Pattern, PatternId, Record};
use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

/// A [`Pattern`] that names its block in place of its words.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Sketch {
    pub block: u32,
    pub pc: u64,
    pub exit: Exit,
    pub charges: Box<[Charge]>,
}

#[derive(Default)]
pub(super) struct Patterns {
    sketches: IndexMap<Sketch, Option<PatternId>, FxBuildHasher>,
    pub charges: usize,
    announced: PatternId,
    /// The records still know patterns from before [`Patterns::clear`].
    stale: bool,
}

impl Patterns {
    pub fn intern(&mut self, sketch: Sketch) -> u32 {
        let length = sketch.charges.len();
        let entry = self.sketches.entry(sketch);
        let index = entry.index();
        entry.or_insert_with(|| {
            self.charges += length;
            None
        });
        index as u32
    }

    pub fn charges(&self, sketch: u32) -> &[Charge] {
        &self.sketches.get_index(sketch as usize).expect("it was interned").0.charges
    }

    /// The number by which the records know a sketch, which they are told if need be.
    pub fn announce(&mut self, sketch: u32, words: &[u32], records: &mut Vec<Record>) -> PatternId {
        if std::mem::take(&mut self.stale) {
            records.push(Record::ForgetPatterns);
        }
        let (sketch, id) = self.sketches.get_index_mut(sketch as usize).expect("it was interned");
        *id.get_or_insert_with(|| {
            let Sketch { pc, exit, ref charges, .. } = *sketch;
            let pattern = Pattern { pc, words: words.to_vec(), charges: charges.to_vec(), exit };
            records.push(Record::Pattern(self.announced, Box::new(pattern)));
            self.announced += 1;
            self.announced - 1
        })
    }

    pub fn clear(&mut self) {
        *self = Patterns { stale: self.stale || self.announced > 0, ..Patterns::default() };
    }
}
