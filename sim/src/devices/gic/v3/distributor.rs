//! The registers of the distributor, which has the shared interrupts, and of each core's redistributor.

use super::Gicv3;
use crate::board::{FIRST_SHARED_INTERRUPT, REDISTRIBUTOR_BYTES};
use crate::devices::BusAccess;
use crate::devices::controller::{InterruptSource, Obstacle};
use crate::devices::gic::fields::{FieldWord, InterruptField};

const CONTROL: u32 = 0x0000;
const TYPE: u32 = 0x0004;
const IMPLEMENTER: u32 = 0x0008;
const ROUTES: u32 = 0x6000;
const ROUTES_END: u32 = 0x8000;
const IDENTIFICATION: u32 = 0xffd0;

const REDISTRIBUTOR_IMPLEMENTER: u32 = 0x04;
const REDISTRIBUTOR_TYPE: u32 = 0x08;
const AFFINITY: u32 = 0x0c;
const WAKER: u32 = 0x14;
/// A redistributor's second frame, which has the arrays of the private interrupts.
const PRIVATE_FRAME: u32 = 0x1_0000;

const ARM: u32 = 0x43b;
const NON_SECURE_GROUP: u32 = 1 << 1;
/// ARE, and with two security states ARE_NS above it.
const AFFINITY_ROUTING: u32 = 1 << 4;
const DISABLE_SECURITY: u32 = 1 << 6;
const SIXTEEN_BIT_IDS: u32 = 15 << 19;
const PROCESSOR_SLEEP: u32 = 1 << 1;
const CHILDREN_ASLEEP: u32 = 1 << 2;
const ANY_CORE: u64 = 1 << 31;
const AFFINITIES: u64 = 0xff_ffff;

fn identification(offset: u32, part: u32) -> u32 {
    [0x44, 0, 0, 0, part, 0xb4, 0x3b, 0, 0x0d, 0xf0, 0x05, 0xb1][(offset - IDENTIFICATION) as usize / 4]
}

impl Gicv3 {
    fn fields_at(&self, offset: u32, is_private: bool) -> Option<FieldWord> {
        let exists = |word: &FieldWord| match word.field {
            InterruptField::Targets | InterruptField::Senders { .. } => false,
            InterruptField::GroupModifier => self.bank.has_security,
            _ => true,
        };
        FieldWord::at(offset).filter(exists).filter(|word| (word.first < FIRST_SHARED_INTERRUPT) == is_private)
    }

    /// The interrupt whose route has its low word at `offset`. The high word is Aff3, which no core has.
    fn routed_at(&self, offset: u32, access: &BusAccess) -> Option<u32> {
        let id = (offset - ROUTES) / 8;
        let line = self.bank.get(0, id).filter(|_| id >= FIRST_SHARED_INTERRUPT && offset.is_multiple_of(8))?;
        (access.secure || line.group1).then_some(id)
    }

    pub(super) fn read_distributor(&self, offset: u32, access: &BusAccess) -> u32 {
        let bank = &self.bank;
        match offset {
            CONTROL if !bank.has_security => bank.forwarding() | AFFINITY_ROUTING | DISABLE_SECURITY,
            CONTROL if access.secure => bank.forwarding() | AFFINITY_ROUTING | AFFINITY_ROUTING << 1,
            CONTROL => bank.forwarding() & NON_SECURE_GROUP | AFFINITY_ROUTING,
            TYPE => (bank.shared_count() / 32) | u32::from(bank.has_security) << 10 | SIXTEEN_BIT_IDS,
            IMPLEMENTER => ARM,
            ROUTES..ROUTES_END => self
                .routed_at(offset, access)
                .map_or(0, |id| self.routes[(id - FIRST_SHARED_INTERRUPT) as usize] as u32),
            IDENTIFICATION..PRIVATE_FRAME => identification(offset, 0x92),
            _ => self.fields_at(offset, false).map_or(0, |word| bank.read_fields(word, access)),
        }
    }

    pub(super) fn write_distributor(&mut self, offset: u32, value: u32, lanes: u32, access: &BusAccess) {
        match offset {
            CONTROL if !self.bank.has_security => self.bank.forward(value & 3),
            CONTROL if access.secure => {
                self.bank.forward(value & 7);
                if value & DISABLE_SECURITY != 0 {
                    self.bank.disable_security();
                }
            }
            CONTROL => self.bank.forward(self.bank.forwarding() & !NON_SECURE_GROUP | value & NON_SECURE_GROUP),
            ROUTES..ROUTES_END => {
                self.routed_at(offset, access).into_iter().for_each(|id| self.route(id, value.into()))
            }
            _ => {
                let word = self.fields_at(offset, false);
                word.into_iter().for_each(|word| self.bank.write_fields(word, value, lanes, access));
            }
        }
    }

    fn route(&mut self, id: u32, route: u64) {
        let targets = match route & AFFINITIES {
            _ if route & ANY_CORE != 0 => self.bank.every_core(),
            core if core < self.bank.cores as u64 => 1 << core,
            _ => 0,
        };
        self.routes[(id - FIRST_SHARED_INTERRUPT) as usize] = route & (ANY_CORE | AFFINITIES);
        self.bank.new_obstacles.extend((targets == 0).then_some(Obstacle::Unrouted(InterruptSource::new(0, id))));
        self.bank.change(0, id).into_iter().for_each(|line| line.targets = targets);
    }

    /// The access as if the redistributor's own core had made it, and the offset there.
    fn redistributor_at(&self, offset: u32, access: &BusAccess) -> Option<(BusAccess, u32)> {
        let (core, offset) = (offset / REDISTRIBUTOR_BYTES as u32, offset % REDISTRIBUTOR_BYTES as u32);
        ((core as usize) < self.cores.len()).then_some((BusAccess { core: core as usize, ..*access }, offset))
    }

    pub(super) fn read_redistributor(&self, offset: u32, access: &BusAccess) -> u32 {
        let Some((access, offset)) = self.redistributor_at(offset, access) else { return 0 };
        match offset {
            REDISTRIBUTOR_IMPLEMENTER => ARM,
            REDISTRIBUTOR_TYPE => (access.core as u32) << 8 | u32::from(access.core + 1 == self.cores.len()) << 4,
            AFFINITY => access.core as u32,
            WAKER if access.secure && !self.cores[access.core].is_awake => PROCESSOR_SLEEP | CHILDREN_ASLEEP,
            IDENTIFICATION..PRIVATE_FRAME => identification(offset, 0x93),
            PRIVATE_FRAME.. => {
                self.fields_at(offset - PRIVATE_FRAME, true).map_or(0, |word| self.bank.read_fields(word, &access))
            }
            _ => 0,
        }
    }

    pub(super) fn write_redistributor(&mut self, offset: u32, value: u32, lanes: u32, access: &BusAccess) {
        let Some((access, offset)) = self.redistributor_at(offset, access) else { return };
        if offset == WAKER && access.secure {
            self.cores[access.core].is_awake = value & PROCESSOR_SLEEP == 0;
        } else if let Some(word) = offset.checked_sub(PRIVATE_FRAME).and_then(|offset| self.fields_at(offset, true)) {
            self.bank.write_fields(word, value, lanes, &access);
        }
    }
}
