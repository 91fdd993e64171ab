//! Packs every run, bus transaction and call into spans. `schema/trace.sql` describes the form and unpacks it.

use super::catalog::WhoId;
use super::dictionary::{Dictionary, Piece, Transfer, character};
use super::insert::{Bulk, insert, int};
use super::layout::{Item, steps};
use super::sites::{SiteId, Sites};
use super::stack::Call;
use crate::counts::{Id, Selection};
use anyhow::Result;
use pmusim_model::Cause;
use rusqlite::Connection;
use rustc_hash::FxHashMap;
use std::ops::Range;

/// A span takes no further piece after this many cycles.
const SPAN_CYCLES: u64 = 4096;
/// The rows of `_numbers`, which bounds each list of a span and the cycles of a piece's stall.
const NUMBERS: usize = 4096;
const MAX_CACHED_RUNS: usize = 200_000;

#[derive(Default)]
struct Span {
    who: WhoId,
    /// From the first piece to the end of the last.
    cycles: Range<u64>,
    /// The same for the transfers, if there are any.
    bus_cycles: Option<Range<u64>>,
    last_transfer: u64,
    /// Pieces, transfers and calls together.
    items: usize,
    pieces: String,
    transfers: String,
    calls: String,
}

/// The pieces of a run.
#[derive(Clone)]
struct Run {
    first: Piece,
    rest: Range<u32>,
}

/// A site and a run's extra charges. Nearly all are short, and then cost no allocation or further cache miss.
#[derive(PartialEq, Eq, Hash)]
enum Key {
    Short(SiteId, [u64; 3]),
    Long(SiteId, Box<[Item]>),
}

impl Key {
    fn new(site: SiteId, extras: &[Item]) -> Key {
        if extras.len() > 6 || extras.iter().any(|item| item.amount > 0xffff) {
            return Key::Long(site, extras.into());
        }
        let mut words = [0; 3];
        for (place, item) in extras.iter().enumerate() {
            words[place / 2] |=
                (item.amount << 16 | u64::from(item.id.0) << 8 | u64::from(item.index)) << (place % 2 * 32);
        }
        Key::Short(site, words)
    }
}

struct Idle {
    who: WhoId,
    cycles: Range<u64>,
    cause: Cause,
}

pub struct Trace<'db> {
    db: &'db Connection,
    dictionary: Dictionary<'db>,
    max_entries: usize,
    /// One for each core.
    spans: Vec<Span>,
    idle: Vec<Option<Idle>>,
    /// Holds the later pieces of the runs that `plain_runs` and `other_runs` remember.
    pieces: Vec<Piece>,
    /// By site.
    plain_runs: Vec<Option<Run>>,
    /// By site and extra charges.
    other_runs: FxHashMap<Key, Run>,
    long_calls: Bulk<'db>,
    last_long_call: u64,
    max_span: u64,
}

