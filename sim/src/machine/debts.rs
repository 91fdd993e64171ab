//! The time that an emulated kernel's work takes. Its effects are immediate, but its cycles pass turn by turn, so that
//! a long call does not carry its core past the others, a limit or the edge of a stretch.

use super::{Activity, Machine};
use pmusim_model::record::Who;
use serde::{Deserialize, Serialize};

/// Cycles that a core must spend before its next instruction.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Debt {
    pub cycles: u64,
    /// `None` for sleep, until another core has finished waking its thread.
    pub caller: Option<Caller>,
}

/// The instruction that the kernel works for.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Caller {
    pub thread: u32,
    pub pc: u64,
    pub sp: u64,
}

impl Machine {
    /// A core counts as running for as long as it has debts.
    pub(super) fn owe(&mut self, index: usize, debt: Debt) {
        if debt.cycles > 0 {
            self.cores[index].debts.push_back(debt);
        }
    }

    /// The cycle at which a core will have paid all its debts.
    pub(super) fn solvent_at(&self, index: usize) -> u64 {
        self.cluster.cycle(index) + self.cores[index].debts.iter().map(|debt| debt.cycles).sum::<u64>()
    }

    /// Has the current core spend at least a cycle on its first debt, and go no further than `horizon`.
    pub(super) fn pay_debt(&mut self, horizon: u64) {
        let (index, now) = (self.turn.core, self.now());
        let Some(debt) = self.cores[index].debts.front_mut() else { return };
        let (cycles, caller) = (horizon.saturating_sub(now).clamp(1, debt.cycles), debt.caller);
        debt.cycles -= cycles;
        self.cores[index].debts.pop_front_if(|debt| debt.cycles == 0);
        match caller {
            None => self.idle_until(index, now + cycles),
            Some(Caller { thread, pc, sp }) => {
                self.announce_as(Who { el: 1, thread, ..self.who(index) });
                self.count_as_level(index, 1);
                self.cluster.spend_in_kernel(index, pc, cycles, sp, &mut self.records);
                self.count_as_level(index, self.cpus[index].el());
            }
        }
        if self.cores[index].debts.is_empty() && !self.has_thread(index) {
            self.cores[index].activity = Activity::NoThread;
            self.ask_attention();
        }
    }
}
