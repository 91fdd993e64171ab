//! The sums over the whole run.

use super::catalog::{Catalog, WhoId};
use super::insert::{Bulk, insert, row, sql};
use super::selection::Selection;
use anyhow::Result;
use pmusim_model::record::{BusKind, Who};
use pmusim_model::{Cause, CostId, Cycles, Event, Totals};
use rusqlite::Connection;
use std::collections::BTreeMap;

#[derive(Clone, Copy, Default)]
struct TrafficSums {
    transactions: u64,
    bytes: u64,
    cycles: u64,
    max_cycles: u64,
}

/// What belongs to no instruction's counts.
#[derive(Default)]
pub struct RunSums {
    idle: BTreeMap<(WhoId, Cause), u64>,
    /// By who, then kind.
    traffic: Vec<[TrafficSums; BusKind::ALL.len()]>,
}

impl RunSums {
    pub fn add_idle(&mut self, who: WhoId, cause: Cause, Cycles(cycles): Cycles) {
        *self.idle.entry((who, cause)).or_default() += cycles;
    }

    pub fn add_transaction(&mut self, who: WhoId, kind: BusKind, bytes: u8, cycles: u32) {
        if who as usize >= self.traffic.len() {
            self.traffic.resize(who as usize + 1, Default::default());
        }
        let traffic = &mut self.traffic[who as usize][kind as usize];
        traffic.transactions += 1;
        traffic.bytes += u64::from(bytes);
        traffic.cycles += u64::from(cycles);
        traffic.max_cycles = traffic.max_cycles.max(cycles.into());
    }

    /// They go to the last `who` of their core.
    pub fn add_unplaced(&mut self, core: u8, Cycles(cycles): Cycles, catalog: &mut Catalog) {
        let last = catalog.whos.iter().rfind(|who| who.core == core).copied();
        self.add_idle(
            catalog.who_id(last.unwrap_or(Who { core, ..Who::default() })),
            Cause::Unrecorded,
            Cycles(cycles),
        );
    }

    /// Writes each `who`'s cycle stack, given what its instructions were `charged`. Returns each core's sum of them.
    pub fn write_cycle_stack(
        &self,
        db: &Connection,
        mut charged: BTreeMap<WhoId, Totals>,
        cores: usize,
        catalog: &Catalog,
    ) -> Result<Vec<Totals>> {
        for (&(who, cause), &cycles) in &self.idle {
            charged.entry(who).or_default().add(cause, cycles);
        }
        let mut by_core = vec![Totals::default(); cores];
        for (&who, totals) in &charged {
            by_core[usize::from(catalog.who(who).core)] += &totals.with_implied_events();
            for (id, cycles) in totals.nonzero().filter(|(id, _)| id.is_cause()) {
                insert(db, sql!("cycle_stack"), row! { who, cause: id.0, cycles })?;
            }
        }
        Ok(by_core)
    }

    pub fn write_traffic(&self, db: &Connection) -> Result<()> {
        for (who, kinds) in self.traffic.iter().enumerate() {
            for (kind, traffic) in kinds.iter().enumerate().filter(|(_, traffic)| traffic.transactions > 0) {
                let TrafficSums { transactions, bytes, cycles, max_cycles } = *traffic;
                insert(db, sql!("bus_totals"), row! { who, kind, transactions, bytes, cycles, max_cycles })?;
            }
        }
        Ok(())
    }
}

/// `totals` is what the model `counted`, where every other view comes from the records.
pub fn write_totals(db: &Connection, counted: &[Totals], selection: &Selection) -> Result<()> {
    let mut rows = Bulk::new(db, sql!("totals"));
    for (core, totals) in counted.iter().enumerate() {
        for &event in Event::ALL.iter().filter(|&&event| selection.keeps(event)) {
            rows.push(row! { core, event: CostId::from(event).0, count: totals[event] })?;
        }
    }
    rows.flush()
}
