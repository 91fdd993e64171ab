//! Runs blocks. This is the reference for what instructions do: any faster way must leave the same core and the same
//! [`Retired`].

mod code_cache;
mod integer;
pub(crate) mod op;
mod retry;
mod transfer;

pub use code_cache::CodeCache;
pub(crate) use transfer::prefetch;

use crate::decode::{self, A64_BYTES};
use crate::micro::{MicroOp, Slots};
use crate::{
    BLOCK_BYTES, Block, Cpu, Decoded, Journal, Location, MAX_BLOCK_LENGTH, Retired, Stamp, Stop, VirtualAddress,
};
use arrayvec::ArrayVec;
use op::Op;
use std::ops::Range;

/// A block with the operations that run it.
pub struct Runnable {
    pub block: Block,
    ops: Box<[Op]>,
    /// The index of the first instruction that needs floating point enabled, or `u8::MAX`.
    first_fp: u8,
    /// For the checker: what its first instruction would leave as a store.
    pub stamp: Stamp,
}

/// Why a pass is over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PassEnd {
    /// The block or the limit ran out.
    RanOut,
    /// The last instruction was a taken branch.
    Branch,
    /// See [`Cpu::take_stop`].
    Stop,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Executed {
    pub retired: u8,
    pub end: PassEnd,
}

/// An instruction as a compiler sees it.
#[derive(Clone, Copy, Debug)]
pub struct Lowered {
    /// `None` if only the interpreter can run it.
    pub micro: Option<MicroOp>,
    pub slots: Slots,
}

impl Runnable {
    /// The block at the core's PC. It ends before any later word whose location `must_lead` a block.
    fn decode(id: u32, cpu: &Cpu, location: Location, must_lead: impl Fn(Location) -> bool) -> Runnable {
        let mut bytes = [0; BLOCK_BYTES as usize];
        let bytes = &mut bytes[(cpu.pc % BLOCK_BYTES) as usize..];
        // RAM comes in whole pages, and the fetch found this one.
        cpu.ram.read(location.address(), bytes);
        let (mut decoded, mut ops, mut first_fp, mut offset) =
            (Vec::with_capacity(MAX_BLOCK_LENGTH), ArrayVec::<_, MAX_BLOCK_LENGTH>::new(), u8::MAX, 0);
        for (index, word) in (0..).zip(bytes.as_chunks().0) {
            let word = u32::from_le_bytes(*word);
            let instruction = decode::decode(word, cpu.pc + offset, cpu.config.crypto);
            if instruction.needs_fp {
                first_fp = first_fp.min(index);
            }
            decoded.push(Decoded { word, bytes: A64_BYTES, descriptor: instruction.descriptor });
            ops.push(Op { index, ..instruction.op });
            offset += u64::from(A64_BYTES);
            if instruction.ends_block || must_lead(location.offset(offset)) {
                break;
            }
        }
        let stamp = cpu.ram.checker().map(|checker| checker.stamp_at(cpu.next_pc())).unwrap_or_default();
        Runnable { block: Block::new(id, cpu.next_pc(), location, decoded), ops: ops[..].into(), first_fp, stamp }
    }

    /// For a core that is configured as the one which decoded it.
    pub fn lower(&self, cpu: &Cpu) -> Vec<Lowered> {
        let lower = |(index, &word): (u8, &u32)| {
            let decode::Instruction { micro, op: Op { d, n, m, a, .. }, .. } =
                decode::decode(word, self.block.pc_at(index).0, cpu.config.crypto);
            Lowered { micro, slots: Slots { d, n, m, a } }
        };
        (0..).zip(self.block.words()).map(lower).collect()
    }

    /// Whether any of it traps while floating point is disabled.
    pub fn needs_fp(&self) -> bool {
        self.first_fp != u8::MAX
    }

    /// Runs at least one instruction from the middle of the block, where floating point is enabled if they need it. None
    /// is a branch but `eret`, and the PC stays as it is.
    #[inline(always)]
    pub fn execute_part(&self, cpu: &mut Cpu, indices: Range<u8>) -> Executed {
        let first = &self.ops[usize::from(indices.start)];
        cpu.stamp = self.stamp;
        (first.handler)(cpu, first, &self.ops[usize::from(indices.start) + 1..indices.end.into()])
    }

    /// Runs from the first instruction, for at most `limit`, and leaves the PC at the next one to run.
    #[inline(always)]
    pub fn execute(&self, cpu: &mut Cpu, limit: usize) -> Executed {
        if cpu.fp_trap.is_some() && usize::from(self.first_fp) < limit.min(MAX_BLOCK_LENGTH) {
            return self.execute_to_fp_trap(cpu);
        }
        self.execute_first(cpu, limit)
    }

    #[inline(always)]
    fn execute_first(&self, cpu: &mut Cpu, count: usize) -> Executed {
        let Some((first, rest)) = self.ops[..count.min(self.ops.len())].split_first() else {
            return Executed { retired: 0, end: PassEnd::RanOut };
        };
        cpu.stamp = self.stamp;
        let executed = (first.handler)(cpu, first, rest);
        if executed.end != PassEnd::Branch {
            cpu.pc = self.block.pc_at(executed.retired).0;
        }
        executed
    }

    #[cold]
    fn execute_to_fp_trap(&self, cpu: &mut Cpu) -> Executed {
        let executed = self.execute_first(cpu, self.first_fp.into());
        let (PassEnd::RanOut, Some(trap)) = (executed.end, cpu.fp_trap) else { return executed };
        cpu.abort(Stop::Exception(trap));
        Executed { end: PassEnd::Stop, ..executed }
    }
}

impl Cpu {
    #[inline]
    pub fn is_fp_enabled(&self) -> bool {
        self.fp_trap.is_none()
    }

    #[inline]
    pub fn journal(&self) -> &Journal {
        &self.journal
    }

    /// The first `count` instructions of the block that it has just run, which are at least one.
    #[inline(always)]
    pub fn retired<'a>(&'a self, block: &'a Block, count: u8, taken: bool) -> Retired<'a> {
        let (next_pc, stack_pointer) = (self.next_pc(), self.sp());
        let (space, journal) = (self.space, &self.journal);
        Retired { block, first: 0, count, taken, effect: None, next_pc, stack_pointer, space, journal }
    }

    /// The same for a pass that left a stop, before that is finished.
    pub fn retired_at_stop<'a>(&'a self, block: &'a Block, count: u8, stop: &Stop) -> Retired<'a> {
        let retired = Retired { effect: stop.effect(), ..self.retired(block, count, *stop == Stop::ExceptionReturn) };
        match retired.taken.then(|| self.plan_return().ok()).flatten() {
            Some(plan) => {
                Retired { next_pc: VirtualAddress(plan.pc), stack_pointer: self.stack_in(plan.pstate), ..retired }
            }
            None => retired,
        }
    }
}
