//! A short cut for a guest that spins on a counter or a status register, as it does for each byte of a paced UART.
//!
//! Until some source's line may next rise, bringing the other devices up to date would change nothing that can be seen.

use super::{BusAccess, Devices};
use pmusim_model::Cycle;

impl Devices {
    /// Reads a whole word, unless everything must be brought up to date first.
    pub(super) fn poll(&mut self, access: &BusAccess) -> Option<u32> {
        let (index, offset) = self.find(access).filter(|(_, offset)| access.bytes <= 4 && offset % 4 == 0)?;
        let (index, now) = (index?, self.world.now.max(access.now));
        if !self.devices[index].model.get().is_polled(offset) || now >= self.quiet_until() {
            return None;
        }
        self.world.now = now;
        let device = self.devices[index].model.get();
        let lines = device.lines();
        device.catch_up(&mut self.world);
        let value = device.read(offset, &mut self.world);
        if device.lines() != lines {
            self.settle(access.now);
        }
        Some(value)
    }

    /// Unlike the deadline, it heeds sources that the controller ignores, since the time of their rise is recorded.
    fn quiet_until(&mut self) -> Cycle {
        let Devices { quiet_until, devices, periodic, timers, cores, world, deadline, .. } = self;
        *quiet_until.get_or_insert_with(|| {
            let devices = devices.iter_mut().filter_map(|device| device.model.get().deadline(u32::MAX, world));
            let periodic = periodic.iter().filter_map(|source| source.deadline(world));
            let timers = cores.iter().flat_map(|core| timers.armed(&core.timers)).map(|(_, due)| due);
            let rises = devices.chain(periodic).chain(timers.filter(|due| *due > world.now));
            rises.chain(*deadline).min().unwrap_or(Cycle::NEVER)
        })
    }
}
