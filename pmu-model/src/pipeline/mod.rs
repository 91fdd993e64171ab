//! The in-order, dual-issue pipeline, as a pure function: a [`PipelineState`], some instructions and an [`Oracle`]'s
//! answers give charges and the next state. It goes one instruction at a time, so it cannot tell where blocks end.
//!
//! Its clock leaves out the cycles lost to the memory system, which charges those itself.

mod access;
mod classes;
mod integer;
mod queue;
mod rule;
mod state;
#[cfg(test)]
mod tests;
mod variant;
mod vector;

pub(crate) use state::PipelineState;
pub(crate) use variant::Variant;

use crate::record::{Charge, Cost};
use crate::{Cause, Event};
use pmusim_isa::{Access, AccessKind, Branch, Class, Descriptor, MemoryType, Retired, VirtualAddress};
use queue::FetchQueue;
use rule::{Adder, Rule};

const MISPREDICT_CYCLES: u8 = 7;
/// What an ISB, an exception or its return costs. A guess.
pub(crate) const FLUSH_CYCLES: u8 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum ProbeKind {
    /// The first fetch from a line.
    Fetch,
    /// An ordinary load, which needs no more than a hit.
    Load,
    Store,
    /// An ordinary load right behind a store.
    LoadAfterStore,
    /// Any other access.
    Special,
    Barrier,
    /// A multiply or divide whose time depends on its operands.
    Operands,
}

impl ProbeKind {
    /// Whether a hit in the filters is all that it needs of the memory system.
    #[inline]
    pub fn may_be_filtered(self) -> bool {
        self <= ProbeKind::LoadAfterStore
    }
}

/// A point at which timing depends on more than the instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Probe {
    pub kind: ProbeKind,
    pub index: u8,
    /// The length of an access.
    pub bytes: u8,
    /// Address bits that are clear in a plain, aligned access.
    pub alignment: u8,
    /// From the start of the pass: when an access issues, or a fetch could.
    pub time: i16,
    /// The delay of a fetch that the queue hides.
    pub slack: u8,
    /// Any longer delay or stall leaves the pipeline as this one does.
    pub horizon: u8,
}

/// Answers the pipeline's questions, which come in the order of the instructions.
pub(crate) trait Oracle {
    fn variant(&mut self, index: u8, kind: ProbeKind) -> Variant;
    /// The cycles by which a fetch is late, or for which an access stalls.
    fn delay(&mut self, probe: Probe) -> u8;
    fn mispredicted(&mut self, index: u8) -> bool;
}

pub(crate) struct Timing {
    pub cycles: u16,
    /// In order.
    pub charges: Vec<Charge>,
}

/// Whether everything behind such an instruction is fetched again.
#[inline]
pub(crate) fn flushes(class: Class) -> bool {
    matches!(class, Class::ControlWrite | Class::InstructionBarrier)
}

/// Times a pass. `repeated` says that its taken branch was also the last one taken before it.
pub(crate) fn time(state: &mut PipelineState, retired: &Retired, repeated: bool, oracle: &mut dyn Oracle) -> Timing {
    let timing = Timing { cycles: 0, charges: Vec::with_capacity(5 * retired.descriptors().len()) };
    let mut pipeline = PassInProgress { state, oracle, index: 0, timing };
    for (index, descriptor) in (0..).zip(retired.descriptors()) {
        pipeline.index = index;
        pipeline.fetch(retired.pc_at(index), retired.location_at(index).memory_type() == MemoryType::Cached);
        pipeline.execute(descriptor);
        if let Some(branch) = descriptor.branch {
            let taken = !matches!(branch, Branch::Conditional { .. }) || (retired.taken && index == retired.last());
            pipeline.branch(branch, taken, repeated);
        }
    }
    pipeline.state.normalise();
    pipeline.timing.charges.sort_unstable();
    pipeline.timing
}

struct PassInProgress<'a> {
    state: &'a mut PipelineState,
    oracle: &'a mut dyn Oracle,
    index: u8,
    timing: Timing,
}

