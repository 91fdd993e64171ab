//! Which core runs, and when one wakes.
//!
//! Decisions fall only at points that the code itself fixes, so that pausing a run changes nothing.

use super::{Activity, Machine, Pause};
use crate::devices::Pending;
use pmusim_model::Cause;
use serde::{Deserialize, Serialize};

/// With no timing, now or later, nothing depends on how far apart the cores run.
const UNTIMED_QUANTUM_FACTOR: u64 = 16;

/// A core that tries a store-exclusive again may overrun its turn by so many cycles to reach it. Hardware too keeps the
/// line for a while, or another core's stores could starve it.
const EXCLUSIVE_GRACE_CYCLES: u64 = 256;

/// While every core sleeps, so many deadlines may pass between two pauses.
const DEADLINES_PER_PAUSE: u32 = 1000;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Turn {
    pub core: usize,
    /// The cycle from which [`Machine::attend`] is due; 0 asks for it at once.
    pub attention: u64,
    /// Whether an interrupt or a change of core may come before the next instruction.
    pub at_boundary: bool,
}

impl Default for Turn {
    fn default() -> Turn {
        Turn { core: 0, attention: 0, at_boundary: true }
    }
}

impl Activity {
    /// Why a core in this state does not run.
    pub(super) fn cause(self) -> Cause {
        if matches!(self, Activity::Off | Activity::Suspended) { Cause::Off } else { Cause::Sleep }
    }
}

impl Machine {
    pub(super) fn ask_attention(&mut self) {
        self.turn.attention = 0;
    }

    /// Does what is due at the current core's time, or passes the turn on. Sleep is not skipped past `watched_cycle`.
    pub(super) fn attend(&mut self, watched_cycle: u64) -> Option<Pause> {
        let (index, now) = (self.turn.core, self.now());
        let running = self.cores[index].activity == Activity::Running;
        if running {
            self.poll_pmu();
            self.devices.advance(now);
            self.schedule_process(now);
        }
        self.wake_monitors(now);
        let others = (0..self.cores.len()).filter(|&other| other != index);
        let rival = others.filter_map(|other| self.ready_cycle(other)).min();
        let turn_end = rival.map_or(u64::MAX, |cycle| cycle.saturating_add(self.quantum(now)));
        let grace = if self.cpus[index].is_retrying_exclusive() { EXCLUSIVE_GRACE_CYCLES } else { 0 };
        if self.cores[index].activity != Activity::Running || now >= turn_end.saturating_add(grace) {
            return self.pass_turn(watched_cycle);
        }
        if self.take_interrupt(now) {
            return None;
        }
        let lines = self.devices.lines(index);
        let coming =
            [lines.irq, lines.fiq].into_iter().flatten().map(|line| line.raised_cycle).filter(|&cycle| cycle > now);
        let deadlines = coming.chain(self.next_deadline()).chain([self.pmu_deadline()]);
        self.turn.attention = deadlines.fold(turn_end, u64::min).max(now + 1);
        None
    }

    /// How far a core may lead the next. While they fight over a line, they take turns at every chance.
    fn quantum(&self, now: u64) -> u64 {
        match self.timed {
            true if self.cluster.is_contended(now) => 1,
            false if !self.cluster.keeps_history() => self.board.quantum * UNTIMED_QUANTUM_FACTOR,
            _ => self.board.quantum,
        }
    }

    pub(super) fn next_deadline(&self) -> Option<u64> {
        [self.devices.next_deadline(), self.process_deadline()].into_iter().flatten().min()
    }

    /// The loss of a reservation is an event.
    pub(super) fn wake_monitors(&mut self, now: u64) {
        for index in 0..self.cores.len() {
            let cpu = &mut self.cpus[index];
            if self.cores[index].activity == Activity::WaitingForEvent && (cpu.event || cpu.monitor_is_broken()) {
                cpu.clear_monitor();
                cpu.event = false;
                self.wake(index, now);
            }
        }
    }

