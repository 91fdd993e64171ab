//! What a database leaves out so as not to grow with its run, and what to tell whoever asks for that.

use super::Analysis;
use crate::definition::Definition;
use crate::sql::{Select, sql};
use anyhow::{Result, anyhow, ensure};
use pmusim_notation::{escape, thousands};
use std::collections::BTreeSet;

/// The views in which a pool stands for its processes or threads.
pub(super) const PROFILE_VIEWS: [&str; 7] =
    ["pc_events", "pc_stalls", "function_profile", "function_stalls", "call_tree", "data_events", "data_stalls"];

impl Analysis<'_> {
    /// Why the scope has no profile by function or instruction, if it takes only part of a pool.
    pub fn missing_profile(&self) -> Result<Option<String>> {
        let kinds = [
            (&self.scope.pids, ["process", "processes"], [sql!("run/pools"), sql!("run/processes")]),
            (&self.scope.tids, ["thread", "threads"], [sql!("run/thread_pools"), sql!("run/threads")]),
        ];
        for (ids, [kind, plural], [pools, names]) in kinds {
            let Some(ids) = ids else { continue };
            let pools: Vec<(u32, u32)> = self.rows(pools, &[], |row| row.try_into())?;
            let ids = BTreeSet::from_iter(ids);
            let Some((id, pool)) = pools.iter().find(|(id, pool)| ids.contains(id) && !ids.contains(pool)) else {
                continue;
            };
            let name = self.names(names)?.remove(pool).unwrap_or_default();
            return Ok(Some(format!(
                "the code of {kind} {id} is profiled in one pool of {} short {plural}, {}: \
                 choose them all with --{kind} {pool}, or run the program again with --trace",
                thousands(pools.iter().filter(|(_, other)| other == pool).count() as u64),
                escape(&format!("{name:?}"))
            )));
        }
        Ok(None)
    }

    /// `subject` has its verb, as in "waits are".
    pub(super) fn require_whole_run(&self, subject: &str) -> Result<()> {
        ensure!(
            !self.scope.has_range(),
            "{subject} kept for the whole run only: give --from and --until to `pmusim run`"
        );
        Ok(())
    }

    pub(crate) fn require_profile(&self) -> Result<()> {
        self.missing_profile()?.map_or(Ok(()), |reason| Err(anyhow!(reason)))
    }

    /// How many interrupts have no row in `interrupts`.
    pub(crate) fn unlisted_interrupts(&self) -> Result<u64> {
        self.row(sql!("interrupts/unlisted"), &[], |row| row.get(0))
    }

    /// Fails if the scope's part of what `query` reads was not kept. Gives a warning if some of it may not have been.
    pub fn check_query(&self, query: &Definition, has_range: bool) -> Result<Option<String>> {
        if query.reads(&PROFILE_VIEWS) {
            self.require_profile()?;
        }
        // The stock query asks for the worst, which are kept.
        let is_stock = !query.is_plugin && !query.name.is_empty();
        let needs_all = query.reads(&["interrupts", "interrupt_delays"]) && (has_range || !is_stock);
        let unlisted = if needs_all { self.unlisted_interrupts()? } else { 0 };
        Ok((unlisted > 0).then(|| {
            format!(
                "`interrupts` lists the first and the worst, and leaves out {}: `interrupt_totals` counts them all, \
                 and a run with --trace lists them all",
                thousands(unlisted)
            )
        }))
    }
}
