//! What the machine asks of the interrupt controller, apart from its accesses on the bus.

use super::controller::{ControllerModel, InterruptSource, Obstacle, WaitingInterrupt};
use super::gic::{GicAccessor, Gicv3};
use super::{Devices, PendingInterrupt, Refusal, WiredDevice};
use pmusim_isa::SysReg;
use pmusim_model::{Cycle, Cycles};
use std::collections::BTreeMap;

/// A source that is to fire later than this was probably never set: a comparator at its reset value will, in the end.
const FORESEEN_SECONDS: u64 = 60;

impl Devices {
    /// Only those that were raised by the latest access, or that the controller was awaiting.
    #[inline]
    pub fn waiting(&self) -> &[WaitingInterrupt] {
        &self.waiting
    }

    /// Brings up to `now` even the sources that the controller ignores.
    pub fn catch_up(&mut self, now: Cycle) {
        self.advance(now);
        self.settle(now);
    }

    pub fn is_controller(&self, address: u64) -> bool {
        self.windows.iter().find(|window| window.range.contains(&address)).is_some_and(|window| window.device.is_none())
    }

    pub fn take_new_obstacles(&mut self) -> Vec<Obstacle> {
        self.controller.as_mut().map(|controller| controller.get().take_new_obstacles()).unwrap_or_default()
    }

    /// By interrupt, the pulses that came while an earlier one was pending. The caller takes out what it has reported.
    pub fn lost_pulses(&mut self) -> &mut BTreeMap<u32, u64> {
        &mut self.lost_pulses
    }

    pub fn count_lost_pulses(&mut self, counts: bool) {
        self.counts_lost_pulses = counts;
    }

    /// The timers and devices that are set to raise an interrupt which is disabled at the controller.
    pub fn coming_in_vain(&mut self) -> Vec<WaitingInterrupt> {
        let (world, mut coming) = (&self.world, Vec::new());
        for WiredDevice { model, interrupts } in &mut self.devices {
            let device = model.get();
            let low = (0..).zip(interrupts.clone()).filter(|(line, _)| device.lines() >> line & 1 == 0);
            coming.extend(low.filter_map(|(line, id)| Some((0, id, device.deadline(1 << line, world)?))));
        }
        for (core, wiring) in self.cores.iter().enumerate() {
            let ahead = self.timers.armed(&wiring.timers).filter(|(_, due)| *due > world.now);
            coming.extend(ahead.map(|(id, due)| (core, id, due)));
        }
        let horizon = world.now.saturating_add(Cycles(FORESEEN_SECONDS * world.clock.hz()));
        let Some(controller) = self.controller.as_mut().map(ControllerModel::get) else { return Vec::new() };
        let is_waiting = |source| self.waiting.iter().any(|waiting| waiting.source() == source);
        let in_vain = coming.into_iter().filter(|&(core, intid, due)| {
            due <= horizon && !controller.awaits(core, intid) && !is_waiting(InterruptSource::new(core, intid))
        });
        Vec::from_iter(in_vain.map(|(core, intid, raised_cycle)| WaitingInterrupt {
            core,
            pending: PendingInterrupt { intid, raised_cycle },
            is_fiq: false,
            obstacle: Some(Obstacle::Disabled(InterruptSource::new(core, intid))),
        }))
    }

    #[inline]
    fn gicv3(&mut self) -> Option<&mut Gicv3> {
        if let Some(ControllerModel::Gicv3(gic)) = &mut self.controller { Some(gic) } else { None }
    }

    /// Without a GICv3, its system registers are undefined.
    pub fn check_gic(&mut self, core: usize, register: SysReg, write: bool, who: &GicAccessor) -> Result<(), Refusal> {
        self.gicv3().ok_or(Refusal::Undefined)?.check_access(core, register, write, who)
    }

    /// `access` is a register and what is written to it, if anything. Gives what a read reads.
    pub fn access_gic(
        &mut self,
        core: usize,
        access: (SysReg, Option<u64>),
        who: &GicAccessor,
        now: Cycle,
    ) -> Result<u64, Refusal> {
        self.catch_up(now);
        let value = self.gicv3().ok_or(Refusal::Undefined)?.access(core, access, who, now)?;
        self.settle(now);
        Ok(value)
    }

    /// Call it when a core's level or security state may have changed.
    #[inline]
    pub fn follow_core(&mut self, core: usize, el: u8, secure: bool, now: Cycle) {
        if self.gicv3().is_some_and(|gic| gic.follow_core(core, el, secure)) {
            self.catch_up(now);
        }
    }

    /// One that `is_suspended` is to be woken by an interrupt.
    pub fn power_down_interface(&mut self, core: usize, is_suspended: bool, now: Cycle) {
        if self.gicv3().map(|gic| gic.power_down(core, is_suspended)).is_some() {
            self.catch_up(now);
        }
    }

    pub fn power_up_interface(&mut self, core: usize, now: Cycle) {
        if self.gicv3().map(|gic| gic.power_up(core)).is_some() {
            self.catch_up(now);
        }
    }
}
