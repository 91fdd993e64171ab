//! The events and cycles of anything: a run, a function, an instruction.

use crate::Counts;
use pmusim_model::{Cause, Event};
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::AddAssign;

/// Keyed by the database's names.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Tally {
    pub events: BTreeMap<String, u64>,
    pub causes: BTreeMap<String, u64>,
}

impl Tally {
    /// `name` is an event's, which is in capitals, or a cause's.
    pub fn add(&mut self, name: &str, count: u64) {
        let sums = if name.starts_with(char::is_uppercase) { &mut self.events } else { &mut self.causes };
        match sums.get_mut(name) {
            Some(sum) => *sum += count,
            None => drop(sums.insert(name.into(), count)),
        }
    }

    /// An event's count or a cause's cycles, if it has an entry.
    pub fn find(&self, name: &str) -> Option<u64> {
        if name == Event::CPU_CYCLES.name() {
            return Some(self.cycles());
        }
        self.events.get(name).or_else(|| self.causes.get(name)).copied()
    }

    pub fn count(&self, event: Event) -> u64 {
        self.find(event.name()).unwrap_or(0)
    }

    /// CPU_CYCLES, even if that was not recorded.
    pub fn cycles(&self) -> u64 {
        self.causes.iter().filter(|(cause, _)| is_awake(cause)).map(|(_, cycles)| cycles).sum()
    }

    /// The causes of its awake cycles, largest first.
    pub fn ranked_causes(&self) -> Vec<(&str, u64)> {
        let causes = self.causes.iter().filter(|(cause, cycles)| **cycles > 0 && is_awake(cause));
        let mut causes: Vec<(&str, u64)> = causes.map(|(cause, cycles)| (cause.as_str(), *cycles)).collect();
        causes.sort_by_key(|(_, cycles)| Reverse(*cycles));
        causes
    }

    /// The same without `issue`.
    pub fn stalls(&self) -> impl Iterator<Item = (&str, u64)> {
        self.ranked_causes().into_iter().filter(|(cause, _)| *cause != Cause::Issue.name())
    }
}

impl From<&Counts> for Tally {
    fn from(counts: &Counts) -> Tally {
        let events = Event::ALL.iter().map(|&event| (event.name(), counts[event]));
        let causes = Cause::ALL.iter().map(|&cause| (cause.name(), counts[cause]));
        let mut tally = Tally::default();
        events.chain(causes).filter(|(_, count)| *count > 0).for_each(|(name, count)| tally.add(name, count));
        tally
    }
}

impl AddAssign<&Tally> for Tally {
    fn add_assign(&mut self, other: &Tally) {
        for (name, count) in other.events.iter().chain(&other.causes) {
            self.add(name, *count);
        }
    }
}

pub(crate) fn cause_named(name: &str) -> Option<Cause> {
    Cause::ALL.iter().copied().find(|cause| cause.name() == name)
}

pub(crate) fn is_awake(cause: &str) -> bool {
    Cause::ALL.iter().all(|known| known.is_awake() || known.name() != cause)
}
