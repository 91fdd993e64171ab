//! The board's banks of flash, which are memory to read and a device to write.

use super::{Board, Device, Region};
use pmusim_notation::units::Size;
use std::ops::Range;

/// What one erase clears.
pub const FLASH_BLOCK: Size = Size::kib(256);

impl Board {
    pub fn flash_banks(&self) -> impl Iterator<Item = Range<u64>> {
        self.flash.values().map(Region::range)
    }

    /// RAM, and then flash.
    pub fn all_memory(&self) -> impl Iterator<Item = Range<u64>> {
        self.memory.values().map(Region::range).chain(self.flash_banks())
    }

    /// Whether one bank holds all of `range`.
    pub fn holds_in_flash(&self, range: &Range<u64>) -> bool {
        self.flash_banks().any(|bank| bank.start <= range.start && range.end <= bank.end)
    }

    /// A board that extends a built-in one may put something else where that has flash, without removing it first.
    pub(super) fn drop_covered_flash(&mut self, is_built_in: impl Fn(&str) -> bool) {
        let mut others = Vec::from_iter(self.memory.values().map(Region::range));
        others.extend(self.devices.values().flat_map(Device::windows));
        others.extend(self.stubs.values().map(|stub| stub.base.span(stub.size.0)));
        others.extend(self.periodic_interrupts.values().filter_map(|source| Some(source.acknowledge?.span(4))));
        let is_covered = |bank: Range<u64>| others.iter().any(|other| other.start < bank.end && bank.start < other.end);
        self.flash.retain(|name, bank| !(is_covered(bank.range()) && is_built_in(name)));
    }
}
