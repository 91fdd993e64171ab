//! The made-up devices, which stand in for the host's.

use crate::checkpoint::{stored, stored_as};
use crate::emulated_kernel::GuestRandom;
use crate::emulated_kernel::errno::{Answer, ENOSPC, require};
use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeviceFile {
    Null,
    Zero,
    Full,
    Random,
}

stored_as!(enum DeviceFile => stored::DeviceFile { Null, Zero, Full, Random });

/// With Linux's minor numbers. The major one is 1.
pub const DEVICES: [(&str, DeviceFile, u64); 5] = [
    ("/dev/null", DeviceFile::Null, 3),
    ("/dev/zero", DeviceFile::Zero, 5),
    ("/dev/full", DeviceFile::Full, 7),
    ("/dev/urandom", DeviceFile::Random, 9),
    ("/dev/random", DeviceFile::Random, 8),
];

impl DeviceFile {
    pub fn at(path: &Path) -> Option<DeviceFile> {
        DEVICES.iter().find(|(name, ..)| path == Path::new(name)).map(|&(_, device, _)| device)
    }

    pub fn path(self) -> &'static Path {
        Path::new(DEVICES.iter().find(|&&(_, device, _)| device == self).map_or("", |&(name, ..)| name))
    }

    pub fn read(self, bytes: &mut [u8], random: &mut GuestRandom) -> usize {
        match self {
            DeviceFile::Null => return 0,
            DeviceFile::Zero | DeviceFile::Full => bytes.fill(0),
            DeviceFile::Random => random.fill(bytes),
        }
        bytes.len()
    }

    pub fn write(self) -> Answer<()> {
        require(self != DeviceFile::Full, ENOSPC)
    }
}
