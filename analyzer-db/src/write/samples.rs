//! Shares counts out over time and the call tree.
//!
//! A pass adds to one row: that of its node, in its core's current window of cycles. When the window closes, each row
//! goes to its node, its sample and its summaries, so that they cannot disagree.

use super::calls::{CallNodeId, CallTree};
use super::catalog::WhoId;
use super::insert::{Bulk, row, sql};
use super::selection::Selection;
use super::summaries::Summaries;
use crate::counts::encode;
use crate::schema::SUMMARY_LEVELS;
use anyhow::Result;
use pmusim_model::layout::PassStep;
use pmusim_model::{BusClock, Cycle, Cycles, Event, Totals};
use rusqlite::Connection;
use std::collections::BTreeMap;
use std::ops::Range;

const FIRST_INTERVAL: u64 = 1024;
const SAMPLES_PER_CORE: usize = 1024;
const MAX_OPEN_ROWS: usize = 2048;

#[derive(Default)]
struct OpenWindow {
    cycles: Range<u64>,
    rows: Vec<(CallNodeId, Totals)>,
}

pub struct Sampler<'db> {
    windows: Vec<OpenWindow>,
    /// For each node, one more than the index of its row in its core's window; 0 if it has none.
    open_rows: Vec<u32>,
    /// The cycles in a sample.
    pub interval: u64,
    samples: BTreeMap<(u64, WhoId), Box<Totals>>,
    whos: usize,
    pub summaries: Option<Summaries<'db>>,
    bus_clock: BusClock,
    /// From the first recorded cycle to the last.
    pub extent: Option<Range<u64>>,
}

impl<'db> Sampler<'db> {
    pub fn new(cores: usize, bus_clock: BusClock, summaries: Option<Summaries<'db>>) -> Sampler<'db> {
        Sampler {
            windows: (0..cores).map(|_| OpenWindow::default()).collect(),
            open_rows: Vec::new(),
            interval: FIRST_INTERVAL,
            samples: BTreeMap::new(),
            whos: 0,
            summaries,
            bus_clock,
            extent: None,
        }
    }

    pub fn extend(&mut self, cycles: Range<u64>) {
        let extent = self.extent.get_or_insert(cycles.clone());
        *extent = extent.start.min(cycles.start)..extent.end.max(cycles.end);
    }

    /// The row for a pass, if it has one and the window holds all of the pass and the cycle before it.
    #[inline]
    pub fn row(&mut self, core: usize, node: CallNodeId, start: u64, end: u64) -> Option<&mut Totals> {
        let window = &mut self.windows[core];
        if start <= window.cycles.start || end > window.cycles.end {
            return None;
        }
        if self.open_rows.get(node as usize).is_none_or(|&row| row == 0) {
            if window.rows.len() >= MAX_OPEN_ROWS {
                return None;
            }
            open_row(&mut self.open_rows, window, node);
        }
        Some(&mut window.rows[self.open_rows[node as usize] as usize - 1].1)
    }

    /// Adds a pass that [`Sampler::row`] refused.
    pub fn add_steps(
        &mut self,
        core: usize,
        node: CallNodeId,
        start: u64,
        steps: &[PassStep],
        tree: &mut CallTree,
    ) -> Result<()> {
        for step in steps.iter().filter(|step| step.cycles > 0 || !step.events.is_empty()) {
            let mut now = start.saturating_add_signed(step.at);
            let end = now + step.cycles;
            self.extend(now..end.max(now + 1));
            loop {
                let window = &self.windows[core];
                if !window.cycles.contains(&now) || window.rows.len() >= MAX_OPEN_ROWS {
                    self.close(core, tree)?;
                    let finest_summary = if self.summaries.is_some() { 1 << SUMMARY_LEVELS[0] } else { u64::MAX };
                    let width = self.interval.min(finest_summary);
                    self.windows[core].cycles = now / width * width..(now / width + 1) * width;
                }
                let window = &mut self.windows[core];
                if self.open_rows.get(node as usize).is_none_or(|&row| row == 0) {
                    open_row(&mut self.open_rows, window, node);
                }
                let cycles = end.min(window.cycles.end) - now;
                let counts = &mut window.rows[self.open_rows[node as usize] as usize - 1].1;
                step.events.iter().for_each(|event| counts.add(event.id, event.amount));
                step.cause.into_iter().for_each(|cause| counts.add(cause, cycles));
                counts.add(Event::BUS_CYCLES, self.bus_clock.ticks(Cycle(now), Cycles(cycles)));
                now += cycles;
                if now == end {
                    break;
                }
            }
        }
        Ok(())
    }

    fn close(&mut self, core: usize, tree: &mut CallTree) -> Result<()> {
        let window = &mut self.windows[core];
        let start = window.cycles.start;
        let who = |row: &(CallNodeId, Totals)| tree.nodes[row.0 as usize].who;
        for rows in window.rows.chunk_by(|a, b| who(a) == who(b)) {
            let (who, mut sum) = (who(&rows[0]), Totals::default());
            for (node, counts) in rows {
                self.open_rows[*node as usize] = 0;
                tree.counts[*node as usize] += counts;
                sum += counts;
                if let Some(summaries) = &mut self.summaries {
                    summaries.of_function(start, who, tree.nodes[*node as usize].function)?.totals += counts;
                }
            }
            **self.samples.entry((start / self.interval * self.interval, who)).or_default() += &sum;
            self.whos = self.whos.max(who as usize + 1);
            if let Some(summaries) = &mut self.summaries {
                summaries.of_all(start, who)?.totals += &sum;
            }
        }
        window.rows.clear();
        while self.samples.len() > SAMPLES_PER_CORE * self.windows.len() + 2 * self.whos {
            self.interval *= 2;
            for ((start, who), counts) in std::mem::take(&mut self.samples) {
                let merged = self.samples.entry((start / self.interval * self.interval, who));
                merged.and_modify(|sum| **sum += &counts).or_insert(counts);
            }
        }
        Ok(())
    }

    pub fn close_all(&mut self, tree: &mut CallTree) -> Result<()> {
        (0..self.windows.len()).try_for_each(|core| self.close(core, tree))
    }

    /// Writes the samples and summaries, and returns what each `who` was charged.
    pub fn write(self, db: &Connection, selection: &Selection) -> Result<BTreeMap<WhoId, Totals>> {
        let extent = self.extent.unwrap_or_default();
        let mut totals: BTreeMap<WhoId, Totals> = BTreeMap::new();
        let mut rows = Bulk::new(db, sql!("samples"));
        for ((start, who), counts) in self.samples {
            *totals.entry(who).or_default() += &counts;
            let (start_cycle, end_cycle) = (start.max(extent.start), (start + self.interval).min(extent.end));
            rows.push(row! { who, start_cycle, end_cycle, counts: encode(selection.complete(&counts).nonzero()) })?;
        }
        rows.flush()?;
        self.summaries.map_or(Ok(()), |summaries| summaries.finish(extent.end))?;
        Ok(totals)
    }
}

fn open_row(open_rows: &mut Vec<u32>, window: &mut OpenWindow, node: CallNodeId) {
    if node as usize >= open_rows.len() {
        open_rows.resize(node as usize + 1, 0);
    }
    window.rows.push((node, Totals::default()));
    open_rows[node as usize] = window.rows.len() as u32;
}
