//! The calls of a range.

use super::TraceRange;
use super::cycles::overlap;
use super::reader::TraceReader;
use super::span::CallRow;
use crate::function::NamedFunction;
use anyhow::Result;
use pmusim_model::record::Who;
use std::ops::Range;
use std::sync::Arc;

/// A row of `calls`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TracedCall {
    pub who: Who,
    pub cycles: Range<u64>,
    pub active_cycles: u64,
    pub depth: u32,
    pub function: Arc<NamedFunction>,
}

impl TraceRange<'_> {
    /// The calls that overlap the range and last at least `min_cycles`, by start and then depth.
    /// It is quick on a long range if `min_cycles` is above `run.max_span`.
    pub fn calls(&self, min_cycles: u64) -> Result<Vec<TracedCall>> {
        let (db, mut reader) = self.open();
        let mut rows = reader.long_calls(db, &self.cycles, min_cycles..u64::MAX, &self.chosen)?;
        if min_cycles <= reader.max_span {
            reader.spans(db, &self.cycles, &self.chosen, |span, dictionary| {
                span.calls(dictionary, min_cycles, &self.cycles, &mut rows)
            })?;
        }
        named_calls(&reader, rows)
    }

    /// Those of [`TraceRange::calls`] that are in progress in a cycle whose number is a multiple of `period`: each one
    /// that lasts a period, and a sample of the shorter ones. Its time grows with the number of periods.
    pub fn calls_every(&self, period: u64) -> Result<Vec<TracedCall>> {
        let (db, mut reader) = self.open();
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
}

/// By start and then depth.
fn named_calls(reader: &TraceReader, mut rows: Vec<CallRow>) -> Result<Vec<TracedCall>> {
    rows.sort_unstable_by_key(|row| (row.cycles.start, row.depth, row.who));
    let calls = rows.into_iter().map(|row| {
        let (who, function) = (reader.whos[row.who], reader.function(row.function)?);
        Ok(TracedCall { who, cycles: row.cycles, active_cycles: row.active_cycles, depth: row.depth, function })
    });
    calls.collect()
}
