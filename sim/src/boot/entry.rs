//! The state in which firmware leaves a core.

use pmusim_isa::SysReg;
use serde::{Deserialize, Serialize};

/// To be applied to a core that has just been reset.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub pc: u64,
    pub x: [u64; 4],
    pub el: u8,
    pub secure: bool,
    /// Those that differ from their reset values.
    pub system_registers: Vec<(SysReg, u64)>,
}

/// A register that each of EL1, EL2 and EL3 has its own of.
pub(super) fn banked(el: u8, crn: u8, crm: u8, op2: u8) -> SysReg {
    SysReg::new(3, [0, 4, 6][usize::from(el) - 1], crn, crm, op2)
}

impl Entry {
    /// The levels above `el` are set up to stay out of the way.
    pub fn new(el: u8, secure: bool, highest_el: u8) -> Entry {
        const SCR_AARCH64_WITH_HVC: u64 = 0x530;
        const SCR_NO_SMC: u64 = 1 << 7;
        const HCR_AARCH64: u64 = 1 << 31;
        const ACTLR_ALLOW_ALL: u64 = 0x73;
        let mut system_registers = Vec::new();
        for above in el + 1..=highest_el {
            let control = if above == 3 { SCR_AARCH64_WITH_HVC | SCR_NO_SMC | u64::from(!secure) } else { HCR_AARCH64 };
            system_registers.extend([(banked(above, 1, 1, 0), control), (banked(above, 1, 0, 1), ACTLR_ALLOW_ALL)]);
        }
        Entry { pc: 0, x: [0; 4], el, secure, system_registers }
    }

    pub fn at(&self, pc: u64, x0: u64) -> Entry {
        Entry { pc, x: [x0, 0, 0, 0], ..self.clone() }
    }
}
