//! The model as the simulator drives it: up to four cores and their memory system.

mod saved;
#[cfg(test)]
pub(crate) mod tests;
mod warming;

pub use saved::BadTimingState;
pub use warming::Upkeep;

use crate::control::Control;
use crate::core::CoreTiming;
use crate::history::History;
use crate::ledger::Ledger;
use crate::memo::{Memo, PatternKey};
use crate::memory::MemorySystem;
use crate::oracle::LiveOracle;
use crate::pipeline::{self, FLUSH_CYCLES, PipelineState};
use crate::pmu::PmuRegister;
use crate::predictor::Predictor;
use crate::record::{Charge, Cost, Exit, Record};
use crate::warmer::Warmer;
use crate::{BusClock, Cause, Config, Cycle, Cycles, Event, Records, Totals};
use pmusim_isa::{Effect, ExceptionKind, Maintenance, Retired, Sys, TlbInvalidation, VirtualAddress};

pub struct Cluster {
    cores: Vec<CoreTiming>,
    memory: MemorySystem,
    bus: BusClock,
    /// Also holds the pipelines' states, and the counts that are not yet in the cores' totals.
    memo: Memo,
    plain: bool,
    /// Timing may follow the passes that are not timed.
    stays_warm: bool,
    /// What those would have counted.
    discarded: Totals,
    history: Option<History>,
}

/// The instruction at which a core does something other than retire it, and the stack pointer afterwards.
#[derive(Clone, Copy)]
pub struct Diversion {
    pub pc: VirtualAddress,
    pub stack_pointer: u64,
}

fn event_of(effect: Effect) -> Option<Event> {
    match effect {
        Effect::Write { reg, .. } if reg == Sys::CONTEXTIDR_EL1.encoding() => Some(Event::CID_WRITE_RETIRED),
        Effect::Write { reg, .. } if PmuRegister::decode(reg.fields()) == Some(PmuRegister::SoftwareIncrement) => {
            Some(Event::SW_INCR)
        }
        Effect::Write { .. } | Effect::Maintenance(_) => None,
    }
}

impl Cluster {
    /// `config` must be valid, and `cores` from 1 to [`MAX_CORES`](crate::MAX_CORES).
    pub fn new(config: &Config, cores: usize, clock_hz: u64) -> Cluster {
        let mut cluster = Cluster {
            cores: vec![CoreTiming::default(); cores],
            memory: MemorySystem::new(config, cores, clock_hz),
            bus: BusClock { divider: config.bus.divider.into() },
            memo: Memo::default(),
            plain: false,
            stays_warm: false,
            discarded: Totals::default(),
            history: None,
        };
        (0..cores).for_each(|core| cluster.empty_pipeline(core));
        cluster
    }

    /// Lets a core of a new cluster go on, cold, from the [`Cluster::totals`] of an earlier one.
    pub fn resume(&mut self, core: usize, totals: &Totals) {
        self.cores[core] = CoreTiming::resumed(totals, self.bus);
        self.memory.cores[core].instructions = totals[Event::INST_RETIRED];
        self.empty_pipeline(core);
    }

    /// Goes without the memo and the filters. That is many times slower, and must change no count.
    pub fn use_plain_model(&mut self) {
        self.plain = true;
    }

    /// Times a pass.
    pub fn price(&mut self, core: usize, retired: &Retired, records: &mut Records) {
        self.memory.cores[core].enter(retired.space);
        let is_unusual = self.memo.is_full() | !self.cores[core].errors.is_empty() | retired.effect.is_some();
        if is_unusual {
            self.charge_outside_pipeline(core, retired, records);
        }
        match self.plain {
            true => self.price_plainly(core, retired, records),
            false => self.memo.replay(core, &mut self.cores[core], &mut self.memory, retired, records),
        }
        self.memory.cores[core].instructions += u64::from(retired.count);
        if is_unusual | self.history.is_some() {
            self.follow(core, retired);
        }
    }

