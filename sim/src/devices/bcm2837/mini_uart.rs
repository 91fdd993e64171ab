//! The auxiliary block's UART.

use crate::checkpoint::{stored, stored_as};
use crate::devices::peripheral::{Peripheral, World};
use crate::devices::serial::Serial;
use anyhow::{Result, ensure};
use pmusim_model::Cycle;

const PENDING: u64 = 0x00;
const ENABLES: u64 = 0x04;
const DATA: u64 = 0x40;
const INTERRUPT_ENABLE: u64 = 0x44;
const INTERRUPT_IDENTITY: u64 = 0x48;
const LINE_CONTROL: u64 = 0x4c;
const LINE_STATUS: u64 = 0x54;
const EXTRA_STATUS: u64 = 0x64;
/// Registers that only hold their value.
const SETTINGS: [u64; 6] = [LINE_CONTROL, ENABLES, 0x50, 0x5c, 0x60, 0x68];

const RECEIVED: u32 = 1;
const TRANSMITTED: u32 = 2;
/// In the line control register: the first two registers are the baud rate's bytes.
const DIVISOR_ACCESS: u32 = 0x80;

#[derive(Default)]
pub struct MiniUart {
    serial: Serial,
    enabled_interrupts: u32,
    settings: [u32; 6],
}

stored_as!(struct MiniUart => stored::MiniUart { serial, enabled_interrupts, settings } then MiniUart::check);

fn setting(offset: u64) -> Option<usize> {
    SETTINGS.iter().position(|register| *register == offset)
}

impl MiniUart {
    fn interrupts(&self) -> u32 {
        self.enabled_interrupts & (TRANSMITTED | u32::from(self.serial.has_byte()))
    }

    fn check(&self) -> Result<()> {
        ensure!(self.enabled_interrupts <= RECEIVED | TRANSMITTED, "the mini UART has no such interrupt");
        Ok(())
    }
}

impl Peripheral for MiniUart {
    fn read(&mut self, offset: u64, world: &mut World) -> u32 {
        match offset {
            PENDING => self.lines(),
            DATA => self.serial.receive(world),
            INTERRUPT_ENABLE => self.enabled_interrupts,
            INTERRUPT_IDENTITY => 0xc0 | [1, 4, 2, 4][self.interrupts() as usize],
            LINE_STATUS => 0x60 | u32::from(self.serial.poll(world)),
            EXTRA_STATUS => 0x30e | (u32::from(self.serial.poll(world)) * 0x1_0001),
            _ => setting(offset).map_or(0, |index| self.settings[index]),
        }
    }

    fn write(&mut self, offset: u64, value: u32, world: &mut World) {
        match offset {
            DATA | INTERRUPT_ENABLE if self.settings[0] & DIVISOR_ACCESS != 0 => {}
            DATA => self.serial.send(value, world),
            INTERRUPT_ENABLE => self.enabled_interrupts = value & (RECEIVED | TRANSMITTED),
            _ => setting(offset).into_iter().for_each(|index| self.settings[index] = value),
        }
    }

    fn catch_up(&mut self, world: &mut World) {
        if self.enabled_interrupts & RECEIVED != 0 {
            self.serial.listen(world);
        }
    }

    fn deadline(&self, _: u32, world: &World) -> Option<Cycle> {
        self.serial.deadline(world).filter(|_| self.enabled_interrupts & RECEIVED != 0)
    }

    fn lines(&self) -> u32 {
        (self.interrupts() != 0).into()
    }
}
