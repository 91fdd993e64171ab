//! What a run counted, and how it ended.

use crate::board::Board;
use crate::machine::{Identity, Recorded};
use pmusim_db::{Ending, Finding};

pub struct Outcome {
    pub ending: Ending,
    pub program: Identity,
    pub board: Board,
    pub recorded: Recorded,
    /// Of the whole run, recorded or not.
    pub instructions: u64,
    /// The recording had ended for good at `--until`, so whatever ended the run cut nothing from it.
    pub reached_until: bool,
    pub findings: Vec<Finding>,
}
