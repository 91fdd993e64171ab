//! The micro-TLBs, the main TLB and the walk cache. They hold tags alone: the translations are `pmusim_isa`'s.

use super::VirtualPage;
use pmusim_isa::{AddressSpace, TlbGeneration, TlbInvalidation};
use serde::{Deserialize, Serialize};

pub(crate) const MICRO_ENTRIES: usize = 10;
const WAYS: usize = 4;
/// The bits of a virtual address that a TLB compares.
const ADDRESS_MASK: u64 = (1 << 56) - 1;

#[derive(Clone, Copy, Serialize, Deserialize)]
#[repr(C)]
pub(crate) struct MicroEntry {
    pub page: VirtualPage,
    /// It is in the main TLB too, for as long as this lasts.
    pub generation: TlbGeneration,
}

/// Fully associative, of 4 KiB pages, replaced in turn.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct MicroTlb {
    pub entries: [MicroEntry; MICRO_ENTRIES],
    pub newest: usize,
}

impl Default for MicroTlb {
    fn default() -> MicroTlb {
        let empty = MicroEntry { page: VirtualPage::NONE, generation: TlbGeneration::NONE };
        MicroTlb { entries: [empty; MICRO_ENTRIES], newest: 0 }
    }
}

impl MicroTlb {
    #[inline(always)]
    pub fn contains(&self, page: VirtualPage) -> bool {
        self.entries.iter().fold(false, |found, entry| found | (entry.page == page))
    }

    pub fn entries(&self) -> impl Iterator<Item = MicroEntry> {
        self.entries.into_iter().filter(|entry| entry.page != VirtualPage::NONE)
    }

    /// The page at an `address` is no longer in the main TLB, under any tag.
    pub fn outlive(&mut self, address: u64) {
        let is_same = |entry: &&mut MicroEntry| entry.page.address().0 & ADDRESS_MASK == address;
        self.entries.iter_mut().filter(is_same).for_each(|entry| entry.generation = TlbGeneration::NONE);
    }

    /// Returns what it displaces.
    #[inline(always)]
    pub fn insert(&mut self, entry: MicroEntry) -> MicroEntry {
        let next = self.newest.wrapping_add(1);
        self.newest = std::hint::select_unpredictable(next < MICRO_ENTRIES, next, 0);
        std::mem::replace(&mut self.entries[self.newest], entry)
    }
}

/// Aligned bytes: the address shifted right by the logarithm of their size, and in the low byte that logarithm.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
struct Region(u64);

impl Region {
    /// That of an empty entry.
    const NONE: Region = Region(0);
}

/// An [`AddressSpace`] in one word, and whether any ASID will do.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct TlbOwner(u64);

impl TlbOwner {
    const GLOBAL: u64 = 1 << 63;

    #[inline(always)]
    fn new(AddressSpace { regime, secure, translated, asid, vmid }: AddressSpace, global: bool) -> TlbOwner {
        let flags = u64::from(secure) << 40 | u64::from(translated) << 48 | if global { Self::GLOBAL } else { 0 };
        TlbOwner(u64::from(asid) | u64::from(vmid) << 16 | u64::from(regime) << 32 | flags)
    }

    fn is_global(self) -> bool {
        self.0 & Self::GLOBAL != 0
    }

    #[inline(always)]
    fn admits(self, user: TlbOwner) -> bool {
        (self.0 ^ user.0) & if self.is_global() { !(Self::GLOBAL | u64::from(u16::MAX)) } else { u64::MAX } == 0
    }

    /// Its regime, VMID and ASID.
    fn tags(self) -> (u8, u16, u16) {
        ((self.0 >> 32) as u8, (self.0 >> 16) as u16, self.0 as u16)
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct TlbSet {
    regions: [Region; WAYS],
    owners: [TlbOwner; WAYS],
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

    #[inline(always)]
    fn locate(&self, address: u64, size_log2: u8) -> (usize, Region) {
        let number = (address & ADDRESS_MASK) >> size_log2;
        (number as usize & (self.sets.len() - 1), Region(number << u8::BITS | u64::from(size_log2)))
    }

    #[inline(always)]
    pub fn contains(&self, address: u64, space: AddressSpace) -> bool {
        let user = TlbOwner::new(space, false);
        bits(self.sizes).any(|size_log2| {
            let (set, region) = self.locate(address, size_log2);
            let TlbSet { regions, owners, .. } = &self.sets[set];
            let alike = regions.iter().rfold(0, |alike, &held| alike << 1 | u64::from(held == region));
            bits(alike).any(|way| owners[usize::from(way) % WAYS].admits(user))
        })
    }

    /// Returns the address and the logarithm of the size of what it displaces.
    pub fn insert(&mut self, address: u64, size_log2: u8, global: bool, space: AddressSpace) -> Option<(u64, u8)> {
        let (set, region) = self.locate(address, size_log2);
        let set = &mut self.sets[set];
        let way = set.regions.iter().position(|&held| held == Region::NONE).unwrap_or_else(|| {
            set.next = (set.next + 1) % WAYS;
            set.next
        });
        let displaced @ Region(old) = std::mem::replace(&mut set.regions[way], region);
        set.owners[way] = TlbOwner::new(space, global);
        self.sizes |= 1 << size_log2;
        (displaced != Region::NONE).then(|| (old >> u8::BITS << old as u8, old as u8))
    }

    pub fn invalidate(&mut self, what: &TlbInvalidation) {
        let remove = |set: &mut TlbSet, region: Option<Region>| {
            for (held, owner) in set.regions.iter_mut().zip(set.owners) {
                let (regime, vmid, asid) = owner.tags();
                let by_asid = |wanted| if owner.is_global() { region.is_some() } else { asid == wanted };
                if regime == what.regime
                    && region.is_none_or(|region| region == *held)
                    && what.vmid.is_none_or(|wanted| vmid == wanted)
                    && what.asid.is_none_or(by_asid)
                {
                    *held = Region::NONE;
                }
            }
        };
        let Some(address) = what.address else { return self.sets.iter_mut().for_each(|set| remove(set, None)) };
        for size_log2 in bits(self.sizes) {
            let (set, region) = self.locate(address, size_log2);
            remove(&mut self.sets[set], Some(region));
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
