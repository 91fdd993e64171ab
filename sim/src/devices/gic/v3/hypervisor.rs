//! The registers by which a hypervisor traps a guest's accesses and keeps its interface's state.
//!
//! The list registers hold their values, but what they list is never signalled to the guest.

use super::interface::{PRIORITY_BITS, SystemInterface, bits};
use super::registers::InterfaceRegister;
use crate::checkpoint::{stored, stored_as};
use crate::devices::gic::SPURIOUS;
use crate::devices::gic::bank::Group;

pub const LIST_REGISTERS: usize = 4;
/// ICH_VTR_EL2: five bits of priority and of preemption, and no direct injection.
const TYPE: u64 = 0x9010_0000 | (LIST_REGISTERS as u64 - 1);
const WRITABLE_CONTROL: u64 = 0xf800_1cff;
/// ICH_HCR_EL2.TC, which TALL0 and TALL1 follow.
const TRAP_COMMON: usize = 10;
const WRITABLE_LIST: u64 = 0xf0f8_1fff_0000_ffff;
const STATE: u64 = 3 << 62;
const PENDING: u64 = 1 << 62;
const HARDWARE: u64 = 1 << 61;
const NOTIFIES_END: u64 = 1 << 41;
/// ICH_VMCR_EL2.VFIQEn, which is always set where the guest uses system registers.
const GROUP0_IS_FIQ: u64 = 1 << 3;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum HypervisorRegister {
    ActivePriorities(usize),
    Control,
    Type,
    Maintenance,
    Ended,
    Empty,
    Machine,
    List(usize),
}

impl HypervisorRegister {
    pub fn is_read_only(self) -> bool {
        use HypervisorRegister::*;
        matches!(self, Type | Maintenance | Ended | Empty)
    }
}

#[derive(Clone, Default)]
pub struct VirtualInterface {
    control: u64,
    lists: [u64; LIST_REGISTERS],
    interface: SystemInterface,
}

stored_as!(struct VirtualInterface => stored::VirtualInterface { control, lists, interface });

impl VirtualInterface {
    /// `group_number` is None for a register that the groups have in common.
    pub fn traps(&self, group_number: Option<usize>) -> bool {
        self.control >> (TRAP_COMMON + group_number.map_or(0, |number| number + 1)) & 1 != 0
    }

    pub(super) fn read_as_guest(&self, register: InterfaceRegister) -> u64 {
        match register {
            InterfaceRegister::Acknowledge(_) | InterfaceRegister::HighestPending(_) => SPURIOUS.into(),
            _ => self.interface.read(register, Group::One, 1),
        }
    }

    pub(super) fn write_as_guest(&mut self, register: InterfaceRegister, value: u64) {
        self.interface.write(register, value, (Group::One, 1), false);
    }

    /// The list registers whose interrupt is over, and whose hypervisor has or has not asked to be told.
    fn inactive(&self, notifies: bool) -> u64 {
        bits(self.lists.map(|list| list & STATE == 0 && (list & (HARDWARE | NOTIFIES_END) == NOTIFIES_END) == notifies))
    }

    pub fn read(&self, register: HypervisorRegister) -> u64 {
        let interface = &self.interface;
        let [group0, group1, _] = interface.enabled;
        match register {
            HypervisorRegister::ActivePriorities(number) => interface.active_priorities[number].into(),
            HypervisorRegister::Control => self.control,
            HypervisorRegister::Type => TYPE,
            HypervisorRegister::Maintenance => {
                let runs_low = self.lists.iter().filter(|list| *list & STATE != 0).count() <= 1;
                let has_pending = self.lists.iter().any(|list| list & STATE == PENDING);
                let conditions = [runs_low, self.control >> 27 != 0, !has_pending, group0, !group0, group1, !group1];
                bits(conditions) << 1 & self.control | u64::from(self.inactive(true) != 0)
            }
            HypervisorRegister::Ended => self.inactive(true),
            HypervisorRegister::Empty => self.inactive(false),
            HypervisorRegister::Machine => {
                let fields = [
                    (bits([group0, group1]) | GROUP0_IS_FIQ, 0),
                    (interface.shares_binary_point[1].into(), 4),
                    (interface.splits_end[1].into(), 9),
                    (interface.binary_point(Group::One), 18),
                    (interface.binary_point(Group::Zero), 21),
                    (interface.priority_mask.into(), 24),
                ];
                fields.into_iter().map(|(field, position)| field << position).sum()
            }
            HypervisorRegister::List(index) => self.lists[index],
        }
    }

    pub fn write(&mut self, register: HypervisorRegister, value: u64) {
        let (interface, bit) = (&mut self.interface, |position: u8| value >> position & 1 != 0);
        match register {
            HypervisorRegister::ActivePriorities(number) => interface.active_priorities[number] = value as u32,
            HypervisorRegister::Control => self.control = value & WRITABLE_CONTROL,
            HypervisorRegister::Machine => {
                interface.enabled = [bit(0), bit(1), false];
                (interface.shares_binary_point[1], interface.splits_end[1]) = (bit(4), bit(9));
                interface.set_binary_point(Group::One, value >> 18);
                interface.set_binary_point(Group::Zero, value >> 21);
                interface.priority_mask = (value >> 24) as u8 & PRIORITY_BITS;
            }
            HypervisorRegister::List(index) => self.lists[index] = value & WRITABLE_LIST,
            _ => {}
        }
    }
}
