//! What a checkpoint holds of a machine, and a machine made from one.

use super::build::Hardware;
use super::checkup::Checkup;
use super::schedule::Turn;
use super::{Core, Guest, Machine, News, Surroundings};
use crate::board::Board;
use crate::checkpoint::{self, Opened, Saver};
use crate::devices::{Console, Devices};
use crate::emulated_kernel::Streams;
use anyhow::{Result, bail};
use pmusim_db::Note;
use pmusim_isa::{CpuState, Sys};
use pmusim_model::record::Cost;
use pmusim_model::{Cause, Cluster, Config, Event, Totals};
use pmusim_symbols::Module;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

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
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Identity {
    pub path: String,
    pub sha256: String,
    /// Its arguments and the like, which a restore may repeat but not change.
    #[serde(default)]
    pub inputs: BTreeMap<String, String>,
    /// In and after a checkpoint, the `--until` at which it was saved.
    #[serde(default)]
    pub saved_at: Option<String>,
}

/// The stable part of a checkpoint. A field that a later release adds needs `#[serde(default)]`, here and in
/// everything that this holds; one that changes its meaning needs a new format version and a migration.
#[derive(Serialize, Deserialize)]
pub struct Snapshot {
    pub program: Identity,
    /// As a board file.
    board: String,
    timing_tag: String,
    instructions: u64,
    /// The processes that started at the very moment of the save, which a restored run may wait for.
    just_started: Vec<String>,
    turn: Turn,
    cpus: Vec<CpuState>,
    cores: Vec<Core>,
    /// Each core's running totals by name, from which a cold model goes on.
    totals: Vec<BTreeMap<String, u64>>,
    devices: Devices,
    guest: Guest,
    checkup: Checkup,
    /// A bare-metal program's own file. A kernel and a Linux program know their modules themselves.
    modules: Vec<StoredModule>,
}

#[derive(Serialize, Deserialize)]
struct StoredModule {
    path: String,
    start: u64,
    end: u64,
    bias: u64,
    #[serde(with = "serde_bytes")]
    bytes: Vec<u8>,
}

fn named_costs() -> impl Iterator<Item = (&'static str, Cost)> {
    let events = Event::ALL.iter().map(|&event| (event.name(), Cost::Event(event)));
    events.chain(Cause::ALL.iter().map(|&cause| (cause.name(), Cost::Cycles(cause))))
}

fn by_name(totals: &Totals) -> BTreeMap<String, u64> {
    let count = |cost: Cost| match cost {
        Cost::Event(event) => totals[event],
        Cost::Cycles(cause) => totals[cause],
    };
    named_costs().map(|(name, cost)| (name.to_owned(), count(cost))).collect()
}

fn from_names(counts: &BTreeMap<String, u64>) -> Totals {
    let mut totals = Totals::default();
    named_costs().for_each(|(name, cost)| totals.add(cost, counts.get(name).copied().unwrap_or_default()));
    totals
}

/// The start of a [`timing_tag`], equal only where the model's state has the same form.
fn model_tag() -> String {
    format!("pmusim {}, model {},", env!("CARGO_PKG_VERSION"), Cluster::FORMAT)
}

/// Equal only where the model's state means the same.
fn timing_tag(board: &Board) -> String {
    format!("{} {}\n{}", model_tag(), board.clock, crate::document::to_yaml(&board.timing))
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
        serde_json::to_value(board).unwrap_or_default()
    };
    let (saved, board) = (hardware(saved), hardware(board));
    saved.as_object()?.iter().find(|(key, value)| board[key] != **value).map(|(key, _)| key.clone())
}

impl Machine {
    /// The machine must have been shut down.
    pub fn save(mut self, program: Identity, just_started: Vec<String>, saver: Saver) -> Result<()> {
        let bare_metal = !self.may_map_more();
        let modules = self.modules.iter().filter(|_| bare_metal).map(|mapped| StoredModule {
            path: mapped.module.path.clone(),
            start: mapped.range.start,
            end: mapped.range.end,
            bias: mapped.bias,
            bytes: mapped.module.bytes.to_vec(),
        });
        let snapshot = Snapshot {
            program,
            board: self.board.to_yaml(),
            timing_tag: timing_tag(&self.board),
            instructions: self.instructions,
            just_started,
            modules: modules.collect(),
            turn: self.turn,
            cpus: self.cpus.iter().map(|cpu| cpu.save()).collect(),
            totals: (0..self.cores.len()).map(|index| by_name(&self.cluster.totals(index))).collect(),
            cores: self.cores,
            devices: self.devices,
            guest: self.guest,
            checkup: self.checkup,
        };
        saver.save(&snapshot, &postcard::to_stdvec(&self.cluster)?, &self.ram)
    }

