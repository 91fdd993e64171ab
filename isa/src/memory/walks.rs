//! The table walk behind each entry of the software TLB. A timing model asks for it after the block has run, by when
//! the block may have rewritten the tables.

use super::PAGE_MASK;
use crate::block::MAX_BLOCK_LENGTH;
use crate::mmu::Translation;
use crate::{Cpu, Fault, Intent, Walk};
use std::collections::VecDeque;

/// As many as one block can displace: two pages for each instruction.
const MAX_DISPLACED: usize = 2 * MAX_BLOCK_LENGTH;

#[derive(Default)]
struct Captured {
    page: u64,
    generation: u64,
    walk: Walk,
}

pub(super) struct Walks {
    slots: Vec<Option<Box<Captured>>>,
    /// The latest is first.
    displaced: VecDeque<Box<Captured>>,
    /// The last one to leave, whose memory is used again.
    spare: Option<Box<Captured>>,
    /// Those of an earlier generation are forgotten.
    generation: u64,
}

impl Walks {
    pub fn new(slots: usize) -> Walks {
        let slots = std::iter::repeat_with(|| None).take(slots).collect();
        Walks { slots, displaced: VecDeque::new(), spare: None, generation: 0 }
    }

    pub fn forget(&mut self) {
        self.generation += 1;
    }

    fn keep(&mut self, slot: usize, captured: Box<Captured>) {
        self.spare = self.slots[slot].replace(captured);
        if let Some(old) = self.spare.take_if(|old| old.generation == self.generation) {
            self.displaced.push_front(old);
            if self.displaced.len() > MAX_DISPLACED {
                self.spare = self.displaced.pop_back();
            }
        }
    }
}

impl Cpu {
    /// Translates an address for a slot of the software TLB, and keeps the walk.
    pub(super) fn translate_for_slot(
        &mut self,
        slot: usize,
        address: u64,
        intent: Intent,
        el: u8,
    ) -> Result<Translation, Fault> {
        let mut captured = self.tlb.walks.spare.take().unwrap_or_default();
        (captured.page, captured.generation) = (address & PAGE_MASK, self.tlb.walks.generation);
        let translation = self.translate(address, intent, el, &mut captured.walk)?;
        self.tlb.walks.keep(slot, captured);
        Ok(translation)
    }

    /// The descriptors that hardware would have read for an address that the last block used. It changes nothing.
    pub fn walk(&self, address: u64) -> Walk {
        let (tlb, walks) = (&self.tlb, &self.tlb.walks);
        let slots = [tlb.data_slot(address, false), tlb.data_slot(address, true), tlb.fetch_walk_slot(address)];
        let mut kept = slots.iter().flat_map(|&slot| &walks.slots[slot]).chain(&walks.displaced);
        let captured = kept.find(|kept| kept.page == address & PAGE_MASK && kept.generation == walks.generation);
        captured.map_or_else(|| self.walk_tables(address), |captured| captured.walk.clone())
    }
}
