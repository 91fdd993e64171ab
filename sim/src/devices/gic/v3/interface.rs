//! The state of a CPU interface, physical or virtual, and the registers that only read and write it.

use super::registers::InterfaceRegister;
use crate::checkpoint::{stored, stored_as};
use crate::devices::gic::bank::{GicInterrupt, Group};
use anyhow::{Result, ensure};

/// A Cortex-A53 has 32 priorities.
const UNIMPLEMENTED_BITS: u8 = 3;
pub const PRIORITY_BITS: u8 = u8::MAX << UNIMPLEMENTED_BITS;
/// ICC_CTLR_ELx.PRIbits.
pub const FIVE_PRIORITY_BITS: u64 = 4 << 8;
pub const IDLE_PRIORITY: u8 = 0xff;

/// Each array has an entry for each [`Group`].
#[derive(Clone)]
pub struct SystemInterface {
    pub priority_mask: u8,
    pub enabled: [bool; 3],
    /// How many low bits of a priority play no part in preemption.
    subpriority_bits: [u8; 3],
    /// Bit N stands for priority 8N.
    pub active_priorities: [u32; 3],
    /// Whether a Group 1 uses the binary point of Group 0.
    pub shares_binary_point: [bool; 3],
    /// EOImode of each Group 1's software, and in the place of Group 0 that of EL3.
    pub splits_end: [bool; 3],
}

stored_as!(struct SystemInterface => stored::SystemInterface {
    priority_mask, enabled, subpriority_bits, active_priorities, shares_binary_point, splits_end,
} then SystemInterface::check);

impl Default for SystemInterface {
    fn default() -> SystemInterface {
        SystemInterface {
            priority_mask: 0,
            enabled: [false; 3],
            subpriority_bits: [UNIMPLEMENTED_BITS; 3],
            active_priorities: [0; 3],
            shares_binary_point: [false; 3],
            splits_end: [false; 3],
        }
    }
}

/// A secure binary point is one less than its number of subpriority bits.
fn binary_point_offset(group: Group) -> u8 {
    (group != Group::One).into()
}

impl SystemInterface {
    pub fn running_priority(&self) -> u8 {
        let active = self.active_priorities.iter().fold(0, |all, group| all | group);
        if active == 0 { IDLE_PRIORITY } else { (active.trailing_zeros() as u8) << UNIMPLEMENTED_BITS }
    }

    fn group_priority(&self, priority: u8, group: Group) -> u8 {
        let group = if self.shares_binary_point[group as usize] { Group::Zero } else { group };
        priority & (0xff_u32 << self.subpriority_bits[group as usize]) as u8
    }

    pub fn is_preempted_by(&self, line: &GicInterrupt) -> bool {
        let (running, group) = (self.running_priority(), line.group());
        running == IDLE_PRIORITY || self.group_priority(line.priority, group) < self.group_priority(running, group)
    }

    pub fn raise_priority(&mut self, line: &GicInterrupt) {
        let level = self.group_priority(line.priority, line.group()) >> UNIMPLEMENTED_BITS;
        self.active_priorities[line.group() as usize] |= 1 << level;
    }

    /// That of the running priority.
    pub fn running_group(&self) -> Option<Group> {
        let priorities = |group: &Group| self.active_priorities[*group as usize];
        let active = [Group::Zero, Group::SecureOne, Group::One].into_iter().filter(|group| priorities(group) != 0);
        active.min_by_key(|group| priorities(group).trailing_zeros())
    }

    pub fn drop_priority(&mut self, group: Group) {
        let active = &mut self.active_priorities[group as usize];
        *active &= active.wrapping_sub(1);
    }

    pub fn binary_point(&self, group: Group) -> u64 {
        (self.subpriority_bits[group as usize] - binary_point_offset(group)).into()
    }

    pub fn set_binary_point(&mut self, group: Group, value: u64) {
        let bits = (value as u8 & 7) + binary_point_offset(group);
        self.subpriority_bits[group as usize] = bits.max(UNIMPLEMENTED_BITS);
    }

    /// `group1` is the one whose copies the access reaches. A register that depends on the interrupts reads 0.
    pub fn read(&self, register: InterfaceRegister, group1: Group, el: u8) -> u64 {
        let (group, own) = (if register.group_number() == Some(0) { Group::Zero } else { group1 }, group1 as usize);
        match register {
            InterfaceRegister::BinaryPoint(1) if self.shares_binary_point[own] && el < 3 => {
                (self.binary_point(Group::Zero) + u64::from(group1 == Group::One)).min(7)
            }
            InterfaceRegister::BinaryPoint(_) => self.binary_point(group),
            InterfaceRegister::ActivePriorities(_) => self.active_priorities[group as usize].into(),
            InterfaceRegister::GroupEnable(_) => self.enabled[group as usize].into(),
            InterfaceRegister::PriorityMask => self.priority_mask.into(),
            InterfaceRegister::RunningPriority => self.running_priority().into(),
            InterfaceRegister::Control => {
                bits([self.shares_binary_point[own], self.splits_end[own]]) | FIVE_PRIORITY_BITS
            }
            InterfaceRegister::MonitorControl => {
                let ([_, shares, secure_shares], [monitor, splits, secure_splits]) =
                    (self.shares_binary_point, self.splits_end);
                bits([secure_shares, shares, monitor, secure_splits, splits]) | FIVE_PRIORITY_BITS
            }
            InterfaceRegister::MonitorGroupEnable => bits([self.enabled[1], self.enabled[2]]),
            _ => 0,
        }
    }

    /// With two security states, only EL3 says whether the binary point is shared.
    pub fn write(&mut self, register: InterfaceRegister, value: u64, (group1, el): (Group, u8), has_security: bool) {
        let (group, own) = (if register.group_number() == Some(0) { Group::Zero } else { group1 }, group1 as usize);
        let bit = |position: u8| value >> position & 1 != 0;
        let is_shared = self.shares_binary_point[own] && el < 3;
        match register {
            InterfaceRegister::BinaryPoint(1) if is_shared && group1 == Group::SecureOne => {
                self.set_binary_point(Group::Zero, value)
            }
            InterfaceRegister::BinaryPoint(1) if is_shared => {}
            InterfaceRegister::BinaryPoint(_) => self.set_binary_point(group, value),
            InterfaceRegister::ActivePriorities(_) => self.active_priorities[group as usize] = value as u32,
            InterfaceRegister::GroupEnable(_) => self.enabled[group as usize] = bit(0),
            InterfaceRegister::PriorityMask => self.priority_mask = value as u8 & PRIORITY_BITS,
            InterfaceRegister::Control if has_security => self.splits_end[own] = bit(1),
            InterfaceRegister::Control => (self.shares_binary_point[own], self.splits_end[own]) = (bit(0), bit(1)),
            InterfaceRegister::MonitorControl => {
                (self.shares_binary_point, self.splits_end) = ([false, bit(1), bit(0)], [bit(2), bit(4), bit(3)]);
            }
            InterfaceRegister::MonitorGroupEnable => (self.enabled[1], self.enabled[2]) = (bit(0), bit(1)),
            _ => {}
        }
    }

    fn check(&self) -> Result<()> {
        let is_valid = |bits: &u8| (UNIMPLEMENTED_BITS..=8).contains(bits);
        ensure!(self.subpriority_bits.iter().all(is_valid), "the GIC has no such binary point");
        Ok(())
    }
}

/// From bit 0 up.
pub fn bits(flags: impl IntoIterator<Item = bool>) -> u64 {
    (0..).zip(flags).map(|(position, flag)| u64::from(flag) << position).sum()
}
