//! The distinct timings of passes, and their announcement in the records.

use crate::record::{Charge, Exit, Pattern, PatternId, Record};
use indexmap::IndexMap;
use pmusim_isa::{Branch, Retired, VirtualAddress};
use rustc_hash::FxBuildHasher;

/// A [`Pattern`] that names its block in place of its words.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct PatternKey {
    block: Option<u32>,
    pc: VirtualAddress,
    exit: Exit,
    charges: Box<[Charge]>,
}

impl PatternKey {
    pub fn of_pass(retired: &Retired, charges: Vec<Charge>) -> PatternKey {
        let exit = match retired.taken_branch() {
            None => Exit::FallThrough,
            Some(Branch::Conditional { .. } | Branch::Jump | Branch::IndirectJump) => Exit::Jump,
            Some(Branch::Call | Branch::IndirectCall) => Exit::Call,
            Some(Branch::Return) => Exit::Return,
            Some(Branch::ExceptionReturn) => Exit::ExceptionReturn,
        };
        PatternKey { block: Some(retired.block.id), pc: retired.pc_at(0), exit, charges: charges.into() }
    }

    /// For what a core does between two instructions.
    pub fn without_instructions(pc: VirtualAddress, exit: Exit, charges: Vec<Charge>) -> PatternKey {
        PatternKey { block: None, pc, exit, charges: charges.into() }
    }
}

#[derive(Default)]
pub(super) struct Patterns {
    keys: IndexMap<PatternKey, Option<PatternId>, FxBuildHasher>,
    pub charges: usize,
    announced: PatternId,
    /// The records still know patterns from before [`Patterns::clear`].
    stale: bool,
}

impl Patterns {
    pub fn intern(&mut self, key: PatternKey) -> u32 {
        let length = key.charges.len();
        let entry = self.keys.entry(key);
        let index = entry.index();
        entry.or_insert_with(|| {
            self.charges += length;
            None
        });
        index as u32
    }

    pub fn charges(&self, interned: u32) -> &[Charge] {
        &self.keys.get_index(interned as usize).expect("it was interned").0.charges
    }

    /// The number by which the records know a pattern, which they are told if need be.
    pub fn announce(&mut self, interned: u32, retired: Option<&Retired>, records: &mut Vec<Record>) -> PatternId {
        if std::mem::take(&mut self.stale) {
            records.push(Record::ForgetPatterns);
        }
        let (key, id) = self.keys.get_index_mut(interned as usize).expect("it was interned");
        *id.get_or_insert_with(|| {
            let PatternKey { pc, exit, ref charges, .. } = *key;
            let words = retired.map_or(Vec::new(), |retired| retired.words().to_vec());
            let ends = retired
                .iter()
                .flat_map(|retired| (1..=retired.count).map(|count| retired.block.offset_of(count) as u16));
            let pattern = Pattern { pc, words, ends: ends.collect(), charges: charges.to_vec(), exit };
            records.push(Record::Pattern(self.announced, Box::new(pattern)));
            self.announced += 1;
            self.announced - 1
        })
    }

    pub fn clear(&mut self) {
        *self = Patterns { stale: self.stale || self.announced > 0, ..Patterns::default() };
    }
}
