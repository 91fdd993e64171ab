//! Guest memory, and how instructions reach it.

mod access;
mod code_marks;
mod monitor;
mod ram;
mod tlb;
mod walks;
mod watch;
mod zeroed;

pub(crate) use access::{Miss, PendingAccess, Place, retry};
pub(crate) use monitor::Monitor;
pub use ram::Ram;
pub(crate) use tlb::Tlb;
pub use watch::Watchpoint;

/// The smallest granule, and the unit of the software TLB.
pub const PAGE_BYTES: u64 = 4096;
pub(crate) const PAGE_MASK: u64 = !(PAGE_BYTES - 1);
