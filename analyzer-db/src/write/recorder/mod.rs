//! Hands each record to the parts that account for it.

use super::call_profile::CallProfile;
use super::call_times::CallTimes;
use super::call_tree::NodeId;
use super::catalog::{Catalog, FunctionId, Owner, WhoId};
use super::data::{NO_OBJECT, Objects};
use super::dictionary::Transfer;
use super::insert::insert;
use super::interrupts::{Interrupt, Interrupts};
use super::layout::{Item, steps};
use super::listing::Listing;
use super::memory_map::Contents;
use super::pending::{Pending, Transaction};
use super::periods::Periods;
use super::pools::Pools;
use super::sites::{SiteId, Sites, View};
use super::stack::{Arrival, Calls};
use super::summaries::Summaries;
use super::thread::Thread;
use super::timeline::Timeline;
use super::totals::{Totals, write_catalogs};
use super::trace::Trace;
use super::{Limits, Options, RunInfo};
use crate::counts::{BusClock, Selection};
use crate::{Batch, Note};
use anyhow::{Result, anyhow, ensure};
use indexmap::IndexMap;
use pmusim_model::record::{Exit, PatternId, Record, Who};
use pmusim_model::{Cause, Event};
use rusqlite::{Connection, params};
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::ops::Range;

const NODES_BETWEEN_HAND_OVERS: usize = 25_000;
const LOOK_AHEAD: usize = 64;
const MAX_THREADS: usize = 4096;
const NODES_BETWEEN_POOLINGS: usize = 4096;

/// A process, a thread, and a core for code that has no thread's name.
type ThreadKey = (u32, u32, u8);

/// Whose records these are.
#[derive(Default)]
struct Context {
    given: Who,
    core: usize,
    who: WhoId,
    /// 0 until the first run, so that a `who` which only passes by leaves no trace.
    view: View,
    thread: usize,
    /// The top frame's; `None` if that has to be looked up.
    function: Option<FunctionId>,
    node: NodeId,
    start_cycle: u64,
    cycle: u64,
}

pub struct Recorder<'db> {
    db: &'db Connection,
    selection: Selection,
    bus_clock: BusClock,
    limits: Limits,
    context: Context,
    pending: Pending,
    catalog: Catalog,
    sites: Sites,
    pools: Pools,
    /// The size of the call tree at which to look again for processes to pool.
    next_pooling: usize,
    objects: Objects,
    threads: IndexMap<ThreadKey, Thread, FxBuildHasher>,
    calls: Calls,
    profile: CallProfile,
    /// The size at which the tree of `calls` goes to the `profile`.
    next_hand_over: usize,
    call_times: CallTimes,
    timeline: Timeline<'db>,
    /// For each core.
    periods: Vec<Periods<'db>>,
    interrupts: Interrupts<'db>,
    totals: Totals,
    trace: Option<Trace<'db>>,
    instructions: u64,
    /// For each core.
    recorded_cycles: Vec<u64>,
    /// The process that each core ran last.
    pids: Vec<u32>,
}

impl<'db> Recorder<'db> {
    pub fn new(db: &'db Connection, options: &Options, limits: Limits) -> Result<Self> {
        let (cores, selection) = (options.cores, Selection::new(&options.events));
        let bus_clock = BusClock { divider: options.bus_divider.into() };
        write_catalogs(db, &selection)?;
        let summaries = options.trace.then(|| Summaries::new(db, selection.clone()));
        let new_trace = || Trace::new(db, cores, selection.clone(), bus_clock.divider, limits.dictionary_entries);
        Ok(Recorder {
            db,
            trace: options.trace.then(new_trace).transpose()?,
            selection,
            bus_clock,
            limits,
            context: Context::default(),
            pending: Pending::default(),
            catalog: Catalog::new(),
            sites: Sites::new(bus_clock),
            pools: Pools::default(),
            next_pooling: NODES_BETWEEN_POOLINGS,
            objects: Objects::new(),
            threads: IndexMap::default(),
            calls: Calls::default(),
            profile: CallProfile::new(),
            next_hand_over: NODES_BETWEEN_HAND_OVERS,
            call_times: CallTimes::default(),
            timeline: Timeline::new(cores, bus_clock, summaries),
            periods: (0..).take(cores).map(|core| Periods::new(db, core, options.trace)).collect(),
            interrupts: Interrupts::new(db, options.trace),
            totals: Totals::default(),
            instructions: 0,
            recorded_cycles: vec![0; cores],
            pids: vec![0; cores],
        })
    }

