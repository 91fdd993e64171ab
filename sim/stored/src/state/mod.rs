//! A file for each part of the machine.

mod booted_kernel;
mod checker;
mod devices;
mod doctor;
mod emulated_kernel;
mod firmware;
mod flash;
mod interrupts;
mod machine;
mod peripherals;
mod pmu;
mod rtos;
#[cfg(test)]
mod tests;

pub use booted_kernel::*;
pub use checker::*;
pub use devices::*;
pub use doctor::*;
pub use emulated_kernel::*;
pub use firmware::*;
pub use flash::*;
pub use interrupts::*;
pub use machine::*;
pub use peripherals::*;
pub use pmu::*;
pub use rtos::*;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::sync::Arc;

/// A whole file, which is stored in one piece and is not copied to be saved.
pub struct Bytes(pub Arc<[u8]>);

impl Serialize for Bytes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.0)
    }
}

impl<'de> Deserialize<'de> for Bytes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Bytes, D::Error> {
        serde_bytes::ByteBuf::deserialize(deserializer).map(|bytes| Bytes(bytes.into_vec().into()))
    }
}
