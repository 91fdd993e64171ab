//! The sums that everything else is made from: out of the profile for a whole run, and out of the trace for a range.

use super::{Analysis, FunctionCost, FunctionName, Measures, Tally, address};
use crate::Counts;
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
            let cycles = self.database.recorded_cycles(&self.cycles())?;
            return Ok(Measures::of_stretch(&self.run, &self.scope, &stretch.totals()?, cycles));
        }
        Measures::read(self.database.connection(), &self.run, &self.scope)
    }

    /// The cycle stack and instructions of each core, level and process.
    pub(crate) fn by_who(&self) -> Result<BTreeMap<Who, Tally>> {
        if let Some(stretch) = self.stretch()? {
            return Ok(stretch.by_who()?.iter().map(|(who, counts)| (*who, counts.into())).collect());
        }
        let who = self.scope.who();
        let sql = format!(
            "SELECT cause, cycles, core, el, pid FROM cycle_stack WHERE {who}
             UNION ALL SELECT event, count, core, el, pid FROM samples WHERE event = 'INST_RETIRED' AND {who}"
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
                name: function.as_ref().into(),
                own: Tally::from(&counts),
                inclusive: None,
            });
            return Ok(costs.collect());
        }
        self.require_profile()?;
        let who = self.scope.who();
        let events = events.iter().map(|event| format!("'{event}'")).collect::<Vec<_>>().join(", ");
        // The sums of `function_stalls` and `function_profile`, in one pass over their storage and in its own order.
        let sql = format!(
            "WITH wanted AS MATERIALIZED (
               SELECT id, name FROM _causes UNION ALL SELECT id, name FROM _events WHERE name IN ({events})
             ), sums AS (
               SELECT function, id, sum(self) AS own, sum(inclusive) AS inclusive FROM _function_counts
               WHERE +id IN (SELECT id FROM wanted) AND +who IN (SELECT id FROM _who WHERE {who})
               GROUP BY function, id
             )
             SELECT name, own, inclusive, f.module, f.function
             FROM sums CROSS JOIN wanted USING (id) CROSS JOIN _named_functions AS f ON f.id = sums.function"
        );
        let mut sums: IndexMap<FunctionName, (Tally, Tally)> = IndexMap::new();
        self.each(&sql, &[], &mut |row| {
            let (own, inclusive) = sums.entry(FunctionName::read(row, 3)?).or_default();
            add(own, row, 1)?;
            add(inclusive, row, 2)
        })?;
        Ok(sums.into_iter().map(|(name, (own, all))| FunctionCost { name, own, inclusive: Some(all) }).collect())
    }

    /// For each function, the instructions that counted anything.
    pub(super) fn by_instruction(&self, names: &[&FunctionName]) -> Result<Vec<BTreeMap<u64, Tally>>> {
        let Some(stretch) = self.stretch()? else {
            self.require_profile()?;
            return names.iter().map(|name| self.instruction_profile(name)).collect();
        };
        let names = Vec::from_iter(names.iter().map(|name| (name.module.as_str(), name.function.as_str())));
        let tallies = |sums: &BTreeMap<u64, Counts>| sums.iter().map(|(pc, counts)| (*pc, counts.into())).collect();
        Ok(stretch.instructions_of(&names)?.iter().map(tallies).collect())
    }

    fn instruction_profile(&self, name: &FunctionName) -> Result<BTreeMap<u64, Tally>> {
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
