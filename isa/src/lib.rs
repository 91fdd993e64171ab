//! What AArch64 instructions do. Internal to pmusim: this API may change in any release.

mod descriptor;
pub mod fp;
mod observation;

pub use descriptor::{Access, AccessKind, Branch, Class, Descriptor, Reg, Role, Shape, Source};
pub use observation::{AddressSpace, Location, Maintenance, MemoryType, Observation, TlbInvalidation, Walk, WalkStep};
