//! Arm's PL031 real-time clock, which counts simulated seconds.

use crate::checkpoint::{stored, stored_as};
use crate::devices::EPOCH;
use crate::devices::peripheral::{Peripheral, World, prime_cell_identity};
use pmusim_model::Cycle;

const TIME: u64 = 0x00;
const ALARM: u64 = 0x04;
const LOAD: u64 = 0x08;
const CONTROL: u64 = 0x0c;
const MASK: u64 = 0x10;
const RAW_STATUS: u64 = 0x14;
const MASKED_STATUS: u64 = 0x18;
const CLEAR: u64 = 0x1c;

const RUNNING: u32 = 1;

pub struct Pl031 {
    /// Since reset.
    seconds: u64,
    time: u32,
    alarm: u32,
    loaded: u32,
    interrupt_enabled: bool,
    has_rung: bool,
}

stored_as!(struct Pl031 => stored::Pl031 { seconds, time, alarm, loaded, interrupt_enabled, has_rung });

impl Pl031 {
    pub fn new() -> Pl031 {
        Pl031 { seconds: 0, time: EPOCH as u32, alarm: 0, loaded: 0, interrupt_enabled: false, has_rung: false }
    }

    /// In seconds since reset.
    fn next_alarm(&self) -> u64 {
        self.seconds.saturating_add(1 + u64::from(self.alarm.wrapping_sub(self.time).wrapping_sub(1)))
    }
}

impl Peripheral for Pl031 {
    fn read(&mut self, offset: u64, _: &mut World) -> u32 {
        match offset {
            TIME => self.time,
            ALARM => self.alarm,
            LOAD => self.loaded,
            CONTROL => RUNNING,
            MASK => self.interrupt_enabled.into(),
            RAW_STATUS => self.has_rung.into(),
            MASKED_STATUS => self.lines(),
            _ => prime_cell_identity(0x31, 0x14, offset),
        }
    }

    fn is_polled(&self, _: u64) -> bool {
        true
    }

    fn write(&mut self, offset: u64, value: u32, _: &mut World) {
        match offset {
            ALARM => self.alarm = value,
            LOAD => (self.loaded, self.time) = (value, value),
            MASK => self.interrupt_enabled = value & 1 != 0,
            CLEAR => self.has_rung &= value & 1 == 0,
            _ => {}
        }
        self.has_rung |= matches!(offset, ALARM | LOAD) && self.alarm == self.time;
    }

    fn catch_up(&mut self, world: &mut World) {
        let seconds = world.ticks(1);
        self.has_rung |= self.next_alarm() <= seconds;
        self.time = self.time.wrapping_add(seconds.wrapping_sub(self.seconds) as u32);
        self.seconds = seconds;
    }

    fn deadline(&self, _: u32, world: &World) -> Option<Cycle> {
        (self.interrupt_enabled && !self.has_rung).then(|| world.clock.cycle(self.next_alarm(), 1))?
    }

    fn lines(&self) -> u32 {
        (self.interrupt_enabled && self.has_rung).into()
    }
}
