//! What may still happen to each core. The scheduler and the verdict know the rest of the machine only through this.

use super::{Activity, Machine};
use crate::devices::PendingInterrupt;
use pmusim_model::Cycle;

pub trait Outlook {
    fn core_count(&self) -> usize;

    fn is_running(&self, core: usize) -> bool;

    /// When a core can next run, as far as is known now.
    fn ready_cycle(&self, core: usize) -> Option<Cycle>;

    /// When a device or an emulated kernel next has something to do.
    fn next_deadline(&self) -> Option<Cycle>;

    /// Whether anything, now or later, could take a core away from the code that it is in.
    fn may_be_interrupted(&self, core: usize) -> bool;
}

impl Outlook for Machine {
    #[inline]
    fn core_count(&self) -> usize {
        self.cores.len()
    }

    #[inline]
    fn is_running(&self, core: usize) -> bool {
        self.cores[core].is_running()
    }

    fn ready_cycle(&self, core: usize) -> Option<Cycle> {
        let (cpu, own) = (&self.cores[core].cpu, self.engine.cycle(core));
        let raised = |line: Option<PendingInterrupt>| line.map(|pending| pending.raised_cycle);
        let earliest = |cycles: &[Option<Cycle>]| cycles.iter().flatten().min().map(|&cycle| cycle.max(own));
        match self.cores[core].activity {
            Activity::Running => Some(own),
            Activity::Off | Activity::NoThread => None,
            Activity::WaitingForEvent => {
                let lines = self.devices.lines(core);
                let irq = raised(lines.irq).filter(|_| cpu.interrupt(true, false).is_some());
                let fiq = raised(lines.fiq).filter(|_| cpu.interrupt(false, true).is_some());
                earliest(&[irq, fiq, self.devices.next_event(core, own)])
            }
            Activity::WaitingForInterrupt | Activity::Suspended => {
                let lines = self.devices.lines(core);
                earliest(&[raised(lines.irq), raised(lines.fiq), cpu.has_virtual_interrupt().then_some(own)])
            }
        }
    }

    fn next_deadline(&self) -> Option<Cycle> {
        self.devices.next_deadline().into_iter().chain(self.guest.deadline()).min()
    }

    fn may_be_interrupted(&self, core: usize) -> bool {
        let (lines, core) = (self.devices.lines(core), &self.cores[core]);
        let may_come = self.next_deadline().is_some() || core.pmu.deadline() != Cycle::NEVER;
        let interrupt = core.cpu.interrupt(may_come || lines.irq.is_some(), may_come || lines.fiq.is_some());
        interrupt.is_some() || self.guest.deadline().is_some()
    }
}
