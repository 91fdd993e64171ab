//! A core's interface: masking, preemption, acknowledgement and completion.

use super::Gicv2;
use crate::checkpoint::{stored, stored_as};
use crate::devices::BusAccess;
use crate::devices::controller::Obstacle;
use crate::devices::gic::bank::{Bank, GicInterrupt};
use crate::devices::gic::{FIRST_SPECIAL, Gic, SOFTWARE_GENERATED, SPURIOUS, priority_meant, priority_seen};
use anyhow::{Result, ensure};

const CONTROL: u32 = 0x00;
const PRIORITY_MASK: u32 = 0x04;
const BINARY_POINT: u32 = 0x08;
const ACKNOWLEDGE: u32 = 0x0c;
const END: u32 = 0x10;
const RUNNING_PRIORITY: u32 = 0x14;
const HIGHEST_PENDING: u32 = 0x18;
/// Secure software's way to the non-secure binary point, acknowledge, end and highest pending registers.
const ALIASES: [(u32, u32); 4] = [(0x1c, BINARY_POINT), (0x20, ACKNOWLEDGE), (0x24, END), (0x28, HIGHEST_PENDING)];
const ACTIVE_PRIORITIES: u32 = 0xd0;
const IMPLEMENTER: u32 = 0xfc;
const DEACTIVATE: u32 = 0x1000;

// The secure view of the control register, after an enable bit for each group.
const ACKNOWLEDGE_GROUP1: u32 = 1 << 2;
const GROUP0_IS_FIQ: u32 = 1 << 3;
const COMMON_BINARY_POINT: u32 = 1 << 4;
const SECURE_SPLIT_END: u32 = 1 << 9;
/// Each bit that non-secure software sees: its place in the secure view, and in its own.
const NON_SECURE_CONTROL: [(u32, u32); 4] = [(1, 0), (7, 5), (8, 6), (10, 9)];

const NON_SECURE_PENDING: u32 = 1022;

#[derive(Clone)]
pub(super) struct CpuInterface {
    control: u32,
    pub priority_mask: u8,
    /// For each group, how many low bits of a priority play no part in preemption.
    subpriority_bits: [u8; 2],
    /// Bit N stands for priority 2N.
    active_priorities: u128,
}

stored_as!(struct CpuInterface => stored::CpuInterface {
    control, priority_mask, subpriority_bits, active_priorities,
} then CpuInterface::check);

fn fewest_subpriority_bits(priority_bits: u8) -> u8 {
    priority_bits.trailing_zeros().max(1) as u8
}

impl CpuInterface {
    pub fn new(priority_bits: u8) -> CpuInterface {
        let subpriority_bits = [fewest_subpriority_bits(priority_bits); 2];
        CpuInterface { control: 0, priority_mask: 0, subpriority_bits, active_priorities: 0 }
    }

    /// 256 when idle.
    fn running_priority(&self) -> u32 {
        self.active_priorities.trailing_zeros() * 2
    }

    fn group_priority(&self, line: &GicInterrupt) -> u32 {
        let bits = self.subpriority_bits[usize::from(line.group1 && self.control & COMMON_BINARY_POINT == 0)];
        u32::from(line.priority) >> bits << bits
    }

    pub fn obstacle(&self, core: usize, line: &GicInterrupt, bank: &Bank) -> Option<Obstacle> {
        if self.control >> u8::from(line.group1) & 1 == 0 {
            Some(Obstacle::Interface(core))
        } else if line.priority >= self.priority_mask {
            Some(Obstacle::PriorityMask(core))
        } else {
            (self.group_priority(line) >= self.running_priority()).then(|| bank.running_handler(core))
        }
    }

    pub fn is_fiq(&self, line: &GicInterrupt) -> bool {
        !line.group1 && self.control & GROUP0_IS_FIQ != 0
    }

    /// What an access reads instead of an interrupt that belongs to the other security state.
    fn conceal(&self, line: &GicInterrupt, secure: bool) -> Option<u32> {
        match (secure, line.group1) {
            (false, false) => Some(SPURIOUS),
            (true, true) if self.control & ACKNOWLEDGE_GROUP1 == 0 => Some(NON_SECURE_PENDING),
            _ => None,
        }
    }

    fn check(&self) -> Result<()> {
        ensure!(self.subpriority_bits.iter().all(|bits| (1..=8).contains(bits)), "the GIC has no such binary point");
        Ok(())
    }
}

