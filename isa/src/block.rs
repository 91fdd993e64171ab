//! Straight-line code, as anything that runs or times it sees it.

use crate::{Branch, Descriptor, Location, VirtualAddress};

/// No instruction of a block starts beyond a multiple of this.
pub const BLOCK_BYTES: u64 = 256;
pub const MAX_BLOCK_LENGTH: usize = 64;
/// Every instruction is a whole number of these long.
const OFFSET_UNIT_BYTES: u8 = 2;

/// Consecutive instructions. It runs on past conditional branches that are not taken.
pub struct Block {
    /// Dense, and not used again until [`CodeCache::clear`](crate::CodeCache::clear).
    pub id: u32,
    pub pc: VirtualAddress,
    pub location: Location,
    /// Of each instruction and then of the end, in units of [`OFFSET_UNIT_BYTES`].
    offsets: [u8; MAX_BLOCK_LENGTH + 1],
    words: Box<[u32]>,
    descriptors: Box<[Descriptor]>,
    pub(crate) accessors: Indices,
    pub(crate) conditionals: Indices,
}

/// An instruction for a [`Block`].
#[derive(Clone)]
pub struct Decoded {
    pub word: u32,
    /// Its length.
    pub bytes: u8,
    pub descriptor: Descriptor,
}

impl Block {
    /// Of at most [`MAX_BLOCK_LENGTH`] instructions.
    pub fn new(id: u32, pc: VirtualAddress, location: Location, instructions: Vec<Decoded>) -> Block {
        let mut offsets = [0; MAX_BLOCK_LENGTH + 1];
        for (index, instruction) in instructions.iter().enumerate() {
            offsets[index + 1] = offsets[index] + instruction.bytes / OFFSET_UNIT_BYTES;
        }
        let those = |test: fn(&Descriptor) -> bool| {
            Indices(
                instructions.iter().rfold(0, |bits, instruction| bits << 1 | u64::from(test(&instruction.descriptor))),
            )
        };
        Block {
            id,
            pc,
            location,
            offsets,
            accessors: those(|descriptor| descriptor.access.is_some()),
            conditionals: those(|descriptor| matches!(descriptor.branch, Some(Branch::Conditional { .. }))),
            words: instructions.iter().map(|instruction| instruction.word).collect(),
            descriptors: instructions.into_iter().map(|instruction| instruction.descriptor).collect(),
        }
    }

    #[inline]
    pub fn words(&self) -> &[u32] {
        &self.words
    }

    #[inline]
    pub fn descriptors(&self) -> &[Descriptor] {
        &self.descriptors
    }

    /// The bytes before an instruction, or with their number, all of them.
    #[inline(always)]
    pub fn offset_of(&self, index: u8) -> u64 {
        u64::from(self.offsets[usize::from(index).min(MAX_BLOCK_LENGTH)]) * u64::from(OFFSET_UNIT_BYTES)
    }

    pub fn bytes(&self) -> u64 {
        self.offset_of(self.words.len() as u8)
    }

    /// How many of its instructions start before `address`, which is not below the first.
    pub fn count_before(&self, address: VirtualAddress) -> usize {
        let units = (address.0 - self.pc.0).div_ceil(OFFSET_UNIT_BYTES.into());
        self.offsets[..self.words.len()].partition_point(|&offset| u64::from(offset) < units)
    }
}

/// Some of a block's instructions, a bit for each.
#[derive(Clone, Copy)]
pub(crate) struct Indices(u64);

impl Indices {
    #[inline]
    pub fn below(mut self, count: u8) -> impl Iterator<Item = u8> {
        std::iter::from_fn(move || {
            let lowest = self.0.trailing_zeros() as u8;
            self.0 &= self.0.wrapping_sub(1);
            (lowest < count).then_some(lowest)
        })
    }
}