    pub fn consume(&mut self, batch: &mut Batch) -> Result<()> {
        let (mut records, mut notes) = (batch.records.drain(..), batch.notes.drain(..).peekable());
        for position in 0.. {
            while let Some((_, note)) = notes.next_if(|(before, _)| *before == position) {
                self.note(note)?;
            }
            if position % LOOK_AHEAD == 0 {
                self.sites.warm(&records.as_slice()[..records.len().min(LOOK_AHEAD)]);
            }
            let Some(record) = records.next() else { break };
            match record {
                Record::Pass { pattern, stack_pointer } => self.run(pattern, stack_pointer)?,
                Record::Charge(charge) => self.pending.charge(charge),
                Record::DataAddress { index, address } => self.pending.addresses.push((index, address)),
                Record::Bus { index, kind, bytes, cycles, start_cycle, address } => {
                    self.pending.transactions.push(Transaction { index, kind, bytes, cycles, start_cycle, address });
                }
                Record::Context { who, cycle } => self.switch(who, cycle)?,
                Record::Pattern(id, pattern) => self.sites.define(id, *pattern),
                Record::ForgetPatterns => self.sites.forget_patterns(),
                Record::Idle { cause, cycles } => self.idle(cause, cycles)?,
                Record::Pause => self.close_threads(|_| true)?,
                Record::PauseCore(core) => self.close_threads(|thread| thread.stack.core == core)?,
            }
        }
        if self.calls.tree.nodes.len() >= self.next_hand_over {
            self.hand_over_paths()?;
        }
        if self.sites.size() > self.limits.profile_bytes {
            self.pool_processes(false)?;
            let holders = self.holders();
            self.sites.drain(self.db, &self.selection, &holders)?;
            self.trace.iter_mut().for_each(Trace::forget_runs);
        }
        Ok(())
    }

    fn switch(&mut self, who: Who, cycle: u64) -> Result<()> {
        let core = usize::from(who.core);
        ensure!(core < self.pids.len(), "records came for core {core} of {}", self.pids.len());
        self.count_time()?;
        self.pids[core] = who.pid;
        self.context = Context { given: who, core, start_cycle: cycle, cycle, ..Context::default() };
        Ok(())
    }

    /// Books the cycles since the context began.
    fn count_time(&mut self) -> Result<()> {
        let Context { core, start_cycle, cycle, .. } = self.context;
        if cycle > start_cycle {
            self.recorded_cycles[core] += cycle - start_cycle;
            self.timeline.extend(start_cycle..cycle);
            self.periods[core].add(start_cycle..cycle, self.timeline.interval)?;
        }
        Ok(())
    }

    fn who(&mut self) -> WhoId {
        let Who { core, el, pid, .. } = self.context.given;
        self.catalog.who(Owner { core, el, pid })
    }

    fn idle(&mut self, cause: Cause, cycles: u64) -> Result<()> {
        if cycles == 0 {
            return Ok(());
        }
        let (who, start) = (self.who(), self.context.cycle);
        self.context.cycle += cycles;
        self.totals.add_idle(who, cause, cycles);
        self.trace.as_mut().map_or(Ok(()), |trace| trace.idle(self.context.core, who, start..start + cycles, cause))
    }

