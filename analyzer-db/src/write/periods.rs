//! When a core was recorded: every period of a trace, and otherwise as much as the samples can tell apart.

use super::insert::{Bulk, row, sql};
use super::store::Store;
use crate::period::Period;
use std::ops::Range;

const MAX_PERIODS: usize = 4096;

pub struct CorePeriods {
    core: u8,
    keeps_all: bool,
    unwritten: Vec<Period>,
    limit: usize,
    rows: Bulk,
}

impl CorePeriods {
    pub fn new(store: &Store, core: u8, keeps_all: bool) -> CorePeriods {
        CorePeriods {
            core,
            keeps_all,
            unwritten: Vec::new(),
            limit: MAX_PERIODS,
            rows: Bulk::new(store, sql!("periods")),
        }
    }

    /// Adds the next recorded cycles. `interval` is that of the samples, which only ever doubles.
    #[inline]
    pub fn add(&mut self, cycles: Range<u64>, interval: u64) {
        if let Some(last) = self.unwritten.last_mut().filter(|last| last.cycles.end == cycles.start) {
            *last = Period::unbroken(last.cycles.start..cycles.end);
            return;
        }
        if self.unwritten.len() >= self.limit {
            if self.keeps_all { self.flush() } else { self.merge(interval) }
        }
        self.unwritten.push(Period::unbroken(cycles));
    }

    /// Leaves one period for all that lie within one sample.
    fn merge(&mut self, interval: u64) {
        for part in std::mem::take(&mut self.unwritten).into_iter().flat_map(|period| cut(period, interval)) {
            match self.unwritten.last_mut() {
                Some(last) if last.cycles.start / interval == (part.cycles.end - 1) / interval => {
                    last.cycles.end = last.cycles.end.max(part.cycles.end);
                    last.recorded += part.recorded;
                }
                _ => self.unwritten.push(part),
            }
        }
        self.limit = MAX_PERIODS.max(2 * self.unwritten.len());
    }

    pub fn flush(&mut self) {
        for Period { cycles: Range { start: start_cycle, end: end_cycle }, recorded } in self.unwritten.drain(..) {
            self.rows.push(row! { core: self.core, start_cycle, end_cycle, cycles: recorded });
        }
    }
}

/// Cuts off the ends that fill only part of a sample. A broken period lies within one already.
fn cut(period: Period, interval: u64) -> Vec<Period> {
    if !period.is_unbroken() {
        return vec![period];
    }
    let Range { start, end } = period.cycles;
    let head_end = start.next_multiple_of(interval).min(end);
    let tail_start = (end / interval * interval).max(head_end);
    let parts = [start..head_end, head_end..tail_start, tail_start..end];
    parts.into_iter().filter(|part| !part.is_empty()).map(Period::unbroken).collect()
}
