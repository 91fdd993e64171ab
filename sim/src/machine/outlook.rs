//! What may still happen to each core. The scheduler and the verdict know the rest of the machine only through this.

use super::{Activity, Core, Machine};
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

fn raised(line: Option<PendingInterrupt>) -> Option<Cycle> {
    line.map(|pending| pending.raised_cycle)
}

#[inline(always)]
fn earlier(first: Option<Cycle>, second: Option<Cycle>) -> Option<Cycle> {
    first.zip(second).map(|(first, second)| first.min(second)).or(first).or(second)
}

impl Machine {
    /// What will next end a core's `wfe`, from its `own` cycle on.
    #[inline(never)]
    fn next_event(&self, core: usize, own: Cycle) -> Option<Cycle> {
        let (cpu, lines) = (&self.cores[core].cpu, self.devices.lines(core));
        let irq = raised(lines.irq).filter(|_| cpu.interrupt(true, false).is_some());
        let fiq = raised(lines.fiq).filter(|_| cpu.interrupt(false, true).is_some());
        earlier(earlier(irq, fiq), self.devices.next_event(core, own))
    }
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

    #[inline(always)]
    fn ready_cycle(&self, core: usize) -> Option<Cycle> {
        let (Core { cpu, activity, .. }, own) = (&self.cores[core], self.engine.cycle(core));
        let lines = || self.devices.lines(core);
        let woken = match activity {
            Activity::Running => return Some(own),
            Activity::Off | Activity::NoThread => None,
            Activity::WaitingForEvent => self.next_event(core, own),
            Activity::WaitingForInterrupt | Activity::Suspended if cpu.has_virtual_interrupt() => Some(own),
            Activity::WaitingForInterrupt | Activity::Suspended => earlier(raised(lines().irq), raised(lines().fiq)),
        };
        woken.map(|cycle| cycle.max(own))
    }

    #[inline]
    fn next_deadline(&self) -> Option<Cycle> {
        earlier(self.devices.next_deadline(), self.guest.deadline())
    }

    fn may_be_interrupted(&self, core: usize) -> bool {
        let (lines, core) = (self.devices.lines(core), &self.cores[core]);
        let may_come = self.next_deadline().is_some() || core.pmu.deadline() != Cycle::NEVER;
        let interrupt = core.cpu.interrupt(may_come || lines.irq.is_some(), may_come || lines.fiq.is_some());
        interrupt.is_some() || self.guest.deadline().is_some()
    }
}
