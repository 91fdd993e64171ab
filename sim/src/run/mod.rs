//! One run, from its options to its counts and its database.

mod options;
mod start;
mod stretch;
mod when;

pub use options::RunOptions;

use crate::board::Board;
use crate::boot::Program;
use crate::machine::{End, Machine, Pause, Recorded, Surroundings, Watch};
use anyhow::{Context, Result};
use pmusim_db::{RunInfo, Status, Writer};
use pmusim_model::record::{Finding, Note, Record};
use sha2::{Digest, Sha256};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use stretch::Stretch;

/// Records go to the database's thread in batches of about this many.
const BATCH_RECORDS: usize = 8192;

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
    Interrupted,
}

impl Ending {
    pub fn status(&self) -> Status {
        match self {
            Ending::Guest(End::Exited(_)) => Status::Exited,
            Ending::Guest(End::Halted(_)) => Status::Halted,
            Ending::Guest(End::Fault(_) | End::Killed { .. }) => Status::Fault,
            Ending::Limit(_) => Status::Limit,
            Ending::Interrupted => Status::Interrupted,
        }
    }

    /// `signal` is the one that interrupted the run, if any did.
    pub fn exit_code(&self, signal: u8) -> u8 {
        match self {
            Ending::Guest(End::Exited(status)) => *status,
            Ending::Guest(End::Halted(_)) => 0,
            Ending::Guest(End::Fault(_)) => FAULT_STATUS,
            Ending::Guest(End::Killed { signal, .. }) => SIGNAL_STATUS_BASE + signal,
            Ending::Limit(_) => LIMIT_STATUS,
            Ending::Interrupted => SIGNAL_STATUS_BASE + signal,
        }
    }

    /// What the user should be told, unless the guest simply exited.
    pub fn explanation(&self) -> Option<String> {
        match self {
            Ending::Guest(End::Exited(_)) => None,
            Ending::Guest(End::Halted(reason)) => Some(format!("halted: {reason}")),
            Ending::Guest(End::Fault(message) | End::Killed { message, .. }) => Some(message.clone()),
            Ending::Limit(option) => Some(format!("stopped at the limit set by {option}")),
            Ending::Interrupted => Some("interrupted".into()),
        }
    }
}

pub struct Outcome {
    pub ending: Ending,
    pub board: Board,
    pub recorded: Recorded,
    /// Of the whole run, recorded or not.
    pub instructions: u64,
    pub findings: Vec<Finding>,
}

/// Hears of a run while it goes on.
pub trait Listener {
    fn started(&mut self, _board: &Board) {}
    fn progress(&mut self, _instructions: u64, _cycle: u64) {}
    fn warning(&mut self, _message: &str) {}
    fn records(&mut self, _records: &[Record]) {}
}

impl Listener for () {}

/// Where a run's database goes, and the command line to keep in it.
pub struct Destination<'a> {
    pub path: &'a Path,
    pub command: Vec<String>,
}

pub fn execute(
    options: &RunOptions,
    outside: Surroundings,
    destination: Option<Destination>,
    listener: &mut dyn Listener,
) -> Result<Outcome> {
    let program = Program::open(&options.program, options.mode)?;
    let interrupted = outside.interrupted.clone();
    let mut machine = start::start(options, &program, outside)?;
    let stretch = Stretch::new(options, &machine)?;
    machine.records.bus = true;
    if options.debug_plain_model {
        machine.cluster.use_plain_model();
    }
    listener.started(&machine.board);
    let recording = pmusim_db::Options {
        trace: options.trace,
        events: options.chosen_events(),
        cores: machine.board.cores,
        bus_divider: machine.board.timing.bus.divider,
    };
    let writer = destination.as_ref().map(|destination| Writer::create(destination.path, recording)).transpose()?;
    let mut driver = Driver { options, machine, stretch, writer, listener, interrupted };
    let ending = driver.run()?;
    let (outcome, writer) = driver.conclude(ending)?;
    if let Some((writer, destination)) = writer.zip(destination) {
        writer.finish(run_info(&program, &outcome, destination.command))?;
    }
    Ok(outcome)
}

