//! The events and cycles of anything: a run, a function, an instruction.

use crate::counts::TotalsWithBus;
use anyhow::Result;
use pmusim_model::{Cause, CostId, Event, Totals};
use rusqlite::Row;
use rustc_hash::FxHashMap;
use serde::ser::{Serialize, SerializeStruct, Serializer};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::AddAssign;
use std::sync::LazyLock;

/// The model's [`Totals`], as far as a database has them: a count of 0 is not the same as none.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    totals: Totals,
    /// A bit for each [`CostId`] that it has.
    present: u128,
}

const _: () = assert!(CostId::COUNT <= u128::BITS as usize);

/// The event or cause that has this name in a database, if this version knows it.
pub(crate) fn cost_named(name: &str) -> Option<CostId> {
    static COSTS: LazyLock<FxHashMap<&str, CostId>> =
        LazyLock::new(|| CostId::all().map(|id| (id.name(), id)).collect());
    COSTS.get(name).copied()
}

impl Tally {
    pub fn add(&mut self, cost: impl Into<CostId>, amount: u64) {
        let id = cost.into();
        self.totals.add(id, amount);
        self.present |= 1 << id.0;
    }

    /// Adds a row that starts with the name of an event or a cause.
    pub(crate) fn add_row(&mut self, row: &Row, count_column: usize) -> Result<()> {
        if let Some(cost) = cost_named(row.get_ref(0)?.as_str()?) {
            self.add(cost, row.get(count_column)?);
        }
        Ok(())
    }

    pub(super) fn set(&mut self, event: Event, count: u64) {
        self.totals[event] = 0;
        self.add(event, count);
    }

    pub fn is_empty(&self) -> bool {
        self.present == 0
    }

    pub fn find(&self, event: Event) -> Option<u64> {
        match event {
            Event::CPU_CYCLES => Some(self.cycles()),
            _ => self.has(event.into()).then_some(self.totals[event]),
        }
    }

    pub fn count(&self, event: Event) -> u64 {
        self.find(event).unwrap_or(0)
    }

    /// CPU_CYCLES, even if that was not recorded.
    pub fn cycles(&self) -> u64 {
        self.totals.awake_cycles()
    }

    pub fn cycles_of(&self, cause: Cause) -> u64 {
        self.totals[cause]
    }

    /// The counts that it has, by name.
    pub fn events(&self) -> BTreeMap<&'static str, u64> {
        self.by_name(|id| !id.is_cause())
    }

    /// The cycles that it has, by the name of their cause.
    pub fn causes(&self) -> BTreeMap<&'static str, u64> {
        self.by_name(CostId::is_cause)
    }

    /// The causes of its cycles, largest first, with those that are not awake at the end.
    pub fn cycle_stack(&self) -> Vec<(Cause, u64)> {
        let causes = Cause::ALL.iter().map(|&cause| (cause, self.totals[cause]));
        let mut stack = Vec::from_iter(causes.filter(|&(_, cycles)| cycles > 0));
        stack.sort_by_key(|&(cause, cycles)| (!cause.is_awake(), Reverse(cycles), cause.name()));
        stack
    }

    /// The awake part of [`Tally::cycle_stack`].
    pub fn ranked_causes(&self) -> impl Iterator<Item = (Cause, u64)> {
        self.cycle_stack().into_iter().filter(|(cause, _)| cause.is_awake())
    }

    /// The same without `issue`.
    pub fn stalls(&self) -> impl Iterator<Item = (Cause, u64)> {
        self.ranked_causes().filter(|&(cause, _)| cause != Cause::Issue)
    }

    fn has(&self, id: CostId) -> bool {
        self.present & 1 << id.0 != 0
    }

    fn by_name(&self, is_wanted: fn(CostId) -> bool) -> BTreeMap<&'static str, u64> {
        CostId::all().filter(|&id| self.has(id) && is_wanted(id)).map(|id| (id.name(), self.totals[id])).collect()
    }
}

/// It has the counts that are not 0.
impl From<&TotalsWithBus> for Tally {
    fn from(TotalsWithBus { totals, .. }: &TotalsWithBus) -> Tally {
        Tally { present: totals.nonzero().map(|(id, _)| 1 << id.0).sum(), totals: totals.clone() }
    }
}

impl AddAssign<&Tally> for Tally {
    fn add_assign(&mut self, other: &Tally) {
        self.totals += &other.totals;
        self.present |= other.present;
    }
}

impl Serialize for Tally {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_struct("Tally", 2)?;
        fields.serialize_field("events", &self.events())?;
        fields.serialize_field("causes", &self.causes())?;
        fields.end()
    }
}
