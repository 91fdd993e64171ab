//! What compiled code must know of the model to make a pass's checks, predict its branches and count its legs itself.
//!
//! It may do just what `pricer/` does when nothing is unusual, and calls the [`Pricer`] for the rest.

use crate::Pricer;
use crate::core::CoreTiming;
use crate::memo::{RecentNode, Transition};
use crate::memory::AccessExtent;
use crate::tray::{TRAY_LEGS, Tray, TrayLeg};
use crate::{Warmer, demands::Demand};
use pmusim_isa::{AddressSpace, LINE_BYTES, Retired, VirtualAddress};
use std::mem::offset_of;
use std::ptr::{null, null_mut};

pub use crate::memo::{BranchLink, Check, FORWARDING_REACH, RECENT_NODES, SLOTS_PER_STATE, checks_of, header, link};
pub use crate::pipeline::ProbeKind;
pub use crate::predictor::{
    RETURN_ENTRIES, STRONGLY_TAKEN, TargetSource, UnconditionalBranch, WEAKLY_NOT_TAKEN, counter_row,
};
pub use crate::pricer::DirectAccess;

/// Where the model's parts are, until the next call of the pricer.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Bases {
    pub core: *mut u8,
    /// Words of 32 bits, which a node's id counts.
    pub nodes: *const u32,
    pub transitions: *const u8,
    /// One for each transition and phase of the bus clock. A leg may go unseen if its cell has the top bit set, and adding
    /// one leaves it so.
    pub cells: *mut u32,
    pub last_store: *mut u8,
    pub recent_nodes: *const u8,
    /// Null if there is none. A leg may go there if its cell is positive and not a power of two, and it is not large.
    pub tray: *mut u8,
}

impl Bases {
    /// For code that has no use for the model.
    pub const NONE: Bases = Bases {
        core: null_mut(),
        nodes: null(),
        transitions: null(),
        cells: null_mut(),
        last_store: null_mut(),
        recent_nodes: null(),
        tray: null_mut(),
    };
}

/// Offsets from [`Bases::core`].
pub mod core {
    use super::*;

    /// 64 bits each.
    pub const CYCLE: usize = offset_of!(CoreTiming, cycle);
    pub const ATTENTION: usize = offset_of!(CoreTiming, cursor.attention);
    pub const LAST_TAKEN: usize = offset_of!(CoreTiming, predictor.last_taken);
    pub const RETURNS: usize = offset_of!(CoreTiming, predictor.returns);
    pub const TOP_RETURN: usize = offset_of!(CoreTiming, predictor.top);
    /// 32 bits each.
    pub const NODE: usize = offset_of!(CoreTiming, cursor.node);
    pub const VIA: usize = offset_of!(CoreTiming, cursor.via);
    /// 32 lanes of 16 bits, aligned to their size.
    pub const COUNTS: usize = offset_of!(CoreTiming, cursor.counts);
    /// 8 bits each.
    pub const HISTORY: usize = offset_of!(CoreTiming, predictor.history);
    pub const COUNTERS: usize = offset_of!(CoreTiming, predictor.patterns);
}

/// Offsets in a transition.
pub mod transition {
    use super::*;

    pub const BYTES: usize = size_of::<Transition>();
    /// 32 lanes of 8 bits.
    pub const COUNTS: usize = offset_of!(Transition, counts);
    /// 32 bits.
    pub const NEXT: usize = offset_of!(Transition, next);
    pub const STATE: usize = offset_of!(Transition, state);
    /// 16 bits.
    pub const CYCLES: usize = offset_of!(Transition, outline.cycles);
    /// 8 bits.
    pub const IS_LARGE: usize = offset_of!(Transition, outline.is_large);
    /// It lies in the 32 aligned bytes from here.
    pub const OUTLINE: usize = offset_of!(Transition, outline);
}

/// Offsets in one of [`Bases::recent_nodes`].
pub mod recent_node {
    use super::*;

    pub const BYTES: usize = size_of::<RecentNode>();
    /// 32 bits for the block, then as many for the state.
    pub const KEY: usize = offset_of!(RecentNode, block);
    /// 32 bits.
    pub const NODE: usize = offset_of!(RecentNode, node);
}

/// Offsets from [`Bases::tray`], and in one of its legs.
pub mod tray {
    use super::*;

