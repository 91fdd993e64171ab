//! What a board file puts in place of devices that we lack.

use super::peripheral::{Peripheral, World};
use crate::board;
use crate::checkpoint::{stored, stored_as};
use anyhow::{Result, ensure};
use pmusim_model::Cycle;
use std::collections::BTreeMap;

const PICOSECONDS_A_SECOND: u64 = 1_000_000_000_000;

#[derive(Default)]
pub struct StubRegisters {
    value: u32,
    fixed: BTreeMap<u64, u32>,
    /// None if writes are ignored.
    written: Option<BTreeMap<u64, u32>>,
}

stored_as!(struct StubRegisters => stored::StubRegisters { value, fixed, written });

impl StubRegisters {
    pub fn new(stub: &board::Stub) -> StubRegisters {
        StubRegisters {
            value: stub.value.0 as u32,
            fixed: stub.values.iter().map(|(offset, value)| (offset.0, value.0 as u32)).collect(),
            written: stub.writable.then(BTreeMap::new),
        }
    }

    /// Each register reads as `value`, unless `fixed` has its offset.
    pub fn constant(value: u32, fixed: impl Iterator<Item = (u64, u32)>) -> StubRegisters {
        StubRegisters { value, fixed: fixed.collect(), written: None }
    }
}

impl Peripheral for StubRegisters {
    fn read(&mut self, offset: u64, _: &mut World) -> u32 {
        *self.fixed.get(&offset).or_else(|| self.written.as_ref()?.get(&offset)).unwrap_or(&self.value)
    }

    fn write(&mut self, offset: u64, value: u32, _: &mut World) {
        if let Some(written) = &mut self.written {
            written.insert(offset, value);
        }
    }
}

/// Raises an interrupt at every multiple of a period.
pub struct PeriodicSource {
    pub interrupt: u32,
    pub acknowledge: Option<u64>,
    /// The line, for a source that waits to be acknowledged.
    pub high: bool,
    picoseconds: u64,
    periods: u64,
}

stored_as!(struct PeriodicSource => stored::PeriodicSource {
    interrupt, acknowledge, high, picoseconds, periods,
} then PeriodicSource::check);

impl PeriodicSource {
    pub fn new(source: &board::PeriodicInterrupt) -> PeriodicSource {
        let acknowledge = source.acknowledge.map(|address| address.0);
        PeriodicSource {
            interrupt: source.interrupt,
            acknowledge,
            high: false,
            picoseconds: source.period.0,
            periods: 0,
        }
    }

    /// How many periods have ended since the last call.
    pub fn catch_up(&mut self, world: &World) -> u64 {
        let periods = world.ticks(PICOSECONDS_A_SECOND) / self.picoseconds;
        // The count of picoseconds wraps, after 213 days.
        let ended = periods.checked_sub(std::mem::replace(&mut self.periods, periods)).unwrap_or(1);
        self.high |= ended > 0 && self.acknowledge.is_some();
        ended
    }

    pub fn deadline(&self, world: &World) -> Option<Cycle> {
        world.clock.cycle((self.periods + 1).checked_mul(self.picoseconds)?, PICOSECONDS_A_SECOND)
    }

    fn check(&self) -> Result<()> {
        ensure!(self.picoseconds > 0, "a periodic interrupt has no period");
        Ok(())
    }
}
