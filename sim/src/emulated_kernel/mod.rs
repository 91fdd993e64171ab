//! Runs a Linux program with no kernel: its code at EL0 under real page tables, and its system calls here.
//!
//! The machine calls [`Process::handle_exception`] in place of taking an exception, and [`Process::schedule`] once
//! [`Process::next_deadline`] has come. After either, any core may have gained, lost or changed its thread, so every
//! core must stand between two instructions. The machine then collects what the kernel's work has cost.

mod calls;
mod clock;
mod cost;
mod cpu;
mod elf;
mod ending;
mod errno;
mod files;
mod launch;
mod limits;
mod loader;
mod memory;
mod modules;
mod random;
mod ready;
mod resume;
mod signals;
#[cfg(test)]
mod tests;
mod threads;
mod timers;
mod traps;
mod waits;

pub use files::{DeviceFile, Paths, ResolvedPath, StandardStream, open_regular};
pub use launch::{Launch, Streams};
pub use random::GuestRandom;
pub use threads::PID;

use crate::checkpoint::{stored, stored_as};
use anyhow::{Context as _, Result};
use calls::ProcessSettings;
use clock::Timekeeper;
use cpu::{CpuFeatures, ThreadRegisters};
use ending::FatalSignal;
use files::{FileTable, Inodes};
use loader::ProcessImage;
use memory::ProcessMemory;
use modules::LoadedModules;
use pmusim_db::{Ending, Note};
use pmusim_isa::{Cpu, Exception, ExceptionKind, PAGE_BYTES, TlbInvalidation, VirtualAddress};
use pmusim_model::Cycle;
use signals::Signals;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use threads::{Thread, Threads};
use timers::ProcessTimers;

/// The guest's user and group.
const UID: u32 = 1000;
/// Enough for one about every system call.
const MOST_WARNINGS: usize = 512;
/// Past this many pages, one invalidation of the whole address space serves, as in Linux.
const MOST_INVALIDATIONS: u64 = 512;

/// What the kernel borrows from the machine.
pub struct MachineView<'a, 'cores> {
    pub cpus: &'a mut [&'cores mut Cpu],
    pub now: Cycle,
    pub clock_hz: u64,
    pub streams: &'a mut Streams,
    /// Puts a PC into words.
    pub describe: &'a dyn Fn(VirtualAddress) -> String,
}

/// What the machine must act on after each call. It must also discard decoded code that has been overwritten.
#[derive(Default)]
pub struct Requests {
    pub notes: Vec<Note>,
    /// For the modelled TLBs of every core. The cores' own translations have been flushed already.
    pub invalidations: Vec<TlbInvalidation>,
    pub warnings: Vec<String>,
}

pub struct Process {
    pub requests: Requests,
    exit_status: Option<u8>,
    fatal_signal: Option<FatalSignal>,
    image: ProcessImage,
    features: CpuFeatures,
    memory: ProcessMemory,
    modules: LoadedModules,
    threads: Threads,
    signals: Signals,
    clock: Timekeeper,
    timers: ProcessTimers,
    deadline: Option<Cycle>,
    files: FileTable,
    paths: Paths,
    inodes: Inodes,
    umask: u32,
    settings: ProcessSettings,
    input_consumed: u64,
    /// Standard input that the process had read before its checkpoint, and is now given again.
    input_to_skip: u64,
    /// Soft and hard, for those that the program has set.
    limits: BTreeMap<u32, [u64; 2]>,
    random: GuestRandom,
    warned: BTreeSet<String>,
    accounts: cost::Accounts,
}

stored_as!(struct Process => stored::Process {
    image, features, memory, modules, threads, signals, clock, timers, deadline, files, paths, inodes, umask, settings,
    input_consumed, limits, random, warned, accounts,
} transient { requests, exit_status, fatal_signal, input_to_skip });

fn canonical_folder(path: &Path, role: &str) -> Result<PathBuf> {
    let found = path.canonicalize().ok().filter(|found| found.is_dir());
    found.with_context(|| format!("the {role} {} is not a folder", path.display()))
}

impl Process {
    /// Takes over the first region of the cores' RAM, sets them all up for EL0, and starts the program on the first.
    pub fn load(launch: &Launch, machine: &mut MachineView) -> Result<Process> {
        let sysroot = launch.sysroot.as_deref().map(|sysroot| canonical_folder(sysroot, "sysroot")).transpose()?;
        let ram = machine.cpus[0].ram().clone();
        let region = ram.regions().next().unwrap_or_default();
        let mut process = Process {
            requests: Requests::default(),
            exit_status: None,
            fatal_signal: None,
            image: ProcessImage::default(),
            features: CpuFeatures::of(machine.cpus[0]),
            memory: ProcessMemory::new(ram, region, launch.seed)
                .context("a Linux program needs at least 2 MiB of RAM")?,
            modules: LoadedModules::default(),
            threads: Threads::new(machine.cpus.len()),
            signals: Signals::default(),
            clock: Timekeeper::new(machine.clock_hz),
            timers: ProcessTimers::default(),
            deadline: None,
            files: FileTable::with_standard_streams(),
            paths: Paths::new(canonical_folder(&launch.working_folder, "working folder")?, sysroot),
            inodes: Inodes::default(),
            umask: 0o022,
            settings: ProcessSettings::default(),
            input_consumed: 0,
            input_to_skip: 0,
            limits: BTreeMap::new(),
            random: GuestRandom(0),
            warned: BTreeSet::new(),
            accounts: cost::Accounts::default(),
        };
        process.exec(launch)?;
        for cpu in machine.cpus.iter_mut() {
            cpu::enter_user_mode(cpu, process.memory.root_table());
        }
        process.schedule(machine);
        Ok(process)
    }

