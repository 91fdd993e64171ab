//! General-purpose pins with nothing attached: an output reads as it is driven, and an input as 0.

use crate::checkpoint::{stored, stored_as};
use crate::devices::peripheral::{Peripheral, World};

const FUNCTIONS_END: u64 = 0x18;
const SET: u64 = 0x1c;
const CLEAR: u64 = 0x28;
const LEVEL: u64 = 0x34;
const PINS: u32 = 54;
const OUTPUT: u32 = 1;

#[derive(Default)]
pub struct Gpio {
    /// Three bits for each of ten pins.
    functions: [u32; 6],
    driven: u64,
}

stored_as!(struct Gpio => stored::Gpio { functions, driven });

impl Gpio {
    fn levels(&self) -> u64 {
        let outputs = (0..PINS).filter(|pin| self.functions[*pin as usize / 10] >> (pin % 10 * 3) & 7 == OUTPUT);
        self.driven & outputs.map(|pin| 1 << pin).sum::<u64>()
    }
}

/// For an offset in the pair of registers at `start`, the number of its first pin.
fn first_pin(offset: u64, start: u64) -> Option<u64> {
    (start..start + 8).contains(&offset).then(|| (offset - start) * 8)
}

impl Peripheral for Gpio {
    fn read(&mut self, offset: u64, _: &mut World) -> u32 {
        match offset {
            ..FUNCTIONS_END => self.functions[offset as usize / 4],
            _ => first_pin(offset, LEVEL).map_or(0, |pin| (self.levels() >> pin) as u32),
        }
    }

    fn write(&mut self, offset: u64, value: u32, _: &mut World) {
        if offset < FUNCTIONS_END {
            self.functions[offset as usize / 4] = value & 0x3fff_ffff;
        } else if let Some(pin) = first_pin(offset, SET) {
            self.driven |= u64::from(value) << pin;
        } else if let Some(pin) = first_pin(offset, CLEAR) {
            self.driven &= !(u64::from(value) << pin);
        }
    }
}
