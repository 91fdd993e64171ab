//! Packs every pass, bus transaction and call into spans. The schema's `trace.sql` describes the form and unpacks it.

mod dictionary;

pub use dictionary::{TracedTransfer, character};

use super::calls::EndedCall;
use super::catalog::WhoId;
use super::insert::{Bulk, insert, row, sql};
use super::patterns::{PatternProfile, PlacedId};
use super::selection::Selection;
use anyhow::Result;
use dictionary::{DictionaryWriter, PackedPattern};
use pmusim_model::layout::{ChargeSum, steps};
use pmusim_model::{Cause, CostId};
use rusqlite::Connection;
use rustc_hash::FxHashMap;
use std::ops::Range;

/// A span takes no further pattern after this many cycles.
const SPAN_CYCLES: u64 = 4096;
/// The rows of `_numbers`, which bounds each list of a span and the cycles of a packed pattern's stall.
const NUMBERS: usize = 4096;
const MAX_CACHED_PASSES: usize = 200_000;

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

/// Its packed patterns, of which most passes have one.
#[derive(Clone)]
struct PackedPass {
    first: PackedPattern,
    rest: Range<u32>,
}

/// A placed pattern and a pass's extra charges. Nearly all are short, and cost no allocation or further cache miss.
#[derive(PartialEq, Eq, Hash)]
enum PassKey {
    Short(PlacedId, [u64; 3]),
    Long(PlacedId, Box<[ChargeSum]>),
}

impl PassKey {
    fn new(placed: PlacedId, extras: &[ChargeSum]) -> PassKey {
        if extras.len() > 6 || extras.iter().any(|extra| extra.amount > 0xffff) {
            return PassKey::Long(placed, extras.into());
        }
        let mut words = [0; 3];
        for (place, extra) in extras.iter().enumerate() {
            words[place / 2] |=
                (extra.amount << 16 | u64::from(extra.id.0) << 8 | u64::from(extra.index)) << (place % 2 * 32);
        }
        PassKey::Short(placed, words)
    }
}

struct OpenIdle {
    who: WhoId,
    cycles: Range<u64>,
    cause: Cause,
}

pub struct TraceWriter<'db> {
    db: &'db Connection,
    dictionary: DictionaryWriter<'db>,
    max_entries: usize,
    /// One for each core.
    spans: Vec<OpenSpan>,
    idle: Vec<Option<OpenIdle>>,
    /// Holds the later patterns of the passes that `plain_passes` and `other_passes` remember.
    later_patterns: Vec<PackedPattern>,
    /// By placed pattern.
    plain_passes: Vec<Option<PackedPass>>,
    /// By placed pattern and extra charges.
    other_passes: FxHashMap<PassKey, PackedPass>,
    long_calls: Bulk<'db>,
    last_long_call: u64,
    max_span: u64,
}

impl<'db> TraceWriter<'db> {
    pub fn new(
        db: &'db Connection,
        cores: usize,
        selection: Selection,
        bus_divider: u64,
        max_entries: usize,
    ) -> Result<Self> {
        insert(db, sql!("numbers"), row! { count: NUMBERS })?;
        Ok(TraceWriter {
            db,
            dictionary: DictionaryWriter::new(db, selection, bus_divider),
            max_entries,
            spans: (0..cores).map(|_| OpenSpan::default()).collect(),
            idle: (0..cores).map(|_| None).collect(),
            later_patterns: Vec::new(),
            plain_passes: Vec::new(),
            other_passes: FxHashMap::default(),
            long_calls: Bulk::new(db, sql!("long_calls")),
            last_long_call: 0,
            max_span: 0,
        })
    }

    /// Makes the core's span one that `who` can go on with at `cycle`.
    #[inline]
    fn reach(&mut self, core: usize, who: WhoId, cycle: u64) -> Result<()> {
        let span = &self.spans[core];
        if span.who != who
            || span.cycles.end != cycle
            || cycle - span.cycles.start >= SPAN_CYCLES
            || span.entries >= NUMBERS
        {
            self.close(core)?;
            (self.spans[core].who, self.spans[core].cycles) = (who, cycle..cycle);
        }
        Ok(())
    }

    #[inline]
    pub fn pass(
        &mut self,
        core: usize,
        who: WhoId,
        start: u64,
        profile: &PatternProfile,
        placed: PlacedId,
        extras: &[ChargeSum],
    ) -> Result<()> {
        let PackedPass { first: mut packed, mut rest } = match self.plain_passes.get(placed as usize) {
            Some(Some(pass)) if extras.is_empty() => pass.clone(),
            _ => self.look_up(profile, placed, extras)?,
        };
        let mut now = start;
        loop {
            self.reach(core, who, now)?;
            let span = &mut self.spans[core];
            now += u64::from(packed.cycles);
            span.patterns.push(packed.character);
            span.entries += 1;
            span.cycles.end = now;
            let Some(index) = rest.next() else { return Ok(()) };
            packed = self.later_patterns[index as usize];
        }
    }

