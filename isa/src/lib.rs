//! What AArch64 instructions do on a Cortex-A53: decoding, execution, system registers, exceptions
//! and address translation. It knows no cycles, files or devices.
//!
//! Internal to pmusim: this API may change in any release.

#[macro_use]
mod decode;

mod a64;
mod block;
mod code_cache;
mod cpu;
mod descriptor;
mod exception;
pub mod fp;
pub mod inspect;
mod memory;
mod mmu;
mod observation;
mod op;
mod stop;
mod system;
mod vector;

pub use block::{BLOCK_BYTES, Block, Ending, Executed, MAX_BLOCK_LENGTH};
pub use code_cache::CodeCache;
pub use cpu::{Cpu, CpuConfig, CpuState};
pub use decode::{Encoding, describe, encoding_of, encodings, later_extension};
pub use descriptor::{Access, AccessKind, Branch, Class, Descriptor, Reg, Role, Shape, Source};
pub use exception::{EnteredAarch32, Exception, ExceptionKind, undefined_advice};
pub use memory::{PAGE_BYTES, Ram, Watchpoint};
pub use mmu::{Fault, FaultKind, Intent};
pub use observation::{AddressSpace, Location, Maintenance, MemoryType, Observation, TlbInvalidation, Walk, WalkStep};
pub use stop::{DeviceAccess, RegisterAccess, Stop};
pub use system::{Sys, SysReg, hcr, sctlr};
pub use vector::Vector;
