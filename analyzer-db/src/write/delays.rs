//! Why interrupts waited, which were still waiting at the end, and the pulses that they lost.

use super::catalog::{Catalog, CodeId};
use super::insert::{Bulk, insert, row, sql};
use super::store::Store;
use crate::{Hold, HoldReason};
use pmusim_model::{Cycle, Cycles};
use std::collections::BTreeMap;

/// A [`Hold`] whose instruction has been looked up.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct PlacedHold {
    reason: HoldReason,
    behind: Option<u32>,
    code: Option<CodeId>,
}

/// One interrupt's wait, in parts.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Delay {
    pub core: u8,
    pub intid: u32,
    pub raised_cycle: Cycle,
    /// The thread that it interrupted, if it was taken.
    pub tid: Option<u32>,
    pub parts: Vec<(PlacedHold, Cycles)>,
}

pub fn place_parts(parts: Vec<(Hold, Cycles)>, pid: u32, catalog: &mut Catalog) -> Vec<(PlacedHold, Cycles)> {
    let mut place =
        |Hold { reason, behind, pc }| PlacedHold { reason, behind, code: pc.map(|pc| catalog.code_at(pid, pc)) };
    parts.into_iter().map(|(hold, cycles)| (place(hold), cycles)).collect()
}

#[derive(Default)]
pub struct Amounts {
    pub count: u64,
    pub sum: u64,
    pub max: Option<u64>,
}

impl Amounts {
    pub fn add(&mut self, amount: u64) {
        (self.count, self.sum, self.max) =
            (self.count + 1, self.sum.saturating_add(amount), self.max.max(Some(amount)));
    }

    pub fn merge(&mut self, other: &Amounts) {
        (self.count, self.sum, self.max) =
            (self.count + other.count, self.sum.saturating_add(other.sum), self.max.max(other.max));
    }
}

pub struct DelayTables {
    rows: Bulk,
    /// By core, interrupt number and thread.
    totals: BTreeMap<(u8, u32, Option<u32>, PlacedHold), Amounts>,
    lost_pulses: BTreeMap<u32, Amounts>,
}

impl DelayTables {
    pub fn new(store: &Store) -> DelayTables {
        let rows = Bulk::new(store, sql!("interrupt_delays"));
        DelayTables { rows, totals: BTreeMap::new(), lost_pulses: BTreeMap::new() }
    }

    /// Of an interrupt that was taken.
    pub fn add(&mut self, delay: &Delay) {
        for &(hold, Cycles(cycles)) in &delay.parts {
            self.totals.entry((delay.core, delay.intid, delay.tid, hold)).or_default().add(cycles);
        }
    }

    pub fn list(&mut self, Delay { core, intid, raised_cycle, tid, parts }: Delay, taken_cycle: Option<Cycle>) {
        for (PlacedHold { reason, behind, code }, cycles) in parts {
            self.rows.push(
                row! { core, intid, raised_cycle, taken_cycle, reason: reason.name(), behind, code, cycles, tid },
            );
        }
    }

    pub fn add_pending(&mut self, delay: Delay, lost_pulses: u64, store: &Store) {
        let (Delay { core, intid, raised_cycle, .. }, parts) = (&delay, delay.parts.iter());
        let cycles: u64 = parts.map(|(_, cycles)| cycles.0).sum();
        let row = row! { core: *core, intid: *intid, raised_cycle: *raised_cycle, cycles, lost_pulses };
        insert(store, sql!("pending_interrupts"), row);
        self.list(delay, None);
    }

    pub fn lose(&mut self, intid: u32, pulses: u64) {
        self.lost_pulses.entry(intid).or_default().add(pulses);
    }

    pub fn finish(self, store: &Store) {
        for ((core, intid, tid, PlacedHold { reason, behind, code }), Amounts { count, sum, max }) in self.totals {
            let row = row! { core, intid, reason: reason.name(), behind, code, delayed: count, cycles: sum, max_cycles: max, tid };
            insert(store, sql!("interrupt_delay_totals"), row);
        }
        for (intid, Amounts { sum, max, .. }) in self.lost_pulses {
            insert(store, sql!("lost_pulses"), row! { intid, pulses: sum, max_pulses: max });
        }
    }
}
