//! The table walk behind each entry of the software TLB. A timing model asks for it after the pass, which may have
//! rewritten the tables.

use crate::memory::{Banks, TLB_SLOTS};
use crate::{MAX_BLOCK_LENGTH, Side, VirtualAddress, Walk};
use std::collections::VecDeque;

/// As many as one pass can displace: two pages for each instruction.
const MAX_DISPLACED: usize = 2 * MAX_BLOCK_LENGTH;

struct CapturedWalk {
    page: VirtualAddress,
    generation: u64,
    walk: Walk,
}

pub(crate) struct Walks {
    /// The software TLB's.
    pub banks: Banks,
    slots: Vec<Option<Box<CapturedWalk>>>,
    /// The latest is first.
    displaced: VecDeque<Box<CapturedWalk>>,
    /// The last one to leave, whose memory is used again.
    spare: Option<Box<CapturedWalk>>,
    /// Those of an earlier generation are forgotten.
    generation: u64,
}

impl Default for Walks {
    fn default() -> Walks {
        let slots = std::iter::repeat_with(|| None).take(TLB_SLOTS).collect();
        Walks { banks: Banks::default(), slots, displaced: VecDeque::new(), spare: None, generation: 0 }
    }
}

impl Walks {
    pub fn forget(&mut self) {
        self.generation += 1;
    }

    #[inline]
    pub fn keep(&mut self, slot: usize, address: VirtualAddress, walk: Walk) {
        let captured = CapturedWalk { page: address.page(), generation: self.generation, walk };
        let captured = match self.spare.take() {
            Some(mut spare) => {
                *spare = captured;
                spare
            }
            None => Box::new(captured),
        };
        self.spare = self.slots[slot].replace(captured);
        if let Some(old) = self.spare.take_if(|old| old.generation == self.generation) {
            self.displaced.push_front(old);
            if self.displaced.len() > MAX_DISPLACED {
                self.spare = self.displaced.pop_back();
            }
        }
    }

    pub fn find(&self, address: VirtualAddress) -> Option<&Walk> {
        let uses = [(Side::Data, false), (Side::Data, true), (Side::Instruction, false)];
        let slots = uses.map(|(side, unprivileged)| self.banks.slot(side, address.0, unprivileged));
        let mut kept = slots.into_iter().flat_map(|slot| &self.slots[slot]).chain(&self.displaced);
        kept.find(|kept| kept.page == address.page() && kept.generation == self.generation).map(|kept| &kept.walk)
    }
}
