//! Turns recording on and off, and keeps every core's recorded time equal.
//!
//! Cores run up to a quantum apart. A stretch lasts from the earliest core's time to the latest's,
//! and what a core lacks at either edge is recorded as sleep.

use super::{Activity, Machine};
use pmusim_model::record::{Record, Who};
use pmusim_model::{Cause, Totals};
use std::ops::Range;

#[derive(Default)]
pub struct Recording {
    /// The first cycle of the open stretch, and each core's totals then.
    open: Option<(u64, Vec<Totals>)>,
    /// The `who` of the last [`Record::Context`], while it still holds.
    announced: Option<Who>,
    closed: Recorded,
}

/// What all stretches so far add up to.
#[derive(Clone, Debug, Default)]
pub struct Recorded {
    pub cycles: u64,
    /// Cycles shown as sleep in which a core was running outside the stretch, over all cores.
    pub padding: u64,
    pub cores: Vec<Totals>,
}

impl Recorded {
    pub fn all_cores(&self) -> Totals {
        let mut sum = Totals::default();
        self.cores.iter().for_each(|core| sum += core);
        sum
    }
}

impl Machine {
    pub fn is_recording(&self) -> bool {
        self.recording.open.is_some()
    }

    fn who(&self, index: usize) -> Who {
        let core = &self.cores[index];
        Who { core: index as u8, el: self.cpus[index].el(), pid: core.pid, thread: core.thread }
    }

    /// Says whose records come next, if that has changed.
    #[inline]
    pub(super) fn announce(&mut self) {
        self.announce_as(self.who(self.turn.core));
    }

    #[inline]
    fn announce_as(&mut self, who: Who) {
        if self.records.enabled && self.recording.announced != Some(who) {
            self.recording.announced = Some(who);
            self.records.push(Record::Context { who, cycle: self.cluster.cycle(who.core.into()) });
        }
    }

    /// Lets a running core work in the emulated kernel, at EL1, for the instruction at `pc`.
    pub(super) fn spend_in_kernel(&mut self, index: usize, pc: u64, sp: u64, cycles: u64) {
        if cycles == 0 {
            return;
        }
        self.announce_as(Who { el: 1, ..self.who(index) });
        self.count_as_level(index, 1);
        self.cluster.spend_in_kernel(index, pc, cycles, sp, &mut self.records);
        self.count_as_level(index, self.cpus[index].el());
    }

    pub(super) fn record_idle(&mut self, index: usize, cause: Cause, cycles: Range<u64>) {
        let Some((start, _)) = self.recording.open else { return };
        let cycle = cycles.start.max(start);
        if cycles.end > cycle {
            self.recording.announced = None;
            self.recording.closed.cores[index][cause] += cycles.end - cycle;
            self.records.push(Record::Context { who: self.who(index), cycle });
            self.records.push(Record::Idle { cause, cycles: cycles.end - cycle });
        }
    }

    /// Fills what a core lacks at an edge of the stretch.
    fn pad(&mut self, index: usize, cycles: Range<u64>) {
        let activity = self.cores[index].activity;
        if activity == Activity::Running {
            self.recording.closed.padding += cycles.end.saturating_sub(cycles.start);
        }
        self.record_idle(index, activity.cause(), cycles);
    }

    /// Idle time is left out, because the model learns of it only when a core wakes.
    fn awake_totals(&mut self, index: usize) -> Totals {
        let mut totals = self.cluster.totals(index);
        (totals[Cause::Sleep], totals[Cause::Off]) = (0, 0);
        totals
    }

    pub fn start_recording(&mut self) {
        if self.is_recording() {
            return;
        }
        let cores = 0..self.cores.len();
        let start = cores.clone().filter_map(|index| self.ready_cycle(index)).fold(self.now(), u64::min);
        self.recording.open = Some((start, cores.clone().map(|index| self.awake_totals(index)).collect()));
        self.recording.closed.cores.resize_with(self.cores.len(), Totals::default);
        self.records.enabled = true;
        for index in cores {
            self.pad(index, start..self.cluster.cycle(index));
        }
    }

    pub fn stop_recording(&mut self) {
        let Some((start, before)) = self.recording.open.clone() else { return };
        let end = self.latest_cycle();
        for (index, before) in before.iter().enumerate() {
            self.pad(index, self.cluster.cycle(index)..end);
            let counted = &self.awake_totals(index) - before;
            self.recording.closed.cores[index] += &counted;
        }
        self.recording.closed.cycles += end - start;
        self.records.push(Record::Pause);
        self.records.enabled = false;
        (self.recording.open, self.recording.announced) = (None, None);
    }

    /// The counts of everything recorded so far, the open stretch included.
    pub fn recorded(&mut self) -> Recorded {
        let mut recorded = self.recording.closed.clone();
        recorded.cores.resize_with(self.cores.len(), Totals::default);
        if let Some((start, before)) = self.recording.open.clone() {
            recorded.cycles += self.latest_cycle() - start;
            for (index, before) in before.iter().enumerate() {
                recorded.cores[index] += &(&self.awake_totals(index) - before);
            }
        }
        recorded
    }
}
