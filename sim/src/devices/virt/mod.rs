//! The devices of QEMU's `virt` machine, apart from its GIC, UART and flash.

mod fw_cfg;
mod gpio;
mod rtc;
mod slots;

pub use fw_cfg::FwCfg;
pub use gpio::Pl061;
pub use rtc::Pl031;
pub use slots::{pcie_host, virtio_slots};
