//! What stands above the program. A guest sees a [`Scene`], and has the machine do the rest by [`GuestRequest`]s.

mod linux_program;
mod system;

pub use linux_program::LinuxProgram;
pub use system::System;

use super::debts::Debt;
use super::modules::Modules;
use super::{Core, News};
use crate::board::Board;
use crate::boot::StartState;
use crate::checkpoint::stored;
use crate::devices::Devices;
use crate::doctor::Symptom;
use arrayvec::ArrayVec;
use pmusim_db::{Ending, Note, ThreadChange};
use pmusim_isa::{Cpu, Exception, Sys, TlbInvalidation, VirtualAddress};
use pmusim_model::{Cycle, Cycles, MAX_CORES, Totals};

/// What is to be expected of a kind of guest.
#[derive(Clone, Copy, Debug, Default)]
pub struct Conduct {
    /// Code with new symbols may be loaded at any time.
    pub maps_code: bool,
    /// It has no handlers: [`Guest::serve`] takes all its exceptions. It must end by exiting.
    pub is_user_program: bool,
    /// It takes many faults, and always returns from them with ERET.
    pub faults_routinely: bool,
}

pub trait Guest {
    fn conduct(&self) -> Conduct;

    /// Offers a call, or any exception of a user program, whose instruction is at `pc`. Says whether it was dealt with.
    fn serve(&mut self, exception: Exception, pc: VirtualAddress, scene: &mut Scene) -> bool;

    /// Says whether there is a debug probe to answer.
    fn semihost(&mut self, _scene: &mut Scene) -> bool {
        false
    }

    fn notice_write(&mut self, _register: Sys, _value: u64, _scene: &mut Scene) {}

    /// When it next has something to do of its own accord.
    fn deadline(&self) -> Option<Cycle> {
        None
    }

    fn meet_deadline(&mut self, _cycle: Cycle, _scene: &mut Scene) {}

    /// An address at which it wants to be called, if a block starts there.
    fn awaited_address(&self) -> Option<VirtualAddress> {
        None
    }

    fn reach_address(&mut self, _scene: &mut Scene) {}

    /// Addresses before whose instructions it wants to be called, once [`Scene::follows_threads`].
    fn probes(&self) -> &[VirtualAddress] {
        &[]
    }

    fn reach_probe(&mut self, _scene: &mut Scene) {}

    fn has_work_for(&self, _core: usize) -> bool {
        true
    }

    /// How it has failed, if a core shows that it has given up.
    fn failure(&self, _cpu: &Cpu) -> Option<Ending> {
        None
    }

    /// There is no second boot.
    fn ending_at_reset(&self) -> Ending {
        Ending::Exited(0)
    }

    /// For a debugger.
    fn peek(&self, cpu: &Cpu, address: VirtualAddress, bytes: &mut [u8]) -> Option<()> {
        cpu.read_virtual(address, bytes).ok()
    }

    fn poke(&mut self, cores: &mut [Core], core: usize, address: VirtualAddress, bytes: &[u8]) -> Option<()> {
        cores[core].cpu.write_virtual(address, bytes).ok()
    }

    /// Gives its last warnings.
    fn shut_down(&mut self) -> Vec<String> {
        Vec::new()
    }

    fn to_stored(&self) -> stored::Guest;
}

/// The machine as a guest sees it.
pub struct Scene<'a> {
    pub board: &'a Board,
    pub cores: &'a mut [Core],
    pub devices: &'a mut Devices,
    pub modules: &'a Modules,
    /// What a core has counted since reset.
    pub totals: &'a mut dyn FnMut(usize) -> Totals,
    pub current: usize,
    pub now: Cycle,
    /// Retired by all cores.
    pub instructions: u64,
    /// Something has been recorded, so what threads wait for is of interest.
    pub follows_threads: bool,
    /// In the order in which they are to be done.
    pub requests: Vec<GuestRequest>,
}

/// Those that name no core are for the current one.
#[derive(Debug, PartialEq)]
pub enum GuestRequest {
    Note(Note),
    /// The note of a file that the loader was given.
    MapFile(Note),
    News(News),
    Warning(String),
    Symptom(Symptom),
    SwitchTask {
        pid: u32,
        thread: u32,
    },
    /// Of a process and its thread.
    ChangeThread(u32, u32, ThreadChange),
    StartCore(usize, StartState),
    /// Wait for an interrupt.
    Standby,
    /// Lose all state but the timers', and start thus when an interrupt comes.
    Suspend(StartState),
    CoreOff,
    Reset,
    InvalidateTlbs(TlbInvalidation),
    Dispatch(Dispatch),
    End(Ending),
}

/// What an emulated kernel has decided, and what its work costs.
#[derive(Debug, PartialEq)]
pub struct Dispatch {
    pub now: Cycle,
    /// What the current core owes for having entered the kernel.
    pub callers_debt: Option<Debt>,
    /// By core; `None` for one that is to idle.
    pub assignments: Vec<Option<Assignment>>,
    /// By core, the thread that it had.
    pub previous: ArrayVec<Option<u32>, MAX_CORES>,
    /// What the kernel has done to threads, each with its process.
    pub changes: Vec<(u32, u32, ThreadChange)>,
    /// The program has ended.
    pub is_last: bool,
}

#[derive(Debug, PartialEq)]
pub struct Assignment {
    pub pid: u32,
    pub thread: u32,
    /// What the thread owes before it goes on, and the PC that this falls on.
    pub charge: Option<(Cycles, VirtualAddress)>,
}
