//! Buses with nothing plugged in, which only say what they are.

use crate::board::{VIRTIO_SLOT_BYTES, VIRTIO_SLOTS};
use crate::devices::stub::StubRegisters;

/// Each has the magic number, the version and the vendor, and the device type 0 that marks it as unused.
pub fn virtio_slots() -> StubRegisters {
    let header = [(0x0, u32::from_le_bytes(*b"virt")), (0x4, 1), (0xc, u32::from_le_bytes(*b"QEMU"))];
    let slots = (0..u64::from(VIRTIO_SLOTS)).map(|slot| slot * VIRTIO_SLOT_BYTES);
    StubRegisters::constant(0, slots.flat_map(|start| header.map(|(offset, value)| (start + offset, value))))
}

/// Configuration space, where the host bridge is the first function and every other reads as absent.
pub fn pcie_host() -> StubRegisters {
    const IDENTITY: (u64, u32) = (0x00, 0x0008_1b36);
    const CLASS: (u64, u32) = (0x08, 0x0600_0000);
    const SUBSYSTEM: (u64, u32) = (0x2c, 0x1100_1af4);
    let bridge = (0..0x100).step_by(4).map(|offset| (offset, 0));
    StubRegisters::constant(u32::MAX, bridge.chain([IDENTITY, CLASS, SUBSYSTEM]))
}
