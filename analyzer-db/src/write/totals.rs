//! The small tables: the catalogs, and the sums over the whole run.

use super::catalog::{Catalog, Owner, WhoId};
use super::insert::{Bulk, insert, int};
use crate::counts::{BusMeasure, Counts, Id, Selection};
use anyhow::Result;
use pmusim_model::record::BusKind;
use pmusim_model::{Cause, Event};
use rusqlite::Connection;
use std::collections::BTreeMap;

pub fn write_catalogs(db: &Connection, selection: &Selection) -> Result<()> {
    for &event in Event::ALL {
        let (id, fidelity) = (Id::from(event).0, event.fidelity().name());
        let row = (id, event.code(), event.name(), event.description(), fidelity, selection.keeps(event));
        insert(db, "INSERT INTO _events VALUES (?, ?, ?, ?, ?, ?)", row)?;
    }
    for &cause in Cause::ALL {
        let row = (Id::from(cause).0, cause.name(), cause.description(), cause.is_awake());
        insert(db, "INSERT INTO _causes VALUES (?, ?, ?, ?)", row)?;
    }
    for measure in BusMeasure::ALL {
        insert(db, "INSERT INTO _bus_measures VALUES (?, ?)", (Id::from(measure).0, measure.name()))?;
    }
    for &kind in BusKind::ALL {
        insert(db, "INSERT INTO _bus_kinds VALUES (?, ?, ?)", (kind as u8, kind.name(), kind.is_write()))?;
    }
    Ok(())
}

#[derive(Clone, Copy, Default)]
struct Traffic {
    transactions: u64,
    bytes: u64,
    cycles: u64,
    max_cycles: u64,
}

/// What belongs to no instruction's counts.
#[derive(Default)]
pub struct Totals {
    idle: BTreeMap<(WhoId, Cause), u64>,
    /// By who, then kind.
    traffic: Vec<[Traffic; BusKind::ALL.len()]>,
}

impl Totals {
    pub fn add_idle(&mut self, who: WhoId, cause: Cause, cycles: u64) {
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

    /// Makes each core's recorded time that of the longest, and returns it.
    pub fn level_cores(&mut self, recorded: &[u64], catalog: &mut Catalog) -> u64 {
        let longest = recorded.iter().copied().max().unwrap_or(0);
        for (core, &cycles) in (0..).zip(recorded).filter(|(_, cycles)| **cycles < longest) {
            let last = catalog.owners.iter().rfind(|owner| owner.core == core).copied();
            let who = catalog.who(last.unwrap_or(Owner { core, el: 0, pid: 0 }));
            self.add_idle(who, if cycles == 0 { Cause::Off } else { Cause::Unrecorded }, longest - cycles);
        }
        longest
    }

    pub fn write(
        &self,
        db: &Connection,
        mut charged: BTreeMap<WhoId, Counts>,
        cores: usize,
        catalog: &Catalog,
        selection: &Selection,
    ) -> Result<()> {
        for (&(who, cause), &cycles) in &self.idle {
            charged.entry(who).or_default().add(cause, cycles);
        }
        let mut by_core = vec![Counts::default(); cores];
        for (&who, counts) in &charged {
            by_core[usize::from(catalog.owner(who).core)] += &selection.complete(counts);
            for (id, cycles) in counts.nonzero().filter(|(id, _)| id.cause().is_some()) {
                insert(db, "INSERT INTO _cycle_stack VALUES (?, ?, ?)", (who, id.0, cycles as i64))?;
            }
        }
        let mut rows = Bulk::new(db, "_totals");
        for (core, counts) in (0u64..).zip(&by_core) {
            for &event in Event::ALL.iter().filter(|&&event| selection.keeps(event)) {
                rows.push([int(core), int(Id::from(event).0), int(counts[event])])?;
            }
        }
        rows.flush()?;
        for (who, kinds) in self.traffic.iter().enumerate() {
            for (kind, traffic) in kinds.iter().enumerate().filter(|(_, traffic)| traffic.transactions > 0) {
                let row = (who, kind, traffic.transactions, traffic.bytes, traffic.cycles, traffic.max_cycles);
                insert(db, "INSERT INTO _bus_totals VALUES (?, ?, ?, ?, ?, ?)", row)?;
            }
        }
        Ok(())
    }
}
