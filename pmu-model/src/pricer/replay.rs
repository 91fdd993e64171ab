//! Takes a pass through the memo. Compiled code makes the checks and follows the links itself, and comes here for each
//! surprise.

use super::Pricer;
use crate::Cycles;
use crate::memo::{BranchLink, Check, Outcome, TransitionId, link};
use crate::memory::{AccessExtent, CoreMemory, Side};
use crate::pipeline::{ProbeKind, Variant};
use pmusim_isa::{AddressSpace, Block, Branch, Retired};
use std::hint::select_unpredictable;

/// What a check finds, as far as can be told without the memory system.
#[derive(Clone, Copy)]
pub(crate) struct CheckResult {
    /// The memory system has nothing to do, and causes no delay.
    pub hits: bool,
    /// The instruction has its usual timing.
    is_usual: bool,
}

/// Fetches, loads and stores come in no order that the host could predict, so this has no branch on the kind.
#[inline(always)]
pub(crate) fn examine(check: Check, retired: &Retired, own: &mut CoreMemory) -> CheckResult {
    let (is_fetch, is_store) = (check.kind == ProbeKind::Fetch, check.kind == ProbeKind::Store);
    let address =
        select_unpredictable(is_fetch, retired.block.pc.offset(check.offset.into()), retired.address_of(check.index));
    let side = select_unpredictable(is_fetch, Side::Instruction, Side::Data);
    let extent = AccessExtent { address, bytes: check.bytes };
    let forwarded = (check.kind == ProbeKind::LoadAfterStore) & extent.overlaps(own.last_store);
    own.last_store.address = select_unpredictable(is_store, address, own.last_store.address);
    own.last_store.bytes = select_unpredictable(is_store, check.bytes, own.last_store.bytes);
    CheckResult {
        hits: check.kind.may_hit() & own.filter.passes(side, address, check.bytes, is_store),
        is_usual: (address.0 as u8 & check.alignment == 0) & !forwarded,
    }
}

