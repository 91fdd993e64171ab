//! A standard SD host controller with no card: every command that expects a response times out at once.

use super::peripheral::{Peripheral, PlainRegisters, World};
use crate::checkpoint::{stored, stored_as};

const COMMAND: u64 = 0x0c;
const PRESENT_STATE: u64 = 0x24;
const HOST_CONTROL: u64 = 0x28;
const CLOCK_AND_RESET: u64 = 0x2c;
const STATUS: u64 = 0x30;
const STATUS_ENABLE: u64 = 0x34;
const SIGNAL_ENABLE: u64 = 0x38;
const CAPABILITIES: u64 = 0x40;
const MORE_CAPABILITIES: u64 = 0x44;
const VERSION: u64 = 0xfc;
const SETTINGS: PlainRegisters<11> = PlainRegisters([
    0x00,
    0x04,
    0x08,
    COMMAND,
    HOST_CONTROL,
    CLOCK_AND_RESET,
    STATUS_ENABLE,
    SIGNAL_ENABLE,
    0x3c,
    0x58,
    0x5c,
]);

/// The byte of the command register whose writing sends the command.
const COMMAND_INDEX: u32 = 0xff << 24;
const RESPONSE_TYPE: u32 = 3 << 16;

/// The command and data lines are high, and the card detector is steady and sees nothing.
const EMPTY_SLOT: u32 = 0x01fa_0000;

const CLOCK_ON: u32 = 1 << 0;
const CLOCK_STABLE: u32 = 1 << 1;
const RESET_ALL: u32 = 1 << 24;
const RESET_COMMAND: u32 = 1 << 25;
const RESETS: u32 = 7 << 24;

const COMMAND_DONE: u32 = 1 << 0;
const ANY_ERROR: u32 = 1 << 15;
const COMMAND_TIMED_OUT: u32 = 1 << 16;

/// 3.00 of the specification, in the top half.
const VERSION_3: u32 = 0x2402 << 16;

pub struct Sdhci {
    capabilities: u64,
    settings: [u32; 11],
    status: u32,
}

stored_as!(struct Sdhci => stored::Sdhci { capabilities, settings, status });

impl Sdhci {
    // Capabilities, as QEMU reports them.
    pub const OF_PI: u64 = 0x0521_34b4;
    pub const OF_ZYNQ: u64 = 0x2807_37ec_6481;

    pub fn new(capabilities: u64) -> Sdhci {
        Sdhci { capabilities, settings: [0; 11], status: 0 }
    }

    fn setting(&self, offset: u64) -> u32 {
        SETTINGS.get(&self.settings, offset)
    }
}

impl Peripheral for Sdhci {
    fn read(&mut self, offset: u64, _: &mut World) -> u32 {
        match offset {
            PRESENT_STATE => EMPTY_SLOT,
            CLOCK_AND_RESET => {
                let control = self.setting(offset) & !(RESETS | CLOCK_STABLE);
                control | ((control & CLOCK_ON) * CLOCK_STABLE)
            }
            STATUS => self.status | (u32::from(self.status >= COMMAND_TIMED_OUT) * ANY_ERROR),
            CAPABILITIES => self.capabilities as u32,
            MORE_CAPABILITIES => (self.capabilities >> 32) as u32,
            VERSION => VERSION_3 | self.lines(),
            _ => self.setting(offset),
        }
    }

    fn write(&mut self, offset: u64, value: u32, world: &mut World) {
        self.write_lanes(offset, value, u32::MAX, world);
    }

    fn write_lanes(&mut self, offset: u64, value: u32, lanes: u32, _: &mut World) {
        let word = self.setting(offset) & !lanes | value;
        SETTINGS.set(&mut self.settings, offset, word);
        match offset {
            COMMAND if lanes & COMMAND_INDEX != 0 => {
                let outcome = if self.setting(COMMAND) & RESPONSE_TYPE == 0 { COMMAND_DONE } else { COMMAND_TIMED_OUT };
                self.status |= outcome & self.setting(STATUS_ENABLE);
            }
            CLOCK_AND_RESET if value & RESET_ALL != 0 => *self = Sdhci::new(self.capabilities),
            CLOCK_AND_RESET if value & RESET_COMMAND != 0 => self.status &= !COMMAND_DONE,
            STATUS => self.status &= !value,
            _ => {}
        }
    }

    fn lines(&self) -> u32 {
        (self.status != 0 && self.status & self.setting(SIGNAL_ENABLE) != 0).into()
    }
}
