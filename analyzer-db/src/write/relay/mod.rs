//! The simulator's end of the recorder's thread.
//!
//! It wants every leg until the recorder has answered that its pattern stays in one function. When that answer comes
//! changes which legs are shown, but not what is made of them.

mod batch;

pub use batch::Entry;

use super::recorder::Recorder;
use super::samples::FIRST_INTERVAL;
use anyhow::{Result, anyhow};
use batch::{Batch, BatchReader, RelayedLeg};
use pmusim_model::record::{Exit, Interest, Leg, Progress, Sink, Tray, Who};
use pmusim_model::{CopiedPatterns, Cycle, Pattern};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread::{Builder, JoinHandle};

const BATCH_ENTRIES: usize = 4096;
const QUEUE_LENGTH: usize = 32;

pub struct Relay {
    batch: Batch,
    pid: u32,
    /// A window of the samples may end here.
    edge: Cycle,
    copied: CopiedPatterns,
    /// For each pattern, a process in which it is known to stay in one function.
    stays_in: Vec<Option<u32>>,
    /// It changes whenever code may have moved.
    epoch: u64,
    wants_every_leg: bool,
    queue: SyncSender<Batch>,
    answered: Receiver<Batch>,
    spare: Vec<Batch>,
    thread: JoinHandle<Box<Recorder>>,
}

impl Relay {
    pub fn start(recorder: Box<Recorder>, wants_every_leg: bool) -> Result<Relay> {
        let ((queue, batches), (answer, answered)) = (mpsc::sync_channel(QUEUE_LENGTH), mpsc::channel());
        let thread = Builder::new().name("recorder".into()).spawn(move || {
            let mut reader = BatchReader::new(recorder);
            for mut batch in batches {
                reader.consume(&mut batch);
                // The other end is gone only when nobody needs the answer.
                let _ = answer.send(batch);
            }
            reader.recorder
        })?;
        let (batch, pid, edge, copied, stays_in, epoch, spare) = Default::default();
        Ok(Relay { batch, pid, edge, copied, stays_in, epoch, wants_every_leg, queue, answered, spare, thread })
    }

    #[inline(always)]
    pub fn push(&mut self, entry: Entry) {
        self.batch.entries.push((self.batch.tray.end(), entry));
        if (self.batch.entries.len() >= BATCH_ENTRIES) | self.batch.tray.is_full() {
            self.send();
        }
    }

    #[cold]
    fn send(&mut self) {
        while let Ok(mut batch) = self.answered.try_recv() {
            for (id, pid) in batch.staying.drain(..).filter(|_| batch.epoch == self.epoch) {
                self.stays_in.resize(self.stays_in.len().max(id as usize + 1), None);
                self.stays_in[id as usize] = Some(pid);
            }
            self.spare.push(batch);
        }
        let full = std::mem::replace(&mut self.batch, self.spare.pop().unwrap_or_default());
        self.batch.epoch = self.epoch;
        // If the thread has gone, joining it tells why.
        let _ = self.queue.send(full);
    }

    fn forget_answers(&mut self) {
        self.epoch += 1;
        self.stays_in.clear();
    }

    /// Waits for the recorder to catch up.
    pub fn end(mut self) -> Result<Box<Recorder>> {
        self.send();
        drop(self.queue);
        self.thread.join().map_err(|_| anyhow!("the recorder crashed"))
    }
}

impl Sink for Relay {
    fn resume(&mut self, who: Who, start: Progress) {
        (self.pid, self.edge) = (who.pid, Cycle::RESET);
        self.batch.counts.push(*start.counts);
        self.push(Entry::Resume(who, start.cycle));
    }

    fn leg(&mut self, leg: &Leg) -> Interest {
        let &Leg { id, pc, next_pc, start, instructions, exit, is_indirect, .. } = leg;
        let Progress { cycle: end, counts, stack_pointer } = leg.end;
        if !self.copied.holds(id) {
            leg.patterns.copy_news(&mut self.copied, &mut self.batch.new_patterns);
        }
        let stays = leg.repeats
            || matches!(exit, Exit::FallThrough | Exit::Jump)
                && self.stays_in.get(id as usize) == Some(&Some(self.pid));
        let (has_counts, has_extras) = (!stays | (end >= self.edge), [!leg.before.is_empty(), !leg.after.is_empty()]);
        if has_counts {
            self.batch.counts.push(*counts);
            self.edge = Cycle(end.0.next_multiple_of(FIRST_INTERVAL));
        }
        if has_extras[0] {
            self.batch.add_extras(leg.before);
        }
        if has_extras[1] {
            self.batch.add_extras(leg.after);
        }
        self.push(Entry::Leg(RelayedLeg {
            pc,
            next_pc,
            stack_pointer,
            start,
            end,
            id,
            counted: counts.instructions(),
            bytes: leg.end_pc.beyond(pc) as u16,
            last_offset: leg.last_pc.beyond(pc) as u8,
            instructions,
            exit,
            is_indirect,
            has_counts,
            has_extras,
        }));
        Interest { lets_repeat: stays & !self.wants_every_leg, from: self.edge }
    }

    fn tray(&mut self) -> Option<&mut Tray> {
        Some(&mut self.batch.tray)
    }

    fn rest(&mut self, Progress { cycle, counts, stack_pointer }: Progress) {
        self.batch.counts.push(*counts);
        self.push(Entry::Rest { cycle, stack_pointer });
    }

    /// Code moves only after its censuses have come.
    fn census(&mut self, who: Who, pattern: Pattern, phase: u64, legs: u64, rank: u64) {
        self.forget_answers();
        self.push(Entry::Census { who, id: pattern.id, phase, legs, rank });
    }

    fn forget_patterns(&mut self) {
        self.forget_answers();
        self.copied = CopiedPatterns::default();
        self.push(Entry::ForgetPatterns);
        self.send();
    }
}
