//! A DMA engine of our own design, with which a board file stands in for a real one.

use super::ClockChange;
use super::dma::{self, Coherence};
use super::peripheral::{Peripheral, World};
use crate::checkpoint::{stored, stored_as};
use pmusim_isa::Ram;
use pmusim_model::Cycle;

// Each address has its high half in the next word.
const SOURCE: u64 = 0x00;
const DESTINATION: u64 = 0x08;
const LENGTH: u64 = 0x10;
const CONTROL: u64 = 0x14;
const STATUS: u64 = 0x18;

const START: u32 = 1 << 0;
const INTERRUPT_ENABLE: u32 = 1 << 1;

const BUSY: u32 = 1 << 0;
const DONE: u32 = 1 << 1;
const ERROR: u32 = 1 << 2;

pub struct SimpleDma {
    bytes_a_second: u64,
    coherence: Coherence,
    /// The registers before CONTROL.
    transfer: [u32; 5],
    control: u32,
    /// DONE and ERROR.
    outcome: u32,
    busy_until: Option<Cycle>,
}

stored_as!(struct SimpleDma => stored::SimpleDma { bytes_a_second, coherence, transfer, control, outcome, busy_until });

impl SimpleDma {
    pub fn new(bytes_a_second: u64, coherence: Coherence) -> SimpleDma {
        SimpleDma { bytes_a_second, coherence, transfer: [0; 5], control: 0, outcome: 0, busy_until: None }
    }

    fn word(&self, offset: u64) -> u64 {
        self.transfer[offset as usize / 4].into()
    }

    fn address(&self, offset: u64) -> u64 {
        self.word(offset + 4) << 32 | self.word(offset)
    }
}

impl Peripheral for SimpleDma {
    fn read(&mut self, offset: u64, _: &mut World) -> u32 {
        match offset {
            ..CONTROL => self.word(offset) as u32,
            CONTROL => self.control,
            STATUS => self.outcome | (u32::from(self.busy_until.is_some()) * BUSY),
            _ => 0,
        }
    }

    fn is_polled(&self, _: u64) -> bool {
        true
    }

    fn write(&mut self, offset: u64, value: u32, world: &mut World) {
        match offset {
            ..CONTROL => self.transfer[offset as usize / 4] = value,
            CONTROL if value & START == 0 => self.control = value & INTERRUPT_ENABLE,
            CONTROL if self.busy_until.is_some() => self.outcome |= ERROR,
            CONTROL => {
                (self.control, self.outcome) = (value & (START | INTERRUPT_ENABLE), 0);
                self.busy_until = Some(world.now + world.clock.duration(self.word(LENGTH), self.bytes_a_second));
            }
            STATUS => self.outcome &= !value,
            _ => {}
        }
    }

    fn access_memory(&mut self, ram: &Ram) {
        if self.control & START == 0 {
            return;
        }
        self.control &= !START;
        let (source, destination) = (self.address(SOURCE), self.address(DESTINATION));
        if dma::copy(ram, self.coherence, source, destination, self.word(LENGTH)).is_none() {
            (self.outcome, self.busy_until) = (DONE | ERROR, None);
        }
    }

    fn transfers_until(&self) -> Option<Cycle> {
        self.busy_until
    }

    fn catch_up(&mut self, world: &mut World) {
        if self.busy_until.take_if(|end| *end <= world.now).is_some() {
            self.outcome |= DONE;
        }
    }

    fn change_clock(&mut self, change: ClockChange) {
        change.rescale(&mut self.busy_until);
    }

    fn deadline(&self, _: u32, _: &World) -> Option<Cycle> {
        self.busy_until.filter(|_| self.control & INTERRUPT_ENABLE != 0)
    }

    fn lines(&self) -> u32 {
        (self.control & INTERRUPT_ENABLE != 0 && self.outcome != 0).into()
    }
}
