//! The overview of a scope.

use super::omissions::PROFILE_VIEWS;
use super::tally::cause_named;
use super::{Analysis, CostlyLine, FunctionCost, InterruptTimes, Measures, Run, Scope};
use crate::library::{Arguments, Definition, Kind, Library, Metric, Prepared, Rows};
use crate::range::Who;
use anyhow::Result;
use pmusim_model::{Cause, Event};
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::BTreeMap;

const COSTLY_LINES: usize = 5;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Report {
    pub run: Run,
    pub scope: Scope,
    pub measures: Measures,
    pub cycle_stack: Vec<CauseShare>,
    pub metrics: Vec<Metric>,
    pub cores: Vec<Part>,
    /// The most cycles first.
    pub processes: Vec<Part>,
    pub interrupts: Vec<InterruptTimes>,
    /// What `functions` is ranked by.
    pub event: Event,
    pub functions: Vec<FunctionCost>,
    /// Why there are no `functions` and `costly_lines`.
    pub missing_profile: Option<String>,
    pub plugins: Vec<PluginResult>,
    pub findings: Vec<Finding>,
    pub costly_lines: Vec<CostlyLine>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct CauseShare {
    pub cause: String,
    pub description: &'static str,
    pub awake: bool,
    pub cycles: u64,
}

/// A core's or a process's share.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Part {
    /// The core's number or the pid.
    pub id: u32,
    pub name: String,
    /// Its awake cycles at EL0 to EL3.
    pub cycles: [u64; 4],
    pub idle_cycles: u64,
    pub instructions: u64,
}

impl Part {
    pub fn awake_cycles(&self) -> u64 {
        self.cycles.iter().sum()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct PluginResult {
    pub name: String,
    pub description: String,
    pub follows_scope: bool,
    pub result: Rows,
    /// Why it did not run, if it needs a parameter or a trace.
    pub skipped: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Finding {
    pub code: String,
    pub message: String,
}

impl Measures {
    /// Largest first, with those that are not awake at the end.
    pub fn cycle_stack(&self) -> Vec<CauseShare> {
        let causes = self.tally.causes.iter().filter(|(_, cycles)| **cycles > 0);
        let mut stack: Vec<CauseShare> = causes
            .map(|(name, &cycles)| {
                let cause = cause_named(name);
                let (description, awake) = (cause.map_or("", Cause::description), cause.is_none_or(Cause::is_awake));
                CauseShare { cause: name.clone(), description, awake, cycles }
            })
            .collect();
        stack.sort_by_key(|share| Reverse((share.awake, share.cycles)));
        stack
    }
}

impl Analysis<'_> {
    /// With the first `limit` functions by `event`, and as many rows of each plug-in query.
    pub fn report(&self, library: &Library, event: Event, limit: usize) -> Result<Report> {
        let measures = self.measures()?;
        let missing_profile = self.missing_profile()?;
        let (mut functions, mut costly_lines) = (Vec::new(), Vec::new());
        if missing_profile.is_none() {
            functions = self.functions(event)?;
            costly_lines = self.costly_lines(&functions, COSTLY_LINES)?;
        }
        functions.retain(|function| function.own.count(event) > 0);
        functions.truncate(limit);
        let (cores, processes) = self.parts()?;
        let sql = "SELECT code, message FROM findings ORDER BY cycle";
        Ok(Report {
            run: self.run.clone(),
            scope: self.scope.clone(),
            cycle_stack: measures.cycle_stack(),
            metrics: library.metrics(self.database.connection(), &self.scope, &measures)?,
            cores,
            processes,
            interrupts: if self.scope.picks_code() { Vec::new() } else { self.interrupts()? },
            event,
            functions,
            missing_profile,
            plugins: self.plugin_results(library, &measures, limit)?,
            findings: self.select(sql, &[], |row| Ok(Finding { code: row.get(0)?, message: row.get(1)? }))?,
            costly_lines,
            measures,
        })
    }

    /// The split by core and the split by process.
    pub fn parts(&self) -> Result<(Vec<Part>, Vec<Part>)> {
        let names = self.process_names()?;
        let (mut cores, mut processes) = (BTreeMap::new(), BTreeMap::new());
        for (Who { core, el, pid }, tally) in self.by_who()? {
            for (parts, id) in [(&mut cores, core.into()), (&mut processes, pid)] {
                let part = parts.entry(id).or_insert_with(|| Part { id, ..Part::default() });
                part.cycles[usize::from(el & 3)] += tally.cycles();
                part.idle_cycles +=
                    [Cause::Sleep, Cause::Off].iter().filter_map(|cause| tally.find(cause.name())).sum::<u64>();
                part.instructions += tally.count(Event::INST_RETIRED);
            }
        }
        let named = |part: Part| Part { name: names.get(&part.id).cloned().unwrap_or_default(), ..part };
        let mut processes: Vec<Part> =
            processes.into_values().filter(|part| part.awake_cycles() > 0).map(named).collect();
        processes.sort_by_key(|part| Reverse(part.awake_cycles()));
        Ok((cores.into_values().collect(), processes))
    }

    pub fn process_names(&self) -> Result<BTreeMap<u32, String>> {
        Ok(self.select("SELECT pid, name FROM processes", &[], |row| row.try_into())?.into_iter().collect())
    }

    /// The first `limit` rows of each query that is not a stock one.
    pub fn plugin_results(&self, library: &Library, measures: &Measures, limit: usize) -> Result<Vec<PluginResult>> {
        let queries = library.definitions().filter(|definition| definition.is_plugin && definition.kind == Kind::Query);
        queries.map(|query| self.plugin_result(query, measures, limit)).collect()
    }

    pub fn plugin_result(&self, query: &Definition, measures: &Measures, limit: usize) -> Result<PluginResult> {
        let (name, description) = (query.name.clone(), query.description.clone());
        let skipped = match query.parameters.iter().find(|(_, default)| default.is_none()) {
            Some((parameter, _)) => Some(format!("it needs `pmusim query --param {parameter}=VALUE`")),
            None if query.reads_trace() && !self.run.trace => Some("it needs a run with --trace".into()),
            None if query.reads(&PROFILE_VIEWS) => self.missing_profile()?,
            None => None,
        };
        if skipped.is_some() {
            return Ok(PluginResult { name, description, follows_scope: true, result: Rows::default(), skipped });
        }
        let mut prepared = Prepared::new(self.database.connection(), query, &Arguments::new())?;
        let follows_scope = prepared.ignored_filter(&self.scope).is_none();
        Ok(PluginResult {
            name,
            description,
            follows_scope,
            result: prepared.rows(&self.scope, measures, limit)?,
            skipped,
        })
    }
}
