//! Carries interrupt lines from their sources, through the controller, to the cores.

use super::controller::{ControllerModel, Signals};
use super::timer::{CoreTimers, GenericTimers};
use super::{Devices, InterruptLines, WiredDevice};
use crate::board::{FIRST_SHARED_INTERRUPT, MAX_CORES};
use crate::checkpoint::{stored, stored_as};
use anyhow::{Result, ensure};
use pmusim_model::{Cycle, Cycles};
use std::collections::BTreeMap;

/// All that the devices keep for one core: its own sources of interrupts, and what the controller signals to it.
#[derive(Clone)]
pub struct CoreWiring {
    pub timers: CoreTimers,
    pub pmu_line: bool,
    pub lines: InterruptLines,
}

stored_as!(struct CoreWiring => stored::CoreWiring { timers, pmu_line, lines });

impl CoreWiring {
    pub fn new(timers: &GenericTimers) -> CoreWiring {
        CoreWiring { timers: timers.fresh(), pmu_line: false, lines: InterruptLines::default() }
    }
}

/// An input of the controller that is high.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct HighInput {
    /// 0 for a shared interrupt.
    core: usize,
    interrupt: u32,
    /// For a timer, the cycle at which it expired. A core that lags the others can set its timer again to a
    /// time that they have passed: the line then never seems to fall, but this changes.
    since: Option<Cycle>,
}

stored_as!(struct HighInput => stored::HighInput { core, interrupt, since });

impl HighInput {
    fn shared(interrupt: u32) -> HighInput {
        HighInput { core: 0, interrupt, since: None }
    }
}

impl Devices {
    /// Brings everything up to date. What has just changed did so at `cycle`.
    pub(super) fn settle(&mut self, cycle: Cycle) {
        let mut rises = self.unawaited_rises(cycle);
        self.world.now = self.world.now.max(cycle);
        self.quiet_until = None;
        for device in &mut self.devices {
            device.model.get().catch_up(&mut self.world);
        }
        self.run_periodic_sources(cycle, &mut rises);
        let high = self.high_inputs();
        let Some(controller) = self.controller.as_mut().map(ControllerModel::get) else { return };
        for fallen in self.high.iter().filter(|input| !high.contains(input)) {
            controller.set_level(fallen.core, fallen.interrupt, false, cycle);
        }
        for risen in high.iter().filter(|input| !self.high.contains(input)) {
            let rise = rises.iter().find(|(interrupt, _)| *interrupt == risen.interrupt).map(|(_, rise)| *rise);
            if controller.set_level(risen.core, risen.interrupt, true, risen.since.or(rise).unwrap_or(cycle))
                && self.counts_lost_pulses
            {
                lose(&mut self.lost_pulses, risen.interrupt, 1);
            }
        }
        self.high = high;
        let own = controller.drive(Signals { cores: &mut self.cores, waiting: &mut self.waiting }, &self.world);
        self.deadline = earlier(own, self.next_source_deadline()).map(|due| due.max(self.world.now + Cycles::ONE));
    }

    /// A device's line that the controller ignores has no deadline, so this finds when each such is to rise, by `cycle`.
    fn unawaited_rises(&mut self, cycle: Cycle) -> Vec<(u32, Cycle)> {
        let (world, mut rises) = (&self.world, Vec::new());
        let Some(controller) = self.controller.as_mut().filter(|_| cycle > world.now) else { return rises };
        for WiredDevice { model, interrupts } in self.devices.iter_mut().filter(|wired| !wired.interrupts.is_empty()) {
            let device = model.get();
            let rise = |lines: u32| device.deadline(lines, world).filter(|due| *due <= cycle);
            let low = !device.lines() & (u32::MAX >> (u32::BITS - interrupts.len() as u32));
            if low != 0 && rise(low).is_some() {
                let ignored = (0..).zip(interrupts.clone()).filter(|(_, id)| !controller.get().awaits(0, *id));
                rises.extend(ignored.filter_map(|(line, id)| Some((id, rise(low & 1 << line)?.max(world.now)))));
            }
        }
        rises
    }