    /// The reference, which the memo must equal.
    #[cold]
    fn price_plainly(&mut self, number: usize, retired: &Retired, records: &mut Records) {
        let core = &mut self.cores[number];
        let mut state = self.memo.state(&core.cursor).clone();
        let repeated = core.predictor.repeats(retired);
        let port = self.memory.port(number, Ledger::new(&mut core.totals, records), retired);
        let mut live = LiveOracle { retired, port, predictor: &mut core.predictor, start: core.cycle };
        let timing = pipeline::time(&mut state, retired, repeated, &mut live);
        core.cycle = live.start + Cycles(timing.cycles.into());
        timing.charges.iter().for_each(|charge| core.totals.add(charge.cost, charge.amount.into()));
        self.memo.set_state(&mut core.cursor, state);
        if records.enabled {
            let key = PatternKey::of_pass(retired, timing.charges);
            let pattern = self.memo.announce(key, Some(retired), &mut records.buffer);
            records.push(Record::Pass { pattern, stack_pointer: retired.stack_pointer });
        }
    }

    #[cold]
    fn charge_outside_pipeline(&mut self, core: usize, retired: &Retired, records: &mut Records) {
        self.make_room();
        self.charge_errors(core, records);
        let mut ledger = Ledger::new(&mut self.cores[core].totals, records);
        ledger.blame(retired.last(), None);
        retired.effect.and_then(event_of).into_iter().for_each(|event| ledger.count(event));
    }

    #[inline]
    fn make_room(&mut self) {
        if self.memo.is_full() {
            self.forget_blocks();
        }
    }

    fn charge_errors(&mut self, core: usize, records: &mut Records) {
        let CoreTiming { totals, errors, .. } = &mut self.cores[core];
        let mut ledger = Ledger::new(totals, records);
        errors.drain(..).for_each(|event| ledger.count(event));
    }

    /// Takes in what a pass leaves behind, whether or not it was timed.
    #[inline(never)]
    fn follow(&mut self, core: usize, retired: &Retired) {
        self.history.iter_mut().for_each(|history| history.note_pass(core, retired, &mut self.memory.cores[core]));
        match retired.effect {
            Some(Effect::Maintenance(operation)) => self.maintain(core, operation),
            Some(Effect::Write { reg, value }) if reg == Sys::CPUACTLR_EL1.encoding() => self.set_cpuactlr(core, value),
            Some(Effect::Write { .. }) | None => {}
        }
    }

    /// Lets a pass take a cycle for each instruction.
    #[inline]
    pub fn skip(&mut self, core: usize, retired: &Retired) {
        self.make_room();
        if self.stays_warm {
            let Cluster { cores, memory, memo, discarded, .. } = self;
            Warmer { number: core, core: &mut cores[core], memory, memo, discarded }.warm(retired);
        }
        self.skip_instructions(core, retired.count.into());
        if retired.effect.is_some() | self.history.is_some() {
            self.follow(core, retired);
        }
    }

    /// The same for any number of passes with no effect, while nothing is kept warm. Only cycles and INST_RETIRED count.
    #[inline]
    pub fn skip_instructions(&mut self, core: usize, count: u64) {
        self.memory.cores[core].instructions += count;
        let core = &mut self.cores[core];
        core.cycle += Cycles(count);
        core.totals[Cause::Issue] += count;
        core.totals[Event::INST_RETIRED] += count;
        core.errors.clear();
    }

    /// Times the entry to an exception.
    pub fn take_exception(&mut self, core: usize, kind: ExceptionKind, at: Diversion, records: &mut Records) {
        self.make_room();
        self.charge_errors(core, records);
        let (exit, events): (_, &[_]) = match kind {
            ExceptionKind::Irq => (Exit::Interrupt, &[Event::EXC_TAKEN, Event::EXC_IRQ]),
            ExceptionKind::Fiq => (Exit::Interrupt, &[Event::EXC_TAKEN, Event::EXC_FIQ]),
            _ => (Exit::Exception, &[Event::EXC_TAKEN]),
        };
        let mut charges = vec![Charge { index: 0, cost: Cost::Cycles(Cause::Flush), amount: FLUSH_CYCLES.into() }];
        charges.extend(events.iter().map(|&event| Charge { index: 0, cost: Cost::Event(event), amount: 1 }));
        charges.iter().for_each(|charge| self.cores[core].totals.add(charge.cost, charge.amount.into()));
        self.divert(core, Cycles(FLUSH_CYCLES.into()), at, exit, charges, records);
    }

