//! One simulated board with its guest.
//!
//! Each part below owns its state and knows nothing of the [`Machine`], which only carries things between them.
//!
//! | part | its job |
//! |---|---|
//! | `core` | All that is kept for one core. |
//! | `engine` | Runs a core's blocks and has them priced, until something needs attention. |
//! | `scheduler` | Which core runs, and for how long. |
//! | `interrupt_log` | When each interrupt was raised, taken and finished. |
//! | `delays` | Why each pending interrupt waits. |
//! | `recording` | Which cycles of which cores are recorded. |
//! | `verdict` | The proofs that a run is over. |
//! | `guest` | What stands above the program: firmware, a booted kernel's tracker, or an emulated kernel. |
//! | `debts` | The time that a core owes an emulated kernel. |
//! | `modules` | Which file's code lies where. |
//!
//! The machine's own methods are in `turns`, which is its loop, and `calm`, a short cut for it; `stops`,
//! `exceptions`, `interrupts` and `pmu`, which finish what a pass left undone; `requests`, which does what a guest or a
//! device asks; `checks`, which feeds the checker and the doctor; `inspect`, for a debugger; `tasks`, which shows the cores to what follows a real-time kernel; and `build`, `endings` and `snapshot`.

mod build;
mod calm;
mod checks;
mod core;
mod debts;
mod delays;
mod endings;
mod engine;
mod exceptions;
mod guest;
mod inspect;
mod interrupt_log;
mod interrupts;
mod modules;
mod outlook;
mod pmu;
mod recording;
mod requests;
mod scheduler;
mod snapshot;
mod stops;
mod surroundings;
mod tasks;
#[cfg(test)]
mod testing;
mod turns;
mod verdict;

pub use self::core::{Activity, Core};
pub use engine::{Deed, Engine, Frame, Logged, LoggedLeg, Watch};
pub use modules::{Mapped, Modules};
pub use recording::{Edges, Recorded};
pub use snapshot::{Identity, SavedBoard, Warmth};
pub use surroundings::Surroundings;

use crate::board::Board;
use crate::devices::Devices;
use crate::doctor::Doctor;
use crate::rtos::Tasks;
use delays::Delays;
use guest::{Conduct, Guest};
use pmusim_db::{Ending, Finding, Note};
use pmusim_isa::{Cpu, Ram, VirtualAddress, Watchpoint};
use pmusim_model::Cycle;
use recording::Recording;
use scheduler::Scheduler;
use verdict::Referee;

pub struct Machine {
    pub board: Board,
    pub cores: Vec<Core>,
    pub devices: Devices,
    pub engine: Engine,
    pub modules: Modules,
    /// For the driver to take after [`Pause::News`].
    pub news: Vec<News>,
    pub warnings: Vec<String>,
    ram: Ram,
    scheduler: Scheduler,
    recording: Recording,
    guest: Box<dyn Guest>,
    delays: Delays,
    /// While nothing is being recorded, those that the latest period left.
    unfinished_waits: Option<Vec<interrupts::UnfinishedWait>>,
    doctor: Doctor,
    tasks: Tasks,
    ending: Option<Ending>,
    /// For the checker: when the latest transfer by a device ends.
    transfer_end: Option<Cycle>,
}

/// Why [`Machine::run`] has come back.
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
    Ended(Ending),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum News {
    ModulesChanged,
    ProcessStarted(String),
    ProcessExited(String),
    /// A process has ended, or has gone on to another program.
    ProgramEnded(u32),
}

impl Machine {
    /// The number of the core whose turn it is.
    #[inline]
    pub fn current(&self) -> usize {
        self.scheduler.current()
    }

    /// The current core's cycle.
    #[inline]
    pub fn now(&self) -> Cycle {
        self.engine.cycle(self.current())
    }

    #[inline]
    pub fn core(&self) -> &Core {
        &self.cores[self.current()]
    }

    #[inline]
    pub fn core_mut(&mut self) -> &mut Core {
        &mut self.cores[self.scheduler.current()]
    }

    #[inline]
    pub fn cpu(&self) -> &Cpu {
        &self.core().cpu
    }

    pub fn conduct(&self) -> Conduct {
        self.guest.conduct()
    }

