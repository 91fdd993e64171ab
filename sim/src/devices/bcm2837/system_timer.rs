//! A free-running counter with four 32-bit comparators.

use crate::checkpoint::{stored, stored_as};
use crate::devices::peripheral::{Peripheral, World};
use anyhow::{Result, ensure};
use pmusim_model::Cycle;

const MATCHED: u64 = 0x00;
const COUNT_LOW: u64 = 0x04;
const COUNT_HIGH: u64 = 0x08;
const COMPARE: u64 = 0x0c;
const END: u64 = 0x1c;

pub struct SystemTimer {
    frequency: u64,
    count: u64,
    compare: [u32; 4],
    matched: u32,
}

stored_as!(struct SystemTimer => stored::SystemTimer { frequency, count, compare, matched } then SystemTimer::check);

impl SystemTimer {
    pub fn new(frequency: u64) -> SystemTimer {
        SystemTimer { frequency, count: 0, compare: [0; 4], matched: 0 }
    }

    fn next_match(&self, channel: usize) -> u64 {
        self.count + 1 + u64::from(self.compare[channel].wrapping_sub(self.count as u32).wrapping_sub(1))
    }

    fn check(&self) -> Result<()> {
        ensure!(self.frequency > 0, "the system timer has no frequency");
        Ok(())
    }
}

impl Peripheral for SystemTimer {
    fn read(&mut self, offset: u64, _: &mut World) -> u32 {
        match offset {
            MATCHED => self.matched,
            COUNT_LOW => self.count as u32,
            COUNT_HIGH => (self.count >> 32) as u32,
            COMPARE..END => self.compare[(offset - COMPARE) as usize / 4],
            _ => 0,
        }
    }

    fn is_polled(&self, _: u64) -> bool {
        true
    }

    fn write(&mut self, offset: u64, value: u32, _: &mut World) {
        match offset {
            MATCHED => self.matched &= !value,
            COMPARE..END => self.compare[(offset - COMPARE) as usize / 4] = value,
            _ => {}
        }
    }

    fn catch_up(&mut self, world: &mut World) {
        let count = world.ticks(self.frequency);
        self.matched |=
            (0..4).filter(|channel| self.next_match(*channel) <= count).map(|channel| 1 << channel).sum::<u32>();
        self.count = count;
    }

    fn deadline(&self, enabled: u32, world: &World) -> Option<Cycle> {
        let waiting = (0..4).filter(|channel| (enabled & !self.matched) >> channel & 1 != 0);
        world.clock.cycle(waiting.map(|channel| self.next_match(channel)).min()?, self.frequency)
    }

    fn lines(&self) -> u32 {
        self.matched
    }
}
