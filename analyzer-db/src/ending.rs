//! How a run ended.

const FAULT_STATUS: u8 = 123;
const LIMIT_STATUS: u8 = 124;
const SIGNAL_STATUS_BASE: u8 = 128;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    Exited(u8),
    /// No core can do anything more, which is how bare metal may end.
    Halted(String),
    Fault(String),
    Killed {
        signal: u8,
        message: String,
    },
    /// It has met a condition that the user set for passing. With which, in words.
    Passed(String),
    /// It has met one for failing, or has ended without meeting one for passing.
    Failed(String),

    // The rest are not the guest's doing.
    /// With the option that set it.
    Limit(&'static str),
    /// At `--until`, for `--save`.
    Saved,
    Interrupted,
}

impl Default for Ending {
    fn default() -> Ending {
        Ending::Exited(0)
    }
}

impl Ending {
    /// As `run.status` has it.
    pub fn status(&self) -> &'static str {
        match self {
            Ending::Exited(_) => "exited",
            Ending::Halted(_) => "halted",
            Ending::Passed(_) => "passed",
            Ending::Failed(_) => "failed",
            Ending::Fault(_) | Ending::Killed { .. } => "fault",
            Ending::Limit(_) | Ending::Saved => "limit",
            Ending::Interrupted => "interrupted",
        }
    }

    pub fn is_guests_own(&self) -> bool {
        !matches!(self, Ending::Limit(_) | Ending::Saved | Ending::Interrupted)
    }

    /// `interruption` is the signal that interrupted the run, if any did.
    pub fn exit_code(&self, interruption: u8) -> u8 {
        match self {
            Ending::Exited(status) => *status,
            Ending::Halted(_) | Ending::Passed(_) | Ending::Saved => 0,
            Ending::Failed(_) => 1,
            Ending::Fault(_) => FAULT_STATUS,
            Ending::Killed { signal, .. } => SIGNAL_STATUS_BASE + signal,
            Ending::Limit(_) => LIMIT_STATUS,
            Ending::Interrupted => SIGNAL_STATUS_BASE + interruption,
        }
    }

    /// What the user should be told, unless the guest simply exited.
    pub fn explanation(&self) -> Option<String> {
        match self {
            Ending::Exited(_) | Ending::Saved => None,
            Ending::Halted(reason) => Some(format!("halted: {reason}")),
            Ending::Passed(reason) | Ending::Failed(reason) => Some(format!("{}: {reason}", self.status())),
            Ending::Fault(message) | Ending::Killed { message, .. } => Some(message.clone()),
            Ending::Limit(option) => Some(format!("stopped at the limit set by {option}")),
            Ending::Interrupted => Some("interrupted".into()),
        }
    }
}
