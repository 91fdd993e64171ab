//! When the bytes in a UART's FIFO go out. It keeps only their times: the console has each byte as soon as the guest
//! writes it, so that none is lost when a run ends or is saved.

use super::ClockChange;
use super::peripheral::World;
use crate::checkpoint::{stored, stored_as};
use pmusim_model::{Cycle, Cycles};
use std::collections::VecDeque;

/// What the loaders of the Pi and the Zynq set.
pub const LOADERS_BAUD: u64 = 115_200;

/// How a UART is set to send. Its baud rate is `clock_hz / divisor`, and with either at 0 it takes no time.
#[derive(Clone, Copy)]
pub struct LineSettings {
    pub clock_hz: u64,
    pub divisor: u64,
    /// Of one character, with its start, parity and stop bits.
    pub bits: u64,
    pub fifo_bytes: usize,
}

#[derive(Default)]
pub struct Transmitter {
    /// Without this, sending takes no time.
    is_paced: bool,
    /// When each byte in the FIFO will leave it for the shift register.
    departures: VecDeque<Cycle>,
    busy_until: Option<Cycle>,
    /// How many bytes it has been given since it was last idle.
    unbroken_bytes: u32,
}

stored_as!(struct Transmitter => stored::Transmitter { is_paced, departures, busy_until, unbroken_bytes });

impl Transmitter {
    pub fn new(is_paced: bool) -> Transmitter {
        Transmitter { is_paced, ..Transmitter::default() }
    }

    pub fn time_of(&self, bits: u64, line: LineSettings, world: &World) -> Cycles {
        world.clock.duration(bits * line.divisor * u64::from(self.is_paced), line.clock_hz)
    }

    /// Gives the cycle at which the byte's last bit ends, or None if the FIFO has no room for it.
    pub fn send(&mut self, line: LineSettings, world: &World) -> Option<Cycle> {
        if self.is_full(line) {
            return None;
        }
        let line = LineSettings { divisor: if world.is_timed { line.divisor } else { 0 }, ..line };
        // An idle transmitter waits for the next tick of its baud clock. Half a bit is a guess at how long that is.
        let departure = self.busy_until.unwrap_or(world.now + Cycles(self.time_of(1, line, world).0 / 2));
        self.departures.push_back(departure);
        self.unbroken_bytes = self.unbroken_bytes.saturating_add(1);
        self.busy_until = Some(departure + self.time_of(line.bits, line, world));
        self.busy_until
    }

    /// Whether a byte has left the FIFO since the last call.
    pub fn catch_up(&mut self, world: &World) -> bool {
        let before = self.waiting();
        while self.departures.pop_front_if(|departure| *departure <= world.now).is_some() {}
        if self.busy_until.take_if(|end| *end <= world.now).is_some() {
            self.unbroken_bytes = 0;
        }
        self.waiting() < before
    }

    pub fn change_clock(&mut self, change: ClockChange) {
        change.rescale(self.departures.iter_mut().chain(&mut self.busy_until));
    }

    /// The byte in the shift register still goes out.
    pub fn empty_fifo(&mut self) {
        self.busy_until = self.departures.front().copied().or(self.busy_until);
        self.departures.clear();
    }

    /// The bytes in the FIFO.
    pub fn waiting(&self) -> usize {
        self.departures.len()
    }

    pub fn is_full(&self, line: LineSettings) -> bool {
        self.waiting() >= line.fifo_bytes
    }

    pub fn is_busy(&self) -> bool {
        self.busy_until.is_some()
    }

    pub fn unbroken_bytes(&self) -> u32 {
        self.unbroken_bytes
    }

    /// When a byte will next leave at most `level` others behind it.
    pub fn falls_to(&self, level: usize) -> Option<Cycle> {
        self.departures.get(self.waiting().saturating_sub(level + 1)).copied()
    }
}
