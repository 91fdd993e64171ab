//! The PMU's system registers and who may reach them.

use super::{CYCLE_COUNTER, EVENT_COUNTERS, PmuContext};
use std::fmt;

/// PMUSERENR_EL0's bits.
pub(super) mod user {
    pub const EN: u8 = 1 << 0;
    pub const SW: u8 = 1 << 1;
    pub const CR: u8 = 1 << 2;
    pub const ER: u8 = 1 << 3;
    pub const ALL: u8 = EN | SW | CR | ER;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PmuRegister {
    Control,
    EnableSet,
    EnableClear,
    OverflowSet,
    OverflowClear,
    InterruptSet,
    InterruptClear,
    SoftwareIncrement,
    Select,
    CommonEvents(u8),
    UserEnable,
    /// An event counter, or with 31 the cycle counter.
    Count(u8),
    /// The event and filter of the same.
    Type(u8),
    SelectedCount,
    SelectedType,
}

/// Why an access did not happen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Denied {
    Undefined,
    /// PMUSERENR_EL0 does not grant it: a system register trap to this level.
    User {
        to: u8,
    },
    /// MDCR_EL2 or MDCR_EL3 traps it to this level.
    Trapped {
        to: u8,
    },
}

impl Denied {
    /// The level that takes the system register trap (class 0x18); `None` if the instruction is undefined.
    pub fn trap_level(self) -> Option<u8> {
        match self {
            Denied::Undefined => None,
            Denied::User { to } | Denied::Trapped { to } => Some(to),
        }
    }
}

impl PmuRegister {
    /// Takes op0, op1, CRn, CRm and op2. Counters that the core lacks decode too, and are undefined on access.
    pub fn decode(fields: (u8, u8, u8, u8, u8)) -> Option<PmuRegister> {
        Some(match fields {
            (3, 3, 9, 12, 0) => PmuRegister::Control,
            (3, 3, 9, 12, 1) => PmuRegister::EnableSet,
            (3, 3, 9, 12, 2) => PmuRegister::EnableClear,
            (3, 3, 9, 12, 3) => PmuRegister::OverflowClear,
            (3, 3, 9, 12, 4) => PmuRegister::SoftwareIncrement,
            (3, 3, 9, 12, 5) => PmuRegister::Select,
            (3, 3, 9, 12, op2 @ (6 | 7)) => PmuRegister::CommonEvents(op2 - 6),
            (3, 3, 9, 13, 0) => PmuRegister::Count(CYCLE_COUNTER),
            (3, 3, 9, 13, 1) => PmuRegister::SelectedType,
            (3, 3, 9, 13, 2) => PmuRegister::SelectedCount,
            (3, 3, 9, 14, 0) => PmuRegister::UserEnable,
            (3, 0, 9, 14, 1) => PmuRegister::InterruptSet,
            (3, 0, 9, 14, 2) => PmuRegister::InterruptClear,
            (3, 3, 9, 14, 3) => PmuRegister::OverflowSet,
            (3, 3, 14, 11, 7) => return None,
            (3, 3, 14, crm @ 8..=11, op2 @ 0..8) => PmuRegister::Count((crm - 8) << 3 | op2),
            (3, 3, 14, crm @ 12..=15, op2 @ 0..8) => PmuRegister::Type((crm - 12) << 3 | op2),
            _ => return None,
        })
    }

    fn is_undefined(self, write: bool, el: u8) -> bool {
        match self {
            PmuRegister::CommonEvents(_) => write,
            PmuRegister::SoftwareIncrement => !write,
            PmuRegister::UserEnable => write && el == 0,
            PmuRegister::InterruptSet | PmuRegister::InterruptClear => el == 0,
            PmuRegister::Count(counter) | PmuRegister::Type(counter) => {
                (EVENT_COUNTERS..CYCLE_COUNTER).contains(&counter)
            }
            _ => false,
        }
    }

    /// Whether this value of PMUSERENR_EL0 lets EL0 make the access.
    pub fn is_granted(self, write: bool, user_enable: u8) -> bool {
        let besides_en = match (self, write) {
            (PmuRegister::UserEnable, _) => return true,
            (PmuRegister::SoftwareIncrement, _) => user::SW,
            (PmuRegister::Count(CYCLE_COUNTER), false) => user::CR,
            (PmuRegister::Count(_) | PmuRegister::SelectedCount, false) | (PmuRegister::Select, _) => user::ER,
            _ => 0,
        };
        user_enable & (user::EN | besides_en) != 0
    }

    pub(super) fn check(self, write: bool, user_enable: u8, context: &PmuContext) -> Result<(), Denied> {
        const TPMCR: u64 = 1 << 5;
        const TPM: u64 = 1 << 6;
        let hypervisor_traps = if self == PmuRegister::Control { TPM | TPMCR } else { TPM };
        if self.is_undefined(write, context.el) {
            Err(Denied::Undefined)
        } else if context.el == 0 && !self.is_granted(write, user_enable) {
            Err(Denied::User { to: if context.tge && !context.secure { 2 } else { 1 } })
        } else if context.is_under_el2() && context.mdcr_el2 & hypervisor_traps != 0 {
            Err(Denied::Trapped { to: 2 })
        } else if context.el < 3 && context.mdcr_el3 & TPM != 0 {
            Err(Denied::Trapped { to: 3 })
        } else {
            Ok(())
        }
    }
}

impl fmt::Display for PmuRegister {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            PmuRegister::Control => "PMCR_EL0",
            PmuRegister::EnableSet => "PMCNTENSET_EL0",
            PmuRegister::EnableClear => "PMCNTENCLR_EL0",
            PmuRegister::OverflowSet => "PMOVSSET_EL0",
            PmuRegister::OverflowClear => "PMOVSCLR_EL0",
            PmuRegister::InterruptSet => "PMINTENSET_EL1",
            PmuRegister::InterruptClear => "PMINTENCLR_EL1",
            PmuRegister::SoftwareIncrement => "PMSWINC_EL0",
            PmuRegister::Select => "PMSELR_EL0",
            PmuRegister::UserEnable => "PMUSERENR_EL0",
            PmuRegister::SelectedCount => "PMXEVCNTR_EL0",
            PmuRegister::SelectedType => "PMXEVTYPER_EL0",
            PmuRegister::Count(CYCLE_COUNTER) => "PMCCNTR_EL0",
            PmuRegister::Type(CYCLE_COUNTER) => "PMCCFILTR_EL0",
            PmuRegister::CommonEvents(half) => return write!(formatter, "PMCEID{half}_EL0"),
            PmuRegister::Count(counter) => return write!(formatter, "PMEVCNTR{counter}_EL0"),
            PmuRegister::Type(counter) => return write!(formatter, "PMEVTYPER{counter}_EL0"),
        })
    }
}
