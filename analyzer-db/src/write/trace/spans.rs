//! Packs legs, bus transactions and calls into spans.

use super::dictionary::{DictionaryWriter, PackedPattern, TracedPattern, TracedTransfer, character};
use crate::write::calls::EndedCall;
use crate::write::catalog::WhoId;
use crate::write::insert::{Bulk, insert, row, sql};
use crate::write::selection::Selection;
use crate::write::store::Store;
use pmusim_model::layout::{ChargeSum, normalise, steps};
use pmusim_model::{Cause, CostId};
use rustc_hash::FxHashMap;
use std::ops::Range;

/// A span takes no further pattern after this many cycles.
const SPAN_CYCLES: u64 = 4096;
/// The rows of `_numbers`, which bounds each list of a span and the cycles of a packed pattern's stall.
const NUMBERS: usize = 4096;
const MAX_CACHED_LEGS: usize = 200_000;

#[derive(Default)]
struct OpenSpan {
    who: WhoId,
    /// From the first pattern to the end of the last.
    cycles: Range<u64>,
    /// The same for the transfers, if there are any.
    bus_cycles: Option<Range<u64>>,
    last_transfer: u64,
    /// Patterns, transfers and calls together.
    entries: usize,
    patterns: String,
    transfers: String,
    calls: String,
}

/// Its packed patterns, of which most legs have one.
#[derive(Clone)]
struct PackedLeg {
    first: PackedPattern,
    rest: Range<u32>,
}

/// A pattern and a leg's extras. Nearly all are short, and cost no allocation or further cache miss.
#[derive(PartialEq, Eq, Hash)]
enum LegKey {
    Short(u32, [u64; 3]),
    Long(u32, Box<[ChargeSum]>),
}

impl LegKey {
    fn new(pattern: u32, extras: &[ChargeSum]) -> LegKey {
        if extras.len() > 6 || extras.iter().any(|extra| extra.amount > 0xffff) {
            return LegKey::Long(pattern, extras.into());
        }
        let mut words = [0; 3];
        for (place, extra) in extras.iter().enumerate() {
            words[place / 2] |=
                (extra.amount << 16 | u64::from(extra.id.0) << 8 | u64::from(extra.index)) << (place % 2 * 32);
        }
        LegKey::Short(pattern, words)
    }
}

struct OpenIdle {
    who: WhoId,
    cycles: Range<u64>,
    cause: Cause,
}

pub struct SpanWriter {
    dictionary: DictionaryWriter,
    max_entries: usize,
    /// One for each core.
    spans: Vec<OpenSpan>,
    idle: Vec<Option<OpenIdle>>,
    /// By number.
    patterns: Vec<TracedPattern>,
    plain_legs: Vec<Option<PackedLeg>>,
    /// By pattern and extras.
    other_legs: FxHashMap<LegKey, PackedLeg>,
    /// Holds the later packed patterns of the legs that those two remember.
    later_patterns: Vec<PackedPattern>,
    span_rows: Bulk,
    idle_rows: Bulk,
    long_calls: Bulk,
    last_long_call: u64,
    max_span: u64,
}

impl SpanWriter {
    pub fn new(store: &Store, cores: usize, selection: Selection, bus_divider: u64, max_entries: usize) -> SpanWriter {
        insert(store, sql!("numbers"), row! { count: NUMBERS });
        SpanWriter {
            dictionary: DictionaryWriter::new(store, selection, bus_divider),
            max_entries,
            spans: (0..cores).map(|_| OpenSpan::default()).collect(),
            idle: (0..cores).map(|_| None).collect(),
            patterns: Vec::new(),
            plain_legs: Vec::new(),
            other_legs: FxHashMap::default(),
            later_patterns: Vec::new(),
            span_rows: Bulk::new(store, sql!("spans")),
            idle_rows: Bulk::new(store, sql!("idle")),
            long_calls: Bulk::new(store, sql!("long_calls")),
            last_long_call: 0,
            max_span: 0,
        }
    }

    /// It gets the next number.
    pub fn define(&mut self, pattern: TracedPattern) {
        self.patterns.push(pattern);
    }

    pub fn forget_patterns(&mut self) {
        self.patterns.clear();
        self.forget_legs();
    }

    /// Makes the core's span one that `who` can go on with at `cycle`.
    #[inline]
    fn reach(&mut self, core: usize, who: WhoId, cycle: u64) {
        let span = &self.spans[core];
        if span.who != who
            || span.cycles.end != cycle
            || cycle - span.cycles.start >= SPAN_CYCLES
            || span.entries >= NUMBERS
        {
            self.close(core);
            (self.spans[core].who, self.spans[core].cycles) = (who, cycle..cycle);
        }
    }

    /// Returns the cycle after it.
    #[inline]
    pub fn leg(&mut self, core: usize, who: WhoId, start: u64, pattern: u32, extras: &[ChargeSum]) -> u64 {
        let PackedLeg { first: mut packed, mut rest } = match self.plain_legs.get(pattern as usize) {
            Some(Some(leg)) if extras.is_empty() => leg.clone(),
            _ => self.look_up(pattern, extras),
        };
        let mut now = start;
        loop {
            self.reach(core, who, now);
            let span = &mut self.spans[core];
            now += u64::from(packed.cycles);
            span.patterns.push(packed.character);
            span.entries += 1;
            span.cycles.end = now;
            let Some(index) = rest.next() else { return now };
            packed = self.later_patterns[index as usize];
        }
    }