    #[inline]
    fn run(&mut self, pattern: PatternId, stack_pointer: u64) -> Result<()> {
        let mut site = match self.sites.recent(self.context.view, pattern) {
            Some(site) => site,
            None => self.find_site(pattern)?,
        };
        let mut rest = None;
        loop {
            let part = self.sites.get(site);
            let (continues, instructions) = (part.continues, part.instructions);
            if !self.pending.is_empty() {
                rest = continues.then(|| self.pending.split_off(instructions));
                self.pending.arrange(instructions.saturating_sub(1));
            }
            self.run_site(site, stack_pointer)?;
            self.pending.clear();
            if !continues {
                return Ok(());
            }
            if let Some(rest) = rest.take() {
                self.pending = rest;
            }
            site += 1;
        }
    }

    fn find_site(&mut self, pattern: PatternId) -> Result<SiteId> {
        if self.context.view == 0 {
            if self.threads.len() >= MAX_THREADS {
                let mut ends: Vec<u64> = self.threads.values().map(|thread| thread.stack.end_cycle).collect();
                let median = *ends.select_nth_unstable(MAX_THREADS / 2).1;
                self.close_threads(|thread| thread.stack.end_cycle <= median)?;
            }
            let Who { core, pid, thread, .. } = self.context.given;
            let entry = self.threads.entry((pid, thread, if thread == 0 { core } else { 0 }));
            self.context.thread = entry.index();
            entry.or_default().is_named = thread != 0 || pid != 0;
            self.context.who = self.who();
            self.context.view = self.sites.view(pid, self.context.who);
        }
        self.sites.find(self.context.view, self.context.who, pattern, &mut self.catalog)
    }

    /// Accounts for the pending charges and bus transactions.
    fn accesses(&mut self, site: SiteId, stack_pointer: u64) -> Result<()> {
        let Context { core, who, cycle, .. } = self.context;
        let mut last = (None, NO_OBJECT);
        for (&item, &address) in self.pending.extras.iter().zip(&self.pending.data) {
            if address != last.0 {
                let code = self.sites.code(self.sites.get(site), item.index);
                let find = |address| self.objects.object(code, who, address, stack_pointer, &self.catalog);
                last = (address, address.map_or(NO_OBJECT, find));
            }
            self.sites.count_extra(site, item, last.1);
        }
        let site = self.sites.get(site);
        for &Transaction { index, kind, bytes, cycles, start_cycle, address } in &self.pending.transactions {
            self.totals.add_transaction(who, kind, bytes, cycles);
            if let (Some(trace), Some(summaries)) = (&mut self.trace, &mut self.timeline.summaries) {
                let transfer = Transfer { code: self.sites.code(site, index), kind, bytes, cycles, address };
                trace.transfer(core, who, cycle, start_cycle, transfer)?;
                summaries.of_all(start_cycle, who)?.add_transaction(kind, bytes.into(), cycles.into());
            }
        }
        Ok(())
    }

    #[inline]
    fn run_site(&mut self, id: SiteId, stack_pointer: u64) -> Result<()> {
        if self.context.function != Some(self.sites.get(id).function) {
            self.follow_calls(id, stack_pointer)?;
        }
        if !self.pending.is_empty() {
            self.accesses(id, stack_pointer)?;
        }
        let Context { core, who, node, cycle: start, .. } = self.context;
        let (site, extras) = (self.sites.get(id), &self.pending.extras[..]);
        let stall: u64 = extras.iter().map(Item::cycles).sum();
        let cycles = site.cycles + stall;
        let end = start + cycles;

        if let Some(counts) = self.timeline.row(core, node, start, end) {
            self.sites.add_to(site, counts);
            extras.iter().for_each(|item| counts.add(item.id, item.amount));
            counts.add(Event::BUS_CYCLES, self.bus_clock.ticks(start, cycles));
        } else {
            let items = self.sites.items(site, extras);
            self.timeline.add_steps(core, node, start, &steps(&items, site.instructions), &mut self.calls.tree)?;
        }

        let stack = &mut self.threads[self.context.thread].stack;
        stack.exit = site.exit;
        stack.end_cycle = end;
        stack.after.pc = site.pc.wrapping_add(4 * u64::from(site.instructions));
        if !matches!(site.exit, Exit::Exception | Exit::Interrupt) {
            stack.after.stack_pointer = stack_pointer;
        }
        if site.exit != Exit::Interrupt {
            stack.clock += cycles;
        }
        if !matches!(site.exit, Exit::FallThrough | Exit::Jump) {
            self.context.function = None;
        }
        self.instructions += u64::from(site.instructions);
        self.context.cycle = end;
        self.sites.count(id, start, extras, stall);
        self.trace.as_mut().map_or(Ok(()), |trace| trace.run(core, who, start, &self.sites, id, extras))
    }

