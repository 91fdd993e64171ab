//! The random number generator. Its numbers follow from the board's seed, and one is always ready.

use crate::checkpoint::{stored, stored_as};
use crate::devices::peripheral::{Peripheral, World};
use sha2::{Digest, Sha256};

const CONTROL: u64 = 0x00;
const STATUS: u64 = 0x04;
const DATA: u64 = 0x08;
const INTERRUPT_MASK: u64 = 0x10;

const WARM_UP_COUNT: u32 = 0xf_ffff;
const ONE_WORD_READY: u32 = 1 << 24;

#[derive(Default)]
pub struct RandomNumbers {
    seed: u64,
    drawn: u64,
    control: u32,
    warm_up: u32,
    interrupt_mask: u32,
}

stored_as!(struct RandomNumbers => stored::RandomNumbers { seed, drawn, control, warm_up, interrupt_mask });

impl RandomNumbers {
    pub fn new(seed: u64) -> RandomNumbers {
        RandomNumbers { seed, ..RandomNumbers::default() }
    }

    fn draw(&mut self) -> u32 {
        self.drawn = self.drawn.wrapping_add(1);
        let digest = Sha256::digest([self.seed, self.drawn].map(u64::to_le_bytes).as_flattened());
        u32::from_le_bytes(digest.as_chunks().0[0])
    }
}

impl Peripheral for RandomNumbers {
    fn read(&mut self, offset: u64, _: &mut World) -> u32 {
        match offset {
            CONTROL => self.control,
            STATUS => self.warm_up | ONE_WORD_READY,
            DATA => self.draw(),
            INTERRUPT_MASK => self.interrupt_mask,
            _ => 0,
        }
    }

    fn write(&mut self, offset: u64, value: u32, _: &mut World) {
        match offset {
            CONTROL => self.control = value,
            STATUS => self.warm_up = value & WARM_UP_COUNT,
            INTERRUPT_MASK => self.interrupt_mask = value,
            _ => {}
        }
    }
}