impl<'db> Trace<'db> {
    pub fn new(
        db: &'db Connection,
        cores: usize,
        selection: Selection,
        bus_divider: u64,
        max_entries: usize,
    ) -> Result<Self> {
        let numbers = "WITH RECURSIVE up (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM up LIMIT ?)
                       INSERT INTO _numbers SELECT n FROM up";
        db.execute(numbers, [NUMBERS])?;
        Ok(Trace {
            db,
            dictionary: Dictionary::new(db, selection, bus_divider),
            max_entries,
            spans: (0..cores).map(|_| Span::default()).collect(),
            idle: (0..cores).map(|_| None).collect(),
            pieces: Vec::new(),
            plain_runs: Vec::new(),
            other_runs: FxHashMap::default(),
            long_calls: Bulk::new(db, "_long_calls"),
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
            || span.items >= NUMBERS
        {
            self.close(core)?;
            (self.spans[core].who, self.spans[core].cycles) = (who, cycle..cycle);
        }
        Ok(())
    }

    #[inline]
    pub fn run(
        &mut self,
        core: usize,
        who: WhoId,
        start: u64,
        sites: &Sites,
        site: SiteId,
        extras: &[Item],
    ) -> Result<()> {
        let Run { first: mut piece, mut rest } = match self.plain_runs.get(site as usize) {
            Some(Some(run)) if extras.is_empty() => run.clone(),
            _ => self.look_up(sites, site, extras)?,
        };
        let mut now = start;
        loop {
            self.reach(core, who, now)?;
            let span = &mut self.spans[core];
            now += u64::from(piece.cycles);
            span.pieces.push(piece.character);
            span.items += 1;
            span.cycles.end = now;
            let Some(index) = rest.next() else { return Ok(()) };
            piece = self.pieces[index as usize];
        }
    }

    fn look_up(&mut self, sites: &Sites, id: SiteId, extras: &[Item]) -> Result<Run> {
        let key = Key::new(id, extras);
        if let Some(run) = self.other_runs.get(&key) {
            return Ok(run.clone());
        }
        if self.other_runs.len() > MAX_CACHED_RUNS {
            self.forget_runs();
        }
        self.limit_dictionary()?;
        let (site, first) = (sites.get(id), self.pieces.len());
        self.dictionary.pieces(site, &steps(&sites.items(site, extras), site.instructions), &mut self.pieces)?;
        let run = Run { first: self.pieces[first], rest: first as u32 + 1..self.pieces.len() as u32 };
        if extras.is_empty() {
            self.plain_runs.resize(self.plain_runs.len().max(id as usize + 1), None);
            self.plain_runs[id as usize] = Some(run.clone());
        } else {
            self.other_runs.insert(key, run.clone());
        }
        Ok(run)
    }

    /// Must be called when site ids are reused.
    pub fn forget_runs(&mut self) {
        self.pieces.clear();
        self.plain_runs.clear();
        self.other_runs.clear();
    }

    #[inline]
    fn limit_dictionary(&mut self) -> Result<()> {
        if self.dictionary.entries() > self.max_entries {
            (0..self.spans.len()).try_for_each(|core| self.close(core))?;
            self.dictionary.next_edition();
            self.forget_runs();
        }
        Ok(())
    }

    /// Adds a transaction from cycle `start`, caused by the run that begins at `now`.
    pub fn transfer(&mut self, core: usize, who: WhoId, now: u64, start: u64, transfer: Transfer) -> Result<()> {
        self.limit_dictionary()?;
        self.reach(core, who, now)?;
        let span = &mut self.spans[core];
        let before = if span.transfers.is_empty() { span.cycles.start } else { span.last_transfer };
        span.transfers.extend(self.dictionary.transfer(transfer, start.wrapping_sub(before) as i64)?);
        span.items += 1;
        span.last_transfer = start;
        let end = start + u64::from(transfer.cycles);
        let cycles = span.bus_cycles.get_or_insert(start..end);
        *cycles = cycles.start.min(start)..cycles.end.max(end);
        Ok(())
    }

    /// Adds a call that began on `core`.
    pub fn call(&mut self, core: usize, call: &Call) -> Result<()> {
        self.limit_dictionary()?;
        let span = &mut self.spans[core];
        let is_inside = span.cycles.start <= call.start_cycle && call.start_cycle + call.cycles <= span.cycles.end;
        if is_inside && span.who == call.who && call.cycles == call.active_cycles && (1..NUMBERS).contains(&span.items)
        {
            span.calls.push(self.dictionary.frame(call.function, call.depth)?);
            span.calls.push(character((call.start_cycle - span.cycles.start) as usize));
            span.calls.push(character(call.cycles as usize));
            span.items += 1;
            return Ok(());
        }
        self.last_long_call += 1;
        let key = [int(u64::BITS - call.cycles.leading_zeros()), int(call.start_cycle), int(self.last_long_call)];
        let inactive = call.cycles.wrapping_sub(call.active_cycles);
        let rest = [int(call.who), int(call.cycles), int(inactive), int(call.depth), int(call.function)];
        self.long_calls.push(key.into_iter().chain(rest))
    }

    pub fn idle(&mut self, core: usize, who: WhoId, cycles: Range<u64>, cause: Cause) -> Result<()> {
        match &mut self.idle[core] {
            Some(idle) if (idle.who, idle.cause, idle.cycles.end) == (who, cause, cycles.start) => {
                idle.cycles.end = cycles.end;
            }
            _ => {
                self.end_idle(core)?;
                self.idle[core] = Some(Idle { who, cycles, cause });
            }
        }
        Ok(())
    }

    fn end_idle(&mut self, core: usize) -> Result<()> {
        let Some(Idle { who, cycles, cause }) = self.idle[core].take() else { return Ok(()) };
        let row = (who, cycles.start as i64, cycles.end as i64, Id::from(cause).0);
        insert(self.db, "INSERT INTO _idle VALUES (?, ?, ?, ?)", row)
    }

    fn close(&mut self, core: usize) -> Result<()> {
        let span = &mut self.spans[core];
        if span.items > 0 {
            let bus_cycles = span.bus_cycles.take().unwrap_or(span.cycles.clone());
            // The first instruction may share the last cycle of the span before.
            let start = (span.cycles.start as i64 - 1).min(bus_cycles.start as i64);
            self.max_span = self.max_span.max((span.cycles.end.max(bus_cycles.end) as i64 - start) as u64);
            let (lead, base) = (span.cycles.start as i64 - start, self.dictionary.base);
            let row = (start, lead, span.who, base, &span.pieces, &span.transfers, &span.calls);
            insert(self.db, "INSERT INTO _spans VALUES (?, ?, ?, ?, ?, ?, ?)", row)?;
            span.items = 0;
            [&mut span.pieces, &mut span.transfers, &mut span.calls].into_iter().for_each(String::clear);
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
