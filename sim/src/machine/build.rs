//! Puts a machine together, and loads a program into it.

use super::guest::{Guest, GuestRequest, LinuxProgram, Scene, System};
use super::modules::Modules;
use super::recording::Recording;
use super::scheduler::Scheduler;
use super::{Core, Engine, Machine, Surroundings};
use crate::board::Board;
use crate::boot::{BootOptions, Program, ProgramKind};
use crate::devices::{Console, Devices};
use crate::doctor::Doctor;
use crate::emulated_kernel::Launch;
use anyhow::{Context, Result};
use pmusim_isa::{CheckerScope, Ram};
use pmusim_model::{Cycle, Cycles, Totals};
use pmusim_notation::units::Size;

/// A board with nothing loaded.
pub(super) struct Hardware {
    pub board: Board,
    pub ram: Ram,
    pub cores: Vec<Core>,
    pub devices: Devices,
}

impl Hardware {
    /// `usual` is what the checker follows unless the board says.
    pub fn for_system(mut board: Board, usual: CheckerScope) -> Result<Hardware> {
        board.timing.targets = board.bus_targets();
        let regions: Vec<_> = board.all_memory().map(|range| (range.start, range.end - range.start)).collect();
        let scope = board.checker.scope(usual);
        Hardware::new(board, &regions, "memory", scope)
    }

    /// A Linux program sees none of the board's memory map, so its RAM can be of any size.
    pub fn for_linux_program(mut board: Board) -> Result<Hardware> {
        const BASE: u64 = 1 << 30;
        board.timing.targets = vec![board.process_target()];
        let region = (BASE, board.process_memory.0);
        let scope = board.checker.scope(CheckerScope::Code).and(Some(CheckerScope::Code));
        Hardware::new(board, &[region], "process_memory", scope)
    }

    /// `key` is the board's setting that asked for the regions of RAM.
    fn new(board: Board, regions: &[(u64, u64)], key: &str, scope: Option<CheckerScope>) -> Result<Hardware> {
        let with_checker = |ram: Ram| scope.map_or(Ok(()), |scope| ram.start_checker(scope)).map(|()| ram);
        let ram = Ram::reserve(regions).and_then(with_checker).with_context(|| {
            let size = Size(regions.iter().take(board.memory.len()).map(|(_, size)| size).sum());
            format!("the host refuses {size} of address space for the guest's RAM; lower `{key}`, or raise `ulimit -v`")
        })?;
        let cores = (0..board.cores).map(|number| Core::new(number, &board, &ram)).collect();
        Ok(Hardware { cores, devices: Devices::new(&board, Console::default()), ram, board })
    }

    /// Lets a guest set itself up. Gives it with what it asks of the machine, once there is one.
    pub fn admit<G: Guest + 'static>(
        &mut self,
        now: Cycle,
        set_up: impl FnOnce(&mut Scene) -> Result<G>,
    ) -> Result<(Box<dyn Guest>, Vec<GuestRequest>)> {
        let (Hardware { board, cores, devices, .. }, modules) = (self, &Modules::default());
        let totals = &mut |_| Totals::default();
        let mut scene = Scene {
            board,
            cores,
            devices,
            modules,
            totals,
            current: 0,
            now,
            instructions: 0,
            follows_threads: false,
            requests: Vec::new(),
        };
        Ok((Box::new(set_up(&mut scene)?), scene.requests))
    }
}

impl Machine {
    pub(super) fn assemble(
        hardware: Hardware,
        engine: Engine,
        (guest, requests): (Box<dyn Guest>, Vec<GuestRequest>),
    ) -> Machine {
        let Hardware { board, ram, cores, devices } = hardware;
        ram.place_devices(devices.addresses().chain(board.flash_banks()).collect());
        let mut machine = Machine {
            scheduler: Scheduler::new(Cycles(board.quantum)),
            recording: Recording::default(),
            delays: Default::default(),
            unfinished_waits: None,
            doctor: Doctor::default(),
            tasks: Default::default(),
            modules: Modules::default(),
            news: Vec::new(),
            warnings: Vec::new(),
            ending: None,
            transfer_end: None,
            board,
            ram,
            cores,
            devices,
            engine,
            guest,
        };
        requests.into_iter().for_each(|request| machine.obey(request));
        machine.check_caches(0);
        machine
    }

    /// A bare-metal program or a kernel, about to run its first instruction.
    pub fn boot(board: Board, program: &Program, options: &BootOptions, outside: Surroundings) -> Result<Machine> {
        let usual = if program.kind == ProgramKind::Kernel { CheckerScope::Code } else { CheckerScope::All };
        let mut hardware = Hardware::for_system(board, usual)?;
        let engine = Engine::new(&hardware.board, &hardware.cores);
        hardware.devices.flash.attach(&hardware.ram);
        let guest = hardware.admit(Cycle::RESET, |scene| System::boot(program, options, &outside, scene))?;
        *hardware.devices.console() = outside.into_console();
        Ok(Machine::assemble(hardware, engine, guest))
    }

    /// A Linux program, about to run its first instruction.
    pub fn launch(board: Board, launch: &Launch, outside: Surroundings) -> Result<Machine> {
        let mut hardware = Hardware::for_linux_program(board)?;
        let engine = Engine::new(&hardware.board, &hardware.cores);
        let guest = hardware.admit(Cycle::RESET, |scene| LinuxProgram::launch(launch, outside, scene))?;
        Ok(Machine::assemble(hardware, engine, guest))
    }
}
