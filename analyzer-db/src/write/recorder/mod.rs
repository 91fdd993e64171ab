//! Hands each record to the parts that account for it.

mod finish;
mod notes;
mod passes;

use super::calls::{CallNodeId, CallStack, CallTracker, ThreadIndex};
use super::catalog::{Catalog, FunctionId, WhoId};
use super::data::DataObjects;
use super::interrupts::InterruptTables;
use super::patterns::{PatternCache, PatternProfile, Placement, ProfileTables};
use super::pending::{PendingRecords, PendingTransaction};
use super::periods::CorePeriods;
use super::pools::Pools;
use super::samples::Sampler;
use super::selection::Selection;
use super::summaries::Summaries;
use super::totals::RunSums;
use super::trace::TraceWriter;
use super::{MemoryLimits, WriterOptions};
use crate::Batch;
use anyhow::{Result, ensure};
use pmusim_model::record::{Record, Who};
use pmusim_model::{BusClock, Cause, Cycle, Cycles};
use rusqlite::Connection;
use std::vec::Drain;

const LOOK_AHEAD: usize = 64;
const NODES_BETWEEN_POOLINGS: usize = 4096;

/// Whose records these are, since the last [`Record::Context`].
struct CurrentContext {
    given: Who,
    core: usize,
    /// Unknown until the first pass, so that a `who` which runs nothing leaves no trace. It comes with the next two.
    placement: Placement,
    who: WhoId,
    thread: ThreadIndex,
    /// The top frame's; `None` if that has to be looked up, with its node.
    function: Option<FunctionId>,
    node: CallNodeId,
    start_cycle: Cycle,
    cycle: Cycle,
}

impl CurrentContext {
    fn new(given: Who, cycle: Cycle) -> CurrentContext {
        let (core, placement) = (given.core.into(), Placement::UNKNOWN);
        CurrentContext { given, core, placement, who: 0, thread: 0, function: None, node: 0, start_cycle: cycle, cycle }
    }
}

pub struct Recorder<'db> {
    db: &'db Connection,
    selection: Selection,
    bus_clock: BusClock,
    limits: MemoryLimits,
    context: CurrentContext,
    pending: PendingRecords,
    catalog: Catalog,
    patterns: PatternCache,
    profile: PatternProfile,
    profile_tables: ProfileTables,
    objects: DataObjects,
    calls: CallTracker,
    pools: Pools,
    /// The number of call nodes at which to look again for processes to pool.
    next_pooling: usize,
    sampler: Sampler<'db>,
    /// For each core.
    periods: Vec<CorePeriods<'db>>,
    interrupts: InterruptTables<'db>,
    sums: RunSums,
    trace: Option<TraceWriter<'db>>,
    instructions: u64,
    /// The process that each core ran last.
    pids: Vec<u32>,
}

impl<'db> Recorder<'db> {
    pub fn new(db: &'db Connection, options: &WriterOptions, limits: MemoryLimits) -> Result<Self> {
        let (cores, selection) = (options.cores, Selection::new(&options.events));
        let bus_clock = BusClock { divider: options.bus_divider.into() };
        selection.write_names(db)?;
        let summaries = options.trace.then(|| Summaries::new(db, selection.clone()));
        let new_trace = || TraceWriter::new(db, cores, selection.clone(), bus_clock.divider, limits.dictionary_entries);
        Ok(Recorder {
            db,
            trace: options.trace.then(new_trace).transpose()?,
            selection,
            bus_clock,
            limits,
            context: CurrentContext::new(Who::default(), Cycle::RESET),
            pending: PendingRecords::default(),
            catalog: Catalog::new(),
            patterns: PatternCache::default(),
            profile: PatternProfile::new(bus_clock),
            profile_tables: ProfileTables::default(),
            objects: DataObjects::new(),
            calls: CallTracker::new(),
            pools: Pools::default(),
            next_pooling: NODES_BETWEEN_POOLINGS,
            sampler: Sampler::new(cores, bus_clock, summaries),
            periods: (0..).take(cores).map(|core| CorePeriods::new(db, core, options.trace)).collect(),
            interrupts: InterruptTables::new(db, options.trace),
            sums: RunSums::default(),
            instructions: 0,
            pids: vec![0; cores],
        })
    }

    pub fn consume(&mut self, batch: &mut Batch) -> Result<()> {
        let (count, mut records) = (batch.records.len(), batch.records.drain(..));
        for (before, note) in batch.notes.drain(..) {
            self.consume_until(&mut records, count.saturating_sub(before))?;
            self.note(note)?;
        }
        self.consume_until(&mut records, 0)?;
        self.limit_memory()
    }

