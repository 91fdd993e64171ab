//! What the writer is told besides what the model counts.

use pmusim_model::{Cycle, Cycles, VirtualAddress};
use pmusim_symbols::Module;
use std::ops::Range;
use std::sync::Arc;

/// What the simulator knows beyond timing. Notes are sent whether or not the run is being recorded.
#[derive(Clone, Debug, PartialEq)]
pub enum Note {
    /// Addresses `start..end` now hold `module`, `bias` above its own addresses. With no `pid`, in every process.
    MapModule {
        pid: Option<u32>,
        start: u64,
        end: u64,
        bias: u64,
        module: Arc<Module>,
    },
    /// Addresses `start..end` now hold data with no symbol of its own, such as `[stack]` or `[heap]`.
    MapData {
        pid: Option<u32>,
        start: u64,
        end: u64,
        name: String,
    },
    Unmap {
        pid: Option<u32>,
        start: u64,
        end: u64,
    },
    /// A later name replaces an earlier one.
    Process {
        pid: u32,
        name: String,
    },
    /// A later name replaces an earlier one.
    Thread {
        pid: u32,
        thread: u32,
        name: String,
    },
    ThreadChanged(ThreadNote),
    /// A new process starts with a copy of the memory of its parent.
    Forked {
        parent: u32,
        child: u32,
    },
    /// It leaves its program for another, with no return from its calls.
    NewProgram {
        pid: u32,
    },
    /// Its last thread has exited. Its pid may be used again.
    ProcessEnded {
        pid: u32,
    },
    Interrupt {
        core: u8,
        intid: u32,
        raised_cycle: Cycle,
        taken_cycle: Cycle,
        return_cycle: Option<Cycle>,
        pc: VirtualAddress,
    },
    /// A core was recorded for so many cycles fewer than another, and they have no place in time.
    Unplaced {
        core: u8,
        cycles: Cycles,
    },
    Finding(Finding),
}

impl Note {
    /// Whose addresses it maps or unmaps, and which.
    pub fn addresses(&self) -> Option<(Option<u32>, Range<u64>)> {
        match *self {
            Note::MapModule { pid, start, end, .. }
            | Note::MapData { pid, start, end, .. }
            | Note::Unmap { pid, start, end } => Some((pid, start..end)),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ThreadNote {
    pub pid: u32,
    pub thread: u32,
    pub cycle: Cycle,
    /// Whether the run is being recorded just then.
    pub is_recorded: bool,
    pub change: ThreadChange,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ThreadChange {
    /// It makes a system call, with this first argument.
    Calls {
        name: &'static str,
        argument: u64,
    },
    Blocks(BlockedIn),
    /// It may run again, or for the first time. `by` is a thread.
    Woken {
        by: Option<u32>,
    },
    /// Unless it has blocked, it could have run on.
    LeavesCore,
    Runs,
    /// To its own code.
    Returns,
    Ends,
}

/// What a blocked thread's system call does not tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BlockedIn {
    Unknown,
    Pipe,
    Socket,
    /// Until SIGCONT.
    Stop,
}

/// Something that the guest did which its author probably did not mean.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub code: &'static str,
    pub core: u8,
    pub pid: u32,
    pub cycle: Cycle,
    pub pc: VirtualAddress,
    /// For a use of memory: the instruction that wrote it.
    pub write_pc: Option<VirtualAddress>,
    pub message: String,
    pub advice: String,
}
