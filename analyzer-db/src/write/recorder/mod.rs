//! Hands what the model shows it to the parts that account for it.

mod finish;
mod legs;
mod notes;

use super::calls::{CallNodeId, CallStack, CallTracker, ThreadIndex};
use super::catalog::{Catalog, CodePlace, WhoId};
use super::interrupts::InterruptTables;
use super::periods::CorePeriods;
use super::pools::Pools;
use super::profile::{InstructionProfile, ProfileTables};
use super::samples::Sampler;
use super::selection::Selection;
use super::store::Store;
use super::totals::RunSums;
use super::trace::TraceFeed;
use super::{MemoryLimits, WriterOptions};
use anyhow::Result;
use pmusim_model::layout::ChargeSum;
use pmusim_model::record::Who;
use pmusim_model::{BusClock, Cause, Cycle, Cycles, PipelineCounts, VirtualAddress};

const NODES_BETWEEN_POOLINGS: usize = 4096;

/// The `who` that is running, and how far it has been accounted for.
#[derive(Default)]
struct CurrentContext {
    given: Who,
    core: usize,
    /// The next two are looked up at the first leg, so that a `who` which runs nothing leaves no trace.
    is_known: bool,
    who: WhoId,
    thread: ThreadIndex,
    /// Around the last instruction that was shown.
    place: CodePlace,
    /// The top frame is in that function, and has this node.
    is_followed: bool,
    node: CallNodeId,
    /// A leg has been shown since the core was resumed, and the last took no branch.
    has_fallen_through: bool,
    /// The next leg may be in another function. It starts here, unless the core rests first.
    arrives_at: Option<VirtualAddress>,
    start_cycle: Cycle,
    /// After the last leg that was shown.
    cycle: Cycle,
    instructions: u16,
    /// What had been counted by the cycle up to which all is in the sampler's rows.
    flushed: PipelineCounts,
    flushed_cycle: Cycle,
}

pub struct Recorder {
    store: Store,
    selection: Selection,
    bus_clock: BusClock,
    limits: MemoryLimits,
    context: CurrentContext,
    catalog: Catalog,
    profile: InstructionProfile,
    profile_tables: ProfileTables,
    calls: CallTracker,
    pools: Pools,
    /// The number of call nodes at which to look again for processes to pool.
    next_pooling: usize,
    sampler: Sampler,
    /// For each core.
    periods: Vec<CorePeriods>,
    interrupts: InterruptTables,
    sums: RunSums,
    instructions: u64,
    /// The process that each core ran last.
    pids: Vec<u32>,
    /// Room for those of a leg.
    charges: Vec<ChargeSum>,
}

impl Recorder {
    pub fn new(store: Store, options: &WriterOptions, limits: MemoryLimits) -> Result<Recorder> {
        let (cores, selection) = (options.cores, Selection::new(&options.events));
        let bus_clock = BusClock { divider: options.bus_divider.into() };
        selection.write_names(&store);
        let new_trace = || TraceFeed::start(&store, cores, &selection, bus_clock, limits.dictionary_entries);
        Ok(Recorder {
            sampler: Sampler::new(cores, bus_clock, options.trace.then(new_trace).transpose()?),
            selection,
            bus_clock,
            limits,
            context: CurrentContext::default(),
            catalog: Catalog::new(),
            profile: InstructionProfile::new(bus_clock),
            profile_tables: ProfileTables::default(),
            calls: CallTracker::new(),
            pools: Pools::default(),
            next_pooling: NODES_BETWEEN_POOLINGS,
            periods: (0..).take(cores).map(|core| CorePeriods::new(&store, core, options.trace)).collect(),
            interrupts: InterruptTables::new(&store, options.trace),
            sums: RunSums::default(),
            instructions: 0,
            pids: vec![0; cores],
            charges: Vec::new(),
            store,
        })
    }

    /// `who` goes on from `cycle`.
    #[inline]
    fn switch(&mut self, who: Who, cycle: Cycle) {
        if (who, cycle) != (self.context.given, self.context.cycle) {
            self.end_context();
            let context = &mut self.context;
            (context.given, context.core, context.start_cycle, context.cycle) = (who, who.core.into(), cycle, cycle);
            (context.is_known, context.is_followed) = (false, false);
            self.pids[context.core] = who.pid;
        }
    }

    #[inline]
    fn end_context(&mut self) {
        let CurrentContext { core, start_cycle, cycle, .. } = self.context;
        if cycle > start_cycle {
            self.sampler.extend(start_cycle.0..cycle.0);
            self.periods[core].add(start_cycle.0..cycle.0, self.sampler.interval);
        }
    }

    /// `cause` is not [awake](Cause::is_awake).
    pub fn idle(&mut self, who: Who, cause: Cause, start: Cycle, cycles: Cycles) {
        self.switch(who, start);
        let (id, end) = (self.catalog.who_id(who), start + cycles);
        (self.context.cycle, self.context.is_known, self.context.is_followed) = (end, false, false);
        self.sums.add_idle(id, cause, cycles);
        self.sampler.trace.iter_mut().for_each(|trace| trace.idle(who.core, id, start.0..end.0, cause));
    }

    /// Recording stops on one core, or on all. Calls in progress end here.
    pub fn pause(&mut self, core: Option<u8>) {
        self.close_threads(|stack| core.is_none_or(|core| stack.core == core));
    }

    fn close_threads(&mut self, is_chosen: impl Fn(&CallStack) -> bool) {
        self.calls.close(is_chosen);
        (self.context.is_known, self.context.is_followed) = (false, false);
        self.settle_ended_calls();
    }

    #[inline]
    fn settle_ended_calls(&mut self) {
        let trace = &mut self.sampler.trace;
        self.calls
            .settle_ended(|call| trace.iter_mut().for_each(|trace| trace.call(self.catalog.who(call.who).core, call)));
    }

    /// Sets the profile down if it has grown too large. No core may be running.
    pub fn limit_memory(&mut self) {
        if self.profile.size() > self.limits.profile_bytes {
            self.pool_processes(false);
            let holders = self.pools.holders(&mut self.catalog);
            self.profile_tables.add(&self.store, &mut self.profile, &self.selection, &holders);
        }
    }

    fn hand_over_calls(&mut self) {
        self.sampler.close_all(self.calls.tree());
        self.calls.hand_over();
        self.context.is_followed = false;
    }

    /// Moves the call paths of pooled processes to their pools. One that runs again starts new paths of its own, which
    /// keeps its samples its own.
    fn pool_processes(&mut self, is_run_over: bool) {
        if self.sampler.trace.is_some() {
            return;
        }
        self.sampler.close_all(self.calls.tree());
        let cycles = self.calls.cycles_by_pid(&self.catalog);
        self.pools.choose(&cycles, is_run_over);
        if cycles.keys().any(|&pid| self.pools.holder(pid) != pid) {
            self.calls.reassign(&self.pools.holders(&mut self.catalog));
            self.context.is_followed = false;
        }
        let nodes = self.calls.nodes();
        self.next_pooling = nodes + NODES_BETWEEN_POOLINGS.max(nodes / 3);
    }
}