impl Pricer<'_> {
    #[inline(always)]
    pub(crate) fn replay(&mut self, retired: &Retired) {
        let (block, last) = (retired.block, retired.last());
        self.core.cursor.node = self.memo.enter(self.core.cursor.via, block, retired.first);
        // The predictor knows nothing of time, so it can go first.
        let (predictor, mut wrong) = (&mut self.core.predictor, 0_u64);
        for index in retired.conditionals() {
            wrong |= u64::from(predictor.conditional(retired.pc_at(index), retired.taken & (index == last))) << index;
        }
        let mut wrongly_untaken = wrong & !(u64::from(retired.taken) << last);
        let mut position = self.memo.first_check(block);
        while self.memo.checks[position].index < retired.first {
            position += 1;
        }
        loop {
            let end = (wrongly_untaken.trailing_zeros() as u8 + 1).min(retired.count);
            position = self.make_checks(retired, position, end);
            if wrongly_untaken == 0 {
                break;
            }
            wrongly_untaken &= wrongly_untaken - 1;
            self.branch(retired, end - 1, self.memo.links_of_branch(block, end - 1), BranchLink::UntakenMispredicted);
        }
        self.charge_effect(retired);
        match retired.taken {
            true => self.take_branch(retired, self.memo.links_of_branch(block, last), wrong >> last != 0),
            false => self.run_out(retired),
        }
    }

    /// Makes those from `position` on whose instructions lie before `end`, and returns the position after them.
    #[inline(always)]
    fn make_checks(&mut self, retired: &Retired, mut position: usize, end: u8) -> usize {
        'surprises: loop {
            let own = &mut self.memory.cores[self.number];
            for &check in self.memo.checks[position..].iter().take_while(|check| check.index < end) {
                position += 1;
                let result = examine(check, retired, own);
                if !(result.hits & result.is_usual) {
                    self.meet(retired, check, result.hits);
                    continue 'surprises;
                }
            }
            return position;
        }
    }

    /// Starts a pass at a block's first instruction.
    #[inline]
    pub fn enter(&mut self, block: &Block, space: AddressSpace) {
        self.start_pass(space);
        self.core.cursor.node = self.memo.enter(self.core.cursor.via, block, 0);
    }

    /// Makes one check, once its instruction is sure to retire.
    #[inline]
    pub fn check(&mut self, retired: &Retired, check: Check) {
        let result = examine(check, retired, &mut self.memory.cores[self.number]);
        if !(result.hits & result.is_usual) {
            self.meet(retired, check, result.hits);
        }
    }

    #[inline(never)]
    fn meet(&mut self, retired: &Retired, check: Check, hits: bool) {
        if check.kind == ProbeKind::Fetch {
            return self.meet_fetch(retired, check);
        }
        let (node, block, index) = (self.core.cursor.node, retired.block, check.index);
        let mut variant = self.variant(retired, index, check.kind);
        if variant.has(Variant::FORWARDED) && check.kind == ProbeKind::LoadAfterStore {
            variant = variant.unless(Variant::FORWARDED, !self.is_soon_after_store(check, block));
        }
        let needs_memory = !hits && check.kind != ProbeKind::Operands;
        if !needs_memory && variant == Variant(0) {
            return;
        }
        let (site, Some(probe)) = self.memo.site(node, check, block, variant) else { return };
        let stall = if needs_memory { self.ask(retired, self.memo.start_of(node), index, probe) } else { Cycles::ZERO };
        if variant != Variant(0) || stall > Cycles::ZERO || !self.extras.after.is_empty() {
            let transition = self.memo.after_stall(node, (site, probe), block, index, stall.at_most_a_byte());
            self.commit(transition, stall, retired.next_pc, retired.stack_pointer);
        }
    }

    /// Whether a load that may be too soon for the last store's bytes comes so soon from this node.
    #[inline]
    pub(super) fn is_soon_after_store(&mut self, check: Check, block: &Block) -> bool {
        let (_, usual) = self.memo.site(self.core.cursor.node, check, block, Variant(0));
        usual.is_none_or(|probe| probe.kind != ProbeKind::Load)
    }

    /// A fetch that may be late starts a leg.
    #[inline(never)]
    pub fn meet_fetch(&mut self, retired: &Retired, check: Check) {
        let (block, index) = (retired.block, check.index);
        if self.memo.start_of(self.core.cursor.node) < index {
            let cut = self.memo.follow(self.core.cursor.node, check.link, block, index, Outcome::default(), false);
            self.commit_in(retired, cut);
        }
        let node = self.core.cursor.node;
        let (site, Some(probe)) = self.memo.site(node, check, block, Variant(0)) else { return };
        let delay = self.ask_fetch(retired, if self.is_warming { index - retired.first } else { 0 }, index, probe);
        if delay > Cycles::ZERO {
            self.core.cycle += delay.saturating_sub(Cycles(probe.slack.into()));
            self.core.cursor.node = self.memo.after_fetch(node, (site, probe), block, delay.at_most_a_byte());
        }
    }

    #[inline(always)]
    fn commit_in(&mut self, retired: &Retired, transition: TransitionId) {
        self.commit(transition, Cycles::ZERO, retired.next_pc, retired.stack_pointer);
    }

    /// Ends a leg at a branch that the predictors have already seen. `links` is its first link.
    #[inline(always)]
    pub fn branch(&mut self, retired: &Retired, index: u8, links: u16, way: BranchLink) {
        let (node, leaves) = (self.core.cursor.node, way != BranchLink::UntakenMispredicted);
        let transition = self.memo.follow(node, links + way as u16, retired.block, index + 1, way.outcome(), leaves);
        self.commit_in(retired, transition);
    }

    /// Ends a pass at its taken branch, whose direction is known to have been `mispredicted` or not.
    #[inline(always)]
    fn take_branch(&mut self, retired: &Retired, links: u16, mut mispredicted: bool) {
        let predictor = &mut self.core.predictor;
        let repeats = predictor.repeats(retired);
        let branch = retired.taken_branch();
        if !matches!(branch, Some(Branch::Conditional { .. })) {
            mispredicted = predictor.unconditional(branch.into(), retired);
        }
        let predicted = select_unpredictable(repeats, BranchLink::TakenAgain, BranchLink::Taken);
        self.branch(
            retired,
            retired.last(),
            links,
            select_unpredictable(mispredicted, BranchLink::TakenMispredicted, predicted),
        );
    }

    /// Ends a pass that has taken no branch.
    #[inline]
    pub fn run_out(&mut self, retired: &Retired) {
        let (node, block, usual) = (self.core.cursor.node, retired.block, Outcome::default());
        let transition = match usize::from(retired.count) == block.words().len() {
            true => self.memo.follow(node, link::END, block, retired.count, usual, true),
            false => self.memo.find(node, block, retired.count, usual, true),
        };
        self.commit_in(retired, transition);
    }
}
