//! Cadence's UART. It sends and receives whether or not it has been enabled, since a loader would have done so.

use crate::checkpoint::{stored, stored_as};
use crate::devices::ClockChange;
use crate::devices::peripheral::{Peripheral, World};
use crate::devices::serial::Serial;
use crate::devices::transmitter::{LOADERS_BAUD, LineSettings};
use pmusim_model::Cycle;
use std::collections::VecDeque;

const CONTROL: u64 = 0x00;
const MODE: u64 = 0x04;
const INTERRUPT_ENABLE: u64 = 0x08;
const INTERRUPT_DISABLE: u64 = 0x0c;
const INTERRUPT_MASK: u64 = 0x10;
const INTERRUPT_STATUS: u64 = 0x14;
const BAUD_GENERATOR: u64 = 0x18;
const RECEIVE_TIMEOUT: u64 = 0x1c;
const RECEIVE_TRIGGER: u64 = 0x20;
const STATUS: u64 = 0x2c;
const DATA: u64 = 0x30;
const BAUD_DIVIDER: u64 = 0x34;
const TRANSMIT_TRIGGER: u64 = 0x44;

// In the control register. These finish at once.
const RESET_RECEIVER: u32 = 1 << 0;
const RESET_TRANSMITTER: u32 = 1 << 1;
const RESTART_TIMEOUT: u32 = 1 << 6;

// In the mode register.
const CLOCK_BY_EIGHT: u32 = 1 << 0;
const NO_PARITY: u32 = 1 << 5;
const CHANNEL_MODE: u32 = 3 << 8;
const LOCAL_LOOPBACK: u32 = 2 << 8;

// The same bits in the status and the interrupt registers.
const RECEIVE_TRIGGERED: u32 = 1 << 0;
const RECEIVE_EMPTY: u32 = 1 << 1;
const RECEIVE_FULL: u32 = 1 << 2;
const TRANSMIT_EMPTY: u32 = 1 << 3;
const TRANSMIT_FULL: u32 = 1 << 4;
// Only in the interrupt registers.
const RECEIVE_OVERFLOW: u32 = 1 << 5;
const TIMEOUT: u32 = 1 << 8;
const TRANSMIT_OVERFLOW: u32 = 1 << 12;
// Only in the status register. The interrupt registers have the last two this much lower.
const TRANSMITTING: u32 = 1 << 11;
const TRANSMIT_TRIGGERED: u32 = 1 << 13;
const TRANSMIT_NEARLY_FULL: u32 = 1 << 14;
const STATUS_TO_INTERRUPT: u32 = 3;

const FIFO_BYTES: usize = 64;
const LOADERS_SAMPLES_A_BIT: u64 = 7;

/// The bytes that the UART sends to itself.
#[derive(Default)]
struct Loopback {
    /// Each with the cycle of its arrival.
    travelling: VecDeque<(Cycle, u8)>,
    received: VecDeque<u8>,
    timeout: Option<Cycle>,
}

stored_as!(struct Loopback => stored::Loopback { travelling, received, timeout });

pub struct CadenceUart {
    serial: Serial,
    clock_hz: u64,
    /// By offset, for those that read as they were written.
    settings: [u32; 19],
    mask: u32,
    events: u32,
    loopback: Loopback,
}

stored_as!(struct CadenceUart => stored::CadenceUart { serial, clock_hz, settings, mask, events, loopback });

impl CadenceUart {
    pub fn new(clock_hz: u64, is_paced: bool) -> CadenceUart {
        let mut settings = [0; 19];
        for (offset, value) in [
            (CONTROL, 0x114),
            (MODE, NO_PARITY),
            (BAUD_GENERATOR, (clock_hz / LOADERS_SAMPLES_A_BIT / LOADERS_BAUD) as u32),
            (BAUD_DIVIDER, LOADERS_SAMPLES_A_BIT as u32 - 1),
            (RECEIVE_TRIGGER, 0x20),
            (TRANSMIT_TRIGGER, 0x20),
        ] {
            settings[offset as usize / 4] = value;
        }
        let (serial, loopback) = (Serial::new(is_paced), Loopback::default());
        CadenceUart { serial, clock_hz, settings, mask: 0, events: 0, loopback }
    }