    /// `board` has passed [`SavedBoard::admit`].
    pub fn restore(
        path: &Path,
        opened: Opened<Snapshot>,
        board: Board,
        warmth: Warmth,
        outside: Surroundings,
    ) -> Result<Machine> {
        let Opened { state: mut snapshot, timing, memory } = opened;
        let (saved, cores) = (snapshot.saved_board(path).with(&[])?, board.cores);
        if [snapshot.cpus.len(), snapshot.cores.len(), snapshot.totals.len()] != [cores; 3]
            || snapshot.turn.core >= cores
        {
            return Err(checkpoint::damaged(path, "its cores do not match its board"));
        }
        let mut hardware = match snapshot.guest {
            Guest::Process(_) => Hardware::for_process(&board)?,
            Guest::System { .. } => Hardware::new(&board, Console::default())?,
        };
        memory.load_into(&hardware.ram)?;
        hardware.cpus.iter_mut().zip(&snapshot.cpus).for_each(|(cpu, state)| cpu.restore(state));
        let (console, streams) = match &mut snapshot.guest {
            Guest::System { semihosting, .. } => {
                (semihosting.folder, semihosting.interrupted) = (outside.folder.clone(), outside.interrupted.clone());
                if outside.shares_checkpoint {
                    semihosting.copy_written_files()?;
                }
                (outside.into_console(), Streams::default())
            }
            Guest::Process(process) => {
                let (here, checkpoint) = (outside.folder.canonicalize()?, path.canonicalize().unwrap_or_default());
                process.follow_move(checkpoint.ancestors().skip(1).chain([here.as_path()]));
                if outside.shares_checkpoint {
                    process.copy_written_files(&here)?;
                }
                process.resume(&hardware.ram, &outside.folder)?;
                (Console::default(), outside.into_streams())
            }
        };
        hardware.devices = snapshot.devices;
        let mut machine = Machine::assemble(board, hardware, snapshot.guest, streams);
        (machine.cores, machine.turn) = (snapshot.cores, snapshot.turn);
        (machine.instructions, machine.checkup) = (snapshot.instructions, snapshot.checkup);
        let is_readable = snapshot.timing_tag.starts_with(&model_tag());
        let cluster = (is_readable && warmth != Warmth::Cold).then(|| postcard::from_bytes::<Cluster>(&timing));
        match cluster.transpose().map_err(|error| checkpoint::damaged(path, error))? {
            Some(cluster) if warmth == Warmth::Saved && snapshot.timing_tag == timing_tag(&machine.board) => {
                machine.cluster = cluster
            }
            cluster => {
                machine.start_cold(&snapshot.totals, saved.timing.cpuactlr);
                cluster.into_iter().for_each(|cluster| machine.cluster.inherit(cluster));
            }
        }
        machine.warnings.extend((!is_readable && warmth != Warmth::Cold).then(|| COLD_START.into()));
        if machine.board.ram_errors != saved.ram_errors {
            machine.plan_ram_errors();
        }
        let now = machine.latest_cycle();
        machine.devices.restore(console, machine.board.clock.0, now);
        for StoredModule { path, start, end, bias, bytes } in snapshot.modules {
            let module = Arc::new(Module { path, bytes: bytes.into(), symbols: Vec::new() });
            machine.note(Note::MapModule { pid: None, start, end, bias, module });
        }
        machine.describe_guest();
        machine.news.extend(snapshot.just_started.into_iter().map(News::ProcessStarted));
        Ok(machine)
    }

    fn start_cold(&mut self, totals: &[BTreeMap<String, u64>], saved_cpuactlr: u64) {
        for (index, (cpu, counts)) in self.cpus.iter_mut().zip(totals).enumerate() {
            if self.board.timing.cpuactlr != saved_cpuactlr {
                cpu.write(Sys::CPUACTLR_EL1, self.board.timing.cpuactlr);
            }
            self.cluster.resume(index, &from_names(counts));
            self.cluster.set_cpuactlr(index, cpu.read(Sys::CPUACTLR_EL1));
        }
        self.ask_attention();
    }

    /// Sends the notes that the guest's past would have.
    fn describe_guest(&mut self) {
        self.track(|tracker, _, _| tracker.describe_everything());
        if let Guest::Process(process) = &mut self.guest {
            std::mem::take(&mut process.requests.notes).into_iter().for_each(|note| self.note(note));
        }
    }
}

impl Snapshot {
    pub fn saved_board(&self, path: &Path) -> SavedBoard {
        SavedBoard { checkpoint: path.display().to_string(), yaml: self.board.clone() }
    }
}

/// The board that a checkpoint was saved with.
pub struct SavedBoard {
    checkpoint: String,
    yaml: String,
}

impl SavedBoard {
    pub fn with(&self, overrides: &[(String, String)]) -> Result<Board> {
        Board::from_yaml(&self.yaml, &self.checkpoint, overrides)
    }

    /// Refuses a board that the guest cannot go on with.
    pub fn admit(&self, board: &Board) -> Result<()> {
        let saved = self.with(&[])?;
        let Some(key) = difference(&saved, board) else { return Ok(()) };
        let (checkpoint, name) = (&self.checkpoint, saved.name);
        bail!("{checkpoint} was saved on board {name}, whose `{key}` is different; only timing may change on a restore")
    }
}
