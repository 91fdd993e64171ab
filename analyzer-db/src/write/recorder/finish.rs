//! Writes what was kept in memory, once the run is over.

use super::Recorder;
use crate::write::audit::{Mismatch, audit};
use crate::write::insert::{insert, row, sql};
use crate::write::listing::CodeListing;
use crate::write::periods::CorePeriods;
use crate::write::totals::write_totals;
use crate::write::trace::TraceWriter;
use crate::write::{RunInfo, WriterOptions};
use anyhow::{Result, anyhow, ensure};
use pmusim_model::Totals;

impl Recorder<'_> {
    /// The tables are complete even if the records do not add up to what the model counted.
    pub fn finish(mut self, options: &WriterOptions, info: &RunInfo) -> Result<Option<Mismatch>> {
        let (counted, cores) = (&info.recorded[..], options.cores);
        ensure!(counted.len() == cores, "totals came for {} of {cores} cores", counted.len());
        self.end_context()?;
        self.close_threads(|_| true)?;
        self.sampler.close_all(self.calls.tree())?;
        self.pool_processes(true)?;
        self.hand_over_calls()?;
        let holders = self.pools.holders(&mut self.catalog);
        let extent = self.sampler.extent.clone().unwrap_or_default();
        let (db, selection, catalog) = (self.db, &self.selection, &self.catalog);

        // The simulator has stopped, so its processor is free to disassemble.
        let (recorded, max_span) = std::thread::scope(|scope| -> Result<_> {
            let listing = scope.spawn(|| CodeListing::new(catalog, options));
            self.profile_tables.add(db, &mut self.profile, selection, &holders)?;
            self.pools.write(db)?;
            self.objects.write(db)?;
            self.periods.iter_mut().try_for_each(CorePeriods::flush)?;
            self.interrupts.finish()?;
            self.calls.write(db, selection, catalog)?;
            let recorded = self.sums.write_cycle_stack(db, self.sampler.write(db, selection)?, cores, catalog)?;
            write_totals(db, counted, selection)?;
            self.sums.write_traffic(db)?;
            catalog.write(db)?;
            listing.join().map_err(|_| anyhow!("the disassembler crashed"))?.write(db)?;
            Ok((recorded, self.trace.map_or(Ok(0), TraceWriter::finish)?))
        })?;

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
        insert(db, sql!("run"), row)?;
        Ok(audit(counted, &recorded))
    }
}
