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
mod loader;
mod memory;
mod modules;
mod moved;
mod random;
mod signals;
#[cfg(test)]
mod tests;
mod threads;
mod traps;

pub use elf::Layout;
pub use ending::Ending;
pub use launch::{Launch, Streams};
pub use threads::PID;

use anyhow::{Context as _, Result, ensure};
use clock::{Clock, Timer, TimerId};
use cpu::{Features, Registers};
use files::{Files, Inodes, Paths};
use loader::Image;
use memory::{Memory, PAGE};
use modules::MappedModule;
use pmusim_isa::{Cpu, Exception, ExceptionKind, Ram, TlbInvalidation};
use pmusim_model::record::Note;
use random::Random;
use serde::{Deserialize, Serialize};
use signals::Signals;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::OpenOptions;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use threads::{Awaited, Thread, Threads};

/// The guest's user and group.
const UID: u32 = 1000;
const MOST_WARNINGS: usize = 32;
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
    timers: BTreeMap<TimerId, Timer>,
    deadline: Option<u64>,
    files: Files,
    paths: Paths,
    inodes: Inodes,
    umask: u32,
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
            timers: BTreeMap::new(),
            deadline: None,
            files: Files::with_standard_streams(),
            paths: Paths::new(canonical_folder(&launch.working_folder, "working folder")?, sysroot),
            inodes: Inodes::default(),
            umask: 0o022,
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
        let mut handles = BTreeMap::new();
        for file in self.host_files().map(|file| file.clone()).collect::<Vec<_>>() {
            let handle = handles.entry((file.inode, file.readable, file.writable)).or_insert_with(|| {
                let path = self.inodes.name(file.inode).filter(|path| self.paths.is_ordinary(path))?;
                files::open_regular(path, OpenOptions::new().read(file.readable).write(file.writable))
                    .ok()
                    .map(Arc::new)
            });
            let name = file.path.display();
            ensure!(
                handle.is_some(),
                "the program had {name} open, which is gone; put it back, or restore in the folder that it has moved to"
            );
        }
        self.host_files().for_each(|file| file.handle = handles[&(file.inode, file.readable, file.writable)].clone());
        self.note_everything()
    }

    /// The id of the thread that a core is to run. Without one it idles.
    pub fn thread_on(&self, core: usize) -> Option<u32> {
        self.threads.on_core(core)
    }

    /// The cycle at which a time slice, a sleep or a timer next ends.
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
        while self.attend_to_threads(context.streams) {}
        self.threads.assign(self.clock.now());
        for (core, cpu) in context.cpus.iter_mut().enumerate() {
            let thread = self.threads.on_core(core).and_then(|id| self.threads.all.get_mut(&id));
            if let Some(thread) = thread.filter(|thread| thread.changed) {
                thread.registers.load_into(cpu);
                thread.changed = false;
            }
        }
        self.invalidate_translations(context.cpus);
        let due = self.threads.next_deadline().into_iter().chain(self.next_timer()).min();
        self.deadline = due.and_then(|time| self.clock.cycle_at(time));
        self.check_for_dead_end();
        if self.ending.is_some() {
            self.flush_files();
        }
        self.ending.clone()
    }

    /// Tries again the calls that may now finish, and delivers signals. Says whether that may have freed yet more.
    fn attend_to_threads(&mut self, streams: &mut Streams) -> bool {
        let files_changed = std::mem::take(&mut self.files.changed);
        let (first, now) = (self.threads.current, self.clock.now());
        let concerned = self.threads.all.iter().filter(|(_, thread)| {
            let may_go_on = |wait: threads::Wait| {
                wait.deadline.is_some_and(|deadline| deadline <= now) || files_changed && wait.on == Awaited::Files
            };
            thread.pending.set() | self.signals.pending.set() != 0 || thread.wait.is_some_and(may_go_on)
        });
        // A signal that a thread sends to its own process reaches it before the call returns.
        let mut concerned: Vec<u32> = concerned.map(|(&id, _)| id).collect();
        concerned.sort_by_key(|&id| id != first || self.threads.all[&id].wait.is_some());
        for id in concerned {
            if self.ending.is_some() || !self.threads.all.contains_key(&id) {
                continue;
            }
            self.threads.current = id;
            if self.thread().wait.is_some() {
                self.system_call(streams);
            }
            if self.threads.all.get(&id).is_some_and(|thread| thread.wait.is_none()) {
                self.deliver_signals();
            }
        }
        self.files.changed && self.ending.is_none()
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
