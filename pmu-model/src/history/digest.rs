//! The older part of a history: the last use of each kind of each line, in order.

use super::{Touch, Use};
use crate::memory::LINE_BYTES;
use pmusim_isa::{AccessKind, Location};
use rustc_hash::{FxBuildHasher, FxHashSet};
use serde::{Deserialize, Serialize};
use std::hash::BuildHasher;

/// Enough for any real L2, so that a checkpoint can be restored with a larger one than it was saved with.
const LEAST_CAPACITY: usize = 64 << 10;
const FILTER_SLOTS: usize = 16 << 10;

/// A line that stores filled one after another is one store of the whole line, whose `gap` is how long they took.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Digest {
    pub touches: Vec<Touch>,
    /// So many touches are kept, and as many writes of whole lines, which may have gone past the caches.
    capacity: usize,
    /// By a hash of the line, where in `touches` it may be.
    #[serde(skip)]
    filter: Vec<u32>,
}

/// The stores to the line that a core last began to write.
#[derive(Clone, Copy, Default)]
struct Burst {
    place: usize,
    /// A bit for each byte written.
    bytes: u64,
    instructions: u8,
}

impl Use {
    /// What tells the uses that the digest keeps apart.
    #[inline]
    fn identity(&self) -> (u64, Option<AccessKind>, u8) {
        let by_operand = matches!(self.kind, Some(AccessKind::SetWay { .. }));
        (if by_operand { self.address } else { self.location.bits() / LINE_BYTES }, self.kind, self.core)
    }

    pub(super) fn fills_line(&self) -> bool {
        matches!(self.kind, Some(AccessKind::Store | AccessKind::ZeroLine)) && u64::from(self.bytes) == LINE_BYTES
    }

    fn bytes_of_line(&self) -> u64 {
        u64::MAX >> (LINE_BYTES - u64::from(self.bytes).clamp(1, LINE_BYTES)) << (self.address % LINE_BYTES)
    }
}

impl Digest {
    pub fn new(lines: usize) -> Digest {
        Digest { touches: Vec::new(), capacity: LEAST_CAPACITY.max(2 * lines), filter: Vec::new() }
    }

    /// Adds touches, less most of those that repeat one of the others.
    pub fn absorb(&mut self, touches: impl Iterator<Item = Touch>) {
        self.filter.resize(FILTER_SLOTS, 0);
        let (mut first_comparable, mut bursts) = (self.touches.len(), [Burst::default(); super::MAX_CORES]);
        for touch in touches {
            let (new, lane) = match touch {
                Touch::Use(new @ Use { kind: None, .. }) => (new, 0),
                Touch::Use(new @ Use { kind: Some(AccessKind::Load), .. }) => (new, 1),
                Touch::Use(new @ Use { kind: Some(AccessKind::Store | AccessKind::ZeroLine), .. }) => (new, 2),
                Touch::Use(new @ Use { kind: Some(AccessKind::Prefetch { .. }), .. }) => (new, 3),
                // A use after maintenance is no repeat of one before it.
                maintenance => {
                    self.touches.push(maintenance);
                    first_comparable = self.touches.len();
                    continue;
                }
            };
            let slot = &mut self.filter[(new.location.bits() / LINE_BYTES * 4 + lane) as usize % FILTER_SLOTS];
            let burst = &mut bursts[usize::from(new.core) % super::MAX_CORES];
            burst.instructions = burst.instructions.saturating_add(new.gap);
            let (place, is_store) = (*slot as usize, new.kind == Some(AccessKind::Store));
            match self.touches.get_mut(place).filter(|_| place >= first_comparable) {
                Some(Touch::Use(old)) if old.identity() == new.identity() => {
                    if is_store && burst.place == place && burst.bytes != u64::MAX {
                        burst.bytes |= new.bytes_of_line();
                        if burst.bytes == u64::MAX {
                            *old = whole_line(new, burst.instructions);
                        }
                    }
                }
                _ => {
                    *slot = self.touches.len() as u32;
                    if is_store {
                        *burst = Burst { place: self.touches.len(), bytes: new.bytes_of_line(), instructions: 0 };
                    }
                    self.touches.push(Touch::Use(Use { gap: 0, ..new }));
                }
            }
        }
        if self.touches.len() > 4 * self.capacity {
            self.compact();
        }
    }

    fn compact(&mut self) {
        let mut seen = FxHashSet::with_capacity_and_hasher(2 * self.capacity, FxBuildHasher);
        let mut room = [self.capacity; 2];
        self.touches.reverse();
        self.touches.retain(|touch| {
            let (identity, fills_line) = match touch {
                Touch::Use(used) => (FxBuildHasher.hash_one(used.identity()), used.fills_line()),
                Touch::Maintenance { core, operation } => (FxBuildHasher.hash_one((operation, core)), false),
                Touch::PowerDown { core } => (FxBuildHasher.hash_one(core), false),
            };
            let room = &mut room[usize::from(fills_line)];
            let is_kept = *room > 0 && seen.insert(identity);
            *room -= usize::from(is_kept);
            is_kept
        });
        self.touches.reverse();
    }
}

fn whole_line(store: Use, instructions: u8) -> Use {
    let location = Location::new(store.location.address() & !(LINE_BYTES - 1), store.location.memory_type());
    Use { address: store.address & !(LINE_BYTES - 1), location, bytes: LINE_BYTES as u8, gap: instructions, ..store }
}
