//! Arm's PL061, with nothing attached to its eight pins: an output reads as it is driven, and an input as 0.

use crate::checkpoint::{stored, stored_as};
use crate::devices::peripheral::{Peripheral, PlainRegisters, World, prime_cell_identity};

/// Below this, bits 2 to 9 of the address choose which pins are read or written.
const DIRECTION: u64 = 0x400;
const LEVEL_SENSITIVE: u64 = 0x404;
const BOTH_EDGES: u64 = 0x408;
const ACTIVE_HIGH: u64 = 0x40c;
const MASK: u64 = 0x410;
const RAW_STATUS: u64 = 0x414;
const MASKED_STATUS: u64 = 0x418;
const ALTERNATE_FUNCTION: u64 = 0x420;
const SETTINGS: PlainRegisters<6> =
    PlainRegisters([DIRECTION, LEVEL_SENSITIVE, BOTH_EDGES, ACTIVE_HIGH, MASK, ALTERNATE_FUNCTION]);

#[derive(Default)]
pub struct Pl061 {
    driven: u32,
    settings: [u32; 6],
}

stored_as!(struct Pl061 => stored::Pl061 { driven, settings });

impl Pl061 {
    fn setting(&self, offset: u64) -> u32 {
        SETTINGS.get(&self.settings, offset)
    }

    /// An input never has an edge, but it is always low.
    fn status(&self) -> u32 {
        !self.setting(DIRECTION) & self.setting(LEVEL_SENSITIVE) & !self.setting(ACTIVE_HIGH)
    }
}

impl Peripheral for Pl061 {
    fn read(&mut self, offset: u64, _: &mut World) -> u32 {
        match offset {
            ..DIRECTION => self.driven & self.setting(DIRECTION) & (offset >> 2) as u32,
            RAW_STATUS => self.status(),
            MASKED_STATUS => self.status() & self.setting(MASK),
            _ if SETTINGS.0.contains(&offset) => self.setting(offset),
            _ => prime_cell_identity(0x61, 0x04, offset),
        }
    }

    fn write(&mut self, offset: u64, value: u32, _: &mut World) {
        if offset < DIRECTION {
            let pins = (offset >> 2) as u32 & self.setting(DIRECTION);
            self.driven = self.driven & !pins | value & pins;
        } else {
            SETTINGS.set(&mut self.settings, offset, value & 0xff);
        }
    }

    fn lines(&self) -> u32 {
        (self.status() & self.setting(MASK) != 0).into()
    }
}