    fn look_up(&mut self, profile: &PatternProfile, id: PlacedId, extras: &[ChargeSum]) -> Result<PackedPass> {
        let key = PassKey::new(id, extras);
        if let Some(pass) = self.other_passes.get(&key) {
            return Ok(pass.clone());
        }
        if self.other_passes.len() > MAX_CACHED_PASSES {
            self.forget_passes();
        }
        self.limit_dictionary()?;
        let (placed, first) = (profile.get(id), self.later_patterns.len());
        let charges = profile.charges(placed, extras);
        self.dictionary.pack(placed, &steps(&charges, placed.instructions), &mut self.later_patterns)?;
        let pass =
            PackedPass { first: self.later_patterns[first], rest: first as u32 + 1..self.later_patterns.len() as u32 };
        if extras.is_empty() {
            self.plain_passes.resize(self.plain_passes.len().max(id as usize + 1), None);
            self.plain_passes[id as usize] = Some(pass.clone());
        } else {
            self.other_passes.insert(key, pass.clone());
        }
        Ok(pass)
    }

    /// Must be called when the ids of placed patterns are reused.
    pub fn forget_passes(&mut self) {
        self.later_patterns.clear();
        self.plain_passes.clear();
        self.other_passes.clear();
    }

    #[inline]
    fn limit_dictionary(&mut self) -> Result<()> {
        if self.dictionary.entries() > self.max_entries {
            (0..self.spans.len()).try_for_each(|core| self.close(core))?;
            self.dictionary.next_edition();
            self.forget_passes();
        }
        Ok(())
    }

    /// Adds a transaction from cycle `start`, caused by the pass that begins at `now`.
    pub fn transfer(&mut self, core: usize, who: WhoId, now: u64, start: u64, transfer: TracedTransfer) -> Result<()> {
        self.limit_dictionary()?;
        self.reach(core, who, now)?;
        let span = &mut self.spans[core];
        let before = if span.transfers.is_empty() { span.cycles.start } else { span.last_transfer };
        span.transfers.extend(self.dictionary.transfer(transfer, start.wrapping_sub(before) as i64)?);
        span.entries += 1;
        span.last_transfer = start;
        let end = start + u64::from(transfer.cycles);
        let cycles = span.bus_cycles.get_or_insert(start..end);
        *cycles = cycles.start.min(start)..cycles.end.max(end);
        Ok(())
    }

    /// Adds a call that began on `core`.
    pub fn call(&mut self, core: usize, call: &EndedCall) -> Result<()> {
        self.limit_dictionary()?;
        let span = &mut self.spans[core];
        let is_inside = span.cycles.start <= call.start_cycle.0 && call.start_cycle.0 + call.cycles <= span.cycles.end;
        if is_inside
            && span.who == call.who
            && call.cycles == call.active_cycles
            && (1..NUMBERS).contains(&span.entries)
        {
            span.calls.push(self.dictionary.frame(call.function, call.depth)?);
            span.calls.push(character((call.start_cycle.0 - span.cycles.start) as usize));
            span.calls.push(character(call.cycles as usize));
            span.entries += 1;
            return Ok(());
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

    pub fn idle(&mut self, core: usize, who: WhoId, cycles: Range<u64>, cause: Cause) -> Result<()> {
        match &mut self.idle[core] {
            Some(idle) if (idle.who, idle.cause, idle.cycles.end) == (who, cause, cycles.start) => {
                idle.cycles.end = cycles.end;
            }
            _ => {
                self.end_idle(core)?;
                self.idle[core] = Some(OpenIdle { who, cycles, cause });
            }
        }
        Ok(())
    }

    fn end_idle(&mut self, core: usize) -> Result<()> {
        let Some(OpenIdle { who, cycles, cause }) = self.idle[core].take() else { return Ok(()) };
        let cause = CostId::from(cause).0;
        insert(self.db, sql!("idle"), row! { who, start_cycle: cycles.start, end_cycle: cycles.end, cause })
    }

    fn close(&mut self, core: usize) -> Result<()> {
        let span = &mut self.spans[core];
        if span.entries > 0 {
            let bus_cycles = span.bus_cycles.take().unwrap_or(span.cycles.clone());
            // The first instruction may share the last cycle of the span before.
            let start = (span.cycles.start as i64 - 1).min(bus_cycles.start as i64);
            self.max_span = self.max_span.max((span.cycles.end.max(bus_cycles.end) as i64 - start) as u64);
            let (lead, base) = (span.cycles.start as i64 - start, self.dictionary.base);
            let OpenSpan { who, ref transfers, ref calls, .. } = *span;
            insert(self.db, sql!("spans"), row! { start, lead, who, base, pieces: &span.patterns, transfers, calls })?;
            span.entries = 0;
            [&mut span.patterns, &mut span.transfers, &mut span.calls].into_iter().for_each(String::clear);
        }
        span.cycles.start = span.cycles.end;
        Ok(())
    }

    /// Returns `run.max_span`.
    pub fn finish(mut self) -> Result<u64> {
        for core in 0..self.spans.len() {
            self.close(core)?;
            self.end_idle(core)?;
        }
        self.dictionary.flush()?;
        self.long_calls.flush()?;
        Ok(self.max_span)
    }
}
