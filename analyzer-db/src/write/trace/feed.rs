//! The recorder's end of the trace.

use super::dictionary::{TracedPattern, TracedTransfer};
use super::packer::{Packer, RareEntry, TraceBatch, TraceEntry};
use crate::write::calls::EndedCall;
use crate::write::catalog::{CodeId, CodePlace, FunctionId, WhoId};
use crate::write::selection::Selection;
use crate::write::store::Store;
use anyhow::{Result, anyhow};
use pmusim_model::layout::ChargeSum;
use pmusim_model::record::{Extras, Leg};
use pmusim_model::{BusClock, Cause, Cycle, PatternId, Totals};
use rustc_hash::FxHashMap;
use std::ops::Range;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread::{Builder, JoinHandle};

const BATCH_ENTRIES: usize = 16 << 10;
/// A window's sums are large.
const BATCH_SUMS: usize = 256;
const QUEUE_LENGTH: usize = 32;

/// Where a pattern's instructions are, as a database names them.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Placement {
    function: FunctionId,
    module_pc: u64,
}

pub struct TraceFeed {
    batch: TraceBatch,
    queue: SyncSender<TraceBatch>,
    emptied: Receiver<TraceBatch>,
    thread: PackerThread,
    /// How each pattern was placed for its last whole leg, and its number in the trace.
    recent: Vec<Option<(Placement, u32)>>,
    /// By pattern, part and placement.
    numbers: FxHashMap<(PatternId, Range<u8>, Placement), u32>,
}

pub struct PackerThread(JoinHandle<u64>);

impl PackerThread {
    /// Returns `run.max_span`.
    pub fn join(self) -> Result<u64> {
        self.0.join().map_err(|_| anyhow!("the trace's writer crashed"))
    }
}

impl TraceFeed {
    pub fn start(
        store: &Store,
        cores: usize,
        selection: &Selection,
        bus_clock: BusClock,
        max_entries: usize,
    ) -> Result<Self> {
        let mut packer = Packer::new(store, cores, selection, bus_clock, max_entries);
        let ((queue, batches), (give_back, emptied)) = (mpsc::sync_channel(QUEUE_LENGTH), mpsc::channel());
        let thread = Builder::new().name("trace".into()).spawn(move || {
            for mut batch in batches {
                packer.consume(&mut batch);
                // The other end is gone only when nobody needs the buffer.
                let _ = give_back.send(batch);
            }
            packer.finish()
        })?;
        let (batch, recent, numbers) = Default::default();
        Ok(TraceFeed { batch, queue, emptied, thread: PackerThread(thread), recent, numbers })
    }

    #[inline]
    fn push(&mut self, entry: TraceEntry) {
        self.batch.entries.push(entry);
        if self.batch.entries.len() >= BATCH_ENTRIES {
            self.send();
        }
    }

    #[cold]
    fn send(&mut self) {
        let full = std::mem::replace(&mut self.batch, self.emptied.try_recv().unwrap_or_default());
        // If the thread has gone, joining it tells why.
        let _ = self.queue.send(full);
    }

    fn push_rare(&mut self, entry: RareEntry) {
        self.batch.rare.push(entry);
        self.push(TraceEntry::Rare);
    }

    /// The next legs are of this `who`.
    #[inline]
    pub fn resume(&mut self, core: u8, who: WhoId, cycle: Cycle) {
        self.push_rare(RareEntry::Resume { core, who, cycle });
    }

    /// Of one instruction of the next leg, or part of one.
    pub fn extras(&mut self, code: CodeId, index: u8, extras: &Extras) {
        for &transaction in &extras.transactions {
            self.batch.transfers.push(TracedTransfer { code, transaction });
            self.push(TraceEntry::Transfer);
        }
        for (id, amount) in extras.charges() {
            match u32::try_from(amount) {
                Ok(amount) => self.push(TraceEntry::Extra { index, id, amount }),
                Err(_) => self.push_rare(RareEntry::Extra(ChargeSum { index, id, amount })),
            }
        }
    }

    #[inline]
    pub fn whole_leg(&mut self, leg: &Leg, place: &CodePlace) {
        let placement = Placement { function: place.function, module_pc: place.module_pc(leg.pc) };
        let number = match self.recent.get(leg.id as usize) {
            Some(&Some((known, number))) if known == placement => number,
            _ => self.place(leg, placement),
        };
        self.push(TraceEntry::Leg(number));
    }

    #[inline(never)]
    fn place(&mut self, leg: &Leg, placement: Placement) -> u32 {
        let number = self.number(leg, 0..leg.instructions.max(1), placement);
        self.recent.resize(self.recent.len().max(leg.id as usize + 1), None);
        self.recent[leg.id as usize] = Some((placement, number));
        number
    }

    pub fn part_of_leg(&mut self, leg: &Leg, indices: Range<u8>, place: &CodePlace) {
        let module_pc = place.module_pc(leg.pattern().pc_at(indices.start));
        let number = self.number(leg, indices, Placement { function: place.function, module_pc });
        self.push(TraceEntry::Leg(number));
    }

    /// The number by which the packer knows a part of a pattern, which it is told if need be.
    fn number(&mut self, leg: &Leg, indices: Range<u8>, placement: Placement) -> u32 {
        let new = self.numbers.len() as u32;
        let number = *self.numbers.entry((leg.id, indices.clone(), placement)).or_insert(new);
        if number == new {
            let own = leg.pattern().charges.iter().filter(|charge| indices.contains(&charge.index));
            let charges =
                own.map(|&charge| pmusim_model::Charge { index: charge.index - indices.start, ..charge }).collect();
            let (Placement { function, module_pc }, instructions) =
                (placement, leg.instructions.min(indices.len() as u8));
            self.push_rare(RareEntry::Pattern(TracedPattern { function, module_pc, instructions, charges }));
        }
        number
    }

    pub fn forget_patterns(&mut self) {
        self.recent.clear();
        self.numbers.clear();
        self.push_rare(RareEntry::ForgetPatterns);
    }

    /// One that began on `core`.
    #[inline]
    pub fn call(&mut self, core: u8, call: &EndedCall) {
        self.batch.calls.push(*call);
        self.push(TraceEntry::Call { core });
    }

    pub fn idle(&mut self, core: u8, who: WhoId, cycles: Range<u64>, cause: Cause) {
        self.push_rare(RareEntry::Idle { core, who, cycles, cause });
    }

    /// What a window from cycle `start` has counted, in one function or in all.
    pub fn summarise(&mut self, start: u64, who: WhoId, function: Option<FunctionId>, totals: &Totals) {
        self.batch.sums.push(totals.clone());
        self.push_rare(RareEntry::Summary { start, who, function });
        if self.batch.sums.len() >= BATCH_SUMS {
            self.send();
        }
    }

    /// `end_cycle` is the one after the last that was recorded.
    pub fn end(mut self, end_cycle: u64) -> PackerThread {
        self.push_rare(RareEntry::End(end_cycle));
        self.send();
        self.thread
    }
}
