//! Questions about a range of cycles of a trace, answered exactly and in a time that hardly grows with the range.
//!
//! The middle of a range comes from the coarsest summaries that fit in it, and only its edges from spans. The same
//! numbers are sums over `cycle_events`, `pipeline`, `idle_periods` and `bus_transactions`.

mod dictionary;
mod instructions;
mod reader;
mod recorded;
mod timeline;

pub(crate) use reader::Reader;
pub use timeline::{Bin, Step};

use crate::Database;
use crate::counts::{BusMeasure, Counts};
use crate::schema::{FUNCTION_SUMMARY_LEVELS, SUMMARY_LEVELS};
use anyhow::Result;
use pmusim_model::record::BusKind;
use reader::CallRow;
use rusqlite::Connection;
use rustc_hash::FxHashMap;
use std::cell::RefMut;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Who {
    pub core: u8,
    pub el: u8,
    pub pid: u32,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Function {
    pub module: String,
    pub name: String,
}

/// A row of `calls`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Call {
    pub who: Who,
    pub cycles: Range<u64>,
    pub active_cycles: u64,
    pub depth: u32,
    pub function: Arc<Function>,
}

/// A row of `bus_transactions`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Transaction {
    pub who: Who,
    pub cycles: Range<u64>,
    pub kind: BusKind,
    pub address: u64,
    pub bytes: u8,
    pub function: Arc<Function>,
    pub pc: u64,
}

/// Some cycles of some cores, exception levels and processes.
pub struct Stretch<'db> {
    database: &'db Database,
    cycles: Range<u64>,
    /// By the id of a `who`.
    chosen: Vec<bool>,
}

impl Database {
    /// `includes` is given a core, an exception level and a pid. `cycles` may reach past the run.
    pub fn stretch(&self, cycles: Range<u64>, includes: impl Fn(u8, u8, u32) -> bool) -> Result<Stretch<'_>> {
        self.require_trace("a range of cycles")?;
        let reader = self.reader()?;
        let end = cycles.end.min(reader.extent.end.saturating_add(reader.max_span));
        let chosen = reader.whos.iter().map(|who| includes(who.core, who.el, who.pid)).collect();
        Ok(Stretch { database: self, cycles: cycles.start.min(end)..end, chosen })
    }
}

