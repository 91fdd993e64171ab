//! The trace's own thread, which follows the entries in order.

use super::dictionary::{TracedPattern, TracedTransfer};
use super::spans::SpanWriter;
use super::summaries::Summaries;
use crate::write::calls::EndedCall;
use crate::write::catalog::{FunctionId, WhoId};
use crate::write::selection::Selection;
use crate::write::store::Store;
use pmusim_model::layout::ChargeSum;
use pmusim_model::record::Transaction;
use pmusim_model::{BusClock, Cause, CostId, Cycle, Totals};
use std::ops::Range;

/// Eight bytes. One that needs more takes the next of a list in its batch.
#[derive(Clone, Copy)]
pub enum TraceEntry {
    /// By the number of its pattern.
    Leg(u32),
    /// These two belong to the next leg.
    Extra {
        index: u8,
        id: CostId,
        amount: u32,
    },
    Transfer,
    Call {
        core: u8,
    },
    Rare,
}

pub enum RareEntry {
    Resume {
        core: u8,
        who: WhoId,
        cycle: Cycle,
    },
    /// It gets the next number.
    Pattern(TracedPattern),
    ForgetPatterns,
    Extra(ChargeSum),
    Idle {
        core: u8,
        who: WhoId,
        cycles: Range<u64>,
        cause: Cause,
    },
    Summary {
        start: u64,
        who: WhoId,
        function: Option<FunctionId>,
    },
    End(u64),
}

#[derive(Default)]
pub struct TraceBatch {
    pub entries: Vec<TraceEntry>,
    pub transfers: Vec<TracedTransfer>,
    pub calls: Vec<EndedCall>,
    pub rare: Vec<RareEntry>,
    /// One for each summary.
    pub sums: Vec<Totals>,
}

pub struct Packer {
    spans: SpanWriter,
    summaries: Summaries,
    core: usize,
    who: WhoId,
    /// Where the next leg starts.
    cycle: u64,
    extras: Vec<ChargeSum>,
}

impl Packer {
    pub fn new(store: &Store, cores: usize, selection: &Selection, bus_clock: BusClock, max_entries: usize) -> Packer {
        let spans = SpanWriter::new(store, cores, selection.clone(), bus_clock.divider, max_entries);
        Packer {
            spans,
            summaries: Summaries::new(store, selection.clone()),
            core: 0,
            who: 0,
            cycle: 0,
            extras: Vec::new(),
        }
    }

    /// Leaves the batch empty.
    pub fn consume(&mut self, batch: &mut TraceBatch) {
        let (mut transfers, mut calls) = (batch.transfers.drain(..), batch.calls.drain(..));
        let (mut rare, mut sums) = (batch.rare.drain(..), batch.sums.iter());
        for entry in batch.entries.drain(..) {
            match entry {
                TraceEntry::Leg(pattern) => {
                    self.cycle = self.spans.leg(self.core, self.who, self.cycle, pattern, &self.extras);
                    self.extras.clear();
                }
                TraceEntry::Extra { index, id, amount } => {
                    self.extras.push(ChargeSum { index, id, amount: amount.into() })
                }
                TraceEntry::Transfer => transfers.next().into_iter().for_each(|transfer| self.transfer(transfer)),
                TraceEntry::Call { core } => calls.next().iter().for_each(|call| self.spans.call(core.into(), call)),
                TraceEntry::Rare => rare.next().into_iter().for_each(|entry| self.follow(entry, &mut sums)),
            }
        }
        batch.sums.clear();
    }

    fn transfer(&mut self, transfer: TracedTransfer) {
        let Transaction { kind, bytes, cycles, start_cycle, .. } = transfer.transaction;
        self.spans.transfer(self.core, self.who, self.cycle, transfer);
        self.summaries.row(start_cycle.0, self.who, None).add_transaction(kind, bytes.into(), cycles.into());
    }

    fn follow<'a>(&mut self, entry: RareEntry, sums: &mut impl Iterator<Item = &'a Totals>) {
        match entry {
            RareEntry::Resume { core, who, cycle } => (self.core, self.who, self.cycle) = (core.into(), who, cycle.0),
            RareEntry::Pattern(pattern) => self.spans.define(pattern),
            RareEntry::ForgetPatterns => self.spans.forget_patterns(),
            RareEntry::Extra(extra) => self.extras.push(extra),
            RareEntry::Idle { core, who, cycles, cause } => self.spans.idle(core.into(), who, cycles, cause),
            RareEntry::Summary { start, who, function } => {
                sums.next().into_iter().for_each(|sum| self.summaries.row(start, who, function).totals += sum);
            }
            RareEntry::End(end_cycle) => self.summaries.finish(end_cycle),
        }
    }

    /// Returns `run.max_span`.
    pub fn finish(self) -> u64 {
        self.spans.finish()
    }
}
