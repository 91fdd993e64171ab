//! The supported Rust API.

mod observer;

pub use observer::{BusTransaction, EventRecord, Observer, Stall};

use crate::machine::Surroundings;
use crate::run::{self, Destination, Listener, Outcome, RunOptions};
use pmusim_db::event_names::parse_event;
use pmusim_model::{Cause, Totals};
use std::ffi::OsString;
use std::path::PathBuf;

/// Why a simulation could not run. It prints as one line that names the cause.
#[derive(Debug, thiserror::Error)]
#[error("{0:#}")]
pub struct Error(anyhow::Error);

/// A program and how to run it. The guest shares this process's standard input and output.
#[derive(Clone, Debug)]
pub struct Simulation {
    options: RunOptions,
    /// Further options, as they would follow `pmusim run`.
    words: Vec<OsString>,
    database: Option<PathBuf>,
}

impl Simulation {
    /// A bare-metal program, a Linux program or a kernel, on the default board.
    pub fn new(program: impl Into<PathBuf>) -> Simulation {
        Simulation::with(RunOptions { program: Some(program.into()), ..RunOptions::default() })
    }

    /// Whatever `options` name: a program, firmware, or a checkpoint to restore.
    pub fn with(options: RunOptions) -> Simulation {
        Simulation { options, words: Vec::new(), database: None }
    }

    /// Adds options of `pmusim run`, a word each. The guest's arguments come last, after `--`.
    pub fn options(mut self, words: impl IntoIterator<Item = impl Into<OsString>>) -> Simulation {
        self.words.extend(words.into_iter().map(Into::into));
        self
    }

    /// Also writes a database. Without this, none is written.
    pub fn database(mut self, path: impl Into<PathBuf>) -> Simulation {
        self.database = Some(path.into());
        self
    }

    /// Runs to the end. A guest's fault or a limit is a result, not an error: see [`Counts::status`].
    pub fn run(&self) -> Result<Counts, Error> {
        self.execute(&mut ()).map_err(Error)
    }

    /// Runs, and shows `observer` each record of the recorded stretch, in order for each core.
    pub fn observe(&self, observer: &mut dyn Observer) -> Result<Counts, Error> {
        self.execute(&mut observer::Expander::new(observer)).map_err(Error)
    }

    fn execute(&self, listener: &mut dyn Listener) -> anyhow::Result<Counts> {
        let (further, further_arguments) =
            self.words.split_at(self.words.iter().take_while(|word| *word != "--").count());
        let arguments = [&self.options.arguments, further_arguments.get(1..).unwrap_or_default()].concat();
        let separator = Vec::from_iter((!arguments.is_empty()).then(|| "--".into()));
        let words = [&self.options.words(), further, &separator, &arguments].concat();
        let options = if self.words.is_empty() { self.options.clone() } else { RunOptions::parse(&words)? };
        let words = words.iter().map(|word| word.to_string_lossy().into_owned());
        let command = ["pmusim".to_owned(), "run".to_owned()].into_iter().chain(words).collect();
        let destination = self.database.as_deref().map(|path| Destination { path, command });
        let outcome = run::execute(&options, Surroundings::of_this_process(), destination, listener)?;
        Ok(Counts { totals: outcome.recorded.all_cores(), outcome })
    }
}

/// What a run counted, over all cores.
pub struct Counts {
    outcome: Outcome,
    totals: Totals,
}

impl Counts {
    /// `exited`, `halted`, `passed`, `failed`, `limit` or `fault`, as in the database's `run.status`.
    pub fn status(&self) -> &'static str {
        self.outcome.ending.status()
    }

    /// The status with which `pmusim run` would exit.
    pub fn exit_code(&self) -> u8 {
        self.outcome.ending.exit_code(0)
    }

    /// The length of the recorded stretch.
    pub fn cycles(&self) -> u64 {
        self.outcome.recorded.cycles
    }

    /// The count of an event, by any name or number that `--events` takes. `None` if there is no such event.
    pub fn event(&self, name: &str) -> Option<u64> {
        parse_event(name).ok().map(|event| self.totals[event])
    }

    /// Each cause of the cycle stack, with its cycles.
    pub fn cycle_stack(&self) -> impl Iterator<Item = (&'static str, u64)> {
        Cause::ALL.iter().map(|&cause| (cause.name(), self.totals[cause]))
    }
}