impl Stretch<'_> {
    fn open(&self) -> Result<(&Connection, RefMut<'_, Reader>)> {
        Ok((self.database.connection(), self.database.reader()?))
    }

    /// Events, the cycle stack with idle time, and the bus transactions that start in the range.
    pub fn totals(&self) -> Result<Counts> {
        let mut totals = Counts::default();
        self.by_who()?.values().for_each(|counts| totals += counts);
        Ok(totals)
    }

    pub fn by_who(&self) -> Result<BTreeMap<Who, Counts>> {
        let mut sums = vec![None; self.chosen.len()];
        self.sum(&self.cycles, 63, &mut sums, |who, _| who)?;
        Ok(with_whos(&self.database.reader()?.whos, &sums))
    }

    /// Adds to the sum that `place` picks for a `who` and a cycle. It picks the same for all `1 << shift` of a bin.
    fn sum(
        &self,
        cycles: &Range<u64>,
        shift: u32,
        sums: &mut [Option<Box<Counts>>],
        place: impl Fn(usize, u64) -> usize,
    ) -> Result<()> {
        let (db, mut reader) = self.open()?;
        let levels: Vec<u32> = SUMMARY_LEVELS.into_iter().filter(|&level| level <= shift).collect();
        for (level, part) in reader.cover(cycles, &levels) {
            if let Some(level) = level {
                reader.summaries(db, level, false, &part, &self.chosen, |who, _, start, counts| {
                    **sums[place(who, start)].get_or_insert_default() += counts;
                })?;
                continue;
            }
            reader.spans(db, &part, &self.chosen, |span, dictionary| {
                span.pieces(dictionary, |piece, start| {
                    for bin in bins(overlap(&piece.reach(start), &part), shift) {
                        piece.add(start, &bin, sums[place(span.who, bin.start)].get_or_insert_default());
                    }
                })?;
                span.transfers(dictionary, |transfer, start, _| {
                    if part.contains(&start) {
                        sums[place(span.who, start)].get_or_insert_default().add_transaction(
                            transfer.kind,
                            transfer.bytes.into(),
                            transfer.cycles,
                        );
                    }
                })
            })?;
        }
        reader.idle(db, cycles, &self.chosen, |who, cause, idle| {
            for bin in bins(overlap(&idle, cycles), shift) {
                sums[place(who, bin.start)].get_or_insert_default().add(cause, bin.end - bin.start);
            }
        })
    }

    /// Each function's own events and cycle stack.
    pub fn functions(&self) -> Result<Vec<(Arc<Function>, Counts)>> {
        let (db, mut reader) = self.open()?;
        let mut sums: FxHashMap<usize, Box<Counts>> = FxHashMap::default();
        for (level, part) in reader.cover(&self.cycles, FUNCTION_SUMMARY_LEVELS) {
            match level {
                Some(level) => reader.summaries(db, level, true, &part, &self.chosen, |_, function, _, counts| {
                    **sums.entry(function).or_default() += counts;
                })?,
                None => reader.spans(db, &part, &self.chosen, |span, dictionary| {
                    span.pieces(dictionary, |piece, start| {
                        piece.add(start, &part, sums.entry(piece.shape.function).or_default())
                    })
                })?,
            }
        }
        let sums = BTreeMap::from_iter(sums.into_iter().filter(|(_, counts)| counts.nonzero().next().is_some()));
        sums.into_iter().map(|(function, counts)| Ok((reader.function(function)?, *counts))).collect()
    }

    /// The calls that overlap the range and last at least `min_cycles`, by start and then depth.
    /// It is quick on a long range if `min_cycles` is above `run.max_span`.
    pub fn calls(&self, min_cycles: u64) -> Result<Vec<Call>> {
        let (db, mut reader) = self.open()?;
        let mut rows = reader.long_calls(db, &self.cycles, min_cycles..u64::MAX, &self.chosen)?;
        if min_cycles <= reader.max_span {
            reader.spans(db, &self.cycles, &self.chosen, |span, dictionary| {
                span.calls(dictionary, min_cycles, &self.cycles, &mut rows)
            })?;
        }
        named_calls(&reader, rows)
    }

    /// The bus transactions that overlap the range, by start; `None` if there are more than `limit`.
    pub fn transactions(&self, limit: usize) -> Result<Option<Vec<Transaction>>> {
        if self.totals()?[BusMeasure::Transactions] > limit as u64 {
            return Ok(None);
        }
        let (db, mut reader) = self.open()?;
        let mut rows = Vec::new();
        reader.spans(db, &self.cycles, &self.chosen, |span, dictionary| {
            span.transfers(dictionary, |transfer, start, address| {
                if start < self.cycles.end && start + transfer.cycles.max(1) > self.cycles.start {
                    rows.push((span.who, transfer.clone(), start, address));
                }
            })
        })?;
        rows.sort_by_key(|row| row.2);
        let transactions = rows.into_iter().map(|(who, transfer, start, address)| {
            let (who, function) = (reader.whos[who], reader.function(transfer.function)?);
            let (cycles, kind, bytes, pc) =
                (start..start + transfer.cycles, transfer.kind, transfer.bytes, transfer.pc);
            Ok(Transaction { who, cycles, kind, address, bytes, function, pc })
        });
        Ok(Some(transactions.collect::<Result<Vec<_>>>()?).filter(|all| all.len() <= limit))
    }
}

fn with_whos(whos: &[Who], sums: &[Option<Box<Counts>>]) -> BTreeMap<Who, Counts> {
    let sums = whos.iter().zip(sums).filter_map(|(who, counts)| Some((*who, counts.as_deref()?.clone())));
    sums.filter(|(_, counts)| counts.nonzero().next().is_some()).collect()
}

/// By start and then depth.
fn named_calls(reader: &Reader, mut rows: Vec<CallRow>) -> Result<Vec<Call>> {
    rows.sort_unstable_by_key(|row| (row.cycles.start, row.depth, row.who));
    let calls = rows.into_iter().map(|row| {
        let (who, function) = (reader.whos[row.who], reader.function(row.function)?);
        Ok(Call { who, cycles: row.cycles, active_cycles: row.active_cycles, depth: row.depth, function })
    });
    calls.collect()
}

#[inline]
fn overlap(a: &Range<u64>, b: &Range<u64>) -> Range<u64> {
    a.start.max(b.start)..a.end.min(b.end)
}

/// `cycles`, cut at each multiple of `1 << shift`.
#[inline]
fn bins(mut cycles: Range<u64>, shift: u32) -> impl Iterator<Item = Range<u64>> {
    std::iter::from_fn(move || {
        let end = cycles.end.min((cycles.start | ((1 << shift) - 1)).saturating_add(1));
        (!cycles.is_empty()).then(|| std::mem::replace(&mut cycles.start, end)..end)
    })
}
