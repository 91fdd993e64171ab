//! Which data missed, and from where.

use super::sums::add;
use super::{Analysis, FunctionName, Instruction, Tally, address};
use anyhow::{Result, ensure};
use indexmap::IndexMap;
use pmusim_model::Event;
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::BTreeSet;

const ACCESSES_SHOWN: usize = 3;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct DataObject {
    pub object: String,
    /// Its refills, and the cycles spent waiting for it.
    pub tally: Tally,
    /// The worst instructions. Their tallies are for this object alone.
    pub accesses: Vec<DataAccess>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct DataAccess {
    #[serde(flatten)]
    pub name: FunctionName,
    pub instruction: Instruction,
}

impl Analysis<'_> {
    /// The `limit` objects with the most of `event`, where CPU_CYCLES stands for the cycles waited.
    pub fn data_objects(&self, event: Event, limit: usize) -> Result<Vec<DataObject>> {
        ensure!(
            !self.scope.has_range(),
            "data objects are kept for the whole run only: give --from and --until to `pmusim run`"
        );
        self.run.require(event)?;
        self.require_profile()?;
        let who = self.scope.who();
        let sql = format!(
            "SELECT cause, cycles, object, module, function, pc FROM data_stalls WHERE {who}
             UNION ALL SELECT event, count, object, module, function, pc FROM data_events WHERE {who}"
        );
        type Places = IndexMap<(FunctionName, u64), Tally>;
        let mut objects: IndexMap<String, (Tally, Places)> = IndexMap::new();
        self.each(&sql, &[], &mut |row| {
            let (tally, places) = objects.entry(row.get(2)?).or_default();
            add(tally, row, 1)?;
            add(places.entry((FunctionName::read(row, 3)?, address(row, 5)?)).or_default(), row, 1)
        })?;

        let counted = BTreeSet::from_iter(objects.values().flat_map(|(tally, _)| tally.events.keys().cloned()));
        ensure!(
            event == Event::CPU_CYCLES || counted.is_empty() || counted.contains(event.name()),
            "no data object has any {event}: choose among {}",
            Vec::from_iter(counted).join(", ")
        );
        let rank = |tally: &Tally| Reverse((tally.count(event), tally.cycles(), tally.count(Event::L1D_CACHE_REFILL)));
        objects.sort_by_cached_key(|_, (tally, _)| rank(tally));
        let describe = |(object, (tally, mut places)): (String, (Tally, Places))| {
            places.sort_by_cached_key(|_, tally| rank(tally));
            let accesses = places.into_iter().take(ACCESSES_SHOWN).map(|((name, pc), tally)| {
                Ok(DataAccess { instruction: Instruction { tally, ..self.instruction(&name.module, pc)? }, name })
            });
            Ok(DataObject { object, tally, accesses: accesses.collect::<Result<_>>()? })
        };
        objects.into_iter().take(limit).map(describe).collect()
    }
}
