//! How lines move between the data caches, L2 and memory. L2 is a victim cache for data: a line from memory goes
//! to L1 alone, enters L2 when evicted, and leaves it again on a hit. The snoop control unit keeps MOESI states.

use super::{LINE_BYTES, Port, Side};
use crate::record::BusKind;
use crate::{Cause, Event};
use serde::{Deserialize, Serialize};

/// What a line from another core adds to a hit in L1.
const SNOOP_CYCLES: u64 = 41;
/// The cycles for which a line occupies the L2 RAMs, which all cores share.
const L2_BUSY_CYCLES: u64 = 4;
/// The least time between one core's linefills on demand, and between those of its prefetcher.
const DEMAND_INTERVAL: u64 = 9;
const PREFETCH_INTERVAL: u64 = 13;
/// The least time between two fills in a row of one set, since the second must wait for the first's eviction.
const SAME_SET_INTERVAL: u64 = 38;

/// The state of a line in a data cache.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Line {
    /// When its fill ends.
    pub ready: u64,
    /// What a load that waits for the fill is waiting for.
    pub source: Cause,
    /// No other data cache holds it.
    pub unique: bool,
    /// It is newer than memory, and this cache must see to that.
    pub dirty: bool,
    /// This core has changed it since its fill.
    pub written: bool,
    /// The prefetcher brought it, and nothing has used it yet.
    pub prefetched: bool,
}

impl Default for Line {
    fn default() -> Line {
        Line { ready: 0, source: Cause::LoadL2, unique: false, dirty: false, written: false, prefetched: false }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Intent {
    Load,
    Store,
    Walk,
    Hint { unique: bool },
    Stream { unique: bool },
}

/// When a core's next linefills may start and end.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Pace {
    next_demand: u64,
    next_prefetch: u64,
    last_set: usize,
    set_free: u64,
}

impl Pace {
    fn start(&mut self, time: u64, prefetched: bool) -> u64 {
        let (next, interval) = if prefetched {
            (&mut self.next_prefetch, PREFETCH_INTERVAL)
        } else {
            (&mut self.next_demand, DEMAND_INTERVAL)
        };
        let start = time.max(*next);
        *next = start + interval;
        start
    }

    fn finish(&mut self, time: u64, set: usize) -> u64 {
        let end = if std::mem::replace(&mut self.last_set, set) == set { time.max(self.set_free) } else { time };
        self.set_free = end + SAME_SET_INTERVAL;
        end
    }
}

impl Port<'_> {
    /// Brings an absent line into L1.
    pub(super) fn fill(&mut self, line: u64, time: u64, intent: Intent) -> Line {
        let (kind, unique) = match intent {
            Intent::Walk => (BusKind::TableWalk, false),
            Intent::Load | Intent::Store => {
                self.ledger.count(Event::L1D_CACHE_REFILL);
                (BusKind::Linefill, intent == Intent::Store)
            }
            Intent::Hint { unique } | Intent::Stream { unique } => {
                self.ledger.count(Event::PREFETCH_LINEFILL);
                (BusKind::Prefetch, unique)
            }
        };
        let prefetched = matches!(intent, Intent::Stream { .. });
        let buffer = self.own.fill_buffers.claim(time);
        let start = self.own.pace.start(buffer.time, prefetched);
        let mut state = Line { prefetched, ..self.obtain(line, start, unique, kind) };
        state.ready = self.own.pace.finish(state.ready, self.own.l1d.set_of(line));
        let evicted = self.own.l1d.insert(line, state).map_or(start, |(victim, old)| self.evict(victim, old, start));
        self.own.fill_buffers.hold(buffer, state.ready.max(evicted));
        state
    }

    fn obtain(&mut self, line: u64, time: u64, unique: bool, kind: BusKind) -> Line {
        let answered = self.look_in_l2(time);
        let in_l2 = self.shared.l2.remove(line);
        let in_others = self.snoop(line, unique, time);
        let (ready, source) = match (in_l2, in_others) {
            (Some(_), _) => self.shared.arrival_in_l2(line, answered),
            (None, Some(_)) => (self.take_from_other_core(time), Cause::LoadSnoop),
            (None, None) => (self.read_line(kind, line, answered), Cause::LoadDram),
        };
        let dirty = in_l2 == Some(true) || in_others == Some(true);
        Line { ready, source, unique: unique || in_others.is_none(), dirty, written: false, prefetched: false }
    }

