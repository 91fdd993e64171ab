//! What all nodes of a block share: the questions that a pass must ask, and the place of each link.

use super::{Memo, Outcome, header};
use crate::memory::LINE_BYTES;
use crate::pattern::Text;
use crate::pipeline::{ProbeKind, alignment_mask, flushes};
use pmusim_isa::{AccessKind, Block};

/// The most instructions from a store to a load that can be too soon for its bytes.
pub const FORWARDING_REACH: u8 = 2;

/// A point at which a pass may meet a surprise other than a branch.
#[derive(Clone, Copy, Debug)]
#[repr(align(8))]
pub struct Check {
    /// [`ProbeKind::LoadAfterStore`] is for any load that may be one.
    pub kind: ProbeKind,
    pub index: u8,
    /// Of the instruction, in its block.
    pub offset: u8,
    /// The length of an access, and 1 for any other check.
    pub bytes: u8,
    /// Address bits that are clear in a plain, aligned access.
    pub alignment: u8,
    pub link: u16,
}

/// The ways out of a leg at a branch, in the order of their links.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BranchLink {
    Taken,
    /// It was also the last one taken.
    TakenAgain,
    TakenMispredicted,
    UntakenMispredicted,
}

impl BranchLink {
    pub const ALL: [BranchLink; 4] =
        [BranchLink::Taken, BranchLink::TakenAgain, BranchLink::TakenMispredicted, BranchLink::UntakenMispredicted];

    #[inline]
    pub(crate) fn outcome(self) -> Outcome {
        let taken = (self != BranchLink::UntakenMispredicted).then_some(self == BranchLink::TakenAgain);
        Outcome { taken, mispredicted: self as u8 >= BranchLink::TakenMispredicted as u8, ..Outcome::default() }
    }
}

/// The places of links among a node's words: the block's end, then each branch, then each check.
pub mod link {
    use super::{BranchLink, header};
    use pmusim_isa::Block;

    pub const END: u16 = header::WORDS as u16;

    /// A bit for each branch.
    pub fn branches(block: &Block) -> u64 {
        block.descriptors().iter().rfold(0, |bits, descriptor| bits << 1 | u64::from(descriptor.branch.is_some()))
    }

    /// The first link of the branch at `index`, or with the block's length, the first after them all.
    #[inline(always)]
    pub fn of_branch(branches: u64, index: u8) -> u16 {
        let earlier = (branches & !u64::MAX.unbounded_shl(index.into())).count_ones() as u16;
        END + 1 + earlier * BranchLink::ALL.len() as u16
    }
}

/// In the order in which the pipeline asks.
pub fn checks_of(block: &Block) -> impl Iterator<Item = Check> {
    let (descriptors, line_of) = (block.descriptors(), |index: u8| block.pc_at(index).0 / LINE_BYTES);
    let may_store = move |index: Option<u8>| {
        index.is_none_or(|index| {
            descriptors[usize::from(index)].access.is_some_and(|access| access.kind == AccessKind::Store)
        })
    };
    let checks = (0..).zip(descriptors).flat_map(move |(index, descriptor): (u8, _)| {
        let check = |kind| Check { kind, index, offset: block.offset_of(index) as u8, bytes: 1, alignment: 0, link: 0 };
        let follows =
            |before: u8| line_of(before) == line_of(index) && !flushes(descriptors[usize::from(before)].class);
        let fetch = (!index.checked_sub(1).is_some_and(follows)).then(|| check(ProbeKind::Fetch));
        let own = ProbeKind::of(descriptor).map(|kind| {
            let follows_store = (1..=FORWARDING_REACH).any(|distance| may_store(index.checked_sub(distance)));
            let check = check(if kind == ProbeKind::Load && follows_store { ProbeKind::LoadAfterStore } else { kind });
            descriptor.access.map_or(check, |access| Check {
                bytes: access.bytes,
                alignment: alignment_mask(&access),
                ..check
            })
        });
        fetch.into_iter().chain(own)
    });
    let first_link = link::of_branch(link::branches(block), descriptors.len() as u8);
    checks.zip(first_link..).map(|(check, link)| Check { link, ..check })
}

#[derive(Clone, Copy, Default)]
pub(super) struct Plan {
    pub branches: u64,
    pub first_check: u32,
    pub text: Text,
    /// Of each node; 0 until the block is planned.
    pub words: u16,
}

impl Memo {
    pub(super) fn plan(&mut self, block: &Block) -> Plan {
        let id = block.id as usize;
        if id >= self.plans.len() {
            self.plans.resize(id + 1, Plan::default());
        }
        if self.plans[id].words == 0 {
            let first_check = self.checks.len() as u32;
            self.checks.extend(checks_of(block));
            let last = self.checks[self.checks.len() - 1];
            self.checks.push(Check { index: u8::MAX, ..last });
            let text = self.patterns.add_text(block.words(), |index| block.offset_of(index));
            self.plans[id] = Plan { branches: link::branches(block), first_check, text, words: last.link + 1 };
        }
        self.plans[id]
    }
}
