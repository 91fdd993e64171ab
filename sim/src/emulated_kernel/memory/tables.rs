//! Stage 1 page tables in guest RAM, as Debian's kernel lays them out: 4 KiB granule, 48 bits, four levels.

use super::frames::FrameAllocator;
use super::{HUGE_PAGE, Protection};
use crate::checkpoint::{stored, stored_as};
use pmusim_isa::{PAGE_BYTES, Ram};
use std::ops::Range;

const VALID: u64 = 1;
/// Set in a table descriptor and in a page's; clear in a block's.
const NOT_BLOCK: u64 = 1 << 1;
const USER: u64 = 1 << 6;
const READ_ONLY: u64 = 1 << 7;
const INNER_SHAREABLE: u64 = 3 << 8;
const ACCESSED: u64 = 1 << 10;
const NOT_GLOBAL: u64 = 1 << 11;
const KERNEL_NEVER_EXECUTES: u64 = 1 << 53;
const USER_NEVER_EXECUTES: u64 = 1 << 54;
const ADDRESS: u64 = 0xffff_ffff_f000;
const ENTRIES: u64 = 512;

static ZEROS: [u8; PAGE_BYTES as usize] = [0; PAGE_BYTES as usize];

/// A page or a 2 MiB block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TableLeaf {
    pub frame: u64,
    pub bytes: u64,
    pub protection: Protection,
}

impl TableLeaf {
    fn decode(descriptor: u64, level: u32) -> TableLeaf {
        let read = descriptor & USER != 0;
        let protection =
            Protection { read, write: descriptor & READ_ONLY == 0, execute: descriptor & USER_NEVER_EXECUTES == 0 };
        TableLeaf { frame: descriptor & ADDRESS, bytes: span(level), protection }
    }

    fn encode(self) -> u64 {
        let flag = |condition: bool, bit: u64| if condition { bit } else { 0 };
        self.frame
            | (VALID | INNER_SHAREABLE | ACCESSED | NOT_GLOBAL | KERNEL_NEVER_EXECUTES)
            | flag(self.bytes == PAGE_BYTES, NOT_BLOCK)
            | flag(self.protection.read, USER)
            | flag(!self.protection.write, READ_ONLY)
            | flag(!self.protection.execute, USER_NEVER_EXECUTES)
    }
}

/// The bytes that one descriptor covers.
const fn span(level: u32) -> u64 {
    PAGE_BYTES << (9 * (3 - level))
}

const fn slot(table: u64, address: u64, level: u32) -> u64 {
    table + address / span(level) % ENTRIES * 8
}

const fn is_table(descriptor: u64, level: u32) -> bool {
    level < 3 && descriptor & NOT_BLOCK != 0
}

/// Every method that returns `None` for want of a frame has left the tables consistent.
pub struct PageTables {
    ram: Option<Ram>,
    pub frames: FrameAllocator,
    root: u64,
}

stored_as!(struct PageTables => stored::PageTables { frames, root } transient { ram });

impl PageTables {
    pub fn new(ram: Ram, frames: FrameAllocator) -> Option<PageTables> {
        let mut tables = PageTables { ram: Some(ram), frames, root: 0 };
        tables.root = tables.zeroed(PAGE_BYTES)?;
        Some(tables)
    }

    pub fn attach(&mut self, ram: Ram) {
        self.ram = Some(ram);
    }

    pub fn root(&self) -> u64 {
        self.root
    }

    pub fn read(&self, physical: u64, bytes: &mut [u8]) {
        self.ram.as_ref().and_then(|ram| ram.read(physical, bytes));
    }

    pub fn write(&mut self, physical: u64, bytes: &[u8]) {
        self.ram.as_mut().and_then(|ram| ram.write(physical, bytes));
    }

    /// A new page or huge page.
    pub fn zeroed(&mut self, bytes: u64) -> Option<u64> {
        let frame = if bytes == HUGE_PAGE { self.frames.take_huge() } else { self.frames.take_small() }?;
        for page in 0..bytes / PAGE_BYTES {
            // Writing zeros over zeros would make the host spend memory on all of a huge page.
            let mut old = ZEROS;
            self.read(frame + page * PAGE_BYTES, &mut old);
            if old != ZEROS {
                self.write(frame + page * PAGE_BYTES, &ZEROS);
            }
        }
        Some(frame)
    }