    pub(super) fn send_event(&mut self) {
        let now = self.now();
        for index in 0..self.cores.len() {
            match self.cores[index].activity {
                Activity::WaitingForEvent => self.wake(index, now),
                _ => self.cpus[index].event = true,
            }
        }
        self.ask_attention();
    }

    /// When a core can next run, as far as is known now.
    pub(super) fn ready_cycle(&self, index: usize) -> Option<u64> {
        let (core, cpu, own) = (&self.cores[index], &self.cpus[index], self.cluster.cycle(index));
        let raised = |line: Option<Pending>| line.map(|pending| pending.raised_cycle);
        let earliest = |cycles: &[Option<u64>]| cycles.iter().flatten().min().map(|&cycle| cycle.max(own));
        match core.activity {
            Activity::Running => Some(own),
            Activity::Off | Activity::NoThread => None,
            Activity::WaitingForEvent => {
                let lines = self.devices.lines(index);
                let irq = raised(lines.irq).filter(|_| cpu.interrupt(true, false).is_some());
                let fiq = raised(lines.fiq).filter(|_| cpu.interrupt(false, true).is_some());
                earliest(&[irq, fiq, self.devices.next_event(index, own)])
            }
            Activity::WaitingForInterrupt | Activity::Suspended => {
                let lines = self.devices.lines(index);
                earliest(&[raised(lines.irq), raised(lines.fiq), cpu.has_virtual_interrupt().then_some(own)])
            }
        }
    }

    /// Gives the turn to the earliest core, skipping time in which all sleep. A source that has fired has no new
    /// deadline until a core attends to it, so this ends, unless a terminal may yet send a key.
    fn pass_turn(&mut self, watched_cycle: u64) -> Option<Pause> {
        for _ in 0..DEADLINES_PER_PAUSE {
            let earliest = (0..self.cores.len()).filter_map(|index| Some((self.ready_cycle(index)?, index))).min();
            let all_asleep = self.cores.iter().all(|core| core.activity != Activity::Running);
            let deadline =
                self.next_deadline().filter(|&due| all_asleep && earliest.is_none_or(|(cycle, _)| due < cycle));
            let Some(next) = deadline.or(earliest.map(|(cycle, _)| cycle)) else {
                self.halt();
                return None;
            };
            if all_asleep && next > watched_cycle {
                self.idle_until(self.turn.core, watched_cycle);
                return None;
            }
            if let (None, Some((cycle, index))) = (deadline, earliest) {
                self.wake(index, cycle);
                self.turn = Turn { core: index, ..Turn::default() };
                self.cpus[index].protect_code();
                return None;
            }
            self.devices.advance(next);
            self.schedule_process(next);
            if self.end.is_some() {
                return None;
            }
        }
        Some(Pause::Periodic)
    }

    /// Counts a core's idle time up to `cycle`, if that is later than its own.
    pub(super) fn idle_until(&mut self, index: usize, cycle: u64) {
        let (own, cause) = (self.cluster.cycle(index), self.cores[index].activity.cause());
        if cycle > own {
            self.record_idle(index, cycle);
            self.cluster.idle(index, cycle, cause, &mut Default::default());
        }
    }

    pub(super) fn wake(&mut self, index: usize, cycle: u64) {
        let activity = self.cores[index].activity;
        if activity == Activity::Running {
            return;
        }
        self.idle_until(index, cycle);
        self.cores[index].activity = Activity::Running;
        if activity.cause() == Cause::Off {
            self.power_up(index);
        }
        self.ask_attention();
    }

    /// The current core stops running.
    pub(super) fn suspend(&mut self, activity: Activity) {
        self.poll_pmu();
        if activity != Activity::WaitingForEvent {
            // The other cores' stores are not shown to its monitor meanwhile.
            self.cpu_mut().clear_monitor();
        }
        self.core_mut().activity = activity;
        self.ask_attention();
        self.turn.at_boundary = true;
    }
}
