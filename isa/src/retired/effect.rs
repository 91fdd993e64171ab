//! What an instruction does to the core's caches, TLBs and controls, other than by an access.

use crate::SysReg;
use serde::{Deserialize, Serialize};

/// An instruction that has one is the last of its pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Maintenance(Maintenance),
    /// Of any system register that matters beyond the instruction itself.
    Write {
        reg: SysReg,
        value: u64,
    },
}

/// What a `tlbi` removes. `None` matches everything.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TlbInvalidation {
    pub regime: u8,
    /// Bits 55:12 of a virtual address, in place.
    pub address: Option<u64>,
    pub asid: Option<u16>,
    pub vmid: Option<u16>,
}

/// Maintenance that names no data address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Maintenance {
    Tlb {
        what: TlbInvalidation,
        broadcast: bool,
    },
    /// `ic iallu`, `ic ialluis`.
    InstructionCache {
        broadcast: bool,
    },
}
