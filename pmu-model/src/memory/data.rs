//! A data access as a whole: its translation, its lines, and the stall that they add up to.

use super::{LINE_BYTES, PAGE_BYTES, Piece, Port, Side};
use crate::Cause;
use pmusim_isa::{Access, AccessKind, Location, Observation};
use serde::{Deserialize, Serialize};

/// An access that issues within this many cycles of another is already in the pipeline when that one stalls in Wr.
const PIPELINE_SHADOW: u64 = 2;

/// The virtual addresses of an access.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Extent {
    pub address: u64,
    pub bytes: u8,
}

impl Extent {
    #[inline]
    pub fn overlaps(self, other: Extent) -> bool {
        (self.address.wrapping_sub(other.address) < other.bytes.into())
            | (other.address.wrapping_sub(self.address) < self.bytes.into())
    }
}

/// The end and length of the latest stalls, newest first.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct RecentStalls([(u64, u64); PIPELINE_SHADOW as usize]);

impl RecentStalls {
    /// When an access that would issue at `time` looked in the cache: before any stalls that it sat through.
    fn lookup_time(&self, mut time: u64) -> u64 {
        for (end, length) in self.0 {
            if time > end + PIPELINE_SHADOW {
                break;
            }
            time = time.saturating_sub(length);
        }
        time
    }

    fn note(&mut self, end: u64, length: u64) {
        self.0.rotate_right(1);
        self.0[0] = (end, length);
    }
}

impl Port<'_> {
    /// Makes an access that issues at `time`, and returns the cycles for which it stalls.
    pub fn access(&mut self, access: &Access, seen: &Observation, time: u64) -> u64 {
        let is_store = matches!(access.kind, AccessKind::Store | AccessKind::ZeroLine);
        let (address, location, bytes) = match access.kind {
            _ if seen.is_abandoned(access) => return 0,
            AccessKind::Prefetch { level: 0, .. } => return 0,
            AccessKind::SetWay { clean, invalidate } => {
                let (mut now, queued) = (time, self.maintain_set_way(seen.address, clean, invalidate, time));
                self.wait(&mut now, queued, Cause::Barrier);
                return now - time;
            }
            AccessKind::Load | AccessKind::Store => (seen.address, seen.location, access.bytes),
            _ => {
                let line = Location::new(seen.location.address() & !(LINE_BYTES - 1), seen.location.memory_type());
                (seen.address & !(LINE_BYTES - 1), line, LINE_BYTES as u8)
            }
        };
        if access.kind == AccessKind::Store {
            self.own.last_store = Extent { address, bytes };
        }
        let first = Piece { location, bytes: bytes.min((LINE_BYTES - address % LINE_BYTES) as u8) };
        let mut second = (first.bytes < bytes)
            .then(|| Piece { location: location.offset(first.bytes.into()), bytes: bytes - first.bytes });

        let mut translated = self.translate(Side::Data, address, self.own.stalls.lookup_time(time));
        let next_address = address.wrapping_add(first.bytes.into());
        if let Some(second) = second.as_mut().filter(|_| next_address.is_multiple_of(PAGE_BYTES)) {
            second.location = seen.next_page;
            translated = self.translate(Side::Data, next_address, translated);
        }
        let mut now = time;
        self.wait(&mut now, translated, if is_store { Cause::StoreTlb } else { Cause::LoadTlb });
        if is_store && access.ordered {
            self.wait(&mut now, self.stores_done(), Cause::Barrier);
        }
        for piece in [Some(first), second].into_iter().flatten() {
            let (done, cause) = self.serve(access, piece, translated, now);
            self.wait(&mut now, done, cause);
        }
        if is_store && access.exclusive {
            self.wait(&mut now, self.stores_done(), Cause::Barrier);
        }
        if now > time {
            self.own.stalls.note(now, now - time);
        }
        now - time
    }

    /// Loads can start their linefills at `looked_up`. Whatever changes memory must wait to be in Wr, at `now`.
    fn serve(&mut self, access: &Access, piece: Piece, looked_up: u64, now: u64) -> (u64, Cause) {
        let address = piece.location.address();
        match access.kind {
            AccessKind::Load => self.load(piece, access.non_temporal, looked_up, now),
            AccessKind::Prefetch { level, for_store } => {
                (self.hint(piece, level, for_store, looked_up), Cause::LoadDram)
            }
            AccessKind::Store => (self.store(piece, now), Cause::StoreBuffer),
            AccessKind::ZeroLine => (self.zero_line(piece, now), Cause::StoreBuffer),
            AccessKind::Clean => (self.maintain_line(address, true, false, now), Cause::Barrier),
            AccessKind::Invalidate => (self.maintain_line(address, false, true, now), Cause::Barrier),
            AccessKind::CleanInvalidate => (self.maintain_line(address, true, true, now), Cause::Barrier),
            AccessKind::InvalidateInstruction => (self.invalidate_instruction_line(address, now), Cause::Barrier),
            AccessKind::SetWay { .. } => unreachable!("it names no line"),
        }
    }

    fn wait(&mut self, now: &mut u64, until: u64, cause: Cause) {
        if until > *now {
            self.ledger.stall(cause, until - *now);
            *now = until;
        }
    }

    /// Returns the stall of a `dmb`, or of a `dsb`, which waits for the bus too.
    pub fn barrier(&mut self, synchronises: bool, time: u64) -> u64 {
        self.end_burst(time);
        let done = self.stores_done().max(if synchronises { self.own.bus_writes.all_free() } else { 0 });
        let mut now = time;
        self.wait(&mut now, done, Cause::Barrier);
        now - time
    }
}
