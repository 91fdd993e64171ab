//! The checkpoint file: a header, then three zstd frames, each with its length before it and a checksum.
//!
//! | frame | holds | stable across releases |
//! |---|---|---|
//! | state | CBOR of the types in [`stored`] | yes: an earlier format is migrated |
//! | timing | the model's own state, under a tag in the state | no: another tag starts cold |
//! | memory | each page that is not all zeros, after its address | yes |

mod convert;
mod core_state;

pub use convert::StoredAs;
pub(crate) use convert::stored_as;
pub use pmusim_stored as stored;

use anyhow::{Context, Result, anyhow, bail};
use pmusim_db::output::{Draft, OutputKind};
use pmusim_isa::Ram;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Component, Path, PathBuf};
use stored::FORMAT_VERSION;

const MAGIC: &[u8; 18] = b"pmusim checkpoint\n";
/// Part of the format, whatever pages the guest uses.
const PAGE_BYTES: usize = 4096;
const COMPRESSION_LEVEL: i32 = 1;
/// The state holds the program's own files, which may be as large as a program.
const MAX_FRAME_BYTES: u64 = 4 << 30;

const CHECKPOINT: OutputKind = OutputKind {
    option: "--save",
    objection: |_, head| (!head.starts_with(MAGIC)).then_some("not a pmusim checkpoint"),
    is_blank: |_| false,
};

/// A checkpoint in the making. Dropping it leaves the folder as it was.
pub struct Saver(Draft);

impl Saver {
    /// Fails before the run does its work, if it could not be saved.
    pub fn create(target: &Path) -> Result<Saver> {
        Draft::create(target, &CHECKPOINT).map(Saver)
    }

    pub fn save(self, state: &stored::Snapshot, timing: &[u8], ram: &Ram) -> Result<()> {
        let cannot_write = format!("cannot write {} (any earlier checkpoint is kept)", self.0.name().display());
        write(self.0.file(), |frame| stored::encode(state, frame), timing, ram)
            .and_then(|()| self.0.commit())
            .context(cannot_write)
    }
}

fn write(
    mut file: &File,
    fill_state: impl FnOnce(&mut dyn Write) -> Result<()>,
    timing: &[u8],
    ram: &Ram,
) -> Result<()> {
    file.write_all(MAGIC)?;
    file.write_all(&FORMAT_VERSION.to_le_bytes())?;
    write_frame(file, fill_state)?;
    write_frame(file, |frame| Ok(frame.write_all(timing)?))?;
    write_frame(file, |frame| {
        let mut page = [0; PAGE_BYTES];
        for address in ram.written_pages() {
            if ram.read(address, &mut page).is_some() && page != [0; PAGE_BYTES] {
                frame.write_all(&address.to_le_bytes())?;
                frame.write_all(&page)?;
            }
        }
        Ok(())
    })
}

fn write_frame(mut file: &File, fill: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let start = file.seek(SeekFrom::Current(8))?;
    let mut encoder = zstd::Encoder::new(file, COMPRESSION_LEVEL)?;
    encoder.include_checksum(true)?;
    let mut buffered = BufWriter::new(encoder);
    fill(&mut buffered)?;
    buffered.into_inner().map_err(io::IntoInnerError::into_error)?.finish()?;
    let length = file.stream_position()? - start;
    Ok(std::os::unix::fs::FileExt::write_all_at(file, &length.to_le_bytes(), start - 8)?)
}

/// A checkpoint whose memory is still to be read.
pub struct Opened<State = stored::Snapshot> {
    pub state: State,
    pub timing: Vec<u8>,
    pub memory: SavedMemory,
}

pub struct SavedMemory {
    path: PathBuf,
    file: BufReader<File>,
}

/// Copies a file that the guest had open into `folder`, which takes the place of `home`, and gives the copy's path.
pub fn copy_open_file(path: &Path, home: Option<&Path>, folder: &Path) -> Result<PathBuf> {
    let inside_home = home.and_then(|home| path.strip_prefix(home).ok());
    let names = inside_home.unwrap_or(path).components().filter(|name| matches!(name, Component::Normal(_)));
    let copy = folder.join(PathBuf::from_iter(names));
    crate::inputs::copy(path, &copy)
        .with_context(|| format!("cannot copy {}, which the guest had open", path.display()))?;
    Ok(copy)
}

pub fn damaged(path: &Path, cause: impl std::fmt::Display) -> anyhow::Error {
    anyhow!("the checkpoint {} is damaged ({cause}); save it again", path.display())
}

pub fn open(path: &Path) -> Result<Opened> {
    read(path, stored::decode)
}

