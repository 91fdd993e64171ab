//! The writer, fed with made-up records.

mod calls;
mod expansion;
mod files;
mod growth;
mod naive;
mod random;

use super::{LIMITS, Limits, Options, RunInfo, Writer};
use crate::Database;
use pmusim_model::record::{Module, Note, Record};
use rusqlite::types::ValueRef;
use std::sync::Arc;
use tempfile::TempDir;

struct Written {
    database: Database,
    _folder: TempDir,
}

fn write(records: &[Record], options: Options, limits: Limits) -> Written {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("test.db");
    let mut writer = Writer::with_limits(&path, options, limits).unwrap();
    for batch in records.chunks(101) {
        writer.send(batch.to_vec()).unwrap();
    }
    writer.finish(RunInfo::default()).unwrap();
    Written { database: Database::open(path).unwrap(), _folder: folder }
}

fn trace(records: &[Record]) -> Written {
    write(records, Options { trace: true, cores: 2, ..Options::default() }, LIMITS)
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
fn map(pid: Option<u32>, path: &str, bias: u64, size: u64, names: &[&str]) -> Record {
    let symbols = names.iter().zip(0..).map(|(name, index)| (0x1000 + size * index, name.to_string())).collect();
    let length = size * names.len() as u64;
    let module = Arc::new(Module { path: path.into(), bytes: vec![0; length as usize].into(), symbols });
    let start = 0x1000 + bias;
    Record::Note(Box::new(Note::MapModule { pid, start, end: start + length, bias, module }))
}
