//! Finds the placed pattern for a pass, and places each pattern only once.

use super::profile::{PatternProfile, PlacedId};
use crate::write::catalog::{Catalog, WhoId};
use anyhow::{Context, Result};
use indexmap::IndexSet;
use pmusim_model::VirtualAddress;
use pmusim_model::record::{Charge, Exit, Pattern, PatternId, Record};
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::collections::hash_map::Entry;

/// So many outlines outlast their patterns.
const MAX_KEPT_OUTLINES: usize = 1 << 16;

/// All of a pattern but its words, so that code which is rewritten again and again is placed only once.
#[derive(PartialEq, Eq, Hash)]
struct PatternOutline {
    pc: VirtualAddress,
    ends: Vec<u16>,
    charges: Vec<Charge>,
    exit: Exit,
}

/// Stands for one `who` for as long as its code stays where it is.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Placement(u64);

impl Placement {
    /// No pattern is ever found under it.
    pub const UNKNOWN: Placement = Placement(0);
}

const NOT_RECENT: (Placement, PlacedId) = (Placement(u64::MAX), 0);

#[derive(Default)]
pub struct PatternCache {
    /// Each pattern's place in `outlines`, and its words.
    patterns: Vec<Option<(u32, Vec<u32>)>>,
    outlines: IndexSet<PatternOutline, FxBuildHasher>,
    /// How each pattern was placed for its last pass.
    recent: Vec<(Placement, PlacedId)>,
    /// By placement and outline.
    placed: FxHashMap<(Placement, u32), PlacedId>,
    /// By pid.
    placements: FxHashMap<u32, FxHashMap<WhoId, Placement>>,
    placements_made: u64,
}

impl PatternCache {
    pub fn define(&mut self, id: PatternId, pattern: Pattern) {
        let index = id as usize;
        if index >= self.patterns.len() {
            self.patterns.resize(index + 1, None);
            self.recent.resize(index + 1, NOT_RECENT);
        }
        let Pattern { pc, words, ends, charges, exit } = pattern;
        let (outline, _) = self.outlines.insert_full(PatternOutline { pc, ends, charges, exit });
        self.patterns[index] = Some((outline as u32, words));
    }

    pub fn forget_patterns(&mut self) {
        self.patterns.clear();
        self.recent.clear();
        if self.outlines.len() > MAX_KEPT_OUTLINES {
            self.outlines.clear();
            self.placed.clear();
        }
    }

    /// The profile has been emptied.
    pub fn forget_placed(&mut self) {
        self.recent.fill(NOT_RECENT);
        self.placed.clear();
    }

    pub fn placement(&mut self, pid: u32, who: WhoId) -> Placement {
        *self.placements.entry(pid).or_default().entry(who).or_insert_with(|| {
            self.placements_made += 1;
            Placement(self.placements_made)
        })
    }

    /// The code of process `pid`, or of all, has moved.
    pub fn forget_placements(&mut self, pid: Option<u32>) {
        match pid {
            Some(pid) => drop(self.placements.remove(&pid)),
            None => self.placements.clear(),
        }
    }

    /// How a pattern was placed for its last pass, if that had this `placement`.
    #[inline]
    pub fn recent(&self, placement: Placement, pattern: PatternId) -> Option<PlacedId> {
        self.recent.get(pattern as usize).filter(|recent| recent.0 == placement).map(|recent| recent.1)
    }

    pub fn find(
        &mut self,
        id: PatternId,
        (placement, who): (Placement, WhoId),
        profile: &mut PatternProfile,
        catalog: &mut Catalog,
    ) -> Result<PlacedId> {
        let pattern = self.patterns.get(id as usize).and_then(Option::as_ref);
        let (outline, words) = pattern.with_context(|| format!("pattern {id} ran before it was defined"))?;
        let placed = match self.placed.entry((placement, *outline)) {
            Entry::Occupied(entry) => *entry.get(),
            Entry::Vacant(entry) => {
                let PatternOutline { pc, ref ends, ref charges, exit } = self.outlines[*outline as usize];
                let pattern = Pattern { pc, words: words.clone(), ends: ends.clone(), charges: charges.clone(), exit };
                *entry.insert(profile.place(&pattern, who, catalog))
            }
        };
        self.recent[id as usize] = (placement, placed);
        Ok(placed)
    }

    /// Reads the placed patterns that these records will need, so that the host's cache misses overlap.
    pub fn warm(&self, records: &[Record], profile: &PatternProfile) {
        let mut sum = 0;
        for record in records {
            if let Record::Pass { pattern, .. } = record
                && let Some(&(_, placed)) = self.recent.get(*pattern as usize)
            {
                sum ^= profile.touch(placed);
            }
        }
        std::hint::black_box(sum);
    }
}
