//! What a translation reads.

use crate::{Location, VirtualAddress};
use arrayvec::ArrayVec;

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

pub trait WalkSource {
    fn walk(&self, address: VirtualAddress) -> Walk;
}
