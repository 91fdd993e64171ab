//! A data access as a whole: its translation, its lines, and the stall that they add up to.

use super::{LINE_BYTES, Line, LinePart, Port, Side};
use crate::{Cause, Cycle, Cycles};
use pmusim_isa::{Access, AccessKind, PlacedAccess, VirtualAddress};
use serde::{Deserialize, Serialize};

/// An access that issues within this many cycles of another is already in the pipeline when that one stalls in Wr.
const PIPELINE_SHADOW: Cycles = Cycles(2);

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

/// The end and length of the latest stalls, newest first.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct RecentStalls([(Cycle, Cycles); PIPELINE_SHADOW.0 as usize]);

impl RecentStalls {
    /// When an access that would issue at `time` looked in the cache: before any stalls that it sat through.
    fn lookup_time(&self, mut time: Cycle) -> Cycle {
        for (end, length) in self.0 {
            if time > end + PIPELINE_SHADOW {
                break;
            }
            time = time.saturating_sub(length);
        }
        time
    }

    fn note(&mut self, end: Cycle, length: Cycles) {
        self.0 = [(end, length), self.0[0]];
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
    #[inline(always)]
    pub fn access(&mut self, accesses: &[PlacedAccess], time: Cycle) -> Cycles {
        match *accesses {
            [PlacedAccess { whole, address, location, bytes, .. }]
                if u64::from(bytes) <= address.room_in(LINE_BYTES) =>
            {
                let part = LinePart { address, location, bytes };
                match whole.kind {
                    AccessKind::Load => self.load_from_one_line(part, whole.non_temporal, time),
                    AccessKind::Store if !whole.ordered && !whole.exclusive => self.store_to_one_line(part, time),
                    _ => self.access_anyhow(accesses, time),
                }
            }
            _ => self.access_anyhow(accesses, time),
        }
    }

    /// Most that come here have missed only the micro-TLB, and pass the filter once they are translated.
    #[inline(always)]
    fn load_from_one_line(&mut self, part: LinePart, non_temporal: bool, time: Cycle) -> Cycles {
        let translated = self.translate(Side::Data, part.address, self.own.stalls.lookup_time(time));
        let mut now = time;
        self.wait(&mut now, translated, Cause::LoadTlb);
        if !self.own.filter.passes(Side::Data, part.address, 1, false) {
            let (done, cause) = self.load(part, non_temporal, translated, now);
            self.wait(&mut now, done, cause);
        }
        self.end_access(time, now)
    }

    #[inline(never)]
    fn store_to_one_line(&mut self, part: LinePart, time: Cycle) -> Cycles {
        self.own.last_store = AccessExtent { address: part.address, bytes: part.bytes };
        let translated = self.translate(Side::Data, part.address, self.own.stalls.lookup_time(time));
        let mut now = time;
        self.wait(&mut now, translated, Cause::StoreTlb);
        if !self.own.filter.passes(Side::Data, part.address, 1, true) {
            let entered = self.store(part, now);
            self.wait(&mut now, entered, Cause::StoreBuffer);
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
    fn access_anyhow(&mut self, accesses: &[PlacedAccess], time: Cycle) -> Cycles {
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
        let translated =
            accesses.iter().fold(looked_up, |time, placed| self.translate(Side::Data, placed.address, time));
        let mut now = time;
        self.wait(&mut now, translated, if is_store { Cause::StoreTlb } else { Cause::LoadTlb });
        if is_store && access.ordered {
            self.wait(&mut now, self.stores_done(), Cause::Barrier);
        }
        for placed in accesses {
            for part in line_parts(placed) {
                let (done, cause) = self.serve(access, part, translated, now);
                self.wait(&mut now, done, cause);
            }
        }
        if is_store && access.exclusive {
            self.wait(&mut now, self.stores_done(), Cause::Barrier);
        }
        self.end_access(time, now)
    }

    /// Loads can start their linefills at `looked_up`. Whatever changes memory must wait to be in Wr, at `now`.
    fn serve(&mut self, access: &Access, part: LinePart, looked_up: Cycle, now: Cycle) -> (Cycle, Cause) {
        let line = Line::of(part.location);
        match access.kind {
            AccessKind::Load => self.load(part, access.non_temporal, looked_up, now),
            AccessKind::Prefetch { level, for_store } => {
                (self.hint(part, level, for_store, looked_up), Cause::LoadDram)
            }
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
