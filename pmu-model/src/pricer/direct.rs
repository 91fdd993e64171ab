//! The commonest surprises of compiled code, which knows enough of its instructions to spare the model a look at their block.

use super::Pricer;
use crate::Cycles;
use crate::memo::{BranchLink, Check};
use crate::memory::AccessExtent;
use crate::pipeline::{ProbeKind, Variant};
use crate::predictor::UnconditionalBranch;
use crate::record::DataUse;
use pmusim_isa::{Block, Journal, MemoryType, PlacedAccess, Side, VirtualAddress};
use std::hint::select_unpredictable;

/// A load or store within one page, which is sure to retire.
pub struct DirectAccess<'a> {
    pub block: &'a Block,
    pub check: Check,
    pub placed: PlacedAccess<'a>,
    pub stack_pointer: u64,
    pub journal: &'a Journal,
}

impl Pricer<'_> {
    /// Does what [`Pricer::check`] would.
    #[inline(always)]
    pub fn check_access(&mut self, DirectAccess { block, check, placed, stack_pointer, journal }: DirectAccess) {
        let (own, node, address) = (&mut self.memory.cores[self.number], self.core.cursor.node, placed.address);
        let (extent, is_store) = (AccessExtent { address, bytes: check.bytes }, check.kind == ProbeKind::Store);
        let is_forwarded = check.kind == ProbeKind::LoadAfterStore && extent.overlaps(own.last_store);
        if is_store {
            own.last_store = extent;
        }
        let is_usual = (address.0 as u8 & check.alignment == 0)
            & !is_forwarded
            & (placed.location.memory_type() == MemoryType::Cached);
        // One that is usual has come here because it does not hit.
        let (mut hits, mut variant) = (false, Variant(0));
        if !is_usual {
            hits = own.filter.passes(Side::Data, address, check.bytes, is_store);
            let is_too_soon = is_forwarded && self.is_soon_after_store(check, block);
            variant = Variant::of_access(&placed).with(Variant::FORWARDED, is_too_soon);
        }
        if hits && variant == Variant(0) {
            return;
        }
        let (site, Some(probe)) = self.memo.site(node, check, block, variant) else { return };
        let (uncounted, data) = (check.index - self.memo.start_of(node), Some(DataUse { address, stack_pointer }));
        let stall = match hits {
            true => Cycles::ZERO,
            false => self.consult(probe, uncounted, journal, data, |port, time| port.access(&[placed], time)),
        };
        if variant != Variant(0) || stall > Cycles::ZERO || !self.extras.after.is_empty() {
            let transition = self.memo.after_stall(node, (site, probe), block, check.index, stall.at_most_a_byte());
            self.commit(transition, stall, VirtualAddress::default(), stack_pointer);
        }
    }

    /// Starts the pass that follows a branch to a register.
    #[inline]
    pub fn jump_to(&mut self, block: &Block) {
        self.core.cursor.node = self.memo.enter_afar(self.core.cursor.via, block);
    }

    /// Shows the predictors a taken branch, and returns the link by which it ends its leg.
    #[inline(always)]
    pub fn predict(&mut self, branch: UnconditionalBranch) -> BranchLink {
        let predictor = &mut self.core.predictor;
        let predicted =
            select_unpredictable(predictor.note_taken(branch.pc), BranchLink::TakenAgain, BranchLink::Taken);
        select_unpredictable(predictor.predict(branch), BranchLink::TakenMispredicted, predicted)
    }
}
