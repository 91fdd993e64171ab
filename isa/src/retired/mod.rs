//! What just ran. A timing model, or anything else that watches a guest, sees this and nothing of the core.

mod effect;
mod journal;
#[cfg(test)]
mod tests;
mod walks;

pub use effect::{Effect, Maintenance, TlbInvalidation};
pub use journal::Journal;

use crate::{
    Access, AccessKind, AddressSpace, Block, Branch, Descriptor, Location, PAGE_BYTES, VirtualAddress, Walk, WalkSource,
};
use arrayvec::ArrayVec;
use std::ops::Range;

/// The instructions that retired in one pass through a block, each known by its index from 0. Nothing in it depends on
/// what the core does afterwards.
#[derive(Clone, Copy)]
pub struct Retired<'a> {
    pub block: &'a Block,
    /// Those before this one have been shown already, or have been run by code that counts for itself.
    pub first: u8,
    /// How many of the block's instructions, from its start: more than `first`.
    pub count: u8,
    /// The last is a branch that was taken. No earlier one was.
    pub taken: bool,
    /// Of the last.
    pub effect: Option<Effect>,
    /// Where the last has left the PC and the stack pointer.
    pub next_pc: VirtualAddress,
    pub stack_pointer: u64,
    /// The one in which they all ran.
    pub space: AddressSpace,
    pub journal: &'a Journal,
}

/// The part of an instruction's access that lies in one page.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PlacedAccess<'a> {
    /// Of the instruction.
    pub index: u8,
    pub whole: &'a Access,
    pub address: VirtualAddress,
    pub location: Location,
    pub bytes: u8,
}

impl<'a> Retired<'a> {
    #[inline]
    pub fn last(&self) -> u8 {
        self.count - 1
    }

    /// The address of an instruction, or with `count`, of the one after the last.
    #[inline]
    pub fn pc_at(&self, index: u8) -> VirtualAddress {
        self.block.pc_at(index)
    }

    #[inline]
    pub fn location_at(&self, index: u8) -> Location {
        self.block.location.offset(self.block.offset_of(index))
    }

    #[inline]
    pub fn descriptor(&self, index: u8) -> &'a Descriptor {
        &self.block.descriptors()[usize::from(index)]
    }

    #[inline]
    pub fn taken_branch(&self) -> Option<Branch> {
        if self.taken { self.descriptor(self.last()).branch } else { None }
    }

    /// The indices of the conditional branches.
    #[inline]
    pub fn conditionals(&self) -> impl Iterator<Item = u8> {
        self.block.conditionals.within(self.first..self.count)
    }

    /// Rn and Rm of a 64-bit multiply or a divide, extended to 64 bits as the instruction reads them.
    #[inline]
    pub fn operands(&self, index: u8) -> (u64, u64) {
        self.journal.operands(index)
    }

    /// The indices of the instructions that have an [`Access`].
    #[inline]
    pub fn accessors(&self) -> impl Iterator<Item = u8> + use<> {
        self.block.accessors.within(self.first..self.count)
    }

    /// Every access, in order.
    #[inline]
    pub fn accesses(&self) -> impl Iterator<Item = PlacedAccess<'a>> {
        self.accessors().flat_map(|index| self.accesses_of(index))
    }

    /// An instruction has none if it abandoned its access, and two if that crossed into another page.
    #[inline]
    pub fn accesses_of(&self, index: u8) -> ArrayVec<PlacedAccess<'a>, 2> {
        let (mut parts, access_slot) = (ArrayVec::new(), self.journal.access_slot(index));
        let made = |access: &&Access| !(access.may_be_abandoned() && self.journal.is_abandoned(index));
        let Some(whole) = self.descriptor(index).access.as_ref().filter(made) else { return parts };
        let (address, location) = (access_slot.address, access_slot.location);
        let bytes = u64::from(whole.bytes).min(address.room_in(PAGE_BYTES)) as u8;
        parts.push(PlacedAccess { index, whole, address, location, bytes });
        if bytes < whole.bytes {
            let (address, location) = (address.offset(bytes.into()), access_slot.next_page);
            parts.push(PlacedAccess { index, whole, address, location, bytes: whole.bytes - bytes });
        }
        parts
    }

    /// A short cut to the start of an instruction's first access. It gives nonsense if there is none.
    #[inline(always)]
    pub fn address_of(&self, index: u8) -> VirtualAddress {
        self.journal.access_slot(index).address
    }

    /// The same for where that is.
    #[inline(always)]
    pub fn location_of(&self, index: u8) -> Location {
        self.journal.access_slot(index).location
    }

    /// As it was for an instruction's access.
    #[inline]
    pub fn stack_pointer_at(&self, index: u8) -> u64 {
        self.journal.access_slot(index).stack_pointer
    }

    /// The physical addresses that the instructions wrote.
    pub fn written(&self) -> impl Iterator<Item = Range<u64>> {
        let stores = self.accesses().filter(|part| matches!(part.whole.kind, AccessKind::Store | AccessKind::ZeroLine));
        stores.map(|part| part.location.address()..part.location.address() + u64::from(part.bytes))
    }
}

/// The tables as they were when each of the pass's addresses was translated.
impl WalkSource for Retired<'_> {
    fn walk(&self, address: VirtualAddress) -> Walk {
        self.journal.walk(address)
    }
}

impl WalkSource for Journal {
    fn walk(&self, address: VirtualAddress) -> Walk {
        let walk = self.walks.find(address);
        debug_assert!(walk.is_some(), "the pass did not translate {address:x?}");
        walk.cloned().unwrap_or_default()
    }
}
