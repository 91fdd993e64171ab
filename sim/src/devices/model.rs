//! The list of the peripherals that we model.

use super::bcm2837::{
    ArmTimer, DmaChannels, Gpio, Mailbox, MiniUart, RandomNumbers, SdHost, SystemTimer, UsbHost, Watchdog,
};
use super::dma::{Coherence, USUAL_BYTES_A_SECOND};
use super::peripheral::Peripheral;
use super::pl011::Pl011;
use super::sdhci::Sdhci;
use super::simple_dma::SimpleDma;
use super::stub::StubRegisters;
use super::virt::{FwCfg, Pl031, Pl061, pcie_host, virtio_slots};
use super::zynqmp::{CadenceUart, CoreReset, SystemCounter, TripleTimer};
use crate::board::{Board, Device, DeviceKind};
use crate::checkpoint::{stored, stored_as};

macro_rules! models {
    ($($name:ident $(as $stored:ident)?,)*) => {
        pub enum DeviceModel {
            $($name($name),)*
        }

        stored_as!(enum DeviceModel => stored::DeviceModel { $($name(device) $(as $stored)?,)* });

        impl DeviceModel {
            pub fn get(&mut self) -> &mut dyn Peripheral {
                match self {
                    $(DeviceModel::$name(device) => device,)*
                }
            }
        }
    };
}

models! {
    ArmTimer,
    CadenceUart,
    CoreReset,
    DmaChannels,
    FwCfg,
    Gpio,
    Mailbox,
    MiniUart,
    Pl011,
    Pl031,
    Pl061,
    RandomNumbers,
    SdHost,
    Sdhci,
    SimpleDma,
    StubRegisters as Stub,
    SystemCounter,
    SystemTimer,
    TripleTimer,
    UsbHost,
    Watchdog,
}

impl DeviceModel {
    /// None for an interrupt controller.
    pub fn new(device: &Device, board: &Board) -> Option<DeviceModel> {
        let clock = device.clock.unwrap_or_default().0;
        let is_paced = device.paced == Some(true);
        let bytes_a_second = device.bandwidth.map_or(USUAL_BYTES_A_SECOND, |bandwidth| bandwidth.0);
        let coherence = if device.coherent == Some(true) { Coherence::Coherent } else { Coherence::PastCaches };
        Some(match device.kind {
            DeviceKind::Gicv2 | DeviceKind::Gicv3 | DeviceKind::ZynqmpGic | DeviceKind::Bcm2836Interrupts => {
                return None;
            }
            DeviceKind::Pl011 => DeviceModel::Pl011(Pl011::new(clock, is_paced)),
            DeviceKind::Pl031 => DeviceModel::Pl031(Pl031::new()),
            DeviceKind::Pl061 => DeviceModel::Pl061(Pl061::default()),
            DeviceKind::FwCfg => DeviceModel::FwCfg(FwCfg::new(board.cores)),
            DeviceKind::PcieHost => DeviceModel::StubRegisters(pcie_host()),
            DeviceKind::VirtioSlots => DeviceModel::StubRegisters(virtio_slots()),
            DeviceKind::SimpleDma => DeviceModel::SimpleDma(SimpleDma::new(bytes_a_second, coherence)),
            DeviceKind::Bcm2835ArmTimer => DeviceModel::ArmTimer(ArmTimer::new()),
            DeviceKind::Bcm2835Dma => DeviceModel::DmaChannels(DmaChannels::new(bytes_a_second)),
            DeviceKind::Bcm2835Emmc => DeviceModel::Sdhci(Sdhci::new(Sdhci::OF_PI)),
            DeviceKind::Bcm2835Rng => DeviceModel::RandomNumbers(RandomNumbers::new(board.timing.seed)),
            DeviceKind::Bcm2835Sdhost => DeviceModel::SdHost(SdHost::default()),
            DeviceKind::Bcm2835Usb => DeviceModel::UsbHost(UsbHost::new()),
            DeviceKind::Bcm2835Aux => DeviceModel::MiniUart(MiniUart::new(is_paced)),
            DeviceKind::Bcm2835Gpio => DeviceModel::Gpio(Gpio::default()),
            DeviceKind::Bcm2835Mailbox => DeviceModel::Mailbox(Mailbox::new(device, board)),
            DeviceKind::Bcm2835SystemTimer => DeviceModel::SystemTimer(SystemTimer::new(clock)),
            DeviceKind::Bcm2835Watchdog => DeviceModel::Watchdog(Watchdog::default()),
            DeviceKind::CadenceTtc => DeviceModel::TripleTimer(TripleTimer::new(clock)),
            DeviceKind::CadenceUart => DeviceModel::CadenceUart(CadenceUart::new(clock, is_paced)),
            DeviceKind::ZynqmpSd => DeviceModel::Sdhci(Sdhci::new(Sdhci::OF_ZYNQ)),
            DeviceKind::ZynqmpCoreReset => DeviceModel::CoreReset(CoreReset::new(board.cores)),
            DeviceKind::ZynqmpSystemCounter => DeviceModel::SystemCounter(SystemCounter::new(board.timers.frequency.0)),
        })
    }
}
