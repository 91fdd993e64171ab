//! Arm's Generic Interrupt Controller. Both versions keep their interrupts in a [`Bank`], and differ in their registers.

mod bank;
mod fields;
mod v2;
mod v3;

pub use v2::Gicv2;
pub use v3::{GicAccessor, Gicv3};

use super::controller::{Controller, Obstacle, Signals, WaitingInterrupt};
use super::peripheral::World;
use super::{BusAccess, InterruptLines, PendingInterrupt};
use bank::{Bank, GicInterrupt};
use pmusim_model::Cycle;

const SOFTWARE_GENERATED: u32 = 16;
const FIRST_SPECIAL: u32 = 1020;
const SPURIOUS: u32 = 1023;

/// What one version has of its own.
pub trait Gic {
    fn bank(&self) -> &Bank;

    fn bank_mut(&mut self) -> &mut Bank;

    fn read_register(&mut self, offset: u64, access: &BusAccess) -> u32;

    fn write_register(&mut self, offset: u64, value: u32, lanes: u32, access: &BusAccess);

    /// What in a core's interface would keep the interrupt from it.
    fn obstacle(&self, core: usize, line: &GicInterrupt) -> Option<Obstacle>;

    fn is_fiq(&self, core: usize, line: &GicInterrupt) -> bool;

    /// The most urgent interrupt for `core` of those raised by `cycle`.
    fn most_urgent(&self, core: usize, cycle: Cycle) -> Option<(u32, GicInterrupt)> {
        let offered = self.bank().offered(core).filter(|(_, line)| line.raised_cycle <= cycle);
        offered.min_by_key(|(_, line)| line.priority)
    }

    /// The same, if the core's interface lets it through.
    fn signalled(&self, core: usize, cycle: Cycle) -> Option<(u32, GicInterrupt)> {
        self.most_urgent(core, cycle).filter(|(_, line)| self.obstacle(core, line).is_none())
    }
}

/// For the core that is nearest to taking it.
fn describe_wait(gic: &impl Gic, owner: usize, intid: u32, line: &GicInterrupt) -> WaitingInterrupt {
    let in_interface = |core: usize| {
        let ahead = || gic.most_urgent(core, Cycle::NEVER).and_then(|(_, first)| gic.obstacle(core, &first));
        (core, gic.obstacle(core, line).or_else(ahead))
    };
    let targets = (0..gic.bank().cores).filter(|core| line.targets >> core & 1 != 0);
    let (core, obstacle) = targets.map(in_interface).min_by_key(|(_, held)| held.is_some()).unwrap_or((owner, None));
    WaitingInterrupt {
        core,
        pending: PendingInterrupt { intid, raised_cycle: line.raised_cycle },
        is_fiq: gic.is_fiq(core, line),
        obstacle: gic.bank().obstacle(owner, intid, line).or(obstacle),
    }
}

impl<G: Gic> Controller for G {
    fn read(&mut self, offset: u64, access: &BusAccess, _: &World) -> u32 {
        self.read_register(offset, &self.bank().view(access))
    }

    fn write(&mut self, offset: u64, value: u32, lanes: u32, access: &BusAccess, _: &World) {
        self.bank_mut().has_changed = true;
        self.write_register(offset, value, lanes, &self.bank().view(access));
    }

    fn fits(&self, cores: usize, interrupts: &[u32]) -> bool {
        cores == self.bank().cores && interrupts.iter().all(|&id| self.bank().get(0, id).is_some())
    }

    fn set_level(&mut self, core: usize, interrupt: u32, high: bool, cycle: Cycle) -> bool {
        let Some(line) = self.bank_mut().change(core, interrupt) else { return false };
        let rises = high && !line.high;
        let is_lost = rises && line.edge_triggered && line.is_pending();
        if rises {
            line.latch(line.edge_triggered.into(), cycle);
        }
        line.high = high;
        is_lost
    }

    fn pulse(&mut self, interrupt: u32, cycle: Cycle) -> bool {
        self.bank_mut().change(0, interrupt).is_some_and(|line| {
            let is_lost = line.latched != 0;
            line.latch(1, cycle);
            is_lost
        })
    }

    fn awaits(&self, core: usize, interrupt: u32) -> bool {
        self.bank().get(core, interrupt).is_some_and(|line| line.enabled && !line.is_pending())
    }

    fn drive(&mut self, signals: Signals, _: &World) -> Option<Cycle> {
        if !self.bank_mut().list_pending() {
            return None;
        }
        for (core, wiring) in signals.cores.iter_mut().enumerate() {
            wiring.lines = self.signalled(core, Cycle::NEVER).map_or_else(InterruptLines::default, |(intid, line)| {
                let (pending, is_fiq) =
                    (PendingInterrupt { intid, raised_cycle: line.raised_cycle }, self.is_fiq(core, &line));
                InterruptLines { irq: (!is_fiq).then_some(pending), fiq: is_fiq.then_some(pending) }
            });
        }
        signals.waiting.clear();
        signals.waiting.extend(self.bank().pending().map(|(owner, id, line)| describe_wait(self, owner, id, line)));
        None
    }

    fn take_new_obstacles(&mut self) -> Vec<Obstacle> {
        std::mem::take(&mut self.bank_mut().new_obstacles)
    }
}

/// Non-secure software has the less urgent half of the priorities, and sees them doubled.
fn priority_seen(priority: u8, secure: bool) -> u8 {
    match (secure, priority) {
        (true, _) => priority,
        (false, 0x80..) => priority << 1,
        (false, _) => 0,
    }
}

fn priority_meant(written: u8, secure: bool) -> u8 {
    if secure { written } else { 0x80 | written >> 1 }
}
