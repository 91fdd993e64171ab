//! What the loader needs from an ELF file.

use super::program::has_image_header;
use anyhow::{Result, anyhow, bail, ensure};
use object::read::elf::{Dyn, ElfFile64, FileHeader, ProgramHeader, SectionHeader};
use object::{LittleEndian as LE, Object, elf};
use std::ops::Range;

pub const MAGIC: &[u8] = &elf::ELFMAG;
const DEFAULT_LINUX_BASE: u64 = 0x40_0000;

pub struct Executable<'a> {
    file: ElfFile64<'a, LE>,
    pub segments: Vec<Segment<'a>>,
}

pub struct Segment<'a> {
    pub addresses: Range<u64>,
    pub physical: u64,
    pub bytes: &'a [u8],
    pub executable: bool,
}

impl Segment<'_> {
    /// The RAM that loading takes. Data that start-up code copies elsewhere takes only its stored part.
    pub fn footprint(&self) -> Range<u64> {
        let in_place = self.physical == self.addresses.start;
        if in_place {
            self.addresses.clone()
        } else {
            self.physical..self.physical.saturating_add(self.bytes.len() as u64)
        }
    }
}

fn check_header(bytes: &[u8]) -> Result<()> {
    ensure!(bytes.len() >= 20, "is truncated; build or copy it again");
    let advice = "pmusim runs little-endian AArch64 only, so build it with aarch64-linux-gnu-gcc";
    ensure!(bytes[5] != elf::ELFDATA2MSB, "is a big-endian program; {advice}");
    let half = |offset: usize| u16::from_le_bytes([bytes[offset], bytes[offset + 1]]);
    match half(18) {
        elf::EM_AARCH64 if bytes[4] != elf::ELFCLASS32 => {}
        elf::EM_AARCH64 | elf::EM_ARM => bail!("is a 32-bit Arm program; {advice}"),
        elf::EM_X86_64 => bail!("is an x86-64 program, not an Arm one; {advice}"),
        elf::EM_386 => bail!("is a 32-bit x86 program, not an Arm one; {advice}"),
        elf::EM_RISCV => bail!("is a RISC-V program, not an Arm one; {advice}"),
        other => bail!("is not an Arm program (ELF machine {other}); {advice}"),
    }
    match half(16) {
        elf::ET_EXEC | elf::ET_DYN => Ok(()),
        elf::ET_REL => bail!("is an object file, not a program; link it first (leave out -c)"),
        _ => bail!("is a core dump or some other ELF file that is not a program; give the executable"),
    }
}

impl<'a> Executable<'a> {
    /// An error is the rest of a sentence that starts with the file's name.
    pub fn parse(bytes: &'a [u8]) -> Result<Executable<'a>> {
        check_header(bytes)?;
        let damaged = || anyhow!("is truncated or damaged; build or copy it again");
        let file = ElfFile64::<LE>::parse(bytes).map_err(|_| damaged())?;
        let loaded = |are_notes: bool| {
            let is_chosen = move |section: &&elf::SectionHeader64<LE>| {
                section.sh_flags(LE) & u64::from(elf::SHF_ALLOC) != 0
                    && (section.sh_type(LE) == elf::SHT_NOTE) == are_notes
            };
            file.elf_section_table().iter().filter(is_chosen).map(|section| section.sh_addr(LE))
        };
        let mut contents: Vec<u64> = loaded(false).collect();
        contents.sort_unstable();
        let mut segments = Vec::new();
        for header in file.elf_program_headers().iter().filter(|header| header.p_type(LE) == elf::PT_LOAD) {
            let data = header.data(LE, bytes).map_err(|()| damaged())?;
            let start = header.p_vaddr(LE);
            let end = start.checked_add(header.p_memsz(LE).max(data.len() as u64)).ok_or_else(damaged)?;
            // Linkers put the file's headers and notes in front of the code, often below RAM. No program needs them.
            let is_front = header.p_offset(LE) == 0 || loaded(true).any(|note| note == start);
            let first = match contents.get(contents.partition_point(|address| *address < start)) {
                _ if contents.is_empty() || !is_front => start,
                first => first.map_or(end, |first| end.min(*first)),
            };
            if first < end {
                segments.push(Segment {
                    addresses: first..end,
                    physical: header.p_paddr(LE).wrapping_add(first - start),
                    bytes: data.get((first - start) as usize..).unwrap_or_default(),
                    executable: header.p_flags(LE) & elf::PF_X != 0,
                });
            }
        }
        ensure!(segments.iter().any(|segment| !segment.bytes.is_empty()), "holds nothing to load; give the executable");
        Ok(Executable { file, segments })
    }

    /// With the MMU off.
    pub fn entry(&self) -> u64 {
        let entry = self.file.elf_header().e_entry(LE);
        let segment = self.segments.iter().find(|segment| segment.executable && segment.addresses.contains(&entry));
        segment.map_or(entry, |segment| segment.physical.wrapping_add(entry - segment.addresses.start))
    }

    pub fn has_symbol(&self, name: &str) -> bool {
        self.file.symbol_by_name(name).is_some()
    }

    pub fn is_kernel(&self) -> bool {
        self.segments[0].addresses.start >> 63 == 1 && has_image_header(self.segments[0].bytes)
    }

    /// ELF does not say. A C library leaves its mark; without one, the instructions tell.
    pub fn is_for_linux(&self) -> bool {
        if self.file.elf_program_headers().iter().any(|header| self.shows_linux(header).unwrap_or(false)) {
            return true;
        }
        const SYSTEM_CALL: u32 = 0xd400_0001;
        let usual_place = self.file.elf_program_headers().iter().any(|header| header.p_vaddr(LE) == DEFAULT_LINUX_BASE)
            && self.segments[0].addresses.start >> 20 == DEFAULT_LINUX_BASE >> 20;
        self.code().any(|word| word == SYSTEM_CALL) && (usual_place || !self.code().any(is_privileged))
    }

    fn shows_linux(&self, header: &elf::ProgramHeader64<LE>) -> object::Result<bool> {
        let entries = header.dynamic(LE, self.file.data())?.unwrap_or_default();
        if entries.iter().any(|entry| entry.d_tag(LE) == u64::from(elf::DT_NEEDED)) {
            return Ok(true);
        }
        let Some(mut notes) = header.notes(LE, self.file.data())? else { return Ok(false) };
        while let Some(note) = notes.next()? {
            if matches!((note.name(), note.n_type(LE)), (b"GNU", elf::NT_GNU_ABI_TAG) | (b"Go" | b"Android", _)) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn code(&self) -> impl Iterator<Item = u32> {
        let sections = self.file.elf_section_table().iter();
        let mut parts: Vec<&[u8]> = sections
            .filter(|section| section.sh_flags(LE) & u64::from(elf::SHF_EXECINSTR) != 0)
            .filter_map(|section| section.data(LE, self.file.data()).ok())
            .collect();
        if parts.is_empty() {
            parts.extend(self.segments.iter().filter(|segment| segment.executable).map(|segment| segment.bytes));
        }
        // Bounded, since a damaged file can list the same bytes any number of times.
        let words = parts.into_iter().flat_map(|part| part.as_chunks().0).take(self.file.data().len());
        words.map(|word| u32::from_le_bytes(*word))
    }
}

/// ERET, a semihosting or firmware call, or a write to a vector base register.
fn is_privileged(word: u32) -> bool {
    matches!(word, 0xd69f_03e0 | 0xd45e_0000 | 0xd400_0002 | 0xd400_0003)
        || matches!(word & !0x1f, 0xd518_c000 | 0xd51c_c000 | 0xd51e_c000)
}
