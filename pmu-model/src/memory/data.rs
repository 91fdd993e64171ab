//! A data access as a whole: its translation, its lines, and the stall that they add up to.

use super::{LINE_BYTES, Line, LinePart, Port, Side};
use crate::{Cause, Cycle, Cycles};
use pmusim_isa::{Access, AccessKind, PageEntry, PlacedAccess, VirtualAddress, WalkSource};
use serde::{Deserialize, Serialize};

/// An access that issues within this many cycles of another is already in the pipeline when that one stalls in Wr.
pub(crate) const PIPELINE_SHADOW: Cycles = Cycles(2);

/// A store-exclusive goes through the store buffer before it has its answer.
const EXCLUSIVE_CYCLES: Cycles = Cycles(9);
/// The least that a store-release waits for earlier stores.
const RELEASE_CYCLES: Cycles = Cycles(1);

/// The virtual addresses of an access.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct AccessExtent {
    pub address: VirtualAddress,
    pub bytes: u8,
}

impl AccessExtent {
    #[inline]
    pub fn overlaps(self, other: AccessExtent) -> bool {
        (self.address.0.wrapping_sub(other.address.0) < other.bytes.into())
            | (other.address.0.wrapping_sub(self.address.0) < self.bytes.into())
    }
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[repr(C)]
pub(crate) struct RecentStall {
    pub end: Cycle,
    pub length: Cycles,
}

/// The newest is first.
#[derive(Clone, Default, Serialize, Deserialize)]
#[repr(transparent)]
pub(crate) struct RecentStalls([RecentStall; PIPELINE_SHADOW.0 as usize]);

impl RecentStalls {
    /// When an access that would issue at `time` looked in the cache: before any stalls that it sat through.
    #[inline(always)]
    fn lookup_time(&self, mut time: Cycle) -> Cycle {
        for RecentStall { end, length } in self.0 {
            if time > end + PIPELINE_SHADOW {
                break;
            }
            time = time.saturating_sub(length);
        }
        time
    }

    fn note(&mut self, end: Cycle, length: Cycles) {
        self.0 = [RecentStall { end, length }, self.0[0]];
    }
}

fn line_parts(placed: &PlacedAccess) -> impl Iterator<Item = LinePart> {
    let PlacedAccess { mut address, mut location, bytes: mut left, .. } = *placed;
    std::iter::from_fn(move || {
        let bytes = left.min(address.room_in(LINE_BYTES) as u8);
        let part = LinePart { address, location, bytes };
        (address, location, left) = (address.offset(bytes.into()), location.offset(bytes.into()), left - bytes);
        (bytes > 0).then_some(part)
    })
}

impl Port<'_> {
    /// Makes the accesses of an instruction that issues at `time`, and returns the cycles for which it stalls.
    #[inline(never)]
    pub fn access(&mut self, accesses: &[PlacedAccess], time: Cycle, tables: &dyn WalkSource) -> Cycles {
        if let [placed @ PlacedAccess { whole, address, location, .. }] = *accesses
            && matches!(whole.kind, AccessKind::Load | AccessKind::Store)
            && !whole.ordered
            && !whole.exclusive
            && let Some(entry) = self.filter.find(Side::Data, address)
            && entry.locate_directly(address, 1, false) == Some(location)
        {
            let is_store = whole.kind == AccessKind::Store;
            if is_store {
                self.own.last_store = AccessExtent { address, bytes: whole.bytes };
            }
            return self.access_plainly(entry, (placed, is_store), time, tables);
        }
        self.access_anyhow(accesses, time, tables)
    }

    /// The same for an ordinary load or store in the page of an `entry`. Most have missed only the micro-TLB, and hit once
    /// they are translated. The caller notes a store as the last.
    #[inline(always)]
    pub fn access_plainly(
        &mut self,
        entry: &PageEntry,
        (placed, is_store): (PlacedAccess, bool),
        time: Cycle,
        tables: &dyn WalkSource,
    ) -> Cycles {
        let PlacedAccess { whole, address, location, bytes, .. } = placed;
        if u64::from(bytes) > address.room_in(LINE_BYTES) {
            return self.access_anyhow(&[placed], time, tables);
        }
        let mut now = time;
        let translated = self.translate((Side::Data, address), Some(entry), self.own.stalls.lookup_time(time), tables);
        self.wait(&mut now, translated, if is_store { Cause::StoreTlb } else { Cause::LoadTlb });
        if !entry.hits(address, 1, is_store) {
            // A copy of one that was just made would wait for the stores of its fields.
            let part = || LinePart { address, location, bytes };
            let (done, cause) = match is_store {
                true => (self.store(part(), now), Cause::StoreBuffer),
                false if whole.non_temporal => self.load(part(), true, translated, now),
                false => self.load_plainly(entry, part(), translated, now),
            };
            self.wait(&mut now, done, cause);
            self.watch(part(), is_store, now - time);
        }
        self.end_access(time, now)
    }

