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
mod moved;
mod random;
mod ready;
mod signals;
#[cfg(test)]
mod tests;
mod threads;
mod timers;
mod traps;
mod waits;

pub use elf::Layout;
pub use ending::Ending;
pub use files::{Device, Paths, Place, open_regular};
pub use launch::{Launch, Streams};
pub use random::Random;
pub use threads::PID;

use anyhow::{Context as _, Result};
use calls::Settings;
use clock::Clock;
use cpu::{Features, Registers};
use files::{Files, HostFile, Inodes, Kind};
use loader::Image;
use memory::{Memory, PAGE};
use modules::MappedModule;
use pmusim_db::Note;
use pmusim_isa::{Cpu, Exception, ExceptionKind, Ram, TlbInvalidation};
use serde::{Deserialize, Serialize};
use signals::Signals;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::OpenOptions;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use threads::{Thread, Threads};
use timers::Timers;

/// The guest's user and group.
const UID: u32 = 1000;
/// Enough for one about every system call.
const MOST_WARNINGS: usize = 512;
/// Past this many pages, one invalidation of the whole address space serves, as in Linux.
const MOST_INVALIDATIONS: u64 = 512;

/// What the kernel borrows from the machine.
pub struct Context<'a> {
    pub cpus: &'a mut [Cpu],
    /// The cycle.
    pub now: u64,
    pub clock_hz: u64,
    pub streams: &'a mut Streams,
}

/// What the machine must act on after each call. It must also discard decoded code that has been overwritten.
#[derive(Default)]
pub struct Requests {
    pub notes: Vec<Note>,
    /// For the modelled TLBs of every core. The cores' own translations have been flushed already.
    pub invalidations: Vec<TlbInvalidation>,
    pub warnings: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Process {
    #[serde(skip)]
    pub requests: Requests,
    ending: Option<Ending>,
    image: Image,
    features: Features,
    memory: Memory,
    modules: Vec<MappedModule>,
    threads: Threads,
    signals: Signals,
    clock: Clock,
    timers: Timers,
    deadline: Option<u64>,
    files: Files,
    paths: Paths,
    inodes: Inodes,
    umask: u32,
    #[serde(default)]
    settings: Settings,
    input_consumed: u64,
    /// Standard input that the process had read before its checkpoint, and is now given again.
    #[serde(skip)]
    input_to_skip: u64,
    /// Soft and hard, for those that the program has set.
    limits: BTreeMap<u32, [u64; 2]>,
    random: Random,
    warned: BTreeSet<String>,
    #[serde(default)]
    accounts: cost::Accounts,
}

fn canonical_folder(path: &Path, role: &str) -> Result<PathBuf> {
    let found = path.canonicalize().ok().filter(|found| found.is_dir());
    found.with_context(|| format!("the {role} {} is not a folder", path.display()))
}

impl Process {
    /// Takes over the first region of the cores' RAM, sets them all up for EL0, and starts the program on the first.
    pub fn load(launch: &Launch, context: &mut Context) -> Result<Process> {
        let sysroot = launch.sysroot.as_deref().map(|sysroot| canonical_folder(sysroot, "sysroot")).transpose()?;
        let ram = context.cpus[0].ram().clone();
        let region = ram.regions().next().unwrap_or_default();
        let mut process = Process {
            requests: Requests::default(),
            ending: None,
            image: Image::default(),
            features: Features::of(&context.cpus[0]),
            memory: Memory::new(ram, region, launch.seed).context("a Linux program needs at least 2 MiB of RAM")?,
            modules: Vec::new(),
            threads: Threads::new(context.cpus.len()),
            signals: Signals::default(),
            clock: Clock::default(),
            timers: Timers::default(),
            deadline: None,
            files: Files::with_standard_streams(),
            paths: Paths::new(canonical_folder(&launch.working_folder, "working folder")?, sysroot),
            inodes: Inodes::default(),
            umask: 0o022,
            settings: Settings::default(),
            input_consumed: 0,
            input_to_skip: 0,
            limits: BTreeMap::new(),
            random: Random(0),
            warned: BTreeSet::new(),
            accounts: cost::Accounts::default(),
        };
        process.exec(launch)?;
        for cpu in context.cpus.iter_mut() {
            cpu::enter_user_mode(cpu, process.memory.root_table());
        }
        process.schedule(context);
        Ok(process)
    }

