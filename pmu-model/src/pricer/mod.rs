//! Prices one core's passes, for as long as it runs undisturbed.

mod direct;
mod plain;
mod replay;

pub use direct::DirectAccess;

use crate::census::{Census, UNSEEN};
use crate::core::CoreTiming;
use crate::history::History;
use crate::ledger::Ledger;
use crate::memo::{Memo, TransitionId};
use crate::memory::{Line, MemorySystem, Port};
use crate::pipeline::{FLUSH_CYCLES, PipelineState, Probe, ProbeKind, Timing, Variant};
use crate::pmu::PmuRegister;
use crate::record::{DataUse, Exit, Extras, Leg, Progress, Sink, Tray};
use crate::{Cause, Charge, Cycle, Cycles, Event, PipelineCounts, Totals};
use pmusim_isa::{
    AccessKind, AddressSpace, Class, Effect, ExceptionKind, LINE_BYTES, Retired, Sys, VirtualAddress, WalkSource,
};
use std::ptr::null_mut;

/// The extras of the leg in progress.
#[derive(Default)]
pub(crate) struct PendingExtras {
    before: Extras,
    after: Extras,
}

/// End it with [`Pricer::rest`].
pub struct Pricer<'a> {
    pub(crate) number: usize,
    pub(crate) core: &'a mut CoreTiming,
    pub(crate) memory: &'a mut MemorySystem,
    pub(crate) memo: &'a mut Memo,
    pub(crate) census: &'a mut Census,
    pub(crate) extras: &'a mut PendingExtras,
    pub(crate) history: &'a mut Option<History>,
    pub(crate) sink: &'a mut dyn Sink,
    pub(crate) is_recorded: bool,
    pub(crate) is_plain: bool,
    /// The passes only keep the core warm, and `discarded` takes the place of its totals.
    pub(crate) is_warming: bool,
    pub(crate) discarded: &'a mut Totals,
    /// From this cycle on the sink wants to see legs.
    pub(crate) wanted_from: Cycle,
    pub(crate) horizon: Cycle,
    /// The sink's, for compiled code.
    pub(crate) tray: *mut Tray,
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

