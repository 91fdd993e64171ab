//! Source lines, from DWARF. A unit's lines and functions are parsed when an address first falls in it.

use crate::elf::Elf;
use crate::names::demangle;
use addr2line::Context;
use addr2line::gimli::{EndianSlice, LittleEndian};
use std::path::{Path, PathBuf};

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

pub struct LineTable<'file>(Option<Context<EndianSlice<'file, LittleEndian>>>);

pub fn with_lines<T>(bytes: &[u8], action: impl FnOnce(&LineTable) -> T) -> T {
    match Elf::parse(bytes) {
        Some(file) => file.with_debug_info(|dwarf| action(&LineTable(Context::from_dwarf(dwarf).ok()))),
        None => action(&LineTable(None)),
    }
}

impl LineTable<'_> {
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
            let parts = unit.comp_dir.into_iter().chain(own).map(|part| part.to_string_lossy().into_owned());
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
