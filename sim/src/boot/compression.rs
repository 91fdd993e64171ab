//! The compressed formats that a kernel unpacks, and the limit on what they inflate to.

use super::program::MAX_FILE_BYTES;
use std::io::{self, Cursor, Read};

/// Twice the largest dictionary of `xz`'s presets.
const LZMA_MEMORY_BYTES: u64 = 128 << 20;
const LZ4_MAGIC: [u8; 4] = [0x02, 0x21, 0x4c, 0x18];
const LZ4_BLOCK_BYTES: usize = 8 << 20;
const LZO_BLOCK_BYTES: usize = 256 << 10;

/// Inflates the one stream that `input` starts with, and leaves `input` just past it once all has been read.
/// Like a kernel, this tells the formats apart by two bytes.
pub fn inflater<'a>(input: &'a mut &[u8]) -> io::Result<Option<Box<dyn Read + 'a>>> {
    Ok(Some(match input {
        [0x1f, 0x8b, ..] => Box::new(flate2::bufread::GzDecoder::new(input)),
        [0x28, 0xb5, ..] => Box::new(zstd::Decoder::with_buffer(input)?.single_frame()),
        [b'B', b'Z', ..] => Box::new(bzip2::bufread::BzDecoder::new(input)),
        [0xfd, 0x37, ..] | [0x5d, 0x00, ..] => {
            let stream = liblzma::stream::Stream::new_auto_decoder(LZMA_MEMORY_BYTES, 0)?;
            Box::new(liblzma::bufread::XzDecoder::new_stream(input, stream))
        }
        [0x02, 0x21, ..] => Box::new(Blocks::new(|| lz4_block(input))),
        [0x89, b'L', ..] => {
            skip_lzop_header(input)?;
            Box::new(Blocks::new(|| lzop_block(input)))
        }
        _ => return Ok(None),
    }))
}

/// How much more a file may inflate to.
pub struct Allowance(pub u64);

impl Default for Allowance {
    fn default() -> Allowance {
        Allowance(MAX_FILE_BYTES)
    }
}

impl Allowance {
    pub fn spend(&mut self, bytes: u64) -> anyhow::Result<()> {
        let over = || anyhow::anyhow!("it inflates to over the limit of {} GiB", MAX_FILE_BYTES >> 30);
        self.0 = self.0.checked_sub(bytes).ok_or_else(over)?;
        Ok(())
    }

    /// Reads a stream up to its end or its first damage, and keeps nothing.
    pub fn spend_on(&mut self, mut stream: impl Read) -> anyhow::Result<()> {
        let mut buffer = vec![0; 256 << 10];
        while let Ok(count @ 1..) = stream.read(&mut buffer) {
            self.spend(count as u64)?;
        }
        Ok(())
    }
}

/// A stream of blocks that are each inflated whole. An empty one ends it.
struct Blocks<Next> {
    next: Option<Next>,
    block: Cursor<Vec<u8>>,
}

impl<Next> Blocks<Next> {
    fn new(next: Next) -> Blocks<Next> {
        Blocks { next: Some(next), block: Cursor::default() }
    }
}

impl<Next: FnMut() -> io::Result<Vec<u8>>> Read for Blocks<Next> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        if self.block.position() == self.block.get_ref().len() as u64
            && let Some(next) = &mut self.next
        {
            self.block = Cursor::new(next()?);
            self.next.take_if(|_| self.block.get_ref().is_empty());
        }
        self.block.read(bytes)
    }
}

fn take<'a>(input: &mut &'a [u8], length: usize) -> io::Result<&'a [u8]> {
    input.split_off(..length).ok_or(io::ErrorKind::UnexpectedEof.into())
}

fn big_endian(input: &mut &[u8], length: usize) -> io::Result<usize> {
    Ok(take(input, length)?.iter().fold(0, |number, &byte| number << 8 | usize::from(byte)))
}

/// LZ4's legacy format has no end of its own, so a kernel takes four zeros for one.
fn lz4_block(input: &mut &[u8]) -> io::Result<Vec<u8>> {
    while let Some(rest) = input.strip_prefix(&LZ4_MAGIC) {
        *input = rest;
    }
    let Some(length @ 1..) = input.first_chunk().copied().map(u32::from_le_bytes) else { return Ok(Vec::new()) };
    lz4_flex::block::decompress(&take(input, 4 + length as usize)?[4..], LZ4_BLOCK_BYTES).map_err(io::Error::other)
}

fn skip_lzop_header(input: &mut &[u8]) -> io::Result<()> {
    const HAS_FILTER: usize = 0x800;
    // The magic, three versions, the method and the level.
    take(input, 17)?;
    let filter = if big_endian(input, 4)? & HAS_FILTER == 0 { 0 } else { 4 };
    // The mode and the time, and after the name a checksum.
    take(input, filter + 12)?;
    let name = big_endian(input, 1)?;
    take(input, name + 4).map(drop)
}

/// Each block has its two lengths and a checksum before it. One that did not shrink is stored as it was.
fn lzop_block(input: &mut &[u8]) -> io::Result<Vec<u8>> {
    let mut block = match big_endian(input, 4)? {
        0 => return Ok(Vec::new()),
        length @ ..=LZO_BLOCK_BYTES => vec![0; length],
        _ => return Err(io::Error::other("a block is too long")),
    };
    let length = big_endian(input, 4)?;
    let stored = &take(input, 4 + length)?[4..];
    if length == block.len() {
        return Ok(stored.to_vec());
    }
    lzo::decompress_into(stored, &mut block).map_err(|_| io::Error::other("a block is damaged"))?;
    Ok(block)
}