    #[inline(always)]
    fn end_access(&mut self, time: Cycle, now: Cycle) -> Cycles {
        if now > time {
            self.own.stalls.note(now, now - time);
        }
        now - time
    }

    #[inline(never)]
    fn access_anyhow(&mut self, accesses: &[PlacedAccess], time: Cycle, tables: &dyn WalkSource) -> Cycles {
        let Some(&PlacedAccess { whole: access, address, .. }) = accesses.first() else { return Cycles::ZERO };
        match access.kind {
            AccessKind::Prefetch { level: 0, .. } => return Cycles::ZERO,
            AccessKind::SetWay { clean, invalidate } => {
                let (mut now, queued) = (time, self.maintain_set_way(address.0, clean, invalidate, time));
                self.wait(&mut now, queued, Cause::Barrier);
                return now - time;
            }
            AccessKind::Store => self.own.last_store = AccessExtent { address, bytes: access.bytes },
            _ => {}
        }
        let is_store = matches!(access.kind, AccessKind::Store | AccessKind::ZeroLine);
        let looked_up = self.own.stalls.lookup_time(time);
        let translated = accesses.iter().fold(looked_up, |time, &PlacedAccess { address, .. }| {
            self.translate((Side::Data, address), self.filter.find(Side::Data, address), time, tables)
        });
        let mut now = time;
        self.wait(&mut now, translated, if is_store { Cause::StoreTlb } else { Cause::LoadTlb });
        if is_store && access.ordered {
            let released = (now + RELEASE_CYCLES).max(self.stores_done());
            self.wait(&mut now, released, Cause::Barrier);
        }
        for placed in accesses {
            for part in line_parts(placed) {
                let (done, cause) = self.serve(access, part, translated, now);
                self.wait(&mut now, done, cause);
            }
        }
        if is_store && access.exclusive {
            let answered = now.max(self.stores_done()) + EXCLUSIVE_CYCLES;
            self.wait(&mut now, answered, Cause::Barrier);
        }
        if is_store || access.kind == AccessKind::Load {
            let parts = accesses.iter().flat_map(line_parts);
            parts.fold(now - time, |stall, part| if self.watch(part, is_store, stall) { Cycles::ZERO } else { stall });
        }
        self.end_access(time, now)
    }

    /// Loads can start their linefills at `looked_up`. Whatever changes memory must wait to be in Wr, at `now`.
    fn serve(&mut self, access: &Access, part: LinePart, looked_up: Cycle, now: Cycle) -> (Cycle, Cause) {
        let line = Line::of(part.location);
        match access.kind {
            AccessKind::Load => self.load(part, access.non_temporal, looked_up, now),
            AccessKind::Prefetch { level, for_store } => self.hint(part, (level, for_store), looked_up, now),
            AccessKind::Store => (self.store(part, now), Cause::StoreBuffer),
            AccessKind::ZeroLine => (self.zero_line(part, now), Cause::StoreBuffer),
            AccessKind::Clean => (self.maintain_line(line, true, false, now), Cause::Barrier),
            AccessKind::Invalidate => (self.maintain_line(line, false, true, now), Cause::Barrier),
            AccessKind::CleanInvalidate => (self.maintain_line(line, true, true, now), Cause::Barrier),
            AccessKind::InvalidateInstruction => (self.invalidate_instruction_line(line, now), Cause::Barrier),
            AccessKind::SetWay { .. } => unreachable!("it names no line"),
        }
    }

    #[inline(always)]
    fn wait(&mut self, now: &mut Cycle, until: Cycle, cause: Cause) {
        if until > *now {
            self.ledger.stall(cause, until - *now);
            *now = until;
        }
    }

    /// Returns the stall of a `dmb`, or of a `dsb`, which waits for the bus too.
    pub fn barrier(&mut self, synchronises: bool, time: Cycle) -> Cycles {
        self.end_burst(time);
        let done = self.stores_done().max(if synchronises { self.own.bus_writes.all_free() } else { Cycle::RESET });
        let mut now = time;
        self.wait(&mut now, done, Cause::Barrier);
        now - time
    }
}
