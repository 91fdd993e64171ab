//! The questions that a replay must ask. Many nodes ask the same ones, so they are kept once and stay in the
//! host's cache.

use crate::pipeline::{Probe, ProbeKind};
use crate::predictor::Transfer;
use crate::run::Run;
use pmusim_isa::Branch;
use rustc_hash::FxHashMap;

/// A [`Probe`] without its times.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(align(4))]
pub(super) struct Check {
    pub kind: ProbeKind,
    pub index: u8,
    pub bytes: u8,
    pub alignment: u8,
}

#[derive(Clone, Copy)]
pub(super) struct Shape {
    /// A bit for each conditional branch.
    pub conditionals: u64,
    pub first_check: u32,
    pub checks: u8,
    pub transfer: Transfer,
}

#[derive(Default)]
pub(super) struct Shapes {
    pub all: Vec<Shape>,
    pub checks: Vec<Check>,
    known: FxHashMap<(u64, Transfer, Vec<Check>), u32>,
}

impl Shapes {
    pub fn intern(&mut self, run: &Run, probes: &[Probe]) -> u32 {
        let branches = run.descriptors.iter().map(|descriptor| descriptor.branch);
        let conditionals =
            branches.rfold(0, |bits, branch| bits << 1 | u64::from(matches!(branch, Some(Branch::Conditional { .. }))));
        let transfer = run.descriptors[usize::from(run.last())].branch.into();
        let check = |&Probe { kind, index, bytes, alignment, .. }: &Probe| Check { kind, index, bytes, alignment };
        *self.known.entry((conditionals, transfer, probes.iter().map(check).collect())).or_insert_with(|| {
            self.all.push(Shape {
                conditionals,
                first_check: self.checks.len() as u32,
                checks: probes.len() as u8,
                transfer,
            });
            self.checks.extend(probes.iter().map(check));
            self.all.len() as u32 - 1
        })
    }
}
