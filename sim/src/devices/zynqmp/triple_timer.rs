//! Cadence's triple timer counter: three 32-bit counters with an interval and three matches each.

use crate::checkpoint::{stored, stored_as};
use crate::devices::peripheral::{Peripheral, World};
use anyhow::{Result, ensure};
use pmusim_model::Cycle;

// Each register is a row of three words, one for each counter.
const CLOCK_CONTROL: u64 = 0;
const COUNTER_CONTROL: u64 = 1;
const VALUE: u64 = 2;
const INTERVAL: u64 = 3;
const FIRST_MATCH: u64 = 4;
const LAST_MATCH: u64 = 6;
const STATUS: u64 = 7;
const INTERRUPT_ENABLE: u64 = 8;

const STOPPED: u32 = 1 << 0;
const INTERVAL_MODE: u32 = 1 << 1;
const DECREMENT: u32 = 1 << 2;
const MATCH_MODE: u32 = 1 << 3;
const RESTART: u32 = 1 << 4;

// In the status, the three matches lie between these.
const INTERVAL_ENDED: u32 = 1 << 0;
const OVERFLOWED: u32 = 1 << 4;

#[derive(Clone, Default)]
struct TimerCounter {
    clock_control: u32,
    control: u32,
    value: u32,
    interval: u32,
    matches: [u32; 3],
    status: u32,
    enabled_interrupts: u32,
}

stored_as!(struct TimerCounter => stored::TimerCounter {
    clock_control, control, value, interval, matches, status, enabled_interrupts,
});

impl TimerCounter {
    /// The base 2 logarithm of the prescaler.
    fn shift(&self) -> u32 {
        if self.clock_control & 1 == 0 { 0 } else { (self.clock_control >> 1 & 0xf) + 1 }
    }

    fn period(&self) -> u64 {
        if self.control & INTERVAL_MODE == 0 { 1 << 32 } else { u64::from(self.interval) + 1 }
    }

    /// From 1 to a whole period.
    fn steps_to(&self, target: u64) -> u64 {
        let (period, value) = (self.period(), u64::from(self.value) % self.period());
        let distance = if self.control & DECREMENT == 0 { period + target - value } else { period + value - target };
        (distance - 1) % period + 1
    }

    /// Each status bit that counting will set, and in how many steps.
    fn events(&self) -> impl Iterator<Item = (u32, u64)> {
        let zero = (if self.control & INTERVAL_MODE == 0 { OVERFLOWED } else { INTERVAL_ENDED }, 0);
        let matches = (1..).zip(self.matches).map(|(bit, value)| (1 << bit, u64::from(value)));
        let matches = matches.filter(|(_, value)| self.control & MATCH_MODE != 0 && *value < self.period());
        let running = std::iter::once(zero).chain(matches).filter(|_| self.control & STOPPED == 0);
        running.map(|(bit, target)| (bit, self.steps_to(target)))
    }

    fn count(&mut self, steps: u64) {
        if self.control & STOPPED != 0 || steps == 0 {
            return;
        }
        self.status |= self.events().filter(|(_, due)| *due <= steps).map(|(bit, _)| bit).sum::<u32>();
        let period = self.period();
        let forward = if self.control & DECREMENT == 0 { steps % period } else { period - steps % period };
        self.value = ((u64::from(self.value) + forward) % period) as u32;
    }
}

pub struct TripleTimer {
    frequency: u64,
    ticks: u64,
    counters: [TimerCounter; 3],
}

stored_as!(struct TripleTimer => stored::TripleTimer { frequency, ticks, counters } then TripleTimer::check);

impl TripleTimer {
    pub fn new(frequency: u64) -> TripleTimer {
        let counters = std::array::from_fn(|_| TimerCounter { control: 0x20 | STOPPED, ..TimerCounter::default() });
        TripleTimer { frequency, ticks: 0, counters }
    }

    fn check(&self) -> Result<()> {
        ensure!(self.frequency > 0, "a triple timer has no frequency");
        Ok(())
    }
}

impl Peripheral for TripleTimer {
    fn read(&mut self, offset: u64, _: &mut World) -> u32 {
        let counter = &mut self.counters[offset as usize / 4 % 3];
        match offset / 12 {
            CLOCK_CONTROL => counter.clock_control,
            COUNTER_CONTROL => counter.control,
            VALUE => counter.value,
            INTERVAL => counter.interval,
            row @ FIRST_MATCH..=LAST_MATCH => counter.matches[(row - FIRST_MATCH) as usize],
            STATUS => std::mem::take(&mut counter.status),
            INTERRUPT_ENABLE => counter.enabled_interrupts,
            _ => 0,
        }
    }

    fn write(&mut self, offset: u64, value: u32, _: &mut World) {
        let counter = &mut self.counters[offset as usize / 4 % 3];
        match offset / 12 {
            CLOCK_CONTROL => counter.clock_control = value & 0x7f,
            COUNTER_CONTROL => {
                counter.control = value & 0x7f & !RESTART;
                if value & RESTART != 0 {
                    counter.value = if value & DECREMENT == 0 { 0 } else { (counter.period() - 1) as u32 };
                }
            }
            INTERVAL => counter.interval = value,
            row @ FIRST_MATCH..=LAST_MATCH => counter.matches[(row - FIRST_MATCH) as usize] = value,
            INTERRUPT_ENABLE => counter.enabled_interrupts = value & 0x3f,
            _ => {}
        }
    }

    fn catch_up(&mut self, world: &mut World) {
        let ticks = world.ticks(self.frequency);
        for counter in &mut self.counters {
            counter.count((ticks >> counter.shift()).saturating_sub(self.ticks >> counter.shift()));
        }
        self.ticks = ticks;
    }

    fn deadline(&self, enabled: u32, world: &World) -> Option<Cycle> {
        let waiting = (0..).zip(&self.counters).filter(|(line, _)| (enabled & !self.lines()) >> line & 1 != 0);
        let ticks = waiting.filter_map(|(_, counter)| {
            let steps = counter.events().filter(|(bit, _)| bit & counter.enabled_interrupts != 0).map(|(_, due)| due);
            ((self.ticks >> counter.shift()).checked_add(steps.min()?)?).checked_mul(1 << counter.shift())
        });
        world.clock.cycle(ticks.min()?, self.frequency)
    }

    fn lines(&self) -> u32 {
        let high = self.counters.iter().map(|counter| counter.status & counter.enabled_interrupts != 0);
        (0..).zip(high).map(|(line, high)| u32::from(high) << line).sum()
    }
}
