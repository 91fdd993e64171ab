//! The exclusive monitor. The machine shows it the stores of the other cores. A write by anything else, such as a
//! device or an emulated kernel, is noticed by the change of value that it makes.

use crate::{Cpu, Location};
use std::ops::Range;

/// What a load-exclusive reserves: CTR_EL0.ERG gives a cache line.
const GRANULE_BYTES: u64 = super::LINE_BYTES;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Monitor {
    pub address: u64,
    pub physical: u64,
    pub bytes: u8,
    pub value: u128,
}

impl Cpu {
    /// A device reads as zero here, so that exclusives to one succeed.
    fn monitored_value(&self, physical: u64, bytes: u8) -> u128 {
        let mut value = [0; 16];
        self.ram.read(physical, &mut value[..usize::from(bytes).min(16)]);
        u128::from_le_bytes(value)
    }

    pub(crate) fn set_monitor(&mut self, address: u64, location: Location, bytes: u8) {
        let physical = location.address();
        self.monitor = Some(Monitor { address, physical, bytes, value: self.monitored_value(physical, bytes) });
    }

    pub(crate) fn monitor_passes(&self, address: u64) -> bool {
        self.monitor.is_some_and(|monitor| monitor.address == address) && !self.monitor_is_broken()
    }

    /// Whether the location of the last load-exclusive has changed since, which wakes a `wfe`.
    pub fn monitor_is_broken(&self) -> bool {
        self.monitor.is_some_and(|monitor| self.monitored_value(monitor.physical, monitor.bytes) != monitor.value)
    }

    /// The physical addresses at which a store by another core takes this one's reservation away.
    #[inline]
    pub fn reservation(&self) -> Option<Range<u64>> {
        let start = self.monitor?.physical & !(GRANULE_BYTES - 1);
        Some(start..start + GRANULE_BYTES)
    }

    /// Whether it holds a reservation after a store-exclusive that failed.
    pub fn is_retrying_exclusive(&self) -> bool {
        self.store_exclusive_failed && self.monitor.is_some()
    }

    pub fn clear_monitor(&mut self) {
        self.monitor = None;
    }
}
