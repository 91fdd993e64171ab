//! The GICv3, always with affinity routing and system registers. It has no LPIs, and delivers no virtual interrupt.

mod distributor;
mod hypervisor;
mod interface;
mod registers;
mod serving;
#[cfg(test)]
mod tests;

pub use registers::GicAccessor;

use super::Gic;
use super::bank::{Bank, GicInterrupt, Group};
use crate::board::Board;
use crate::checkpoint::{stored, stored_as};
use crate::devices::BusAccess;
use crate::devices::controller::Obstacle;
use crate::devices::peripheral::SECOND_BLOCK;
use anyhow::{Result, ensure};
use hypervisor::VirtualInterface;
use interface::SystemInterface;

/// One core's redistributor and interfaces.
#[derive(Clone, Default)]
struct GicCore {
    interface: SystemInterface,
    guest: VirtualInterface,
    /// GICR_WAKER.ProcessorSleep is clear. As on QEMU, nothing depends on it.
    is_awake: bool,
    /// The core has lost its interface, and an interrupt is a request to power it up.
    is_suspended: bool,
    /// Where the core runs, which decides between IRQ and FIQ.
    is_secure: bool,
    is_at_el3: bool,
}

stored_as!(struct GicCore => stored::GicCore { interface, guest, is_awake, is_suspended, is_secure, is_at_el3 });

pub struct Gicv3 {
    bank: Bank,
    /// GICD_IROUTER of each shared interrupt.
    routes: Vec<u64>,
    cores: Vec<GicCore>,
}

stored_as!(struct Gicv3 => stored::Gicv3 { bank, routes, cores } then Gicv3::check);

impl Gicv3 {
    pub fn new(board: &Board, count: u32) -> Gicv3 {
        let shared = GicInterrupt { targets: 1, ..GicInterrupt::default() };
        let bank = Bank::new(board, count, GicInterrupt::default(), shared);
        Gicv3 { routes: vec![0; bank.shared_count() as usize], cores: vec![GicCore::default(); bank.cores], bank }
    }

    /// Says whether that may change which line an interrupt takes.
    pub fn follow_core(&mut self, core: usize, el: u8, secure: bool) -> bool {
        let state = &mut self.cores[core];
        let has_moved = (state.is_secure, state.is_at_el3) != (secure, el == 3);
        (state.is_secure, state.is_at_el3) = (secure, el == 3);
        self.bank.has_changed |= has_moved && self.bank.has_security;
        has_moved && self.bank.has_security
    }

    /// The interfaces are part of the core, and are reset with it.
    pub fn power_down(&mut self, core: usize, is_suspended: bool) {
        let GicCore { is_awake, is_secure, is_at_el3, .. } = self.cores[core];
        self.cores[core] = GicCore { is_suspended, is_awake, is_secure, is_at_el3, ..GicCore::default() };
        self.bank.has_changed = true;
    }

    pub fn power_up(&mut self, core: usize) {
        self.cores[core].is_suspended = false;
        self.bank.has_changed = true;
    }

    fn check(&self) -> Result<()> {
        let is_whole = self.cores.len() == self.bank.cores && self.routes.len() == self.bank.shared_count() as usize;
        ensure!(is_whole, "the GIC lacks a core's interface or an interrupt's route");
        Ok(())
    }
}

impl Gic for Gicv3 {
    fn bank(&self) -> &Bank {
        &self.bank
    }

    fn bank_mut(&mut self) -> &mut Bank {
        &mut self.bank
    }

    fn read_register(&mut self, offset: u64, access: &BusAccess) -> u32 {
        match offset.checked_sub(SECOND_BLOCK) {
            Some(offset) => self.read_redistributor(offset as u32, access),
            None => self.read_distributor(offset as u32, access),
        }
    }

    fn write_register(&mut self, offset: u64, value: u32, lanes: u32, access: &BusAccess) {
        match offset.checked_sub(SECOND_BLOCK) {
            Some(offset) => self.write_redistributor(offset as u32, value, lanes, access),
            None => self.write_distributor(offset as u32, value, lanes, access),
        }
    }

    fn obstacle(&self, core: usize, line: &GicInterrupt) -> Option<Obstacle> {
        let GicCore { interface, is_suspended, .. } = &self.cores[core];
        if *is_suspended {
            None
        } else if !interface.enabled[line.group() as usize] {
            Some(Obstacle::Interface(core))
        } else if line.priority >= interface.priority_mask {
            Some(Obstacle::PriorityMask(core))
        } else {
            (!interface.is_preempted_by(line)).then(|| self.bank.running_handler(core))
        }
    }

    /// An IRQ is a Group 1 interrupt for the software that is running.
    fn is_fiq(&self, core: usize, line: &GicInterrupt) -> bool {
        let GicCore { is_secure, is_at_el3, .. } = self.cores[core];
        match line.group() {
            Group::Zero => true,
            Group::One => self.bank.has_security && is_secure,
            Group::SecureOne => !is_secure || is_at_el3,
        }
    }
}
