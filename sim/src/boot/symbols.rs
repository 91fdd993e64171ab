//! Where the names of a `--symbols` file apply.

use super::elf::{self, Executable};
use super::image::{Image, map, module};
use super::{PlacedFile, Program};
use crate::board::Board;
use anyhow::{Context, Result, anyhow};
use pmusim_db::Note;
use pmusim_symbols::Module;
use std::ops::Range;
use std::sync::Arc;

/// So many equal bytes at the start show that a flat image was cut from an ELF file.
const TELLING_BYTES: usize = 64;

/// `mapped` has the notes of the files that came before it.
pub fn symbol_notes(given: &PlacedFile, board: &Board, mapped: &[Note]) -> Result<Vec<Note>> {
    let (program, name) = (Program::open_image(&given.path)?, given.path.display());
    let mut notes = Vec::new();
    let mut add = |module: &Arc<Module>, Range { start, end }: Range<u64>| {
        let offset = given.at.unwrap_or(0);
        let moved = start.wrapping_add(offset);
        let moved_end = moved.checked_add(end - start);
        let moved_end =
            moved_end.with_context(|| format!("an offset of {offset:#x} puts {name} past the last address"))?;
        notes.push(map(module, moved..moved_end, offset));
        anyhow::Ok(())
    };
    if !program.is_elf() {
        let (module, addresses) =
            flat_images(mapped).find(|(module, _)| module.bytes == program.bytes).with_context(|| {
                format!("{name} is neither an ELF file nor a flat image that is loaded; give --symbols the ELF file")
            })?;
        return add(module, addresses).map(|()| notes);
    }
    let file = Executable::outline(&program.bytes).map_err(|error| anyhow!("{name} {error}"))?;
    if given.at.is_none() {
        return Ok(Image::elf(&program, &file, board, start_of_flat_form(&file, mapped)).notes);
    }
    let module = module(&program);
    file.segments.iter().try_for_each(|segment| add(&module, segment.addresses.clone())).map(|()| notes)
}

/// Each with where it was loaded.
fn flat_images(mapped: &[Note]) -> impl Iterator<Item = (&Arc<Module>, Range<u64>)> {
    mapped.iter().filter_map(|note| match note {
        Note::MapModule { module, start, end, bias: 0, .. } if !module.bytes.starts_with(elf::MAGIC) => {
            Some((module, *start..*end))
        }
        _ => None,
    })
}

fn start_of_flat_form(file: &Executable, mapped: &[Note]) -> Option<u64> {
    let first = file.first_stored().bytes;
    let alike = |module: &Module| module.bytes.iter().zip(first).take_while(|(flat, own)| flat == own).count();
    let (bytes, start) = flat_images(mapped).map(|(module, addresses)| (alike(module), addresses.start)).max()?;
    (bytes >= first.len().clamp(1, TELLING_BYTES)).then_some(start)
}
