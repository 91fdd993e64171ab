//! How devices move blocks of RAM. They do so during the write that starts them, and only report the end later.

use crate::checkpoint::{stored, stored_as};
use pmusim_isa::Ram;

/// For an engine whose board gives no bandwidth. It is a guess.
pub const USUAL_BYTES_A_SECOND: u64 = 1_000_000_000;
const PIECE_BYTES: u64 = 1 << 16;

/// Whether a device sees what the cores' caches hold.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Coherence {
    Coherent,
    PastCaches,
}

stored_as!(enum Coherence => stored::Coherence { Coherent, PastCaches });

impl Coherence {
    fn read(self, ram: &Ram, address: u64, bytes: &mut [u8]) -> Option<()> {
        if self == Coherence::Coherent { ram.read(address, bytes) } else { ram.read_as_device(address, bytes) }
    }

    fn write(self, ram: &Ram, address: u64, bytes: &[u8]) -> Option<()> {
        if self == Coherence::Coherent { ram.write(address, bytes) } else { ram.write_as_device(address, bytes) }
    }
}

/// The offset and the length of each piece of a block, or None unless RAM holds all of it.
fn pieces(ram: &Ram, address: u64, length: u64) -> Option<impl Iterator<Item = (u64, usize)>> {
    let offsets = (0..length).step_by(PIECE_BYTES as usize);
    let pieces = offsets.map(move |offset| (offset, PIECE_BYTES.min(length - offset) as usize));
    (length == 0 || ram.contains(address, length as usize)).then_some(pieces)
}

/// Moves nothing unless RAM holds both blocks.
pub fn copy(ram: &Ram, coherence: Coherence, source: u64, destination: u64, length: u64) -> Option<()> {
    let mut buffer = vec![0; PIECE_BYTES.min(length) as usize];
    pieces(ram, source, length).and(pieces(ram, destination, length))?.try_for_each(|(offset, bytes)| {
        coherence.read(ram, source + offset, &mut buffer[..bytes])?;
        coherence.write(ram, destination + offset, &buffer[..bytes])
    })
}

/// Repeats `pattern`, whose length is a power of two. Writes nothing unless RAM holds the block.
pub fn fill(ram: &Ram, coherence: Coherence, pattern: &[u8], destination: u64, length: u64) -> Option<()> {
    let buffer = pattern.repeat((PIECE_BYTES.min(length) as usize).div_ceil(pattern.len()));
    pieces(ram, destination, length)?
        .try_for_each(|(offset, bytes)| coherence.write(ram, destination + offset, &buffer[..bytes]))
}

/// One little-endian word, past the caches.
pub fn read_word(ram: &Ram, address: u64) -> Option<u32> {
    let mut bytes = [0; 4];
    ram.read_as_device(address, &mut bytes).map(|()| u32::from_le_bytes(bytes))
}
