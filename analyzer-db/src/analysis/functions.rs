//! What each function cost.

use super::Analysis;
use crate::function::NamedFunction;
use crate::lookup::resolve_function;
use crate::measures::Tally;
use anyhow::{Context, Result};
use indexmap::IndexSet;
use pmusim_model::Event;
use pmusim_symbols::names::original;
use serde::Serialize;
use std::cmp::Reverse;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct FunctionCost {
    #[serde(flatten)]
    pub function: NamedFunction,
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
        functions.sort_by_cached_key(|cost| (Reverse(cost.own.count(event)), cost.function.clone()));
        Ok(functions)
    }

    /// The functions of this name, the most cycles first; with no name, the one with the most cycles and its clones.
    /// At least one.
    pub fn functions_named(&self, typed: Option<&str>) -> Result<Vec<NamedFunction>> {
        let named = typed.map(|typed| resolve_function(self.database.connection(), typed)).transpose()?;
        if let Some(only @ [_]) = named.as_deref() {
            return Ok(only.to_vec());
        }
        let mut ranked = self
            .functions(Event::CPU_CYCLES)?
            .into_iter()
            .filter(|cost| cost.own.cycles() > 0)
            .map(|cost| cost.function);
        let Some(named) = named else {
            let top = ranked.next().context("no function ran in the part chosen")?;
            let (module, name) = (top.module.clone(), original(&top.name).to_owned());
            let pieces = ranked.filter(|piece| piece.module == module && original(&piece.name) == name);
            return Ok([top].into_iter().chain(pieces).collect());
        };
        let wanted = IndexSet::<&NamedFunction>::from_iter(&named);
        let ran: Vec<NamedFunction> = ranked.filter(|function| wanted.contains(function)).collect();
        Ok(if ran.is_empty() { named } else { ran })
    }
}
