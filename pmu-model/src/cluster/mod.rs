//! The model as the simulator drives it: up to four cores and their memory system.

#[cfg(test)]
mod tests;
mod warming;

use crate::control::Control;
use crate::core::{Core, Deferred};
use crate::history::History;
use crate::ledger::Ledger;
use crate::memo::{MAX_CORES, Memo};
use crate::memory::Memory;
use crate::oracle::Live;
use crate::pipeline::{self, FLUSH_CYCLES, State};
use crate::predictor::Predictor;
use crate::record::{Charge, Cost, Exit, Record};
use crate::run::Run;
use crate::{Cause, Config, Event, Records, Totals};
use pmusim_isa::{Block, Cpu, Maintenance};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::borrow::Cow;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entry {
    Synchronous,
    Irq,
    Fiq,
}

/// Its serialised form holds all timing state, and a copy made from that counts exactly as the original would.
pub struct Cluster {
    cores: Vec<Core>,
    memory: Memory,
    bus_divider: u64,
    /// Also holds the pipelines' states, and the counts that are not yet in the cores' totals.
    memo: Memo,
    plain: bool,
    history: Option<History>,
}

impl Cluster {
    /// Changes whenever the serialised form or its meaning does.
    pub const FORMAT: u32 = 2;

    /// `config` must be valid, and `cores` from 1 to 4.
    pub fn new(config: &Config, cores: usize, clock_hz: u64) -> Cluster {
        let core = (Core::default(), State::new(Control(config.cpuactlr)));
        let memory = Cow::Owned(Memory::new(config, cores, clock_hz));
        let (bus_divider, history) = (config.bus.divider.into(), Cow::Owned(None));
        Snapshot { cores: vec![core; cores], memory, bus_divider, history }.into()
    }

    /// Lets a core of a new cluster go on, cold, from the [`Cluster::totals`] of an earlier one.
    pub fn resume(&mut self, core: usize, totals: &Totals) {
        self.cores[core] = Core::resumed(totals, self.bus_divider);
    }

    /// Goes without the memo and the filters. That is many times slower, and must change no count.
    pub fn use_plain_model(&mut self) {
        self.plain = true;
    }

    /// Times the first `retired` instructions of a block that `cpu` has just run, before any effect that is left
    /// to finish. `taken` says that the last was a taken branch.
    pub fn price(&mut self, core: usize, block: &Block, retired: usize, taken: bool, cpu: &Cpu, records: &mut Records) {
        if retired == 0 {
            return;
        }
        let run = Run {
            block: block.id,
            pc: block.pc,
            location: block.location,
            words: &block.words[..retired],
            descriptors: &block.descriptors[..retired],
            observations: &cpu.observations,
            taken,
            next_pc: cpu.pc,
            stack_pointer: cpu.sp(),
            space: cpu.address_space(),
            walk: &|address| cpu.walk(address),
        };
        self.price_run(core, &run, records);
    }

    #[inline(always)]
    pub(crate) fn price_run(&mut self, core: usize, run: &Run, records: &mut Records) {
        self.memory.cores[core].enter(run.space);
        if self.memo.is_full() | self.plain | !self.cores[core].deferred.is_empty() {
            self.catch_up(core, run.last(), records);
            if self.plain {
                return self.price_plainly(core, run, records);
            }
        }
        self.memo.replay(core, &mut self.cores[core], &mut self.memory, run, records);
    }

    /// Does what was put off until the start of a run, whose last instruction is at `last`.
    #[cold]
    fn catch_up(&mut self, number: usize, last: u8, records: &mut Records) {
        if self.memo.is_full() {
            self.forget_blocks();
        }
        let core = &mut self.cores[number];
        let mut ledger = Ledger::new(&mut core.totals, records);
        for deferred in core.deferred.drain(..) {
            let (index, event) = match deferred {
                Deferred::OnFirst(event) => (0, event),
                Deferred::OnLast(event) => (last, event),
            };
            ledger.blame(index, None);
            ledger.count(event);
        }
    }

