//! The records and notes of a run, until they are handed on.

use pmusim_db::{Batch, Note};
use pmusim_model::record::{Record, Who};
use pmusim_model::{Cause, Cycle, Cycles, Records};

#[derive(Default)]
pub struct Transcript {
    /// The model writes here too.
    pub(super) records: Records,
    notes: Vec<(usize, Note)>,
    /// The `who` of the last [`Record::Context`], while it still holds.
    announced: Option<Who>,
}

impl Transcript {
    /// Whether what the current core does next is recorded.
    #[inline]
    pub fn is_on(&self) -> bool {
        self.records.enabled
    }

    #[inline]
    pub fn switch(&mut self, on: bool) {
        self.records.enabled = on;
    }

    /// Says whose records come next, if that has changed.
    #[inline]
    pub(super) fn announce(&mut self, who: Who, cycle: Cycle) {
        if self.is_on() && self.announced != Some(who) {
            self.announced = Some(who);
            self.records.push(Record::Context { who, cycle });
        }
    }

    /// A core's next records will not start at the cycle where its last ones ended.
    pub fn forget_context(&mut self) {
        self.announced = None;
    }

    /// A core's recording stops.
    pub fn pause(&mut self, core: usize, others_go_on: bool) {
        self.announced = None;
        self.records.buffer.push(if others_go_on { Record::PauseCore(core as u8) } else { Record::Pause });
    }

    pub fn idle(&mut self, who: Who, cause: Cause, start: Cycle, cycles: Cycles) {
        self.announced = None;
        self.records.buffer.extend([Record::Context { who, cycle: start }, Record::Idle { cause, cycles }]);
    }

    pub fn note(&mut self, note: Note) {
        self.notes.push((self.records.buffer.len(), note));
    }

    /// All so far, if that is at least so many.
    pub fn take_batch(&mut self, least: usize) -> Option<Batch> {
        let is_enough = self.records.buffer.len() + self.notes.len() >= least;
        is_enough.then(|| Batch {
            records: std::mem::take(&mut self.records.buffer),
            notes: std::mem::take(&mut self.notes),
        })
    }

    /// Room for the records after a batch.
    pub fn reuse(&mut self, mut buffer: Vec<Record>) {
        buffer.clear();
        buffer.append(&mut self.records.buffer);
        self.records.buffer = buffer;
    }
}
