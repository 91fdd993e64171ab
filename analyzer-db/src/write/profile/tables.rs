//! Sets the profile by instruction down in the database, as often as it grows too large to hold.

use super::{InstructionProfile, InstructionTotals};
use crate::counts::{add_packed, encode, json_numbers};
use crate::write::catalog::WhoId;
use crate::write::insert::{Bulk, row, sql};
use crate::write::selection::Selection;
use crate::write::store::Store;
use pmusim_model::Totals;
use rusqlite::fallible_iterator::FallibleIterator;
use rusqlite::functions::FunctionFlags;
use rusqlite::{Batch, Connection, named_params};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Default)]
pub struct ProfileTables {
    /// Those that have rows.
    written: BTreeSet<WhoId>,
    /// What has been set down under each.
    pub charged: BTreeMap<WhoId, Totals>,
}

/// Gives the writer's statements `add_counts`, which adds two `counts` columns.
pub fn define_functions(db: &Connection) -> rusqlite::Result<()> {
    db.create_scalar_function("add_counts", 2, FunctionFlags::SQLITE_DETERMINISTIC, |arguments| {
        let mut sum = Totals::default();
        for argument in [0, 1] {
            add_packed(&mut sum, json_numbers(arguments.get_raw(argument).as_str()?));
        }
        Ok(encode(sum.nonzero()))
    })
}

impl ProfileTables {
    /// Empties `profile` into the tables, under each `who`'s holder.
    pub fn add(&mut self, store: &Store, profile: &mut InstructionProfile, selection: &Selection, holders: &[WhoId]) {
        self.move_to_pools(store, holders);
        let (mut pc_rows, mut data_rows) = (Bulk::new(store, sql!("pc_sums")), Bulk::new(store, sql!("data_counts")));
        profile.drain(holders, |InstructionTotals { code, who, object, totals }| {
            let stored = selection.complete(totals);
            if let Some(object) = object {
                stored.nonzero().for_each(|(id, count)| data_rows.push(row! { code, who, object, id: id.0, count }));
            } else {
                pc_rows.push(row! { code, who, counts: encode(stored.nonzero()) });
                self.written.insert(who);
                *self.charged.entry(who).or_default() += totals;
            }
        });
    }

    /// Adds the rows of each `who` that has joined a pool since they were written to those of the pool.
    fn move_to_pools(&mut self, store: &Store, holders: &[WhoId]) {
        let pooled = self.written.extract_if(.., |&who| holders[who as usize] != who);
        let moved = BTreeMap::from_iter(pooled.map(|who| (who, holders[who as usize])));
        if moved.is_empty() {
            return;
        }
        self.written.extend(moved.values());
        store.run(move |db| {
            let (moved, mut statements) = (serde_json::to_string(&moved)?, Batch::new(db, sql!("move_to_pools")));
            while let Some(mut statement) = statements.next()? {
                statement.execute(named_params! { ":moved": moved })?;
            }
            Ok(())
        });
    }
}
