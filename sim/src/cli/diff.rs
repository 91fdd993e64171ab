//! `pmusim diff`.

use super::options::{Filters, Plugins, print};
use super::{is_closed_pipe, tell};
use crate::comparable::{self, RunSetup};
use anyhow::{Result, bail};
use pmusim_db::analysis::{self, Breach, Threshold};
use pmusim_db::event_names::parse_event;
use pmusim_db::{Database, text};
use pmusim_model::Event;
use pmusim_notation::escape;
use std::path::PathBuf;
use std::process::ExitCode;

/// Compare two runs, and fail if the second is too much worse
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  pmusim diff before.db after.db
  pmusim diff main.db branch.db --fail-above CPU_CYCLES=2% --fail-above L2D_CACHE_REFILL=1000

Exit status: 0; 1 if a --fail-above check fails;
2 for an error, or if --fail-above is given runs that are not comparable.")]
pub struct DiffCommand {
    /// The database to compare with
    before: PathBuf,
    /// The database of the changed program or board
    after: PathBuf,
    /// Exit with 1 if the event grew by more than this percentage or count, or the runs ended differently; may repeat
    #[arg(long, value_name = "EVENT=LIMIT")]
    fail_above: Vec<Threshold>,
    /// Compare functions by this event
    #[arg(short, long, default_value_t = Event::CPU_CYCLES, value_parser = parse_event)]
    event: Event,
    /// How many functions to list
    #[arg(short = 'n', long, value_name = "N", default_value_t = 10)]
    top: usize,
    #[command(flatten)]
    plugins: Plugins,
    #[command(flatten)]
    filters: Filters,
}

impl DiffCommand {
    pub fn execute(self) -> Result<ExitCode> {
        let (before, after) = (Database::open(&self.before)?, Database::open(&self.after)?);
        let sides = [&self.filters.apply(&before)?, &self.filters.apply(&after)?];
        let diff = analysis::Diff::new(sides, &self.plugins.library()?, self.event)?;
        let breaches = diff.breaches(&self.fail_above)?;
        let setups = sides.map(RunSetup::of);
        let guarded = Vec::from_iter(self.fail_above.iter().map(|threshold| threshold.event));
        let obstacle = comparable::obstacle(&setups, &diff, &guarded).map(|obstacle| escape(&obstacle));
        // Runs that failed or ended differently fail the check, whatever else is wrong.
        let has_failed = breaches.iter().any(|breach| matches!(breach, Breach::EndedDifferently(_) | Breach::Failed));
        if let Some(obstacle) = obstacle.as_ref().filter(|_| !guarded.is_empty() && !has_failed) {
            bail!("--fail-above cannot compare these runs: {obstacle}");
        }
        let printed = print(|out| {
            text::diff(out, &diff, [&self.before, &self.after], &comparable::differences(&setups), self.top)?;
            Ok(obstacle.iter().try_for_each(|obstacle| writeln!(out, "These runs are not comparable: {obstacle}."))?)
        });
        match printed {
            // A reader that has seen enough must not turn a failed check into a pass.
            Err(error) if is_closed_pipe(&error) => {}
            other => other?,
        }
        breaches.iter().for_each(|breach| tell(format_args!("check failed: {breach}")));
        Ok(if breaches.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}
