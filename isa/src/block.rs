//! Decodes straight-line code once, and runs it.

use crate::cpu::Cpu;
use crate::memory::PAGE_BYTES;
use crate::op::Op;
use crate::{Access, AccessKind, Branch, Descriptor, Location, Observation, Stop, decode};
use std::ops::Range;

/// No block crosses a multiple of this.
pub const BLOCK_BYTES: u64 = 256;
pub const MAX_BLOCK_LENGTH: usize = BLOCK_BYTES as usize / 4;

/// Consecutive instructions. It runs on past conditional branches that are not taken.
pub struct Block {
    /// Dense, and not used again until [`CodeCache::clear`](crate::CodeCache::clear).
    pub id: u32,
    pub pc: u64,
    pub location: Location,
    pub words: Box<[u32]>,
    pub descriptors: Box<[Descriptor]>,
    /// A bit for each instruction that has an [`Access`], and for each conditional branch.
    accesses: u64,
    conditionals: u64,
    ops: Box<[Op]>,
    /// The index of the first instruction that needs floating point enabled, or `u8::MAX`.
    first_fp: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// The block or the limit ran out.
    End,
    /// The last instruction was a taken branch.
    Branch,
    /// See [`Cpu::take_stop`].
    Stop,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Executed {
    pub retired: u8,
    pub ending: Ending,
}

impl Block {
    /// The block at the core's PC. It ends before any later word whose physical address `must_lead` a block.
    pub(crate) fn decode(id: u32, cpu: &Cpu, location: Location, must_lead: impl Fn(u64) -> bool) -> Block {
        let (pc, ram, crypto) = (cpu.pc, &cpu.ram, cpu.config.crypto);
        let mut bytes = [0; BLOCK_BYTES as usize];
        let bytes = &mut bytes[(pc % BLOCK_BYTES) as usize..];
        // RAM comes in whole pages, and the fetch found this one.
        ram.read(location.address(), bytes);
        let (mut words, mut descriptors, mut ops, mut first_fp) = (Vec::new(), Vec::new(), Vec::new(), u8::MAX);
        for (index, word) in (0..).zip(bytes.as_chunks().0) {
            let word = u32::from_le_bytes(*word);
            let instruction = decode::decode(word, pc + 4 * u64::from(index), crypto);
            if instruction.needs_fp {
                first_fp = first_fp.min(index);
            }
            words.push(word);
            descriptors.push(instruction.descriptor);
            ops.push(Op { index, ..instruction.op });
            if instruction.ends_block || must_lead(location.address() + 4 * u64::from(index + 1)) {
                break;
            }
        }
        let bits = |test: fn(&Descriptor) -> bool| {
            descriptors.iter().rfold(0, |bits, descriptor| bits << 1 | u64::from(test(descriptor)))
        };
        Block {
            id,
            pc,
            location,
            accesses: bits(|descriptor| descriptor.access.is_some()),
            conditionals: bits(|descriptor| matches!(descriptor.branch, Some(Branch::Conditional { .. }))),
            words: words.into(),
            descriptors: descriptors.into(),
            ops: ops.into(),
            first_fp,
        }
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
            return Executed { retired: 0, ending: Ending::End };
        };
        let executed = (first.handler)(cpu, first, rest);
        if executed.ending != Ending::Branch {
            cpu.pc = self.pc.wrapping_add(4 * u64::from(executed.retired));
        }
        executed
    }

    #[cold]
    fn execute_to_fp_trap(&self, cpu: &mut Cpu) -> Executed {
        let executed = self.execute_first(cpu, self.first_fp.into());
        let (Ending::End, Some(trap)) = (executed.ending, cpu.fp_trap) else { return executed };
        cpu.abort(Stop::Exception(trap));
        Executed { ending: Ending::Stop, ..executed }
    }

    /// Each of its first `count` instructions that has an access, by its place.
    #[inline]
    pub fn accesses_among(&self, count: usize) -> impl Iterator<Item = (usize, &Access)> {
        places(self.accesses, count).filter_map(|index| Some((index, self.descriptors[index].access.as_ref()?)))
    }

    /// The places of the conditional branches among its first `count` instructions.
    #[inline]
    pub fn conditionals_among(&self, count: usize) -> impl Iterator<Item = usize> {
        places(self.conditionals, count)
    }

    /// The physical addresses that its first `count` instructions have just written on `cpu`.
    pub fn written<'a>(&'a self, cpu: &'a Cpu, count: usize) -> impl Iterator<Item = Range<u64>> + 'a {
        self.accesses_among(count).filter_map(|(index, access)| written_by(access, &cpu.observations[index])).flatten()
    }
}

/// The bits of `set` below `count`.
#[inline]
fn places(mut set: u64, count: usize) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = set.trailing_zeros() as usize;
        set &= set.wrapping_sub(1);
        (lowest < count).then_some(lowest)
    })
}

/// The part in each of two pages, of which the second is mostly empty.
fn written_by(access: &Access, seen: &Observation) -> Option<[Range<u64>; 2]> {
    if seen.is_abandoned(access) || !matches!(access.kind, AccessKind::Store | AccessKind::ZeroLine) {
        return None;
    }
    let (start, bytes) = (seen.location.address(), u64::from(access.bytes));
    let in_first = bytes.min(PAGE_BYTES - start % PAGE_BYTES);
    let next = if in_first < bytes { seen.next_page.address() } else { 0 };
    Some([start..start + in_first, next..next + bytes - in_first])
}
