//! Questions whose answers are laid out along the time axis.

use super::reader::{CallRow, is_chosen};
use super::{Call, Function, Stretch, Who, named_calls, overlap, with_whos};
use crate::{Counts, Database};
use anyhow::Result;
use pmusim_model::{Cause, Event};
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

/// What was counted in some cycles.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Bin {
    pub cycles: Range<u64>,
    pub by_who: BTreeMap<Who, Counts>,
}

impl Bin {
    pub fn totals(&self) -> Counts {
        let mut totals = Counts::default();
        self.by_who.values().for_each(|counts| totals += counts);
        totals
    }
}

/// A row of `pipeline`, with what it counts in each of its cycles.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step {
    pub who: Who,
    /// Empty for an instruction that issued in the same cycle as the one before.
    pub cycles: Range<u64>,
    pub function: Arc<Function>,
    pub pc: u64,
    pub cause: Cause,
    pub events: Vec<(Event, u64)>,
}

impl Database {
    /// The `samples` that overlap `cycles`, in order. They need no trace, and hold no idle time and no bus measures.
    pub fn samples(&self, cycles: &Range<u64>, includes: &dyn Fn(u8, u8, u32) -> bool) -> Result<Vec<Bin>> {
        let reader = self.reader()?;
        let chosen: Vec<bool> = reader.whos.iter().map(|who| includes(who.core, who.el, who.pid)).collect();
        let sql = "SELECT who, start_cycle, end_cycle, counts FROM _samples WHERE end_cycle > ? AND start_cycle < ?";
        let mut statement = self.connection().prepare_cached(sql)?;
        let mut rows = statement.query((cycles.start, cycles.end))?;
        let mut bins = BTreeMap::new();
        while let Some(row) = rows.next()? {
            let (who, start, end): (usize, u64, u64) = (row.get(0)?, row.get(1)?, row.get(2)?);
            if is_chosen(&chosen, who) {
                let bin = bins.entry(start).or_insert_with(|| Bin { cycles: start..end, by_who: BTreeMap::new() });
                bin.by_who.insert(reader.whos[who], reader.counts(row.get_ref(3)?.as_str()?));
            }
        }
        Ok(bins.into_values().collect())
    }
}

impl Stretch<'_> {
    /// [`Stretch::by_who`] over time. The bins are aligned and a power of two wide, but for the first and the last,
    /// which end with the range or the run.
    pub fn bins(&self, max_bins: usize) -> Result<Vec<Bin>> {
        let extent = self.database.reader()?.extent.clone();
        let (cycles, whos) = (overlap(&self.cycles, &extent), self.chosen.len());
        if cycles.is_empty() || whos == 0 {
            return Ok(Vec::new());
        }
        let numbers = |shift: u32| cycles.start >> shift..((cycles.end - 1) >> shift) + 1;
        let shift = (0..63).find(|&shift| numbers(shift).count() <= max_bins).unwrap_or(63);
        let mut sums = vec![None; numbers(shift).count() * whos];
        let place = |who, cycle: u64| ((cycle >> shift) - (cycles.start >> shift)) as usize * whos + who;
        self.sum(&cycles, shift, &mut sums, place)?;
        let reader = self.database.reader()?;
        let bins = numbers(shift).zip(sums.chunks(whos)).map(|(bin, sums)| Bin {
            cycles: overlap(&(bin << shift..(bin + 1) << shift), &cycles),
            by_who: with_whos(&reader.whos, sums),
        });
        Ok(bins.collect())
    }

    /// The totals of each of [`Stretch::bins`].
    pub fn series(&self, max_bins: usize) -> Result<Vec<(Range<u64>, Counts)>> {
        Ok(self.bins(max_bins)?.iter().map(|bin| (bin.cycles.clone(), bin.totals())).collect())
    }

    /// Those of [`Stretch::calls`] that are in progress in a cycle whose number is a multiple of `period`: each one
    /// that lasts a period, and a sample of the shorter ones. Its time grows with the number of periods.
    pub fn calls_every(&self, period: u64) -> Result<Vec<Call>> {
        let (db, mut reader) = self.open()?;
        let first = |cycles: &Range<u64>| cycles.start.next_multiple_of(period);
        let is_sampled = |row: &CallRow| {
            row.cycles.end - row.cycles.start >= period
                || first(&overlap(&row.cycles, &self.cycles)) < row.cycles.end.min(self.cycles.end)
        };
        let windows: Vec<Range<u64>> = match period <= reader.max_span {
            true => vec![self.cycles.clone()],
            false => (first(&self.cycles)..self.cycles.end).step_by(period as usize).map(|at| at..at + 1).collect(),
        };
        let mut short = Vec::new();
        for window in &windows {
            short.extend(reader.long_calls(db, window, 1..period, &self.chosen)?);
            reader.spans(db, window, &self.chosen, |span, dictionary| span.calls(dictionary, 1, window, &mut short))?;
        }
        let mut rows = reader.long_calls(db, &self.cycles, period..u64::MAX, &self.chosen)?;
        rows.extend(short.into_iter().filter(is_sampled));
        named_calls(&reader, rows)
    }

    /// What each instruction waited for and when it issued; each core's in program order.
    pub fn steps(&self) -> Result<Vec<Step>> {
        let (db, mut reader) = self.open()?;
        let mut rows = Vec::new();
        reader.spans(db, &self.cycles, &self.chosen, |span, dictionary| {
            span.pieces(dictionary, |piece, start| {
                if overlap(&piece.reach(start), &self.cycles).is_empty() {
                    return;
                }
                for (step, pc, first, length) in piece.steps(start) {
                    let is_inside = !overlap(&(first..first + length.max(1)), &self.cycles).is_empty();
                    if let Some(cause) = step.cause.and_then(|id| id.cause()).filter(|_| is_inside) {
                        let events = step.events.iter().filter_map(|&(id, count)| Some((id.event()?, count)));
                        rows.push((span.who, first..first + length, piece.shape.function, pc, cause, events.collect()));
                    }
                }
            })
        })?;
        let steps = rows.into_iter().map(|(who, cycles, function, pc, cause, events)| {
            Ok(Step { who: reader.whos[who], cycles, function: reader.function(function)?, pc, cause, events })
        });
        steps.collect()
    }
}