    /// Lets the core work for a while in an emulated kernel.
    pub fn spend_in_kernel(&mut self, core: usize, cycles: Cycles, at: Diversion, records: &mut Records) {
        self.make_room();
        Ledger::new(&mut self.cores[core].totals, records).stall(Cause::Kernel, cycles);
        self.divert(core, cycles, at, Exit::Exception, Vec::new(), records);
    }

    /// Ends a pass with no instructions.
    fn divert(
        &mut self,
        core: usize,
        cycles: Cycles,
        at: Diversion,
        exit: Exit,
        charges: Vec<Charge>,
        records: &mut Records,
    ) {
        self.cores[core].cycle += cycles;
        self.empty_pipeline(core);
        if records.enabled {
            let key = PatternKey::without_instructions(at.pc, exit, charges);
            let pattern = self.memo.announce(key, None, &mut records.buffer);
            records.push(Record::Pass { pattern, stack_pointer: at.stack_pointer });
        }
    }

    /// For an exception that is not timed.
    pub fn skip_exception(&mut self, core: usize) {
        self.empty_pipeline(core);
    }

    fn empty_pipeline(&mut self, core: usize) {
        self.cores[core].warming.continues = false;
        self.memo.set_state(&mut self.cores[core].cursor, PipelineState::new(self.memory.cores[core].control));
    }

    /// An error in one of the core's RAMs, which its next instruction finds.
    pub fn inject_error(&mut self, core: usize, event: Event) {
        self.cores[core].errors.extend([Event::MEMORY_ERROR, event]);
    }

    /// Lets time pass, in [`Cause::Sleep`] or [`Cause::Off`], if the core has not yet reached the cycle `until`.
    pub fn idle(&mut self, core: usize, until: Cycle, cause: Cause) {
        if until > self.cycle(core) {
            self.cores[core].idle(until, cause, self.bus);
            self.empty_pipeline(core);
        }
    }

    /// For an emulated kernel, which runs no `tlbi`.
    pub fn invalidate_tlbs(&mut self, core: usize, what: TlbInvalidation) {
        self.maintain(core, Maintenance::Tlb { what, broadcast: true });
    }

    fn maintain(&mut self, core: usize, operation: Maintenance) {
        self.memory.invalidate(core, &operation);
        self.history.iter_mut().for_each(|history| history.note_maintenance(core, operation));
    }

    /// For firmware. The model sees an instruction's write for itself.
    pub fn set_cpuactlr(&mut self, core: usize, value: u64) {
        let mut state = self.memo.state(&self.cores[core].cursor).clone();
        state.set_control(Control(value));
        self.memo.set_state(&mut self.cores[core].cursor, state);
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
    pub fn cycle(&self, core: usize) -> Cycle {
        self.cores[core].cycle
    }

    /// Whether cores have lately fought over a line, so that the order of their accesses matters.
    #[inline]
    pub fn is_contended(&self) -> bool {
        self.memory.is_contended()
    }

    /// They are likely to do so soon.
    pub fn expect_contention(&mut self) {
        self.memory.expect_contention();
    }

    /// Since reset, recorded or not.
    pub fn totals(&mut self, core: usize) -> Totals {
        self.memo.settle(core, &mut self.cores[core]);
        self.cores[core].whole_totals(self.bus)
    }

    /// Call it before block ids are used again.
    pub fn forget_blocks(&mut self) {
        self.memo.clear(&mut self.cores);
    }
}
