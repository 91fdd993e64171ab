//! One entry for each page that a core has lately used. It says where the page is, and which of its lines a timing model
//! would let through with nothing to do, so that one look serves both.

use super::{LINE_BYTES, PAGE_BYTES, PAGE_MASK};
use crate::{Location, VirtualAddress};
use serde::{Deserialize, Serialize};
use std::cell::Cell;
use std::mem::offset_of;
use std::rc::Rc;

const DATA_SLOTS: usize = 4096;
const FETCH_SLOTS: usize = 512;
/// Those for data, then those for fetches.
const BANK_SLOTS: usize = DATA_SLOTS + FETCH_SLOTS;
pub(crate) const TLB_SLOTS: usize = 2 * BANK_SLOTS;
/// Equals no key.
pub(super) const NO_TAG: u64 = u64::MAX;
/// Added to a tag whose translation is good, but whose accesses need a closer look. It equals no key either.
pub(super) const CAREFUL: u64 = PAGE_BYTES / 2;

#[derive(Clone, Copy, PartialEq, Eq, enum_map::Enum, Serialize, Deserialize)]
pub enum Side {
    Instruction,
    Data,
}

/// Each pair is for reads, then writes.
#[repr(align(64))]
pub struct PageEntry {
    /// The virtual page.
    pub(super) tags: [Cell<u64>; 2],
    /// From a virtual address to the host's pointer to the same byte of the core's `Ram`.
    pub(super) to_host: Cell<u64>,
    /// From a virtual address to its [`Location`].
    pub(super) to_location: Cell<u64>,
    /// The same as `tags`, but only while the model has the page in a micro-TLB.
    pub(super) resident: [Cell<u64>; 2],
    /// A bit for each line that hits.
    hits: [Cell<u64>; 2],
}

impl PageEntry {
    /// Where compiled code finds the fields.
    pub const TAGS: usize = offset_of!(PageEntry, tags);
    pub const TO_HOST: usize = offset_of!(PageEntry, to_host);
    pub const TO_LOCATION: usize = offset_of!(PageEntry, to_location);
    pub const RESIDENT: usize = offset_of!(PageEntry, resident);
    pub const HITS: usize = offset_of!(PageEntry, hits);

    fn empty() -> PageEntry {
        let (none, zeros) = (|| [NO_TAG; 2].map(Cell::new), Default::default());
        PageEntry { tags: none(), to_host: Cell::new(0), to_location: Cell::new(0), resident: none(), hits: zeros }
    }

    /// The model knows nothing yet of the new page.
    pub(super) fn replace(&self, tags: [u64; 2], to_host: u64, to_location: u64) {
        for (direction, tag) in tags.into_iter().enumerate() {
            self.tags[direction].set(tag);
            self.resident[direction].set(NO_TAG);
            self.hits[direction].set(0);
        }
        self.to_host.set(to_host);
        self.to_location.set(to_location);
    }

    /// Where `address` is, if this entry allows the access at all.
    #[inline]
    pub(super) fn location(&self, address: u64, write: bool) -> Option<Location> {
        let allowed = self.tags[usize::from(write)].get() & !CAREFUL == address & PAGE_MASK;
        allowed.then(|| Location(address.wrapping_add(self.to_location.get())))
    }
}

/// The place of an entry.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct PageSlot(pub(super) u16);

/// There are two banks: one with EL0's permissions, then one with those of the regime's higher level. This holds the
/// first slot of the bank for ordinary accesses, and of that for `ldtr` and `sttr`.
#[derive(Clone, Copy)]
pub(crate) struct Banks([u16; 2]);

impl Default for Banks {
    fn default() -> Banks {
        Banks::at(3)
    }
}

impl Banks {
    pub fn at(el: u8) -> Banks {
        Banks([el > 0, el > 1].map(|is_higher| u16::from(is_higher) * BANK_SLOTS as u16))
    }

    #[inline(always)]
    pub fn slot(&self, side: Side, address: u64, unprivileged: bool) -> usize {
        usize::from(self.0[usize::from(unprivileged)]) + Pages::place_in_bank(side, VirtualAddress(address))
    }
}

struct SharedPages {
    entries: Box<[PageEntry; TLB_SLOTS]>,
    banks: Cell<Banks>,
    /// Whether a page has ever been resident in the second. A Linux program never has one.
    uses_higher_bank: Cell<bool>,
}

/// A handle that a core and its timing model share. The model may say that an access hits only if it would change
/// nothing, so whatever it has said can be forgotten at any time.
#[derive(Clone)]
pub struct Pages(Rc<SharedPages>);

impl Default for Pages {
    fn default() -> Pages {
        let entries = Box::from_iter(std::iter::repeat_with(PageEntry::empty).take(TLB_SLOTS));
        Pages(Rc::new(SharedPages {
            entries: entries.try_into().ok().expect("the length is right"),
            banks: Cell::default(),
            uses_higher_bank: Cell::new(false),
        }))
    }
}

