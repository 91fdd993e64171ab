//! Tells the profile which program, library or mapping each address belongs to.

use super::Process;
use super::elf::Layout;
use super::files::{HostFile, open_regular};
use super::memory::{Area, Backing};
use super::threads::PID;
use anyhow::{Context, Result};
use pmusim_db::Note;
use pmusim_symbols::Module;
use serde::{Deserialize, Serialize};
use std::fs::OpenOptions;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

const LARGEST_MODULE: u64 = 4 << 30;

#[derive(Serialize, Deserialize)]
pub struct MappedModule {
    span: Range<u64>,
    bias: u64,
    pub file: HostFile,
    checksum: u32,
}

fn checksum(bytes: &[u8]) -> u32 {
    let mut crc = flate2::Crc::new();
    crc.update(bytes);
    crc.sum()
}

/// All of a file that starts as ELF files do.
pub fn read_elf(file: &HostFile) -> Option<Arc<[u8]>> {
    let mut magic = [0; 4];
    file.read_at(&mut magic, 0).ok()?;
    let length = file.length().ok().filter(|&length| length <= LARGEST_MODULE && magic == object::elf::ELFMAG)?;
    let mut bytes = vec![0; length as usize];
    file.read_at(&mut bytes, 0).ok()?;
    Some(bytes.into())
}

impl MappedModule {
    pub fn is_stored_at(&self, path: &Path) -> bool {
        let handle = open_regular(path, OpenOptions::new().read(true)).ok().map(Arc::new);
        read_elf(&HostFile { handle, ..self.file.clone() }).is_some_and(|bytes| checksum(&bytes) == self.checksum)
    }

    fn note(&self, bytes: Arc<[u8]>) -> Note {
        let module = Arc::new(Module { path: self.file.path.display().to_string(), bytes, symbols: Vec::new() });
        Note::MapModule { pid: Some(PID), start: self.span.start, end: self.span.end, bias: self.bias, module }
    }
}

impl Process {
    pub(super) fn note_module(&mut self, file: &HostFile, bytes: Arc<[u8]>, layout: &Layout, bias: u64) {
        let span = layout.span().start.wrapping_add(bias)..layout.span().end.wrapping_add(bias);
        if span.is_empty() {
            return;
        }
        self.modules.retain(|other| other.span.end <= span.start || span.end <= other.span.start);
        let module = MappedModule { span, bias, file: file.clone(), checksum: checksum(&bytes) };
        self.requests.notes.push(module.note(bytes));
        self.modules.push(module);
    }

    /// A dynamic linker maps a library piece by piece. The first piece of code announces all of it.
    pub(super) fn note_mapping(&mut self, area: &Area) {
        if self.modules.iter().any(|module| module.span.start <= area.start && area.end <= module.span.end) {
            return;
        }
        if let Backing::File { file, offset } = &area.backing
            && area.protection.execute
            && let Some(bytes) = read_elf(file)
            && let Ok(layout) = Layout::parse(&bytes)
            && let Some(bias) = layout.bias(area.start, *offset)
        {
            return self.note_module(file, bytes, &layout, bias);
        }
        let name = Some(area.name()).filter(|name| !name.is_empty());
        let name = name.unwrap_or_else(|| format!("[mmap {:#x}]", area.start));
        self.requests.notes.push(Note::MapData { pid: Some(PID), start: area.start, end: area.end, name });
    }

    pub(super) fn note_unmapping(&mut self, range: Range<u64>) {
        self.modules.retain(|module| !range.contains(&module.span.start));
        self.requests.notes.push(Note::Unmap { pid: Some(PID), start: range.start, end: range.end });
    }

    pub(super) fn note_name(&mut self) {
        let Some(thread) = self.threads.all.get(&PID) else { return };
        self.requests.notes.push(Note::Process { pid: PID, name: String::from_utf8_lossy(&thread.name).into_owned() });
    }

    /// Describes the whole process to a profile that has not seen it grow. Code that has not been paged in yet
    /// must still be what it was.
    pub(super) fn note_everything(&mut self) -> Result<()> {
        self.note_name();
        for area in self.memory.areas.iter().cloned().collect::<Vec<_>>() {
            self.note_mapping(&Area { protection: Default::default(), ..area });
        }
        for module in &self.modules {
            let bytes =
                read_elf(&module.file).filter(|bytes| checksum(bytes) == module.checksum).with_context(|| {
                    format!("{} has changed since the checkpoint was saved; save it again", module.file.path.display())
                })?;
            self.requests.notes.push(module.note(bytes));
        }
        Ok(())
    }
}
