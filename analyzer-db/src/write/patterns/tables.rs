//! Sets the profile by instruction down in the database, as often as it grows too large to hold.

use super::profile::{InstructionTotals, PatternProfile};
use crate::write::catalog::WhoId;
use crate::write::insert::{Bulk, row, sql};
use crate::write::selection::Selection;
use anyhow::Result;
use rusqlite::fallible_iterator::FallibleIterator;
use rusqlite::{Batch, Connection, named_params};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Default)]
pub struct ProfileTables {
    /// Those that have rows.
    written: BTreeSet<WhoId>,
}

impl ProfileTables {
    /// Empties `profile` into the tables, under each `who`'s holder.
    pub fn add(
        &mut self,
        db: &Connection,
        profile: &mut PatternProfile,
        selection: &Selection,
        holders: &[WhoId],
    ) -> Result<()> {
        self.move_to_pools(db, holders)?;
        let (mut pc_rows, mut data_rows) = (Bulk::new(db, sql!("pc_counts")), Bulk::new(db, sql!("data_counts")));
        profile.drain(holders, |&InstructionTotals { code, who, ref totals, ref by_object }| {
            self.written.insert(who);
            for (id, count) in selection.complete(totals).nonzero() {
                pc_rows.push(row! { code, who, id: id.0, count })?;
            }
            for (&object, totals) in by_object {
                for (id, count) in selection.complete(totals).nonzero() {
                    data_rows.push(row! { code, who, object, id: id.0, count })?;
                }
            }
            Ok(())
        })?;
        pc_rows.flush()?;
        data_rows.flush()
    }

    /// Adds the rows of each `who` that has joined a pool since they were written to those of the pool.
    fn move_to_pools(&mut self, db: &Connection, holders: &[WhoId]) -> Result<()> {
        let pooled = self.written.extract_if(.., |&who| holders[who as usize] != who);
        let moved = BTreeMap::from_iter(pooled.map(|who| (who, holders[who as usize])));
        if moved.is_empty() {
            return Ok(());
        }
        self.written.extend(moved.values());
        let (moved, mut statements) = (serde_json::to_string(&moved)?, Batch::new(db, sql!("move_to_pools")));
        while let Some(mut statement) = statements.next()? {
            statement.execute(named_params! { ":moved": moved })?;
        }
        Ok(())
    }
}
