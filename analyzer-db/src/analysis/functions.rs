//! The function table, and finding a function by what a user typed.

use super::{Analysis, Tally, select};
use crate::range::Function;
use crate::text::escape;
use anyhow::{Context, Result, bail};
use indexmap::IndexSet;
use pmusim_model::Event;
use pmusim_notation::suggestion;
use pmusim_symbols::names::{Pattern, abbreviated, best_fitting, is_cold, original, plain};
use rusqlite::{Connection, Row};
use serde::{Deserialize, Serialize};
use std::cmp::Reverse;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct FunctionName {
    pub module: String,
    pub function: String,
}

impl FunctionName {
    /// From two columns, starting at `first`.
    pub(crate) fn read(row: &Row, first: usize) -> rusqlite::Result<FunctionName> {
        Ok(FunctionName { module: row.get(first)?, function: row.get(first + 1)? })
    }
}

impl From<&Function> for FunctionName {
    fn from(function: &Function) -> FunctionName {
        FunctionName { module: function.module.clone(), function: function.name.clone() }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct FunctionCost {
    #[serde(flatten)]
    pub name: FunctionName,
    pub own: Tally,
    /// With all that it called. A range of cycles does not have it.
    pub inclusive: Option<Tally>,
}

impl Analysis<'_> {
    /// Every function in the scope, with its cycle stack, instructions and `event`, the most of its own `event` first.
    pub fn functions(&self, event: Event) -> Result<Vec<FunctionCost>> {
        self.run.require(event)?;
        let mut functions = self.by_function(&[self.run.stored_as(event), Event::INST_RETIRED])?;
        if self.run.stored_as(event) != event {
            let tallies = functions.iter_mut().flat_map(|cost| [Some(&mut cost.own), cost.inclusive.as_mut()]);
            tallies.flatten().for_each(|tally| self.run.fill_in(tally));
        }
        functions.sort_by_cached_key(|cost| (Reverse(cost.own.count(event)), cost.name.clone()));
        Ok(functions)
    }

    /// The functions of this name, the most cycles first; with no name, the one with the most cycles and its clones.
    /// At least one.
    pub fn functions_named(&self, typed: Option<&str>) -> Result<Vec<FunctionName>> {
        let named = typed.map(|typed| resolve_function(self.database.connection(), typed)).transpose()?;
        if let Some(only @ [_]) = named.as_deref() {
            return Ok(only.to_vec());
        }
        let mut ranked =
            self.functions(Event::CPU_CYCLES)?.into_iter().filter(|cost| cost.own.cycles() > 0).map(|cost| cost.name);
        let Some(named) = named else {
            let top = ranked.next().context("no function ran in the part chosen")?;
            let (module, function) = (top.module.clone(), original(&top.function).to_owned());
            let pieces = ranked.filter(|name| name.module == module && original(&name.function) == function);
            return Ok([top].into_iter().chain(pieces).collect());
        };
        let wanted = IndexSet::<&FunctionName>::from_iter(&named);
        let ran: Vec<FunctionName> = ranked.filter(|name| wanted.contains(name)).collect();
        Ok(if ran.is_empty() { named } else { ran })
    }
}

/// The functions that a user means by `typed`, with their clones and pieces. There is at least one. The one of that
/// very name comes first, and cold pieces last.
pub fn resolve_function(connection: &Connection, typed: &str) -> Result<Vec<FunctionName>> {
    let (sql, pattern) = ("SELECT module, function FROM functions ORDER BY function, module", Pattern::new(typed));
    let all = select(connection, sql, &[], |row| FunctionName::read(row, 0))?;
    let mut variants = best_fitting(all.iter().filter_map(|name| Some((pattern.fit(&name.function)?, name.clone()))));
    variants.sort_by_key(|name| (name.function != typed, is_cold(&name.function)));
    if !variants.is_empty() {
        return Ok(variants);
    }
    let sql = "SELECT DISTINCT inlined, function FROM instructions WHERE inlined IS NOT NULL ORDER BY function";
    let inlined: Vec<(String, String)> = select(connection, sql, &[], |row| row.try_into())?;
    let hosts = inlined.iter().filter(|(inlined, _)| pattern.fit(inlined).is_some()).map(|(_, host)| abbreviated(host));
    let hosts = Vec::from_iter(IndexSet::<String>::from_iter(hosts).into_iter().take(5));
    if !hosts.is_empty() {
        bail!("{typed:?} was inlined, so give a function that holds it: {}", escape(&hosts.join(", ")));
    }
    let nearest = suggestion(typed, all.iter().map(|name| plain(&name.function)));
    bail!("no function called {typed:?} was recorded{nearest} (`pmusim report` lists the top ones)")
}
