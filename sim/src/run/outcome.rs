//! How a run ended, and what it counted.

use crate::board::Board;
use crate::machine::{End, Identity, Recorded};
use pmusim_db::Finding;
use pmusim_db::Status;

const FAULT_STATUS: u8 = 123;
const LIMIT_STATUS: u8 = 124;
pub const ERROR_STATUS: u8 = 125;
const SIGNAL_STATUS_BASE: u8 = 128;

/// Why a run is over.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    Guest(End),
    /// With the option that set it.
    Limit(&'static str),
    /// At `--until`, for `--save`.
    Saved,
    Interrupted,
}

impl Ending {
    pub fn status(&self) -> Status {
        match self {
            Ending::Guest(End::Exited(_)) => Status::Exited,
            Ending::Guest(End::Halted(_)) => Status::Halted,
            Ending::Guest(End::Fault(_) | End::Killed { .. }) => Status::Fault,
            Ending::Limit(_) | Ending::Saved => Status::Limit,
            Ending::Interrupted => Status::Interrupted,
        }
    }

    /// `signal` is the one that interrupted the run, if any did.
    pub fn exit_code(&self, signal: u8) -> u8 {
        match self {
            Ending::Guest(End::Exited(status)) => *status,
            Ending::Guest(End::Halted(_)) | Ending::Saved => 0,
            Ending::Guest(End::Fault(_)) => FAULT_STATUS,
            Ending::Guest(End::Killed { signal, .. }) => SIGNAL_STATUS_BASE + signal,
            Ending::Limit(_) => LIMIT_STATUS,
            Ending::Interrupted => SIGNAL_STATUS_BASE + signal,
        }
    }

    /// What the user should be told, unless the guest simply exited.
    pub fn explanation(&self) -> Option<String> {
        match self {
            Ending::Guest(End::Exited(_)) | Ending::Saved => None,
            Ending::Guest(End::Halted(reason)) => Some(format!("halted: {reason}")),
            Ending::Guest(End::Fault(message) | End::Killed { message, .. }) => Some(message.clone()),
            Ending::Limit(option) => Some(format!("stopped at the limit set by {option}")),
            Ending::Interrupted => Some("interrupted".into()),
        }
    }
}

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
