//! What stands between interrupt sources and the cores.

use super::bcm2837::Bcm2836Controller;
use super::gic::{Gic, Gicv2, Gicv3};
use super::peripheral::World;
use super::{BusAccess, CoreWiring, PendingInterrupt};
use crate::board::{Board, Device, DeviceKind, FIRST_SHARED_INTERRUPT};
use crate::checkpoint::{stored, stored_as};
use pmusim_model::Cycle;

/// One input of a controller.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct InterruptSource {
    /// 0 for a shared interrupt.
    pub core: usize,
    pub intid: u32,
}

stored_as!(struct InterruptSource => stored::InterruptSource { core, intid });

impl InterruptSource {
    /// The one that `core` knows by that number.
    pub fn new(core: usize, intid: u32) -> InterruptSource {
        InterruptSource { core: if intid < FIRST_SHARED_INTERRUPT { core } else { 0 }, intid }
    }
}

/// What in a controller keeps a pending interrupt from a core. A plain number is the core's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Obstacle {
    Disabled(InterruptSource),
    /// It is sent to no core.
    Unrouted(InterruptSource),
    /// Its group is off there.
    Distributor,
    Interface(usize),
    PriorityMask(usize),
    /// This one, which may be the same, has been acknowledged and not ended.
    Active(InterruptSource),
    /// The priority of a handler has not been dropped, though its interrupt is no longer active.
    RunningPriority(usize),
}

stored_as!(enum Obstacle => stored::Obstacle {
    Disabled(source), Unrouted(source), Distributor, Interface(core), PriorityMask(core), Active(source),
    RunningPriority(core),
});

/// An interrupt that is pending at the controller, whether or not that signals it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WaitingInterrupt {
    /// The one that it is for.
    pub core: usize,
    pub pending: PendingInterrupt,
    pub is_fiq: bool,
    pub obstacle: Option<Obstacle>,
}

impl WaitingInterrupt {
    pub fn source(&self) -> InterruptSource {
        InterruptSource::new(self.core, self.pending.intid)
    }
}

/// What a controller drives. It finds them as it last left them.
pub struct Signals<'a> {
    pub cores: &'a mut [CoreWiring],
    pub waiting: &'a mut Vec<WaitingInterrupt>,
}

/// `core` matters only for a private interrupt.
pub trait Controller {
    /// A whole aligned word, whatever the width of `access`.
    fn read(&mut self, offset: u64, access: &BusAccess, world: &World) -> u32;

    /// `lanes` masks the bytes of the word that are written.
    fn write(&mut self, offset: u64, value: u32, lanes: u32, access: &BusAccess, world: &World);

    /// Whether it is built for that many cores, and has an input for each of `interrupts`.
    fn fits(&self, cores: usize, interrupts: &[u32]) -> bool;

    /// Says whether that was an edge which is lost, because the one before is still pending.
    fn set_level(&mut self, core: usize, interrupt: u32, high: bool, cycle: Cycle) -> bool;

    /// Says whether it is lost.
    fn pulse(&mut self, _interrupt: u32, _cycle: Cycle) -> bool {
        true
    }

    /// Whether anything would change for a core if the interrupt were raised now.
    fn awaits(&self, core: usize, interrupt: u32) -> bool;

    /// Brings the signals up to date. Returns the controller's own next deadline.
    fn drive(&mut self, signals: Signals, world: &World) -> Option<Cycle>;

    /// Those that accesses have put up since the last call, whether or not they hold anything yet.
    fn take_new_obstacles(&mut self) -> Vec<Obstacle>;
}

pub enum ControllerModel {
    Gicv2(Gicv2),
    Gicv3(Gicv3),
    Bcm2836(Box<Bcm2836Controller>),
}

stored_as!(enum ControllerModel => stored::ControllerModel { Gicv2(gic), Gicv3(gic), Bcm2836(controller) });

impl ControllerModel {
    pub fn new(device: &Device, board: &Board) -> Option<ControllerModel> {
        let interrupts = device.kind.controlled_interrupts()?;
        Some(match device.kind {
            DeviceKind::Bcm2836Interrupts => ControllerModel::Bcm2836(Box::new(Bcm2836Controller::new(board))),
            DeviceKind::Gicv3 => ControllerModel::Gicv3(Gicv3::new(board, interrupts)),
            kind => ControllerModel::Gicv2(Gicv2::new(board, interrupts, kind == DeviceKind::ZynqmpGic)),
        })
    }

    pub fn get(&mut self) -> &mut dyn Controller {
        match self {
            ControllerModel::Gicv2(gic) => gic,
            ControllerModel::Gicv3(gic) => gic,
            ControllerModel::Bcm2836(interrupts) => interrupts.as_mut(),
        }
    }

    /// What secure firmware does before it starts a non-secure program.
    pub fn give_to_non_secure_state(&mut self) {
        match self {
            ControllerModel::Gicv2(gic) => gic.give_to_non_secure_state(),
            ControllerModel::Gicv3(gic) => gic.bank_mut().give_to_non_secure_state(),
            ControllerModel::Bcm2836(_) => {}
        }
    }
}
