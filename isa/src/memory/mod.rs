//! Guest memory, and how instructions reach it.

mod access;
mod code_marks;
mod monitor;
mod ram;
mod tlb;
mod watch;
mod zeroed;

pub(crate) use access::{MAX_ACCESS_BYTES, Miss, PendingAccess, WantedAddress};
pub use monitor::Monitor;
pub use ram::Ram;
pub(crate) use ram::{copy_from_cells, copy_to_cells};
pub(crate) use tlb::{Banks, SoftwareTlb, TLB_SLOTS};
pub use watch::Watchpoint;

/// Of every cache.
pub const LINE_BYTES: u64 = 64;
/// The smallest granule, and the unit of the software TLB.
pub const PAGE_BYTES: u64 = 4096;
pub(crate) const PAGE_MASK: u64 = !(PAGE_BYTES - 1);
