//! Saves a machine in a checkpoint, and makes one from it.

use super::build::Hardware;
use super::guest::{LinuxProgram, System};
use super::{Core, Engine, Machine, News, Surroundings};
use crate::board::Board;
use crate::checkpoint::{self, Opened, Saver, StoredAs, stored, stored_as};
use crate::devices::{Console, Devices};
use crate::emulated_kernel::Kernel;
use anyhow::{Result, bail, ensure};
use pmusim_db::Note;
use pmusim_isa::{Checker, CheckerScope, CheckerState, Sys};
use pmusim_model::{Cluster, Config, Cycle, PresentTables, Totals};
use pmusim_symbols::Module;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

const CORES_DIFFER: &str = "its cores do not match its board";
const COLD_START: &str = "the checkpoint was saved by another version, so caches, TLBs and predictors start cold";

/// What a restored run's caches, TLBs and predictors start with.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Warmth {
    /// Exactly what was saved, if the timing is the same, and otherwise as for `Replayed`.
    Saved,
    /// What the latest accesses before the checkpoint would have left in them.
    Replayed,
    Cold,
}

/// Which program a run is of.
#[derive(Clone, Debug)]
pub struct Identity {
    pub path: String,
    pub sha256: String,
    /// Its arguments and the like, which a restore may repeat but not change.
    pub inputs: BTreeMap<String, String>,
    /// In and after a checkpoint, the `--until` at which it was saved.
    pub saved_at: Option<String>,
}

stored_as!(struct Identity => stored::Identity { path, sha256, inputs, saved_at });

/// The start of a [`timing_tag`], equal only where the model's state has the same form.
fn model_tag() -> String {
    format!("pmusim {}, model {},", env!("CARGO_PKG_VERSION"), Cluster::FORMAT)
}

/// Equal only where the model's state means the same.
fn timing_tag(board: &Board) -> String {
    format!("{} {}\n{:?}", model_tag(), board.clock, board.timing)
}

/// The first setting in which two boards differ, of those that the guest's state depends on.
fn difference(saved: &Board, board: &Board) -> Option<String> {
    let hardware = |board: &Board| {
        let Board { name, description, calibration, quantum, clock, ram_errors, .. } = saved.clone();
        let board = Board {
            name,
            description,
            calibration,
            quantum,
            clock,
            ram_errors,
            transparent_huge_pages: saved.transparent_huge_pages,
            timing: Config::default(),
            ..board.clone()
        };
        serde_json::to_value(board.without_latencies()).unwrap_or_default()
    };
    let (saved, board) = (hardware(saved), hardware(board));
    saved.as_object()?.iter().find(|(key, value)| board[key] != **value).map(|(key, _)| key.clone())
}

impl Machine {
    /// The machine must have been shut down. A restored run may wait for the processes that have `just_started`.
    pub fn save(mut self, program: Identity, just_started: Vec<String>, saver: Saver) -> Result<()> {
        // A kernel knows its own modules.
        let modules = self.modules.given.iter().filter_map(|note| {
            let &Note::MapModule { start, end, bias, ref module, .. } = note else { return None };
            Some(stored::MappedFile { path: module.path.clone(), start, end, bias, bytes: module.bytes.to_stored() })
        });
        let snapshot = stored::Snapshot {
            program: program.to_stored(),
            board: self.board.to_yaml(),
            timing_tag: timing_tag(&self.board),
            instructions: self.engine.instructions(),
            just_started,
            modules: modules.collect(),
            turn: stored::Turn {
                core: self.current(),
                attention: self.scheduler.attention().0,
                at_boundary: self.engine.is_at_boundary(),
            },
            cores: self.cores.iter().map(|core| core.to_stored(&self.engine.totals(core.number()))).collect(),
            devices: self.devices.to_stored(),
            delays: self.delays.to_stored(),
            guest: self.guest.to_stored(),
            doctor: self.doctor.to_stored(),
            tasks: self.tasks.to_stored(),
            allocators: self.engine.allocators.to_stored(),
            checker: self.ram.checker().map(Checker::save).to_stored(),
        };
        saver.save(&snapshot, &self.engine.cluster().save()?, &self.ram)
    }

