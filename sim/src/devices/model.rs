//! The list of the peripherals that we model.

use super::bcm2837::{Gpio, Mailbox, MiniUart, SystemTimer, Watchdog};
use super::peripheral::Peripheral;
use super::pl011::Pl011;
use super::stub::StubRegisters;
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
    CadenceUart,
    CoreReset,
    Gpio,
    Mailbox,
    MiniUart,
    Pl011,
    StubRegisters as Stub,
    SystemCounter,
    SystemTimer,
    TripleTimer,
    Watchdog,
}

impl DeviceModel {
    /// None for an interrupt controller.
    pub fn new(device: &Device, board: &Board) -> Option<DeviceModel> {
        let clock = device.clock.unwrap_or_default().0;
        Some(match device.kind {
            DeviceKind::Gicv2 | DeviceKind::ZynqmpGic | DeviceKind::Bcm2836Interrupts => return None,
            DeviceKind::Pl011 => DeviceModel::Pl011(Pl011::new()),
            DeviceKind::Bcm2835Aux => DeviceModel::MiniUart(MiniUart::default()),
            DeviceKind::Bcm2835Gpio => DeviceModel::Gpio(Gpio::default()),
            DeviceKind::Bcm2835Mailbox => DeviceModel::Mailbox(Mailbox::new(board)),
            DeviceKind::Bcm2835SystemTimer => DeviceModel::SystemTimer(SystemTimer::new(clock)),
            DeviceKind::Bcm2835Watchdog => DeviceModel::Watchdog(Watchdog::default()),
            DeviceKind::CadenceTtc => DeviceModel::TripleTimer(TripleTimer::new(clock)),
            DeviceKind::CadenceUart => DeviceModel::CadenceUart(CadenceUart::new()),
            DeviceKind::ZynqmpCoreReset => DeviceModel::CoreReset(CoreReset::new(board.cores)),
            DeviceKind::ZynqmpSystemCounter => DeviceModel::SystemCounter(SystemCounter::new(board.timers.frequency.0)),
        })
    }
}
