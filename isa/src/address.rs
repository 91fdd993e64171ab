//! Addresses, before and after translation.

use crate::PAGE_BYTES;
use serde::{Deserialize, Serialize};
use std::fmt;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct VirtualAddress(pub u64);

impl VirtualAddress {
    /// The address `bytes` further on. It wraps, as a program's does.
    #[inline]
    pub const fn offset(self, bytes: u64) -> VirtualAddress {
        VirtualAddress(self.0.wrapping_add(bytes))
    }

    /// How many bytes further on than `earlier` it lies. That wraps too.
    #[inline]
    pub const fn beyond(self, earlier: VirtualAddress) -> u64 {
        self.0.wrapping_sub(earlier.0)
    }

    /// How many bytes lie from here to the next multiple of `size`.
    #[inline]
    pub const fn room_in(self, size: u64) -> u64 {
        size - self.0 % size
    }

    /// The start of its 4 KiB page.
    #[inline]
    pub const fn page(self) -> VirtualAddress {
        VirtualAddress(self.0 & !(PAGE_BYTES - 1))
    }
}

impl fmt::LowerHex for VirtualAddress {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

/// The memory types that a Cortex-A53 tells apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryType {
    /// Normal, inner and outer write-back, with the cache enabled.
    Cached,
    /// Any other Normal memory.
    Uncached,
    Device,
}

/// Who must agree on the contents of memory, or on the order of accesses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Domain {
    #[default]
    NonShareable,
    InnerShareable,
    OuterShareable,
    System,
}

/// What the tables say of memory, whatever this core makes of it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Attributes {
    /// In the form of a MAIR byte: the kind of Device memory, or the inner and outer policies of Normal memory.
    pub mair: u8,
    pub shareability: Domain,
    pub non_secure: bool,
}

/// A physical address with its [`MemoryType`] and [`Attributes`] in the top bits, so that the software TLB makes all
/// three with one addition.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Location(pub(crate) u64);

impl Location {
    const MAIR_SHIFT: u32 = 48;
    const DOMAIN_SHIFT: u32 = 56;
    const NON_SECURE_SHIFT: u32 = 58;
    pub const TYPE_SHIFT: u32 = 62;
    const ATTRIBUTE_BITS: u64 = (1 << Self::TYPE_SHIFT) - (1 << Self::MAIR_SHIFT);

    pub const fn new(address: u64, memory_type: MemoryType) -> Location {
        Location(address | (memory_type as u64) << Self::TYPE_SHIFT)
    }

    pub const fn with(self, Attributes { mair, shareability, non_secure }: Attributes) -> Location {
        let bits = (mair as u64) << Self::MAIR_SHIFT
            | (shareability as u64) << Self::DOMAIN_SHIFT
            | (non_secure as u64) << Self::NON_SECURE_SHIFT;
        Location(self.typed_address() | bits)
    }

    #[inline]
    pub const fn address(self) -> u64 {
        self.0 & ((1 << Self::MAIR_SHIFT) - 1)
    }

    #[inline]
    pub const fn memory_type(self) -> MemoryType {
        match self.0 >> Self::TYPE_SHIFT {
            0 => MemoryType::Cached,
            1 => MemoryType::Uncached,
            _ => MemoryType::Device,
        }
    }

    pub const fn attributes(self) -> Attributes {
        use Domain::*;
        Attributes {
            mair: (self.0 >> Self::MAIR_SHIFT) as u8,
            shareability: [NonShareable, InnerShareable, OuterShareable, System]
                [(self.0 >> Self::DOMAIN_SHIFT) as usize % 4],
            non_secure: self.0 >> Self::NON_SECURE_SHIFT & 1 != 0,
        }
    }

    /// The address itself if the memory is cached, and otherwise a number that equals no address.
    #[inline]
    pub const fn typed_address(self) -> u64 {
        self.0 & !Self::ATTRIBUTE_BITS
    }

    /// The start of its 4 KiB page.
    #[inline]
    pub const fn page(self) -> Location {
        Location(self.0 & !(PAGE_BYTES - 1))
    }

    /// As a [`PageEntry`](crate::PageEntry) holds it.
    pub const fn distance_from(self, address: VirtualAddress) -> u64 {
        self.0.wrapping_sub(address.0)
    }

    /// The location `bytes` further on in the same page.
    #[inline]
    pub const fn offset(self, bytes: u64) -> Location {
        Location(self.0 + bytes)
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
