//! How much of a range was recorded, which is what every time and rate over it is made from.

use super::Reader;
use crate::Database;
use crate::period::Period;
use anyhow::Result;
use rusqlite::Connection;
use std::ops::Range;

impl Database {
    /// Those of the core with the most. Exact for any range of a trace, and otherwise for whole `samples`.
    pub fn recorded_cycles(&self, cycles: &Range<u64>) -> Result<u64> {
        let recorded = |periods: &[Period]| periods.iter().map(|period| period.recorded_in(cycles)).sum();
        Ok(self.reader()?.periods_in(cycles).map(recorded).max().unwrap_or(0))
    }

    /// The parts of `cycles` in which no core was recorded, if they are at least `min_cycles` long.
    pub fn gaps(&self, cycles: &Range<u64>, min_cycles: u64) -> Result<Vec<Range<u64>>> {
        let parts = union(self.reader()?.periods_in(cycles).flatten().map(|period| period.cycles.clone()).collect());
        let starts = [cycles.start].into_iter().chain(parts.iter().map(|part| part.end));
        let ends = parts.iter().map(|part| part.start).chain([cycles.end]);
        let gaps = starts.zip(ends).filter(|(start, end)| end.saturating_sub(*start) >= min_cycles.max(1));
        Ok(gaps.map(|(start, end)| start..end).collect())
    }
}

impl Reader {
    /// For each core, its periods that overlap `cycles`.
    fn periods_in(&self, cycles: &Range<u64>) -> impl Iterator<Item = &[Period]> {
        self.periods.values().map(|periods| {
            let later = &periods[periods.partition_point(|period| period.cycles.end <= cycles.start)..];
            &later[..later.partition_point(|period| period.cycles.start < cycles.end)]
        })
    }

    /// The cycles that the trace accounts for, in order. It reads all of core 0's part.
    pub fn traced_cycles(&mut self, db: &Connection) -> Result<Vec<Range<u64>>> {
        let (extent, mut parts) = (self.extent.clone(), Vec::new());
        let chosen = Vec::from_iter(self.whos.iter().map(|who| who.core == 0));
        self.idle(db, &extent, &chosen, |_, _, cycles| parts.push(cycles))?;
        self.spans(db, &extent, &chosen, |span, dictionary| {
            let mut end = span.origin;
            for character in span.pieces.chars() {
                end += u64::from(dictionary.outline(character)?.cycles);
            }
            parts.push(span.origin..end);
            Ok(())
        })?;
        Ok(union(parts))
    }
}

/// In order, with those that touch joined.
fn union(mut parts: Vec<Range<u64>>) -> Vec<Range<u64>> {
    parts.sort_by_key(|part| part.start);
    parts.dedup_by(|part, kept| {
        let touches = part.start <= kept.end;
        if touches {
            kept.end = kept.end.max(part.end);
        }
        touches
    });
    parts
}