    pub fn copy_page(&mut self, from: u64, to: u64) {
        let mut bytes = ZEROS;
        self.read(from, &mut bytes);
        self.write(to, &bytes);
    }

    fn load(&self, slot: u64) -> u64 {
        let mut bytes = [0; 8];
        self.read(slot, &mut bytes);
        u64::from_le_bytes(bytes)
    }

    fn store(&mut self, slot: u64, descriptor: u64) {
        self.write(slot, &descriptor.to_le_bytes());
    }

    /// The descriptor at which the walk for `address` ends, and its level.
    fn walk(&self, address: u64) -> (u64, u32) {
        let (mut table, mut level) = (self.root, 0);
        loop {
            let descriptor = self.load(slot(table, address, level));
            if !is_table(descriptor, level) {
                return (descriptor, level);
            }
            (table, level) = (descriptor & ADDRESS, level + 1);
        }
    }

    pub fn find(&self, address: u64) -> Option<TableLeaf> {
        let (descriptor, level) = self.walk(address);
        (descriptor & VALID != 0).then(|| TableLeaf::decode(descriptor, level))
    }

    /// Nothing is mapped in the 2 MiB around `address`.
    pub fn has_room_for_block(&self, address: u64) -> bool {
        matches!(self.walk(address), (0, 0..3))
    }

    /// Sets a leaf where there is none, or one of the same size.
    pub fn map(&mut self, address: u64, leaf: TableLeaf) -> Option<()> {
        let last = if leaf.bytes == PAGE_BYTES { 3 } else { 2 };
        let mut table = self.root;
        for level in 0..last {
            let slot = slot(table, address, level);
            if self.load(slot) & VALID == 0 {
                let next = self.zeroed(PAGE_BYTES)?;
                self.store(slot, next | VALID | NOT_BLOCK);
            }
            table = self.load(slot) & ADDRESS;
        }
        self.store(slot(table, address, last), leaf.encode());
        Some(())
    }

    /// Replaces the block that holds `address` with the `page` for each offset in it.
    pub fn split(&mut self, address: u64, page: impl Fn(u64) -> TableLeaf) -> Option<()> {
        let pages = self.zeroed(PAGE_BYTES)?;
        for index in 0..ENTRIES {
            self.store(pages + index * 8, page(index * PAGE_BYTES).encode());
        }
        let table = (0..2).fold(self.root, |table, level| self.load(slot(table, address, level)) & ADDRESS);
        self.store(slot(table, address, 2), pages | VALID | NOT_BLOCK);
        Some(())
    }

    /// The leaves that overlap `range`, with their addresses, in time that depends only on how many there are.
    pub fn leaves(&self, range: Range<u64>) -> Vec<(u64, TableLeaf)> {
        let mut leaves = Vec::new();
        let mut address = range.start;
        while address < range.end {
            let (descriptor, level) = self.walk(address);
            address &= !(span(level) - 1);
            if descriptor & VALID != 0 {
                leaves.push((address, TableLeaf::decode(descriptor, level)));
            }
            address += span(level);
        }
        leaves
    }

    /// Forgets the leaves that overlap `range`, but not their frames, and frees the tables that this empties.
    pub fn clear(&mut self, range: Range<u64>) {
        self.clear_in(self.root, 0, range);
    }

    fn clear_in(&mut self, table: u64, level: u32, range: Range<u64>) {
        let mut address = range.start;
        while address < range.end {
            let end = range.end.min((address | (span(level) - 1)) + 1);
            let slot = slot(table, address, level);
            let descriptor = self.load(slot);
            if is_table(descriptor, level) {
                self.clear_in(descriptor & ADDRESS, level + 1, address..end);
                let mut entries = ZEROS;
                self.read(descriptor & ADDRESS, &mut entries);
                if entries == ZEROS {
                    self.store(slot, 0);
                    self.frames.release(descriptor & ADDRESS, PAGE_BYTES);
                }
            } else if descriptor != 0 {
                self.store(slot, 0);
            }
            address = end;
        }
    }
}
