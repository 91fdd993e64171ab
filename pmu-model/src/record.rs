//! What the model tells a database, or any other observer, of everything that a run counted.
//!
//! A pass is timed in *legs*, each of which ends with the pass or at a surprise. What a leg cost is the sum of its
//! [`Pattern`]'s charges, which repeat, and of its [`Extras`], which do not. [`layout`](crate::layout) says when each
//! falls. The events that cycles [imply](crate::Cause::implied_events) and BUS_CYCLES are never charged.
//!
//! Every leg is counted in place. A [`Sink`] is shown only those that it has asked for, and learns of the others from
//! the running [`PipelineCounts`] and, in the end, from their censuses.

pub use crate::extras::{CommonCounts, CommonSums, DataUse, Extras};
pub use crate::memory::LineTouch;
pub use crate::tray::{Departure, LegEnding, MissSite, Record, Tray, claim_ahead};

use crate::memory::SMALLEST_BURST;
use crate::{Cycle, Cycles, Pattern, Patterns, PipelineCounts};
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

impl Exit {
    /// Whether control may stay in its function, with the call stack as it is.
    #[inline]
    pub fn may_stay(self) -> bool {
        matches!(self, Exit::FallThrough | Exit::Jump)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Who {
    pub core: u8,
    pub el: u8,
    /// 0 on bare metal.
    pub pid: u32,
    /// Its tid; 0 on bare metal.
    pub thread: u32,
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
    pub dram: DramCost,
    pub cycles: u32,
    pub start_cycle: Cycle,
    /// Physical.
    pub address: u64,
}

/// What a transaction takes of DRAM's channel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DramCost {
    /// Otherwise it goes to a device, or to RAM with latencies of its own.
    pub is_dram: bool,
    /// On turning round or changing rows, before it.
    pub lost_cycles: u16,
}

impl DramCost {
    /// A board's limits keep `lost` short.
    pub fn new(is_dram: bool, Cycles(lost): Cycles) -> DramCost {
        DramCost { is_dram, lost_cycles: lost as u16 }
    }

    /// The bytes whose time a transaction of so many takes.
    #[inline]
    pub fn bytes(self, carried: u8) -> u64 {
        if self.is_dram { carried.max(SMALLEST_BURST).into() } else { 0 }
    }
}

/// A block that an allocator has just returned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Allocation {
    pub pid: u32,
    pub start: u64,
    pub end: u64,
    /// The instruction that called the allocator.
    pub caller: VirtualAddress,
    /// It is from `mmap`.
    pub is_mapping: bool,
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
    /// All that there are.
    pub patterns: &'a Patterns,
    pub pattern: Pattern<'a>,
    /// Where the core goes on, unless it is diverted.
    pub next_pc: VirtualAddress,
    pub start: Cycle,
    /// The stack pointer is exact only if the leg ends its pass.
    pub end: Progress<'a>,
    /// Of the first instruction. Its pattern's cycles start when these are over.
    pub before: &'a Extras,
    /// Of the last.
    pub after: &'a Extras,
}

impl<'a> Leg<'a> {
    /// Each with the index of its instruction.
    #[inline]
    pub fn extras(&self) -> [(u8, &'a Extras); 2] {
        [(0, self.before), (self.pattern.last_index(), self.after)]
    }
}

/// What a sink needs of the later legs of a pattern and `who`, until their census is settled. A leg that a branch to a
/// register ends is always shown in full.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Repeats {
    Unseen,
    /// No more than that they have come.
    Brief,
    InFull,
}

/// Which legs a sink wants to be shown. It is always told of extras.
#[derive(Clone, Copy)]
pub struct Interest {
    pub repeats: Repeats,
    /// Any that ends at this cycle or later.
    pub from: Cycle,
}

pub trait Sink {
    /// The next legs belong to `who`, and start at `pc`. Cycles that a core skips this way were not recorded. Returns an
    /// [`Interest::from`].
    fn resume(&mut self, who: Who, pc: VirtualAddress, start: Progress) -> Cycle;

    fn leg(&mut self, leg: &Leg) -> Interest;

    /// Lends its tray, or takes it back, which it must have before it is told anything else. A sink with none is told all
    /// by [`Sink::leg`].
    fn swap_tray(&mut self, _: &mut Option<Box<Tray>>) {}

    /// Accesses of the leg that is shown next.
    fn touched(&mut self, _: &[LineTouch]) {}

    /// It comes whether or not the core is recorded.
    fn allocated(&mut self, _: Allocation) {}

    /// No more legs come until the next [`Sink::resume`].
    fn rest(&mut self, end: Progress);

    /// Legs of a pattern, shown or not, whose own cycles started `phase` cycles after a tick of the bus clock. Of
    /// two censuses, the one whose first leg came first has the lower `rank`, or has the same and is handed on first.
    fn census(&mut self, who: Who, pattern: Pattern, phase: u64, legs: u64, rank: u64);

    /// Their ids will be used again.
    fn forget_patterns(&mut self);
}
