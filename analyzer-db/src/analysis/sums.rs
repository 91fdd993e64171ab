//! The sums that everything else is made from: out of the profile for a whole run, and out of the trace for a range.

use super::{Analysis, FunctionCost, FunctionName, Measures, Tally, address};
use crate::range::{Stretch, Who};
use anyhow::Result;
use indexmap::IndexMap;
use pmusim_model::Event;
use rusqlite::Row;
use std::collections::BTreeMap;

impl Analysis<'_> {
    /// The scope's part of the trace, if it has a range.
    fn stretch(&self) -> Result<Option<Stretch<'_>>> {
        let includes = |core, el, pid| self.scope.includes(core, el, pid);
        self.scope.has_range().then(|| self.database.stretch(self.cycles(), includes)).transpose()
    }

    pub fn measures(&self) -> Result<Measures> {
        if let Some(stretch) = self.stretch()? {
            let cycles = (self.cycles().end - self.cycles().start).min(self.run.cycles);
            return Ok(Measures::of_stretch(&self.run, &self.scope, &stretch.totals()?, cycles));
        }
        Measures::read(self.database.connection(), &self.scope)
    }

    /// The cycle stack and instructions of each core, level and process.
    pub(super) fn by_who(&self) -> Result<BTreeMap<Who, Tally>> {
        if let Some(stretch) = self.stretch()? {
            return Ok(stretch.by_who()?.iter().map(|(who, counts)| (*who, counts.into())).collect());
        }
        let who = self.scope.who();
        let sql = format!(
            "SELECT cause, cycles, core, el, pid FROM cycle_stack WHERE {who}
             UNION ALL SELECT event, self, core, el, pid FROM function_profile WHERE event = 'INST_RETIRED' AND {who}"
        );
        let mut sums: BTreeMap<Who, Tally> = BTreeMap::new();
        self.each(&sql, &[], &mut |row| {
            add(sums.entry(Who { core: row.get(2)?, el: row.get(3)?, pid: row.get(4)? }).or_default(), row, 1)
        })?;
        Ok(sums)
    }

    /// Every function, with its cycle stack and at least `events`.
    pub(super) fn by_function(&self, events: &[Event]) -> Result<Vec<FunctionCost>> {
        if let Some(stretch) = self.stretch()? {
            let costs = stretch.functions()?.into_iter().map(|(function, counts)| FunctionCost {
                name: FunctionName { module: function.module.clone(), function: function.name.clone() },
                own: Tally::from(&counts),
                inclusive: None,
            });
            return Ok(costs.collect());
        }
        let who = self.scope.who();
        let events = events.iter().map(|event| format!("'{event}'")).collect::<Vec<_>>().join(", ");
        let sql = format!(
            "SELECT cause, self, inclusive, module, function FROM function_stalls WHERE {who} UNION ALL
             SELECT event, self, inclusive, module, function FROM function_profile WHERE event IN ({events}) AND {who}"
        );
        let mut sums: IndexMap<FunctionName, (Tally, Tally)> = IndexMap::new();
        self.each(&sql, &[], &mut |row| {
            let (own, inclusive) = sums.entry(FunctionName::read(row, 3)?).or_default();
            add(own, row, 1)?;
            add(inclusive, row, 2)
        })?;
        Ok(sums.into_iter().map(|(name, (own, all))| FunctionCost { name, own, inclusive: Some(all) }).collect())
    }

    /// The instructions of one function that counted anything.
    pub(crate) fn by_instruction(&self, name: &FunctionName) -> Result<BTreeMap<u64, Tally>> {
        if let Some(stretch) = self.stretch()? {
            let sums = stretch.instructions(&name.module, &name.function)?;
            return Ok(sums.iter().map(|(pc, counts)| (*pc, counts.into())).collect());
        }
        let wanted = format!("module = ?1 AND function = ?2 AND {}", self.scope.who());
        let sql = format!(
            "SELECT cause, cycles, pc FROM pc_stalls WHERE {wanted}
             UNION ALL SELECT event, count, pc FROM pc_events WHERE {wanted}"
        );
        let mut sums: BTreeMap<u64, Tally> = BTreeMap::new();
        self.each(&sql, &[&name.module, &name.function], &mut |row| {
            add(sums.entry(address(row, 2)?).or_default(), row, 1)
        })?;
        Ok(sums)
    }
}

/// Adds a row that starts with the name of an event or a cause.
pub(super) fn add(tally: &mut Tally, row: &Row, count_column: usize) -> Result<()> {
    tally.add(row.get_ref(0)?.as_str()?, row.get(count_column)?);
    Ok(())
}
