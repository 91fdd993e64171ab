//! What the model tells a database, or any other observer, of everything that a run counted.
//!
//! A pass is timed in *legs*, each of which ends with the pass or at a surprise. What a leg cost is the sum of its
//! [`Pattern`]'s charges, which repeat, and of its [`Extras`], which do not. [`layout`](crate::layout) says when each
//! falls. The events that cycles [imply](crate::Cause::implied_events) and BUS_CYCLES are never charged.
//!
//! Every leg is counted in place. A [`Sink`] is shown only those that it has asked for, and learns of the others from
//! the running [`PipelineCounts`] and, in the end, from their censuses.

pub use crate::extras::{CommonCounts, CommonSums, DataUse, Extras};
pub use crate::tray::Tray;

use crate::{Cycle, Pattern, PatternId, Patterns, PipelineCounts};
use pmusim_isa::VirtualAddress;

/// How control leaves a leg.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Exit {
    #[default]
    FallThrough,
    /// A taken branch that neither links nor returns.
    Jump,
    Call,
    Return,
    /// The leg holds no instruction, only the entry to an exception that was taken at its `pc`.
    Exception,
    /// The same for an IRQ or FIQ.
    Interrupt,
    ExceptionReturn,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Who {
    pub core: u8,
    pub el: u8,
    /// 0 on bare metal.
    pub pid: u32,
    /// Tells a process's call stacks apart; 0 on bare metal.
    pub thread: u32,
}

impl Who {
    /// As a database knows it, which does not tell threads apart.
    pub fn without_thread(self) -> Who {
        Who { thread: 0, ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BusKind {
    Linefill,
    InstructionFill,
    Prefetch,
    TableWalk,
    WriteBack,
    StreamingWrite,
    UncachedRead,
    UncachedWrite,
    UncachedFetch,
}

impl BusKind {
    pub const ALL: &[BusKind] = &[
        BusKind::Linefill,
        BusKind::InstructionFill,
        BusKind::Prefetch,
        BusKind::TableWalk,
        BusKind::WriteBack,
        BusKind::StreamingWrite,
        BusKind::UncachedRead,
        BusKind::UncachedWrite,
        BusKind::UncachedFetch,
    ];

    pub const fn name(self) -> &'static str {
        match self {
            BusKind::Linefill => "linefill",
            BusKind::InstructionFill => "instruction_fill",
            BusKind::Prefetch => "prefetch",
            BusKind::TableWalk => "table_walk",
            BusKind::WriteBack => "write_back",
            BusKind::StreamingWrite => "streaming_write",
            BusKind::UncachedRead => "uncached_read",
            BusKind::UncachedWrite => "uncached_write",
            BusKind::UncachedFetch => "uncached_fetch",
        }
    }

    pub const fn is_write(self) -> bool {
        matches!(self, BusKind::WriteBack | BusKind::StreamingWrite | BusKind::UncachedWrite)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transaction {
    pub kind: BusKind,
    pub bytes: u8,
    pub cycles: u32,
    pub start_cycle: Cycle,
    /// Physical.
    pub address: u64,
}

/// How far a core has got.
#[derive(Clone, Copy)]
pub struct Progress<'a> {
    pub cycle: Cycle,
    pub counts: &'a PipelineCounts,
    pub stack_pointer: u64,
}

#[derive(Clone, Copy)]
pub struct Leg<'a> {
    pub id: PatternId,
    pub patterns: &'a Patterns,
    /// These five repeat the pattern, so that most legs need no look at it.
    pub pc: VirtualAddress,
    pub last_pc: VirtualAddress,
    pub end_pc: VirtualAddress,
    pub instructions: u8,
    pub exit: Exit,
    /// Where the core goes on, unless it is diverted.
    pub next_pc: VirtualAddress,
    /// That was in a register, so another leg of the pattern may lead elsewhere.
    pub is_indirect: bool,
    /// The sink has let such legs go unseen.
    pub repeats: bool,
    pub start: Cycle,
    /// The stack pointer is exact only if the leg ends its pass.
    pub end: Progress<'a>,
    /// Of the first instruction. Its pattern's cycles start when these are over.
    pub before: &'a Extras,
    /// Of the last.
    pub after: &'a Extras,
}

impl<'a> Leg<'a> {
    pub fn pattern(&self) -> Pattern<'a> {
        self.patterns.get(self.id)
    }

    /// Each with the index of its instruction.
    #[inline]
    pub fn extras(&self) -> [(u8, &'a Extras); 2] {
        [(0, self.before), (self.instructions.saturating_sub(1), self.after)]
    }
}

/// Which legs a sink wants to be shown, besides those with extras and the first after [`Sink::resume`].
#[derive(Clone, Copy)]
pub struct Interest {
    /// Those of the same pattern and `who`, which a direct branch or none ends, can go unseen until their census is settled.
    pub lets_repeat: bool,
    /// Any that ends at this cycle or later.
    pub from: Cycle,
}

pub trait Sink {
    /// The next legs belong to `who`. Cycles that a core skips this way were not recorded.
    fn resume(&mut self, who: Who, start: Progress);

    fn leg(&mut self, leg: &Leg) -> Interest;

    /// It holds until the sink is next told anything. With none, every leg that it wants comes by [`Sink::leg`].
    fn tray(&mut self) -> Option<&mut Tray> {
        None
    }

    /// No more legs come until the next [`Sink::resume`].
    fn rest(&mut self, end: Progress);

    /// Legs of a pattern, shown or not, whose own cycles started `phase` cycles after a tick of the bus clock. Of
    /// two censuses, the one whose first leg came first has the lower `rank`, or has the same and is handed on first.
    fn census(&mut self, who: Who, pattern: Pattern, phase: u64, legs: u64, rank: u64);

    /// Their ids will be used again.
    fn forget_patterns(&mut self);
}
