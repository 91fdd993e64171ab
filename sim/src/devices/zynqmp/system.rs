//! The system counter's control block, and the registers that release cores from reset.

use crate::board::MAX_CORES;
use crate::checkpoint::{stored, stored_as};
use crate::devices::DeviceRequest;
use crate::devices::peripheral::{Peripheral, SECOND_BLOCK, World};
use anyhow::{Result, ensure};
use pmusim_isa::VirtualAddress;

const CONTROL: u64 = 0x00;
const COUNT_LOW: u64 = 0x08;
const COUNT_HIGH: u64 = 0x0c;
const FREQUENCY_ID: u64 = 0x20;

/// The first-stage loader has started it, and it cannot be stopped or set.
pub struct SystemCounter {
    frequency: u64,
    control: u32,
    frequency_id: u32,
}

stored_as!(struct SystemCounter => stored::SystemCounter { frequency, control, frequency_id });

impl SystemCounter {
    pub fn new(frequency: u64) -> SystemCounter {
        SystemCounter { frequency, control: 1, frequency_id: frequency as u32 }
    }
}

impl Peripheral for SystemCounter {
    fn read(&mut self, offset: u64, world: &mut World) -> u32 {
        match offset {
            CONTROL => self.control,
            COUNT_LOW => world.ticks(self.frequency) as u32,
            COUNT_HIGH => (world.ticks(self.frequency) >> 32) as u32,
            FREQUENCY_ID => self.frequency_id,
            _ => 0,
        }
    }

    fn write(&mut self, offset: u64, value: u32, _: &mut World) {
        match offset {
            CONTROL => self.control = value & 3,
            FREQUENCY_ID => self.frequency_id = value,
            _ => {}
        }
    }
}

/// Core N is held by bit N of RST_FPD_APU, or by this much further up for its power-on reset.
const POWER_ON_RESET: usize = 10;

/// RST_FPD_APU, with each core's RVBARADDR as the second block.
pub struct CoreReset {
    cores: usize,
    resets: u32,
    vectors: [[u32; 2]; MAX_CORES],
}

stored_as!(struct CoreReset => stored::CoreReset { cores, resets, vectors } then CoreReset::check);

impl CoreReset {
    pub fn new(cores: usize) -> CoreReset {
        CoreReset { cores, resets: 0xe << POWER_ON_RESET | 0xe, vectors: [[0xffff_0000, 0]; MAX_CORES] }
    }

    fn register(&mut self, offset: u64) -> &mut u32 {
        match offset.checked_sub(SECOND_BLOCK) {
            Some(offset) => &mut self.vectors[offset as usize / 8][offset as usize / 4 % 2],
            None => &mut self.resets,
        }
    }

    fn check(&self) -> Result<()> {
        ensure!(self.cores <= MAX_CORES, "there are too many cores to reset");
        Ok(())
    }
}

impl Peripheral for CoreReset {
    fn read(&mut self, offset: u64, _: &mut World) -> u32 {
        *self.register(offset)
    }

    fn write(&mut self, offset: u64, value: u32, world: &mut World) {
        let before = self.resets;
        *self.register(offset) = value;
        for core in 0..self.cores {
            let held = |resets: u32| (resets | resets >> POWER_ON_RESET) >> core & 1 != 0;
            let [low, high] = self.vectors[core].map(u64::from);
            match (held(before), held(self.resets)) {
                (true, false) => world
                    .requests
                    .push(DeviceRequest::StartCore { core, pc: VirtualAddress((high & 0xff) << 32 | low & !3) }),
                (false, true) => world.requests.push(DeviceRequest::StopCore(core)),
                _ => {}
            }
        }
    }
}
