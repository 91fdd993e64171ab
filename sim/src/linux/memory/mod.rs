//! The process's address space: mappings, and the pages that back them once they are touched.

mod access;
mod areas;
mod frames;
mod shared;
mod tables;

pub use access::{bytes_of, words_of};
pub use areas::{Area, Areas, Backing};

use super::errno::{Answer, ENOMEM, require};
use super::files::HostFile;
use frames::Frames;
use pmusim_isa::Ram;
use serde::{Deserialize, Serialize};
use shared::SharedPages;
use std::ops::Range;
use tables::{Leaf, Tables};

pub const PAGE: u64 = 4096;
pub const HUGE_PAGE: u64 = 2 << 20;
pub const LOWEST_ADDRESS: u64 = 0x8000;
pub const ADDRESS_LIMIT: u64 = 1 << 48;
/// Mappings grow down from here, which leaves the stack room to be raised to 4 GiB.
pub const MAPPING_CEILING: u64 = 0xfffe_f800_0000;
/// Linux's default `vm.max_map_count`.
const MOST_AREAS: usize = 65530;
/// Linux maps this much of a file at each fault that only reads it.
const FAULT_AROUND: u64 = 64 << 10;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Protection {
    pub read: bool,
    pub write: bool,
    pub execute: bool,
}

impl Protection {
    pub const DATA: Protection = Protection { read: true, write: true, execute: false };

    /// From `PROT_*` bits. On this core Linux makes whatever can be written or run readable too.
    pub fn from_bits(bits: u64) -> Protection {
        Protection { read: bits & 7 != 0, write: bits & 2 != 0, execute: bits & 4 != 0 }
    }

