//! The state in which firmware leaves a core.

use pmusim_isa::{Cpu, SysReg};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub pc: u64,
    pub x: [u64; 4],
    pub el: u8,
    pub secure: bool,
    pub(super) system_registers: Vec<(SysReg, u64)>,
}

impl Entry {
    pub fn new(el: u8, secure: bool) -> Entry {
        Entry { el, secure, ..Entry::default() }
    }

    pub fn at(&self, pc: u64, x0: u64) -> Entry {
        Entry { pc, x: [x0, 0, 0, 0], ..self.clone() }
    }

    /// Resets `cpu` into this state.
    pub fn start(&self, cpu: &mut Cpu) {
        cpu.reset_to(self.el, self.secure, self.pc);
        (0..).zip(self.x).for_each(|(slot, value)| cpu.set_x(slot, value));
        self.system_registers.iter().for_each(|(register, value)| cpu.write_register(*register, *value));
    }
}
