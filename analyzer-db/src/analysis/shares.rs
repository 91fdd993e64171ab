//! How the time is split among cores and processes.

use super::Analysis;
use anyhow::Result;
use pmusim_model::record::Who;
use pmusim_model::{Cause, Event};
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// A core's or a process's share.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct TimeShare {
    /// The core's number or the pid.
    pub id: u32,
    pub name: String,
    /// Its awake cycles at EL0 to EL3.
    pub cycles: [u64; 4],
    pub idle_cycles: u64,
    pub instructions: u64,
}

impl TimeShare {
    pub fn awake_cycles(&self) -> u64 {
        self.cycles.iter().sum()
    }
}

impl Analysis<'_> {
    /// The split by core and the split by process.
    pub fn shares(&self) -> Result<(Vec<TimeShare>, Vec<TimeShare>)> {
        let names = self.process_names()?;
        let (mut cores, mut processes) = (BTreeMap::new(), BTreeMap::new());
        for (Who { core, el, pid, .. }, tally) in self.by_who()? {
            for (shares, id) in [(&mut cores, core.into()), (&mut processes, pid)] {
                let share = shares.entry(id).or_insert_with(|| TimeShare { id, ..TimeShare::default() });
                share.cycles[usize::from(el & 3)] += tally.cycles();
                share.idle_cycles += tally.cycles_of(Cause::Sleep) + tally.cycles_of(Cause::Off);
                share.instructions += tally.count(Event::INST_RETIRED);
            }
        }
        let named = |share: TimeShare| TimeShare { name: names.get(&share.id).cloned().unwrap_or_default(), ..share };
        let mut processes: Vec<TimeShare> =
            processes.into_values().filter(|share| share.awake_cycles() > 0).map(named).collect();
        processes.sort_by_key(|share| Reverse(share.awake_cycles()));
        Ok((cores.into_values().collect(), processes))
    }
}
