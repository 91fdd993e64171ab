//! Threads, and their round-robin scheduling over the cores.

use super::cpu::Registers;
use super::signals::{AlternateStack, Pending};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, VecDeque};

/// The id of the process and of its first thread.
pub const PID: u32 = 100;
pub const MOST_THREADS: usize = 4096;
/// In nanoseconds: one tick of Debian's 250 Hz kernel.
const TIME_SLICE: u64 = 4_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Awaited {
    /// Waiters are woken in the order of their tickets.
    Futex {
        address: u64,
        bitset: u32,
        ticket: u64,
    },
    Files,
    /// Nothing but the deadline or a signal.
    Time,
}

/// A system call that could not finish. It is tried again whenever it might.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Wait {
    pub on: Awaited,
    pub deadline: Option<u64>,
    /// Bytes that a write to a pipe has passed so far.
    pub progress: u64,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Thread {
    /// While the thread runs, a copy taken at the last entry to the kernel.
    pub registers: Registers,
    /// The core must be loaded from `registers`.
    pub changed: bool,
    pub wait: Option<Wait>,
    pub name: Vec<u8>,
    pub affinity: u64,
    pub last_core: usize,
    pub cpu_time: u64,
    pub blocked_signals: u64,
    /// The mask to go back to after a call that waits under another.
    pub saved_mask: Option<u64>,
    pub pending: Pending,
    pub alternate_stack: AlternateStack,
    pub clear_tid: u64,
    pub robust_list: u64,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Turn {
    thread: u32,
    started: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Threads {
    pub all: BTreeMap<u32, Thread>,
    /// The thread on whose behalf the kernel is working.
    pub current: u32,
    /// Summed over all threads, past ones too.
    pub cpu_time: u64,
    pub futex_tickets: u64,
    cores: Vec<Option<Turn>>,
    ready: VecDeque<u32>,
    next_id: u32,
    accounted_until: u64,
}

impl Threads {
    pub fn new(cores: usize) -> Threads {
        Threads {
            all: BTreeMap::new(),
            current: PID,
            cpu_time: 0,
            futex_tickets: 0,
            cores: vec![None; cores],
            ready: VecDeque::new(),
            next_id: PID,
            accounted_until: 0,
        }
    }

    pub fn core_count(&self) -> usize {
        self.cores.len()
    }

    pub fn every_core(&self) -> u64 {
        (1 << self.cores.len()) - 1
    }

    pub fn on_core(&self, core: usize) -> Option<u32> {
        self.cores.get(core).copied().flatten().map(|turn| turn.thread)
    }

    pub fn running(&self) -> impl Iterator<Item = u32> {
        self.cores.iter().flatten().map(|turn| turn.thread)
    }

    pub fn next_id(&self) -> u32 {
        self.next_id
    }

    pub fn spawn(&mut self, thread: Thread) {
        self.all.insert(self.next_id, thread);
        self.ready.push_back(self.next_id);
        self.next_id += 1;
    }

    pub fn remove(&mut self, id: u32) {
        self.vacate(id);
        self.ready.retain(|&other| other != id);
        self.all.remove(&id);
    }

    /// Takes a thread off its core, if it has one.
    pub fn vacate(&mut self, id: u32) -> bool {
        self.cores.iter_mut().any(|turn| turn.take_if(|turn| turn.thread == id).is_some())
    }

    /// Sends a running thread to the back of the queue.
    pub fn preempt(&mut self, id: u32) {
        if self.vacate(id) {
            self.ready.push_back(id);
        }
    }

    /// Ends a thread's system call, and its wait if it had to.
    pub fn finish_call(&mut self, id: u32, result: u64) {
        let Some(thread) = self.all.get_mut(&id) else { return };
        (thread.registers.x[0], thread.changed) = (result, true);
        if thread.wait.take().is_some() {
            self.ready.push_back(id);
        }
    }

    pub fn account(&mut self, now: u64) {
        let elapsed = now - std::mem::replace(&mut self.accounted_until, now);
        for turn in self.cores.iter().flatten() {
            self.cpu_time = self.cpu_time.saturating_add(elapsed);
            if let Some(thread) = self.all.get_mut(&turn.thread) {
                thread.cpu_time += elapsed;
            }
        }
    }

    fn is_wanted(&self, core: usize) -> bool {
        self.ready.iter().any(|id| self.all[id].affinity >> core & 1 != 0)
    }

    /// Gives idle cores to ready threads, then those whose threads have had their slice.
    pub fn assign(&mut self, now: u64) {
        self.fill_idle_cores(now);
        for core in 0..self.cores.len() {
            if let Some(turn) = self.cores[core].filter(|turn| now - turn.started >= TIME_SLICE && self.is_wanted(core))
            {
                self.preempt(turn.thread);
                self.fill_idle_cores(now);
            }
        }
    }

    fn fill_idle_cores(&mut self, now: u64) {
        self.ready.retain(|&id| {
            let Some(thread) = self.all.get_mut(&id) else { return false };
            // Its caches may still be warm on the core that it had last.
            let mut choices = [thread.last_core].into_iter().chain(0..self.cores.len());
            let core = choices.find(|&core| self.cores[core].is_none() && thread.affinity >> core & 1 != 0);
            if let Some(core) = core {
                self.cores[core] = Some(Turn { thread: id, started: now });
                (thread.last_core, thread.changed) = (core, true);
            }
            core.is_none()
        });
    }

    /// The next end of a contested time slice or of a wait.
    pub fn next_deadline(&self) -> Option<u64> {
        let contested = (0..self.cores.len()).filter(|&core| self.is_wanted(core)).filter_map(|core| self.cores[core]);
        let waits = self.all.values().filter_map(|thread| thread.wait?.deadline);
        contested.map(|turn| turn.started.saturating_add(TIME_SLICE)).chain(waits).min()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn threads(cores: usize, affinities: &[u64]) -> Threads {
        let mut threads = Threads::new(cores);
        for &affinity in affinities {
            threads.spawn(Thread { affinity, ..Thread::default() });
        }
        threads
    }

    fn placed_at(threads: &mut Threads, now: u64) -> Vec<Option<u32>> {
        threads.account(now);
        threads.assign(now);
        (0..threads.core_count()).map(|core| threads.on_core(core).map(|id| id - PID)).collect()
    }

    #[test]
    fn three_threads_take_turns_on_two_cores() {
        let mut threads = threads(2, &[3, 3, 3]);
        assert_eq!(placed_at(&mut threads, 0), [Some(0), Some(1)]);
        assert_eq!(threads.next_deadline(), Some(TIME_SLICE));
        assert_eq!(placed_at(&mut threads, TIME_SLICE - 1), [Some(0), Some(1)]);
        for slice in 1..=3 {
            placed_at(&mut threads, slice * TIME_SLICE);
        }
        assert!(threads.all.values().all(|thread| thread.cpu_time == 2 * TIME_SLICE));
    }

    #[test]
    fn an_uncontested_core_needs_no_deadline() {
        let mut threads = threads(4, &[15, 4]);
        assert_eq!(placed_at(&mut threads, 0), [Some(0), None, Some(1), None]);
        assert_eq!(threads.next_deadline(), None);
    }
}
