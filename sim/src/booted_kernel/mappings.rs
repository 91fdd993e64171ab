//! Turns a process's memory areas into the modules and data that a profile names.

use super::files::{Files, VDSO};
use super::structures::{Area, Backing};
use crate::emulated_kernel::Layout;
use pmusim_db::Note;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Mapping {
    start: u64,
    end: u64,
    name: String,
    contents: Contents,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Contents {
    Code { bias: u64, from_initrd: bool },
    Data,
}

impl Mapping {
    pub fn note(&self, pid: u32, files: &mut Files) -> Note {
        let (pid, start, end) = (Some(pid), self.start, self.end);
        match self.contents {
            Contents::Code { bias, from_initrd } => {
                Note::MapModule { pid, start, end, bias, module: files.module(&self.name, from_initrd) }
            }
            Contents::Data => Note::MapData { pid, start, end, name: self.name.clone() },
        }
    }
}

/// The whole of a known file, data included, of which `area` is the code.
fn whole_file(area: &Area, files: &Files) -> Option<Mapping> {
    let (name, offset, bytes) = match &area.backing {
        Backing::File { path, size, offset } => {
            (path.as_str(), *offset, files.program(path).filter(|bytes| bytes.len() as u64 == *size)?)
        }
        Backing::Vdso => (VDSO, 0, files.program(VDSO)?),
        _ => return None,
    };
    let layout = Layout::parse(bytes).ok()?;
    let bias = layout.bias(area.range.start, offset)?;
    let (start, end) = (layout.span().start.wrapping_add(bias), layout.span().end.wrapping_add(bias));
    (start < end).then(|| Mapping {
        start,
        end,
        name: name.into(),
        contents: Contents::Code { bias, from_initrd: true },
    })
}

/// Sorted, and none overlaps another.
pub fn describe(areas: &[Area], files: &Files) -> Vec<Mapping> {
    let mut known: Vec<Mapping> =
        areas.iter().filter(|area| area.executable).filter_map(|area| whole_file(area, files)).collect();
    known.sort();
    known.dedup_by(|later, earlier| later.start < earlier.end);
    let others = areas.iter().filter_map(|area| {
        // The heap can start in the same area as a program's zeroed data.
        let before = known[..known.partition_point(|file| file.start < area.range.end)].last();
        let (start, end) = (area.range.start.max(before.map_or(0, |file| file.end)), area.range.end);
        let (name, contents) = match &area.backing {
            Backing::File { path, offset, .. } if area.executable => {
                (path.clone(), Contents::Code { bias: area.range.start.wrapping_sub(*offset), from_initrd: false })
            }
            Backing::File { path, .. } => (path.clone(), Contents::Data),
            Backing::Heap => ("[heap]".into(), Contents::Data),
            Backing::Stack => ("[stack]".into(), Contents::Data),
            Backing::Anonymous | Backing::Vdso => (format!("[mmap {start:#x}]"), Contents::Data),
        };
        (start < end).then_some(Mapping { start, end, name, contents })
    });
    let mut all: Vec<Mapping> = others.collect();
    all.extend(known);
    all.sort();
    all
}

pub fn changes(pid: u32, old: &[Mapping], new: &[Mapping], files: &mut Files) -> Vec<Note> {
    let (old, new) = (BTreeSet::from_iter(old), BTreeSet::from_iter(new));
    let gone =
        old.difference(&new).map(|mapping| Note::Unmap { pid: Some(pid), start: mapping.start, end: mapping.end });
    gone.chain(new.difference(&old).map(|mapping| mapping.note(pid, files))).collect()
}
