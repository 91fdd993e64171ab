//! The simulator's end of the recorder's thread.
//!
//! It wants every leg until the recorder has answered that its code lies in one function, and looks for the end of a window
//! as often as the narrowest could have one. When an answer comes changes which legs are shown, but not what is made of them.

mod batch;

pub use batch::Entry;

use super::recent::Recent;
use super::recorder::Recorder;
use super::samples::FIRST_INTERVAL;
use anyhow::{Result, anyhow};
use batch::{Batch, BatchReader, KnownFunction, RelayedLeg};
use pmusim_model::record::{Allocation, Interest, Leg, LineTouch, Progress, Repeats, Sink, Tray, Who, claim_ahead};
use pmusim_model::{CopiedPatterns, Cycle, MAX_CORES, Pattern, PipelineCounts, VirtualAddress};
use std::sync::mpsc::{self, Receiver, SyncSender, TryRecvError};
use std::thread::{Builder, JoinHandle};
use std::time::Duration;

const BATCH_ENTRIES: usize = 1024;
const BATCH_TOUCHES: usize = 4096;
const QUEUE_LENGTH: usize = 48;
const NAP: Duration = Duration::from_micros(300);
const NAPS: usize = 16;

pub struct Relay {
    batch: Batch,
    who: Who,
    window_cycles: [u64; MAX_CORES],
    /// For each core, where its window may end.
    edges: [Cycle; MAX_CORES],
    copied: CopiedPatterns,
    /// Each with the epoch for which it holds.
    functions: Recent<(KnownFunction, u64)>,
    /// It changes whenever code may have moved.
    epoch: u64,
    /// What it needs of the legs that stay in one function.
    repeats: Repeats,
    queue: SyncSender<Batch>,
    answered: Receiver<Batch>,
    spare: Vec<Batch>,
    thread: JoinHandle<Box<Recorder>>,
}

/// To wake a thread costs the simulator several microseconds, so while batches keep coming, this one wakes itself.
fn next_batch(batches: &Receiver<Batch>) -> Option<Batch> {
    for _ in 0..NAPS {
        match batches.try_recv() {
            Err(TryRecvError::Empty) => std::thread::park_timeout(NAP),
            received => return received.ok(),
        }
    }
    batches.recv().ok()
}

fn slot(pid: u32, pc: VirtualAddress) -> usize {
    (pc.0 / 32) as usize ^ (pid as usize).wrapping_mul(0x9e5)
}

impl Relay {
    pub fn start(recorder: Box<Recorder>, wants_every_leg: bool) -> Result<Relay> {
        let ((queue, batches), (answer, answered)) = (mpsc::sync_channel(QUEUE_LENGTH), mpsc::channel());
        let thread = Builder::new().name("recorder".into()).spawn(move || {
            let mut reader = BatchReader::new(recorder);
            while let Some(mut batch) = next_batch(&batches) {
                reader.consume(&mut batch);
                // The other end is gone only when nobody needs the answer.
                let _ = answer.send(batch);
            }
            reader.recorder
        })?;
        let (who, window_cycles, edges, copied, functions, epoch, spare) = Default::default();
        let (batch, repeats) = (Batch::new(), if wants_every_leg { Repeats::Brief } else { Repeats::Unseen });
        Ok(Relay {
            batch,
            who,
            window_cycles,
            edges,
            copied,
            functions,
            epoch,
            repeats,
            queue,
            answered,
            spare,
            thread,
        })
    }

    #[inline(always)]
    pub fn push(&mut self, entry: Entry) {
        let tray = self.batch.tray();
        let (place, has_room) = (tray.end(), tray.has_room());
        claim_ahead(self.batch.entries.as_ptr_range().end);
        self.batch.entries.push((place, entry));
        if (self.batch.entries.len() >= BATCH_ENTRIES) | !has_room {
            self.send();
        }
    }

