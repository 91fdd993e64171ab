//! The made-up devices, which stand in for the host's.

use crate::emulated_kernel::Random;
use crate::emulated_kernel::errno::{Answer, ENOSPC, require};
use serde::{Deserialize, Serialize};
use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Device {
    Null,
    Zero,
    Full,
    Random,
}

/// With Linux's minor numbers. The major one is 1.
pub const DEVICES: [(&str, Device, u64); 5] = [
    ("/dev/null", Device::Null, 3),
    ("/dev/zero", Device::Zero, 5),
    ("/dev/full", Device::Full, 7),
    ("/dev/urandom", Device::Random, 9),
    ("/dev/random", Device::Random, 8),
];

impl Device {
    pub fn at(path: &Path) -> Option<Device> {
        DEVICES.iter().find(|(name, ..)| path == Path::new(name)).map(|&(_, device, _)| device)
    }

    pub fn path(self) -> &'static Path {
        Path::new(DEVICES.iter().find(|&&(_, device, _)| device == self).map_or("", |&(name, ..)| name))
    }

    pub fn read(self, bytes: &mut [u8], random: &mut Random) -> usize {
        match self {
            Device::Null => return 0,
            Device::Zero | Device::Full => bytes.fill(0),
            Device::Random => random.fill(bytes),
        }
        bytes.len()
    }

    pub fn write(self) -> Answer<()> {
        require(self != Device::Full, ENOSPC)
    }
}
