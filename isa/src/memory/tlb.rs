//! The software TLB: a cache of translations that makes the simulator fast. It has no bearing on timing.

use super::{PAGE_BYTES, PAGE_MASK, WantedAddress};
use crate::{Location, Ram};

const DATA_SLOTS: usize = 4096;
const FETCH_SLOTS: usize = 512;
/// Those for data, then those for fetches, in both banks.
pub(crate) const TLB_SLOTS: usize = 2 * (DATA_SLOTS + FETCH_SLOTS);
/// Equals no key.
const NO_TAG: u64 = u64::MAX;
/// Added to a tag whose translation is good, but whose accesses need a closer look. It equals no key either.
const CAREFUL: u64 = PAGE_BYTES / 2;

#[derive(Clone, Copy)]
#[repr(align(32))]
pub(super) struct PageEntry {
    /// The virtual page, for reads and for writes.
    pub tags: [u64; 2],
    /// From a virtual address to the host's pointer to the same byte of the core's `Ram`.
    pub to_host: u64,
    /// From a virtual address to its [`Location`].
    pub to_location: u64,
}

impl PageEntry {
    const EMPTY: PageEntry = PageEntry { tags: [NO_TAG; 2], to_host: 0, to_location: 0 };

    /// Where `address` is, if this entry allows the access at all.
    pub fn location(&self, address: u64, write: bool) -> Option<Location> {
        let allowed = self.tags[usize::from(write)] & !CAREFUL == address & PAGE_MASK;
        allowed.then(|| Location(address.wrapping_add(self.to_location)))
    }
}

/// The entry that [`SoftwareTlb::divert`] has put aside.
pub(crate) struct Displaced(PageEntry);

/// What may be done to a page.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Handling {
    Forbidden,
    Careful,
    Direct,
}

/// A TLB has two banks: one with EL0's permissions, then one with those of the regime's higher level. This holds the
/// bank of ordinary accesses, and that of `ldtr` and `sttr`.
#[derive(Clone, Copy)]
pub(crate) struct Banks([usize; 2]);

impl Default for Banks {
    fn default() -> Banks {
        Banks::at(3)
    }
}

impl Banks {
    pub fn at(el: u8) -> Banks {
        Banks([usize::from(el > 0), usize::from(el > 1)])
    }

    #[inline(always)]
    pub fn data_slot(&self, address: u64, unprivileged: bool) -> usize {
        ((address / PAGE_BYTES) as usize * 2 + self.0[usize::from(unprivileged)]) % (2 * DATA_SLOTS)
    }

    #[inline(always)]
    fn fetch_slot(&self, pc: u64) -> usize {
        ((pc / PAGE_BYTES) as usize * 2 + self.0[0]) % (2 * FETCH_SLOTS)
    }

    /// Among all [`TLB_SLOTS`].
    pub fn fetch_walk_slot(&self, pc: u64) -> usize {
        2 * DATA_SLOTS + self.fetch_slot(pc)
    }
}

pub(crate) struct SoftwareTlb {
    data: Box<[PageEntry; 2 * DATA_SLOTS]>,
    /// The virtual page, and the distance to its location.
    fetch: [(u64, u64); 2 * FETCH_SLOTS],
    /// The slots in use, so that emptying costs no more than filling did.
    used_data: Vec<u16>,
    used_fetch: Vec<u16>,
    pub banks: Banks,
    /// The epoch of the RAM's code up to which pages of code have lost their direct writes.
    pub(super) code_epoch: u64,
}

impl Default for SoftwareTlb {
    fn default() -> SoftwareTlb {
        SoftwareTlb {
            data: vec![PageEntry::EMPTY; 2 * DATA_SLOTS].try_into().ok().expect("the length is right"),
            fetch: [(NO_TAG, 0); 2 * FETCH_SLOTS],
            used_data: Vec::new(),
            used_fetch: Vec::new(),
            banks: Banks::default(),
            code_epoch: 0,
        }
    }
}

impl SoftwareTlb {
    pub fn flush(&mut self) {
        self.used_data.drain(..).for_each(|slot| self.data[usize::from(slot)] = PageEntry::EMPTY);
        self.used_fetch.drain(..).for_each(|slot| self.fetch[usize::from(slot)] = (NO_TAG, 0));
    }

    #[inline(always)]
    pub(super) fn entry(&self, address: u64, unprivileged: bool) -> &PageEntry {
        &self.data[self.banks.data_slot(address, unprivileged)]
    }

    pub fn hits(&self, place: WantedAddress, bytes: usize, write: bool) -> bool {
        self.entry(place.address, place.unprivileged).tags[usize::from(write)] == place.key(bytes)
    }

    /// Makes an access hit, in the scratch pages of `ram` and at the same offset as in its own page. Any other access
    /// that hits this entry starts in the same page too, so it also stays within them.
    pub fn divert(&mut self, place: WantedAddress, bytes: usize, location: Location, ram: &Ram) -> Displaced {
        let entry = PageEntry {
            tags: [place.key(bytes); 2],
            to_host: (ram.scratch().as_ptr().expose_provenance() as u64).wrapping_sub(place.address & PAGE_MASK),
            to_location: location.0.wrapping_sub(place.address),
        };
        Displaced(self.swap(place.address, place.unprivileged, entry))
    }

    pub fn end_diversion(&mut self, place: WantedAddress, Displaced(entry): Displaced) {
        self.swap(place.address, place.unprivileged, entry);
    }

    fn swap(&mut self, address: u64, unprivileged: bool, entry: PageEntry) -> PageEntry {
        let slot = self.banks.data_slot(address, unprivileged);
        std::mem::replace(&mut self.data[slot], entry)
    }

    /// `host` is the host's address of the byte at `address`; it matters only where handling is direct.
    pub(super) fn insert(
        &mut self,
        address: u64,
        unprivileged: bool,
        location: Location,
        host: u64,
        how: [Handling; 2],
    ) {
        let tags = how.map(|handling| match handling {
            Handling::Forbidden => NO_TAG,
            Handling::Careful => address & PAGE_MASK | CAREFUL,
            Handling::Direct => address & PAGE_MASK,
        });
        let entry =
            PageEntry { tags, to_host: host.wrapping_sub(address), to_location: location.0.wrapping_sub(address) };
        if self.swap(address, unprivileged, entry).tags == [NO_TAG; 2] {
            self.used_data.push(self.banks.data_slot(address, unprivileged) as u16);
        }
    }

    /// Makes writes careful wherever `needs_care` says so of the physical page.
    pub(super) fn guard_writes(&mut self, needs_care: impl Fn(u64) -> bool) {
        for &slot in &self.used_data {
            let entry = &mut self.data[usize::from(slot)];
            let tag = &mut entry.tags[1];
            if *tag & CAREFUL == 0 && needs_care(Location(tag.wrapping_add(entry.to_location)).address()) {
                *tag |= CAREFUL;
            }
        }
    }

    #[inline(always)]
    pub fn fetch_location(&self, pc: u64) -> Option<Location> {
        let (tag, to_location) = self.fetch[self.banks.fetch_slot(pc)];
        (tag == pc & PAGE_MASK).then(|| Location(pc.wrapping_add(to_location)))
    }

    pub(super) fn insert_fetch(&mut self, pc: u64, location: Location) {
        let slot = self.banks.fetch_slot(pc);
        if std::mem::replace(&mut self.fetch[slot], (pc & PAGE_MASK, location.0.wrapping_sub(pc))).0 == NO_TAG {
            self.used_fetch.push(slot as u16);
        }
    }
}