impl Pricer<'_> {
    /// The first cycle that has not been charged.
    #[inline]
    pub fn cycle(&self) -> Cycle {
        self.core.cycle
    }

    /// Since reset, to the end of the last leg.
    #[inline]
    pub fn instructions(&self) -> u64 {
        self.core.instructions()
    }

    /// Sets the cycle from which it [is due](Pricer::is_due).
    #[inline]
    pub fn set_horizon(&mut self, horizon: Cycle) {
        self.horizon = horizon;
        self.core.cursor.attention = self.core.cursor.attention.min(horizon);
    }

    /// Whether it is to rest at the end of this pass.
    #[inline]
    pub fn is_due(&self) -> bool {
        (self.core.cycle >= self.horizon) | self.memo.is_full()
    }

    /// The next leg may not start where the last one led.
    #[inline]
    pub fn show_next_leg(&mut self) {
        self.core.cursor.attention = Cycle::RESET;
    }

    /// Has the next access to the line at a physical address go the long way.
    pub fn distrust(&mut self, address: u64) {
        self.memory.cores[self.number].distrust(Line(address / LINE_BYTES));
    }

    /// Times a pass. Its effect is for [`Cluster::apply`](crate::Cluster::apply).
    #[inline]
    pub fn price(&mut self, retired: &Retired) {
        self.start_pass(retired.space);
        match self.is_plain {
            true => self.price_plainly(retired),
            false => self.replay(retired),
        }
        if let Some(history) = self.history {
            history.note_pass(self.number, retired, &mut self.memory.cores[self.number]);
        }
    }

    #[inline(always)]
    pub(crate) fn start_pass(&mut self, space: AddressSpace) {
        self.memory.cores[self.number].enter(space);
        if !self.core.errors.is_empty() {
            self.charge_errors();
        }
    }

    #[cold]
    fn charge_errors(&mut self) {
        let errors = std::mem::take(&mut self.core.errors);
        errors.into_iter().for_each(|event| self.ledger(false).count(event));
    }

    /// Call it before the pass's last leg.
    #[inline]
    fn charge_effect(&mut self, retired: &Retired) {
        if let Some(event) = retired.effect.and_then(event_of) {
            self.ledger(true).count(event);
        }
    }

    /// For the first instruction of the leg in progress, or its last.
    fn ledger(&mut self, is_last: bool) -> Ledger<'_> {
        self.show_next_leg();
        let extras = if is_last { &mut self.extras.after } else { &mut self.extras.before };
        extras.data = None;
        let totals = if self.is_warming { &mut *self.discarded } else { &mut self.core.totals };
        Ledger::new(totals, self.is_recorded.then_some(extras))
    }

    /// Times the entry to an exception.
    pub fn take_exception(mut self, kind: ExceptionKind, at: Diversion) {
        self.charge_errors();
        let (exit, events): (_, &[_]) = match kind {
            ExceptionKind::Irq => (Exit::Interrupt, &[Event::EXC_TAKEN, Event::EXC_IRQ]),
            ExceptionKind::Fiq => (Exit::Interrupt, &[Event::EXC_TAKEN, Event::EXC_FIQ]),
            _ => (Exit::Exception, &[Event::EXC_TAKEN]),
        };
        events.iter().for_each(|&event| self.ledger(false).count(event));
        let charges = vec![Charge { index: 0, id: Cause::Flush.into(), amount: FLUSH_CYCLES.into() }];
        self.divert(at, exit, &Timing { instructions: 0, cycles: FLUSH_CYCLES.into(), charges });
    }

    /// Lets the core work for a while in an emulated kernel.
    pub fn spend_in_kernel(mut self, cycles: Cycles, at: Diversion) {
        self.ledger(false).stall(Cause::Kernel, cycles);
        self.core.cycle += cycles;
        self.divert(at, Exit::Exception, &Timing::default());
    }

    /// Makes a leg with no instructions, which empties the pipeline.
    fn divert(mut self, Diversion { pc, stack_pointer }: Diversion, exit: Exit, timing: &Timing) {
        let empty = PipelineState::new(self.memory.cores[self.number].control);
        let transition = self.memo.loose(pc, None, timing, exit, empty);
        self.core.warming.continues = false;
        self.commit(transition, Cycles::ZERO, pc, stack_pointer);
        self.rest(stack_pointer);
    }

    #[inline]
    pub fn rest(self, stack_pointer: u64) {
        self.memory.cores[self.number].instructions = self.core.instructions();
        if self.is_recorded {
            self.sink.rest(Progress { cycle: self.core.cycle, counts: &self.core.cursor.counts, stack_pointer });
        }
    }

    /// How the instruction at `index` departs from its usual timing.
    #[inline(always)]
    fn variant(&self, retired: &Retired, index: u8, kind: ProbeKind) -> Variant {
        Variant::of(retired, index, kind, self.memory.cores[self.number].last_store)
    }

    /// Puts a probe of the leg that began with instruction `start` to the memory system, and returns the delay.
    fn ask(&mut self, retired: &Retired, start: u8, index: u8, probe: Probe) -> Cycles {
        let uncounted = index - if self.is_warming { retired.first } else { start };
        match probe.kind {
            ProbeKind::Fetch => self.ask_fetch(retired, uncounted, index, probe),
            ProbeKind::Barrier => {
                let synchronises = retired.descriptor(index).class == Class::SyncBarrier;
                self.consult(probe, uncounted, retired, None, |port, time| port.barrier(synchronises, time))
            }
            ProbeKind::Operands => Cycles::ZERO,
            ProbeKind::Load | ProbeKind::Store | ProbeKind::LoadAfterStore | ProbeKind::Special => {
                let (accesses, stack_pointer) = (retired.accesses_of(index), retired.stack_pointer_at(index));
                let first = accesses.first().filter(|first| !matches!(first.whole.kind, AccessKind::SetWay { .. }));
                let data = first.map(|first| DataUse { address: first.address, stack_pointer });
                self.consult(probe, uncounted, retired, data, |port, time| port.access(&accesses, time))
            }
        }
    }

    #[inline(always)]
    fn ask_fetch(&mut self, retired: &Retired, uncounted: u8, index: u8, probe: Probe) -> Cycles {
        let (pc, location, slack) = (retired.pc_at(index), retired.location_at(index), Cycles(probe.slack.into()));
        self.consult(probe, uncounted, retired, None, |port, time| port.fetch(pc, location, time, slack))
    }

    /// Lets `serve` use the memory system at a probe's time, for the instruction after so many `uncounted` ones.
    #[inline(always)]
    fn consult(
        &mut self,
        probe: Probe,
        uncounted: u8,
        tables: &dyn WalkSource,
        data: Option<DataUse>,
        serve: impl FnOnce(&mut Port, Cycle) -> Cycles,
    ) -> Cycles {
        let Pricer { number, core, memory, extras, discarded, .. } = self;
        let time = Cycle(core.cycle.0.saturating_add_signed(probe.time.into()));
        if !self.is_warming {
            memory.cores[*number].instructions = core.instructions();
        }
        let extras = if probe.kind == ProbeKind::Fetch { &mut extras.before } else { &mut extras.after };
        extras.data = data;
        let totals = if self.is_warming { &mut **discarded } else { &mut core.totals };
        let ledger = Ledger::new(totals, self.is_recorded.then_some(extras));
        let delay = serve(&mut memory.port(*number, uncounted, ledger, tables), time);
        if !extras.is_empty() {
            core.cursor.attention = Cycle::RESET;
        }
        delay
    }

    /// Ends a leg, whose last instruction has lost `stall` cycles to the memory system. Compiled code does the same, as
    /// long as there is nothing to look at.
    #[inline(always)]
    pub(crate) fn commit(&mut self, id: TransitionId, stall: Cycles, next_pc: VirtualAddress, stack_pointer: u64) {
        let (transition, core) = (&self.memo.transitions[id as usize], &mut *self.core);
        let cell = self.census.cell(id, core.cycle);
        let count = &mut self.census.cells[cell];
        *count = count.wrapping_add(1);
        core.cursor.counts.add_small(&transition.counts);
        core.cycle += Cycles(transition.outline.cycles.into()) + stall;
        (core.cursor.node, core.cursor.via) = (transition.next, id);
        if (*count & UNSEEN == 0) | (core.cycle >= core.cursor.attention) {
            self.look_at(id, cell, next_pc, stack_pointer);
        }
    }

    #[inline(never)]
    fn look_at(&mut self, id: TransitionId, cell: usize, next_pc: VirtualAddress, stack_pointer: u64) {
        let Pricer { core, memo, extras, .. } = self;
        let outline = &mut memo.transitions[id as usize].outline;
        if outline.is_large {
            core.cursor.counts.add(&PipelineCounts::of(memo.patterns.get(id).charges));
        }
        let mut lets_repeat = !outline.is_large;
        if self.is_recorded && (outline.instructions > 0 || outline.exit != Exit::FallThrough) {
            let (PendingExtras { before, after }, is_taken) = (&mut **extras, outline.exit != Exit::FallThrough);
            outline.next_offset = if is_taken { next_pc.beyond(outline.pc) as i32 } else { outline.bytes.into() };
            let end = Progress { cycle: core.cycle, counts: &core.cursor.counts, stack_pointer };
            let repeats = self.census.cells[cell] & UNSEEN != 0;
            let interest =
                self.sink.leg(&Leg { repeats, ..outline.leg((id, &memo.patterns), next_pc, end, [before, after]) });
            before.clear();
            after.clear();
            (lets_repeat, self.wanted_from) =
                (lets_repeat & interest.lets_repeat & !outline.is_indirect, interest.from);
        }
        self.census.tend(cell, lets_repeat, &memo.patterns, self.sink);
        self.tray = self.sink.tray().filter(|_| self.is_recorded).map_or(null_mut(), |tray| tray);
        if core.cycle >= core.cursor.settle_by {
            core.settle();
            core.cursor.settle_by = core.cycle + PipelineCounts::REACH;
        }
        if memo.is_full() {
            self.horizon = Cycle::RESET;
        }
        core.cursor.attention = self.horizon.min(self.wanted_from).min(core.cursor.settle_by);
    }
}