    pub fn core_count(&self) -> usize {
        self.threads.core_count()
    }

    /// The id of the thread that a core is to run. Without one it idles.
    pub fn thread_on(&self, core: usize) -> Option<u32> {
        self.threads.on_core(core)
    }

    /// The cycle at which a time slice, a sleep or a timer next ends. There is none if no thread runs and nothing
    /// can ever make one.
    pub fn next_deadline(&self) -> Option<Cycle> {
        self.deadline
    }

    /// The core's PC is that of the instruction that faulted, or of the one after an `svc`.
    pub fn handle_exception(&mut self, core: usize, exception: Exception, machine: &mut MachineView) -> Option<Ending> {
        self.enter(machine);
        if let Some(thread) = self.threads.on_core(core) {
            self.threads.current = thread;
            match exception.kind {
                ExceptionKind::SupervisorCall(_) => self.system_call(machine.streams),
                kind => self.trap(kind, machine.cpus[core]),
            }
            self.note_signal_mask(thread);
            if self.threads.all.get(&thread).is_some_and(|thread| thread.wait.is_none()) {
                self.threads.due.push_back(thread);
            }
        }
        self.leave(machine)
    }

    pub fn schedule(&mut self, machine: &mut MachineView) -> Option<Ending> {
        self.enter(machine);
        self.leave(machine)
    }

    /// For a debugger: the byte that a page which is not resident would bring with it.
    pub fn peek_absent(&self, VirtualAddress(address): VirtualAddress) -> Option<u8> {
        self.memory.peek_absent(address)
    }

    /// For a debugger: writes as the program itself would.
    pub fn poke(&mut self, VirtualAddress(address): VirtualAddress, bytes: &[u8], cpus: &mut [&mut Cpu]) -> Option<()> {
        let written = self.memory.write(address, bytes).ok();
        self.invalidate_translations(cpus);
        written
    }

    /// Writes shared mappings to their files. The process does so itself when it ends.
    pub fn flush_files(&mut self) {
        if self.memory.write_back().is_err() {
            self.warn_once("a file that the program had mapped could not be written".to_owned());
        }
    }

    fn thread(&mut self) -> &mut Thread {
        self.threads.all.get_mut(&self.threads.current).expect("the kernel works for a thread that exists")
    }

    fn warn_once(&mut self, warning: String) {
        if self.warned.len() < MOST_WARNINGS && self.warned.insert(warning.clone()) {
            self.requests.warnings.push(warning);
        }
    }

    fn enter(&mut self, machine: &MachineView) {
        self.clock.advance(machine.now);
        self.threads.account(self.clock.now());
        for (core, cpu) in machine.cpus.iter().enumerate() {
            if let Some(thread) = self.threads.on_core(core).and_then(|id| self.threads.all.get_mut(&id)) {
                thread.registers = ThreadRegisters::of(cpu);
            }
        }
    }

    fn leave(&mut self, machine: &mut MachineView) -> Option<Ending> {
        self.fire_timers();
        self.attend_to_threads(machine.streams);
        if self.signals.stopped {
            self.threads.running().collect::<Vec<_>>().into_iter().for_each(|id| self.threads.preempt(id));
        } else {
            self.threads.assign(self.clock.now());
        }
        for (core, cpu) in machine.cpus.iter_mut().enumerate() {
            let thread = self.threads.on_core(core).and_then(|id| self.threads.all.get_mut(&id));
            if let Some(thread) = thread.filter(|thread| thread.changed) {
                thread.registers.load_into(cpu);
                thread.changed = false;
            }
        }
        self.invalidate_translations(machine.cpus);
        self.deadline = self.find_deadline();
        self.kill_if_out_of_memory();
        self.ending(machine.describe).inspect(|_| self.flush_files())
    }

    fn find_deadline(&self) -> Option<Cycle> {
        let cycle = |time: Option<u64>| self.clock.cycle_at(time?);
        let of_threads = cycle(self.threads.next_deadline()).filter(|_| !self.signals.stopped);
        let goes_on = of_threads.is_some() || self.threads.running().next().is_some();
        let of_timers = cycle(self.next_timer()).filter(|_| goes_on || self.a_timer_can_wake_a_thread());
        of_threads.into_iter().chain(of_timers).min()
    }

    fn invalidate_translations(&mut self, cpus: &mut [&mut Cpu]) {
        if self.memory.stale.is_empty() {
            return;
        }
        cpus.iter_mut().for_each(|cpu| cpu.flush_translations());
        let of = |address| TlbInvalidation { regime: 1, address, asid: Some(cpu::ASID), vmid: None };
        let stale = std::mem::take(&mut self.memory.stale);
        if stale.iter().map(|range| (range.end - range.start) / PAGE_BYTES).sum::<u64>() >= MOST_INVALIDATIONS {
            self.requests.invalidations.push(of(None));
        } else {
            let pages = stale.into_iter().flat_map(|range| range.step_by(PAGE_BYTES as usize));
            self.requests.invalidations.extend(pages.map(Some).map(of));
        }
    }
}
