//! The GICv2 interrupt controller, with the Security Extensions where there is an EL3, and no virtual interface.

mod distributor;
mod interface;

use super::controller::Controller;
use super::peripheral::{SECOND_BLOCK, World};
use super::{BusAccess, CoreWiring};
use crate::board::{Board, FIRST_SHARED_INTERRUPT};
use crate::checkpoint::{stored, stored_as};
use anyhow::{Result, ensure};
use interface::CpuInterface;
use pmusim_model::Cycle;

const SOFTWARE_GENERATED: u32 = 16;

#[derive(Clone, Copy, Default)]
struct GicInterrupt {
    enabled: bool,
    group1: bool,
    edge_triggered: bool,
    high: bool,
    /// Pending whatever the line does. For a software-generated interrupt, a bit for each sender.
    latched: u8,
    active: bool,
    priority: u8,
    targets: u8,
    raised_cycle: Cycle,
}

stored_as!(struct GicInterrupt => stored::GicInterrupt {
    enabled, group1, edge_triggered, high, latched, active, priority, targets, raised_cycle,
});

impl GicInterrupt {
    fn is_pending(&self) -> bool {
        self.latched != 0 || (self.high && !self.edge_triggered)
    }

    fn latch(&mut self, senders: u8, cycle: Cycle) {
        if !self.is_pending() {
            self.raised_cycle = cycle;
        }
        self.latched |= senders;
    }
}

pub struct Gic {
    /// Every core's private interrupts, then the shared ones.
    interrupts: Vec<GicInterrupt>,
    interfaces: Vec<CpuInterface>,
    /// A bit for each group.
    forwarding: u32,
    has_security: bool,
    /// A GIC-400 with each 4 KiB of registers repeated over 64 KiB.
    spread: bool,
    lines_are_current: bool,
}

stored_as!(struct Gic => stored::Gic {
    interrupts, interfaces, forwarding, has_security, spread,
} transient { lines_are_current } then Gic::check);

impl Gic {
    pub fn new(board: &Board, count: u32, spread: bool) -> Gic {
        let private = (0..board.cores).flat_map(|core| {
            (0..FIRST_SHARED_INTERRUPT).map(move |id| {
                let software = id < SOFTWARE_GENERATED;
                GicInterrupt {
                    enabled: software,
                    edge_triggered: software,
                    targets: 1 << core,
                    ..GicInterrupt::default()
                }
            })
        });
        let shared = GicInterrupt { targets: (board.cores == 1).into(), ..GicInterrupt::default() };
        let mut gic = Gic {
            interrupts: private.chain((FIRST_SHARED_INTERRUPT..count).map(|_| shared)).collect(),
            interfaces: Vec::new(),
            forwarding: 0,
            has_security: board.entry.highest_el() == 3,
            spread,
            lines_are_current: false,
        };
        gic.interfaces = vec![CpuInterface::new(gic.priority_bits()); board.cores];
        if !board.entry.secure() {
            gic.give_to_non_secure_state();
        }
        gic
    }

    /// What secure firmware does before it starts a non-secure program.
    pub fn give_to_non_secure_state(&mut self) {
        if self.has_security {
            self.interrupts.iter_mut().for_each(|line| (line.group1, line.priority) = (true, 0x80));
            self.interfaces.iter_mut().for_each(|interface| interface.priority_mask = 0x80);
        }
    }

    /// A mask of those that are implemented.
    fn priority_bits(&self) -> u8 {
        if self.spread { 0xf8 } else { 0xff }
    }

    fn first_shared_slot(&self) -> usize {
        self.interfaces.len() * FIRST_SHARED_INTERRUPT as usize
    }

    fn slot(&self, core: usize, id: u32) -> usize {
        match id.checked_sub(FIRST_SHARED_INTERRUPT) {
            Some(shared) => self.first_shared_slot() + shared as usize,
            None => core * FIRST_SHARED_INTERRUPT as usize + id as usize,
        }
    }

    fn interrupt(&mut self, core: usize, id: u32) -> Option<&mut GicInterrupt> {
        let slot = self.slot(core, id);
        self.interrupts.get_mut(slot)
    }

    /// The most urgent interrupt for `core` of those raised by `cycle`.
    fn most_urgent(&self, core: usize, cycle: Cycle) -> Option<(u32, GicInterrupt)> {
        let private = &self.interrupts[self.slot(core, 0)..][..FIRST_SHARED_INTERRUPT as usize];
        let all =
            (0..).zip(private).chain((FIRST_SHARED_INTERRUPT..).zip(&self.interrupts[self.first_shared_slot()..]));
        all.filter(|(_, line)| line.enabled && line.is_pending() && !line.active && line.raised_cycle <= cycle)
            .filter(|(_, line)| line.targets >> core & 1 != 0 && self.forwarding >> u8::from(line.group1) & 1 != 0)
            .min_by_key(|(_, line)| line.priority)
            .map(|(id, line)| (id, *line))
    }

    /// Whether `offset` is in the CPU interface, and the offset there or in the distributor.
    fn decode(&self, offset: u64) -> (bool, u32) {
        let within = (offset % SECOND_BLOCK) as u32;
        (offset >= SECOND_BLOCK, if self.spread { (within & 0xfff) | (within >> 16) << 12 } else { within })
    }

    /// Without the Security Extensions every access sees all.
    fn view(&self, access: &BusAccess) -> BusAccess {
        BusAccess { secure: access.secure || !self.has_security, ..*access }
    }

    fn check(&self) -> Result<()> {
        ensure!(self.interrupts.len() >= self.first_shared_slot(), "the GIC lacks a core's interrupts");
        Ok(())
    }
}

impl Controller for Gic {
    fn read(&mut self, offset: u64, access: &BusAccess, _: &World) -> u32 {
        match self.decode(offset) {
            (true, offset) => self.read_interface(offset, &self.view(access)),
            (false, offset) => self.read_distributor(offset, &self.view(access)),
        }
    }

    fn write(&mut self, offset: u64, value: u32, lanes: u32, access: &BusAccess, _: &World) {
        self.lines_are_current = false;
        match self.decode(offset) {
            (true, offset) => self.write_interface(offset, value, &self.view(access)),
            (false, offset) => self.write_distributor(offset, value, lanes, &self.view(access)),
        }
    }

    fn fits(&self, cores: usize, interrupts: &[u32]) -> bool {
        cores == self.interfaces.len() && interrupts.iter().all(|&id| self.slot(0, id) < self.interrupts.len())
    }

    fn set_level(&mut self, core: usize, interrupt: u32, high: bool, cycle: Cycle) {
        self.lines_are_current = false;
        let Some(line) = self.interrupt(core, interrupt) else { return };
        if high && !line.high {
            line.latch(line.edge_triggered.into(), cycle);
        }
        line.high = high;
    }

    fn pulse(&mut self, interrupt: u32, cycle: Cycle) {
        self.lines_are_current = false;
        if let Some(line) = self.interrupt(0, interrupt) {
            line.latch(1, cycle);
        }
    }

    fn awaits(&self, core: usize, interrupt: u32) -> bool {
        self.interrupts.get(self.slot(core, interrupt)).is_some_and(|line| line.enabled && !line.is_pending())
    }

    fn drive(&mut self, cores: &mut [CoreWiring], _: &World) -> Option<Cycle> {
        if !std::mem::replace(&mut self.lines_are_current, true) {
            for (core, wiring) in cores.iter_mut().enumerate() {
                wiring.lines = self.signal(core);
            }
        }
        None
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