    fn follow_calls(&mut self, site: SiteId, stack_pointer: u64) -> Result<()> {
        let (site, context) = (self.sites.get(site), &mut self.context);
        let arrival = Arrival {
            pc: site.pc,
            function: site.function,
            starts: site.starts,
            who: context.who,
            cycle: context.cycle,
        };
        context.node = self.threads[context.thread].follow(&arrival, stack_pointer, &mut self.catalog, &mut self.calls);
        context.function = Some(site.function);
        self.log_calls()
    }

    #[inline]
    fn log_calls(&mut self) -> Result<()> {
        for call in &self.calls.ended {
            self.call_times.add(call);
            if let Some(trace) = &mut self.trace {
                trace.call(self.catalog.owner(call.who).core.into(), call)?;
            }
        }
        self.calls.ended.clear();
        Ok(())
    }

    fn close_threads(&mut self, is_chosen: impl Fn(&Thread) -> bool) -> Result<()> {
        self.threads.retain(|_, thread| {
            let closes = is_chosen(thread);
            if closes {
                thread.close(&mut self.calls);
            }
            !closes
        });
        (self.context.view, self.context.function) = (0, None);
        self.log_calls()
    }

    fn note(&mut self, note: Note) -> Result<()> {
        match note {
            Note::MapModule { pid, start, end, bias, module } => {
                let module = self.catalog.module(module, start.wrapping_sub(bias));
                self.remap(pid, start..end, Some(Contents::Module { module, bias }));
            }
            Note::MapData { pid, start, end, name } => self.remap(pid, start..end, Some(Contents::Data(name.into()))),
            Note::Unmap { pid, start, end } => self.remap(pid, start..end, None),
            Note::Process { pid, name } => {
                self.pools.name(pid, &name);
                insert(self.db, "INSERT OR REPLACE INTO _processes VALUES (?, ?)", (pid, name))?
            }
            Note::ProcessEnded { pid } => {
                self.pools.end(pid);
                if self.nodes() >= self.next_pooling {
                    self.pool_processes(false)?;
                }
            }
            Note::Interrupt { core, intid, raised_cycle, taken_cycle, return_cycle, pc } => {
                let pid = self.pids.get(usize::from(core)).copied().unwrap_or(0);
                let (code, _) = self.catalog.code(self.catalog.locate(pid, pc), None);
                self.interrupts.add(Interrupt { core, intid, raised_cycle, taken_cycle, return_cycle, code })?;
            }
            Note::Finding(found) => {
                let (code, _) = self.catalog.code(self.catalog.locate(found.pid, found.pc), None);
                let row = (found.code, found.core, found.pid, found.cycle, code, found.message, found.advice);
                insert(self.db, "INSERT INTO _findings VALUES (?, ?, ?, ?, ?, ?, ?)", row)?;
            }
        }
        Ok(())
    }

    fn nodes(&self) -> usize {
        self.calls.tree.nodes.len() + self.profile.paths.nodes.len()
    }

    /// Starts a new tree, which holds only the calls in progress.
    fn hand_over_paths(&mut self) -> Result<()> {
        self.timeline.close_all(&mut self.calls.tree)?;
        let old = std::mem::take(&mut self.calls.tree);
        self.profile.add(&old);
        self.threads.values_mut().for_each(|thread| thread.replant(&old, &mut self.calls.tree));
        self.context.function = None;
        self.next_hand_over = 2 * self.calls.tree.nodes.len() + NODES_BETWEEN_HAND_OVERS;
        Ok(())
    }

