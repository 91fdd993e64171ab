//! The events that a database keeps, and the tables that give every id its name.

use super::insert::{Bulk, row, sql};
use super::store::Store;
use crate::counts::{BusMeasure, CountId};
use pmusim_model::record::BusKind;
use pmusim_model::{Cause, CostId, Event, Totals};

#[derive(Clone)]
pub struct Selection {
    left_out: Vec<CostId>,
}

impl Selection {
    pub fn new(kept: &[Event]) -> Selection {
        let left_out = Event::ALL.iter().filter(|event| !kept.contains(event));
        Selection { left_out: left_out.map(|&event| event.into()).collect() }
    }

    pub fn keeps(&self, event: impl Into<CostId>) -> bool {
        !self.left_out.contains(&event.into())
    }

    /// What to store for `charged`: with the events that its cycles imply, and without those left out.
    pub fn complete(&self, charged: &Totals) -> Totals {
        let mut totals = charged.with_implied_events();
        self.left_out.iter().for_each(|&id| totals[id] = 0);
        totals
    }

    pub fn write_names(&self, store: &Store) {
        let [mut events, mut causes, mut bus_measures, mut bus_kinds] =
            [sql!("events"), sql!("causes"), sql!("bus_measures"), sql!("bus_kinds")].map(|sql| Bulk::new(store, sql));
        for &event in Event::ALL {
            let (id, code, name, description) =
                (CostId::from(event).0, event.code(), event.name(), event.description());
            let (fidelity, recorded) = (event.fidelity().name(), self.keeps(event));
            events.push(row! { id, code, name, description, fidelity, recorded });
        }
        for &cause in Cause::ALL {
            let (id, name, description) = (CostId::from(cause).0, cause.name(), cause.description());
            causes.push(row! { id, name, description, awake: cause.is_awake() });
        }
        for measure in BusMeasure::ALL {
            bus_measures.push(row! { id: CountId::from(measure).0, name: measure.name() });
        }
        for &kind in BusKind::ALL {
            bus_kinds.push(row! { id: kind as u8, name: kind.name(), is_write: kind.is_write() });
        }
    }
}
