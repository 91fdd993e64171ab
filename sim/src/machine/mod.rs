//! The cores, memory, devices and timing model of one run, and the loop that drives them.

mod build;
mod checkup;
mod debts;
mod debug;
mod exceptions;
mod execute;
mod faults;
mod firmware;
mod frame;
mod halting;
mod kernel;
mod modules;
mod pmu;
mod process;
mod recording;
mod schedule;
mod snapshot;
mod spans;
mod stops;

pub use build::Surroundings;
pub use frame::Frame;
pub use recording::{Edges, Recorded};
pub use snapshot::{Identity, SavedBoard, Snapshot, Warmth};

use crate::board::{Board, RamError};
use crate::boot::{Entry, Psci, Semihosting};
use crate::booted_kernel::Tracker;
use crate::devices::Devices;
use crate::emulated_kernel::{Process, Streams};
use exceptions::OpenExceptions;
use modules::Modules;
use pmusim_db::Note;
use pmusim_isa::{CodeCache, Cpu, Ram, Watchpoint};
use pmusim_model::pmu::Pmu;
use pmusim_model::{Cluster, Records};
use recording::Recording;
use schedule::Turn;
use serde::{Deserialize, Serialize};
use std::collections::VecDeque;

pub struct Machine {
    pub board: Board,
    pub ram: Ram,
    pub cpus: Vec<Cpu>,
    pub cores: Vec<Core>,
    pub devices: Devices,
    pub cluster: Cluster,
    pub turn: Turn,
    /// Retired since reset by all cores, recorded or not.
    pub instructions: u64,
    pub records: Records,
    pub notes: Vec<(usize, Note)>,
    pub modules: Modules,
    /// For the driver to take after [`Pause::News`].
    pub news: Vec<News>,
    pub warnings: Vec<String>,
    guest: Guest,
    streams: Streams,
    checkup: checkup::Checkup,
    code: CodeCache,
    recording: Recording,
    timed: bool,
    /// More cycles than any one instruction takes on this board.
    longest_instruction: u64,
    end: Option<End>,
}

/// What stands above the program.
#[derive(Serialize, Deserialize)]
enum Guest {
    /// A bare-metal program or a kernel, which has the board to itself.
    System {
        psci: Option<Psci>,
        semihosting: Box<Semihosting>,
        kernel: Option<Box<Tracker>>,
    },
    Process(Box<Process>),
}

/// What the machine keeps for each core, beside its [`Cpu`].
#[derive(Serialize, Deserialize)]
pub struct Core {
    pub activity: Activity,
    pub pid: u32,
    pub thread: u32,
    pub retired: u64,
    pmu: Pmu,
    /// Those still to come, the earliest last.
    ram_errors: Vec<RamError>,
    /// Where it starts when it is next powered up.
    entry: Entry,
    #[serde(default)]
    parked_in: Option<halting::EndlessLoop>,
    exceptions: OpenExceptions,
    #[serde(default)]
    debts: VecDeque<debts::Debt>,
    /// The PC and `retired` at the last [`Pause::Address`], so that the run can go on from there.
    #[serde(skip)]
    reported: Option<(u64, u64)>,
    /// The same for [`Pause::Marker`].
    #[serde(skip)]
    reported_marker: Option<(u64, u64)>,
    /// It has taken an exception or returned from one, since the last taken branch in a watched [`Frame`].
    #[serde(skip)]
    changed_context: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Activity {
    Running,
    WaitingForInterrupt,
    WaitingForEvent,
    /// A Linux program has no thread for it.
    NoThread,
    /// Powered down until an interrupt comes.
    Suspended,
    Off,
}

/// Where [`Machine::run`] is to pause. Pausing changes no count.
#[derive(Clone, Debug)]
pub struct Watch {
    pub instructions: u64,
    pub cycle: u64,
    /// Virtual addresses, sorted.
    pub addresses: Vec<u64>,
    pub markers: bool,
    /// At most one for each task.
    pub frames: Vec<Frame>,
    /// Run blocks of one instruction.
    pub single_step: bool,
}

impl Default for Watch {
    fn default() -> Watch {
        let (addresses, frames) = Default::default();
        Watch { instructions: u64::MAX, cycle: u64::MAX, addresses, markers: false, frames, single_step: false }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Pause {
    Periodic,
    /// The watched count of instructions, or the watched cycle.
    Reached,
    /// The current core is about to run the instruction at a watched address.
    Address,
    /// It is about to run a marker.
    Marker {
        start: bool,
    },
    /// Its last branch has taken it out of a watched frame, or back in. `by_jump`: that was a `br` or a `ret`, with no
    /// exception or return from one since the branch before.
    Frame {
        by_jump: bool,
    },
    /// It is about to make an access that the core watches for.
    Watchpoint(Watchpoint),
    News,
    Ended(End),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum News {
    ModulesChanged,
    ProcessStarted(String),
    ProcessExited(String),
}

/// How a guest ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum End {
    Exited(u8),
    Halted(String),
    Fault(String),
    Killed { signal: u8, message: String },
}

impl Machine {
    /// The current core's cycle.
    #[inline]
    pub fn now(&self) -> u64 {
        self.cluster.cycle(self.turn.core)
    }

    pub fn latest_cycle(&self) -> u64 {
        (0..self.cores.len()).map(|index| self.cluster.cycle(index)).max().unwrap_or_default()
    }

    pub fn cpu(&self) -> &Cpu {
        &self.cpus[self.turn.core]
    }

    pub fn cpu_mut(&mut self) -> &mut Cpu {
        &mut self.cpus[self.turn.core]
    }

    pub fn core(&self) -> &Core {
        &self.cores[self.turn.core]
    }

    fn core_mut(&mut self) -> &mut Core {
        &mut self.cores[self.turn.core]
    }

    /// Without timing, an instruction takes one cycle.
    pub fn set_timing(&mut self, timed: bool) {
        if timed {
            self.cluster.warm_up(&self.cpus);
        }
        self.timed = timed;
    }

    pub fn note(&mut self, note: Note) {
        if self.modules.update(&note) && !self.news.contains(&News::ModulesChanged) {
            self.news.push(News::ModulesChanged);
        }
        self.notes.push((self.records.buffer.len(), note));
    }

    pub fn has_ended(&self) -> bool {
        self.end.is_some()
    }

    fn finish(&mut self, end: End) {
        let end = self.blame_panic(end);
        self.end.get_or_insert(end);
    }

    /// Ends the recording and everything else that is still open. The machine must not run again.
    pub fn shut_down(&mut self) -> std::io::Result<()> {
        self.close_interrupts();
        self.end_recording();
        if let Guest::Process(process) = &mut self.guest {
            process.flush_files();
            self.warnings.append(&mut process.requests.warnings);
        }
        self.devices.console().close_input();
        self.devices.console().flush()
    }
}
