//! The system registers' encodings, and who may reach them.

use super::Gicv3;
use super::hypervisor::{HypervisorRegister, LIST_REGISTERS};
use crate::devices::Refusal;
use crate::devices::gic::bank::Group;
use pmusim_isa::{Cpu, Sys, SysReg, hcr};
use pmusim_model::Cycle;

/// ICC_SRE_ELx: system registers only, no bypass, and above EL1 no trap of the levels below.
const ALWAYS_SYSTEM_REGISTERS: [u64; 2] = [0x7, 0xf];

/// The state of the core that accesses a register. Each pair is for Group 0 or FIQs, then Group 1 or IRQs.
#[derive(Clone, Copy, Debug, Default)]
pub struct GicAccessor {
    pub el: u8,
    /// SCR_EL3.NS is clear, which at EL3 too chooses the secure copy of a register.
    pub secure_copy: bool,
    pub routed_to_el2: [bool; 2],
    pub routed_to_el3: [bool; 2],
}

impl GicAccessor {
    pub fn of(cpu: &Cpu) -> GicAccessor {
        let (scr, hcr) = (cpu.read(Sys::SCR_EL3), cpu.read(Sys::HCR_EL2));
        GicAccessor {
            el: cpu.el(),
            secure_copy: scr & 1 == 0,
            routed_to_el2: [hcr::FMO, hcr::IMO].map(|bit| hcr & bit != 0),
            routed_to_el3: [1 << 2, 1 << 1].map(|bit| scr & bit != 0),
        }
    }

    pub(super) fn is_secure(&self) -> bool {
        self.secure_copy || self.el == 3
    }
}

/// Each number is 0 or 1, for the group in the register's name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum InterfaceRegister {
    Acknowledge(usize),
    End(usize),
    HighestPending(usize),
    BinaryPoint(usize),
    ActivePriorities(usize),
    GroupEnable(usize),
    PriorityMask,
    RunningPriority,
    Deactivate,
    Control,
    Generate(Generated),
    MonitorControl,
    MonitorGroupEnable,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Generated {
    Group0,
    OwnGroup1,
    OtherGroup1,
}

#[derive(Clone, Copy)]
enum GicRegister {
    Physical(InterfaceRegister),
    /// What the same name reaches under a hypervisor that takes the interrupts.
    Virtual(InterfaceRegister),
    Hypervisor(HypervisorRegister),
    Constant(u64),
}

fn decode(register: SysReg) -> Option<GicRegister> {
    use InterfaceRegister::*;
    let (_, op1, crn, crm, op2) = register.fields();
    let group = usize::from(crm != 8);
    let hypervisor = |register| Some(GicRegister::Hypervisor(register));
    Some(GicRegister::Physical(match (op1, crm, op2) {
        _ if crn == 4 => PriorityMask,
        (0, 8 | 12, 0) => Acknowledge(group),
        (0, 8 | 12, 1) => End(group),
        (0, 8 | 12, 2) => HighestPending(group),
        (0, 8 | 12, 3) => BinaryPoint(group),
        (0, 8, 4) | (0, 9, 0) => ActivePriorities(group),
        (0, 11, 1) => Deactivate,
        (0, 11, 3) => RunningPriority,
        (0, 11, 5) => Generate(Generated::OwnGroup1),
        (0, 11, 6) => Generate(Generated::OtherGroup1),
        (0, 11, 7) => Generate(Generated::Group0),
        (0, 12, 4) => Control,
        (0, 12, 6 | 7) => GroupEnable(usize::from(op2 - 6)),
        (6, 12, 4) => MonitorControl,
        (6, 12, 7) => MonitorGroupEnable,
        (0 | 6, 12, 5) | (4, 9, 5) => {
            return Some(GicRegister::Constant(ALWAYS_SYSTEM_REGISTERS[usize::from(op1 > 0)]));
        }
        (4, 8 | 9, 0) => return hypervisor(HypervisorRegister::ActivePriorities(group)),
        (4, 11, 0) => return hypervisor(HypervisorRegister::Control),
        (4, 11, 1) => return hypervisor(HypervisorRegister::Type),
        (4, 11, 2) => return hypervisor(HypervisorRegister::Maintenance),
        (4, 11, 3) => return hypervisor(HypervisorRegister::Ended),
        (4, 11, 5) => return hypervisor(HypervisorRegister::Empty),
        (4, 11, 7) => return hypervisor(HypervisorRegister::Machine),
        (4, 12, _) if usize::from(op2) < LIST_REGISTERS => return hypervisor(HypervisorRegister::List(op2.into())),
        _ => return None,
    }))
}

