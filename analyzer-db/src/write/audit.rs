//! Holds what the views add up to against what the model counted by itself. They are equal, but for a bug.

use super::catalog::{Catalog, WhoId};
use pmusim_model::{CostId, Totals};
use std::collections::BTreeMap;
use std::fmt;

/// The first count that differs.
#[derive(Debug)]
pub struct Mismatch {
    core: usize,
    id: CostId,
    counted: u64,
    recorded: u64,
    /// How many more do.
    others: usize,
}

/// `counted` has one entry for each core.
pub fn audit(counted: &[Totals], by_who: &BTreeMap<WhoId, Totals>, catalog: &Catalog) -> Option<Mismatch> {
    let mut recorded = vec![Totals::default(); counted.len()];
    for (&who, totals) in by_who {
        recorded[usize::from(catalog.who(who).core)] += &totals.with_implied_events();
    }
    let mut mismatches = counted.iter().zip(&recorded).enumerate().flat_map(|(core, (counted, recorded))| {
        let differing = CostId::all().filter(|&id| counted[id] != recorded[id]);
        differing.map(move |id| Mismatch { core, id, counted: counted[id], recorded: recorded[id], others: 0 })
    });
    let first = mismatches.next()?;
    Some(Mismatch { others: mismatches.count(), ..first })
}

impl fmt::Display for Mismatch {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Mismatch { core, id, counted, recorded, others } = self;
        let (name, unit) = (id.name(), if id.is_cause() { " cycles" } else { "" });
        write!(formatter, "the model counted {counted} {name}{unit} on core {core}, but its records have {recorded}")?;
        match others {
            0 => Ok(()),
            _ => write!(formatter, " (one of {} counts that differ)", others + 1),
        }
    }
}
