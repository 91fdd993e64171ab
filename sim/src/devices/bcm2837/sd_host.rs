//! Broadcom's own SD controller with no card: every command that expects a response times out at once.

use crate::checkpoint::{stored, stored_as};
use crate::devices::peripheral::{Peripheral, PlainRegisters, World};

const COMMAND: u64 = 0x00;
const STATUS: u64 = 0x20;
const DEBUG: u64 = 0x34;
const CONFIGURATION: u64 = 0x38;
const SETTINGS: PlainRegisters<9> = PlainRegisters([COMMAND, 0x04, 0x08, 0x0c, 0x30, DEBUG, CONFIGURATION, 0x3c, 0x50]);

const NO_RESPONSE: u32 = 1 << 10;
const WAITS_WHILE_BUSY: u32 = 1 << 11;
const FAILED: u32 = 1 << 14;
const NEW: u32 = 1 << 15;

const TIMED_OUT: u32 = 1 << 6;
/// In the status, and as the interrupt's enable in the configuration.
const NO_LONGER_BUSY: u32 = 1 << 10;

/// The FIFO's thresholds. The rest of the debug register says that it is empty, and that nothing is going on.
const THRESHOLDS: u32 = 0x3ff << 9;

#[derive(Default)]
pub struct SdHost {
    settings: [u32; 9],
    status: u32,
}

stored_as!(struct SdHost => stored::SdHost { settings, status });

impl SdHost {
    /// Gives what the command register then holds.
    fn send(&mut self, command: u32) -> u32 {
        let enabled = SETTINGS.get(&self.settings, CONFIGURATION);
        if command & WAITS_WHILE_BUSY != 0 {
            self.status |= enabled & NO_LONGER_BUSY;
        }
        let fails = u32::from(command & NO_RESPONSE == 0);
        self.status |= fails * TIMED_OUT;
        command & !(NEW | FAILED) | (fails * FAILED)
    }
}

impl Peripheral for SdHost {
    fn read(&mut self, offset: u64, _: &mut World) -> u32 {
        if offset == STATUS { self.status } else { SETTINGS.get(&self.settings, offset) }
    }

    fn write(&mut self, offset: u64, mut value: u32, _: &mut World) {
        match offset {
            COMMAND if value & NEW != 0 => value = self.send(value),
            STATUS => self.status &= !value,
            DEBUG => value &= THRESHOLDS,
            _ => {}
        }
        SETTINGS.set(&mut self.settings, offset, value);
    }

    fn lines(&self) -> u32 {
        (self.status & NO_LONGER_BUSY != 0).into()
    }
}
