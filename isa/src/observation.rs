//! What only running an instruction can tell a timing model.

use crate::{Access, AccessKind};
use arrayvec::ArrayVec;
use serde::{Deserialize, Serialize};

/// The memory types that a Cortex-A53 tells apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryType {
    /// Normal, inner and outer write-back, with the cache enabled.
    Cached,
    /// Any other Normal memory.
    Uncached,
    Device,
}

/// A physical address with its memory type in the top bits, so that the software TLB makes both with one addition.
/// A cached location's bits equal its address.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Location(pub(crate) u64);

impl Location {
    const TYPE_SHIFT: u32 = 62;

    pub const fn new(address: u64, memory_type: MemoryType) -> Location {
        Location(address | (memory_type as u64) << Self::TYPE_SHIFT)
    }

    #[inline]
    pub const fn address(self) -> u64 {
        self.0 & ((1 << Self::TYPE_SHIFT) - 1)
    }

    #[inline]
    pub const fn memory_type(self) -> MemoryType {
        match self.0 >> Self::TYPE_SHIFT {
            0 => MemoryType::Cached,
            1 => MemoryType::Uncached,
            _ => MemoryType::Device,
        }
    }

    #[inline]
    pub const fn bits(self) -> u64 {
        self.0
    }

    /// The location `bytes` further on in the same page.
    #[inline]
    pub const fn offset(self, bytes: u64) -> Location {
        Location(self.0 + bytes)
    }
}

/// Left by each memory access, 64-bit multiply and divide of a block. Other instructions leave theirs stale.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(32))]
pub struct Observation {
    /// The virtual address of the first byte.
    pub address: u64,
    pub location: Location,
    /// The start of the second 4 KiB page. Only an access that crosses into one sets it.
    pub next_page: Location,
    /// Set by prefetches and store-exclusives alone: the address had no translation, or the store failed.
    pub abandoned: bool,
}

impl Observation {
    /// Whether the instruction that left it made no access after all.
    #[inline]
    pub fn is_abandoned(&self, access: &Access) -> bool {
        match access.kind {
            AccessKind::Prefetch { .. } => self.abandoned,
            kind => access.exclusive && kind == AccessKind::Store && self.abandoned,
        }
    }

    /// Rn and Rm of a 64-bit multiply or a divide, extended to 64 bits as the instruction reads them.
    #[inline]
    pub fn operands(&self) -> (u64, u64) {
        (self.address, self.location.0)
    }

    #[inline]
    pub fn set_operands(&mut self, n: u64, m: u64) {
        (self.address, self.location) = (n, Location(m));
    }
}

/// The tags under which hardware would keep the core's present translations.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct AddressSpace {
    /// The translation regime: 1 for EL0 and EL1, else 2 or 3.
    pub regime: u8,
    pub secure: bool,
    /// False while neither stage translates.
    pub translated: bool,
    pub asid: u16,
    pub vmid: u16,
}

/// One descriptor read of a table walk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WalkStep {
    pub location: Location,
    pub stage: u8,
    pub level: u8,
}

/// The reads that hardware with empty TLBs and walk caches would make to translate an address.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Walk {
    pub steps: ArrayVec<WalkStep, 24>,
    /// The base 2 logarithm of the size of the page or block; 0 if the walk faults.
    pub size_log2: u8,
    /// The same for the stage 1 granule: 12 or 16.
    pub granule_log2: u8,
    /// The translation holds for every ASID.
    pub global: bool,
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
