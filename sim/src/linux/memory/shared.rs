//! Pages of `MAP_SHARED` files. All mappings of a page use one frame, which `read` and `write` see as well.

use super::tables::Tables;
use super::{Area, Backing, Fault, Memory, PAGE};
use crate::linux::errno::Answer;
use crate::linux::files::HostFile;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::ops::Range;

#[derive(Serialize, Deserialize)]
struct SharedPage {
    frame: u64,
    mappings: u32,
    file: HostFile,
}

/// By inode and offset.
#[derive(Default, Serialize, Deserialize)]
pub struct SharedPages(BTreeMap<(u64, u64), SharedPage>);

/// The file and offset behind `address`, if `area` shares them.
pub fn place_in_file(area: &Area, address: u64) -> Option<(&HostFile, u64)> {
    match &area.backing {
        Backing::File { file, offset } if area.shared => Some((file, offset.wrapping_add(address - area.start))),
        _ => None,
    }
}

/// A new frame with a page of `file`.
pub fn read_page(tables: &mut Tables, file: &HostFile, offset: u64) -> Result<u64, Fault> {
    let mut bytes = [0; PAGE as usize];
    if file.read_at(&mut bytes, offset).unwrap_or(0) == 0 {
        return Err(Fault::PastEndOfFile);
    }
    let frame = tables.frames.take_small().ok_or(Fault::OutOfMemory)?;
    tables.write(frame, &bytes);
    Ok(frame)
}

impl SharedPage {
    fn write_back(&self, tables: &Tables, offset: u64) -> Answer<()> {
        if !self.file.writable {
            return Ok(());
        }
        let (mut stored, mut mapped) = ([0; PAGE as usize], [0; PAGE as usize]);
        let length = self.file.read_at(&mut stored, offset)?;
        tables.read(self.frame, &mut mapped[..length]);
        if mapped == stored { Ok(()) } else { self.file.write_at(&mapped[..length], offset) }
    }
}

impl SharedPages {
    pub fn files(&mut self) -> impl Iterator<Item = &mut HostFile> {
        self.0.values_mut().map(|page| &mut page.file)
    }

    pub fn acquire(&mut self, tables: &mut Tables, file: &HostFile, offset: u64) -> Result<u64, Fault> {
        if let Some(page) = self.0.get_mut(&(file.inode, offset)) {
            page.mappings += 1;
            if file.writable {
                page.file = file.clone();
            }
            return Ok(page.frame);
        }
        let frame = read_page(tables, file, offset)?;
        self.0.insert((file.inode, offset), SharedPage { frame, mappings: 1, file: file.clone() });
        Ok(frame)
    }

    pub fn release(&mut self, tables: &mut Tables, file: &HostFile, offset: u64) {
        let Some(page) = self.0.get_mut(&(file.inode, offset)) else { return };
        page.mappings -= 1;
        if page.mappings == 0 {
            // As in Linux, only `msync` reports a failure.
            page.write_back(tables, offset).ok();
            tables.frames.release(page.frame, PAGE);
            self.0.remove(&(file.inode, offset));
        }
    }

    /// Brings a private copy of a page up to date with the shared one, if there is one.
    pub fn copy_out(&self, tables: &mut Tables, file: &HostFile, offset: u64, frame: u64) {
        if let Some(page) = self.0.get(&(file.inode, offset)) {
            let mut bytes = [0; PAGE as usize];
            tables.read(page.frame, &mut bytes);
            tables.write(frame, &bytes);
        }
    }

    /// The physical address of each mapped part of `range` in a file, and the part's place in `range`.
    fn overlaps(&self, inode: u64, range: Range<u64>) -> impl Iterator<Item = (u64, Range<usize>)> {
        self.0.range((inode, range.start & !(PAGE - 1))..(inode, range.end)).map(move |(&(_, offset), page)| {
            let (start, end) = (offset.max(range.start), range.end.min(offset.saturating_add(PAGE)));
            (page.frame + start % PAGE, (start - range.start) as usize..(end - range.start) as usize)
        })
    }
}

impl Memory {
    /// Writes every shared page to its file.
    pub fn write_back(&self) -> Answer<()> {
        self.shared.0.iter().try_for_each(|(&(_, offset), page)| page.write_back(&self.tables, offset))
    }

    /// Lays what has been stored through mappings over `bytes`, just read from the file.
    pub fn after_file_read(&self, inode: u64, offset: u64, bytes: &mut [u8]) {
        for (physical, part) in self.shared.overlaps(inode, offset..offset.saturating_add(bytes.len() as u64)) {
            self.tables.read(physical, &mut bytes[part]);
        }
    }

    pub fn after_file_write(&mut self, inode: u64, offset: u64, bytes: &[u8]) {
        for (physical, part) in self.shared.overlaps(inode, offset..offset.saturating_add(bytes.len() as u64)) {
            self.tables.write(physical, &bytes[part]);
        }
    }

    pub fn after_truncation(&mut self, inode: u64, length: u64) {
        for (physical, part) in self.shared.overlaps(inode, length..u64::MAX) {
            self.tables.write(physical, &[0; PAGE as usize][..part.len()]);
        }
    }
}
