//! One transfer of a DMA channel, as the guest describes it in RAM.

use super::physical_address;
use crate::checkpoint::{stored, stored_as};
use crate::devices::dma::{self, Coherence::PastCaches, read_word};
use pmusim_isa::Ram;

const INTERRUPTS: u32 = 1 << 0;
const TWO_DIMENSIONS: u32 = 1 << 1;
// Where each end's four flags start.
const DESTINATION_FLAGS: u32 = 4;
const SOURCE_FLAGS: u32 = 8;
const INCREMENTS: u32 = 1 << 0;
const WIDE: u32 = 1 << 1;
const AWAITS_REQUEST: u32 = 1 << 2;
const IGNORED: u32 = 1 << 3;
/// Whose requests pace the transfer. Number 0 always asks.
const PERIPHERAL: u32 = 0x1f << 16;

/// As the VideoCore's bus has them.
const PERIPHERALS: std::ops::Range<u32> = 0x7e00_0000..0x7f00_0000;

#[derive(Clone, Copy, Default)]
pub struct ControlBlock {
    pub flags: u32,
    pub source: u32,
    pub destination: u32,
    pub length: u32,
    pub strides: u32,
    pub next: u32,
}

stored_as!(struct ControlBlock => stored::ControlBlock { flags, source, destination, length, strides, next });

/// The source or the destination.
struct End<'a> {
    address: &'a mut u32,
    flags: u32,
    stride: i16,
}

impl End<'_> {
    fn has(&self, flag: u32) -> bool {
        self.flags & flag != 0
    }

    fn width(&self) -> usize {
        if self.has(WIDE) { 16 } else { 4 }
    }

    fn in_ram(&self) -> Option<u64> {
        (!PERIPHERALS.contains(self.address)).then(|| physical_address(*self.address))
    }

    fn pass_row(&mut self, bytes: u32) {
        let end_of_row = self.address.wrapping_add(if self.has(INCREMENTS) { bytes } else { 0 });
        *self.address = end_of_row.wrapping_add_signed(self.stride.into());
    }
}

fn move_row(ram: &Ram, source: &End, destination: &End, length: u64) -> Option<()> {
    if destination.has(IGNORED) || length == 0 {
        return Some(());
    }
    // A destination that stays in one place keeps only the last write.
    let kept = if destination.has(INCREMENTS) { length } else { (length - 1) % destination.width() as u64 + 1 };
    let mut pattern = vec![0; source.width()];
    if !source.has(IGNORED) {
        if source.has(INCREMENTS) {
            return dma::copy(ram, PastCaches, source.in_ram()? + length - kept, destination.in_ram()?, kept);
        }
        ram.read_as_device(source.in_ram()?, &mut pattern[..source.width().min(length as usize)])?;
    }
    dma::fill(ram, PastCaches, &pattern, destination.in_ram()?, kept)
}

impl ControlBlock {
    /// A lite channel has no second dimension, and only 16 bits of length.
    pub fn load(bus_address: u32, is_lite: bool, ram: &Ram) -> Option<ControlBlock> {
        let word = |index: u64| read_word(ram, physical_address(bus_address) + 4 * index);
        let (flags, length) =
            if is_lite { (word(0)? & !TWO_DIMENSIONS, word(3)? & 0xffff) } else { (word(0)?, word(3)? & 0x3fff_ffff) };
        let strides = if flags & TWO_DIMENSIONS == 0 { 0 } else { word(4)? };
        Some(ControlBlock { flags, source: word(1)?, destination: word(2)?, length, strides, next: word(5)? })
    }

    pub fn interrupts(&self) -> bool {
        self.flags & INTERRUPTS != 0
    }

    /// No peripheral ever asks for data, so such a transfer never starts.
    pub fn awaits_peripheral(&self) -> bool {
        let either_end = self.flags >> SOURCE_FLAGS | self.flags >> DESTINATION_FLAGS;
        either_end & AWAITS_REQUEST != 0 && self.flags & PERIPHERAL != 0
    }

    /// How many rows there are, and the bytes in each.
    pub fn shape(&self) -> (u32, u32) {
        if self.flags & TWO_DIMENSIONS == 0 {
            (1, self.length)
        } else {
            ((self.length >> 16) + 1, self.length & 0xffff)
        }
    }

    pub fn bytes(&self) -> u64 {
        let (rows, bytes) = self.shape();
        u64::from(rows) * u64::from(bytes)
    }

    /// Gives the block as the channel's registers hold it afterwards, or None if it reaches outside RAM.
    pub fn carry_out(mut self, ram: &Ram) -> Option<ControlBlock> {
        let ((rows, bytes), ControlBlock { flags, strides, .. }) = (self.shape(), self);
        let mut source = End { address: &mut self.source, flags: flags >> SOURCE_FLAGS, stride: strides as i16 };
        let mut destination =
            End { address: &mut self.destination, flags: flags >> DESTINATION_FLAGS, stride: (strides >> 16) as i16 };
        for _ in 0..rows {
            move_row(ram, &source, &destination, bytes.into())?;
            source.pass_row(bytes);
            destination.pass_row(bytes);
        }
        Some(ControlBlock { length: 0, ..self })
    }
}