    /// The address of the legs.
    pub const LEGS: usize = offset_of!(Tray, legs);
    /// 32 bits.
    pub const LENGTH: usize = offset_of!(Tray, length);
    pub const CAPACITY: usize = TRAY_LEGS;

    pub const LEG_BYTES: usize = size_of::<TrayLeg>();
    pub const COUNTS: usize = offset_of!(TrayLeg, counts);
    /// 32 aligned bytes may be written here, before the id.
    pub const OUTLINE: usize = offset_of!(TrayLeg, outline);
    /// 32 bits.
    pub const ID: usize = offset_of!(TrayLeg, id);
    /// 64 bits each.
    pub const END: usize = offset_of!(TrayLeg, end);
    pub const STACK_POINTER: usize = offset_of!(TrayLeg, stack_pointer);
    pub const TARGET: usize = offset_of!(TrayLeg, target);
}

/// Offsets from [`Bases::last_store`].
pub mod last_store {
    use super::*;

    /// 64 bits.
    pub const ADDRESS: usize = offset_of!(AccessExtent, address);
    /// 8 bits.
    pub const BYTES: usize = offset_of!(AccessExtent, bytes);
}

impl Pricer<'_> {
    #[inline]
    pub fn bases(&mut self) -> Bases {
        Bases {
            core: (&raw mut *self.core).cast(),
            nodes: self.memo.nodes.as_ptr(),
            transitions: self.memo.transitions.as_ptr().cast(),
            cells: self.census.cells.as_mut_ptr(),
            last_store: (&raw mut self.memory.cores[self.number].last_store).cast(),
            recent_nodes: self.memo.recent_nodes.as_ptr().cast(),
            tray: self.tray.cast(),
        }
    }

    /// Renews those that a call of the pricer may move.
    #[inline(always)]
    pub fn refresh(&self, bases: &mut Bases) {
        (bases.nodes, bases.transitions) = (self.memo.nodes.as_ptr(), self.memo.transitions.as_ptr().cast());
        bases.tray = self.tray.cast();
    }

    /// Whether it needs no more than compiled code shows it.
    #[inline]
    pub fn allows_inlining(&self) -> bool {
        !self.is_plain && self.history.is_none()
    }

    /// Has compiled code stop before its next block.
    #[inline]
    pub fn leave_node(&mut self) {
        self.core.cursor.node = 0;
    }
}

impl Warmer<'_> {
    #[inline]
    pub fn bases(&mut self) -> Bases {
        self.0.bases()
    }

    /// Whether a pass from `pc` needs only its checks made and its branches predicted.
    #[inline]
    pub fn allows_inlining(&self, pc: VirtualAddress) -> bool {
        let warming = &self.0.core.warming;
        let fetches = !warming.continues || pc.0.is_multiple_of(LINE_BYTES);
        self.0.allows_inlining() && fetches && !warming.is_pipelined && !self.wants_pipeline()
    }

    pub fn distrust(&mut self, address: u64) {
        self.0.distrust(address);
    }

    /// Whether a taken branch at this point would start the pipeline.
    #[inline]
    pub fn wants_pipeline(&self) -> bool {
        self.0.core.instructions() < self.0.core.warming.pipelined_until
    }

    #[inline]
    pub fn enter(&mut self, space: AddressSpace) {
        self.0.memory.cores[self.0.number].enter(space);
    }

    /// Makes one check, once its instruction is sure to retire. The instructions before `retired.first` have been counted.
    #[inline]
    pub fn check(&mut self, retired: &Retired, check: Check) {
        match check.kind {
            ProbeKind::Fetch => self.demand(retired, Demand::Fetch, check.index),
            ProbeKind::Barrier | ProbeKind::Operands => {}
            _ => self.demand(retired, Demand::Access, check.index),
        }
    }

    #[inline(always)]
    pub fn predict(&mut self, branch: UnconditionalBranch) -> BranchLink {
        self.0.predict(branch)
    }

    /// Compiled code has stopped at the start of a block, which it would have fetched.
    pub fn leave_before_block(&mut self) {
        (self.0.core.warming.has_begun, self.0.core.warming.continues) = (true, false);
    }

    /// Compiled code has stopped after instructions that have been counted.
    pub fn leave(&mut self, taken: bool) {
        self.end_pass(taken, false);
    }
}
