//! What the model is told about instructions that have run.

use crate::record::Exit;
use pmusim_isa::{AddressSpace, Branch, Descriptor, Location, Observation, Walk};

/// The instructions of one block that retired.
pub(crate) struct Run<'a> {
    pub block: u32,
    pub pc: u64,
    pub location: Location,
    pub words: &'a [u32],
    pub descriptors: &'a [Descriptor],
    pub observations: &'a [Observation; 64],
    /// The last instruction is a branch that was taken.
    pub taken: bool,
    pub next_pc: u64,
    pub stack_pointer: u64,
    pub space: AddressSpace,
    pub walk: &'a dyn Fn(u64) -> Walk,
}

impl Run<'_> {
    #[inline]
    pub fn last(&self) -> u8 {
        self.descriptors.len() as u8 - 1
    }

    #[inline]
    pub fn pc_at(&self, index: u8) -> u64 {
        self.pc.wrapping_add(4 * u64::from(index))
    }

    #[inline]
    pub fn location_at(&self, index: u8) -> Location {
        self.location.offset(4 * u64::from(index))
    }

    #[inline]
    pub fn observation(&self, index: u8) -> &Observation {
        &self.observations[usize::from(index) % 64]
    }

    pub fn exit(&self) -> Exit {
        match self.descriptors[usize::from(self.last())].branch {
            Some(Branch::Conditional { .. }) if self.taken => Exit::Jump,
            None | Some(Branch::Conditional { .. }) => Exit::FallThrough,
            Some(Branch::Jump | Branch::IndirectJump) => Exit::Jump,
            Some(Branch::Call | Branch::IndirectCall) => Exit::Call,
            Some(Branch::Return) => Exit::Return,
            Some(Branch::ExceptionReturn) => Exit::ExceptionReturn,
        }
    }
}
