//! Branch prediction. It depends on the order of branches alone, never on time.
//! The table sizes are documented; the index functions are guesses that reproduce the measured capacities.

use pmusim_isa::{Block, Branch};
use serde::{Deserialize, Serialize};

const PATTERN_ENTRIES: u32 = 3072;
const HISTORIES: u32 = 1 << u8::BITS;
const WEAKLY_NOT_TAKEN: u8 = 1;
const TARGET_ENTRIES: usize = 256;
const RETURN_ENTRIES: usize = 8;

/// What a branch needs of the target cache and the return stack.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Transfer {
    Direct,
    Call,
    IndirectJump,
    IndirectCall,
    Return,
}

impl From<Option<Branch>> for Transfer {
    fn from(branch: Option<Branch>) -> Transfer {
        match branch {
            Some(Branch::Call) => Transfer::Call,
            Some(Branch::IndirectJump) => Transfer::IndirectJump,
            Some(Branch::IndirectCall) => Transfer::IndirectCall,
            Some(Branch::Return) => Transfer::Return,
            _ => Transfer::Direct,
        }
    }
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Target {
    branch: u64,
    target: u64,
    /// The branch has had several targets, so it is looked up again with the path that led to it.
    varies: bool,
}

/// Each method learns a branch's outcome, and says whether it was mispredicted.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Predictor {
    /// The latest conditional outcomes.
    history: u8,
    /// Two-bit saturating counters.
    patterns: Vec<u8>,
    /// A digest of the last two indirect targets.
    path: u8,
    targets: Vec<Target>,
    returns: [u64; RETURN_ENTRIES],
    top: usize,
    /// The one branch whose target instructions the BTIC holds.
    last_taken: u64,
}

impl Default for Predictor {
    fn default() -> Predictor {
        Predictor {
            history: 0,
            patterns: vec![WEAKLY_NOT_TAKEN; PATTERN_ENTRIES as usize],
            path: 0,
            targets: vec![Target::default(); TARGET_ENTRIES],
            returns: [0; RETURN_ENTRIES],
            top: 0,
            last_taken: u64::MAX,
        }
    }
}

impl Predictor {
    #[inline]
    pub fn conditional(&mut self, pc: u64, taken: bool) -> bool {
        const NEXT: [[u8; 4]; 2] = [[0, 0, 1, 2], [1, 2, 3, 3]];
        let index = (pc as u32 / 4 + u32::from(self.history) * (PATTERN_ENTRIES / HISTORIES)) % PATTERN_ENTRIES;
        let counter = &mut self.patterns[index as usize];
        let predicted = *counter > WEAKLY_NOT_TAKEN;
        *counter = NEXT[usize::from(taken)][usize::from(*counter & 3)];
        self.history = self.history << 1 | u8::from(taken);
        predicted != taken
    }

    #[inline]
    pub fn unconditional(&mut self, transfer: Transfer, pc: u64, target: u64) -> bool {
        if matches!(transfer, Transfer::Call | Transfer::IndirectCall) {
            self.call(pc);
        }
        match transfer {
            Transfer::Direct | Transfer::Call => false,
            Transfer::IndirectJump | Transfer::IndirectCall => self.indirect(pc, target),
            Transfer::Return => self.return_to(target),
        }
    }

    fn indirect(&mut self, pc: u64, target: u64) -> bool {
        let site = (pc >> 2) as u8 ^ (pc >> 10) as u8 & 1;
        let by_path = usize::from(site ^ self.path.max(1));
        self.path = self.path << 4 ^ ((target >> 2) ^ (target >> 8)) as u8;

        let first = self.targets[usize::from(site)];
        let known = first.branch == pc;
        let varies = known && (first.varies || first.target != target);
        self.targets[usize::from(site)] = Target { branch: pc, target, varies };
        if !varies {
            return !known;
        }
        let second = std::mem::replace(&mut self.targets[by_path], Target { branch: !pc, target, varies: false });
        target != if second.branch == !pc { second.target } else { first.target }
    }

    #[inline]
    fn call(&mut self, pc: u64) {
        self.top = (self.top + 1) % RETURN_ENTRIES;
        self.returns[self.top] = pc.wrapping_add(4);
    }

    #[inline]
    fn return_to(&mut self, target: u64) -> bool {
        let predicted = self.returns[self.top % RETURN_ENTRIES];
        self.top = self.top.wrapping_sub(1) % RETURN_ENTRIES;
        predicted != target
    }

    /// Learns from the first `count` instructions of a block that is not timed. `taken` says that the last was a
    /// taken branch, to `next_pc`.
    #[inline]
    pub fn train(&mut self, block: &Block, count: usize, taken: bool, next_pc: u64) {
        let (pc_at, last) = (|index: usize| block.pc + 4 * index as u64, count - 1);
        for index in block.conditionals_among(count) {
            self.conditional(pc_at(index), taken & (index == last));
        }
        if taken {
            self.repeats(pc_at(last));
            self.unconditional(block.descriptors[last].branch.into(), pc_at(last), next_pc);
        }
    }

    /// Notes a taken branch, and says whether the BTIC held its target.
    #[inline]
    pub fn repeats(&mut self, pc: u64) -> bool {
        std::mem::replace(&mut self.last_taken, pc) == pc
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Mispredictions in the last of twenty rounds.
    fn settled(mut round: impl FnMut(&mut Predictor) -> usize) -> usize {
        let mut predictor = Predictor::default();
        (0..20).map(|_| round(&mut predictor)).fold(0, |_, misses| misses)
    }

    #[test]
    fn the_exit_of_an_inner_loop_is_predicted_up_to_eight_iterations() {
        for (iterations, misses) in [(2, 0), (8, 0), (10, 1), (100, 1)] {
            let nest = |predictor: &mut Predictor| {
                let inner = (1..=iterations).filter(|&trip| predictor.conditional(0x1000, trip < iterations)).count();
                inner + usize::from(predictor.conditional(0x1008, true))
            };
            assert_eq!(settled(nest), misses, "{iterations} iterations");
        }
    }

    #[test]
    fn the_return_stack_holds_eight_calls() {
        for (depth, misses) in [(8, 0), (11, 3)] {
            let mut predictor = Predictor::default();
            (0..depth).for_each(|level| predictor.call(0x100 * level));
            assert_eq!((0..depth).rev().filter(|level| predictor.return_to(0x100 * level + 4)).count(), misses);
        }
    }

    #[test]
    fn indirect_branches_conflict_when_spread_out() {
        let misses = |spacing: u64| {
            settled(|predictor| (0..144).filter(|site| predictor.indirect(0x4000 + spacing * site, 0x80)).count())
        };
        assert_eq!((misses(4), misses(8)), (0, 0));
        // Silicon loses about 1.5 cycles a branch: 31 mispredictions of 7 cycles.
        assert_eq!(misses(16), 32);
    }

    #[test]
    fn an_indirect_branch_can_alternate_between_targets() {
        let targets = [0x2010, 0x2044];
        assert_eq!(settled(|predictor| targets.iter().filter(|&&to| predictor.indirect(0x2000, to)).count()), 0);
    }
}
