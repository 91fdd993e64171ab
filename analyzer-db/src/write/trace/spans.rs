//! Packs legs, bus transactions and calls into spans.

use super::dictionary::{DictionaryWriter, PackedPattern, TracedTransfer};
use super::text::{Character, Text};
use crate::write::calls::EndedCall;
use crate::write::catalog::WhoId;
use crate::write::insert::{Bulk, insert, row, sql};
use crate::write::selection::Selection;
use crate::write::store::Store;
use pmusim_model::{Cause, CostId};
use std::ops::Range;

/// A span takes no further pattern after this many cycles.
const SPAN_CYCLES: u64 = 4096;
/// The rows of `_numbers`, which bounds each list of a span and the cycles of a packed pattern's stall.
pub const NUMBERS: usize = 4096;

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
    patterns: Text,
    transfers: Text,
    calls: Text,
}

struct OpenIdle {
    who: WhoId,
    cycles: Range<u64>,
    cause: Cause,
}

pub struct SpanWriter {
    pub dictionary: DictionaryWriter,
    max_entries: usize,
    /// The core whose legs come next, and its span. The others' wait in `spans`.
    core: usize,
    span: OpenSpan,
    spans: Vec<OpenSpan>,
    /// Whose they are and where they start, if that span cannot take them.
    elsewhere: Option<(WhoId, u64)>,
    idle: Vec<Option<OpenIdle>>,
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
            core: 0,
            span: OpenSpan::default(),
            elsewhere: None,
            span_rows: Bulk::new(store, sql!("spans")),
            idle_rows: Bulk::new(store, sql!("idle")),
            long_calls: Bulk::new(store, sql!("long_calls")),
            last_long_call: 0,
            max_span: 0,
        }
    }

    #[inline(always)]
    pub fn edition(&self) -> u32 {
        self.dictionary.edition
    }

    pub fn who(&self) -> WhoId {
        self.elsewhere.map_or(self.span.who, |(who, _)| who)
    }

    /// The next legs are of this `who`, from `cycle` on.
    #[inline]
    pub fn resume(&mut self, core: usize, who: WhoId, cycle: u64) {
        if core != self.core {
            std::mem::swap(&mut self.span, &mut self.spans[self.core]);
            std::mem::swap(&mut self.span, &mut self.spans[core]);
            self.core = core;
        }
        self.elsewhere = Some((who, cycle)).filter(|&start| start != (self.span.who, self.span.cycles.end));
    }

    /// Makes the span one that can take another entry.
    #[inline(always)]
    fn make_room(&mut self) {
        let OpenSpan { ref cycles, entries, .. } = self.span;
        if self.elsewhere.is_some() | (cycles.end - cycles.start >= SPAN_CYCLES) | (entries >= NUMBERS) {
            self.start_span();
        }
    }

    #[inline(never)]
    fn start_span(&mut self) {
        self.close(self.core);
        if let Some((who, cycle)) = self.elsewhere.take() {
            (self.span.who, self.span.cycles) = (who, cycle..cycle);
        }
    }

    #[inline(always)]
    pub fn add(&mut self, PackedPattern { character, cycles }: PackedPattern) {
        self.make_room();
        self.span.patterns.push(character);
        self.span.entries += 1;
        self.span.cycles.end += u64::from(cycles);
    }

    /// Adds what each item stands for. Returns the first that stands for nothing, or needs another span. The span has just
    /// taken a pattern.
    #[inline(always)]
    pub fn add_while<T: Copy>(
        &mut self,
        items: &mut impl Iterator<Item = T>,
        packed: impl Fn(T) -> Option<PackedPattern>,
    ) -> Option<T> {
        let span = &mut self.span;
        let (mut end, mut entries, last_cycle) = (span.cycles.end, span.entries, span.cycles.start + SPAN_CYCLES);
        let left = items.find(|&item| {
            let Some(PackedPattern { character, cycles }) =
                packed(item).filter(|_| (end < last_cycle) & (entries < NUMBERS))
            else {
                return true;
            };
            span.patterns.push(character);
            (end, entries) = (end + u64::from(cycles), entries + 1);
            false
        });
        (span.cycles.end, span.entries) = (end, entries);
        left
    }

    #[inline(always)]
    pub fn limit_dictionary(&mut self) {
        if self.dictionary.entries > self.max_entries {
            self.start_edition();
        }
    }

    #[cold]
    fn start_edition(&mut self) {
        (0..self.spans.len()).for_each(|core| self.close(core));
        self.dictionary.next_edition();
    }

    /// Adds a transaction that the next leg has caused.
    pub fn transfer(&mut self, transfer: TracedTransfer) {
        let start = transfer.transaction.start_cycle.0;
        self.limit_dictionary();
        self.make_room();
        let span = &mut self.span;
        let before = if span.transfers.is_empty() { span.cycles.start } else { span.last_transfer };
        let characters = self.dictionary.transfer(transfer, start.wrapping_sub(before) as i64);
        characters.into_iter().for_each(|character| span.transfers.push(character));
        span.entries += 1;
        span.last_transfer = start;
        let end = start + u64::from(transfer.transaction.cycles);
        let cycles = span.bus_cycles.get_or_insert(start..end);
        *cycles = cycles.start.min(start)..cycles.end.max(end);
    }

    /// Adds a call that began on `core`.
    pub fn call(&mut self, core: usize, call: &EndedCall) {
        self.limit_dictionary();
        let span = if core == self.core { &mut self.span } else { &mut self.spans[core] };
        let is_inside = span.cycles.start <= call.start_cycle.0 && call.start_cycle.0 + call.cycles <= span.cycles.end;
        if is_inside
            && span.who == call.who
            && call.cycles == call.active_cycles
            && (1..NUMBERS).contains(&span.entries)
        {
            span.calls.push(self.dictionary.frame(call.function, call.depth));
            span.calls.push(Character::of((call.start_cycle.0 - span.cycles.start) as usize));
            span.calls.push(Character::of(call.cycles as usize));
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
        let span = if core == self.core { &mut self.span } else { &mut self.spans[core] };
        if span.entries > 0 {
            let bus_cycles = span.bus_cycles.take().unwrap_or(span.cycles.clone());
            // The first instruction may share the last cycle of the span before.
            let start = (span.cycles.start as i64 - 1).min(bus_cycles.start as i64);
            self.max_span = self.max_span.max((span.cycles.end.max(bus_cycles.end) as i64 - start) as u64);
            let (lead, base) = (span.cycles.start as i64 - start, self.dictionary.base());
            let OpenSpan { who, ref transfers, ref calls, .. } = *span;
            self.span_rows.push(row! { start, lead, who, base, pieces: &span.patterns, transfers, calls });
            span.entries = 0;
            [&mut span.patterns, &mut span.transfers, &mut span.calls].into_iter().for_each(Text::clear);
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
