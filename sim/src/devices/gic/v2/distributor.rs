//! The distributor's registers.

use super::Gicv2;
use crate::devices::BusAccess;
use crate::devices::gic::SOFTWARE_GENERATED;
use crate::devices::gic::fields::{FieldWord, InterruptField};

const CONTROL: u32 = 0x000;
const TYPE: u32 = 0x004;
const IMPLEMENTER: u32 = 0x008;
const GENERATE: u32 = 0xf00;
const IDENTIFICATION: u32 = 0xfd0;

impl Gicv2 {
    fn fields_at(&self, offset: u32) -> Option<FieldWord> {
        FieldWord::at(offset).filter(|word| match word.field {
            InterruptField::Targets => self.bank.cores > 1,
            field => field != InterruptField::GroupModifier,
        })
    }

    pub(super) fn read_distributor(&self, offset: u32, access: &BusAccess) -> u32 {
        let bank = &self.bank;
        match offset {
            CONTROL if access.secure => bank.forwarding(),
            CONTROL => bank.forwarding() >> 1,
            TYPE => (bank.shared_count() / 32) | (bank.cores as u32 - 1) << 5 | u32::from(bank.has_security) << 10,
            IMPLEMENTER => 0x0200_143b,
            IDENTIFICATION..0x1000 => {
                [4, 0, 0, 0, 0x90, 0xb4, 0x2b, 0, 0x0d, 0xf0, 0x05, 0xb1][(offset - IDENTIFICATION) as usize / 4]
            }
            _ => self.fields_at(offset).map_or(0, |word| bank.read_fields(word, access)),
        }
    }

    pub(super) fn write_distributor(&mut self, offset: u32, value: u32, lanes: u32, access: &BusAccess) {
        if let Some(word) = self.fields_at(offset) {
            let writable = match word.field {
                InterruptField::Enable { .. } | InterruptField::Pending { .. } if word.first == 0 => {
                    u32::MAX << SOFTWARE_GENERATED
                }
                // What non-secure software writes is shifted down by one.
                InterruptField::Priority => u32::from_le_bytes([self.priority_bits() << u8::from(!access.secure); 4]),
                _ => u32::MAX,
            };
            self.bank.write_fields(word, value & writable, lanes, access);
        }
        match offset {
            CONTROL if access.secure => self.bank.forward(value & 3),
            CONTROL => self.bank.forward(self.bank.forwarding() & 1 | (value & 1) << 1),
            GENERATE => self.generate(value, access),
            _ => {}
        }
    }

    fn generate(&mut self, value: u32, access: &BusAccess) {
        let sender = 1 << access.core;
        let targets = [(value >> 16) as u8, !sender, sender, 0][(value >> 24 & 3) as usize];
        let group1 = self.bank.has_security.then_some(!access.secure || value >> 15 & 1 != 0);
        for core in (0..self.bank.cores).filter(|core| targets >> core & 1 != 0) {
            if let Some(line) = self.bank.change(core, value & 0xf)
                && group1.is_none_or(|group1| group1 == line.group1)
            {
                line.latch(sender, access.now);
            }
        }
    }
}