    pub fn note(&mut self, note: Note) {
        let moves_code = self.modules.update(&note);
        if moves_code && !self.news.contains(&News::ModulesChanged) {
            self.news.push(News::ModulesChanged);
        }
        if let Note::ProcessEnded { pid } | Note::NewProgram { pid } = note {
            self.news.push(News::ProgramEnded(pid));
        }
        self.engine.note(note, moves_code);
    }

    /// Follows the note of a file that the user has given. No guest knows of it, so a checkpoint keeps it.
    pub fn map_file(&mut self, note: Note) {
        self.modules.given.retain(|earlier| *earlier != note);
        self.modules.given.push(note.clone());
        self.note(note);
    }

    /// Reads memory as a debugger does. That changes nothing, not even which pages are resident.
    pub fn peek(&self, core: usize, address: VirtualAddress, bytes: &mut [u8]) -> Option<()> {
        self.guest.peek(&self.cores[core].cpu, address, bytes)
    }

    pub fn poke(&mut self, core: usize, address: VirtualAddress, bytes: &[u8]) -> Option<()> {
        let written = self.guest.poke(&mut self.cores, core, address, bytes);
        self.engine.discard_stale_code(&self.ram);
        written
    }

    pub fn is_recording(&self) -> bool {
        self.recording.is_on()
    }

    /// Opens a period if none is open, and records the current core from its next instruction on.
    pub fn start_recording(&mut self, edges: Edges) {
        let (current, earliest) = (self.current(), self.scheduler.earliest_cycle(self, self.now()));
        self.resume_recording_interrupts(earliest);
        self.recording.start(edges, current, earliest, &mut self.cores, &mut self.engine);
    }

    /// Closes the open period, if any, and records no more of the current core.
    pub fn stop_recording(&mut self) {
        if self.unfinished_waits.is_none() {
            self.stop_recording_interrupts(self.scheduler.earliest_cycle(self, self.now()));
        }
        self.close_period();
    }

    fn close_period(&mut self) {
        if self.is_recording() {
            let (current, earliest) = (self.current(), self.scheduler.earliest_cycle(self, self.now()));
            self.recording.stop(current, earliest, &mut self.cores, &mut self.engine);
        }
    }

    /// The counts of everything recorded so far, the open period included.
    pub fn recorded(&mut self) -> Recorded {
        Recorded::of(&self.cores, &mut self.engine)
    }

    pub fn findings(&mut self) -> Vec<Finding> {
        self.hear_remedies();
        let mut doctor = self.doctor.clone();
        self.examine_pmu_waits(&mut doctor);
        for core in &self.cores {
            let symptom =
                core.chart.caches.symptom(core.number() == 0, core.retired, &self.engine.totals(core.number()));
            // Firmware cannot turn the caches on before it has left its flash.
            let is_in_flash = |pc: VirtualAddress| self.board.flash_banks().any(|bank| bank.contains(&pc.0));
            symptom
                .into_iter()
                .filter(|(occasion, _)| !is_in_flash(occasion.pc))
                .for_each(|(occasion, symptom)| doctor.note(occasion, symptom));
        }
        doctor.findings()
    }

    fn referee(&self) -> Referee<'_> {
        Referee { cores: &self.cores, outlook: self, modules: &self.modules, conduct: self.conduct() }
    }

    pub fn has_ended(&self) -> bool {
        self.ending.is_some()
    }

    /// However a guest stops once it has given up, by a reset or in a loop, the failure is what ended it.
    fn finish(&mut self, ending: Ending) {
        let failure = self.cores.iter().find_map(|core| self.guest.failure(&core.cpu));
        if self.ending.is_none() {
            self.ending = Some(self.explain(failure.unwrap_or(ending)));
        }
    }

    /// Ends the run for something that the current core did.
    fn fail(&mut self, message: String) {
        self.finish(self.referee().blame(self.current(), message));
    }

    /// Ends the recording and everything else that is still open. The machine must not run again.
    pub fn shut_down(&mut self) -> std::io::Result<()> {
        for index in 0..self.cores.len() {
            let unfinished = self.cores[index].interrupts.close(index, None);
            self.note_handlers(unfinished);
            self.delays.notice_masking(&mut self.cores[index].cpu);
        }
        self.close_period();
        self.recording.end(&mut self.cores, &mut self.engine);
        self.engine.settle(None);
        self.warnings.extend(self.guest.shut_down());
        self.devices.console().close_input();
        self.devices.console().flush()
    }
}