    /// Readies a process read from a checkpoint, whose RAM and cores the machine restores. Unless it has left the
    /// folder that it started in, its relative paths now start from `working_folder`.
    pub fn resume(&mut self, ram: &Ram, working_folder: &Path) -> Result<()> {
        self.paths.move_home(canonical_folder(working_folder, "working folder")?);
        self.memory.attach(ram.clone());
        self.input_to_skip = self.input_consumed;
        let reopen = |file: &HostFile| {
            let path = self.inodes.name(file.inode).filter(|path| self.paths.is_ordinary(path));
            let mut options = OpenOptions::new();
            let handle =
                path.and_then(|path| open_regular(path, options.read(file.readable).write(file.writable)).ok());
            let name = file.path.display();
            handle.map(Arc::new).with_context(|| {
                format!("the program had {name} open, which is gone; put it back, or restore in the folder that it has moved to")
            })
        };
        // Locks belong to a handle, so each open file has its own.
        for file in self.files.open.values_mut() {
            if let Kind::Host(file) = &mut file.kind {
                file.handle = Some(reopen(file)?);
            }
        }
        let mut handles = BTreeMap::new();
        for file in self.memory.files().chain(self.modules.iter_mut().map(|module| &mut module.file)) {
            let key = (file.inode, file.readable, file.writable);
            file.handle = Some(handles.get(&key).cloned().map_or_else(|| reopen(file), Ok)?);
            handles.extend(file.handle.clone().map(|handle| (key, handle)));
        }
        self.threads.index();
        self.timers.index();
        self.inodes.index();
        self.index_files();
        self.note_everything()
    }

    /// The id of the thread that a core is to run. Without one it idles.
    pub fn thread_on(&self, core: usize) -> Option<u32> {
        self.threads.on_core(core)
    }

    /// The cycle at which a time slice, a sleep or a timer next ends. There is none if no thread runs and nothing
    /// can ever make one.
    pub fn next_deadline(&self) -> Option<u64> {
        self.deadline
    }

    /// The core's PC is that of the instruction that faulted, or of the one after an `svc`.
    pub fn handle_exception(&mut self, core: usize, exception: Exception, context: &mut Context) -> Option<Ending> {
        self.enter(context);
        if let Some(thread) = self.threads.on_core(core) {
            self.threads.current = thread;
            match exception.kind {
                ExceptionKind::SupervisorCall(_) => self.system_call(context.streams),
                kind => self.trap(kind, &context.cpus[core]),
            }
            self.note_signal_mask(thread);
            if self.threads.all.get(&thread).is_some_and(|thread| thread.wait.is_none()) {
                self.threads.waiters.due.push_back(thread);
            }
        }
        self.leave(context)
    }

    pub fn schedule(&mut self, context: &mut Context) -> Option<Ending> {
        self.enter(context);
        self.leave(context)
    }

    /// For a debugger: the byte that a page which is not resident would bring with it.
    pub fn peek_absent(&self, address: u64) -> Option<u8> {
        self.memory.peek_absent(address)
    }

    /// For a debugger: writes as the program itself would.
    pub fn poke(&mut self, address: u64, bytes: &[u8], cpus: &mut [Cpu]) -> Option<()> {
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

    fn enter(&mut self, context: &Context) {
        self.clock.advance(context.now, context.clock_hz);
        self.threads.account(self.clock.now());
        for (core, cpu) in context.cpus.iter().enumerate() {
            if let Some(thread) = self.threads.on_core(core).and_then(|id| self.threads.all.get_mut(&id)) {
                thread.registers = Registers::of(cpu);
            }
        }
    }

    fn leave(&mut self, context: &mut Context) -> Option<Ending> {
        self.fire_timers();
        self.attend_to_threads(context.streams);
        if self.signals.stopped {
            self.threads.running().collect::<Vec<_>>().into_iter().for_each(|id| self.threads.preempt(id));
        } else {
            self.threads.assign(self.clock.now());
        }
        for (core, cpu) in context.cpus.iter_mut().enumerate() {
            let thread = self.threads.on_core(core).and_then(|id| self.threads.all.get_mut(&id));
            if let Some(thread) = thread.filter(|thread| thread.changed) {
                thread.registers.load_into(cpu);
                thread.changed = false;
            }
        }
        self.invalidate_translations(context.cpus);
        self.deadline = self.find_deadline();
        self.check_for_dead_end();
        if self.ending.is_some() {
            self.flush_files();
        }
        self.ending.clone()
    }

    fn find_deadline(&self) -> Option<u64> {
        let cycle = |time: Option<u64>| self.clock.cycle_at(time?);
        let of_threads = cycle(self.threads.next_deadline()).filter(|_| !self.signals.stopped);
        let goes_on = of_threads.is_some() || self.threads.running().next().is_some();
        let of_timers = cycle(self.next_timer()).filter(|_| goes_on || self.a_timer_can_wake_a_thread());
        of_threads.into_iter().chain(of_timers).min()
    }

    fn invalidate_translations(&mut self, cpus: &mut [Cpu]) {
        if self.memory.stale.is_empty() {
            return;
        }
        cpus.iter_mut().for_each(Cpu::flush_translations);
        let of = |address| TlbInvalidation { regime: 1, address, asid: Some(cpu::ASID), vmid: None };
        let stale = std::mem::take(&mut self.memory.stale);
        if stale.iter().map(|range| (range.end - range.start) / PAGE).sum::<u64>() >= MOST_INVALIDATIONS {
            self.requests.invalidations.push(of(None));
        } else {
            let pages = stale.into_iter().flat_map(|range| range.step_by(PAGE as usize));
            self.requests.invalidations.extend(pages.map(Some).map(of));
        }
    }
}
