//! Cadence's UART. It sends and receives whether or not it has been enabled, since a loader would have done so.

use crate::checkpoint::{stored, stored_as};
use crate::devices::peripheral::{Peripheral, World};
use crate::devices::serial::Serial;
use pmusim_model::Cycle;

const CONTROL: u64 = 0x00;
const INTERRUPT_ENABLE: u64 = 0x08;
const INTERRUPT_DISABLE: u64 = 0x0c;
const INTERRUPT_MASK: u64 = 0x10;
const INTERRUPT_STATUS: u64 = 0x14;
const RECEIVE_TRIGGER: u64 = 0x20;
const STATUS: u64 = 0x2c;
const DATA: u64 = 0x30;

/// The control register's resets and its timeout restart, which finish at once.
const SELF_CLEARING: u32 = 0x43;

// The same bits in the status and the interrupt registers.
const RECEIVE_TRIGGERED: u32 = 1 << 0;
const RECEIVE_EMPTY: u32 = 1 << 1;
const TRANSMIT_EMPTY: u32 = 1 << 3;
const TIMEOUT: u32 = 1 << 8;

pub struct CadenceUart {
    serial: Serial,
    /// By offset, for those that only hold their value.
    settings: [u32; 19],
    mask: u32,
    events: u32,
}

stored_as!(struct CadenceUart => stored::CadenceUart { serial, settings, mask, events });

impl CadenceUart {
    pub fn new() -> CadenceUart {
        let mut settings = [0; 19];
        for (offset, value) in [(CONTROL, 0x114), (0x18, 0x28b), (RECEIVE_TRIGGER, 0x20), (0x34, 0xf), (0x44, 0x20)] {
            settings[offset as usize / 4] = value;
        }
        CadenceUart { serial: Serial::default(), settings, mask: 0, events: 0 }
    }

    fn status(&self) -> u32 {
        TRANSMIT_EMPTY
            | match self.serial.has_byte() {
                false => RECEIVE_EMPTY,
                true => (self.settings[RECEIVE_TRIGGER as usize / 4] == 1).into(),
            }
    }

    fn is_listening(&self) -> bool {
        self.mask & (RECEIVE_TRIGGERED | TIMEOUT) != 0
    }
}

impl Peripheral for CadenceUart {
    fn read(&mut self, offset: u64, world: &mut World) -> u32 {
        match offset {
            INTERRUPT_MASK => self.mask,
            INTERRUPT_STATUS => self.events,
            STATUS => {
                self.serial.poll(world);
                self.status()
            }
            DATA => self.serial.receive(world),
            _ => self.settings.get(offset as usize / 4).copied().unwrap_or(0),
        }
    }

    fn write(&mut self, offset: u64, value: u32, world: &mut World) {
        match offset {
            CONTROL => self.settings[0] = value & 0x1ff & !SELF_CLEARING,
            INTERRUPT_ENABLE => self.mask |= value & 0x3fff,
            INTERRUPT_DISABLE => self.mask &= !value,
            INTERRUPT_STATUS => self.events &= !value,
            DATA => {
                self.serial.send(value, world);
                self.events |= TRANSMIT_EMPTY;
            }
            _ => self.settings.get_mut(offset as usize / 4).into_iter().for_each(|setting| *setting = value),
        }
    }

    fn catch_up(&mut self, world: &mut World) {
        if self.is_listening() && self.serial.listen(world) {
            self.events |= TIMEOUT | self.status() & RECEIVE_TRIGGERED;
        }
    }

    fn deadline(&self, _: u32, world: &World) -> Option<Cycle> {
        self.serial.deadline(world).filter(|_| self.is_listening())
    }

    fn lines(&self) -> u32 {
        (self.events & self.mask != 0).into()
    }
}