fn run_info(program: &Program, outcome: &Outcome, command: Vec<String>) -> RunInfo {
    RunInfo {
        program: program.path.to_string_lossy().into_owned(),
        sha256: format!("{:x}", Sha256::digest(&program.bytes)),
        board: outcome.board.name.clone(),
        config: outcome.board.to_yaml(),
        version: env!("CARGO_PKG_VERSION").into(),
        status: outcome.ending.status(),
        exit_code: matches!(outcome.ending, Ending::Guest(_)).then(|| outcome.ending.exit_code(0).into()),
        clock_hz: outcome.board.clock.0,
        command,
    }
}

struct Driver<'a> {
    options: &'a RunOptions,
    machine: Machine,
    stretch: Stretch,
    writer: Option<Writer>,
    listener: &'a mut dyn Listener,
    interrupted: Arc<AtomicBool>,
}

impl Driver<'_> {
    fn run(&mut self) -> Result<Ending> {
        let max_instructions = self.options.max_instructions.map_or(u64::MAX, |count| count.0);
        let max_cycles = self.options.max_cycles.map_or(u64::MAX, |count| count.0);
        let mut watch = Watch { single_step: self.options.debug_single_step, ..Watch::default() };
        let mut pause = Pause::Periodic;
        loop {
            let news = std::mem::take(&mut self.machine.news);
            self.stretch.update(&mut self.machine, &pause, &news);
            match pause {
                Pause::Ended(end) => return Ok(Ending::Guest(end)),
                _ if self.interrupted.load(Ordering::Relaxed) => return Ok(Ending::Interrupted),
                _ if self.machine.instructions >= max_instructions => return Ok(Ending::Limit("--max-instructions")),
                _ if self.machine.now() >= max_cycles => return Ok(Ending::Limit("--max-cycles")),
                Pause::Periodic => self.listener.progress(self.machine.instructions, self.machine.now()),
                _ => {}
            }
            self.hand_over(BATCH_RECORDS)?;
            (watch.instructions, watch.cycle, watch.markers) = (max_instructions, max_cycles, false);
            watch.addresses.clear();
            self.stretch.add_to(&mut watch, &self.machine);
            watch.addresses.sort_unstable();
            pause = self.machine.run(&watch);
        }
    }

    /// Passes on warnings, and the records if there are at least `least`.
    fn hand_over(&mut self, least: usize) -> Result<()> {
        self.machine.warnings.drain(..).for_each(|warning| self.listener.warning(&warning));
        let buffer = &mut self.machine.records.buffer;
        if buffer.len() >= least {
            self.listener.records(buffer);
            match &mut self.writer {
                Some(writer) => *buffer = writer.send(std::mem::take(buffer))?,
                None => buffer.clear(),
            }
        }
        Ok(())
    }

    fn conclude(mut self, ending: Ending) -> Result<(Outcome, Option<Writer>)> {
        self.machine.shut_down().context("cannot write the guest's output")?;
        match self.stretch.never_began(&self.machine) {
            Some(error) if matches!(ending.status(), Status::Exited | Status::Halted) => return Err(error),
            Some(error) => self.machine.warnings.push(format!("nothing was recorded: {error}")),
            None => {
                self.machine.warnings.extend(self.stretch.never_ended(&self.machine).map(|error| error.to_string()))
            }
        }
        let findings = self.machine.findings();
        findings.iter().for_each(|finding| self.machine.note(Note::Finding(finding.clone())));
        self.hand_over(0)?;
        let (recorded, instructions) = (self.machine.recorded(), self.machine.instructions);
        Ok((Outcome { ending, recorded, instructions, findings, board: self.machine.board }, self.writer))
    }
}