    /// `board` has passed [`SavedBoard::admit`].
    pub fn restore(
        path: &Path,
        opened: Opened,
        board: Board,
        warmth: Warmth,
        outside: Surroundings,
    ) -> Result<Machine> {
        let damaged = |error: anyhow::Error| checkpoint::damaged(path, error);
        let saved = SavedBoard::of(&opened.state, path).with(&[])?;
        let stored::Snapshot {
            program: _,
            board: _,
            timing_tag: tag,
            instructions,
            just_started,
            modules,
            turn,
            cores,
            devices,
            delays,
            guest,
            doctor,
            tasks,
            allocators,
            checker,
        } = opened.state;
        let checker: Option<CheckerState> = StoredAs::from_stored(checker).map_err(damaged)?;
        let scope = checker.as_ref().map_or(CheckerScope::Code, |checker| checker.scope);
        let mut hardware = match guest {
            stored::Guest::Process(_) => Hardware::for_linux_program(board)?,
            stored::Guest::System(_) => Hardware::for_system(board, scope)?,
        };
        opened.memory.load_into(&hardware.ram)?;
        hardware.ram.checker().zip(checker).into_iter().for_each(|(checker, state)| checker.restore(state));
        let totals = hardware.restore(cores, devices, turn.core).map_err(damaged)?;

        let is_readable = tag.starts_with(&model_tag());
        let kept = (is_readable && warmth != Warmth::Cold).then(|| Cluster::restore(&opened.timing, totals.len()));
        let is_exact = warmth == Warmth::Saved && tag == timing_tag(&hardware.board);
        let (cluster, mut attention) = match kept.transpose().map_err(|error| damaged(error.into()))? {
            Some(cluster) if is_exact => (cluster, Cycle(turn.attention)),
            kept => (hardware.retime(&totals, &saved.timing, kept), Cycle::RESET),
        };
        let engine = Engine::resume(&hardware.board, &hardware.cores, cluster, instructions, turn.at_boundary);
        if hardware.board.ram_errors != saved.ram_errors {
            hardware
                .cores
                .iter_mut()
                .for_each(|core| core.plan_ram_errors(&hardware.board, engine.cycle(core.number())));
            attention = Cycle::RESET;
        }

        let now = engine.latest_cycle(&hardware.cores);
        let (guest, console) = match guest {
            stored::Guest::System(system) => {
                hardware.devices.flash.attach(&hardware.ram);
                let system = System::from_stored(system).map_err(damaged)?;
                (hardware.admit(now, |scene| system.resume(&outside, scene))?, outside.into_console())
            }
            stored::Guest::Process(kernel) => {
                let kernel = Kernel::from_stored(kernel).map_err(damaged)?;
                ensure!(kernel.core_count() == totals.len(), checkpoint::damaged(path, CORES_DIFFER));
                (hardware.admit(now, |scene| LinuxProgram::resume(kernel, path, outside, scene))?, Console::default())
            }
        };
        hardware.devices.restore(console, hardware.board.clock.0, now);
        let mut machine = Machine::assemble(hardware, engine, guest);
        machine.delays = StoredAs::from_stored(delays).map_err(damaged)?;
        machine.doctor = StoredAs::from_stored(doctor).map_err(damaged)?;
        machine.tasks = StoredAs::from_stored(tasks).map_err(damaged)?;
        machine.scheduler.give_turn(turn.core);
        machine.scheduler.extend_turn(attention);
        machine.warnings.extend((!is_readable && warmth != Warmth::Cold).then(|| COLD_START.into()));
        for stored::MappedFile { path, start, end, bias, bytes } in modules {
            let module = Arc::new(Module::new(path, bytes.0));
            machine.map_file(Note::MapModule { pid: None, start, end, bias, module });
        }
        machine.engine.allocators.restore(allocators);
        machine.news.extend(just_started.into_iter().map(News::ProcessStarted));
        Ok(machine)
    }
}

impl Hardware {
    /// Gives each core's totals.
    fn restore(&mut self, cores: Vec<stored::Core>, devices: stored::Devices, current: usize) -> Result<Vec<Totals>> {
        self.devices = Devices::from_stored(devices)?;
        ensure!(
            [cores.len(), self.devices.core_count()] == [self.cores.len(); 2] && current < cores.len(),
            CORES_DIFFER
        );
        self.cores.iter_mut().zip(cores).map(|(core, stored)| core.restore(stored)).collect()
    }

    /// A model with this board's timing, which goes on from `totals` with what it can use of the one that was `kept`.
    fn retime(&mut self, totals: &[Totals], saved: &Config, kept: Option<Cluster>) -> Cluster {
        let Board { timing, cores, clock, .. } = &self.board;
        let mut cluster = Cluster::new(timing, *cores, clock.0);
        for (index, (Core { cpu, .. }, totals)) in self.cores.iter_mut().zip(totals).enumerate() {
            cpu.write(Sys::CPUACTLR_EL1, timing.cpuactlr_after(saved, cpu.read(Sys::CPUACTLR_EL1)));
            cluster.resume(index, totals);
            cluster.set_cpuactlr(index, cpu.read(Sys::CPUACTLR_EL1));
        }
        if let Some(kept) = kept {
            let tables =
                self.cores.iter().map(|Core { cpu, .. }| PresentTables { space: cpu.address_space(), tables: cpu });
            cluster.inherit(kept, tables);
        }
        cluster
    }
}

/// The board that a checkpoint was saved with.
pub struct SavedBoard {
    checkpoint: String,
    yaml: String,
}

impl SavedBoard {
    pub fn of(snapshot: &stored::Snapshot, path: &Path) -> SavedBoard {
        SavedBoard { checkpoint: path.display().to_string(), yaml: snapshot.board.clone() }
    }

    pub fn with(&self, overrides: &[(String, String)]) -> Result<Board> {
        Board::from_yaml(&self.yaml, &self.checkpoint, overrides)
    }

    /// The board of that name. A built-in one may have gained devices since it was saved, and goes on without them.
    pub fn named(&self, name: &str, overrides: &[(String, String)]) -> Result<Board> {
        let (saved, board) = (self.with(&[])?, Board::load(name, overrides)?);
        match Board::built_in().find(|built_in| built_in.name == name && name == saved.name) {
            Some(built_in) if difference(&saved, &board).is_some() => {
                let Board { devices, stubs, flash, global_monitor, .. } = saved;
                Board::from_yaml(
                    &Board { devices, stubs, flash, global_monitor, ..built_in }.to_yaml(),
                    name,
                    overrides,
                )
            }
            _ => Ok(board),
        }
    }

    /// Refuses a board that the guest cannot go on with.
    pub fn admit(&self, board: &Board) -> Result<()> {
        let saved = self.with(&[])?;
        let Some(key) = difference(&saved, board) else { return Ok(()) };
        let (checkpoint, name) = (&self.checkpoint, saved.name);
        bail!("{checkpoint} was saved on board {name}, whose `{key}` is different; only timing may change on a restore")
    }
}