impl InterfaceRegister {
    /// None for one that the groups have in common.
    pub fn group_number(self) -> Option<usize> {
        use InterfaceRegister::*;
        match self {
            Acknowledge(number) | End(number) | HighestPending(number) => Some(number),
            BinaryPoint(number) | ActivePriorities(number) | GroupEnable(number) => Some(number),
            _ => None,
        }
    }

    fn allows(self, write: bool) -> bool {
        use InterfaceRegister::*;
        match self {
            Acknowledge(_) | HighestPending(_) | RunningPriority => !write,
            End(_) | Deactivate | Generate(_) => write,
            _ => true,
        }
    }
}

impl Gicv3 {
    fn admit(&self, core: usize, register: SysReg, write: bool, who: &GicAccessor) -> Result<GicRegister, Refusal> {
        let register = match decode(register).filter(|_| who.el > 0).ok_or(Refusal::Undefined)? {
            GicRegister::Physical(register) if register.allows(write) => register,
            GicRegister::Hypervisor(register) if write && register.is_read_only() => return Err(Refusal::Undefined),
            GicRegister::Physical(_) => return Err(Refusal::Undefined),
            other => return Ok(other),
        };
        let (number, is_guest) = (register.group_number(), who.el == 1 && !who.is_secure());
        let is_virtual = is_guest && number.map_or(who.routed_to_el2.contains(&true), |n| who.routed_to_el2[n]);
        let is_monitors = number.map_or(who.routed_to_el3 == [true; 2], |number| who.routed_to_el3[number]);
        match register {
            _ if is_guest && self.cores[core].guest.traps(number) => Err(Refusal::Trap(2)),
            InterfaceRegister::Generate(_) if is_virtual => Err(Refusal::Trap(2)),
            _ if is_virtual => Ok(GicRegister::Virtual(register)),
            _ if is_monitors && who.el < 3 => Err(Refusal::Trap(3)),
            _ => Ok(GicRegister::Physical(register)),
        }
    }

    pub fn check_access(&self, core: usize, register: SysReg, write: bool, who: &GicAccessor) -> Result<(), Refusal> {
        self.admit(core, register, write, who).map(drop)
    }

    /// Gives what a read reads.
    pub fn access(
        &mut self,
        core: usize,
        (register, written): (SysReg, Option<u64>),
        who: &GicAccessor,
        now: Cycle,
    ) -> Result<u64, Refusal> {
        let register = self.admit(core, register, written.is_some(), who)?;
        let Some(value) = written else {
            return Ok(match register {
                GicRegister::Physical(register) => self.read_interface(core, register, who, now),
                GicRegister::Virtual(register) => self.cores[core].guest.read_as_guest(register),
                GicRegister::Hypervisor(register) => self.cores[core].guest.read(register),
                GicRegister::Constant(value) => value,
            });
        };
        match register {
            GicRegister::Physical(register) => self.write_interface(core, register, value, who, now),
            GicRegister::Virtual(register) => self.cores[core].guest.write_as_guest(register, value),
            GicRegister::Hypervisor(register) => self.cores[core].guest.write(register, value),
            GicRegister::Constant(_) => {}
        }
        Ok(0)
    }

    /// The Group 1 whose copy of a register an access reaches.
    pub(super) fn banked_group(&self, who: &GicAccessor) -> Group {
        if self.bank.has_security && who.secure_copy { Group::SecureOne } else { Group::One }
    }
}
