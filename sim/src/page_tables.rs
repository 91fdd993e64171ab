//! Builds stage 1 translation tables with a 4 KiB granule and four levels.

use pmusim_isa::PAGE_BYTES;

pub const VALID: u64 = 1;
/// Set in a table descriptor and in a page's; clear in a block's.
const NOT_BLOCK: u64 = 1 << 1;
pub const SECOND_ATTRIBUTE: u64 = 1 << 2;
pub const USER: u64 = 1 << 6;
pub const READ_ONLY: u64 = 1 << 7;
pub const INNER_SHAREABLE: u64 = 3 << 8;
const ACCESSED: u64 = 1 << 10;
pub const NOT_GLOBAL: u64 = 1 << 11;
pub const KERNEL_NEVER_EXECUTES: u64 = 1 << 53;
pub const USER_NEVER_EXECUTES: u64 = 1 << 54;
pub const ADDRESS: u64 = 0xffff_ffff_f000;

pub const ENTRIES: u64 = 512;
pub const DESCRIPTOR_BYTES: u64 = 8;
pub const PAGE_LEVEL: u32 = 3;

/// The bytes that one descriptor covers.
pub const fn bytes_at_level(level: u32) -> u64 {
    PAGE_BYTES << (ENTRIES.ilog2() * (PAGE_LEVEL - level))
}

/// Where in `table` the descriptor for `address` lies.
pub const fn slot(table: u64, address: u64, level: u32) -> u64 {
    table + address / bytes_at_level(level) % ENTRIES * DESCRIPTOR_BYTES
}

pub const fn is_table(descriptor: u64, level: u32) -> bool {
    level < PAGE_LEVEL && descriptor & NOT_BLOCK != 0
}

pub const fn table_descriptor(table: u64) -> u64 {
    table | VALID | NOT_BLOCK
}

pub const fn leaf_descriptor(frame: u64, level: u32, attributes: u64) -> u64 {
    frame | VALID | ACCESSED | attributes | if level == PAGE_LEVEL { NOT_BLOCK } else { 0 }
}

/// Physical memory that holds tables.
pub trait TableMemory {
    fn root(&self) -> u64;

    fn load(&self, slot: u64) -> u64;

    fn store(&mut self, slot: u64, descriptor: u64);

    /// An empty one, if there is room.
    fn new_table(&mut self) -> Option<u64>;

    /// Sets the descriptor of `address` at a level, and makes the tables that lead to it. No block may lie on the way.
    fn place(&mut self, address: u64, level: u32, descriptor: u64) -> Option<()> {
        let mut table = self.root();
        for level in 0..level {
            let slot = slot(table, address, level);
            if self.load(slot) & VALID == 0 {
                let next = self.new_table()?;
                self.store(slot, table_descriptor(next));
            }
            table = self.load(slot) & ADDRESS;
        }
        self.store(slot(table, address, level), descriptor);
        Some(())
    }
}
