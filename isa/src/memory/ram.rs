//! Physical memory, which also notices writes to code that has been decoded.

use super::{PAGE_BYTES, WordMarks, Zeroed};
use crate::checker::Shadow;
use crate::{Bypasser, Checker, CheckerScope, HazardKind};
use std::cell::{Cell, OnceCell, RefCell, RefMut};
use std::io;
use std::ops::Range;
use std::rc::Rc;

const PAGE: usize = PAGE_BYTES as usize;
/// Room for an access that starts anywhere in a page.
const SCRATCH_BYTES: usize = 2 * PAGE;

/// A shared handle. The host commits a page only once it is written.
#[derive(Clone)]
pub struct Ram(Rc<SharedRam>);

struct SharedRam {
    /// Each region's physical addresses, and where it starts in `bytes`.
    regions: Vec<(Range<u64>, usize)>,
    /// The scratch pages, then the regions.
    bytes: Zeroed<Cell<u8>>,
    /// For each page of `bytes`, whether it may hold anything but zeros.
    written: RefCell<Zeroed<bool>>,
    code: RefCell<WordMarks>,
    /// The addresses at which a device takes some accesses in place of the memory.
    diverted: RefCell<Vec<(Range<u64>, Diverted)>>,
    /// Where devices answer. Until that is known, they are taken to be everywhere else.
    devices: RefCell<Option<Vec<Range<u64>>>>,
    shadow: OnceCell<Shadow>,
    is_checked: Cell<bool>,
}

/// Which of a core's loads and stores go to a device, as for flash. Fetches always find the memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Diverted {
    Stores,
    LoadsAndStores,
}

impl Ram {
    /// Zeroed regions, each a base and a size that are multiples of 4 KiB.
    pub fn reserve(regions: &[(u64, u64)]) -> io::Result<Ram> {
        let mut length = SCRATCH_BYTES;
        let mut place = |&(base, size): &(u64, u64)| {
            assert!((base | size) % PAGE_BYTES == 0, "RAM comes in whole pages");
            length += size as usize;
            (base..base + size, length - size as usize)
        };
        let regions = regions.iter().map(&mut place).collect();
        Ok(Ram(Rc::new(SharedRam {
            regions,
            bytes: Zeroed::new(length)?,
            written: RefCell::new(Zeroed::new(length / PAGE)?),
            code: RefCell::default(),
            diverted: RefCell::default(),
            devices: RefCell::default(),
            shadow: OnceCell::new(),
            is_checked: Cell::new(true),
        })))
    }

    /// For regions so small that the host cannot refuse them.
    pub fn new(regions: &[(u64, u64)]) -> Ram {
        Ram::reserve(regions).expect("the host has address space")
    }

    /// Call it before anything is written, and before a core is made.
    pub fn start_checker(&self, scope: CheckerScope) -> io::Result<()> {
        let shadow = Shadow::new(scope, self.0.bytes.len())?;
        self.0.shadow.get_or_init(|| shadow);
        Ok(())
    }

