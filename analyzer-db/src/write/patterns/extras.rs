//! The charges that no pattern repeats, summed for each instruction of a site and each data object.

use super::data::ObjectId;
use crate::counts::Id;
use rustc_hash::FxHashMap;

const MAX_SEARCHED: usize = 6;

/// Names the first of an instruction's blocks.
#[derive(Clone, Copy, Default)]
pub struct Chain(u32);

/// One cache line of the host, which nearly always holds all that an instruction is charged.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Block {
    next: Chain,
    object: ObjectId,
    /// 256 * amount + id; 0 if free.
    sums: [u64; 7],
}

#[derive(Default)]
pub struct Extras {
    blocks: Vec<Block>,
    /// The block that holds a sum, for the instructions whose chains are too long to search.
    far: FxHashMap<(u32, ObjectId, Id), Chain>,
}

impl Block {
    /// Returns whether there was room.
    #[inline]
    fn add(&mut self, id: Id, amount: u64) -> bool {
        let Some(sum) = self.sums.iter_mut().find(|sum| **sum == 0 || **sum as u8 == id.0) else { return false };
        *sum = (*sum | u64::from(id.0)).wrapping_add(amount << 8);
        true
    }
}

impl Extras {
    /// `slot` is the instruction whose `chain` this is.
    #[inline]
    pub fn add(&mut self, slot: u32, chain: &mut Chain, object: ObjectId, id: Id, amount: u64) {
        let mut link = *chain;
        for _ in 0..MAX_SEARCHED {
            let Some(block) = self.blocks.get_mut((link.0 as usize).wrapping_sub(1)) else { break };
            if block.object == object && block.add(id, amount) {
                return;
            }
            link = block.next;
        }
        let new = Chain(self.blocks.len() as u32 + 1);
        if link.0 != 0 {
            let far = *self.far.entry((slot, object, id)).or_insert(new);
            if self.blocks.get_mut(far.0 as usize - 1).is_some_and(|block| block.add(id, amount)) {
                return;
            }
        }
        self.blocks.push(Block { next: *chain, object, sums: [amount << 8 | u64::from(id.0), 0, 0, 0, 0, 0, 0] });
        *chain = new;
    }

    pub fn get(&self, chain: Chain) -> impl Iterator<Item = (ObjectId, Id, u64)> {
        let block = |link: Chain| self.blocks.get((link.0 as usize).wrapping_sub(1));
        let blocks = std::iter::successors(block(chain), move |earlier| block(earlier.next));
        blocks.flat_map(|block| {
            block.sums.iter().filter(|&&sum| sum != 0).map(|&sum| (block.object, Id(sum as u8), sum >> 8))
        })
    }

    pub fn size(&self) -> usize {
        size_of_val(&self.blocks[..]) + 16 * self.far.capacity()
    }
}
