//! The time that a kernel would take. Work is counted where it is done, priced for the thread that asked for it, and
//! paid by that thread's core: at once, or when the thread next runs.

mod calls;
mod estimates;
mod prices;

pub use estimates::Work;

use super::Process;
use super::clock::SECOND;
use crate::board::Board;
use crate::checkpoint::{stored, stored_as};
use anyhow::{Result, ensure};
use pmusim_isa::{PAGE_BYTES, VirtualAddress};
use prices::{MemoryCosts, Prices};
use std::collections::BTreeMap;
use std::ops::Range;

struct FileCopy {
    inode: u64,
    range: Range<u64>,
    writes: bool,
}

/// Work that has not been priced yet.
#[derive(Default)]
pub struct UnpricedWork {
    counts: Vec<(Work, u64)>,
    copies: Vec<FileCopy>,
    /// Pages of files, by inode and number.
    mapped: Vec<(u64, u64)>,
}

impl UnpricedWork {
    pub fn add(&mut self, work: Work, count: u64) {
        match self.counts.iter_mut().find(|(counted, _)| *counted == work) {
            Some((_, total)) => *total += count,
            None if count > 0 => self.counts.push((work, count)),
            None => {}
        }
    }

    fn count(&self, work: Work) -> u64 {
        self.counts.iter().find(|(counted, _)| *counted == work).map_or(0, |&(_, total)| total)
    }

    pub fn take_back(&mut self, work: Work, count: u64) {
        if let Some((_, total)) = self.counts.iter_mut().find(|(counted, _)| *counted == work) {
            *total = total.saturating_sub(count);
        }
    }

    pub fn map_file(&mut self, inode: u64, offset: u64) {
        self.mapped.push((inode, offset / PAGE_BYTES));
    }

    pub fn read_file(&mut self, inode: u64, offset: u64, bytes: u64) {
        self.copy(inode, offset, bytes, false);
    }

    pub fn write_file(&mut self, inode: u64, offset: u64, bytes: u64) {
        self.copy(inode, offset, bytes, true);
    }

    fn copy(&mut self, inode: u64, offset: u64, bytes: u64, writes: bool) {
        match self.copies.last_mut().filter(|last| (last.inode, last.range.end, last.writes) == (inode, offset, writes))
        {
            Some(last) => last.range.end += bytes,
            None if bytes > 0 => self.copies.push(FileCopy { inode, range: offset..offset + bytes, writes }),
            None => {}
        }
    }
}

/// What `getrusage` tells.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    /// In nanoseconds.
    pub system_time: u64,
    /// As last reported.
    pub user_time: u64,
    pub faults: u64,
}

stored_as!(struct Usage => stored::Usage { system_time, user_time, faults });

/// Cycles of the kernel, for the instruction at `pc`.
#[derive(Clone, Copy, Debug)]
pub struct KernelCharge {
    pub pc: VirtualAddress,
    pub cycles: u64,
    /// Those of them that Linux would spend in the vDSO, which it counts as the program's own time.
    in_user_mode: u64,
}

stored_as!(struct KernelCharge => stored::KernelCharge { pc, cycles, in_user_mode } then KernelCharge::check);

impl KernelCharge {
    fn check(&self) -> Result<()> {
        ensure!(self.in_user_mode <= self.cycles, "a charge is less than a part of it");
        Ok(())
    }
}

#[derive(Default)]
pub struct Accounts {
    prices: Prices,
    debts: BTreeMap<u32, KernelCharge>,
    threads: BTreeMap<u32, Usage>,
    process: Usage,
    clock_hz: u64,
    has_one_core: bool,
    /// The calls of other threads that this entry to the kernel has let finish.
    wakes: u64,
    /// What the entry has cost the thread that made it, in nanoseconds.
    callers_time: u64,
}

stored_as!(struct Accounts => stored::Accounts {
    prices, debts, threads, process,
} transient { clock_hz, has_one_core, wakes, callers_time });

impl Accounts {
    fn owe(&mut self, thread: u32, pc: VirtualAddress, cycles: u64) -> &mut KernelCharge {
        let debt = self.debts.entry(thread).or_insert(KernelCharge { pc, cycles: 0, in_user_mode: 0 });
        debt.cycles += cycles;
        debt
    }

    fn count(&mut self, thread: u32, add: impl Fn(&mut Usage)) {
        add(&mut self.process);
        add(self.threads.entry(thread).or_default());
    }

    fn nanoseconds(&self, cycles: u64) -> u64 {
        (u128::from(cycles) * u128::from(SECOND) / u128::from(self.clock_hz.max(1))) as u64
    }