impl PassInProgress<'_> {
    fn charge(&mut self, cost: Cost, amount: u8) {
        if amount > 0 {
            self.timing.charges.push(Charge { index: self.index, cost, amount: amount.into() });
        }
    }

    fn count(&mut self, event: Event, amount: impl Into<u8>) {
        self.charge(Cost::Event(event), amount.into());
    }

    fn spend(&mut self, cause: Cause, cycles: u8) {
        self.charge(Cost::Cycles(cause), cycles);
        self.timing.cycles += u16::from(cycles);
    }

    /// A probe at `time` of the present state.
    fn probe(&self, kind: ProbeKind, time: i16, horizon: u8) -> Probe {
        let time = self.timing.cycles as i16 - 1 + time;
        Probe { kind, index: self.index, bytes: 0, alignment: 0, time, slack: 0, horizon }
    }

    fn fetch(&mut self, pc: VirtualAddress, cached: bool) {
        let Some(fetch) = self.state.queue.fetch(pc) else { return };
        self.count(Event::L1I_CACHE, cached);
        self.count(Event::PREFETCH_LINEFILL_DROP, cached && fetch.throttled);
        if fetch.new_line {
            let slack = self.state.queue.slack();
            let time = self.state.queue.fetched().into();
            let probe = Probe { slack, ..self.probe(ProbeKind::Fetch, time, slack + self.state.drain_horizon()) };
            let idle = self.state.queue.delay(self.oracle.delay(probe));
            self.state.drain(idle);
        }
    }

    fn probe_kind(&self, descriptor: &Descriptor) -> Option<ProbeKind> {
        Some(match (descriptor.access, descriptor.class) {
            (Some(access), _) if access.exclusive || access.ordered => ProbeKind::Special,
            (Some(access), _) => match access.kind {
                AccessKind::Load if self.state.follows_store() => ProbeKind::LoadAfterStore,
                AccessKind::Load => ProbeKind::Load,
                AccessKind::Store => ProbeKind::Store,
                _ => ProbeKind::Special,
            },
            (None, Class::Multiply64 | Class::DivideSigned | Class::DivideUnsigned) => ProbeKind::Operands,
            (None, Class::MemoryBarrier | Class::SyncBarrier) => ProbeKind::Barrier,
            (None, _) => return None,
        })
    }

    fn execute(&mut self, descriptor: &Descriptor) {
        let kind = self.probe_kind(descriptor);
        let variant = kind.map_or(Variant(0), |kind| self.oracle.variant(self.index, kind));
        let rule = Rule::of(descriptor, variant);
        let issue = self.state.issue(descriptor, &rule, variant);
        if let Adder::AfterMultiply(halves) = rule.adder {
            self.state.book_adder(halves);
        }
        self.spend(Cause::Fetch, issue.fetch_wait);
        self.spend(issue.interlock.0, issue.interlock.1);
        self.spend(Cause::Issue, u8::from(!issue.paired));
        self.spend(Cause::MultiCycle, rule.cycles - 1 + rule.replays);
        self.state.stall(rule.replays);
        self.count(Event::INST_RETIRED, 1);
        self.count(Event::DUAL_ISSUE, issue.paired);

        if let Some(kind) = kind {
            let mut probe = self.probe(kind, 1 - i16::from(rule.cycles + rule.replays), self.state.stall_horizon());
            if let Some(access) = &descriptor.access {
                self.count_access(access, variant);
                (probe.bytes, probe.alignment) = (access.bytes, variant::alignment_mask(access));
            }
            let stall = self.oracle.delay(probe);
            self.state.stall(stall);
        }
        if flushes(descriptor.class) && descriptor.branch.is_none() {
            self.refetch(Cause::Flush, FLUSH_CYCLES, true);
        }
    }

    fn count_access(&mut self, access: &Access, variant: Variant) {
        let retired = match access.kind {
            AccessKind::Prefetch { .. } => return self.count(Event::LD_RETIRED, 1),
            AccessKind::Load => Event::LD_RETIRED,
            AccessKind::Store | AccessKind::ZeroLine if !variant.has(Variant::ABANDONED) => Event::ST_RETIRED,
            _ => return,
        };
        let beats = if access.kind == AccessKind::ZeroLine { 1 } else { variant::beats(access, variant) };
        self.count(retired, 1);
        self.count(Event::UNALIGNED_LDST_RETIRED, variant.has(Variant::UNALIGNED));
        self.count(Event::MEM_ACCESS, beats);
        self.count(Event::L1D_CACHE, if variant.has(Variant::UNCACHED) { 0 } else { beats });
    }

    fn branch(&mut self, branch: Branch, taken: bool, repeated: bool) {
        let conditional = matches!(branch, Branch::Conditional { .. });
        let immediate = conditional || matches!(branch, Branch::Jump | Branch::Call);
        self.count(Event::PC_WRITE_RETIRED, taken);
        self.count(if immediate { Event::BR_IMMED_RETIRED } else { Event::BR_INDIRECT_SPEC }, 1);
        self.count(Event::BR_COND, conditional);
        self.count(Event::BR_RETURN_RETIRED, branch == Branch::Return);
        if branch == Branch::ExceptionReturn {
            self.count(Event::EXC_RETURN, 1);
            return self.refetch(Cause::Flush, FLUSH_CYCLES, true);
        }
        self.count(Event::BR_PRED, 1);
        if self.oracle.mispredicted(self.index) {
            self.count(Event::BR_MIS_PRED, 1);
            self.count(Event::BR_COND_MISPRED, conditional);
            self.count(Event::BR_INDIRECT_MISPRED, !conditional);
            self.count(Event::BR_INDIRECT_MISPRED_ADDR, !conditional);
            self.refetch(Cause::Mispredict, MISPREDICT_CYCLES, taken);
        } else if taken {
            self.state.queue.follow(branch, repeated);
        }
    }

    fn refetch(&mut self, cause: Cause, cycles: u8, jumped: bool) {
        self.spend(cause, cycles);
        self.state.drain(cycles);
        self.state.queue.restart(jumped);
    }
}
