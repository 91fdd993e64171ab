//! The writer, fed with made-up records.

mod audit;
mod calls;
mod expansion;
mod files;
mod growth;
mod naive;
mod random;

pub use naive::{level_cores, model_totals};

use super::{LIMITS, MemoryLimits, RunInfo, Writer, WriterOptions};
use crate::Database;
use crate::{Batch, Note};
use pmusim_symbols::Module;
use rusqlite::types::ValueRef;
use std::sync::Arc;
use tempfile::TempDir;

struct Written {
    database: Database,
    _folder: TempDir,
}

fn write(batch: &Batch, options: WriterOptions, limits: MemoryLimits) -> Written {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("test.db");
    let mut recorded = model_totals(&batch.records, &options);
    let mut writer = Writer::with_limits(&path, options, limits).unwrap();
    let mut notes = batch.notes.iter().peekable();
    for start in (0..=batch.records.len()).step_by(101) {
        let among = std::iter::from_fn(|| notes.next_if(|(before, _)| *before < start + 101));
        let notes = among.map(|(before, note)| (before - start, note.clone())).collect();
        writer.send(Batch { records: batch.records[start..].iter().take(101).cloned().collect(), notes }).unwrap();
    }
    writer.send(level_cores(&mut recorded)).unwrap();
    writer.finish(RunInfo { recorded, ..RunInfo::default() }).unwrap();
    Written { database: Database::open(path).unwrap(), _folder: folder }
}

fn trace(batch: &Batch) -> Written {
    write(batch, WriterOptions { trace: true, cores: 2, ..WriterOptions::default() }, LIMITS)
}

impl Written {
    /// Each row as its columns with spaces between.
    fn rows(&self, sql: &str) -> Vec<String> {
        let mut statement = self.database.connection().prepare(sql).unwrap();
        let columns = statement.column_count();
        let text = |value: ValueRef| match value {
            ValueRef::Integer(number) => number.to_string(),
            ValueRef::Real(number) => number.to_string(),
            ValueRef::Text(text) => String::from_utf8_lossy(text).into(),
            _ => "NULL".into(),
        };
        let rows = statement
            .query_map([], |row| Ok(Vec::from_iter((0..columns).map(|n| text(row.get_ref_unwrap(n)))).join(" ")));
        rows.unwrap().collect::<Result<_, _>>().unwrap()
    }
}

/// Maps a module that has the named functions `size` bytes apart, from its own address 0x1000.
fn map(pid: Option<u32>, path: &str, bias: u64, size: u64, names: &[&str]) -> Note {
    let symbols = names.iter().zip(0..).map(|(name, index)| (0x1000 + size * index, name.to_string())).collect();
    let length = size * names.len() as u64;
    let module = Arc::new(Module::new(path.into(), vec![0; length as usize].into()).with_symbols(symbols));
    let start = 0x1000 + bias;
    Note::MapModule { pid, start, end: start + length, bias, module }
}

fn starting_with(notes: impl IntoIterator<Item = Note>) -> Batch {
    Batch { records: Vec::new(), notes: notes.into_iter().map(|note| (0, note)).collect() }
}
