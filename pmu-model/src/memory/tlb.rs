//! The micro-TLBs, the main TLB and the walk cache. They hold tags alone: the translations are `pmusim_isa`'s.

use super::VirtualPage;
use pmusim_isa::{AddressSpace, TlbInvalidation};
use serde::{Deserialize, Serialize};

const MICRO_ENTRIES: usize = 10;
const WAYS: usize = 4;
/// The bits of a virtual address that a TLB compares.
const ADDRESS_MASK: u64 = (1 << 56) - 1;

/// Fully associative, of 4 KiB pages, replaced in turn.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct MicroTlb {
    pages: [VirtualPage; MICRO_ENTRIES],
    next: usize,
}

impl Default for MicroTlb {
    fn default() -> MicroTlb {
        MicroTlb { pages: [VirtualPage::NONE; MICRO_ENTRIES], next: 0 }
    }
}

impl MicroTlb {
    pub fn contains(&self, page: VirtualPage) -> bool {
        super::way_where(&self.pages, |held| held == page).is_some()
    }

    /// Returns the page that it displaces.
    pub fn insert(&mut self, page: VirtualPage) -> VirtualPage {
        self.next = (self.next + 1) % MICRO_ENTRIES;
        std::mem::replace(&mut self.pages[self.next], page)
    }
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct TlbEntry {
    /// The address, shifted right by `size_log2`.
    number: u64,
    /// 0 in an empty entry.
    size_log2: u8,
    global: bool,
    space: AddressSpace,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct TlbSet {
    ways: [TlbEntry; WAYS],
    next: usize,
}

/// Four ways, replaced in turn, of regions of any size.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct AssociativeTlb {
    sets: Vec<TlbSet>,
    /// A bit for each `size_log2` that may be present.
    sizes: u64,
}

fn bits(mut set: u64) -> impl Iterator<Item = u8> {
    std::iter::from_fn(move || {
        let lowest = (set != 0).then(|| set.trailing_zeros() as u8);
        set &= set.wrapping_sub(1);
        lowest
    })
}

impl AssociativeTlb {
    pub fn new(entries: usize) -> AssociativeTlb {
        AssociativeTlb { sets: vec![TlbSet::default(); entries / WAYS], sizes: 0 }
    }

    fn locate(&self, address: u64, size_log2: u8) -> (usize, u64) {
        let number = (address & ADDRESS_MASK) >> size_log2;
        (number as usize & (self.sets.len() - 1), number)
    }

    pub fn contains(&self, address: u64, space: AddressSpace) -> bool {
        bits(self.sizes).any(|size_log2| {
            let (set, number) = self.locate(address, size_log2);
            let ways = &self.sets[set].ways;
            let alike = ways.iter().rfold(0, |alike, entry| alike << 1 | u64::from(entry.number == number));
            bits(alike).map(|way| &ways[usize::from(way) % WAYS]).any(|entry| {
                let asid = if entry.global { entry.space.asid } else { space.asid };
                entry.size_log2 == size_log2 && entry.space == AddressSpace { asid, ..space }
            })
        })
    }

    pub fn insert(&mut self, address: u64, size_log2: u8, global: bool, space: AddressSpace) {
        let (set, number) = self.locate(address, size_log2);
        let set = &mut self.sets[set];
        let way = set.ways.iter().position(|entry| entry.size_log2 == 0).unwrap_or_else(|| {
            set.next = (set.next + 1) % WAYS;
            set.next
        });
        set.ways[way] = TlbEntry { number, size_log2, global, space };
        self.sizes |= 1 << size_log2;
    }

    pub fn invalidate(&mut self, what: &TlbInvalidation) {
        let remove = |set: &mut TlbSet, region: Option<(u64, u8)>| {
            for entry in &mut set.ways {
                let by_asid = |asid| if entry.global { region.is_some() } else { entry.space.asid == asid };
                if entry.space.regime == what.regime
                    && region.is_none_or(|region| region == (entry.number, entry.size_log2))
                    && what.vmid.is_none_or(|vmid| entry.space.vmid == vmid)
                    && what.asid.is_none_or(by_asid)
                {
                    *entry = TlbEntry::default();
                }
            }
        };
        let Some(address) = what.address else { return self.sets.iter_mut().for_each(|set| remove(set, None)) };
        for size_log2 in bits(self.sizes) {
            let (set, number) = self.locate(address, size_log2);
            remove(&mut self.sets[set], Some((number, size_log2)));
        }
    }

    pub fn clear(&mut self) {
        self.sets.fill(TlbSet::default());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn process(asid: u16) -> AddressSpace {
        AddressSpace { regime: 1, translated: true, asid, ..AddressSpace::default() }
    }

    #[test]
    fn entries_belong_to_their_address_space_unless_global() {
        let mut tlb = AssociativeTlb::new(512);
        tlb.insert(0x1000, 12, false, process(1));
        tlb.insert(0x20_0000, 21, true, process(1));
        let hits = |tlb: &AssociativeTlb, asid| {
            [0x1fff, 0x2000, 0x3f_f000].map(|address| tlb.contains(address, process(asid)))
        };
        assert_eq!((hits(&tlb, 1), hits(&tlb, 2)), ([true, false, true], [false, false, true]));

        tlb.invalidate(&TlbInvalidation { regime: 1, address: None, asid: Some(1), vmid: None });
        assert_eq!(hits(&tlb, 1), [false, false, true]);
        tlb.invalidate(&TlbInvalidation { regime: 1, address: Some(0x30_0000), asid: Some(7), vmid: None });
        assert_eq!(hits(&tlb, 1), [false; 3]);
    }
}
