//! A few sums for each instruction, of any costs and for any owners.

use crate::write::catalog::{CodeId, WhoId};
use crate::write::data::ObjectId;
use pmusim_model::CostId;
use rustc_hash::FxHashMap;

const MAX_SEARCHED: usize = 6;

/// Whose sums these are, besides an instruction's.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Owner {
    pub who: WhoId,
    pub object: ObjectId,
}

/// One more than the place of a group; 0 for none.
type GroupLink = u32;

/// One cache line of the host.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct SumGroup {
    next: GroupLink,
    owner: Owner,
    /// 256 * amount + id; 0 if free.
    sums: [u64; 6],
}

#[derive(Default)]
pub struct SparseSums {
    /// The latest group of each instruction.
    chains: Vec<GroupLink>,
    groups: Vec<SumGroup>,
    /// The group that holds a sum, for the instructions whose chains are too long to search.
    far: FxHashMap<(CodeId, Owner, CostId), GroupLink>,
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

impl SparseSums {
    #[inline]
    pub fn add(&mut self, code: CodeId, owner: Owner, id: CostId, amount: u64) {
        if amount == 0 {
            return;
        }
        if code as usize >= self.chains.len() {
            self.chains.resize(code as usize + 1, 0);
        }
        let first = self.chains[code as usize];
        let mut link = first;
        for _ in 0..MAX_SEARCHED {
            let Some(group) = self.groups.get_mut((link as usize).wrapping_sub(1)) else { break };
            if group.owner == owner && group.add(id, amount) {
                return;
            }
            link = group.next;
        }
        let new = self.groups.len() as GroupLink + 1;
        if link != 0 {
            let far = *self.far.entry((code, owner, id)).or_insert(new);
            if self.groups.get_mut(far as usize - 1).is_some_and(|group| group.add(id, amount)) {
                return;
            }
        }
        self.groups.push(SumGroup { next: first, owner, sums: [amount << 8 | u64::from(id.0), 0, 0, 0, 0, 0] });
        self.chains[code as usize] = new;
    }

    /// No later instruction has any.
    pub fn instructions(&self) -> CodeId {
        self.chains.len() as CodeId
    }

    /// A cost of one owner may come more than once.
    pub fn of(&self, code: CodeId) -> impl Iterator<Item = (Owner, CostId, u64)> {
        let group = |link: GroupLink| self.groups.get((link as usize).wrapping_sub(1));
        let groups = std::iter::successors(group(self.chains[code as usize]), move |later| group(later.next));
        groups.flat_map(|group| {
            group.sums.iter().filter(|&&sum| sum != 0).map(|&sum| (group.owner, CostId(sum as u8), sum >> 8))
        })
    }

    pub fn size(&self) -> usize {
        size_of_val(&self.groups[..]) + 24 * self.far.capacity()
    }
}