/// `decode` is given the format's version and the first frame.
fn read<State>(path: &Path, decode: fn(u32, Vec<u8>) -> Result<State>) -> Result<Opened<State>> {
    crate::inputs::note_read(path);
    let name = path.display();
    let mut file = BufReader::new(File::open(path).with_context(|| format!("cannot read the checkpoint {name}"))?);
    let (mut magic, mut version) = ([0; MAGIC.len()], [0; 4]);
    if file.read_exact(&mut magic).is_err() || &magic != MAGIC {
        bail!("{name} is not a pmusim checkpoint; `pmusim run --until WHEN --save FILE` writes one");
    }
    file.read_exact(&mut version).map_err(|error| damaged(path, error))?;
    let version = u32::from_le_bytes(version);
    match version {
        0 => return Err(damaged(path, "it has no format")),
        1..=FORMAT_VERSION => {}
        newer => {
            bail!("{name} has format {newer}, and this pmusim reads up to format {FORMAT_VERSION}: upgrade pmusim")
        }
    }
    let mut whole_frame = || -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        read_frame(&mut file, |frame| frame.take(MAX_FRAME_BYTES).read_to_end(&mut bytes).map(drop))?;
        Ok(bytes)
    };
    let state = whole_frame().map_err(|error| damaged(path, error))?;
    let timing = whole_frame().map_err(|error| damaged(path, error))?;
    let state = decode(version, state).map_err(|error| damaged(path, error))?;
    Ok(Opened { state, timing, memory: SavedMemory { path: path.to_owned(), file } })
}

/// `drain` must read to the end, where the checksum is.
fn read_frame(file: &mut BufReader<File>, drain: impl FnOnce(&mut dyn BufRead) -> io::Result<()>) -> io::Result<()> {
    let mut length = [0; 8];
    file.read_exact(&mut length)?;
    let mut stored = file.take(u64::from_le_bytes(length));
    let mut frame = BufReader::new(zstd::Decoder::with_buffer(&mut stored)?.single_frame());
    drain(&mut frame)?;
    let is_drained = frame.fill_buf()?.is_empty();
    drop(frame);
    if is_drained && stored.limit() == 0 { Ok(()) } else { Err(io::Error::other("a part has the wrong length")) }
}

impl SavedMemory {
    pub fn load_into(mut self, ram: &Ram) -> Result<()> {
        let loaded = read_frame(&mut self.file, |frame| {
            let (mut address, mut page) = ([0; 8], [0; PAGE_BYTES]);
            while !frame.fill_buf()?.is_empty() {
                frame.read_exact(&mut address)?;
                frame.read_exact(&mut page)?;
                ram.write(u64::from_le_bytes(address), &page)
                    .ok_or_else(|| io::Error::other("a page lies outside RAM"))?;
            }
            Ok(())
        });
        loaded.map_err(|error| damaged(&self.path, error))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load(path: &Path) -> Result<(String, Vec<u8>, Option<u64>)> {
        let (opened, ram) = (read(path, |_, bytes| Ok(String::from_utf8(bytes)?))?, Ram::new(&[(0x8000, 0x4000)]));
        opened.memory.load_into(&ram)?;
        Ok((opened.state, opened.timing, ram.read_u64(0x9ffc)))
    }

    #[test]
    fn every_truncation_and_flipped_bit_is_refused_or_harmless() {
        let folder = tempfile::tempdir().unwrap();
        let (path, ram) = (folder.path().join("saved"), Ram::new(&[(0x8000, 0x4000)]));
        ram.write_u64(0x9ffc, u64::MAX - 1).unwrap();
        write(&File::create(&path).unwrap(), |frame| Ok(frame.write_all(b"state")?), b"timing", &ram).unwrap();
        let saved = ("state".to_owned(), b"timing".to_vec(), Some(u64::MAX - 1));
        assert_eq!(load(&path).unwrap(), saved);

        let whole = std::fs::read(&path).unwrap();
        for length in 0..whole.len() {
            std::fs::write(&path, &whole[..length]).unwrap();
            assert!(load(&path).is_err(), "{length} bytes pass for a checkpoint");
        }
        for bit in 0..8 * whole.len() {
            let mut flipped = whole.clone();
            flipped[bit / 8] ^= 1 << (bit % 8);
            std::fs::write(&path, flipped).unwrap();
            // zstd's header has bits that mean nothing for so short a frame.
            assert!(load(&path).ok().is_none_or(|loaded| loaded == saved), "bit {bit} changes the contents unnoticed");
        }
    }

    #[test]
    fn another_kind_of_file_is_never_replaced() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("notes.txt");
        std::fs::write(&path, "my notes").unwrap();
        assert!(Saver::create(&path).is_err_and(|error| error.to_string().contains("will not be replaced")));
    }
}
