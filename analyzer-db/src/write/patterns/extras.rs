//! The charges that no pattern repeats, summed for each instruction of a placed pattern and each data object.

use crate::write::data::ObjectId;
use pmusim_model::CostId;
use rustc_hash::FxHashMap;

const MAX_SEARCHED: usize = 6;

/// Names the first of an instruction's groups.
#[derive(Clone, Copy, Default)]
pub struct GroupChain(u32);

/// One cache line of the host, which nearly always holds all that an instruction is charged.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct SumGroup {
    next: GroupChain,
    object: ObjectId,
    /// 256 * amount + id; 0 if free.
    sums: [u64; 7],
}

#[derive(Default)]
pub struct Extras {
    groups: Vec<SumGroup>,
    /// The group that holds a sum, for the instructions whose chains are too long to search.
    far: FxHashMap<(u32, ObjectId, CostId), GroupChain>,
}

impl SumGroup {
    /// Returns whether there was room.
    #[inline]
    fn add(&mut self, id: CostId, amount: u64) -> bool {
        let Some(sum) = self.sums.iter_mut().find(|sum| **sum == 0 || **sum as u8 == id.0) else { return false };
        *sum = (*sum | u64::from(id.0)).wrapping_add(amount << 8);
        true
    }
}

impl Extras {
    /// `instruction` is the one whose `chain` this is.
    #[inline]
    pub fn add(&mut self, instruction: u32, chain: &mut GroupChain, object: ObjectId, id: CostId, amount: u64) {
        let mut link = *chain;
        for _ in 0..MAX_SEARCHED {
            let Some(group) = self.groups.get_mut((link.0 as usize).wrapping_sub(1)) else { break };
            if group.object == object && group.add(id, amount) {
                return;
            }
            link = group.next;
        }
        let new = GroupChain(self.groups.len() as u32 + 1);
        if link.0 != 0 {
            let far = *self.far.entry((instruction, object, id)).or_insert(new);
            if self.groups.get_mut(far.0 as usize - 1).is_some_and(|group| group.add(id, amount)) {
                return;
            }
        }
        self.groups.push(SumGroup { next: *chain, object, sums: [amount << 8 | u64::from(id.0), 0, 0, 0, 0, 0, 0] });
        *chain = new;
    }

    pub fn get(&self, chain: GroupChain) -> impl Iterator<Item = (ObjectId, CostId, u64)> {
        let group = |link: GroupChain| self.groups.get((link.0 as usize).wrapping_sub(1));
        let groups = std::iter::successors(group(chain), move |earlier| group(earlier.next));
        groups.flat_map(|group| {
            group.sums.iter().filter(|&&sum| sum != 0).map(|&sum| (group.object, CostId(sum as u8), sum >> 8))
        })
    }

    pub fn size(&self) -> usize {
        size_of_val(&self.groups[..]) + 16 * self.far.capacity()
    }
}
