//! The auxiliary block's UART. It sends and receives whether or not it has been enabled.

use super::CORE_CLOCK_HZ;
use crate::checkpoint::{stored, stored_as};
use crate::devices::ClockChange;
use crate::devices::peripheral::{Peripheral, PlainRegisters, World};
use crate::devices::serial::Serial;
use crate::devices::transmitter::{LOADERS_BAUD, LineSettings};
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
const DIVISOR: u64 = 0x68;
const SETTINGS: PlainRegisters<6> = PlainRegisters([LINE_CONTROL, ENABLES, 0x50, 0x5c, 0x60, DIVISOR]);

const RECEIVED: u32 = 1;
const TRANSMITTED: u32 = 2;
/// Written to the interrupt identity register.
const EMPTY_TRANSMIT_FIFO: u32 = 4;
// In the line control register.
const EIGHT_BITS: u32 = 3;
/// The first two registers are the divisor's bytes.
const DIVISOR_ACCESS: u32 = 0x80;

const FIFO_BYTES: usize = 8;
const SAMPLES_A_BIT: u64 = 8;

pub struct MiniUart {
    serial: Serial,
    enabled_interrupts: u32,
    settings: [u32; 6],
}

stored_as!(struct MiniUart => stored::MiniUart { serial, enabled_interrupts, settings } then MiniUart::check);

impl MiniUart {
    pub fn new(is_paced: bool) -> MiniUart {
        let mut uart = MiniUart { serial: Serial::new(is_paced), enabled_interrupts: 0, settings: [0; 6] };
        uart.set(LINE_CONTROL, EIGHT_BITS);
        uart.set(DIVISOR, (CORE_CLOCK_HZ / SAMPLES_A_BIT / LOADERS_BAUD - 1) as u32);
        uart
    }

    fn setting(&self, offset: u64) -> u32 {
        SETTINGS.get(&self.settings, offset)
    }

    fn set(&mut self, offset: u64, value: u32) {
        SETTINGS.set(&mut self.settings, offset, value);
    }

    /// If `offset` now leads to a byte of the divisor, that byte's first bit.
    fn divisor_byte(&self, offset: u64) -> Option<u64> {
        let is_open = self.setting(LINE_CONTROL) & DIVISOR_ACCESS != 0;
        (is_open && matches!(offset, DATA | INTERRUPT_ENABLE)).then(|| 2 * (offset - DATA))
    }

    fn line(&self) -> LineSettings {
        LineSettings {
            clock_hz: CORE_CLOCK_HZ,
            divisor: SAMPLES_A_BIT * (u64::from(self.setting(DIVISOR) as u16) + 1),
            bits: 9 + u64::from(self.setting(LINE_CONTROL) & 1),
            fifo_bytes: FIFO_BYTES,
        }
    }

    fn interrupts(&self) -> u32 {
        let is_empty = self.serial.transmitter.waiting() == 0;
        self.enabled_interrupts & ((u32::from(is_empty) * TRANSMITTED) | (u32::from(self.serial.has_byte()) * RECEIVED))
    }

    fn status(&mut self, offset: u64, world: &mut World) -> u32 {
        let received = u32::from(self.serial.poll(world));
        let transmitter = &self.serial.transmitter;
        let (full, idle) = (u32::from(transmitter.is_full(self.line())), u32::from(!transmitter.is_busy()));
        let (room, waiting, receiver_idle) = (full ^ 1, transmitter.waiting() as u32, 1);
        if offset == LINE_STATUS {
            return received | room << 5 | idle << 6;
        }
        let flags = received | room << 1 | receiver_idle << 2 | idle << 3 | full << 5;
        flags | u32::from(waiting == 0) << 8 | idle << 9 | received << 16 | waiting << 24
    }

    fn check(&self) -> Result<()> {
        ensure!(self.enabled_interrupts <= RECEIVED | TRANSMITTED, "the mini UART has no such interrupt");
        Ok(())
    }
}

impl Peripheral for MiniUart {
    fn read(&mut self, offset: u64, world: &mut World) -> u32 {
        match offset {
            _ if let Some(bit) = self.divisor_byte(offset) => self.setting(DIVISOR) >> bit & 0xff,
            PENDING => self.lines(),
            DATA => self.serial.receive(world),
            INTERRUPT_ENABLE => self.enabled_interrupts,
            INTERRUPT_IDENTITY => 0xc0 | [1, 4, 2, 4][self.interrupts() as usize],
            LINE_STATUS | EXTRA_STATUS => self.status(offset, world),
            _ => self.setting(offset),
        }
    }

    fn is_polled(&self, offset: u64) -> bool {
        matches!(offset, LINE_STATUS | EXTRA_STATUS)
    }

    fn write(&mut self, offset: u64, value: u32, world: &mut World) {
        match offset {
            _ if let Some(bit) = self.divisor_byte(offset) => {
                self.set(DIVISOR, self.setting(DIVISOR) & !(0xff << bit) | (value & 0xff) << bit);
            }
            DATA => self.serial.send(value, self.line(), world),
            INTERRUPT_ENABLE => self.enabled_interrupts = value & (RECEIVED | TRANSMITTED),
            INTERRUPT_IDENTITY if value & EMPTY_TRANSMIT_FIFO != 0 => self.serial.transmitter.empty_fifo(),
            _ => self.set(offset, value),
        }
    }

    fn catch_up(&mut self, world: &mut World) {
        self.serial.transmitter.catch_up(world);
        if self.enabled_interrupts & RECEIVED != 0 {
            self.serial.listen(world);
        }
    }

    fn change_clock(&mut self, change: ClockChange) {
        self.serial.change_clock(change);
    }

    fn deadline(&self, _: u32, world: &World) -> Option<Cycle> {
        let arrival = self.serial.deadline(world).filter(|_| self.enabled_interrupts & RECEIVED != 0);
        let emptied = self.serial.transmitter.falls_to(0).filter(|_| self.enabled_interrupts & TRANSMITTED != 0);
        arrival.into_iter().chain(emptied).min()
    }

    fn lines(&self) -> u32 {
        (self.interrupts() != 0).into()
    }
}
