//! Exact figures for each interrupt, and without a trace, rows for only the first and the worst.

use super::catalog::CodeId;
use super::delays::{Delay, DelayTables};
use super::insert::{Bulk, insert, row, sql};
use super::store::Store;
use pmusim_model::{Cycle, Cycles};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};

const FIRST_KEPT: u64 = 10_000;
/// For each core and interrupt number, by latency and by the handler's cycles.
const WORST_KEPT: usize = 100;

/// A row of `interrupts`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct InterruptRow {
    pub taken_cycle: Cycle,
    pub delay: Delay,
    pub return_cycle: Option<Cycle>,
    pub code: CodeId,
}

/// Latencies, or the cycles of a handler.
#[derive(Default)]
struct InterruptDurations {
    count: u64,
    sum: u64,
    min: Option<u64>,
    max: Option<u64>,
    /// Those without a row yet. The shortest is on top, and of equals the latest.
    worst: BinaryHeap<(Reverse<u64>, InterruptRow)>,
}

impl InterruptDurations {
    fn add(&mut self, Cycles(cycles): Cycles, unwritten: Option<&InterruptRow>, kept: usize) {
        self.count += 1;
        self.sum = self.sum.saturating_add(cycles);
        self.min = Some(self.min.map_or(cycles, |min| min.min(cycles)));
        self.max = self.max.max(Some(cycles));
        self.worst.extend(unwritten.map(|interrupt| (Reverse(cycles), interrupt.clone())));
        if self.worst.len() > kept {
            self.worst.pop();
        }
    }
}

pub struct InterruptTables {
    rows: Bulk,
    pub delays: DelayTables,
    /// How many more get a row whatever their times.
    room: u64,
    /// The latencies and the handler's cycles, by core and interrupt number.
    times: BTreeMap<(u8, u32), [InterruptDurations; 2]>,
    /// The same by thread too, each with only its very worst.
    threads_times: BTreeMap<(u8, u32, Option<u32>), [InterruptDurations; 2]>,
}

impl InterruptTables {
    pub fn new(store: &Store, keeps_all: bool) -> InterruptTables {
        InterruptTables {
            rows: Bulk::new(store, sql!("interrupts")),
            delays: DelayTables::new(store),
            room: if keeps_all { u64::MAX } else { FIRST_KEPT },
            times: BTreeMap::new(),
            threads_times: BTreeMap::new(),
        }
    }

    pub fn add(&mut self, interrupt: InterruptRow) {
        let unwritten = (self.room == 0).then_some(&interrupt);
        self.delays.add(&interrupt.delay);
        let Delay { core, intid, tid, raised_cycle, .. } = interrupt.delay;
        let (of_all, of_thread) = (self.times.entry((core, intid)), self.threads_times.entry((core, intid, tid)));
        for ([latencies, handlers], kept) in [(of_all.or_default(), WORST_KEPT), (of_thread.or_default(), 1)] {
            latencies.add(interrupt.taken_cycle.since(raised_cycle), unwritten, kept);
            if let Some(return_cycle) = interrupt.return_cycle {
                handlers.add(return_cycle.since(interrupt.taken_cycle), unwritten, kept);
            }
        }
        if unwritten.is_none() {
            self.room -= 1;
            self.insert(interrupt);
        }
    }

    fn insert(&mut self, interrupt: InterruptRow) {
        let InterruptRow { delay, taken_cycle, return_cycle, code } = interrupt;
        let Delay { core, intid, raised_cycle, tid, .. } = delay;
        self.delays.list(delay, Some(taken_cycle));
        self.rows.push(row! { core, intid, raised_cycle, taken_cycle, return_cycle, code, tid })
    }

    pub fn finish(mut self, store: &Store) {
        for (&(core, intid, tid), [latencies, handlers]) in &self.threads_times {
            let row = row! {
                core,
                intid,
                taken: latencies.count,
                min_latency: latencies.min,
                total_latency: latencies.sum,
                max_latency: latencies.max,
                returned: handlers.count,
                total_handler_cycles: handlers.sum,
                max_handler_cycles: handlers.max,
                tid,
            };
            insert(store, sql!("interrupt_totals"), row);
        }
        let worst = self
            .times
            .values()
            .chain(self.threads_times.values())
            .flatten()
            .flat_map(|times| &times.worst)
            .map(|(_, interrupt)| interrupt.clone());
        BTreeSet::from_iter(worst).into_iter().for_each(|interrupt| self.insert(interrupt));
        self.delays.finish(store);
    }
}
