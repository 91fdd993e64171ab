//! What loading needs to know of an ELF file.

use super::memory::{ADDRESS_LIMIT, PAGE, Protection};
use anyhow::{Context, Result, ensure};
use object::LittleEndian as LE;
use object::elf::{self, FileHeader64};
use object::read::elf::{FileHeader, ProgramHeader};
use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

pub struct Segment {
    pub address: u64,
    pub offset: u64,
    pub file_bytes: u64,
    pub memory_bytes: u64,
    pub protection: Protection,
}

/// Addresses are the file's own.
pub struct Layout {
    /// Not empty, and all within the address space and the file.
    pub segments: Vec<Segment>,
    pub entry: u64,
    pub headers: u64,
    pub header_count: u64,
    pub movable: bool,
    pub alignment: u64,
    pub interpreter: Option<PathBuf>,
    pub executable_stack: bool,
}

impl Layout {
    pub fn parse(bytes: &[u8]) -> Result<Layout> {
        let header = FileHeader64::<LE>::parse(bytes).ok().filter(|header| header.is_little_endian());
        let header = header.context("it is not a 64-bit little-endian ELF file")?;
        ensure!(header.e_machine(LE) == elf::EM_AARCH64, "it is not for AArch64; build it with aarch64-linux-gnu-gcc");
        ensure!(matches!(header.e_type(LE), elf::ET_EXEC | elf::ET_DYN), "it is not an executable; link it first");
        let headers = header.program_headers(LE, bytes).ok().context("it is truncated; build or copy it again")?;
        let mut layout = Layout {
            segments: Vec::new(),
            entry: header.e_entry(LE),
            headers: 0,
            header_count: headers.len() as u64,
            movable: header.e_type(LE) == elf::ET_DYN,
            alignment: PAGE,
            interpreter: None,
            executable_stack: false,
        };
        for segment in headers {
            let has = |flag: u32| segment.p_flags(LE) & flag != 0;
            if let Some(name) = segment.interpreter(LE, bytes).ok().context("its interpreter's name is damaged")? {
                layout.interpreter = Some(OsStr::from_bytes(name).into());
            }
            layout.executable_stack |= segment.p_type(LE) == elf::PT_GNU_STACK && has(elf::PF_X);
            if segment.p_type(LE) != elf::PT_LOAD || segment.p_memsz(LE) == 0 {
                continue;
            }
            let (address, memory_bytes) = (segment.p_vaddr(LE), segment.p_memsz(LE));
            let (offset, file_bytes) = segment.file_range(LE);
            let in_file = file_bytes == 0 || offset.saturating_add(file_bytes) <= bytes.len() as u64;
            ensure!(in_file, "it is truncated; build or copy it again");
            ensure!(
                address.saturating_add(memory_bytes) < ADDRESS_LIMIT
                    && file_bytes <= memory_bytes
                    && (file_bytes == 0 || offset % PAGE == address % PAGE),
                "Linux cannot map its segment at {address:#x}; if it is a bare-metal program, pass --mode bare-metal"
            );
            if let Some(into) = header.e_phoff(LE).checked_sub(offset).filter(|&into| into < file_bytes) {
                layout.headers = address + into;
            }
            if segment.p_align(LE).is_power_of_two() {
                layout.alignment = layout.alignment.max(segment.p_align(LE).min(1 << 30));
            }
            let protection = Protection {
                read: has(elf::PF_R | elf::PF_W | elf::PF_X),
                write: has(elf::PF_W),
                execute: has(elf::PF_X),
            };
            layout.segments.push(Segment { address, offset, file_bytes, memory_bytes, protection });
        }
        ensure!(!layout.segments.is_empty(), "it has nothing to load; link it first");
        Ok(layout)
    }

    /// The pages from its first segment to its last.
    pub fn span(&self) -> Range<u64> {
        let start = self.segments.iter().map(|segment| segment.address).min().unwrap_or(0);
        let end = self.segments.iter().map(|segment| segment.address + segment.memory_bytes).max().unwrap_or(0);
        start & !(PAGE - 1)..end.next_multiple_of(PAGE)
    }

    /// How far the file has been moved, if the page at `offset` is mapped at `address` to run it.
    pub fn bias(&self, address: u64, offset: u64) -> Option<u64> {
        let holds = |segment: &&Segment| {
            (segment.offset & !(PAGE - 1)..segment.offset.saturating_add(segment.file_bytes)).contains(&offset)
        };
        let segment = self.segments.iter().filter(holds).min_by_key(|segment| !segment.protection.execute)?;
        Some(address.wrapping_sub(offset).wrapping_sub(segment.address.wrapping_sub(segment.offset)))
    }
}