    fn allows(self, touch: Touch) -> bool {
        match touch {
            Touch::Read => self.read,
            Touch::Write => self.write,
            Touch::Execute => self.execute,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Touch {
    Read,
    Write,
    Execute,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Unmapped,
    Forbidden,
    PastEndOfFile,
    OutOfMemory,
}

#[derive(Serialize, Deserialize)]
pub struct Memory {
    pub areas: Areas,
    tables: Tables,
    shared: SharedPages,
    /// Stands in, read-only, for every anonymous page that has been read but not written.
    zero_frame: u64,
    /// RAM ran out, which ends the run.
    pub exhausted: bool,
    pub peak_bytes: u64,
    /// Addresses whose old translations the cores must drop.
    #[serde(skip)]
    pub stale: Vec<Range<u64>>,
}

/// Drops the tag that the top byte of a pointer may hold.
pub fn untagged(address: u64) -> u64 {
    ((address << 8) as i64 >> 8) as u64
}

impl Memory {
    pub fn new(ram: Ram, range: Range<u64>, seed: u64) -> Option<Memory> {
        let mut tables = Tables::new(ram, Frames::new(range, seed))?;
        let zero_frame = tables.zeroed(PAGE)?;
        let (areas, shared) = Default::default();
        Some(Memory { areas, tables, shared, zero_frame, exhausted: false, peak_bytes: 0, stale: Vec::new() })
    }

    /// Reconnects memory that was read from a checkpoint.
    pub fn attach(&mut self, ram: Ram) {
        self.tables.attach(ram);
    }

    pub fn files(&mut self) -> impl Iterator<Item = &mut HostFile> {
        let mapped = self.areas.iter_mut().filter_map(|area| match &mut area.backing {
            Backing::File { file, .. } => Some(file),
            Backing::Anonymous(_) => None,
        });
        mapped.chain(self.shared.files())
    }

    pub fn root_table(&self) -> u64 {
        self.tables.root()
    }

    pub fn total_bytes(&self) -> u64 {
        self.tables.frames.total_bytes()
    }

    pub fn used_bytes(&self) -> u64 {
        self.total_bytes() - self.tables.frames.free_bytes()
    }

    pub fn peek_absent(&self, address: u64) -> Option<u8> {
        let (area, mut byte) = (self.areas.find(address)?, [0]);
        if let Backing::File { file, offset } = &area.backing {
            let position = offset.wrapping_add(address - area.start);
            std::os::unix::fs::FileExt::read_at(&**file.handle.as_ref()?, &mut byte, position).ok()?;
        }
        Some(byte[0])
    }

    pub fn is_resident(&self, address: u64) -> bool {
        self.tables.find(address).is_some()
    }

    /// Replaces whatever was there.
    pub fn map(&mut self, area: Area) -> Answer<()> {
        require(self.areas.count() < MOST_AREAS, ENOMEM)?;
        self.discard(area.start..area.end)?;
        self.areas.insert(area);
        Ok(())
    }

    pub fn unmap(&mut self, range: Range<u64>) -> Answer<()> {
        require(self.areas.count() <= MOST_AREAS, ENOMEM)?;
        self.discard(range.clone())?;
        self.areas.remove(range);
        Ok(())
    }

    /// Frees the pages of `range`, whose next touch then finds zeros or the file.
    pub fn discard(&mut self, range: Range<u64>) -> Answer<()> {
        for area in self.areas.within(range) {
            let leaves = self.leaves_to_change(area.start..area.end)?;
            for &(address, leaf) in &leaves {
                if let Some((file, offset)) = shared::place_in_file(&area, address) {
                    self.shared.release(&mut self.tables, file, offset);
                } else if leaf.frame != self.zero_frame {
                    self.tables.frames.release(leaf.frame, leaf.bytes);
                }
            }
            if !leaves.is_empty() {
                self.tables.clear(area.start..area.end);
            }
        }
        Ok(())
    }

    pub fn protect(&mut self, range: Range<u64>, protection: Protection) -> Answer<()> {
        require(self.areas.count() < MOST_AREAS && self.areas.covers(range.clone()), ENOMEM)?;
        for area in self.areas.within(range.clone()) {
            self.areas.insert(Area { protection, ..area });
        }
        for (address, leaf) in self.leaves_to_change(range)? {
            let protection = Protection { write: protection.write && leaf.frame != self.zero_frame, ..protection };
            self.tables.map(address, Leaf { protection, ..leaf });
        }
        Ok(())
    }

    pub fn advise_huge(&mut self, range: Range<u64>, huge: bool) -> Answer<()> {
        require(self.areas.count() < MOST_AREAS, ENOMEM)?;
        for area in self.areas.within(range) {
            self.areas.insert(Area { huge, ..area });
        }
        Ok(())
    }

    /// Moves the pages of `from` under `to`, an area with none, without copying them.
    pub fn move_pages(&mut self, from: Range<u64>, to: u64) -> Answer<()> {
        if from.start % HUGE_PAGE != to % HUGE_PAGE {
            for (address, _) in self.tables.leaves(from.clone()).iter().filter(|(_, leaf)| leaf.bytes == HUGE_PAGE) {
                let split = self.tables.split(*address);
                self.needs_memory(split)?;
            }
        }
        let leaves = self.leaves_to_change(from.clone())?;
        self.tables.clear(from.clone());
        for (address, leaf) in leaves {
            let mapped = self.tables.map(to + (address - from.start), leaf);
            self.needs_memory(mapped)?;
        }
        Ok(())
    }

    /// The leaves of `range`, none of which then reaches outside it.
    fn leaves_to_change(&mut self, range: Range<u64>) -> Answer<Vec<(u64, Leaf)>> {
        for edge in [range.start, range.end].into_iter().filter(|edge| edge % HUGE_PAGE != 0) {
            let split = self.tables.split(edge);
            self.needs_memory(split)?;
        }
        let leaves = self.tables.leaves(range);
        if let (Some((first, _)), Some((last, leaf))) = (leaves.first(), leaves.last()) {
            self.stale.push(*first..last + leaf.bytes);
        }
        Ok(leaves)
    }

    fn needs_memory(&mut self, outcome: Option<()>) -> Answer<()> {
        self.exhausted |= outcome.is_none();
        outcome.ok_or(ENOMEM)
    }

    /// The physical address of `address`, which is paged in if need be.
    pub fn touch(&mut self, address: u64, touch: Touch) -> Result<u64, Fault> {
        let address = untagged(address);
        if address >= ADDRESS_LIMIT {
            return Err(Fault::Unmapped);
        }
        let leaf = match self.tables.find(address) {
            Some(leaf) if leaf.protection.allows(touch) => leaf,
            present => {
                let area = self.areas.find(address).ok_or(Fault::Unmapped)?.clone();
                if !area.protection.allows(touch) {
                    return Err(Fault::Forbidden);
                }
                let page = address & !(PAGE - 1);
                self.stale.extend(present.map(|_| page..page + PAGE));
                let leaf = self.page_in(&area, page, touch);
                self.exhausted |= leaf == Err(Fault::OutOfMemory);
                if leaf.is_ok() && touch != Touch::Write && matches!(area.backing, Backing::File { .. }) {
                    self.fault_around(&area, page);
                }
                self.peak_bytes = self.peak_bytes.max(self.used_bytes());
                leaf?
            }
        };
        Ok(leaf.frame + address % leaf.bytes)
    }

    fn fault_around(&mut self, area: &Area, page: u64) {
        let window = page & !(FAULT_AROUND - 1);
        for other in (window.max(area.start)..area.end.min(window + FAULT_AROUND)).step_by(PAGE as usize) {
            if !self.is_resident(other) && self.page_in(area, other, Touch::Read).is_err() {
                break;
            }
        }
    }

    fn page_in(&mut self, area: &Area, page: u64, touch: Touch) -> Result<Leaf, Fault> {
        let small = |frame| Leaf { frame, bytes: PAGE, protection: area.protection };
        let leaf = match &area.backing {
            Backing::File { file, offset } => {
                let offset = offset.wrapping_add(page - area.start);
                small(if area.shared {
                    self.shared.acquire(&mut self.tables, file, offset)?
                } else {
                    let frame = shared::read_page(&mut self.tables, file, offset)?;
                    self.shared.copy_out(&mut self.tables, file, offset, frame);
                    frame
                })
            }
            Backing::Anonymous(_) => match self.huge_frame(area, page) {
                Some(frame) => Leaf { bytes: HUGE_PAGE, ..small(frame) },
                None if touch == Touch::Read => {
                    Leaf { protection: Protection { write: false, ..area.protection }, ..small(self.zero_frame) }
                }
                None => small(self.tables.zeroed(PAGE).ok_or(Fault::OutOfMemory)?),
            },
        };
        self.tables.map(page, leaf).ok_or(Fault::OutOfMemory)?;
        Ok(leaf)
    }

    fn huge_frame(&mut self, area: &Area, page: u64) -> Option<u64> {
        let block = page & !(HUGE_PAGE - 1);
        let fits = area.huge && area.start <= block && block + HUGE_PAGE <= area.end;
        if fits && self.tables.has_room_for_block(block) { self.tables.zeroed(HUGE_PAGE) } else { None }
    }
}

#[cfg(test)]
mod tests;