    fn setting(&self, offset: u64) -> u32 {
        self.settings.get(offset as usize / 4).copied().unwrap_or(0)
    }

    fn is_looped(&self) -> bool {
        self.setting(MODE) & CHANNEL_MODE == LOCAL_LOOPBACK
    }

    fn line(&self) -> LineSettings {
        let mode = self.setting(MODE);
        let samples = u64::from(self.setting(BAUD_DIVIDER) as u8) + 1;
        let prescaler = if mode & CLOCK_BY_EIGHT == 0 { 1 } else { 8 };
        // One and a half stop bits count as two.
        let (data, stop) = ([8, 8, 7, 6][mode as usize >> 1 & 3], if mode >> 6 & 3 == 0 { 1 } else { 2 });
        LineSettings {
            clock_hz: self.clock_hz,
            divisor: prescaler * u64::from(self.setting(BAUD_GENERATOR) as u16) * samples,
            bits: 1 + data + u64::from(mode & NO_PARITY == 0) + stop,
            fifo_bytes: FIFO_BYTES,
        }
    }

    fn status(&self) -> u32 {
        let received = self.loopback.received.len() + usize::from(self.serial.has_byte() && !self.is_looped());
        let waiting = self.serial.transmitter.waiting();
        let reaches = |bytes: usize, trigger: u64| (1..=bytes).contains(&(self.setting(trigger) as usize % FIFO_BYTES));
        (u32::from(reaches(received, RECEIVE_TRIGGER)) * RECEIVE_TRIGGERED)
            | (u32::from(received == 0) * RECEIVE_EMPTY)
            | (u32::from(received >= FIFO_BYTES) * RECEIVE_FULL)
            | (u32::from(waiting == 0) * TRANSMIT_EMPTY)
            | (u32::from(waiting >= FIFO_BYTES) * TRANSMIT_FULL)
            | (u32::from(self.serial.transmitter.is_busy()) * TRANSMITTING)
            | (u32::from(reaches(waiting, TRANSMIT_TRIGGER)) * TRANSMIT_TRIGGERED)
            | (u32::from(waiting >= FIFO_BYTES - 1) * TRANSMIT_NEARLY_FULL)
    }

    fn is_listening(&self) -> bool {
        self.mask & (RECEIVE_TRIGGERED | TIMEOUT) != 0 && !self.is_looped()
    }

    /// The console's bytes come one at a time, so each is followed by silence.
    fn notice_input(&mut self) {
        self.events |= TIMEOUT | self.status() & RECEIVE_TRIGGERED;
    }

    fn send(&mut self, value: u32, world: &mut World) {
        let line = self.line();
        self.events |= u32::from(self.serial.transmitter.is_full(line)) * TRANSMIT_OVERFLOW;
        if self.is_looped() {
            let arrival = self.serial.transmitter.send(line, world);
            self.loopback.travelling.extend(arrival.map(|arrival| (arrival, value as u8)));
        } else {
            self.serial.send(value, line, world);
        }
        self.catch_up(world);
        let status = self.status();
        self.events |=
            status & TRANSMIT_FULL | (status & (TRANSMIT_TRIGGERED | TRANSMIT_NEARLY_FULL)) >> STATUS_TO_INTERRUPT;
    }

    fn control(&mut self, value: u32, world: &World) {
        self.settings[0] = value & 0x1ff & !(RESET_RECEIVER | RESET_TRANSMITTER | RESTART_TIMEOUT);
        if value & RESET_TRANSMITTER != 0 {
            self.serial.transmitter.empty_fifo();
            self.loopback.travelling.clear();
        }
        if value & RESET_RECEIVER != 0 {
            self.loopback.received.clear();
        }
        if value & RESTART_TIMEOUT != 0 {
            self.restart_timeout(world.now, world);
        }
    }

