//! The distributor's registers.

use super::{Gic, GicInterrupt, SOFTWARE_GENERATED, priority_meant, priority_seen};
use crate::board::FIRST_SHARED_INTERRUPT;
use crate::devices::BusAccess;

const CONTROL: u32 = 0x000;
const TYPE: u32 = 0x004;
const IMPLEMENTER: u32 = 0x008;
const GENERATE: u32 = 0xf00;
const IDENTIFICATION: u32 = 0xfd0;

/// Registers that are arrays with a field for each interrupt.
#[derive(Clone, Copy, PartialEq, Eq)]
enum InterruptField {
    Group,
    Enable { set: bool },
    Pending { set: bool },
    Active { set: bool },
    Priority,
    Targets,
    Trigger,
    Senders { set: bool },
}

/// The field at `offset`, its width in bits, and the interrupt in the word's lowest bits.
fn field_at(offset: u32) -> Option<(InterruptField, u32, u32)> {
    let set = offset & 0x80 == 0;
    let (field, width, start) = match offset {
        0x080..0x100 => (InterruptField::Group, 1, 0x080),
        0x100..0x200 => (InterruptField::Enable { set }, 1, offset & !0x7f),
        0x200..0x300 => (InterruptField::Pending { set }, 1, offset & !0x7f),
        0x300..0x400 => (InterruptField::Active { set }, 1, offset & !0x7f),
        0x400..0x800 => (InterruptField::Priority, 8, 0x400),
        0x800..0xc00 => (InterruptField::Targets, 8, 0x800),
        0xc00..0xd00 => (InterruptField::Trigger, 2, 0xc00),
        0xf10..0xf30 => (InterruptField::Senders { set: offset >= 0xf20 }, 8, offset & !0xf),
        _ => return None,
    };
    Some((field, width, (offset - start) * 8 / width))
}

impl Gic {
    pub(super) fn read_distributor(&mut self, offset: u32, access: &BusAccess) -> u32 {
        if let Some((field, width, first)) = field_at(offset) {
            let fields = (0..32 / width).map(|index| self.read_field(field, first + index, access) << (index * width));
            return fields.sum();
        }
        match offset {
            CONTROL if access.secure => self.forwarding,
            CONTROL => self.forwarding >> 1,
            TYPE => {
                let shared = (self.interrupts.len() - self.first_shared_slot()) as u32;
                (shared / 32) | (self.interfaces.len() as u32 - 1) << 5 | u32::from(self.has_security) << 10
            }
            IMPLEMENTER => 0x0200_143b,
            IDENTIFICATION..0x1000 => {
                [4, 0, 0, 0, 0x90, 0xb4, 0x2b, 0, 0x0d, 0xf0, 0x05, 0xb1][(offset - IDENTIFICATION) as usize / 4]
            }
            _ => 0,
        }
    }

    pub(super) fn write_distributor(&mut self, offset: u32, value: u32, lanes: u32, access: &BusAccess) {
        if let Some((field, width, first)) = field_at(offset) {
            for index in (0..32 / width).filter(|index| lanes >> (index * width) & 1 != 0) {
                self.write_field(field, first + index, (value >> (index * width) & ((1 << width) - 1)) as u8, access);
            }
        }
        match offset {
            CONTROL if access.secure => self.forwarding = value & 3,
            CONTROL => self.forwarding = self.forwarding & 1 | (value & 1) << 1,
            GENERATE => self.generate(value, access),
            _ => {}
        }
    }

    /// Non-secure software cannot see secure interrupts, or which those are.
    fn visible(&mut self, field: InterruptField, id: u32, access: &BusAccess) -> Option<&mut GicInterrupt> {
        self.interrupt(access.core, id).filter(|line| access.secure || (line.group1 && field != InterruptField::Group))
    }

    fn read_field(&mut self, field: InterruptField, id: u32, access: &BusAccess) -> u32 {
        let uniprocessor = self.interfaces.len() == 1;
        let Some(line) = self.visible(field, id, access) else { return 0 };
        match field {
            InterruptField::Group => line.group1.into(),
            InterruptField::Enable { .. } => line.enabled.into(),
            InterruptField::Pending { .. } => line.is_pending().into(),
            InterruptField::Active { .. } => line.active.into(),
            InterruptField::Priority => priority_seen(line.priority, access.secure).into(),
            InterruptField::Targets if uniprocessor => 0,
            InterruptField::Targets => line.targets.into(),
            InterruptField::Trigger => u32::from(line.edge_triggered) << 1,
            InterruptField::Senders { .. } => line.latched.into(),
        }
    }

    fn write_field(&mut self, field: InterruptField, id: u32, value: u8, access: &BusAccess) {
        let (every_core, priority_bits) = ((1 << self.interfaces.len()) - 1, self.priority_bits());
        let Some(line) = self.visible(field, id, access) else { return };
        let (chosen, wired) = (value != 0, id >= SOFTWARE_GENERATED);
        match field {
            InterruptField::Group => line.group1 = chosen,
            InterruptField::Enable { set } if chosen && wired => line.enabled = set,
            InterruptField::Pending { set: true } if chosen && wired => line.latch(1, access.now),
            InterruptField::Pending { set: false } if chosen && wired => line.latched = 0,
            InterruptField::Active { set } if chosen => line.active = set,
            InterruptField::Priority => line.priority = priority_meant(value, access.secure) & priority_bits,
            InterruptField::Targets if id >= FIRST_SHARED_INTERRUPT && every_core > 1 => {
                line.targets = value & every_core
            }
            InterruptField::Trigger if wired => line.edge_triggered = value & 2 != 0,
            InterruptField::Senders { set: true } => line.latch(value & every_core, access.now),
            InterruptField::Senders { set: false } => line.latched &= !value,
            _ => {}
        }
    }

    fn generate(&mut self, value: u32, access: &BusAccess) {
        let sender = 1 << access.core;
        let targets = [(value >> 16) as u8, !sender, sender, 0][(value >> 24 & 3) as usize];
        let group1 = self.has_security.then_some(!access.secure || value >> 15 & 1 != 0);
        for core in (0..self.interfaces.len()).filter(|core| targets >> core & 1 != 0) {
            if let Some(line) = self.interrupt(core, value & 0xf)
                && group1.is_none_or(|group1| group1 == line.group1)
            {
                line.latch(sender, access.now);
            }
        }
    }
}