    fn look_up(&mut self, number: u32, extras: &[ChargeSum]) -> PackedLeg {
        let key = LegKey::new(number, extras);
        if let Some(leg) = self.other_legs.get(&key) {
            return leg.clone();
        }
        if self.other_legs.len() > MAX_CACHED_LEGS {
            self.forget_legs();
        }
        self.limit_dictionary();
        let (pattern, first) = (&self.patterns[number as usize], self.later_patterns.len());
        let mut charges =
            Vec::from_iter(pattern.charges.iter().map(|&charge| charge.into()).chain(extras.iter().copied()));
        normalise(&mut charges);
        self.dictionary.pack(pattern, &steps(&charges, pattern.instructions), &mut self.later_patterns);
        let leg =
            PackedLeg { first: self.later_patterns[first], rest: first as u32 + 1..self.later_patterns.len() as u32 };
        if extras.is_empty() {
            self.plain_legs.resize(self.plain_legs.len().max(number as usize + 1), None);
            self.plain_legs[number as usize] = Some(leg.clone());
        } else {
            self.other_legs.insert(key, leg.clone());
        }
        leg
    }

    fn forget_legs(&mut self) {
        self.later_patterns.clear();
        self.plain_legs.clear();
        self.other_legs.clear();
    }

    #[inline]
    fn limit_dictionary(&mut self) {
        if self.dictionary.entries() > self.max_entries {
            (0..self.spans.len()).for_each(|core| self.close(core));
            self.dictionary.next_edition();
            self.forget_legs();
        }
    }

    /// Adds a transaction that the leg which begins at `now` has caused.
    pub fn transfer(&mut self, core: usize, who: WhoId, now: u64, transfer: TracedTransfer) {
        let start = transfer.transaction.start_cycle.0;
        self.limit_dictionary();
        self.reach(core, who, now);
        let span = &mut self.spans[core];
        let before = if span.transfers.is_empty() { span.cycles.start } else { span.last_transfer };
        span.transfers.extend(self.dictionary.transfer(transfer, start.wrapping_sub(before) as i64));
        span.entries += 1;
        span.last_transfer = start;
        let end = start + u64::from(transfer.transaction.cycles);
        let cycles = span.bus_cycles.get_or_insert(start..end);
        *cycles = cycles.start.min(start)..cycles.end.max(end);
    }

    /// Adds a call that began on `core`.
    pub fn call(&mut self, core: usize, call: &EndedCall) {
        self.limit_dictionary();
        let span = &mut self.spans[core];
        let is_inside = span.cycles.start <= call.start_cycle.0 && call.start_cycle.0 + call.cycles <= span.cycles.end;
        if is_inside
            && span.who == call.who
            && call.cycles == call.active_cycles
            && (1..NUMBERS).contains(&span.entries)
        {
            span.calls.push(self.dictionary.frame(call.function, call.depth));
            span.calls.push(character((call.start_cycle.0 - span.cycles.start) as usize));
            span.calls.push(character(call.cycles as usize));
            span.entries += 1;
            return;
        }
        self.last_long_call += 1;
        self.long_calls.push(row! {
            level: u64::BITS - call.cycles.leading_zeros(),
            start: call.start_cycle,
            id: self.last_long_call,
            who: call.who,
            cycles: call.cycles,
            inactive: call.cycles.wrapping_sub(call.active_cycles),
            depth: call.depth,
            function: call.function,
        })
    }

    pub fn idle(&mut self, core: usize, who: WhoId, cycles: Range<u64>, cause: Cause) {
        match &mut self.idle[core] {
            Some(idle) if (idle.who, idle.cause, idle.cycles.end) == (who, cause, cycles.start) => {
                idle.cycles.end = cycles.end;
            }
            _ => {
                self.end_idle(core);
                self.idle[core] = Some(OpenIdle { who, cycles, cause });
            }
        }
    }

    fn end_idle(&mut self, core: usize) {
        let Some(OpenIdle { who, cycles, cause }) = self.idle[core].take() else { return };
        let cause = CostId::from(cause).0;
        self.idle_rows.push(row! { who, start_cycle: cycles.start, end_cycle: cycles.end, cause })
    }

    fn close(&mut self, core: usize) {
        let span = &mut self.spans[core];
        if span.entries > 0 {
            let bus_cycles = span.bus_cycles.take().unwrap_or(span.cycles.clone());
            // The first instruction may share the last cycle of the span before.
            let start = (span.cycles.start as i64 - 1).min(bus_cycles.start as i64);
            self.max_span = self.max_span.max((span.cycles.end.max(bus_cycles.end) as i64 - start) as u64);
            let (lead, base) = (span.cycles.start as i64 - start, self.dictionary.base);
            let OpenSpan { who, ref transfers, ref calls, .. } = *span;
            self.span_rows.push(row! { start, lead, who, base, pieces: &span.patterns, transfers, calls });
            span.entries = 0;
            [&mut span.patterns, &mut span.transfers, &mut span.calls].into_iter().for_each(String::clear);
        }
        span.cycles.start = span.cycles.end;
    }

    /// Returns `run.max_span`.
    pub fn finish(mut self) -> u64 {
        for core in 0..self.spans.len() {
            self.close(core);
            self.end_idle(core);
        }
        self.max_span
    }
}
