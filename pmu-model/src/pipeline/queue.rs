//! The front end: how far fetch is ahead of issue.

use crate::memory::LINE_BYTES;
use pmusim_isa::Branch;
use pmusim_isa::VirtualAddress;
use serde::{Deserialize, Serialize};

/// Fetch reads one aligned block of this size in a cycle.
const FETCH_BYTES: u64 = 8;
/// The most cycles by which the instruction queue lets fetch lead.
const DEPTH: i8 = 4;

/// Where the next fetch comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
enum NextFetch {
    Sequential,
    /// The same, but the present fetch is the first at a branch's target.
    AfterTarget,
    /// The instruction after a branch that was wrongly predicted taken.
    Again,
    Target,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct FetchQueue {
    /// When the latest fetch could first issue.
    fetched: i8,
    next: NextFetch,
    pub throttles: bool,
}

pub(super) struct Fetch {
    /// It is the first from its cache line.
    pub new_line: bool,
    /// It was held back because the queue was full.
    pub throttled: bool,
}

impl FetchQueue {
    pub const EMPTY: FetchQueue = FetchQueue { fetched: 0, next: NextFetch::Target, throttles: true };

    /// Fetches the instruction at `pc`, unless it came with the one before.
    pub fn fetch(&mut self, VirtualAddress(pc): VirtualAddress) -> Option<Fetch> {
        if !pc.is_multiple_of(FETCH_BYTES) && matches!(self.next, NextFetch::Sequential | NextFetch::AfterTarget) {
            return None;
        }
        let jumped = self.next == NextFetch::Target;
        let throttled = self.throttles && self.room() == 0;
        self.fetched += 1;
        self.next = if jumped { NextFetch::AfterTarget } else { NextFetch::Sequential };
        Some(Fetch { new_line: jumped || pc.is_multiple_of(LINE_BYTES), throttled })
    }

    /// When the latest fetch could first issue. It is negative while there is a backlog.
    pub fn fetched(&self) -> i8 {
        self.fetched
    }

    pub fn arrival(&self) -> u8 {
        self.fetched.max(0) as u8
    }

    /// How much later the latest fetch could come before issue stood idle for it.
    pub fn slack(&self) -> u8 {
        (1 - self.fetched).max(0) as u8
    }

    /// Delays the latest fetch, and returns the cycles that the backlog does not hide.
    pub fn delay(&mut self, cycles: u8) -> u8 {
        let hidden = cycles.min(self.slack());
        self.fetched += hidden as i8;
        cycles - hidden
    }

    /// The cycles that fetch could still gain.
    pub fn room(&self) -> u8 {
        (self.fetched + DEPTH) as u8
    }

    pub fn fill(&mut self, cycles: u8) {
        self.fetched -= cycles.min(self.room()) as i8;
    }

    /// Follows a taken branch that was predicted. `repeated` says that it was also the last one taken.
    pub fn follow(&mut self, branch: Branch, repeated: bool) {
        self.fetched += match branch {
            Branch::IndirectCall => 4,
            Branch::IndirectJump => 3,
            Branch::Return => 2,
            // The BTIC supplies the target at once, but no more often than every other cycle.
            _ if repeated => i8::from(self.next == NextFetch::AfterTarget),
            _ => 2,
        };
        self.next = NextFetch::Target;
    }

    /// Empties the queue. The next instruction arrives at time 1.
    pub fn restart(&mut self, jumped: bool) {
        self.fetched = 0;
        self.next = if jumped { NextFetch::Target } else { NextFetch::Again };
    }
}
