//! What stands between interrupt sources and the cores.

use super::bcm2837::Interrupts;
use super::gic::Gic;
use super::peripheral::World;
use super::{Access, Lines};
use crate::board::{Board, Device, DeviceKind};
use serde::{Deserialize, Serialize};

/// `core` matters only for a private interrupt.
pub trait Controller {
    /// A whole aligned word, whatever the width of `access`.
    fn read(&mut self, offset: u64, access: &Access, world: &World) -> u32;

    /// `lanes` masks the bytes of the word that are written.
    fn write(&mut self, offset: u64, value: u32, lanes: u32, access: &Access, world: &World);

    fn set_level(&mut self, core: usize, interrupt: u32, high: bool, cycle: u64);

    fn pulse(&mut self, _interrupt: u32, _cycle: u64) {}

    /// Whether anything would change for a core if the interrupt were raised now.
    fn awaits(&self, core: usize, interrupt: u32) -> bool;

    /// Brings each core's lines up to date. Returns the controller's own next deadline.
    fn drive(&mut self, lines: &mut [Lines], world: &World) -> Option<u64>;
}

#[derive(Serialize, Deserialize)]
pub enum ControllerModel {
    Gic(Gic),
    Bcm2836(Box<Interrupts>),
}

impl ControllerModel {
    pub fn new(device: &Device, board: &Board) -> Option<ControllerModel> {
        let interrupts = device.kind.controlled_interrupts()?;
        Some(match device.kind {
            DeviceKind::Bcm2836Interrupts => ControllerModel::Bcm2836(Box::new(Interrupts::new(board))),
            kind => ControllerModel::Gic(Gic::new(board, interrupts, kind == DeviceKind::ZynqmpGic)),
        })
    }

    pub fn get(&mut self) -> &mut dyn Controller {
        match self {
            ControllerModel::Gic(gic) => gic,
            ControllerModel::Bcm2836(interrupts) => interrupts.as_mut(),
        }
    }
}
