//! Totals that are kept for long, and seldom added to.

use crate::counts::{add_packed, pack};
use pmusim_model::Totals;
use std::ops::AddAssign;

/// Those that are not zero, [packed](pack).
#[derive(Default)]
pub struct SparseTotals(Box<[u64]>);

impl SparseTotals {
    fn add_to(&self, mut totals: Totals) -> Totals {
        add_packed(&mut totals, self.0.iter().copied());
        totals
    }
}

impl AddAssign<&Totals> for SparseTotals {
    fn add_assign(&mut self, more: &Totals) {
        let sums = self.add_to(more.clone());
        let mut packed = Vec::with_capacity(sums.nonzero().count());
        packed.extend(sums.nonzero().map(pack));
        self.0 = packed.into();
    }
}

/// What a call tree can count in.
pub trait NodeCounts: Default + for<'a> AddAssign<&'a Totals> {
    fn totals(&self) -> Totals;
}

impl NodeCounts for Totals {
    fn totals(&self) -> Totals {
        self.clone()
    }
}

impl NodeCounts for SparseTotals {
    fn totals(&self) -> Totals {
        self.add_to(Totals::default())
    }
}
