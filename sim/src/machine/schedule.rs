//! Which core runs, when one wakes, and when nothing more can happen.
//!
//! Decisions fall only at points that the code itself fixes, so that pausing a run changes nothing.

use super::{Activity, End, Machine};
use crate::devices::Pending;
use pmusim_model::Cause;
use serde::{Deserialize, Serialize};

/// With no timing there are no snoops to interleave finely for.
const UNTIMED_QUANTUM_FACTOR: u64 = 16;

/// Devices that tick this often while every core sleeps, and wake none, never will.
const MAX_UNHEARD_TICKS: u32 = 200_000;

/// `b .-4`.
const BRANCH_BACK: u32 = 0x17ff_ffff;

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
    pub(super) fn attend(&mut self, watched_cycle: u64) {
        let (index, now) = (self.turn.core, self.now());
        let running = self.cores[index].activity == Activity::Running;
        if running {
            self.poll_pmu();
            self.devices.advance(now);
            self.schedule_process(now);
        }
        if self.cores.len() > 1 {
            self.wake_monitors(now);
        }
        let others = (0..self.cores.len()).filter(|&other| other != index);
        let rival = others.filter_map(|other| self.ready_cycle(other)).min();
        let turn_end = rival.map_or(u64::MAX, |cycle| cycle.saturating_add(self.quantum()));
        if self.cores[index].activity != Activity::Running || now >= turn_end {
            return self.pass_turn(watched_cycle);
        }
        if self.take_interrupt(now) {
            return;
        }
        let lines = self.devices.lines(index);
        let coming =
            [lines.irq, lines.fiq].into_iter().flatten().map(|line| line.raised_cycle).filter(|&cycle| cycle > now);
        let monitors = self.cores.iter().any(|core| core.activity == Activity::WaitingForEvent);
        let polls = [self.next_deadline(), Some(self.pmu_deadline()), monitors.then(|| now + self.quantum())];
        self.turn.attention = coming.chain(polls.into_iter().flatten()).fold(turn_end, u64::min).max(now + 1);
    }

    fn quantum(&self) -> u64 {
        self.board.quantum * if self.timed { 1 } else { UNTIMED_QUANTUM_FACTOR }
    }

    fn next_deadline(&self) -> Option<u64> {
        [self.devices.next_deadline(), self.process_deadline()].into_iter().flatten().min()
    }

    /// A store by another core to a monitored location is an event.
    fn wake_monitors(&mut self, now: u64) {
        for index in 0..self.cores.len() {
            if self.cores[index].activity == Activity::WaitingForEvent && self.cpus[index].monitor_is_broken() {
                self.cpus[index].clear_monitor();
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

    /// Gives the turn to the earliest core, skipping time in which all sleep.
    fn pass_turn(&mut self, watched_cycle: u64) {
        for _ in 0..MAX_UNHEARD_TICKS {
            let earliest = (0..self.cores.len()).filter_map(|index| Some((self.ready_cycle(index)?, index))).min();
            let all_asleep = self.cores.iter().all(|core| core.activity != Activity::Running);
            let deadline =
                self.next_deadline().filter(|&due| all_asleep && earliest.is_none_or(|(cycle, _)| due < cycle));
            let Some(next) = deadline.or(earliest.map(|(cycle, _)| cycle)) else { break };
            if all_asleep && next > watched_cycle {
                return self.sleep_until(watched_cycle);
            }
            match (deadline, earliest) {
                (None, Some((cycle, index))) => {
                    self.wake(index, cycle);
                    self.turn = Turn { core: index, ..Turn::default() };
                    return self.cpus[index].protect_code();
                }
                _ => {
                    self.devices.advance(next);
                    self.schedule_process(next);
                }
            }
            if self.end.is_some() {
                return;
            }
        }
        self.halt();
    }

    /// Counts a core's idle time up to `cycle`, if that is later than its own.
    pub(super) fn idle_until(&mut self, index: usize, cycle: u64) {
        let (own, cause) = (self.cluster.cycle(index), self.cores[index].activity.cause());
        if cycle > own {
            self.record_idle(index, cause, own..cycle);
            self.cluster.idle(index, cycle, cause, &mut Default::default());
        }
    }

    fn sleep_until(&mut self, cycle: u64) {
        self.idle_until(self.turn.core, cycle);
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
        self.core_mut().activity = activity;
        self.ask_attention();
        self.turn.at_boundary = true;
    }

    pub(super) fn wait(&mut self, activity: Activity) {
        self.suspend(activity);
        let mut next = [0; 4];
        if self.cpu().read_virtual(self.cpu().pc, &mut next).is_ok() && u32::from_le_bytes(next) == BRANCH_BACK {
            self.park();
        }
    }

    /// The current core is in a loop that only an interrupt can end.
    pub(super) fn park(&mut self) {
        self.core_mut().parked = true;
        // Its last store may have been the one that another core waits for.
        self.wake_monitors(self.now());
        if (0..self.cores.len()).all(|index| self.is_stuck(index)) {
            self.halt();
        }
    }

    /// Whether a core can do nothing new unless another core acts.
    fn is_stuck(&self, index: usize) -> bool {
        let (core, cpu, lines) = (&self.cores[index], &self.cpus[index], self.devices.lines(index));
        let ticking = self.next_deadline().is_some();
        if !core.parked {
            return core.activity == Activity::Off || !ticking && self.ready_cycle(index).is_none();
        }
        let may_come = ticking || core.pmu.deadline() != u64::MAX;
        let interrupt = cpu.interrupt(may_come || lines.irq.is_some(), may_come || lines.fiq.is_some());
        interrupt.is_none() && self.process_deadline().is_none()
    }

    fn halt(&mut self) {
        let index = (0..self.cores.len()).find(|&index| self.cores[index].activity != Activity::Off);
        let Some((core, cpu)) = index.map(|index| (&self.cores[index], &self.cpus[index])) else {
            return self.finish(End::Halted("every core is powered off".into()));
        };
        let (doing, pc) = match core.activity {
            Activity::Running => ("in an endless loop", cpu.pc),
            _ => ("waiting", cpu.pc.wrapping_sub(4)),
        };
        let mut reason = format!("{doing} at {} with nothing able to wake it", self.modules.describe(core.pid, pc));
        if let Some(open) = &core.exceptions.unfinished_fault {
            reason += &format!(", in the handler of: {} at {}", open.what, self.modules.describe(core.pid, open.pc));
        }
        self.finish(End::Halted(reason));
    }
}
