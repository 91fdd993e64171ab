//! `pmusim annotate`.

use super::options::{Filters, print};
use anyhow::Result;
use pmusim_db::event_names::parse_event;
use pmusim_db::{Database, text};
use pmusim_model::Event;
use std::path::PathBuf;
use std::process::ExitCode;

const DEFAULT_STEPS: usize = 40;
/// With `--until`, the user has said how much to show; this only keeps a slip from filling the memory.
const MAX_STEPS: usize = 100_000;

/// Show a function's source and instructions, with the cycles, stalls and misses of each
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  pmusim annotate bare_metal.db matmul_naive
  pmusim annotate bare_metal.db matmul_naive --pipeline
  pmusim annotate bare_metal.db --pipeline --from 1000000 --until 1000200")]
pub struct Annotate {
    /// A database that `pmusim run` wrote
    #[arg(value_name = "DB")]
    database: PathBuf,
    /// Its name, as `run --function` takes it [default: the function with the most cycles]
    function: Option<String>,
    /// Show these events, in place of the misses
    #[arg(short, long, value_name = "LIST", value_delimiter = ',', value_parser = parse_event, alias = "event")]
    events: Vec<Event>,
    /// Also show the instructions that did not run
    #[arg(long, conflicts_with = "pipeline")]
    all: bool,
    /// Show a stretch cycle by cycle: from --from, or else from the middle of the longest call (needs a trace)
    #[arg(long)]
    pipeline: bool,
    #[command(flatten)]
    filters: Filters,
}

impl Annotate {
    pub fn execute(self) -> Result<ExitCode> {
        let database = Database::open(&self.database)?;
        let analysis = self.filters.apply(&database)?;
        self.events.iter().try_for_each(|&event| analysis.run().require(event))?;
        let functions = analysis.functions_named(self.function.as_deref())?;
        if self.pipeline {
            let limit = if analysis.scope().until.is_some() { MAX_STEPS } else { DEFAULT_STEPS };
            let pipeline = analysis.pipeline(&functions[0], limit)?;
            print(|out| Ok(text::pipeline(out, &pipeline, &self.events)?))?;
            return Ok(ExitCode::SUCCESS);
        }
        let cycles = analysis.measures()?.tally.cycles();
        let listings = analysis.listings(&Vec::from_iter(&functions))?;
        print(|out| {
            for (index, listing) in listings.iter().enumerate() {
                write!(out, "{}", if index == 0 { "" } else { "\n" })?;
                text::listing(out, listing, &self.events, self.all, cycles)?;
            }
            Ok(())
        })?;
        Ok(ExitCode::SUCCESS)
    }
}
