//! Consumes records.

use super::{Options, RunInfo};
use anyhow::Result;
use pmusim_model::record::Record;
use rusqlite::Connection;

pub struct Recorder<'db>(&'db Connection);

impl<'db> Recorder<'db> {
    pub fn new(db: &'db Connection, _: &Options) -> Result<Self> {
        Ok(Recorder(db))
    }

    pub fn consume(&mut self, records: &mut Vec<Record>) -> Result<()> {
        records.clear();
        Ok(())
    }

    pub fn finish(self, info: &RunInfo) -> Result<()> {
        self.0.execute(
            "INSERT INTO _run (program, status, trace) VALUES (?, ?, 0)",
            (&info.program, info.status.name()),
        )?;
        Ok(())
    }
}
