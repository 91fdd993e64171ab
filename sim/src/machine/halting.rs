//! Ends a run when it is proved that no core can do anything new.

use super::{Activity, End, Machine};
use serde::{Deserialize, Serialize};

/// `b .-4`.
const BRANCH_BACK: u32 = 0x17ff_ffff;

/// A branch to itself or to a `wfi` or `wfe` just before it. Only an interrupt or a change to the code ends it.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct EndlessLoop {
    branch: u64,
    word: u32,
}

impl Machine {
    fn word_at(&self, index: usize, address: u64) -> Option<u32> {
        let mut word = [0; 4];
        self.cpus[index].read_virtual(address, &mut word).ok().map(|()| u32::from_le_bytes(word))
    }

    /// The current core has run a `wfi` or a `wfe`.
    pub(super) fn wait(&mut self, activity: Activity) {
        self.suspend(activity);
        if self.word_at(self.turn.core, self.cpu().pc) == Some(BRANCH_BACK) {
            self.park(self.cpu().pc);
        }
    }

    /// The current core is in an endless loop, whose branch is at `branch`.
    pub(super) fn park(&mut self, branch: u64) {
        self.core_mut().parked_in = self.word_at(self.turn.core, branch).map(|word| EndlessLoop { branch, word });
        // Its last store may have been the one that another core waits for.
        self.wake_monitors(self.now());
        if (0..self.cores.len()).all(|index| self.is_stuck(index)) {
            self.halt();
        }
    }

    fn is_parked(&self, index: usize) -> bool {
        self.cores[index].parked_in.is_some_and(|EndlessLoop { branch, word }| {
            branch.wrapping_sub(self.cpus[index].pc) <= 4 && self.word_at(index, branch) == Some(word)
        })
    }

    /// Whether a core can do nothing new unless another core acts.
    pub(super) fn is_stuck(&self, index: usize) -> bool {
        match self.cores[index].activity {
            Activity::Off => true,
            _ if self.is_parked(index) => !self.may_be_interrupted(index),
            _ => self.next_deadline().is_none() && self.ready_cycle(index).is_none(),
        }
    }

    pub(super) fn may_be_interrupted(&self, index: usize) -> bool {
        let lines = self.devices.lines(index);
        let may_come = self.next_deadline().is_some() || self.cores[index].pmu.deadline() != u64::MAX;
        let interrupt = self.cpus[index].interrupt(may_come || lines.irq.is_some(), may_come || lines.fiq.is_some());
        interrupt.is_some() || self.process_deadline().is_some()
    }

    /// Parking is how bare metal ends. It is a failure in a fault's handler, and for a Linux program.
    pub(super) fn halt(&mut self) {
        // A kernel may stop a core in the middle of an ordinary page fault.
        let fault_of = |index: usize| self.describe_unfinished_fault(index).filter(|_| self.tracker().is_none());
        let telling = |&index: &usize| (fault_of(index).is_none(), self.cores[index].activity == Activity::NoThread);
        let matters = |&index: &usize| self.cores[index].activity != Activity::Off || fault_of(index).is_some();
        let Some(index) = (0..self.cores.len()).filter(matters).min_by_key(telling) else {
            return self.finish(End::Halted("every core is powered off".into()));
        };
        let (core, cpu) = (&self.cores[index], &self.cpus[index]);
        let (doing, pc) = match core.activity {
            Activity::Running => ("in an endless loop", cpu.pc),
            Activity::Off => ("powered off", cpu.pc.wrapping_sub(4)),
            _ => ("waiting", cpu.pc.wrapping_sub(4)),
        };
        let reason = format!("{doing} at {} with nothing able to wake it", self.modules.describe(core.pid, pc));
        self.finish(match fault_of(index) {
            Some(fault) => End::Fault(format!("{fault}, whose handler never finished: the core is {reason}")),
            None if self.runs_process() => End::Fault(format!("the program hangs: it is {reason}")),
            None => End::Halted(reason),
        });
    }
}
