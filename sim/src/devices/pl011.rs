//! Arm's PL011 UART. It sends and receives whether or not it has been enabled.

use super::ClockChange;
use super::peripheral::{Peripheral, World, prime_cell_identity};
use super::serial::Serial;
use super::transmitter::{LOADERS_BAUD, LineSettings};
use crate::checkpoint::{stored, stored_as};
use pmusim_model::Cycle;

const DATA: u64 = 0x00;
const FLAGS: u64 = 0x18;
/// From ILPR to IFLS, registers that read as they were written.
const SETTINGS: std::ops::Range<u64> = 0x20..0x38;
const WHOLE_DIVISOR: u64 = 0x24;
const FRACTIONAL_DIVISOR: u64 = 0x28;
const LINE_CONTROL: u64 = 0x2c;
const FIFO_LEVELS: u64 = 0x34;
const MASK: u64 = 0x38;
const RAW_STATUS: u64 = 0x3c;
const MASKED_STATUS: u64 = 0x40;
const CLEAR: u64 = 0x44;

const BUSY: u32 = 1 << 3;
const RECEIVE_EMPTY: u32 = 1 << 4;
const TRANSMIT_FULL: u32 = 1 << 5;
const TRANSMIT_EMPTY: u32 = 1 << 7;

// In the line control register.
const PARITY: u64 = 1 << 1;
const TWO_STOP_BITS: u64 = 1 << 3;
const FIFOS_ON: u64 = 1 << 4;
const EIGHT_BITS: u64 = 3 << 5;

/// The receive interrupt and its timeout, either of which a driver may wait for.
const RECEIVED: u32 = 1 << 4 | 1 << 6;
const TRANSMITTED: u32 = 1 << 5;

const FIFO_BYTES: usize = 16;
/// The divisor counts in 64ths, and a bit lasts 16 times that.
const DIVISOR_STEPS_A_TICK: u64 = 64 / 16;

pub struct Pl011 {
    serial: Serial,
    clock_hz: u64,
    settings: [u16; 6],
    mask: u32,
    transmitted: bool,
    receive_cleared: bool,
}

stored_as!(struct Pl011 => stored::Pl011 { serial, clock_hz, settings, mask, transmitted, receive_cleared });

fn setting_index(offset: u64) -> usize {
    (offset - SETTINGS.start) as usize / 4
}

impl Pl011 {
    /// One that is paced starts as a loader leaves it, and any other as after reset.
    pub fn new(clock_hz: u64, is_paced: bool) -> Pl011 {
        let mut settings = [0, 0, 0, 0, 0x300, 0x12];
        if is_paced {
            let divisor = (clock_hz * DIVISOR_STEPS_A_TICK + LOADERS_BAUD / 2) / LOADERS_BAUD;
            let line = [
                (WHOLE_DIVISOR, divisor / 64),
                (FRACTIONAL_DIVISOR, divisor % 64),
                (LINE_CONTROL, EIGHT_BITS | FIFOS_ON),
            ];
            line.into_iter().for_each(|(offset, value)| settings[setting_index(offset)] = value as u16);
        }
        Pl011 { serial: Serial::new(is_paced), clock_hz, settings, mask: 0, transmitted: false, receive_cleared: false }
    }

    fn setting(&self, offset: u64) -> u64 {
        self.settings[setting_index(offset)].into()
    }

    fn has_fifo(&self) -> bool {
        self.setting(LINE_CONTROL) & FIFOS_ON != 0
    }

    fn line(&self, world: &World) -> LineSettings {
        let control = self.setting(LINE_CONTROL);
        LineSettings {
            clock_hz: world.pl011_clock_hz.unwrap_or(self.clock_hz).saturating_mul(DIVISOR_STEPS_A_TICK),
            divisor: 64 * self.setting(WHOLE_DIVISOR) + self.setting(FRACTIONAL_DIVISOR) % 64,
            bits: 7 + (control >> 5 & 3) + u64::from((control & (PARITY | TWO_STOP_BITS)).count_ones()),
            fifo_bytes: if self.has_fifo() { FIFO_BYTES } else { 1 },
        }
    }

    /// The most bytes that the FIFO may hold while it asks for more.
    fn transmit_trigger(&self) -> usize {
        let eighths = [1, 2, 4, 6, 7][(self.setting(FIFO_LEVELS) as usize & 7).min(4)];
        if self.has_fifo() { FIFO_BYTES * eighths / 8 } else { 0 }
    }

    fn flags(&mut self, world: &mut World) -> u32 {
        let has_byte = self.serial.poll(world);
        let transmitter = &self.serial.transmitter;
        (u32::from(transmitter.is_busy()) * BUSY)
            | (u32::from(!has_byte) * RECEIVE_EMPTY)
            | (u32::from(transmitter.is_full(self.line(world))) * TRANSMIT_FULL)
            | (u32::from(transmitter.waiting() == 0) * TRANSMIT_EMPTY)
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
            FLAGS => self.flags(world),
            _ if SETTINGS.contains(&offset) => self.setting(offset) as u32,
            MASK => self.mask,
            RAW_STATUS => self.status(),
            MASKED_STATUS => self.status() & self.mask,
            _ => prime_cell_identity(0x11, 0x14, offset),
        }
    }

    fn is_polled(&self, offset: u64) -> bool {
        offset == FLAGS
    }

    fn write(&mut self, offset: u64, value: u32, world: &mut World) {
        match offset {
            DATA => {
                self.serial.send(value, self.line(world), world);
                self.transmitted &= self.serial.transmitter.waiting() <= self.transmit_trigger();
            }
            _ if SETTINGS.contains(&offset) => self.settings[setting_index(offset)] = value as u16,
            MASK => self.mask = value & 0x7ff,
            CLEAR => {
                self.transmitted &= value & TRANSMITTED == 0;
                self.receive_cleared |= value & RECEIVED != 0 && self.serial.has_byte();
            }
            _ => {}
        }
    }

    fn catch_up(&mut self, world: &mut World) {
        if self.serial.transmitter.catch_up(world) {
            self.transmitted |= self.serial.transmitter.waiting() <= self.transmit_trigger();
        }
        if self.mask & RECEIVED != 0 {
            self.serial.listen(world);
        }
    }

    fn change_clock(&mut self, change: ClockChange) {
        self.serial.change_clock(change);
    }

    fn deadline(&self, _: u32, world: &World) -> Option<Cycle> {
        let arrival = self.serial.deadline(world).filter(|_| self.mask & RECEIVED != 0);
        let awaits_room = self.mask & TRANSMITTED != 0 && !self.transmitted;
        let room = self.serial.transmitter.falls_to(self.transmit_trigger()).filter(|_| awaits_room);
        arrival.into_iter().chain(room).min()
    }

    fn lines(&self) -> u32 {
        (self.status() & self.mask != 0).into()
    }
}
