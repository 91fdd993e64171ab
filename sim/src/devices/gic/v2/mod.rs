//! The GICv2, with the Security Extensions where there is an EL3, and no virtual interface.

mod distributor;
mod interface;

use super::Gic;
use super::bank::{Bank, GicInterrupt};
use crate::board::Board;
use crate::checkpoint::{stored, stored_as};
use crate::devices::BusAccess;
use crate::devices::controller::Obstacle;
use crate::devices::peripheral::SECOND_BLOCK;
use anyhow::{Result, ensure};
use interface::CpuInterface;

pub struct Gicv2 {
    bank: Bank,
    interfaces: Vec<CpuInterface>,
    /// A GIC-400 with each 4 KiB of registers repeated over 64 KiB.
    spread: bool,
}

stored_as!(struct Gicv2 => stored::Gicv2 { bank, interfaces, spread } then Gicv2::check);

impl Gicv2 {
    pub fn new(board: &Board, count: u32, spread: bool) -> Gicv2 {
        let software = GicInterrupt { enabled: true, ..GicInterrupt::default() };
        let shared = GicInterrupt { targets: (board.cores == 1).into(), ..GicInterrupt::default() };
        let mut gic = Gicv2 { bank: Bank::new(board, count, software, shared), interfaces: Vec::new(), spread };
        gic.interfaces = vec![CpuInterface::new(gic.priority_bits()); board.cores];
        if !board.entry.secure() {
            gic.give_to_non_secure_state();
        }
        gic
    }

    /// What secure firmware does before it starts a non-secure program.
    pub fn give_to_non_secure_state(&mut self) {
        self.bank.give_to_non_secure_state();
        if self.bank.has_security {
            self.interfaces.iter_mut().for_each(|interface| interface.priority_mask = 0x80);
        }
    }

    /// A mask of those that are implemented.
    fn priority_bits(&self) -> u8 {
        if self.spread { 0xf8 } else { 0xff }
    }

    /// Whether `offset` is in the CPU interface, and the offset there or in the distributor.
    fn decode(&self, offset: u64) -> (bool, u32) {
        let within = (offset % SECOND_BLOCK) as u32;
        (offset >= SECOND_BLOCK, if self.spread { (within & 0xfff) | (within >> 16) << 12 } else { within })
    }

    fn check(&self) -> Result<()> {
        ensure!(self.interfaces.len() == self.bank.cores, "the GIC lacks a core's interface");
        Ok(())
    }
}

impl Gic for Gicv2 {
    fn bank(&self) -> &Bank {
        &self.bank
    }

    fn bank_mut(&mut self) -> &mut Bank {
        &mut self.bank
    }

    fn read_register(&mut self, offset: u64, access: &BusAccess) -> u32 {
        match self.decode(offset) {
            (true, offset) => self.read_interface(offset, access),
            (false, offset) => self.read_distributor(offset, access),
        }
    }

    fn write_register(&mut self, offset: u64, value: u32, lanes: u32, access: &BusAccess) {
        match self.decode(offset) {
            (true, offset) => self.write_interface(offset, value, access),
            (false, offset) => self.write_distributor(offset, value, lanes, access),
        }
    }

    fn obstacle(&self, core: usize, line: &GicInterrupt) -> Option<Obstacle> {
        self.interfaces[core].obstacle(core, line, &self.bank)
    }

    fn is_fiq(&self, core: usize, line: &GicInterrupt) -> bool {
        self.interfaces[core].is_fiq(line)
    }
}