    #[inline]
    pub fn checker(&self) -> Option<Checker<'_>> {
        self.0.shadow.get().filter(|_| self.0.is_checked.get()).map(|shadow| Checker { ram: self, shadow })
    }

    /// For a trial, whose cores are made inside it and whose stores are undone.
    pub fn without_checker<T>(&self, trial: impl FnOnce() -> T) -> T {
        let was_checked = self.0.is_checked.replace(false);
        let result = trial();
        self.0.is_checked.set(was_checked);
        result
    }

    /// An access to anything else that is not RAM takes an external abort.
    pub fn place_devices(&self, addresses: Vec<Range<u64>>) {
        self.0.devices.replace(Some(addresses));
    }

    pub(crate) fn has_device(&self, address: u64, bytes: u64) -> bool {
        let holds = |device: &Range<u64>| device.start <= address && address + bytes <= device.end;
        self.0.devices.borrow().as_ref().is_none_or(|devices| devices.iter().any(holds))
    }

    pub fn regions(&self) -> impl Iterator<Item = Range<u64>> {
        self.0.regions.iter().map(|(addresses, _)| addresses.clone())
    }

    /// Whether the whole range lies in one region.
    pub fn contains(&self, address: u64, length: usize) -> bool {
        self.offset(address, length).is_some()
    }

    /// It replaces what was last said of the same whole pages. Every core must then flush its translations.
    pub fn divert(&self, addresses: Range<u64>, what: Diverted) {
        let mut diverted = self.0.diverted.borrow_mut();
        diverted.retain(|(earlier, _)| *earlier != addresses);
        diverted.push((addresses, what));
    }

    /// Whether a core's load or store finds memory there.
    pub(crate) fn serves(&self, address: u64, write: bool) -> bool {
        let is_diverted = |(addresses, what): &(Range<u64>, Diverted)| {
            addresses.contains(&address) && (write || *what == Diverted::LoadsAndStores)
        };
        self.contains(address, 1) && !self.0.diverted.borrow().iter().any(is_diverted)
    }

    #[inline]
    pub(crate) fn offset(&self, address: u64, length: usize) -> Option<usize> {
        let (addresses, start) = self.0.regions.iter().find(|(addresses, _)| addresses.contains(&address))?;
        (length as u64 <= addresses.end - address).then(|| start + (address - addresses.start) as usize)
    }

    #[inline]
    pub(super) fn cells(&self, address: u64, length: usize) -> Option<&[Cell<u8>]> {
        Some(&self.0.bytes[self.offset(address, length)?..][..length])
    }

    pub(crate) fn bytes(&self) -> &[Cell<u8>] {
        &self.0.bytes
    }

    pub(crate) fn scratch(&self) -> &[Cell<u8>] {
        &self.0.bytes[..SCRATCH_BYTES]
    }

    #[inline]
    pub fn read(&self, address: u64, bytes: &mut [u8]) -> Option<()> {
        copy_from_cells(self.cells(address, bytes.len())?, bytes);
        Some(())
    }

    #[inline]
    pub fn read_u64(&self, address: u64) -> Option<u64> {
        let mut bytes = [0; 8];
        self.read(address, &mut bytes)?;
        Some(u64::from_le_bytes(bytes))
    }

    /// As a loader, a debugger or a coherent device writes it.
    pub fn write(&self, address: u64, bytes: &[u8]) -> Option<()> {
        self.store(address, bytes)?;
        self.checker()
            .into_iter()
            .for_each(|checker| checker.write_from_outside(address..address + bytes.len() as u64));
        Some(())
    }

    /// The caller tells the checker.
    pub(crate) fn store(&self, address: u64, bytes: &[u8]) -> Option<()> {
        let offset = self.offset(address, bytes.len())?;
        copy_to_cells(bytes, &self.0.bytes[offset..]);
        self.0.written.borrow_mut()[offset / PAGE..(offset + bytes.len()).div_ceil(PAGE)].fill(true);
        let addresses = address..address + bytes.len() as u64;
        self.checker().into_iter().for_each(|it| it.shadow.descriptors.borrow_mut().note_write(addresses.clone()));
        self.code().note_write(addresses);
        Some(())
    }

    /// As a device reads it, past the cores' caches.
    pub fn read_as_device(&self, address: u64, bytes: &mut [u8]) -> Option<()> {
        self.read(address, bytes)?;
        let (addresses, kind) = (address..address + bytes.len() as u64, HazardKind::ReadUncleaned(Bypasser::Device));
        self.checker().into_iter().for_each(|checker| checker.bypass_caches(addresses.clone(), kind));
        Some(())
    }

    /// As a device writes it, past the cores' caches.
    pub fn write_as_device(&self, address: u64, bytes: &[u8]) -> Option<()> {
        self.offset(address, bytes.len())?;
        self.checker().into_iter().for_each(|checker| checker.write_by_device(address..address + bytes.len() as u64));
        self.store(address, bytes)
    }

    pub fn write_u64(&self, address: u64, value: u64) -> Option<()> {
        self.write(address, &value.to_le_bytes())
    }

    /// The address of each page that may hold anything but zeros. Looking at the others would commit them.
    pub fn written_pages(&self) -> impl Iterator<Item = u64> {
        let pages =
            self.0.regions.iter().flat_map(|(addresses, start)| addresses.clone().step_by(PAGE).zip(start / PAGE..));
        pages.filter(|(_, page)| self.0.written.borrow()[*page]).map(|(address, _)| address)
    }

    /// Notes that a core may write to this address's page directly.
    pub(crate) fn mark_written(&self, address: u64) {
        if let Some(offset) = self.offset(address, 1) {
            self.0.written.borrow_mut()[offset / PAGE] = true;
        }
    }

    /// Whether a write to this address's page may have to be noticed: it holds decoded code, or descriptors in use.
    pub(crate) fn is_guarded(&self, address: u64) -> bool {
        self.code().page_is_marked(address)
            || self.checker().is_some_and(|checker| checker.shadow.descriptors.borrow().page_is_marked(address))
    }

    /// It grows whenever a page comes to be guarded.
    #[inline]
    pub(crate) fn guard_epoch(&self) -> u64 {
        self.code().epoch + self.checker().map_or(0, |checker| checker.shadow.descriptors.borrow().epoch)
    }

    /// Whether a write has changed decoded code, or the checker has something to say.
    #[inline]
    pub(crate) fn has_news(&self) -> bool {
        !self.code().rewritten.is_empty() || self.checker().is_some_and(Checker::has_news)
    }

    #[inline]
    pub(crate) fn code(&self) -> RefMut<'_, WordMarks> {
        self.0.code.borrow_mut()
    }
}

#[inline]
pub(crate) fn copy_from_cells(cells: &[Cell<u8>], bytes: &mut [u8]) {
    bytes.iter_mut().zip(cells).for_each(|(byte, cell)| *byte = cell.get());
}

#[inline]
pub(crate) fn copy_to_cells(bytes: &[u8], cells: &[Cell<u8>]) {
    bytes.iter().zip(cells).for_each(|(byte, cell)| cell.set(*byte));
}
