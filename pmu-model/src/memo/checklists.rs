//! The questions that a replay must ask. Many nodes ask the same ones, so they are kept once and stay in the
//! host's cache.

use crate::pipeline::{Probe, ProbeKind};
use crate::predictor::TargetSource;
use pmusim_isa::Retired;
use rustc_hash::FxHashMap;

/// A [`Probe`] without its times.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(align(4))]
pub(super) struct Check {
    pub kind: ProbeKind,
    /// The instruction's index, or for a fetch its offset in the block, which spares the hot loop from working that out.
    pub place: u8,
    pub bytes: u8,
    pub alignment: u8,
}

#[derive(Clone, Copy)]
pub(super) struct Checklist {
    /// A bit for each conditional branch.
    pub conditionals: u64,
    pub first_check: u32,
    pub checks: u8,
    pub target_source: TargetSource,
}

#[derive(Default)]
pub(super) struct Checklists {
    pub all: Vec<Checklist>,
    pub checks: Vec<Check>,
    known: FxHashMap<(u64, TargetSource, Vec<Check>), u32>,
}

impl Checklists {
    pub fn intern(&mut self, retired: &Retired, probes: &[Probe]) -> u32 {
        let conditionals = retired.conditionals().map(|index| 1 << index).sum();
        let target_source = retired.taken_branch().into();
        let check = |&Probe { kind, index, bytes, alignment, .. }: &Probe| {
            let place = if kind == ProbeKind::Fetch { retired.block.offset_of(index) as u8 } else { index };
            Check { kind, place, bytes, alignment }
        };
        *self.known.entry((conditionals, target_source, probes.iter().map(check).collect())).or_insert_with(|| {
            self.all.push(Checklist {
                conditionals,
                first_check: self.checks.len() as u32,
                checks: probes.len() as u8,
                target_source,
            });
            self.checks.extend(probes.iter().map(check));
            self.all.len() as u32 - 1
        })
    }
}