    /// For each `who`, the one under which its code is profiled.
    fn holders(&mut self) -> Vec<WhoId> {
        let mut holders = Vec::new();
        while let Some(&owner) = self.catalog.owners.get_index(holders.len()) {
            holders.push(self.catalog.who(Owner { pid: self.pools.holder(owner.pid), ..owner }));
        }
        holders
    }

    /// Moves the call paths of pooled processes to their pools. One that runs again starts new paths of its own, which
    /// keeps its samples its own.
    fn pool_processes(&mut self, is_run_over: bool) -> Result<()> {
        if self.trace.is_some() {
            return Ok(());
        }
        self.timeline.close_all(&mut self.calls.tree)?;
        let mut cycles: FxHashMap<u32, u64> = FxHashMap::default();
        let trees = [&self.calls.tree, &self.profile.paths];
        for (node, counts) in trees.iter().flat_map(|tree| tree.nodes.iter().zip(&tree.counts)) {
            *cycles.entry(self.catalog.owner(node.who).pid).or_default() += counts.awake_cycles();
        }
        self.pools.choose(&cycles, is_run_over);
        if cycles.keys().any(|&pid| self.pools.holder(pid) != pid) {
            let holders = self.holders();
            self.profile.reassign(&holders);
            let nodes = self.calls.tree.reassign(&holders);
            self.threads.values_mut().for_each(|thread| thread.renumber(&nodes));
            self.context.function = None;
        }
        let nodes = self.nodes();
        self.next_pooling = nodes + NODES_BETWEEN_POOLINGS.max(nodes / 3);
        Ok(())
    }

    fn remap(&mut self, pid: Option<u32>, addresses: Range<u64>, contents: Option<Contents>) {
        if self.catalog.map.replace(pid, addresses, contents) {
            self.sites.forget_views(pid);
            self.context.view = 0;
        }
    }

    pub fn finish(mut self, options: &Options, info: &RunInfo) -> Result<()> {
        self.count_time()?;
        self.close_threads(|_| true)?;
        self.timeline.close_all(&mut self.calls.tree)?;
        let cycles = self.totals.level_cores(&self.recorded_cycles, &mut self.catalog);
        self.pool_processes(true)?;
        self.hand_over_paths()?;
        let holders = self.holders();
        let extent = self.timeline.extent.clone().unwrap_or_default();
        let (db, selection, cores, is_trace) = (self.db, &self.selection, self.pids.len(), self.trace.is_some());
        let catalog = &self.catalog;

        // The simulator has stopped, so its processor is free to disassemble.
        let max_span = std::thread::scope(|scope| -> Result<u64> {
            let listing = scope.spawn(|| Listing::new(catalog, options));
            self.sites.drain(db, selection, &holders)?;
            self.pools.write(db)?;
            self.objects.write(db)?;
            self.periods.iter_mut().try_for_each(Periods::flush)?;
            self.interrupts.finish()?;
            self.profile.write(db, selection)?;
            self.call_times.write(db, catalog)?;
            self.totals.write(db, self.timeline.write(db, selection)?, cores, catalog, selection)?;
            catalog.write(db)?;
            listing.join().map_err(|_| anyhow!("the disassembler crashed"))?.write(db)?;
            self.trace.map_or(Ok(0), Trace::finish)
        })?;

        let RunInfo { program, sha256, board, config, version, status, exit_code, clock_hz, command, .. } = info;
        let (status, command, divider) = (status.name(), serde_json::to_string(command)?, self.bus_clock.divider);
        let row = params![
            program,
            sha256,
            board,
            config,
            version,
            status,
            exit_code,
            cycles,
            self.instructions,
            clock_hz,
            max_span,
            cores,
            divider,
            is_trace,
            extent.start,
            extent.end,
            command,
            info.restored_at,
            info.reached_until
        ];
        insert(db, "INSERT INTO _run VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row)
    }
}
