//! The stream that tells a database, or any other observer, everything that a run counted.
//!
//! A *pass* is one execution of a block, or of its start, on one core. What it cost is the sum of its
//! [`Pattern`]'s charges, which repeat, and of the [`Record::Charge`]s sent since the pass before,
//! which do not. [`layout`](crate::layout) says when each falls. The events that cycles
//! [imply](Cause::implied_events) and BUS_CYCLES are never charged.

use crate::{Cause, Cycle, Cycles, Event};
use pmusim_isa::VirtualAddress;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Cost {
    Cycles(Cause),
    Event(Event),
}

/// So many cycles or events, on the instruction at `index` in its pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Charge {
    pub index: u8,
    pub cost: Cost,
    pub amount: u32,
}

/// How control leaves a pass. The next pass of the same core shows where it went.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Exit {
    FallThrough,
    /// A taken branch that neither links nor returns.
    Jump,
    Call,
    Return,
    /// The pass holds no instruction, only the entry to an exception that was taken at `pc`.
    Exception,
    /// The same for an IRQ or FIQ.
    Interrupt,
    ExceptionReturn,
}

/// Dense, from 0; valid until [`Record::ForgetPatterns`]. All cores share them.
pub type PatternId = u32;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Pattern {
    /// Of instruction 0.
    pub pc: VirtualAddress,
    /// The instructions that retired: at most 64.
    pub words: Vec<u32>,
    /// The bytes from `pc` to the end of each.
    pub ends: Vec<u16>,
    pub charges: Vec<Charge>,
    pub exit: Exit,
}

impl Pattern {
    pub fn of_a64(pc: VirtualAddress, words: Vec<u32>, charges: Vec<Charge>, exit: Exit) -> Pattern {
        let ends = (1..=words.len() as u16).map(|count| count * u16::from(pmusim_isa::A64_BYTES)).collect();
        Pattern { pc, words, ends, charges, exit }
    }

    /// The address of an instruction, or with their number, of the one after the last.
    #[inline]
    pub fn pc_at(&self, index: u8) -> VirtualAddress {
        let before = self.ends.get(usize::from(index).wrapping_sub(1));
        self.pc.offset(before.map_or(0, |&end| end.into()))
    }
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

#[derive(Clone, Debug, PartialEq)]
pub enum Record {
    /// The records that follow belong to `who`, whose next pass or idle time starts at `cycle`.
    /// Cycles that a core skips this way were not recorded.
    Context {
        who: Who,
        cycle: Cycle,
    },
    /// Sent before the first pass that uses it.
    Pattern(PatternId, Box<Pattern>),
    ForgetPatterns,
    /// Part of the next pass.
    Charge(Charge),
    /// The virtual address that instruction `index` of the next pass accessed. Sent before the charges it explains.
    DataAddress {
        index: u8,
        address: VirtualAddress,
    },
    /// A transaction that instruction `index` of the next pass caused, at a physical address.
    Bus {
        index: u8,
        kind: BusKind,
        bytes: u8,
        cycles: u32,
        start_cycle: Cycle,
        address: u64,
    },
    /// Ends a pass. The stack pointer is the one after its last instruction.
    Pass {
        pattern: PatternId,
        stack_pointer: u64,
    },
    /// `cause` is not [awake](Cause::is_awake).
    Idle {
        cause: Cause,
        cycles: Cycles,
    },
    /// Recording stops on every core until its next [`Record::Context`]; calls in progress end here.
    Pause,
    /// The same for this core alone.
    PauseCore(u8),
}

/// Where the model leaves its records. While not `enabled` it leaves none, and counts all the same.
#[derive(Debug, Default)]
pub struct Records {
    pub enabled: bool,
    pub buffer: Vec<Record>,
}

impl Records {
    #[inline]
    pub fn push(&mut self, record: Record) {
        if self.enabled {
            self.buffer.push(record);
        }
    }
}
