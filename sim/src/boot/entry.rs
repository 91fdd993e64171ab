//! The state in which firmware leaves a core.

use crate::checkpoint::{stored, stored_as};
use anyhow::{Result, ensure};
use pmusim_isa::{Cpu, SysReg};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct EntryState {
    pub pc: u64,
    pub x: [u64; 4],
    pub el: u8,
    pub secure: bool,
    pub(super) system_registers: Vec<(SysReg, u64)>,
}

stored_as!(struct EntryState => stored::EntryState { pc, x, el, secure, system_registers } then EntryState::check);

impl EntryState {
    pub fn new(el: u8, secure: bool) -> EntryState {
        EntryState { el, secure, ..EntryState::default() }
    }

    pub fn at(&self, pc: u64, x0: u64) -> EntryState {
        EntryState { pc, x: [x0, 0, 0, 0], ..self.clone() }
    }

    /// Resets `cpu` into this state.
    pub fn start(&self, cpu: &mut Cpu) {
        cpu.reset_to(self.el, self.secure, self.pc);
        (0..).zip(self.x).for_each(|(slot, value)| cpu.set_x(slot, value));
        self.system_registers.iter().for_each(|(register, value)| cpu.write_register(*register, *value));
    }

    fn check(&self) -> Result<()> {
        ensure!(self.el <= 3, "there is no EL{}", self.el);
        Ok(())
    }
}
