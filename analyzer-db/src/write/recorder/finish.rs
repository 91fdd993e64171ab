//! Writes what was kept in memory, once the run is over.

use super::Recorder;
use crate::write::audit::{Mismatch, audit};
use crate::write::insert::{insert, row, sql};
use crate::write::totals::{write_cycle_stack, write_totals};
use crate::write::{RunInfo, WriterOptions};
use anyhow::{Result, ensure};
use pmusim_model::{Cycle, Totals};

impl Recorder {
    /// Every census must have come. The tables are complete even if they do not add up to what the model counted.
    pub fn finish(mut self, options: &WriterOptions, info: &RunInfo) -> Result<Option<Mismatch>> {
        let (counted, cores) = (&info.recorded[..], options.cores);
        ensure!(counted.len() == cores, "totals came for {} of {cores} cores", counted.len());
        self.listing.close(&self.catalog);
        self.end_context();
        self.close_threads(|_, _| true);
        self.sampler.close_all(self.calls.tree());
        self.pool_tasks(true);
        self.hand_over_calls();
        let holders = self.pools.holders(&mut self.catalog);
        let extent = self.sampler.extent.clone().unwrap_or_default();
        let max_span = self.sampler.trace.take().map_or(0, |trace| trace.finish(extent.end));
        let (store, selection, catalog) = (&self.store, &self.selection, &self.catalog);

        self.profile_tables.add(store, &mut self.profile, selection, &holders);
        self.pools.write(store, catalog);
        self.sharing.write(store, catalog);
        self.waits.finish(Cycle(extent.end), store, catalog);
        self.profile.objects().write(store);
        self.periods.into_iter().for_each(|mut periods| periods.flush());
        self.interrupts.finish(store);
        self.exceptions.finish(store, &self.pools);
        self.calls.write(store, selection, catalog);
        let sampled = self.sums.with_idle(self.sampler.write(store, selection));
        write_cycle_stack(store, &sampled);
        write_totals(store, counted, selection);
        self.sums.write_traffic(store);
        catalog.write(store);
        self.listing.join()?;

        let row = row! {
            program: &info.program,
            sha256: &info.sha256,
            board: &info.board,
            config: &info.config,
            version: &info.version,
            status: info.ending.status(),
            exit_code: info.ending.is_guests_own().then(|| info.ending.exit_code(0)),
            cycles: counted.iter().map(Totals::cycles).max(),
            instructions: self.instructions,
            clock_hz: info.clock_hz,
            max_span,
            cores,
            bus_divider: options.bus_divider,
            trace: options.trace,
            start_cycle: extent.start,
            end_cycle: extent.end,
            command: serde_json::to_string(&info.command)?,
            restored_at: info.restored_at.as_ref(),
            reached_until: info.reached_until,
        };
        insert(store, sql!("run"), row);
        let profiled = self.sums.with_idle(self.profile_tables.charged);
        Ok([sampled, profiled].iter().find_map(|by_who| audit(counted, by_who, catalog)))
    }
}