/// The register that an access reaches, and whether it is the secure one.
fn resolve(offset: u32, access: &BusAccess) -> (u32, bool) {
    match ALIASES.iter().find(|(alias, _)| *alias == offset) {
        Some((_, register)) if access.secure => (*register, false),
        _ => (offset, access.secure),
    }
}

fn with_sender(id: u32, line: &GicInterrupt) -> u32 {
    if id < SOFTWARE_GENERATED { id | line.latched.trailing_zeros() << 10 } else { id }
}

impl Gicv2 {
    pub(super) fn read_interface(&mut self, offset: u32, access: &BusAccess) -> u32 {
        let (register, secure) = resolve(offset, access);
        let interface = &self.interfaces[access.core];
        match register {
            CONTROL if secure => interface.control,
            CONTROL => NON_SECURE_CONTROL.iter().map(|(from, to)| (interface.control >> from & 1) << to).sum(),
            PRIORITY_MASK => priority_seen(interface.priority_mask, secure).into(),
            BINARY_POINT if secure => u32::from(interface.subpriority_bits[0]) - 1,
            BINARY_POINT => interface.subpriority_bits[1].into(),
            ACKNOWLEDGE => self.acknowledge(access, secure),
            RUNNING_PRIORITY => {
                u8::try_from(interface.running_priority()).map_or(0xff, |p| priority_seen(p, secure)).into()
            }
            HIGHEST_PENDING => self
                .most_urgent(access.core, access.now)
                .map_or(SPURIOUS, |(id, line)| interface.conceal(&line, secure).unwrap_or(with_sender(id, &line))),
            ACTIVE_PRIORITIES..0xe0 if secure => (interface.active_priorities >> ((register & 0xc) * 8)) as u32,
            IMPLEMENTER => 0x0202_143b,
            _ => 0,
        }
    }

    pub(super) fn write_interface(&mut self, offset: u32, value: u32, access: &BusAccess) {
        let CpuInterface { control, priority_mask, .. } = self.interfaces[access.core];
        self.change_interface(offset, value, access);
        let after = &self.interfaces[access.core];
        let new = [
            (control & !after.control & 3 != 0).then_some(Obstacle::Interface(access.core)),
            (priority_mask != after.priority_mask).then_some(Obstacle::PriorityMask(access.core)),
        ];
        self.bank.new_obstacles.extend(new.into_iter().flatten());
    }

    fn change_interface(&mut self, offset: u32, value: u32, access: &BusAccess) {
        let (register, secure) = resolve(offset, access);
        let priority_bits = self.priority_bits();
        let interface = &mut self.interfaces[access.core];
        match register {
            CONTROL if secure => interface.control = value & 0x7ff,
            CONTROL => {
                for (to, from) in NON_SECURE_CONTROL {
                    interface.control = interface.control & !(1 << to) | (value >> from & 1) << to;
                }
            }
            PRIORITY_MASK if secure || interface.priority_mask >= 0x80 => {
                interface.priority_mask = priority_meant(value as u8, secure) & priority_bits;
            }
            BINARY_POINT => {
                let bits = (value as u8 & 7) + u8::from(secure);
                interface.subpriority_bits[usize::from(!secure)] = bits.max(fewest_subpriority_bits(priority_bits));
            }
            END if value & 0x3ff < FIRST_SPECIAL && interface.active_priorities != 0 => {
                let split = interface.control & SECURE_SPLIT_END << u8::from(!secure) != 0;
                let Some(line) = self.bank.change(access.core, value & 0x3ff).filter(|line| secure || line.group1)
                else {
                    return;
                };
                line.active &= split;
                let active = &mut self.interfaces[access.core].active_priorities;
                *active &= *active - 1;
            }
            DEACTIVATE => {
                if let Some(line) = self.bank.change(access.core, value & 0x3ff).filter(|line| secure || line.group1) {
                    line.active = false;
                }
            }
            ACTIVE_PRIORITIES..0xe0 if secure => {
                let shift = (register & 0xc) * 8;
                let others = interface.active_priorities & !(u128::from(u32::MAX) << shift);
                interface.active_priorities = others | u128::from(value) << shift;
            }
            _ => {}
        }
    }

    fn acknowledge(&mut self, access: &BusAccess, secure: bool) -> u32 {
        let interface = &self.interfaces[access.core];
        let Some((id, line)) = self.signalled(access.core, access.now) else { return SPURIOUS };
        if let Some(instead) = interface.conceal(&line, secure) {
            return instead;
        }
        self.interfaces[access.core].active_priorities |= 1 << (interface.group_priority(&line) / 2);
        self.bank.activate(access.core, id, access.now);
        with_sender(id, &line)
    }
}
