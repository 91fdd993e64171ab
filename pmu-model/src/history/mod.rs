//! What the cores have lately done to memory, kept cheaply while nothing is timed. Replaying it leaves the caches and
//! TLBs about as timing would have, whatever their sizes.
//!
//! The latest touches are kept one by one, since L1 replaces at random and so depends on every one. Of the older, a
//! [`Digest`] keeps the last for each line, which is all that L2's replacement depends on.

mod digest;
mod replay;
#[cfg(test)]
mod tests;

use crate::memo::MAX_CORES;
use crate::memory::{LINE_BYTES, PAGE_BYTES};
use digest::Digest;
use pmusim_isa::{AccessKind, Block, Cpu, Location, Maintenance};
use serde::{Deserialize, Serialize};

/// Between one and two times so many touches are kept one by one.
const GENERATION: usize = 16 << 10;

#[derive(Clone, Serialize, Deserialize)]
enum Touch {
    Use(Use),
    Maintenance { core: u8, operation: Box<Maintenance> },
    PowerDown { core: u8 },
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Use {
    address: u64,
    location: Location,
    /// `None` for a fetch.
    kind: Option<AccessKind>,
    /// Within one page.
    bytes: u8,
    core: u8,
    /// The instructions since the core's last use, up to 255.
    gap: u8,
    /// Of the address space; the regime is 0 if nothing translated.
    regime: u8,
    asid: u16,
}

/// Where a core has got to.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Position {
    /// The instructions since its last use.
    gap: u64,
    /// The virtual line that it last fetched from.
    line: u64,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct History {
    digest: Digest,
    earlier: Vec<Touch>,
    latest: Vec<Touch>,
    positions: [Position; MAX_CORES],
    /// It holds touches that the memory system has not seen.
    pub is_ahead: bool,
}

impl History {
    /// For caches of so many lines in all.
    pub fn new(lines: usize) -> History {
        let (earlier, latest, positions) = Default::default();
        History { digest: Digest::new(lines), earlier, latest, positions, is_ahead: false }
    }

    /// Notes the first `count` instructions of a block that `cpu` has just run.
    #[inline]
    pub fn note_block(&mut self, core: usize, block: &Block, count: usize, cpu: &Cpu) {
        let space = cpu.address_space();
        let (regime, asid) = (if space.translated { space.regime } else { 0 }, space.asid);
        let Position { gap, line } = self.positions[core % MAX_CORES];
        let mut previous = gap.wrapping_neg();
        let mut note = |index: usize, address: u64, location: Location, kind: Option<AccessKind>, bytes: u8| {
            let gap = (index as u64).wrapping_sub(previous).min(u8::MAX.into()) as u8;
            previous = index as u64;
            self.push(Touch::Use(Use { address, location, kind, bytes, core: core as u8, gap, regime, asid }));
        };
        let next_line = |index: usize| index + ((LINE_BYTES - (block.pc + 4 * index as u64) % LINE_BYTES) / 4) as usize;
        let mut next_fetch = if block.pc / LINE_BYTES == line { next_line(0) } else { 0 };
        let mut accesses = block.accesses_among(count);
        loop {
            let access = accesses.next();
            while next_fetch <= access.map_or(count - 1, |(index, _)| index) {
                let offset = 4 * next_fetch as u64;
                note(next_fetch, block.pc + offset, block.location.offset(offset), None, 0);
                next_fetch = next_line(next_fetch);
            }
            let Some((index, access)) = access else { break };
            let seen = &cpu.observations[index];
            if !seen.is_abandoned(access) {
                let bytes = u64::from(access.bytes).min(PAGE_BYTES - seen.address % PAGE_BYTES) as u8;
                note(index, seen.address, seen.location, Some(access.kind), bytes);
                if bytes < access.bytes {
                    let next = seen.address.wrapping_add(bytes.into());
                    note(index, next, seen.next_page, Some(access.kind), access.bytes - bytes);
                }
            }
        }
        let line = (block.pc + 4 * (count as u64 - 1)) / LINE_BYTES;
        self.positions[core % MAX_CORES] = Position { gap: (count as u64).wrapping_sub(previous), line };
    }

    pub fn note_maintenance(&mut self, core: usize, operation: Maintenance) {
        self.push(Touch::Maintenance { core: core as u8, operation: Box::new(operation) });
    }

    pub fn note_power_down(&mut self, core: usize) {
        self.push(Touch::PowerDown { core: core as u8 });
    }

    #[inline(always)]
    fn push(&mut self, touch: Touch) {
        if self.latest.len() >= GENERATION {
            self.age();
        }
        self.latest.push(touch);
    }

    #[cold]
    fn age(&mut self) {
        self.digest.absorb(self.earlier.drain(..));
        std::mem::swap(&mut self.earlier, &mut self.latest);
    }
}
