//! The writer, fed with made-up runs.

mod audit;
mod calls;
mod expansion;
mod files;
mod growth;
mod naive;
mod player;
mod random;
pub mod script;

use super::{LIMITS, MemoryLimits, RunInfo, Writer, WriterOptions};
use crate::{Database, Note};
use naive::{level_cores, model_totals};
use player::play;
use pmusim_symbols::Module;
use rusqlite::types::ValueRef;
use script::Step;
use std::path::Path;
use std::sync::Arc;
use tempfile::TempDir;

struct Written {
    database: Database,
    _folder: TempDir,
}

/// Writes a database of the script, with what the model would have counted.
pub fn write_at(path: &Path, script: &[Step], options: WriterOptions, info: RunInfo) -> Database {
    complete(Writer::create(path, options).unwrap(), script, info);
    Database::open(path).unwrap()
}

fn write(script: &[Step], options: WriterOptions, limits: MemoryLimits) -> Written {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("test.db");
    complete(Writer::with_limits(&path, options, limits).unwrap(), script, RunInfo::default());
    Written { database: Database::open(path).unwrap(), _folder: folder }
}

fn complete(mut writer: Writer, script: &[Step], info: RunInfo) {
    let mut recorded = model_totals(script, &writer.options);
    play(script, &mut writer);
    level_cores(&mut recorded).into_iter().for_each(|note| writer.note(note));
    writer.finish(RunInfo { recorded, ..info }).unwrap();
}

fn trace(script: &[Step]) -> Written {
    write(script, WriterOptions { trace: true, cores: 2, ..WriterOptions::default() }, LIMITS)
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
fn map(pid: Option<u32>, path: &str, bias: u64, size: u64, names: &[&str]) -> Step {
    let symbols = names.iter().zip(0..).map(|(name, index)| (0x1000 + size * index, name.to_string())).collect();
    let length = size * names.len() as u64;
    let module = Arc::new(Module::new(path.into(), vec![0; length as usize].into()).with_symbols(symbols));
    let start = 0x1000 + bias;
    Note::MapModule { pid, start, end: start + length, bias, module }.into()
}
