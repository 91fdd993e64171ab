//! Puts a machine together, and loads a program into it.

use super::checkup::Checkup;
use super::pmu;
use super::recording::Recording;
use super::{Activity, Core, Guest, Machine, News};
use crate::board::Board;
use crate::boot::{self, Entry, Program};
use crate::booted_kernel::Tracker;
use crate::devices::{Console, Devices};
use crate::emulated_kernel::{Context, Launch, Process, Streams};
use anyhow::{Context as _, Result};
use pmusim_isa::{Cpu, CpuConfig, Ram, Sys};
use pmusim_model::Cluster;
use pmusim_notation::units::Size;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

/// The guest's ties to the world outside.
pub struct Surroundings {
    /// `None` for this process's standard input.
    pub input: Option<Vec<u8>>,
    pub output: Box<dyn Write + Send>,
    pub errors: Box<dyn Write + Send>,
    /// Where the guest's relative paths start.
    pub folder: PathBuf,
    /// Other runs start from the same checkpoint, so files that it has open for writing are copied into `folder`.
    pub shares_checkpoint: bool,
    /// Ends the run, and any wait for input.
    pub interrupted: Arc<AtomicBool>,
}

impl Surroundings {
    pub fn of_this_process() -> Surroundings {
        Surroundings::with_output(Box::new(io::stdout()), Box::new(io::stderr()))
    }

    /// With this process's standard input and folder.
    pub fn with_output(output: Box<dyn Write + Send>, errors: Box<dyn Write + Send>) -> Surroundings {
        Surroundings {
            input: None,
            output,
            errors,
            folder: ".".into(),
            shares_checkpoint: false,
            interrupted: Arc::default(),
        }
    }

    pub(super) fn into_console(self) -> Console {
        match self.input {
            Some(input) => Console::new(input, self.output),
            None => Console::on_stdin(self.output),
        }
    }

    pub(super) fn into_streams(self) -> Streams {
        Streams::new(self.input, self.output, self.errors, self.interrupted)
    }
}

/// A board with nothing loaded.
pub(super) struct Hardware {
    pub ram: Ram,
    pub cpus: Vec<Cpu>,
    pub devices: Devices,
}

/// `key` is the board's setting that asked for the regions.
fn reserve(regions: &[(u64, u64)], key: &str) -> Result<Ram> {
    Ram::reserve(regions).with_context(|| {
        let size = Size(regions.iter().map(|(_, size)| size).sum());
        format!("the host refuses {size} of address space for the guest's RAM; lower `{key}`, or raise `ulimit -v`")
    })
}

impl Hardware {
    pub fn new(board: &Board, console: Console) -> Result<Hardware> {
        let regions: Vec<_> = board.memory.values().map(|region| (region.base.0, region.size.0)).collect();
        Ok(Hardware::around(reserve(&regions, "memory")?, board, console))
    }

    /// A Linux program sees none of the board's memory map, so its RAM can be of any size.
    pub fn for_process(board: &Board) -> Result<Hardware> {
        const BASE: u64 = 1 << 30;
        Ok(Hardware::around(reserve(&[(BASE, board.process_memory.0)], "process_memory")?, board, Console::default()))
    }

    fn around(ram: Ram, board: &Board, console: Console) -> Hardware {
        let config = |core: usize| CpuConfig {
            core: core as u8,
            cores: board.cores as u8,
            crypto: board.crypto,
            l1i_bytes: board.timing.l1i.size.0,
            l1d_bytes: board.timing.l1d.size.0,
            l2_bytes: board.timing.l2.size.0,
            peripheral_base: board.gic().map_or(0, |gic| gic.base.0),
        };
        let cpus = (0..board.cores).map(|core| Cpu::new(config(core), ram.clone())).collect();
        Hardware { cpus, devices: Devices::new(board, console), ram }
    }
}

impl Machine {
    pub(super) fn assemble(board: Board, hardware: Hardware, guest: Guest, streams: Streams) -> Machine {
        let Hardware { ram, cpus, devices } = hardware;
        let core = |cpu: &Cpu| Core {
            activity: Activity::Off,
            pid: 0,
            thread: 0,
            retired: 0,
            pmu: pmu::at_reset(&board, cpu),
            ram_errors: Vec::new(),
            entry: Entry::default(),
            parked_in: None,
            debts: Default::default(),
            exceptions: Default::default(),
            reported: None,
            reported_marker: None,
            changed_context: false,
        };
        let mut machine = Machine {
            cores: cpus.iter().map(core).collect(),
            cluster: Cluster::new(&board.timing, board.cores, board.clock.0),
            checkup: Checkup::new(board.cores),
            turn: Default::default(),
            instructions: 0,
            records: Default::default(),
            modules: Default::default(),
            notes: Vec::new(),
            news: Vec::new(),
            warnings: Vec::new(),
            code: Default::default(),
            recording: Recording::new(board.cores),
            timed: true,
            longest_instruction: board.timing.longest_instruction(board.clock.0) + board.quantum,
            end: None,
            board,
            ram,
            cpus,
            devices,
            guest,
            streams,
        };
        machine.plan_ram_errors();
        machine
    }

    /// A bare-metal program or a kernel, about to run its first instruction.
    pub fn boot(board: Board, program: &Program, options: &boot::Options, outside: Surroundings) -> Result<Machine> {
        let host = (outside.folder.clone(), outside.interrupted.clone());
        let mut hardware = Hardware::new(&board, outside.into_console())?;
        let mut loaded = boot::load(program, options, &board, &hardware.ram, &mut hardware.devices)?;
        (loaded.semihosting.folder, loaded.semihosting.interrupted) = host;
        let kernel = loaded.kernel.map(|kernel| Tracker::new(kernel, &program.path, options.vmlinux.as_deref()));
        let kernel = kernel.transpose()?.map(Box::new);
        let warnings = kernel.as_ref().map(|tracker| tracker.warnings()).unwrap_or_default();
        let guest = Guest::System { psci: loaded.psci, semihosting: Box::new(loaded.semihosting), kernel };
        let mut machine = Machine::assemble(board, hardware, guest, Streams::default());
        for (index, entry) in loaded.entries.into_iter().enumerate() {
            entry.into_iter().for_each(|entry| machine.start_core(index, entry));
        }
        if program.kind == boot::Kind::Kernel && loaded.pmu_in_device_tree == Some(false) {
            machine.notice_missing_pmu_node(options.dtb.is_some());
        }
        loaded.notes.into_iter().for_each(|note| machine.note(note));
        machine.track(|tracker, _, _| tracker.describe_everything());
        machine.warnings.extend(warnings);
        Ok(machine)
    }

    /// A Linux program, about to run its first instruction.
    pub fn launch(board: Board, launch: &Launch, outside: Surroundings) -> Result<Machine> {
        let mut streams = outside.into_streams();
        let mut hardware = Hardware::for_process(&board)?;
        let mut context = Context { cpus: &mut hardware.cpus, now: 0, clock_hz: board.clock.0, streams: &mut streams };
        let process = Process::load(launch, &mut context)?;
        hardware.cpus.iter_mut().for_each(|cpu| cpu.write(Sys::CPUACTLR_EL1, board.timing.cpuactlr));
        let mut machine = Machine::assemble(board, hardware, Guest::Process(Box::new(process)), streams);
        machine.prepare_for_process();
        machine.news.push(News::ProcessStarted(launch.program.to_string_lossy().into_owned()));
        Ok(machine)
    }
}
