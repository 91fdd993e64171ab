//! The line between a UART and the console. Input is never overrun, and no output is lost.

use super::ClockChange;
use super::console::ConsoleInput;
use super::peripheral::World;
use super::transmitter::{LineSettings, Transmitter};
use crate::checkpoint::{stored, stored_as};
use pmusim_model::{Cycle, Cycles};

/// 115200 baud.
const BYTES_A_SECOND: u64 = 11_520;
const KEYBOARD_POLLS_A_SECOND: u64 = 100;
/// While a guest never lets its transmitter rest, this many bytes count for as much as a poll.
const UNBROKEN_BYTES_A_POLL: u32 = 64;

/// A byte is taken from the console only when the guest shows that it wants one, by polling or by
/// enabling the interrupt. So none is lost to a driver that empties its FIFO as it starts.
pub struct Serial {
    pub transmitter: Transmitter,
    held: Option<u8>,
    spare_polls: u32,
    /// None until the guest first listens.
    next_arrival: Option<Cycle>,
}

stored_as!(struct Serial => stored::Serial { transmitter, held, spare_polls, next_arrival });

impl Serial {
    pub fn new(is_paced: bool) -> Serial {
        Serial { transmitter: Transmitter::new(is_paced), held: None, spare_polls: 0, next_arrival: None }
    }

    /// A byte that a full FIFO would drop is shown too, and takes no time.
    pub fn send(&mut self, value: u32, line: LineSettings, world: &mut World) {
        self.transmitter.send(line, world);
        self.spare_polls = self.spare_polls.saturating_sub(1);
        world.console.write(&[value as u8]);
    }

    pub fn has_byte(&self) -> bool {
        self.held.is_some()
    }

    /// The guest reads a status register. While the transmitter is busy, it most likely waits for that.
    pub fn poll(&mut self, world: &mut World) -> bool {
        let never_rests = self.transmitter.unbroken_bytes() / UNBROKEN_BYTES_A_POLL >= world.polls_before_input;
        self.spare_polls += u32::from(!self.transmitter.is_busy() || never_rests);
        if self.spare_polls >= world.polls_before_input {
            self.spare_polls = 0;
            if let (None, false) = (self.held, world.console.has_ended())
                && let ConsoleInput::Byte(byte) = world.console.poll(false)
            {
                self.held = Some(byte);
            }
        }
        self.has_byte()
    }

    pub fn receive(&mut self, world: &World) -> u32 {
        self.spare_polls = 0;
        self.next_arrival = self.next_arrival.map(|_| world.now + Cycles(world.clock.hz() / BYTES_A_SECOND));
        self.held.take().unwrap_or(0).into()
    }

    /// For a guest that has enabled the receive interrupt. True if a byte has just arrived.
    pub fn listen(&mut self, world: &mut World) -> bool {
        // A driver enables the interrupt a little before it is ready for what comes.
        let pause = world.now + Cycles(world.clock.hz() / KEYBOARD_POLLS_A_SECOND);
        self.next_arrival.get_or_insert(pause);
        if self.deadline(world).is_none_or(|arrival| arrival > world.now) {
            return false;
        }
        match world.console.poll(true) {
            ConsoleInput::Byte(byte) => self.held = Some(byte),
            ConsoleInput::NotYet => self.next_arrival = Some(pause),
            ConsoleInput::Ended => {}
        }
        self.has_byte()
    }

    pub fn change_clock(&mut self, change: ClockChange) {
        self.transmitter.change_clock(change);
        change.rescale(&mut self.next_arrival);
    }

    pub fn deadline(&self, world: &World) -> Option<Cycle> {
        self.next_arrival.filter(|_| self.held.is_none() && !world.console.has_ended())
    }
}