    #[cold]
    fn price_plainly(&mut self, number: usize, run: &Run, records: &mut Records) {
        let (core, mut state) = (&mut self.cores[number], self.memo.state(number).clone());
        let repeated = run.taken && core.predictor.repeats(run.pc_at(run.last()));
        let port = self.memory.port(number, Ledger::new(&mut core.totals, records), run.walk);
        let mut live = Live { run, port, predictor: &mut core.predictor, start: core.cycle };
        let timing = pipeline::time(&mut state, run, repeated, &mut live);
        core.cycle = live.start + u64::from(timing.cycles);
        timing.charges.iter().for_each(|charge| core.totals.add(charge.cost, charge.amount.into()));
        self.memo.set_state(number, state);
        if records.enabled {
            let pattern = self.memo.announce(Some(run), run.pc, run.exit(), timing.charges, &mut records.buffer);
            records.push(Record::Pass { pattern, stack_pointer: run.stack_pointer });
        }
    }

    /// Times the entry to an exception that is taken at `pc`.
    pub fn take_exception(&mut self, core: usize, pc: u64, entry: Entry, stack_pointer: u64, records: &mut Records) {
        self.catch_up(core, 0, records);
        let (exit, events): (_, &[_]) = match entry {
            Entry::Synchronous => (Exit::Exception, &[Event::EXC_TAKEN]),
            Entry::Irq => (Exit::Interrupt, &[Event::EXC_TAKEN, Event::EXC_IRQ]),
            Entry::Fiq => (Exit::Interrupt, &[Event::EXC_TAKEN, Event::EXC_FIQ]),
        };
        let mut charges = vec![Charge { index: 0, cost: Cost::Cycles(Cause::Flush), amount: FLUSH_CYCLES.into() }];
        charges.extend(events.iter().map(|&event| Charge { index: 0, cost: Cost::Event(event), amount: 1 }));
        charges.iter().for_each(|charge| self.cores[core].totals.add(charge.cost, charge.amount.into()));
        self.cores[core].cycle += u64::from(FLUSH_CYCLES);
        self.empty_pipeline(core);
        if records.enabled {
            let pattern = self.memo.announce(None, pc, exit, charges, &mut records.buffer);
            records.push(Record::Pass { pattern, stack_pointer });
        }
    }

    /// Lets the core work for a while in an emulated kernel, at the request of the instruction at `pc`.
    pub fn spend_in_kernel(&mut self, core: usize, pc: u64, cycles: u64, stack_pointer: u64, records: &mut Records) {
        if self.memo.is_full() {
            self.forget_blocks();
        }
        Ledger::new(&mut self.cores[core].totals, records).stall(Cause::Kernel, cycles);
        self.cores[core].cycle += cycles;
        self.empty_pipeline(core);
        if records.enabled {
            let pattern = self.memo.announce(None, pc, Exit::Exception, Vec::new(), &mut records.buffer);
            records.push(Record::Pass { pattern, stack_pointer });
        }
    }

    fn empty_pipeline(&mut self, core: usize) {
        self.memo.set_state(core, State::new(self.memory.cores[core].control));
    }

    /// Counts an event that only the simulator sees.
    pub fn count(&mut self, core: usize, event: Deferred) {
        self.cores[core].deferred.push(event);
    }

    /// Lets time pass, in [`Cause::Sleep`] or [`Cause::Off`], if the core has not yet reached the cycle `until`.
    pub fn idle(&mut self, core: usize, until: u64, cause: Cause, records: &mut Records) {
        let cycles = until.saturating_sub(self.cycle(core));
        if cycles > 0 {
            self.cores[core].idle(until, cause, self.bus_divider);
            self.empty_pipeline(core);
            records.push(Record::Idle { cause, cycles });
        }
    }

