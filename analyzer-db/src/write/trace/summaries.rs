//! Sums of the trace over ever longer intervals.

use crate::counts::{TotalsWithBus, encode};
use crate::schema::{FUNCTION_SUMMARY_LEVELS, SUMMARY_LEVELS};
use crate::write::catalog::{FunctionId, WhoId};
use crate::write::insert::{Bulk, row, sql};
use crate::write::selection::Selection;
use crate::write::store::Store;
use rustc_hash::FxHashMap;

const MAX_OPEN_ROWS: usize = 8192;

type SummaryKey = (WhoId, Option<FunctionId>);

struct SummaryLevel {
    shift: u32,
    newest: u64,
    /// By interval number.
    open: FxHashMap<(u64, SummaryKey), Box<TotalsWithBus>>,
}

struct SummaryTable {
    rows: Bulk,
    selection: Selection,
}

pub struct Summaries {
    of_all: Vec<SummaryLevel>,
    by_function: Vec<SummaryLevel>,
    table: SummaryTable,
}

impl Summaries {
    pub fn new(store: &Store, selection: Selection) -> Summaries {
        let levels = |shifts: &[u32]| {
            shifts.iter().map(|&shift| SummaryLevel { shift, newest: 0, open: FxHashMap::default() }).collect()
        };
        Summaries {
            of_all: levels(&SUMMARY_LEVELS),
            by_function: levels(FUNCTION_SUMMARY_LEVELS),
            table: SummaryTable { rows: Bulk::new(store, sql!("summaries")), selection },
        }
    }

    /// Of one function, or of all.
    pub fn row(&mut self, cycle: u64, who: WhoId, function: Option<FunctionId>) -> &mut TotalsWithBus {
        self.table.row(
            if function.is_some() { &mut self.by_function } else { &mut self.of_all },
            cycle,
            (who, function),
        )
    }

    /// Leaves out the levels whose intervals are longer than the run.
    pub fn finish(&mut self, end_cycle: u64) {
        for levels in [&mut self.of_all, &mut self.by_function] {
            levels.retain(|level| 1 << level.shift <= end_cycle);
            for first in 0..levels.len() {
                self.table.close(&mut levels[first..], u64::MAX);
            }
        }
    }
}

impl SummaryTable {
    fn row<'a>(&mut self, levels: &'a mut [SummaryLevel], cycle: u64, key: SummaryKey) -> &'a mut TotalsWithBus {
        let interval = cycle >> levels[0].shift;
        if levels[0].open.len() >= MAX_OPEN_ROWS {
            self.close(levels, u64::MAX);
        } else if interval > levels[0].newest {
            levels[0].newest = interval;
            // Cores lag one another, so the interval before stays open. Anything later still makes a second row.
            self.close(levels, interval - 1);
        }
        levels[0].open.entry((interval, key)).or_default()
    }

    /// Writes the first level's intervals before `interval`, and passes them up to the next.
    fn close(&mut self, levels: &mut [SummaryLevel], interval: u64) {
        let Some((level, above)) = levels.split_first_mut() else { return };
        let mut closed: Vec<_> = level.open.extract_if(|key, _| key.0 < interval).collect();
        closed.sort_unstable_by_key(|row| row.0);
        for ((interval, key @ (who, function)), counts) in closed {
            let (start, mut stored) = (interval << level.shift, TotalsWithBus::clone(&counts));
            stored.totals = self.selection.complete(&counts.totals);
            self.rows.push(row! { level: level.shift, start, who, function, counts: encode(stored.nonzero()) });
            if !above.is_empty() {
                *self.row(above, start, key) += &counts;
            }
        }
    }
}
