//! Guest memory, and how instructions reach it.

mod access;
mod monitor;
mod pages;
mod ram;
mod tlb;
mod watch;
mod word_marks;
mod zeroed;

pub(crate) use access::{MAX_ACCESS_BYTES, Miss, PendingAccess, WantedAddress};
pub use monitor::Monitor;
pub(crate) use pages::{Banks, TLB_SLOTS};
pub use pages::{PageEntry, PageSlot, Pages, Side, TlbGeneration};
pub use ram::{Diverted, Ram};
pub(crate) use ram::{copy_from_cells, copy_to_cells};
pub(crate) use tlb::SoftwareTlb;
pub use watch::Watchpoint;
pub(crate) use word_marks::WordMarks;
pub(crate) use zeroed::Zeroed;

/// Of every cache.
pub const LINE_BYTES: u64 = 64;
/// The smallest granule, and the unit of the software TLB.
pub const PAGE_BYTES: u64 = 4096;
pub(crate) const PAGE_MASK: u64 = !(PAGE_BYTES - 1);