    /// Passes over instructions at a cycle each. Only cycles, INST_RETIRED and SW_INCR count.
    #[inline]
    pub fn skip(&mut self, core: usize, instructions: u64) {
        let core = &mut self.cores[core];
        core.cycle += instructions;
        core.totals[Cause::Issue] += instructions;
        core.totals[Event::INST_RETIRED] += instructions;
        while let Some(deferred) = core.deferred.pop() {
            core.totals[Event::SW_INCR] += u64::from(matches!(deferred, Deferred::OnLast(Event::SW_INCR)));
        }
    }

    /// Call it after pricing the instruction.
    pub fn maintain(&mut self, core: usize, operation: Maintenance) {
        self.memory.invalidate(core, &operation);
        self.history.iter_mut().for_each(|history| history.note_maintenance(core, operation));
    }

    pub fn set_cpuactlr(&mut self, core: usize, value: u64) {
        let mut state = self.memo.state(core).clone();
        state.set_control(Control(value));
        self.memo.set_state(core, state);
        self.memory.cores[core].control = Control(value);
    }

    /// The core loses its caches, TLBs and predictors.
    pub fn power_down(&mut self, core: usize) {
        self.memory.power_down(core);
        self.history.iter_mut().for_each(|history| history.note_power_down(core));
        self.cores[core].predictor = Predictor::default();
        self.empty_pipeline(core);
    }

    /// The first cycle of the core that has not been charged.
    #[inline]
    pub fn cycle(&self, core: usize) -> u64 {
        self.cores[core].cycle
    }

    /// Whether cores have lately fought over a line, so that the order of their accesses matters.
    #[inline]
    pub fn is_contended(&self, cycle: u64) -> bool {
        self.memory.is_contended(cycle)
    }

    /// Since reset, recorded or not.
    pub fn totals(&mut self, core: usize) -> Totals {
        self.memo.settle(core, &mut self.cores[core].totals);
        self.cores[core].with_cycle_events(self.bus_divider)
    }

    /// Call it before block ids are used again.
    pub fn forget_blocks(&mut self) {
        for (number, core) in self.cores.iter_mut().enumerate() {
            self.memo.settle(number, &mut core.totals);
        }
        self.memo.clear();
    }
}

/// A cluster without its memo.
#[derive(Serialize, Deserialize)]
struct Snapshot<'a> {
    cores: Vec<(Core, State)>,
    memory: Cow<'a, Memory>,
    bus_divider: u64,
    history: Cow<'a, Option<History>>,
}

impl From<Snapshot<'_>> for Cluster {
    fn from(snapshot: Snapshot) -> Cluster {
        assert!((1..=MAX_CORES).contains(&snapshot.cores.len()));
        let (cores, states): (_, Vec<_>) = snapshot.cores.into_iter().unzip();
        let mut memo = Memo::default();
        states.into_iter().enumerate().for_each(|(core, state)| memo.set_state(core, state));
        let (memory, history) = (snapshot.memory.into_owned(), snapshot.history.into_owned());
        Cluster { cores, memory, bus_divider: snapshot.bus_divider, memo, plain: false, history }
    }
}

impl Serialize for Cluster {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let settled = |(number, mut core): (usize, Core)| {
            self.memo.add_unsettled(number, &mut core.totals);
            (core, self.memo.state(number).clone())
        };
        let cores = self.cores.iter().cloned().enumerate().map(settled).collect();
        let (memory, history) = (Cow::Borrowed(&self.memory), Cow::Borrowed(&self.history));
        Snapshot { cores, memory, bus_divider: self.bus_divider, history }.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Cluster {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Cluster, D::Error> {
        let snapshot = Snapshot::deserialize(deserializer)?;
        let cores = snapshot.cores.len();
        if !(1..=MAX_CORES).contains(&cores) || snapshot.memory.cores.len() != cores {
            return Err(serde::de::Error::custom("the number of cores is impossible"));
        }
        Ok(snapshot.into())
    }
}
