//! Turns recording on and off for each core, so that all are recorded for the same time though they run apart.

use super::spans::Spans;
use super::{Activity, Machine};
use pmusim_model::record::{Record, Who};
use pmusim_model::{Cause, Totals};

/// How the other cores follow the one that starts or stops a recording.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Edges {
    /// At once, wherever each has got to, so that adjoining stretches and checkpoints share out every instruction.
    /// The span runs from the earliest core's cycle to the latest's, and what a core lacks of it is unrecorded.
    #[default]
    Together,
    /// When they reach the same cycle, so that many short spans add up to no more than they last. A core that has
    /// already run past is recorded for as long a little later.
    ByClock,
}

#[derive(Clone, Default)]
struct CoreRecording {
    /// While it is being recorded, its totals at the start.
    open: Option<Totals>,
    /// It is recorded until the span closes, whatever its clock says.
    leads: bool,
    /// Its time before this cycle has been accounted for.
    settled: u64,
    /// The cycles of the spans that have been accounted for, and the cycle after the last that was recorded.
    cycles: u64,
    end: u64,
    totals: Totals,
}

pub struct Recording {
    spans: Spans,
    edges: Edges,
    cores: Vec<CoreRecording>,
    /// The `who` of the last [`Record::Context`], while it still holds.
    announced: Option<Who>,
}

impl Recording {
    pub fn new(cores: usize) -> Recording {
        let cores = vec![CoreRecording::default(); cores];
        Recording { spans: Spans::default(), edges: Edges::default(), cores, announced: None }
    }
}

