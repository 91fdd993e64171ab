//! One run, from its options to its counts and its database.

mod conditions;
mod counts;
mod options;
mod outcome;
mod session;
mod start;
mod stretch;
mod trigger;
mod when;
mod words;

pub use counts::write_counts;
pub(crate) use options::Inheritance;
pub use options::RunOptions;
pub use outcome::Outcome;
pub use session::{Session, SessionStep};
pub use start::board_for;
pub use when::When;

use crate::board::Board;
use crate::machine::{Logged, Surroundings};
use anyhow::Result;
use std::path::Path;

/// Hears of a run while it goes on.
pub trait Listener {
    fn started(&mut self, _board: &Board) {}
    fn progress(&mut self, _instructions: u64, _cycles: u64) {}
    /// A line for the user.
    fn notice(&mut self, _message: &str) {}
    /// Whether it wants the log, which slows a run.
    fn wants_log(&self) -> bool {
        false
    }
    fn log(&mut self, _logged: Logged) {}
}

impl Listener for () {}

/// Where a run's database goes.
pub struct Destination<'a> {
    pub path: &'a Path,
    /// The command line to keep in it.
    pub command: Vec<String>,
}

pub fn execute(
    options: &RunOptions,
    outside: Surroundings,
    destination: Option<Destination>,
    listener: &mut dyn Listener,
) -> Result<Outcome> {
    let mut session = Session::start(options, outside, destination, listener)?;
    let ending = session.run_to_end()?;
    session.finish(ending)
}
