//! The ARM timer: a cut-down SP804 that counts down and reloads, and a counter that runs free.

use super::CORE_CLOCK_HZ;
use crate::checkpoint::{stored, stored_as};
use crate::devices::peripheral::{Peripheral, World};
use pmusim_model::Cycle;

const LOAD: u64 = 0x00;
const VALUE: u64 = 0x04;
const CONTROL: u64 = 0x08;
const CLEAR: u64 = 0x0c;
const RAW_STATUS: u64 = 0x10;
const MASKED_STATUS: u64 = 0x14;
/// As LOAD, but the count goes on undisturbed.
const RELOAD: u64 = 0x18;
const PREDIVIDER: u64 = 0x1c;
const FREE_COUNT: u64 = 0x20;

const WIDE: u32 = 1 << 1;
const INTERRUPT_ENABLE: u32 = 1 << 5;
const RUNS: u32 = 1 << 7;
const FREE_COUNTER_RUNS: u32 = 1 << 9;
const CONTROL_BITS: u32 = 0x00ff_03ae;

pub struct ArmTimer {
    /// Of the core clock.
    ticks: u64,
    load: u32,
    value: u32,
    control: u32,
    predivider: u32,
    free_count: u32,
    has_expired: bool,
}

stored_as!(struct ArmTimer => stored::ArmTimer { ticks, load, value, control, predivider, free_count, has_expired });

impl ArmTimer {
    pub fn new() -> ArmTimer {
        ArmTimer {
            ticks: 0,
            load: 0,
            value: 0,
            control: 0x003e_0020,
            predivider: 0x7d,
            free_count: 0,
            has_expired: false,
        }
    }

    fn narrowed(&self, count: u32) -> u64 {
        (if self.control & WIDE == 0 { count & 0xffff } else { count }).into()
    }

    fn ticks_a_step(&self) -> u64 {
        (u64::from(self.predivider) + 1) * [1, 16, 256, 1][self.control as usize >> 2 & 3]
    }

    fn period(&self) -> u64 {
        self.narrowed(self.load) + 1
    }

    /// Until it next reaches 0.
    fn steps_left(&self) -> u64 {
        Some(self.narrowed(self.value)).filter(|value| *value > 0).unwrap_or(self.period())
    }

    fn count_down(&mut self, steps: u64) {
        self.value = match steps.checked_sub(self.steps_left()) {
            None => self.steps_left() - steps,
            Some(beyond) => {
                self.has_expired = true;
                (self.period() - beyond % self.period()) % self.period()
            }
        } as u32;
    }
}

impl Peripheral for ArmTimer {
    fn read(&mut self, offset: u64, _: &mut World) -> u32 {
        match offset {
            LOAD | RELOAD => self.load,
            VALUE => self.value,
            CONTROL => self.control,
            CLEAR => u32::from_le_bytes(*b"ARMT"),
            RAW_STATUS => self.has_expired.into(),
            MASKED_STATUS => self.lines(),
            PREDIVIDER => self.predivider,
            FREE_COUNT => self.free_count,
            _ => 0,
        }
    }

    fn is_polled(&self, _: u64) -> bool {
        true
    }

    fn write(&mut self, offset: u64, value: u32, _: &mut World) {
        match offset {
            LOAD => (self.load, self.value) = (value, value),
            RELOAD => self.load = value,
            CONTROL => self.control = value & CONTROL_BITS,
            CLEAR => self.has_expired = false,
            PREDIVIDER => self.predivider = value & 0x3ff,
            _ => {}
        }
    }

    fn catch_up(&mut self, world: &mut World) {
        let ticks = world.ticks(CORE_CLOCK_HZ);
        let before = std::mem::replace(&mut self.ticks, ticks);
        let steps = |ticks_a_step: u64| (ticks / ticks_a_step).saturating_sub(before / ticks_a_step);
        if self.control & FREE_COUNTER_RUNS != 0 {
            self.free_count = self.free_count.wrapping_add(steps(u64::from(self.control >> 16) + 1) as u32);
        }
        if self.control & RUNS != 0
            && let steps @ 1.. = steps(self.ticks_a_step())
        {
            self.count_down(steps);
        }
    }

    fn deadline(&self, _: u32, world: &World) -> Option<Cycle> {
        if self.has_expired || !self.control & (RUNS | INTERRUPT_ENABLE) != 0 {
            return None;
        }
        let step = (self.ticks / self.ticks_a_step()).checked_add(self.steps_left())?;
        world.clock.cycle(step.checked_mul(self.ticks_a_step())?, CORE_CLOCK_HZ)
    }

    fn lines(&self) -> u32 {
        (self.has_expired && self.control & INTERRUPT_ENABLE != 0).into()
    }
}
