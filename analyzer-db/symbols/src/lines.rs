//! Source lines, from DWARF. A unit's lines and functions are parsed when an address first falls in it.

use crate::elf::Elf;
use crate::names::demangle;
use addr2line::Context;
use gimli::{Dwarf, EndianArcSlice, LittleEndian, Reader};
use std::borrow::Cow;
use std::convert::Infallible;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// The MD5 of a source file.
pub type Checksum = [u8; 16];

pub struct LinePlace {
    pub file: String,
    pub line: u32,
    /// From 1; 0 if it is not known.
    pub column: u32,
    /// The innermost inlined function.
    pub inlined: Option<String>,
}

pub struct LineTable(Option<Context<EndianArcSlice<LittleEndian>>>);

impl LineTable {
    pub fn new(file: &Arc<[u8]>) -> LineTable {
        let Some(elf) = Elf::parse(file) else { return LineTable(None) };
        let Ok(dwarf) = Dwarf::load(|id| {
            Ok::<_, Infallible>(match elf.debug_section(id) {
                Cow::Borrowed(bytes @ [first, ..]) if let Some(start) = file.element_offset(first) => {
                    EndianArcSlice::new(file.clone(), LittleEndian).range(start..start + bytes.len())
                }
                inflated => EndianArcSlice::new(inflated.into(), LittleEndian),
            })
        });
        LineTable(Context::from_dwarf(dwarf).ok())
    }

    /// For code inlined from a system header, such as an intrinsic, the line that called it.
    pub fn find(&self, address: u64) -> Option<LinePlace> {
        let mut frames = self.0.as_ref()?.find_frames(address).skip_all_loads().ok()?;
        let (mut innermost, mut depth, mut place) = (None, 0, None::<(&str, u32, u32)>);
        while let Ok(Some(frame)) = frames.next() {
            if depth == 0 {
                innermost = frame.function;
            }
            depth += 1;
            if place.is_none_or(|(file, ..)| is_system_header(file))
                && let Some(location) = frame.location
            {
                let column = location.column.unwrap_or(0);
                place = location.file.zip(location.line).map(|(file, line)| (file, line, column)).or(place);
            }
        }
        let inlined = innermost.filter(|_| depth > 1).and_then(|name| Some(demangle(&name.raw_name().ok()?).into()));
        place.map(|(file, line, column)| LinePlace { file: file.into(), line, column, inlined })
    }

    /// What the unit that holds `address` gives for `file`. DWARF 5 may have one: Clang writes it, and GCC does not.
    pub fn checksum(&self, address: u64, file: &str) -> Option<Checksum> {
        let unit = self.0.as_ref()?.find_dwarf_and_unit(address).skip_all_loads()?;
        let header = Some(unit.line_program.as_ref()?.header()).filter(|header| header.file_has_md5())?;
        let named = header.file_names().iter().filter(|entry| {
            let folder = entry.directory(header).filter(|_| entry.directory_index() != 0);
            let own = folder.into_iter().chain([entry.path_name()]).filter_map(|part| unit.attr_string(part).ok());
            let parts = unit
                .comp_dir
                .clone()
                .into_iter()
                .chain(own)
                .filter_map(|part| Some(part.to_string_lossy().ok()?.into_owned()));
            PathBuf::from_iter(parts) == Path::new(file)
        });
        named.map(|entry| *entry.md5()).find(|checksum| *checksum != Checksum::default())
    }
}

fn is_system_header(file: &str) -> bool {
    let is_toolchains = ["/usr/", "/lib/gcc", "/lib/clang/", "/aarch64-"].iter().any(|part| file.contains(part));
    let is_kernel_or_project = file.starts_with("/usr/src/") || file.starts_with("/usr/local/src/");
    is_toolchains && !is_kernel_or_project && file.contains("/include") || file.starts_with("/rustc/")
}