    fn restart_timeout(&mut self, from: Cycle, world: &World) {
        let bits = 4 * u64::from(self.setting(RECEIVE_TIMEOUT) as u8);
        let is_armed = bits > 0 && !self.loopback.received.is_empty();
        self.loopback.timeout = is_armed.then(|| from + self.serial.transmitter.time_of(bits, self.line(), world));
    }

    fn time_out_by(&mut self, cycle: Cycle) {
        if self.loopback.timeout.take_if(|timeout| *timeout <= cycle).is_some() && !self.loopback.received.is_empty() {
            self.events |= TIMEOUT;
        }
    }

    fn receive_own_bytes(&mut self, world: &World) {
        while let Some((arrival, byte)) = self.loopback.travelling.pop_front_if(|(arrival, _)| *arrival <= world.now) {
            self.time_out_by(arrival);
            if self.loopback.received.len() < FIFO_BYTES {
                self.loopback.received.push_back(byte);
            } else {
                self.events |= RECEIVE_OVERFLOW;
            }
            self.events |= self.status() & (RECEIVE_TRIGGERED | RECEIVE_FULL);
            self.restart_timeout(arrival, world);
        }
        self.time_out_by(world.now);
    }
}

impl Peripheral for CadenceUart {
    fn read(&mut self, offset: u64, world: &mut World) -> u32 {
        match offset {
            INTERRUPT_MASK => self.mask,
            INTERRUPT_STATUS => self.events,
            STATUS => {
                let had_byte = self.serial.has_byte();
                if !self.is_looped() && self.serial.poll(world) && !had_byte && self.is_listening() {
                    self.notice_input();
                }
                self.status()
            }
            DATA if self.is_looped() || !self.loopback.received.is_empty() => {
                self.loopback.received.pop_front().unwrap_or(0).into()
            }
            DATA => self.serial.receive(world),
            _ => self.setting(offset),
        }
    }

    fn is_polled(&self, offset: u64) -> bool {
        matches!(offset, STATUS | INTERRUPT_STATUS)
    }

    fn write(&mut self, offset: u64, value: u32, world: &mut World) {
        match offset {
            CONTROL => self.control(value, world),
            INTERRUPT_ENABLE => self.mask |= value & 0x3fff,
            INTERRUPT_DISABLE => self.mask &= !value,
            INTERRUPT_STATUS => self.events &= !value,
            DATA => self.send(value, world),
            _ => self.settings.get_mut(offset as usize / 4).into_iter().for_each(|setting| *setting = value),
        }
    }

    fn catch_up(&mut self, world: &mut World) {
        if self.serial.transmitter.catch_up(world) {
            self.events |= self.status() & TRANSMIT_EMPTY;
        }
        self.receive_own_bytes(world);
        if self.is_listening() && self.serial.listen(world) {
            self.notice_input();
        }
    }

    fn change_clock(&mut self, change: ClockChange) {
        self.serial.change_clock(change);
        let Loopback { travelling, timeout, .. } = &mut self.loopback;
        change.rescale(travelling.iter_mut().map(|(arrival, _)| arrival).chain(timeout));
    }

    fn deadline(&self, _: u32, world: &World) -> Option<Cycle> {
        let awaits = |events: u32| self.mask & !self.events & events != 0;
        let own_byte = self.loopback.travelling.front().map(|(arrival, _)| *arrival);
        let deadlines = [
            self.serial.deadline(world).filter(|_| self.is_listening()),
            self.serial.transmitter.falls_to(0).filter(|_| awaits(TRANSMIT_EMPTY)),
            own_byte.filter(|_| awaits(RECEIVE_TRIGGERED | RECEIVE_FULL | RECEIVE_OVERFLOW | TIMEOUT)),
            self.loopback.timeout.filter(|_| awaits(TIMEOUT)),
        ];
        deadlines.into_iter().flatten().min()
    }

    fn lines(&self) -> u32 {
        (self.events & self.mask != 0).into()
    }
}
