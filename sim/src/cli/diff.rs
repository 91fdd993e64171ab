//! `pmusim diff`.

use super::options::{Filters, Plugins, print};
use super::{is_closed_pipe, tell};
use anyhow::Result;
use pmusim_db::analysis::{self, Threshold};
use pmusim_db::{Database, text};
use pmusim_model::Event;
use std::path::PathBuf;
use std::process::ExitCode;

/// Compare two runs, and fail if the second is too much worse
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  pmusim diff before.db after.db
  pmusim diff main.db branch.db --fail-above CPU_CYCLES=2% --fail-above L2D_CACHE_REFILL=1000

Exit status: 0; 1 if a --fail-above check fails; 2 for an error.")]
pub struct Diff {
    /// The database to compare with
    before: PathBuf,
    /// The database of the changed program or board
    after: PathBuf,
    /// Exit with 1 if the event grew by more than this percentage or count, or the runs ended differently; may repeat
    #[arg(long, value_name = "EVENT=LIMIT")]
    fail_above: Vec<Threshold>,
    /// Compare functions by this event
    #[arg(short, long, default_value_t = Event::CPU_CYCLES)]
    event: Event,
    /// How many functions to list
    #[arg(short = 'n', long, value_name = "N", default_value_t = 10)]
    top: usize,
    #[command(flatten)]
    plugins: Plugins,
    #[command(flatten)]
    filters: Filters,
}

impl Diff {
    pub fn execute(self) -> Result<ExitCode> {
        let (before, after) = (Database::open(&self.before)?, Database::open(&self.after)?);
        let sides = [&self.filters.apply(&before)?, &self.filters.apply(&after)?];
        let diff = analysis::Diff::new(sides, &self.plugins.library()?, self.event)?;
        let breaches = diff.breaches(&self.fail_above)?;
        match print(|out| Ok(text::diff(out, &diff, [&self.before, &self.after], self.top)?)) {
            // A reader that has seen enough must not turn a failed check into a pass.
            Err(error) if is_closed_pipe(&error) => {}
            other => other?,
        }
        breaches.iter().for_each(|breach| tell(format_args!("check failed: {breach}")));
        Ok(if breaches.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}