    /// Adds to `rises` the lines that stay high.
    fn run_periodic_sources(&mut self, cycle: Cycle, rises: &mut Vec<(u32, Cycle)>) {
        let Some(controller) = self.controller.as_mut().map(ControllerModel::get) else { return };
        for source in &mut self.periodic {
            let (first, was_high) = (source.deadline(&self.world).map_or(cycle, |due| due.min(cycle)), source.high);
            let Some(further) = source.catch_up(&self.world).checked_sub(1) else { continue };
            rises.push((source.interrupt, first));
            let is_lost =
                if source.acknowledge.is_some() { was_high } else { controller.pulse(source.interrupt, first) };
            if self.counts_lost_pulses {
                lose(&mut self.lost_pulses, source.interrupt, further + u64::from(is_lost));
            }
        }
    }

    /// Whether everything that a checkpoint has wired up is there.
    pub(super) fn check(&mut self) -> Result<()> {
        let cores = self.core_count();
        ensure!((1..=MAX_CORES).contains(&cores), "its devices are wired to {cores} cores");
        ensure!(self.high.iter().all(|input| input.core < cores), "its devices disagree about the cores");
        let mut targets = self.windows.iter().filter_map(|window| window.device);
        ensure!(targets.all(|index| index < self.devices.len()), "an address leads to no device");

        let outputs = self.devices.iter().map(|device| device.interrupts.clone());
        ensure!(outputs.clone().all(|lines| lines.len() <= u32::BITS as usize), "a device has too many interrupts");
        let mut interrupts: Vec<u32> = outputs.flatten().chain(self.timers.interrupts).collect();
        interrupts.extend(self.periodic.iter().map(|source| source.interrupt));
        interrupts.extend(self.high.iter().map(|input| input.interrupt));
        interrupts.extend((0..cores).map(|core| self.pmu_input(core).interrupt));
        let fits = self.controller.as_mut().is_none_or(|controller| controller.get().fits(cores, &interrupts));
        ensure!(fits, "its interrupt controller does not fit its devices");
        Ok(())
    }

    fn pmu_input(&self, core: usize) -> HighInput {
        match self.pmu_interrupt {
            first @ FIRST_SHARED_INTERRUPT.. => HighInput::shared(first.saturating_add(core as u32)),
            interrupt => HighInput { core, interrupt, since: None },
        }
    }

    fn high_inputs(&mut self) -> Vec<HighInput> {
        let mut high = Vec::new();
        for WiredDevice { model, interrupts } in &mut self.devices {
            let lines = model.get().lines();
            high.extend(
                interrupts.clone().filter(|id| lines >> (id - interrupts.start) & 1 != 0).map(HighInput::shared),
            );
        }
        high.extend(
            self.periodic.iter().filter(|source| source.high).map(|source| HighInput::shared(source.interrupt)),
        );
        for (core, wiring) in self.cores.iter().enumerate() {
            let expired = self.timers.armed(&wiring.timers).filter(|(_, due)| *due <= self.world.now);
            high.extend(expired.map(|(interrupt, due)| HighInput { core, interrupt, since: Some(due) }));
            high.extend(wiring.pmu_line.then(|| self.pmu_input(core)));
        }
        high
    }

    /// Sources that the controller would ignore have none: they are caught up when next looked at.
    fn next_source_deadline(&mut self) -> Option<Cycle> {
        let (controller, world) = (self.controller.as_mut()?.get(), &self.world);
        let mut deadline = None;
        for WiredDevice { model, interrupts } in &mut self.devices {
            let awaited = interrupts.clone().filter(|id| controller.awaits(0, *id));
            let awaited = awaited.map(|id| 1 << (id - interrupts.start)).sum();
            if awaited != 0 {
                deadline = earlier(deadline, model.get().deadline(awaited, world));
            }
        }
        for source in self.periodic.iter().filter(|source| !source.high && controller.awaits(0, source.interrupt)) {
            deadline = earlier(deadline, source.deadline(world));
        }
        for (core, wiring) in self.cores.iter().enumerate() {
            let ahead =
                self.timers.armed(&wiring.timers).filter(|(id, due)| *due > world.now && controller.awaits(core, *id));
            deadline = earlier(deadline, ahead.map(|(_, due)| due).min());
        }
        deadline
    }
}

fn lose(lost_pulses: &mut BTreeMap<u32, u64>, interrupt: u32, pulses: u64) {
    if pulses > 0 {
        let total = lost_pulses.entry(interrupt).or_default();
        *total = total.saturating_add(pulses);
    }
}

fn earlier(first: Option<Cycle>, second: Option<Cycle>) -> Option<Cycle> {
    first.into_iter().chain(second).min()
}
