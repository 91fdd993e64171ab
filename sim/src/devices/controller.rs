//! What stands between interrupt sources and the cores.

use super::bcm2837::Bcm2836Controller;
use super::gic::Gic;
use super::peripheral::World;
use super::{BusAccess, CoreWiring};
use crate::board::{Board, Device, DeviceKind};
use crate::checkpoint::{stored, stored_as};
use pmusim_model::Cycle;

/// `core` matters only for a private interrupt.
pub trait Controller {
    /// A whole aligned word, whatever the width of `access`.
    fn read(&mut self, offset: u64, access: &BusAccess, world: &World) -> u32;

    /// `lanes` masks the bytes of the word that are written.
    fn write(&mut self, offset: u64, value: u32, lanes: u32, access: &BusAccess, world: &World);

    /// Whether it is built for that many cores, and has an input for each of `interrupts`.
    fn fits(&self, cores: usize, interrupts: &[u32]) -> bool;

    fn set_level(&mut self, core: usize, interrupt: u32, high: bool, cycle: Cycle);

    fn pulse(&mut self, _interrupt: u32, _cycle: Cycle) {}

    /// Whether anything would change for a core if the interrupt were raised now.
    fn awaits(&self, core: usize, interrupt: u32) -> bool;

    /// Brings each core's lines up to date. Returns the controller's own next deadline.
    fn drive(&mut self, cores: &mut [CoreWiring], world: &World) -> Option<Cycle>;
}

pub enum ControllerModel {
    Gic(Gic),
    Bcm2836(Box<Bcm2836Controller>),
}

stored_as!(enum ControllerModel => stored::ControllerModel { Gic(gic), Bcm2836(controller) });

impl ControllerModel {
    pub fn new(device: &Device, board: &Board) -> Option<ControllerModel> {
        let interrupts = device.kind.controlled_interrupts()?;
        Some(match device.kind {
            DeviceKind::Bcm2836Interrupts => ControllerModel::Bcm2836(Box::new(Bcm2836Controller::new(board))),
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
