//! The overview of a scope.

use super::dram::dram_users;
use super::{Analysis, CostlyLine, DramUser, FunctionCost, InterruptTimes, LocatedFinding, PluginResult, TimeShare};
use super::{ExceptionReport, SharedLine, SkippedDebugFile, StrippedModule, TimeShares};
use crate::library::{Library, Metric};
use crate::measures::{Measures, RecordedRun};
use crate::scope::Scope;
use anyhow::Result;
use pmusim_model::{Cause, Event};
use serde::Serialize;

const COSTLY_LINES: usize = 5;
const EXCEPTIONS: usize = 5;
/// So many lines that move between cores are named, if each loses one cycle in so many.
const SHARED_LINES: (usize, u64) = (3, 100);

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Report {
    pub run: RecordedRun,
    pub scope: Scope,
    pub measures: Measures,
    pub cycle_stack: Vec<CauseShare>,
    pub metrics: Vec<Metric>,
    pub dram_users: Vec<DramUser>,
    pub cores: Vec<TimeShare>,
    /// The most cycles first.
    pub processes: Vec<TimeShare>,
    pub threads: Vec<TimeShare>,
    pub interrupts: Vec<InterruptTimes>,
    pub exceptions: ExceptionReport,
    /// What `functions` is ranked by.
    pub event: Event,
    pub functions: Vec<FunctionCost>,
    /// Why there are no `functions` and `costly_lines`.
    pub missing_profile: Option<String>,
    /// Those whose functions with no name have much of `event`.
    pub stripped_modules: Vec<StrippedModule>,
    pub skipped_debug_files: Vec<SkippedDebugFile>,
    pub shared_lines: Vec<SharedLine>,
    pub plugins: Vec<PluginResult>,
    pub findings: Vec<LocatedFinding>,
    pub costly_lines: Vec<CostlyLine>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct CauseShare {
    pub cause: &'static str,
    pub description: &'static str,
    pub awake: bool,
    pub cycles: u64,
}

impl CauseShare {
    fn new((cause, cycles): (Cause, u64)) -> CauseShare {
        CauseShare { cause: cause.name(), description: cause.description(), awake: cause.is_awake(), cycles }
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
        let stripped_modules = self.stripped_modules(&functions, event)?;
        functions.retain(|cost| cost.own.count(event) > 0);
        functions.truncate(limit);
        let TimeShares { cores, processes, threads } = self.shares()?;
        let mut shared_lines = if self.scope.has_range() { Vec::new() } else { self.shared_lines(SHARED_LINES.0)? };
        shared_lines.retain(|line| line.scope_cycles * SHARED_LINES.1 >= measures.tally.cycles());
        // They are kept by core and by thread.
        let has_exceptions = self.scope.el.is_none() && self.scope.pids.is_none();
        Ok(Report {
            run: self.run.clone(),
            scope: self.scope.clone(),
            cycle_stack: measures.tally.cycle_stack().into_iter().map(CauseShare::new).collect(),
            metrics: library.metrics(self.database.connection(), &self.scope, &measures)?,
            dram_users: dram_users(&measures),
            cores,
            processes,
            threads,
            interrupts: if has_exceptions { self.interrupts()? } else { Vec::new() },
            exceptions: if has_exceptions { self.exceptions(EXCEPTIONS)? } else { ExceptionReport::default() },
            event,
            functions,
            missing_profile,
            stripped_modules,
            skipped_debug_files: self.skipped_debug_files()?,
            shared_lines,
            plugins: self.plugin_results(library, &measures, limit)?,
            findings: self.findings()?,
            costly_lines,
            measures,
        })
    }
}
