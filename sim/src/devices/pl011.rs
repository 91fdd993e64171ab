//! Arm's PL011 UART.

use super::peripheral::{Peripheral, World};
use super::serial::Serial;
use crate::checkpoint::{stored, stored_as};
use pmusim_model::Cycle;

const DATA: u64 = 0x00;
const FLAGS: u64 = 0x18;
/// From ILPR to IFLS, registers that only hold their value.
const SETTINGS: std::ops::Range<u64> = 0x20..0x38;
const MASK: u64 = 0x38;
const RAW_STATUS: u64 = 0x3c;
const MASKED_STATUS: u64 = 0x40;
const CLEAR: u64 = 0x44;
const IDENTIFICATION: u64 = 0xfe0;

const RECEIVE_EMPTY: u32 = 1 << 4;
const TRANSMIT_EMPTY: u32 = 1 << 7;

/// The receive interrupt and its timeout, either of which a driver may wait for.
const RECEIVED: u32 = 1 << 4 | 1 << 6;
const TRANSMITTED: u32 = 1 << 5;

pub struct Pl011 {
    serial: Serial,
    settings: [u16; 6],
    mask: u32,
    transmitted: bool,
    receive_cleared: bool,
}

stored_as!(struct Pl011 => stored::Pl011 { serial, settings, mask, transmitted, receive_cleared });

impl Pl011 {
    pub fn new() -> Pl011 {
        let settings = [0, 0, 0, 0, 0x300, 0x12];
        Pl011 { serial: Serial::default(), settings, mask: 0, transmitted: false, receive_cleared: false }
    }

    fn status(&self) -> u32 {
        let received = self.serial.has_byte() && !self.receive_cleared;
        (u32::from(received) * RECEIVED) | (u32::from(self.transmitted) * TRANSMITTED)
    }
}

impl Peripheral for Pl011 {
    fn read(&mut self, offset: u64, world: &mut World) -> u32 {
        match offset {
            DATA => {
                self.receive_cleared = false;
                self.serial.receive(world)
            }
            FLAGS if self.serial.poll(world) => TRANSMIT_EMPTY,
            FLAGS => TRANSMIT_EMPTY | RECEIVE_EMPTY,
            _ if SETTINGS.contains(&offset) => self.settings[(offset - SETTINGS.start) as usize / 4].into(),
            MASK => self.mask,
            RAW_STATUS => self.status(),
            MASKED_STATUS => self.status() & self.mask,
            IDENTIFICATION.. => [0x11, 0x10, 0x14, 0, 0x0d, 0xf0, 0x05, 0xb1][(offset - IDENTIFICATION) as usize / 4],
            _ => 0,
        }
    }

    fn write(&mut self, offset: u64, value: u32, world: &mut World) {
        match offset {
            DATA => {
                self.serial.send(value, world);
                self.transmitted = true;
            }
            _ if SETTINGS.contains(&offset) => self.settings[(offset - SETTINGS.start) as usize / 4] = value as u16,
            MASK => self.mask = value & 0x7ff,
            CLEAR => {
                self.transmitted &= value & TRANSMITTED == 0;
                self.receive_cleared |= value & RECEIVED != 0 && self.serial.has_byte();
            }
            _ => {}
        }
    }

    fn catch_up(&mut self, world: &mut World) {
        if self.mask & RECEIVED != 0 {
            self.serial.listen(world);
        }
    }

    fn deadline(&self, _: u32, world: &World) -> Option<Cycle> {
        self.serial.deadline(world).filter(|_| self.mask & RECEIVED != 0)
    }

    fn lines(&self) -> u32 {
        (self.status() & self.mask != 0).into()
    }
}