    #[cold]
    fn send(&mut self) {
        while let Ok(mut batch) = self.answered.try_recv() {
            for known in batch.functions.drain(..) {
                self.functions.replace(slot(known.pid, known.pc), (known, batch.epoch));
            }
            self.window_cycles = batch.window_cycles;
            self.spare.push(batch);
        }
        let full = std::mem::replace(&mut self.batch, self.spare.pop().unwrap_or_else(Batch::new));
        self.batch.epoch = self.epoch;
        // If the thread has gone, joining it tells why.
        let _ = self.queue.send(full);
    }

    /// Whether it is known to lie in one function, and to lead to the same.
    fn stays(&self, Leg { pattern, next_pc, .. }: &Leg) -> bool {
        let (KnownFunction { pid, place, .. }, epoch) = &self.functions[slot(self.who.pid, pattern.pc)];
        (*pid, *epoch) == (self.who.pid, self.epoch)
            && [pattern.pc, pattern.last_pc(), *next_pc].into_iter().all(|pc| place.holds(pc))
    }

    /// Waits for the recorder to catch up.
    pub fn end(mut self) -> Result<Box<Recorder>> {
        self.send();
        drop(self.queue);
        self.thread.thread().unpark();
        self.thread.join().map_err(|_| anyhow!("the recorder crashed"))
    }
}

impl Sink for Relay {
    fn resume(&mut self, who: Who, pc: VirtualAddress, start: Progress) -> Cycle {
        self.who = who;
        self.batch.add_counts(start.counts);
        self.push(Entry::Resume(who, pc, start.cycle));
        self.edges[usize::from(who.core)]
    }

    fn leg(&mut self, leg: &Leg) -> Interest {
        let &Leg { pattern: Pattern { id, exit, .. }, next_pc, start, before, after, .. } = leg;
        let Progress { cycle: end, counts, stack_pointer } = leg.end;
        if !self.copied.holds(id) {
            leg.patterns.copy_news(&mut self.copied, &mut self.batch.new_patterns);
        }
        let stays = exit.may_stay() && self.stays(leg);
        let has_extras = [before, after].map(|extras| !extras.is_empty());
        [before, after]
            .into_iter()
            .filter(|extras| !extras.is_empty())
            .for_each(|extras| self.batch.tray().attach(extras));
        self.batch.add_counts(counts);
        self.push(Entry::Leg(RelayedLeg {
            id,
            next_pc,
            stack_pointer,
            start,
            end,
            has_extras,
            asks: exit.may_stay() && !stays,
        }));
        // These are powers of two.
        let cycles = self.window_cycles[usize::from(self.who.core)].clamp(FIRST_INTERVAL, PipelineCounts::REACH.0);
        let from = Cycle((end.0 + cycles - 1) & !(cycles - 1));
        self.edges[usize::from(self.who.core)] = from;
        Interest { repeats: if stays { self.repeats } else { Repeats::InFull }, from }
    }

    fn swap_tray(&mut self, tray: &mut Option<Box<Tray>>) {
        std::mem::swap(&mut self.batch.tray, tray);
    }

    fn touched(&mut self, touches: &[LineTouch]) {
        self.batch.touches.extend(touches);
        self.push(Entry::Touched(touches.len()));
        if self.batch.touches.len() >= BATCH_TOUCHES {
            self.send();
        }
    }

    fn allocated(&mut self, allocation: Allocation) {
        self.push(Entry::Allocated(allocation));
    }

    fn rest(&mut self, Progress { cycle, counts, stack_pointer }: Progress) {
        self.batch.add_counts(counts);
        self.push(Entry::Rest { cycle, stack_pointer });
    }

    /// Code moves only after its censuses have come.
    fn census(&mut self, who: Who, pattern: Pattern, phase: u64, legs: u64, rank: u64) {
        self.epoch += 1;
        self.push(Entry::Census { who, id: pattern.id, phase, legs, rank });
    }

    fn forget_patterns(&mut self) {
        self.epoch += 1;
        self.copied = CopiedPatterns::default();
        self.push(Entry::ForgetPatterns);
        self.send();
    }
}
