//! The descent through translation tables that both stages share.

use super::{Fault, FaultKind};

/// The Cortex-A53's physical address size.
pub(super) const PHYSICAL_BITS: u32 = 40;
const ADDRESS_BITS: u64 = (1 << 48) - 1;
const ACCESS_FLAG: u64 = 1 << 10;

pub(super) struct Tables {
    /// The TTBR.
    pub base: u64,
    pub input_bits: u32,
    /// The IPS or PS field.
    pub output_size: u64,
    pub granule_log2: u32,
    pub first_level: u32,
}

/// A block or page descriptor, and what led to it.
pub(super) struct Leaf {
    pub descriptor: u64,
    /// Bits 63:59 of the table descriptors above, or-ed together in place.
    pub inherited: u64,
    pub level: u8,
    pub size_log2: u8,
    pub output: u64,
}

impl Tables {
    /// The lowest address bit that a level's index covers.
    pub fn shift(&self, level: u32) -> u32 {
        self.granule_log2 + (3 - level) * (self.granule_log2 - 3)
    }

    /// `read` fetches the descriptor at an address for a level; `fault` makes a fault of this stage.
    #[inline]
    pub fn descend(
        &self,
        input: u64,
        mut read: impl FnMut(u64, u8) -> Result<u64, Fault>,
        fault: impl Fn(FaultKind, u8) -> Fault,
    ) -> Result<Leaf, Fault> {
        let output_bits = [32, 36, PHYSICAL_BITS][self.output_size.min(2) as usize];
        let low_bits = |count: u32| (1_u64 << count) - 1;
        let mut index_bits = self.input_bits - self.shift(self.first_level);
        let mut table = self.base & ADDRESS_BITS & !low_bits(index_bits + 3);
        if table >> output_bits != 0 {
            return Err(fault(FaultKind::AddressSize, 0));
        }
        let (mut inherited, mut level) = (0, self.first_level as u8);
        loop {
            let shift = self.shift(level.into());
            let descriptor = read(table + 8 * (input >> shift & low_bits(index_bits)), level)?;
            let largest_block_level = if self.granule_log2 == 12 { 1 } else { 2 };
            let is_table = match descriptor & 3 {
                3 => level < 3,
                1 if (largest_block_level..3).contains(&level) => false,
                _ => return Err(fault(FaultKind::Translation, level)),
            };
            let address = descriptor & ADDRESS_BITS & !low_bits(if is_table { self.granule_log2 } else { shift });
            if address >> output_bits != 0 {
                return Err(fault(FaultKind::AddressSize, level));
            }
            if !is_table {
                let leaf = Leaf {
                    descriptor,
                    inherited,
                    level,
                    size_log2: shift as u8,
                    output: address | input & low_bits(shift),
                };
                return if descriptor & ACCESS_FLAG != 0 { Ok(leaf) } else { Err(fault(FaultKind::AccessFlag, level)) };
            }
            inherited |= descriptor & 0x1f << 59;
            (table, index_bits, level) = (address, self.granule_log2 - 3, level + 1);
        }
    }
}