    fn collect(&mut self, thread: u32) -> Option<KernelCharge> {
        let charge = self.debts.remove(&thread)?;
        let time = self.nanoseconds(charge.cycles - charge.in_user_mode);
        self.count(thread, |usage| usage.system_time += time);
        Some(charge)
    }
}

impl Process {
    /// Comes before each entry, since a board's settings may change at a checkpoint.
    pub fn prepare_entry(&mut self, board: &Board, instructions: u64) {
        self.memory.huge_pages = board.transparent_huge_pages;
        let accounts = &mut self.accounts;
        (accounts.prices.hardware, accounts.prices.instructions) = (MemoryCosts::of(board), instructions);
        (accounts.clock_hz, accounts.wakes, accounts.callers_time) = (board.clock.0, 0, 0);
        accounts.has_one_core = board.cores == 1;
    }

    /// The cycles of all the work that has been counted, which was for `thread`.
    fn price_work(&mut self, thread: u32) -> u64 {
        let mut tally = std::mem::take(&mut self.memory.work);
        for (inode, page) in std::mem::take(&mut tally.mapped) {
            tally.add(Work::MapFilePage, 1);
            tally.add(Work::FindFilePage, (!self.accounts.prices.has_mapped(inode, page)).into());
        }
        if let Some(&(_, faults)) = tally.counts.iter().find(|(work, _)| *work == Work::Fault) {
            self.accounts.count(thread, |usage| usage.faults += faults);
        }
        self.accounts.prices.of_work(&tally.counts)
    }

    /// Charges `work`, and all else that has been counted, to the current thread's instruction at `pc`.
    pub(super) fn charge(&mut self, work: Work, pc: VirtualAddress) {
        self.memory.work.add(work, 1);
        let cycles = self.price_work(self.threads.current);
        self.accounts.owe(self.threads.current, pc, cycles);
    }

    /// What the thread that entered the kernel on `core` owes, whether or not it still has the core.
    pub fn bill_caller(&mut self, core: usize, thread: u32, pc: VirtualAddress) -> Option<KernelCharge> {
        self.memory.work.add(Work::Wake, std::mem::take(&mut self.accounts.wakes));
        self.memory.work.add(Work::Switch, self.threads.on_core(core).is_none().into());
        if self.exit_status.is_some() {
            self.memory.work.add(Work::Exit, 1);
            self.memory.count_teardown();
        }
        let cycles = self.price_work(thread);
        self.accounts.owe(thread, pc, cycles);
        let charge = self.accounts.collect(thread)?;
        self.accounts.callers_time = self.accounts.nanoseconds(charge.cycles);
        if self.threads.on_core(core) != Some(thread) {
            self.threads.add_cpu_time(thread, self.accounts.callers_time);
        }
        if !self.threads.all.contains_key(&thread) {
            self.accounts.threads.remove(&thread);
        }
        Some(charge)
    }

    /// What the thread on `core` owes before it goes on. `before` had the core until now.
    pub fn bill_core(&mut self, core: usize, before: Option<u32>) -> Option<KernelCharge> {
        let thread = self.threads.on_core(core)?;
        if before != Some(thread) {
            self.threads.delay_slice(core, self.accounts.callers_time);
            self.memory.work.add(Work::Switch, 1);
            self.memory.work.add(Work::LeaveIdle, before.is_none().into());
            let registers = &self.threads.all[&thread].registers;
            let (pc, cycles) = (self.memory.call_before(registers.pc).unwrap_or(registers.pc), self.price_work(thread));
            self.accounts.owe(thread, VirtualAddress(pc), cycles);
        }
        self.accounts.collect(thread)
    }

    /// Of one thread, or of all that there have been, given its time on the cores.
    pub(super) fn peek_usage(&self, thread: Option<u32>, cpu_time: u64) -> Usage {
        let usage =
            thread.map_or(self.accounts.process, |id| self.accounts.threads.get(&id).copied().unwrap_or_default());
        // A call is charged as it starts, so another core can see more system time than has passed.
        let user_time = usage.user_time.max(cpu_time.saturating_sub(usage.system_time));
        Usage { user_time, system_time: cpu_time.saturating_sub(user_time), ..usage }
    }

    /// The same, and no later answer will have less user time.
    pub(super) fn usage(&mut self, thread: Option<u32>, cpu_time: u64) -> Usage {
        let usage = self.peek_usage(thread, cpu_time);
        thread.map_or(&mut self.accounts.process, |id| self.accounts.threads.entry(id).or_default()).user_time =
            usage.user_time;
        usage
    }
}
