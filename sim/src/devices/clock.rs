//! Converts between the cluster's cycles and the ticks of other clocks.

use crate::checkpoint::{stored, stored_as};
use anyhow::{Result, ensure};
use pmusim_model::{Cycle, Cycles};

/// 2024-01-01, when every run starts, in seconds since 1970.
pub const EPOCH: u64 = 1_704_067_200;

/// Further off than this is never.
const HORIZON: i128 = 1 << 62;
/// Well above what a board may have, and low enough for the arithmetic here.
const FASTEST_HZ: u64 = 1 << 40;

#[derive(Clone, Copy, Debug)]
pub struct Clock {
    hz: u64,
    /// Added to a cycle number, so that time runs on smoothly when a restored run changes the frequency.
    offset: i128,
}

stored_as!(struct Clock => stored::Clock { hz, offset } then Clock::check);

/// A restored run's change of the cluster's frequency.
#[derive(Clone, Copy)]
pub struct ClockChange {
    now: Cycle,
    old_hz: u64,
    new_hz: u64,
}

impl ClockChange {
    /// Moves each cycle that is still to come, so that the time until it stays the same.
    pub fn rescale<'a>(self, cycles: impl IntoIterator<Item = &'a mut Cycle>) {
        for cycle in cycles.into_iter().filter(|cycle| **cycle > self.now) {
            *cycle = self.now.saturating_add(Clock::new(self.new_hz).duration(cycle.since(self.now).0, self.old_hz));
        }
    }
}

impl Clock {
    pub fn new(hz: u64) -> Clock {
        Clock { hz, offset: 0 }
    }

    /// One whose time starts at `cycle`.
    pub fn starting_at(cycle: Cycle, hz: u64) -> Clock {
        Clock { hz, offset: -i128::from(cycle.0) }
    }

    pub fn hz(&self) -> u64 {
        self.hz
    }

    /// How many ticks a clock of `frequency` has made by `cycle`, modulo 2^64.
    pub fn ticks(&self, cycle: Cycle, frequency: u64) -> u64 {
        ((i128::from(cycle.0) + self.offset).max(0) as u128 * u128::from(frequency) / u128::from(self.hz)) as u64
    }

    /// The first cycle by which it has made `ticks`.
    pub fn cycle(&self, ticks: u64, frequency: u64) -> Option<Cycle> {
        let cycle = (u128::from(ticks) * u128::from(self.hz)).div_ceil(frequency.into()) as i128 - self.offset;
        (cycle < HORIZON).then_some(Cycle(cycle.max(0) as u64))
    }

    /// How long a clock of `frequency` takes to make `ticks`. A stopped one takes no time.
    pub fn duration(&self, ticks: u64, frequency: u64) -> Cycles {
        const LONGEST: u128 = 1 << 52;
        let cycles = (u128::from(ticks) * u128::from(self.hz)).checked_div(frequency.into());
        Cycles(cycles.unwrap_or(0).min(LONGEST) as u64)
    }

    pub fn set_frequency(&mut self, hz: u64, now: Cycle) -> ClockChange {
        let change = ClockChange { now, old_hz: self.hz, new_hz: hz };
        let scaled = ((i128::from(now.0) + self.offset).max(0) as u128 * u128::from(hz)).div_ceil(self.hz.into());
        *self = Clock { hz, offset: scaled as i128 - i128::from(now.0) };
        change
    }

    fn check(&self) -> Result<()> {
        ensure!((1..=FASTEST_HZ).contains(&self.hz) && self.offset.unsigned_abs() < 1 << 80, "a clock is out of range");
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn time_runs_on_across_a_change_of_frequency() {
        let mut clock = Clock::new(1_000_000_000);
        assert_eq!((clock.ticks(Cycle(1999), 1_000_000), clock.cycle(2, 1_000_000)), (1, Some(Cycle(2000))));
        clock.set_frequency(2_000_000_000, Cycle(5000));
        assert_eq!((clock.ticks(Cycle(5000), 1_000_000), clock.cycle(6, 1_000_000)), (5, Some(Cycle(7000))));
        assert_eq!(clock.cycle(u64::MAX, 1_000_000), None);
    }
}
