//! Reads the trace's tables.

use super::dictionary::{Dictionary, Lookup, Piece, Transfer};
use super::{Function, Who};
use crate::counts::{BusClock, BusMeasure, Counts, Id, json_numbers};
use crate::database::each;
use crate::period::Period;
use crate::schema::TRANSFER_PLACES;
use anyhow::{Context, Result};
use pmusim_model::{Cause, Event};
use rusqlite::Connection;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

/// What is worth keeping from one question to the next.
pub struct Reader {
    pub extent: Range<u64>,
    pub max_span: u64,
    /// By core, in order.
    pub periods: BTreeMap<u8, Vec<Period>>,
    /// By id.
    pub whos: Vec<Who>,
    pub functions: Vec<Arc<Function>>,
    pub dictionary: Dictionary,
}

pub struct CallRow {
    pub who: usize,
    pub cycles: Range<u64>,
    pub active_cycles: u64,
    pub depth: u32,
    pub function: usize,
}

pub fn is_chosen(chosen: &[bool], who: usize) -> bool {
    chosen.get(who) == Some(&true)
}

impl Reader {
    pub fn new(db: &Connection) -> Result<Reader> {
        let sql = "SELECT start_cycle, end_cycle, max_span, max(bus_divider, 1),
                   (SELECT recorded FROM events WHERE name = 'BUS_CYCLES') FROM run";
        let (start, end, max_span, divider, has_bus_cycles): (_, _, _, _, bool) =
            db.query_row(sql, [], |row| row.try_into())?;
        let mut whos = db.prepare("SELECT core, el, pid FROM _who ORDER BY id")?;
        let whos = whos.query_map([], |row| Ok(Who { core: row.get(0)?, el: row.get(1)?, pid: row.get(2)? }))?;
        let mut functions = db.prepare("SELECT module, function FROM _named_functions ORDER BY id")?;
        let functions =
            functions.query_map([], |row| Ok(Arc::new(Function { module: row.get(0)?, name: row.get(1)? })))?;
        let mut periods: BTreeMap<u8, Vec<Period>> = BTreeMap::new();
        each(db, "SELECT core, start_cycle, end_cycle, cycles FROM _periods ORDER BY rowid", &[], &mut |row| {
            let period = Period { cycles: row.get(1)?..row.get(2)?, recorded: row.get(3)? };
            periods.entry(row.get(0)?).or_default().push(period);
            Ok(())
        })?;
        Ok(Reader {
            extent: start..end,
            max_span,
            periods,
            whos: whos.collect::<Result<_, _>>()?,
            functions: functions.collect::<Result<_, _>>()?,
            dictionary: Dictionary::new(read_ids(db)?, has_bus_cycles.then_some(BusClock { divider })),
        })
    }

    pub fn function(&self, id: usize) -> Result<Arc<Function>> {
        self.functions.get(id).cloned().context("the database is damaged: its trace names a function that it lacks")
    }

    /// Cuts `cycles` into as few parts as can each be read from one of `levels`, or with no level, from spans.
    pub fn cover(&self, cycles: &Range<u64>, levels: &[u32]) -> Vec<(Option<u32>, Range<u64>)> {
        let Some((&level, finer)) = levels.split_last() else {
            return Vec::from_iter((!cycles.is_empty()).then(|| (None, cycles.clone())));
        };
        let middle = cycles.start.next_multiple_of(1 << level)..cycles.end >> level << level;
        if middle.is_empty() || 1 << level > self.extent.end {
            return self.cover(cycles, finer);
        }
        let (before, after) = (cycles.start..middle.start, middle.end..cycles.end);
        [self.cover(&before, finer), vec![(Some(level), middle)], self.cover(&after, finer)].concat()
    }

    /// Decodes a `counts` column.
    pub fn counts(&self, text: &str) -> Counts {
        let mut counts = Counts::default();
        for number in json_numbers(text) {
            self.dictionary.id(number as u8).into_iter().for_each(|id| counts.add(id, number >> 8));
        }
        counts
    }

    /// Visits each row's who, function (or 0), first cycle and counts.
    pub fn summaries(
        &self,
        db: &Connection,
        level: u32,
        by_function: bool,
        cycles: &Range<u64>,
        chosen: &[bool],
        mut visit: impl FnMut(usize, usize, u64, &Counts),
    ) -> Result<()> {
        let mut statement = db.prepare_cached(
            "SELECT who, coalesce(function, 0), start, counts FROM _summaries
             WHERE (function IS NULL) = ? AND level = ? AND start >= ? AND start < ?",
        )?;
        let mut rows = statement.query((!by_function, level, cycles.start, cycles.end))?;
        while let Some(row) = rows.next()? {
            if is_chosen(chosen, row.get(0)?) {
                visit(row.get(0)?, row.get(1)?, row.get(2)?, &self.counts(row.get_ref(3)?.as_str()?));
            }
        }
        Ok(())
    }

    /// Visits each span that may have something in `cycles`.
    pub fn spans(
        &mut self,
        db: &Connection,
        cycles: &Range<u64>,
        chosen: &[bool],
        mut visit: impl FnMut(&Span, &mut Lookup) -> Result<()>,
    ) -> Result<()> {
        let mut statement = db.prepare_cached(
            "SELECT who, start + lead, base, pieces, transfers, calls FROM _spans WHERE start >= ?1 - ?2 AND start < ?3",
        )?;
        let mut rows = statement.query((cycles.start, self.max_span, cycles.end))?;
        while let Some(row) = rows.next()? {
            if is_chosen(chosen, row.get(0)?) {
                let text = |column: usize| anyhow::Ok(row.get_ref(column)?.as_str()?);
                let (who, origin) = (row.get(0)?, row.get(1)?);
                let span = Span { who, origin, pieces: text(3)?, transfers: text(4)?, calls: text(5)? };
                visit(&span, &mut self.dictionary.edition(db, row.get(2)?))?;
            }
        }
        Ok(())
    }