    /// Leaves the last `left` of `records`.
    fn consume_until(&mut self, records: &mut Drain<Record>, left: usize) -> Result<()> {
        for remaining in (left + 1..records.len() + 1).rev() {
            if remaining % LOOK_AHEAD == 0 {
                self.patterns.warm(&records.as_slice()[..LOOK_AHEAD], &self.profile);
            }
            let Some(record) = records.next() else { break };
            match record {
                Record::Pass { pattern, stack_pointer } => self.pass(pattern, stack_pointer)?,
                Record::Charge(charge) => self.pending.charge(charge),
                Record::DataAddress { index, address } => self.pending.addresses.push((index, address)),
                Record::Bus { index, kind, bytes, cycles, start_cycle, address } => {
                    let transaction = PendingTransaction { index, kind, bytes, cycles, start_cycle, address };
                    self.pending.transactions.push(transaction);
                }
                Record::Context { who, cycle } => self.switch(who, cycle)?,
                Record::Pattern(id, pattern) => self.patterns.define(id, *pattern),
                Record::ForgetPatterns => self.patterns.forget_patterns(),
                Record::Idle { cause, cycles } => self.idle(cause, cycles)?,
                Record::Pause => self.close_threads(|_| true)?,
                Record::PauseCore(core) => self.close_threads(|stack| stack.core == core)?,
            }
        }
        Ok(())
    }

    fn switch(&mut self, who: Who, cycle: Cycle) -> Result<()> {
        let core = usize::from(who.core);
        ensure!(core < self.pids.len(), "records came for core {core} of {}", self.pids.len());
        self.end_context()?;
        self.pids[core] = who.pid;
        self.context = CurrentContext::new(who, cycle);
        Ok(())
    }

    fn end_context(&mut self) -> Result<()> {
        let CurrentContext { core, start_cycle, cycle, .. } = self.context;
        if cycle > start_cycle {
            self.sampler.extend(start_cycle.0..cycle.0);
            self.periods[core].add(start_cycle.0..cycle.0, self.sampler.interval)?;
        }
        Ok(())
    }

    fn idle(&mut self, cause: Cause, cycles: Cycles) -> Result<()> {
        if cycles == Cycles::ZERO {
            return Ok(());
        }
        let (who, start) = (self.catalog.who_id(self.context.given), self.context.cycle);
        self.context.cycle += cycles;
        self.sums.add_idle(who, cause, cycles);
        self.trace
            .as_mut()
            .map_or(Ok(()), |trace| trace.idle(self.context.core, who, start.0..(start + cycles).0, cause))
    }

    fn close_threads(&mut self, is_chosen: impl Fn(&CallStack) -> bool) -> Result<()> {
        self.calls.close(is_chosen);
        (self.context.placement, self.context.function) = (Placement::UNKNOWN, None);
        self.settle_ended_calls()
    }

    #[inline]
    fn settle_ended_calls(&mut self) -> Result<()> {
        self.calls.settle_ended(|call| {
            self.trace.as_mut().map_or(Ok(()), |trace| trace.call(self.catalog.who(call.who).core.into(), call))
        })
    }

    /// Sets down whatever has grown too large.
    fn limit_memory(&mut self) -> Result<()> {
        if self.calls.is_due_to_hand_over() {
            self.hand_over_calls()?;
        }
        if self.profile.size() > self.limits.profile_bytes {
            self.pool_processes(false)?;
            let holders = self.pools.holders(&mut self.catalog);
            self.profile_tables.add(self.db, &mut self.profile, &self.selection, &holders)?;
            self.patterns.forget_placed();
            self.trace.iter_mut().for_each(TraceWriter::forget_passes);
        }
        Ok(())
    }

    fn hand_over_calls(&mut self) -> Result<()> {
        self.sampler.close_all(self.calls.tree())?;
        self.calls.hand_over();
        self.context.function = None;
        Ok(())
    }

    /// Moves the call paths of pooled processes to their pools. One that runs again starts new paths of its own, which
    /// keeps its samples its own.
    fn pool_processes(&mut self, is_run_over: bool) -> Result<()> {
        if self.trace.is_some() {
            return Ok(());
        }
        self.sampler.close_all(self.calls.tree())?;
        let cycles = self.calls.cycles_by_pid(&self.catalog);
        self.pools.choose(&cycles, is_run_over);
        if cycles.keys().any(|&pid| self.pools.holder(pid) != pid) {
            self.calls.reassign(&self.pools.holders(&mut self.catalog));
            self.context.function = None;
        }
        let nodes = self.calls.nodes();
        self.next_pooling = nodes + NODES_BETWEEN_POOLINGS.max(nodes / 3);
        Ok(())
    }
}