#[inline(always)]
fn line_bit(address: u64) -> u64 {
    1 << (address % PAGE_BYTES / LINE_BYTES)
}

impl Pages {
    /// A data entry's place is these bits of its page's number, with the rest of the address's low word mixed in, since
    /// programs keep their heap, their stack and their files a round distance apart. Those are fewer bits, so neighbours
    /// never share a place, and an access that crosses a page never finds its last byte's tag in its first's entry.
    pub const DATA_SLOT_BITS: u32 = DATA_SLOTS.ilog2();

    #[inline(always)]
    pub fn place_in_bank(side: Side, address: VirtualAddress) -> usize {
        let page = address.0 as u32 / PAGE_BYTES as u32;
        let mixed = (page ^ page >> Pages::DATA_SLOT_BITS) as usize;
        if side == Side::Data { mixed % DATA_SLOTS } else { DATA_SLOTS + mixed % FETCH_SLOTS }
    }

    /// The entries that the core uses at its present level.
    #[inline]
    pub fn bank(&self) -> &[PageEntry] {
        &self.0.entries[self.banks().0[0].into()..][..BANK_SLOTS]
    }

    #[inline(always)]
    pub(super) fn banks(&self) -> Banks {
        self.0.banks.get()
    }

    pub(super) fn set_banks(&self, banks: Banks) {
        self.0.banks.set(banks);
    }

    #[inline(always)]
    pub(super) fn at(&self, slot: usize) -> &PageEntry {
        &self.0.entries[slot]
    }

    #[inline(always)]
    fn entry(&self, side: Side, address: VirtualAddress) -> &PageEntry {
        self.at(self.banks().slot(side, address.0, false))
    }

    /// Of an access of 1 to 64 bytes.
    #[inline(always)]
    pub fn hits(&self, side: Side, address: VirtualAddress, bytes: u8, write: bool) -> bool {
        let (entry, last) = (self.entry(side, address), address.0.wrapping_add(u64::from(bytes) - 1));
        let lines = line_bit(address.0) | line_bit(last);
        (entry.resident[usize::from(write)].get() & !CAREFUL == last & PAGE_MASK)
            & (entry.hits[usize::from(write)].get() & lines == lines)
    }

    /// Where an access is, if it lies in one page and needs no closer look.
    #[inline(always)]
    pub fn locate_directly(&self, address: VirtualAddress, bytes: u8, write: bool) -> Option<Location> {
        let (entry, last) = (self.entry(Side::Data, address), address.0.wrapping_add(u64::from(bytes) - 1));
        let is_direct = entry.tags[usize::from(write)].get() == last & PAGE_MASK;
        is_direct.then(|| Location(address.0.wrapping_add(entry.to_location.get())))
    }

    #[inline]
    pub fn is_resident(&self, side: Side, address: VirtualAddress) -> bool {
        self.entry(side, address).resident[0].get() & !CAREFUL == address.0 & PAGE_MASK
    }

    #[inline]
    pub fn admit_page(&self, side: Side, address: VirtualAddress) {
        let entry = self.entry(side, address);
        if entry.location(address.0, false).is_some() {
            self.0.uses_higher_bank.update(|uses| uses | (self.banks().0[0] != 0));
            (0..2).for_each(|direction| entry.resident[direction].set(entry.tags[direction].get()));
        }
    }

    #[inline]
    pub fn forget_page(&self, side: Side, address: VirtualAddress) {
        let forget = |bank: usize| {
            self.at(bank + Pages::place_in_bank(side, address)).resident.iter().for_each(|tag| tag.set(NO_TAG))
        };
        forget(0);
        if self.0.uses_higher_bank.get() {
            forget(BANK_SLOTS);
        }
    }

    /// Lets a line hit. Only one entry can answer for a line, and its `owner` says which.
    #[inline(always)]
    pub fn admit_line(
        &self,
        side: Side,
        address: VirtualAddress,
        location: Location,
        write: bool,
        owner: &mut PageSlot,
    ) {
        let slot = self.banks().slot(side, address.0, false);
        let entry = self.at(slot);
        if entry.location(address.0, false) == Some(location) {
            self.forget_line(std::mem::replace(owner, PageSlot(slot as u16)), address.0);
            entry.hits[0].update(|lines| lines | line_bit(address.0));
            entry.hits[1].update(|lines| lines | if write { line_bit(address.0) } else { 0 });
        }
    }

    /// The line is the one at a physical or a virtual `address`.
    #[inline]
    pub fn forget_line(&self, owner: PageSlot, address: u64) {
        self.at(owner.0.into()).hits.iter().for_each(|hits| hits.update(|lines| lines & !line_bit(address)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neighbouring_pages_never_share_a_place() {
        for boundary in (PAGE_BYTES.ilog2()..u64::BITS).map(|bit| 1_u64 << bit).chain([0]) {
            let place = |address| Pages::place_in_bank(Side::Data, VirtualAddress(address));
            assert_ne!(place(boundary.wrapping_sub(1)), place(boundary), "{boundary:#x}");
        }
    }
}
