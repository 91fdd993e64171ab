//! Simulated time in nanoseconds.

use super::Process;
use serde::{Deserialize, Serialize};

pub const SECOND: u64 = 1_000_000_000;
/// Every run starts at 2025-01-01 00:00:00 UTC, on a machine that has been up for a minute.
pub const START_OF_DAY: u64 = 1_735_689_600 * SECOND;
pub const START_UPTIME: u64 = 60 * SECOND;

/// Converts cycles to time since the start. It survives a change of frequency at a checkpoint.
#[derive(Default, Serialize, Deserialize)]
pub struct Clock {
    hz: u64,
    base_cycle: u64,
    base_time: u64,
    cycle: u64,
}

fn saturate(value: u128) -> u64 {
    value.try_into().unwrap_or(u64::MAX)
}

impl Clock {
    /// Cores run slightly out of step, but time never goes back.
    pub fn advance(&mut self, cycle: u64, hz: u64) {
        if hz != self.hz {
            *self = Clock { hz, base_cycle: self.cycle, base_time: self.now(), cycle: self.cycle };
        }
        self.cycle = self.cycle.max(cycle);
    }

    pub fn now(&self) -> u64 {
        let elapsed = u128::from(self.cycle - self.base_cycle) * u128::from(SECOND) / u128::from(self.hz.max(1));
        self.base_time.saturating_add(saturate(elapsed))
    }

    /// The first cycle at or after `time`, unless it is too far off ever to come.
    pub fn cycle_at(&self, time: u64) -> Option<u64> {
        const HORIZON: u64 = 1 << 60;
        let cycles = (u128::from(time.saturating_sub(self.base_time)) * u128::from(self.hz)).div_ceil(SECOND.into());
        Some(self.base_cycle.saturating_add(saturate(cycles))).filter(|&cycle| cycle < HORIZON && time < HORIZON)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Source {
    TimeOfDay,
    Uptime,
    ProcessCpu,
    ThreadCpu(u32),
    /// `ProcessCpu` less the kernel's share.
    ProcessUser,
}

impl Process {
    pub(super) fn read_clock(&self, source: Source) -> u64 {
        let now = self.clock.now();
        match source {
            Source::TimeOfDay => now.saturating_add(START_OF_DAY),
            Source::Uptime => now.saturating_add(START_UPTIME),
            Source::ProcessCpu => self.threads.cpu_time,
            Source::ProcessUser => self.peek_usage(None, self.threads.cpu_time).user_time,
            Source::ThreadCpu(id) => self.threads.all.get(&id).map_or(0, |thread| thread.cpu_time),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn time_runs_on_across_a_change_of_frequency() {
        let mut clock = Clock::default();
        clock.advance(1_200_000_000, 1_200_000_000);
        assert_eq!((clock.now(), clock.cycle_at(SECOND + 1)), (SECOND, Some(1_200_000_002)));
        clock.advance(1_800_000_000, 600_000_000);
        clock.advance(1_700_000_000, 600_000_000);
        assert_eq!((clock.now(), clock.cycle_at(u64::MAX)), (2 * SECOND, None));
    }
}