    pub fn idle(
        &self,
        db: &Connection,
        cycles: &Range<u64>,
        chosen: &[bool],
        mut visit: impl FnMut(usize, Id, Range<u64>),
    ) -> Result<()> {
        let sql = "SELECT who, cause, start_cycle, end_cycle FROM _idle WHERE end_cycle > ? AND start_cycle < ?";
        let mut statement = db.prepare_cached(sql)?;
        for row in statement.query_map((cycles.start, cycles.end), |row| row.try_into())? {
            let (who, cause, start, end) = row?;
            if let Some(cause) = self.dictionary.id(cause).filter(|_| is_chosen(chosen, who)) {
                visit(who, cause, start..end);
            }
        }
        Ok(())
    }

    pub fn long_calls(
        &self,
        db: &Connection,
        cycles: &Range<u64>,
        lengths: Range<u64>,
        chosen: &[bool],
    ) -> Result<Vec<CallRow>> {
        let mut statement = db.prepare_cached(
            "SELECT who, start, cycles, cycles - inactive, depth, function
             FROM _numbers CROSS JOIN _long_calls ON level = n
             WHERE n < ?5 AND 1 << n > ?3 AND start BETWEEN ?1 - (1 << n) AND ?2 - 1
               AND start + cycles > ?1 AND cycles >= ?3 AND cycles < ?4",
        )?;
        let mut calls = Vec::new();
        let [shortest, too_long] = [lengths.start, lengths.end].map(|length| length.min(i64::MAX as u64));
        let levels = (too_long.max(1).ilog2() + 2).min(63);
        for row in statement.query_map((cycles.start, cycles.end, shortest, too_long, levels), |row| row.try_into())? {
            let (who, start, length, active_cycles, depth, function): (_, u64, u64, _, _, _) = row?;
            if is_chosen(chosen, who) {
                calls.push(CallRow { who, cycles: start..start + length, active_cycles, depth, function });
            }
        }
        Ok(calls)
    }
}

/// This version's id for each of the database's, matched by name.
fn read_ids(db: &Connection) -> Result<Vec<Option<Id>>> {
    let causes = Cause::ALL.iter().map(|&cause| (cause.name(), Id::from(cause)));
    let events = Event::ALL.iter().map(|&event| (event.name(), Id::from(event)));
    let ours: Vec<_> =
        causes.chain(events).chain(BusMeasure::ALL.map(|measure| (measure.name(), measure.into()))).collect();
    let mut ids = vec![None; 256];
    let sql =
        "SELECT id, name FROM _causes UNION ALL SELECT id, name FROM _events UNION ALL SELECT * FROM _bus_measures";
    for row in db.prepare(sql)?.query_map([], |row| row.try_into())? {
        let (id, name): (u8, String) = row?;
        ids[usize::from(id)] = ours.iter().find(|known| known.0 == name).map(|known| known.1);
    }
    Ok(ids)
}

/// A row of `_spans`.
pub struct Span<'row> {
    pub who: usize,
    pub origin: u64,
    pub pieces: &'row str,
    transfers: &'row str,
    calls: &'row str,
}

fn number(character: char) -> u64 {
    u64::from(character).saturating_sub(1)
}

impl Span<'_> {
    /// Visits each piece with its first cycle.
    #[inline]
    pub fn pieces(&self, dictionary: &mut Lookup, mut visit: impl FnMut(&Arc<Piece>, u64)) -> Result<()> {
        let mut now = self.origin;
        for character in self.pieces.chars() {
            let piece = dictionary.piece(character)?;
            visit(piece, now);
            now += piece.cycles;
        }
        Ok(())
    }

    /// Visits each transaction with its first cycle and its address.
    pub fn transfers(&self, dictionary: &mut Lookup, mut visit: impl FnMut(&Transfer, u64, u64)) -> Result<()> {
        let (mut now, mut characters) = (self.origin, self.transfers.chars());
        while let (Some(name), Some(place)) = (characters.next(), characters.next()) {
            let transfer = dictionary.transfer(name)?;
            now = now.wrapping_add_signed(transfer.delay);
            let place = (transfer.first + number(place)) % TRANSFER_PLACES;
            visit(transfer, now, transfer.region.wrapping_add(transfer.unit * place));
        }
        Ok(())
    }

    /// Collects the calls that overlap `cycles`.
    pub fn calls(
        &self,
        dictionary: &mut Lookup,
        min_cycles: u64,
        cycles: &Range<u64>,
        calls: &mut Vec<CallRow>,
    ) -> Result<()> {
        let mut characters = self.calls.chars();
        while let (Some(name), Some(offset), Some(length)) = (characters.next(), characters.next(), characters.next()) {
            let (start, length) = (self.origin + number(offset), number(length));
            if length >= min_cycles && start < cycles.end && start + length > cycles.start {
                let &(function, depth) = dictionary.frame(name)?;
                calls.push(CallRow {
                    who: self.who,
                    cycles: start..start + length,
                    active_cycles: length,
                    depth,
                    function,
                });
            }
        }
        Ok(())
    }
}
