//! What every memory-mapped device has in common.

use super::bcm2837::{Gpio, Mailbox, MiniUart, SystemTimer, Watchdog};
use super::pl011::Pl011;
use super::stub::Stub;
use super::zynqmp::{CadenceUart, CoreReset, SystemCounter, TripleTimer};
use super::{Clock, Console, Request};
use crate::board::{Board, Device, DeviceKind};
use pmusim_isa::Ram;
use serde::{Deserialize, Serialize};

/// What devices can see and do beyond their own registers.
#[derive(Serialize, Deserialize)]
pub struct World {
    /// The latest cycle at which anything happened to a device. It never runs backwards, though cores' calls do.
    pub now: u64,
    pub clock: Clock,
    #[serde(skip)]
    pub console: Console,
    /// How many more status reads than bytes sent show that a guest is polling for input.
    pub polls_before_input: u32,
    pub requests: Vec<Request>,
}

impl World {
    pub fn ticks(&self, frequency: u64) -> u64 {
        self.clock.ticks(self.now, frequency)
    }
}

/// A block of 32-bit registers. Offsets into a second block start at [`SECOND_BLOCK`].
pub trait Peripheral {
    fn read(&mut self, offset: u64, world: &mut World) -> u32;

    fn write(&mut self, offset: u64, value: u32, world: &mut World);

    /// Follows each write, for a device that is a bus master.
    fn access_memory(&mut self, _ram: &Ram) {}

    /// Brings the state up to `world.now`.
    fn catch_up(&mut self, _world: &mut World) {}

    /// The next cycle at which one of the lines in the mask `enabled` may rise unprompted.
    fn deadline(&self, _enabled: u32, _world: &World) -> Option<u64> {
        None
    }

    /// A bit for each interrupt output.
    fn lines(&self) -> u32 {
        0
    }
}

pub const SECOND_BLOCK: u64 = 1 << 48;

macro_rules! models {
    ($($name:ident),*) => {
        #[derive(Serialize, Deserialize)]
        pub enum Model {
            $($name($name)),*
        }

        impl Model {
            pub fn get(&mut self) -> &mut dyn Peripheral {
                match self {
                    $(Model::$name(device) => device),*
                }
            }
        }
    };
}

// Checkpoints store a model's place in this list: add to its end.
models![
    Stub,
    Pl011,
    MiniUart,
    Gpio,
    Mailbox,
    SystemTimer,
    Watchdog,
    CadenceUart,
    TripleTimer,
    CoreReset,
    SystemCounter
];

impl Model {
    /// None for an interrupt controller.
    pub fn new(device: &Device, board: &Board) -> Option<Model> {
        let clock = device.clock.unwrap_or_default().0;
        Some(match device.kind {
            DeviceKind::Gicv2 | DeviceKind::ZynqmpGic | DeviceKind::Bcm2836Interrupts => return None,
            DeviceKind::Pl011 => Model::Pl011(Pl011::new()),
            DeviceKind::Bcm2835Aux => Model::MiniUart(MiniUart::default()),
            DeviceKind::Bcm2835Gpio => Model::Gpio(Gpio::default()),
            DeviceKind::Bcm2835Mailbox => Model::Mailbox(Mailbox::new(board)),
            DeviceKind::Bcm2835SystemTimer => Model::SystemTimer(SystemTimer::new(clock)),
            DeviceKind::Bcm2835Watchdog => Model::Watchdog(Watchdog::default()),
            DeviceKind::CadenceTtc => Model::TripleTimer(TripleTimer::new(clock)),
            DeviceKind::CadenceUart => Model::CadenceUart(CadenceUart::new()),
            DeviceKind::ZynqmpCoreReset => Model::CoreReset(CoreReset::new(board.cores)),
            DeviceKind::ZynqmpSystemCounter => Model::SystemCounter(SystemCounter::new(board.timers.frequency.0)),
        })
    }
}