/// What all stretches so far add up to.
#[derive(Clone, Debug, Default)]
pub struct Recorded {
    pub cycles: u64,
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
        self.recording.spans.is_open()
    }

    pub(super) fn who(&self, index: usize) -> Who {
        let core = &self.cores[index];
        Who { core: index as u8, el: self.cpus[index].el(), pid: core.pid, thread: core.thread }
    }

    /// Says whose records come next, if that has changed.
    #[inline]
    pub(super) fn announce(&mut self) {
        self.announce_as(self.who(self.turn.core));
    }

    #[inline]
    pub(super) fn announce_as(&mut self, who: Who) {
        if self.records.enabled && self.recording.announced != Some(who) {
            self.recording.announced = Some(who);
            self.records.push(Record::Context { who, cycle: self.cluster.cycle(who.core.into()) });
        }
    }

    /// Records or stops recording what a core does next, and gives the earliest cycle at which that may change.
    #[inline]
    pub(super) fn follow_recording(&mut self, index: usize) -> u64 {
        let core = &self.recording.cores[index];
        if core.leads && core.open.is_some() {
            self.records.enabled = true;
            return u64::MAX;
        }
        self.settle_running(index);
        let (Recording { spans, edges, cores, .. }, now) = (&self.recording, self.cluster.cycle(index));
        let (is_inside, change) = spans.at(now);
        let (recorded, due) = (cores[index].cycles, spans.cycles_before(now + 1));
        let (wanted, change) = match edges {
            _ if cores[index].leads => (true, u64::MAX),
            _ if self.cores[index].activity != Activity::Running => {
                (spans.is_open() && cores[index].open.is_some(), u64::MAX)
            }
            Edges::Together => (false, u64::MAX),
            Edges::ByClock if !self.timed => (false, u64::MAX),
            Edges::ByClock if recorded < due => (true, if is_inside { change } else { now + (due - recorded) }),
            Edges::ByClock => (false, if is_inside { change.min(now + 1 + (recorded - due)) } else { change }),
        };
        self.switch_recording(index, wanted);
        self.records.enabled = wanted;
        change
    }

    /// Accounts for the cycles that a core has run.
    #[inline]
    fn settle_running(&mut self, index: usize) {
        let (core, now) = (&mut self.recording.cores[index], self.cluster.cycle(index));
        if core.open.is_some() && now > core.settled {
            (core.cycles, core.end) = (core.cycles + now - core.settled, now);
        }
        core.settled = core.settled.max(now);
    }

    #[inline]
    fn switch_recording(&mut self, index: usize, wanted: bool) {
        if wanted == self.recording.cores[index].open.is_some() {
            return;
        }
        let (totals, core) = (self.awake_totals(index), &mut self.recording.cores[index]);
        self.recording.announced = None;
        let Some(before) = core.open.take() else { return core.open = Some(totals) };
        core.totals += &(&totals - &before);
        let others_go_on = self.recording.cores.iter().any(|core| core.open.is_some());
        self.records.buffer.push(if others_go_on { Record::PauseCore(index as u8) } else { Record::Pause });
    }

    /// Idle time is left out, because the model learns of it only when a core wakes.
    fn awake_totals(&mut self, index: usize) -> Totals {
        let mut totals = self.cluster.totals(index);
        (totals[Cause::Sleep], totals[Cause::Off]) = (0, 0);
        totals
    }

    /// Accounts for the time before `until` of a core that is not running. Outside the spans, that makes up for what
    /// the core had no time to be recorded for.
    pub(super) fn record_idle(&mut self, index: usize, until: u64) {
        self.settle_running(index);
        while self.recording.cores[index].settled < until {
            let (spans, core) = (&self.recording.spans, &mut self.recording.cores[index]);
            let (start, (is_inside, change)) = (core.settled, spans.at(core.settled));
            core.settled = change.min(until);
            let cycles = spans.cycles_before(core.settled).saturating_sub(core.cycles).min(core.settled - start);
            let cause = if is_inside { self.cores[index].activity.cause() } else { Cause::Unrecorded };
            if is_inside || self.recording.edges == Edges::ByClock {
                self.record_without_running(index, cause, start, cycles);
            }
        }
    }

    fn record_without_running(&mut self, index: usize, cause: Cause, start: u64, cycles: u64) {
        if cycles > 0 {
            let (who, core) = (self.who(index), &mut self.recording.cores[index]);
            let cycle = start.max(core.end);
            (core.cycles, core.end) = (core.cycles + cycles, cycle + cycles);
            core.totals[cause] += cycles;
            self.recording.announced = None;
            self.records.buffer.extend([Record::Context { who, cycle }, Record::Idle { cause, cycles }]);
        }
    }

    /// The cycle before which no core has anything left to do.
    fn earliest_cycle(&self) -> u64 {
        (0..self.cores.len()).filter_map(|index| self.ready_cycle(index)).fold(self.now(), u64::min)
    }

    /// Opens a span if none is open, and records the current core from its next instruction on.
    pub fn start_recording(&mut self, edges: Edges) {
        if !self.is_recording() {
            self.recording.edges = edges;
            let start = if edges == Edges::Together { self.earliest_cycle() } else { self.now() };
            self.recording.spans.open(start);
            for index in (0..self.cores.len()).filter(|_| edges == Edges::Together) {
                let ahead = self.cluster.cycle(index).saturating_sub(start.max(self.recording.cores[index].end));
                self.record_without_running(index, Cause::Unrecorded, start, ahead);
                self.recording.cores[index].leads = true;
                self.follow_recording(index);
            }
        }
        self.recording.cores[self.turn.core].leads = true;
        self.follow_recording(self.turn.core);
    }

    /// Closes the open span, and records no more of the current core.
    pub fn stop_recording(&mut self) {
        if !self.is_recording() {
            return;
        }
        let together = self.recording.edges == Edges::Together;
        let end = if together { self.latest_cycle() } else { self.now() };
        self.recording.spans.close(end);
        let (current, earliest) = (self.turn.core, self.earliest_cycle());
        for index in 0..self.cores.len() {
            self.settle_running(index);
            if self.cores[index].activity != Activity::Running {
                // It may yet be woken from then on, by a core that is behind.
                self.record_idle(index, earliest);
            }
            let core = &mut self.recording.cores[index];
            core.leads = false;
            if index == current && !together {
                core.cycles = core.cycles.max(self.recording.spans.cycles_before(end));
            }
            self.follow_recording(index);
        }
        self.recording.spans.forget_before(earliest);
        self.follow_recording(current);
    }

    /// Completes the recording, and gives every core the same number of cycles.
    pub(super) fn end_recording(&mut self) {
        self.stop_recording();
        let (cores, end) = (0..self.cores.len(), self.latest_cycle());
        for index in cores.clone() {
            self.settle_running(index);
            if self.cores[index].activity != Activity::Running {
                self.record_idle(index, end);
            }
            self.switch_recording(index, false);
        }
        let recorded = self.recorded();
        let last = self.recording.cores.iter().map(|core| core.end).max().unwrap_or_default();
        for index in cores {
            let lacking = recorded.cycles - recorded.cores[index].cycles();
            let placed = lacking.min(last - self.recording.cores[index].end);
            self.record_without_running(index, Cause::Unrecorded, last - placed, placed);
            self.recording.cores[index].totals[Cause::Unrecorded] += lacking - placed;
        }
        self.records.enabled = false;
    }

    /// The counts of everything recorded so far, the open span included.
    pub fn recorded(&mut self) -> Recorded {
        let mut cores = Vec::new();
        for index in 0..self.cores.len() {
            let CoreRecording { mut totals, open, .. } = self.recording.cores[index].clone();
            open.into_iter().for_each(|before| totals += &(&self.awake_totals(index) - &before));
            cores.push(totals);
        }
        Recorded { cycles: cores.iter().map(Totals::cycles).max().unwrap_or_default(), cores }
    }
}
