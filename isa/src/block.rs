//! Decodes straight-line code once, and runs it.

use crate::cpu::Cpu;
use crate::op::Op;
use crate::{Descriptor, Exception, Location, Ram, Stop, decode};
use rustc_hash::FxHashMap;

/// No block crosses a multiple of this.
pub const BLOCK_BYTES: u64 = 256;
pub const MAX_BLOCK_LENGTH: usize = BLOCK_BYTES as usize / 4;

const RECENT_SLOTS: usize = 1 << 16;
/// About 100 MB of decoded instructions.
const MAX_CACHED_INSTRUCTIONS: usize = 1_200_000;

/// Consecutive instructions. It runs on past conditional branches that are not taken.
pub struct Block {
    /// Dense, and not used again until [`CodeCache::clear`].
    pub id: u32,
    pub pc: u64,
    pub location: Location,
    pub words: Box<[u32]>,
    pub descriptors: Box<[Descriptor]>,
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
    fn decode(id: u32, pc: u64, location: Location, ram: &Ram, crypto: bool) -> Block {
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
            if instruction.ends_block {
                break;
            }
        }
        Block { id, pc, location, words: words.into(), descriptors: descriptors.into(), ops: ops.into(), first_fp }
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
}

/// The decoded blocks of one [`Ram`], shared by its cores.
pub struct CodeCache {
    blocks: Vec<Block>,
    /// The block last found for each hash of a PC, which may be any block or none.
    recent: Box<[u32; RECENT_SLOTS]>,
    by_address: FxHashMap<(u64, Location), u32>,
    by_page: FxHashMap<u64, Vec<u32>>,
    instructions: usize,
}

impl Default for CodeCache {
    fn default() -> CodeCache {
        CodeCache {
            blocks: Vec::new(),
            recent: vec![0; RECENT_SLOTS].try_into().expect("the length is right"),
            by_address: FxHashMap::default(),
            by_page: FxHashMap::default(),
            instructions: 0,
        }
    }
}

fn recent_slot(pc: u64) -> usize {
    (pc >> 2) as usize % RECENT_SLOTS
}

impl CodeCache {
    /// The block at the core's PC, if it was run lately.
    #[inline(always)]
    pub fn recent(&self, cpu: &Cpu) -> Option<&Block> {
        let location = cpu.tlb.fetch_location(cpu.pc)?;
        let block = self.blocks.get(self.recent[recent_slot(cpu.pc)] as usize)?;
        (block.pc == cpu.pc && block.location == location).then_some(block)
    }

    /// The block at the core's PC. Afterwards [`CodeCache::recent`] finds it too.
    pub fn fetch(&mut self, cpu: &mut Cpu) -> Result<&Block, Exception> {
        let location = cpu.translate_pc()?;
        let id = match self.by_address.get(&(cpu.pc, location)) {
            Some(&id) => id,
            None => self.insert(cpu, location),
        };
        self.recent[recent_slot(cpu.pc)] = id;
        Ok(&self.blocks[id as usize])
    }

    pub fn block(&self, id: u32) -> &Block {
        &self.blocks[id as usize]
    }

    fn insert(&mut self, cpu: &mut Cpu, location: Location) -> u32 {
        let id = self.blocks.len() as u32;
        let block = Block::decode(id, cpu.pc, location, &cpu.ram, cpu.config.crypto);
        let page = cpu.ram.mark_code(location.address(), 4 * block.words.len());
        cpu.protect_code();
        self.instructions += block.words.len();
        self.by_address.insert((block.pc, location), id);
        self.by_page.entry(page).or_default().push(id);
        self.blocks.push(block);
        id
    }

    /// Forgets the blocks whose memory has been written. Call it after any [`Stop`], and after writing to `ram`.
    #[inline]
    pub fn discard_stale(&mut self, ram: &Ram) {
        while let Some(page) = ram.take_stale_page() {
            for id in self.by_page.remove(&page).unwrap_or_default() {
                let block = &mut self.blocks[id as usize];
                self.by_address.remove(&(block.pc, block.location));
                // No fetch gives this location.
                block.location = Location(u64::MAX);
            }
        }
    }

    /// Whether it is time to [`CodeCache::clear`] it.
    pub fn is_full(&self) -> bool {
        self.instructions > MAX_CACHED_INSTRUCTIONS
    }

    pub fn clear(&mut self) {
        *self = CodeCache::default();
    }
}