    /// When L2 answers a request made at `time`.
    pub(super) fn look_in_l2(&mut self, time: u64) -> u64 {
        self.count_l2(Event::L2D_CACHE);
        self.shared.l2_rams.book(time, L2_BUSY_CYCLES) + self.shared.l2_cycles
    }

    fn count_l2(&mut self, event: Event) {
        if self.shared.l2.is_fitted() {
            self.ledger.count(event);
        }
    }

    /// If other cores hold a line, says whether they hand over the duty to write it back.
    pub(super) fn snoop(&mut self, line: u64, invalidate: bool, time: u64) -> Option<bool> {
        let (mut found, mut moves) = (None, false);
        for other in self.others.iter_mut().flat_map(|cores| cores.iter_mut()) {
            let Some(state) = other.l1d.get(line) else { continue };
            moves |= invalidate || state.unique && state.written;
            state.unique = false;
            found = Some(found == Some(true) || (invalidate && state.dirty));
            if invalidate {
                other.l1d.remove(line);
            }
            other.filters[Side::Data as usize].forget_line(line);
        }
        if moves {
            self.shared.contention.note_move(line, time);
        }
        found
    }

    pub(super) fn is_in_other_core(&mut self, line: u64) -> bool {
        self.others.iter_mut().flat_map(|cores| cores.iter_mut()).any(|other| other.l1d.get(line).is_some())
    }

    pub(super) fn take_from_other_core(&mut self, time: u64) -> u64 {
        self.count_l2(Event::L2D_CACHE_REFILL);
        self.ledger.count(Event::EXT_SNOOP);
        time + SNOOP_CYCLES
    }

    /// Removes every other copy of a line that this core is about to write, and returns when that is done.
    pub(super) fn make_unique(&mut self, line: u64, time: u64) -> u64 {
        self.shared.l2.remove(line);
        time + if self.snoop(line, true, time).is_some() { SNOOP_CYCLES } else { self.shared.l2_cycles }
    }

    pub(super) fn read_line(&mut self, kind: BusKind, line: u64, time: u64) -> u64 {
        self.count_l2(Event::L2D_CACHE_REFILL);
        self.read_bus(kind, line * LINE_BYTES, LINE_BYTES as u8, time)
    }

    pub(super) fn read_uncached(&mut self, kind: BusKind, address: u64, bytes: u8, time: u64) -> u64 {
        self.ledger.count(Event::EXT_MEM_REQ_NC);
        self.read_bus(kind, address, bytes, time + self.shared.l2_cycles)
    }

    fn read_bus(&mut self, kind: BusKind, address: u64, bytes: u8, time: u64) -> u64 {
        let ready = self.shared.dram.read(address, bytes, time);
        self.ledger.transaction(kind, address, bytes, time..ready);
        ready
    }

    /// Posts a write, and returns when the bus takes it.
    pub(super) fn write_bus(&mut self, kind: BusKind, address: u64, bytes: u8, time: u64) -> u64 {
        let buffer = self.own.bus_writes.claim(time);
        let done = self.shared.dram.write(bytes, buffer.time);
        self.own.bus_writes.hold(buffer, done);
        self.ledger.transaction(kind, address, bytes, buffer.time..done);
        buffer.time
    }

    /// Sends a line that has left L1 to L2, and returns when it is out of the way.
    pub(super) fn evict(&mut self, line: u64, state: Line, time: u64) -> u64 {
        self.own.filters[Side::Data as usize].forget_line(line);
        // With no L2 to take it, a clean line is simply dropped.
        if state.dirty || self.shared.l2.is_fitted() {
            self.ledger.count(Event::L1D_CACHE_WB);
        }
        self.count_l2(Event::L2D_CACHE);
        self.put_in_l2(line, state.dirty, time)
    }

    /// Returns when there is room.
    pub(super) fn put_in_l2(&mut self, line: u64, dirty: bool, time: u64) -> u64 {
        self.shared.l2.insert(line, dirty).map_or(time, |victim| self.write_back(victim, time))
    }

    pub(super) fn write_back(&mut self, line: u64, time: u64) -> u64 {
        self.count_l2(Event::L2D_CACHE_WB);
        self.write_bus(BusKind::WriteBack, line * LINE_BYTES, LINE_BYTES as u8, time)
    }
}
