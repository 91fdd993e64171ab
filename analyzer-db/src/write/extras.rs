//! The charges that no pattern repeats, summed for each instruction of a site and each data object.

use super::data::ObjectId;
use crate::counts::Id;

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
pub struct Extras(Vec<Block>);

impl Extras {
    #[inline]
    pub fn add(&mut self, chain: &mut Chain, object: ObjectId, id: Id, amount: u64) {
        let mut link = *chain;
        while let Some(block) = self.0.get_mut((link.0 as usize).wrapping_sub(1)) {
            if block.object == object
                && let Some(sum) = block.sums.iter_mut().find(|sum| **sum == 0 || **sum as u8 == id.0)
            {
                *sum = (*sum | u64::from(id.0)).wrapping_add(amount << 8);
                return;
            }
            link = block.next;
        }
        self.0.push(Block { next: *chain, object, sums: [amount << 8 | u64::from(id.0), 0, 0, 0, 0, 0, 0] });
        *chain = Chain(self.0.len() as u32);
    }

    pub fn get(&self, chain: Chain) -> impl Iterator<Item = (ObjectId, Id, u64)> {
        let block = |link: Chain| self.0.get((link.0 as usize).wrapping_sub(1));
        let blocks = std::iter::successors(block(chain), move |earlier| block(earlier.next));
        blocks.flat_map(|block| {
            block.sums.iter().filter(|&&sum| sum != 0).map(|&sum| (block.object, Id(sum as u8), sum >> 8))
        })
    }

    pub fn size(&self) -> usize {
        size_of_val(&self.0[..])
    }
}
