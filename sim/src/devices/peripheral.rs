//! What every memory-mapped device has in common.

use super::{Clock, Console, DeviceRequest};
use crate::checkpoint::{stored, stored_as};
use pmusim_isa::Ram;
use pmusim_model::Cycle;

/// What devices can see and do beyond their own registers.
pub struct World {
    /// The latest cycle at which anything happened to a device. It never runs backwards, though cores' calls do.
    pub now: Cycle,
    pub clock: Clock,
    pub console: Console,
    /// How many more status reads than bytes sent show that a guest is polling for input.
    pub polls_before_input: u32,
    pub requests: Vec<DeviceRequest>,
}

stored_as!(struct World => stored::World { now, clock, polls_before_input, requests } transient { console });

impl World {
    pub fn ticks(&self, frequency: u64) -> u64 {
        self.clock.ticks(self.now, frequency)
    }
}

/// A block of 32-bit registers. Offsets into a second block start at [`SECOND_BLOCK`].
pub trait Peripheral {
    fn read(&mut self, offset: u64, world: &mut World) -> u32;

    fn write(&mut self, offset: u64, value: u32, world: &mut World);

    /// Follows each write, for a device that is a bus master.
    fn access_memory(&mut self, _ram: &Ram) {}

    /// Brings the state up to `world.now`.
    fn catch_up(&mut self, _world: &mut World) {}

    /// The next cycle at which one of the lines in the mask `enabled` may rise unprompted.
    fn deadline(&self, _enabled: u32, _world: &World) -> Option<Cycle> {
        None
    }

    /// A bit for each interrupt output.
    fn lines(&self) -> u32 {
        0
    }
}

pub const SECOND_BLOCK: u64 = 1 << 48;
