//! The registers that are arrays with a field for each interrupt.

use super::bank::Bank;
use super::{SOFTWARE_GENERATED, priority_meant};
use crate::board::FIRST_SHARED_INTERRUPT;
use crate::devices::BusAccess;
use crate::devices::controller::{InterruptSource, Obstacle};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum InterruptField {
    Group,
    Enable { set: bool },
    Pending { set: bool },
    Active { set: bool },
    Priority,
    Targets,
    Trigger,
    GroupModifier,
    Senders { set: bool },
}

/// One word of such an array.
#[derive(Clone, Copy)]
pub struct FieldWord {
    pub field: InterruptField,
    /// In bits.
    width: u32,
    /// The interrupt in the lowest bits.
    pub first: u32,
}

impl FieldWord {
    pub fn at(offset: u32) -> Option<FieldWord> {
        let set = offset & 0x80 == 0;
        let (field, width, start) = match offset {
            0x080..0x100 => (InterruptField::Group, 1, 0x080),
            0x100..0x200 => (InterruptField::Enable { set }, 1, offset & !0x7f),
            0x200..0x300 => (InterruptField::Pending { set }, 1, offset & !0x7f),
            0x300..0x400 => (InterruptField::Active { set }, 1, offset & !0x7f),
            0x400..0x800 => (InterruptField::Priority, 8, 0x400),
            0x800..0xc00 => (InterruptField::Targets, 8, 0x800),
            0xc00..0xd00 => (InterruptField::Trigger, 2, 0xc00),
            0xd00..0xd80 => (InterruptField::GroupModifier, 1, 0xd00),
            0xf10..0xf30 => (InterruptField::Senders { set: offset >= 0xf20 }, 8, offset & !0xf),
            _ => return None,
        };
        Some(FieldWord { field, width, first: (offset - start) * 8 / width })
    }
}

/// The private interrupts that an access reaches are those of its `core`.
impl Bank {
    pub fn read_fields(&self, FieldWord { field, width, first }: FieldWord, access: &BusAccess) -> u32 {
        (0..32 / width).map(|index| self.read_field(field, first + index, access) << (index * width)).sum()
    }

    pub fn write_fields(&mut self, word: FieldWord, value: u32, lanes: u32, access: &BusAccess) {
        let FieldWord { field, width, first } = word;
        for index in (0..32 / width).filter(|index| lanes >> (index * width) & 1 != 0) {
            self.write_field(field, first + index, (value >> (index * width) & ((1 << width) - 1)) as u8, access);
        }
    }

    /// Non-secure software cannot see secure interrupts, or which those are.
    fn is_visible(&self, field: InterruptField, id: u32, access: &BusAccess) -> bool {
        let is_grouping = matches!(field, InterruptField::Group | InterruptField::GroupModifier);
        self.get(access.core, id).is_some_and(|line| access.secure || (line.group1 && !is_grouping))
    }

    fn read_field(&self, field: InterruptField, id: u32, access: &BusAccess) -> u32 {
        let Some(line) = self.get(access.core, id).filter(|_| self.is_visible(field, id, access)) else { return 0 };
        match field {
            InterruptField::Group => line.group1.into(),
            InterruptField::Enable { .. } => line.enabled.into(),
            InterruptField::Pending { .. } => line.is_pending().into(),
            InterruptField::Active { .. } => line.active.into(),
            InterruptField::Priority => (line.priority << u8::from(!access.secure)).into(),
            InterruptField::Targets => line.targets.into(),
            InterruptField::Trigger => u32::from(line.edge_triggered) << 1,
            InterruptField::GroupModifier => line.group_modifier.into(),
            InterruptField::Senders { .. } => line.latched.into(),
        }
    }

    fn write_field(&mut self, field: InterruptField, id: u32, value: u8, access: &BusAccess) {
        let (is_visible, every_core) = (self.is_visible(field, id, access), self.every_core());
        let Some(line) = self.change(access.core, id).filter(|_| is_visible) else { return };
        let (chosen, before) = (value != 0, *line);
        match field {
            InterruptField::Group => line.group1 = chosen,
            InterruptField::Enable { set } if chosen => line.enabled = set,
            InterruptField::Pending { set: true } if chosen => line.latch(1, access.now),
            InterruptField::Pending { set: false } if chosen => line.latched = 0,
            InterruptField::Active { set } if chosen => line.active = set,
            InterruptField::Priority => line.priority = priority_meant(value, access.secure),
            InterruptField::Targets if id >= FIRST_SHARED_INTERRUPT => line.targets = value & every_core,
            InterruptField::Trigger if id >= SOFTWARE_GENERATED => line.edge_triggered = value & 2 != 0,
            InterruptField::GroupModifier => line.group_modifier = chosen,
            InterruptField::Senders { set: true } => line.latch(value & every_core, access.now),
            InterruptField::Senders { set: false } => line.latched &= !value,
            _ => {}
        }
        let source = InterruptSource::new(access.core, id);
        let new = [
            (before.enabled && !line.enabled).then_some(Obstacle::Disabled(source)),
            (before.targets != 0 && line.targets == 0).then_some(Obstacle::Unrouted(source)),
            (!before.active && line.active).then_some(Obstacle::Active(source)),
        ];
        self.new_obstacles.extend(new.into_iter().flatten());
    }
}
