//! The system registers by which a core sends, acknowledges and ends interrupts.

use super::Gicv3;
use super::interface::IDLE_PRIORITY;
use super::registers::{Generated, GicAccessor, InterfaceRegister};
use crate::devices::controller::Obstacle;
use crate::devices::gic::bank::{GicInterrupt, Group};
use crate::devices::gic::{FIRST_SPECIAL, Gic, SPURIOUS, priority_meant, priority_seen};
use pmusim_model::Cycle;

/// What EL3 reads in place of a Group 1 interrupt, which is for a lower level to take.
const FOR_SECURE_EL1: u32 = 1020;
const FOR_NON_SECURE: u32 = 1021;
const INTERRUPT_ID: u64 = 0xffff;

// The fields of ICC_SGI1R_EL1 and its like.
const ALL_OTHERS: u64 = 1 << 40;
const OTHER_CLUSTERS: u64 = 0xff << 32 | 0xff << 16;

impl Gicv3 {
    pub(super) fn read_interface(
        &mut self,
        core: usize,
        register: InterfaceRegister,
        who: &GicAccessor,
        now: Cycle,
    ) -> u64 {
        let interface = &self.cores[core].interface;
        match register {
            InterfaceRegister::Acknowledge(number) => self.acknowledge(core, number, who, now).into(),
            InterfaceRegister::HighestPending(number) => {
                let highest = self.most_urgent(core, now).filter(|(_, line)| interface.enabled[line.group() as usize]);
                highest.map_or(SPURIOUS, |(id, line)| self.conceal(&line, number, who).unwrap_or(id)).into()
            }
            InterfaceRegister::PriorityMask => priority_seen(interface.priority_mask, self.sees_all(who)).into(),
            InterfaceRegister::RunningPriority if interface.running_priority() != IDLE_PRIORITY => {
                priority_seen(interface.running_priority(), self.sees_all(who)).into()
            }
            _ => interface.read(register, self.banked_group(who), who.el),
        }
    }

    pub(super) fn write_interface(
        &mut self,
        core: usize,
        register: InterfaceRegister,
        value: u64,
        who: &GicAccessor,
        now: Cycle,
    ) {
        let (id, before) = ((value & INTERRUPT_ID) as u32, self.cores[core].interface.clone());
        self.bank.has_changed = true;
        let value = match register {
            InterfaceRegister::End(number) => return self.end(core, number, id, who),
            InterfaceRegister::Deactivate if self.splits_end(core, who) => return self.deactivate(core, id, who),
            InterfaceRegister::Generate(generated) => return self.generate(core, generated, value, who, now),
            InterfaceRegister::PriorityMask if !self.sees_all(who) && before.priority_mask < 0x80 => return,
            InterfaceRegister::PriorityMask => priority_meant(value as u8, self.sees_all(who)).into(),
            _ => value,
        };
        let (copy, interface) = ((self.banked_group(who), who.el), &mut self.cores[core].interface);
        interface.write(register, value, copy, self.bank.has_security);
        let is_disabled = before.enabled.iter().zip(interface.enabled).any(|(was, is)| *was && !is);
        let new = [
            is_disabled.then_some(Obstacle::Interface(core)),
            (before.priority_mask != interface.priority_mask).then_some(Obstacle::PriorityMask(core)),
        ];
        self.bank.new_obstacles.extend(new.into_iter().flatten());
    }

    /// Non-secure software sees only its half of the priorities, once EL3 has claimed Group 0.
    fn sees_all(&self, who: &GicAccessor) -> bool {
        who.is_secure() || !self.bank.has_security || !who.routed_to_el3[0]
    }

    fn may_serve(&self, group: Group, who: &GicAccessor) -> bool {
        match group {
            _ if !self.bank.has_security => true,
            Group::One => who.el == 3 || !who.is_secure(),
            Group::Zero | Group::SecureOne => who.is_secure(),
        }
    }

    /// What the register of group `number` reads instead of an interrupt that is not its own.
    fn conceal(&self, line: &GicInterrupt, number: usize, who: &GicAccessor) -> Option<u32> {
        match (number, line.group()) {
            (0, Group::One) if who.el == 3 => Some(FOR_NON_SECURE),
            (0, Group::SecureOne) if who.el == 3 => Some(FOR_SECURE_EL1),
            (_, group) => ((number == 0) != (group == Group::Zero) || !self.may_serve(group, who)).then_some(SPURIOUS),
        }
    }

    fn acknowledge(&mut self, core: usize, number: usize, who: &GicAccessor, now: Cycle) -> u32 {
        let Some((id, line)) = self.signalled(core, now) else { return SPURIOUS };
        self.conceal(&line, number, who).unwrap_or_else(|| {
            self.cores[core].interface.raise_priority(&line);
            self.bank.activate(core, id, now);
            id
        })
    }

    fn splits_end(&self, core: usize, who: &GicAccessor) -> bool {
        self.cores[core].interface.splits_end[if who.el == 3 { Group::Zero } else { self.banked_group(who) } as usize]
    }

    fn end(&mut self, core: usize, number: usize, id: u32, who: &GicAccessor) {
        let is_own = |group: &Group| (number == 0) == (*group == Group::Zero) && self.may_serve(*group, who);
        let is_special = (FIRST_SPECIAL..=SPURIOUS).contains(&id);
        if let Some(group) = self.cores[core].interface.running_group().filter(is_own).filter(|_| !is_special) {
            self.cores[core].interface.drop_priority(group);
            if !self.splits_end(core, who) {
                self.deactivate(core, id, who);
            }
        }
    }

    fn deactivate(&mut self, core: usize, id: u32, who: &GicAccessor) {
        let sees_secure = who.is_secure() || !self.bank.has_security;
        if let Some(line) = self.bank.change(core, id).filter(|line| sees_secure || line.group1) {
            line.active = false;
        }
    }

    fn generate(&mut self, sender: usize, generated: Generated, value: u64, who: &GicAccessor, now: Cycle) {
        let targets = match value {
            _ if value & ALL_OTHERS != 0 => !(1 << sender),
            _ if value & OTHER_CLUSTERS != 0 => 0,
            list => list,
        };
        let groups: &[Group] = match (generated, self.bank.has_security, who.is_secure()) {
            (Generated::OwnGroup1, true, true) => &[Group::SecureOne, Group::Zero],
            (Generated::OwnGroup1, ..) | (Generated::OtherGroup1, true, true) => &[Group::One],
            // GICR_NSACR is always 0, so non-secure software cannot send a secure interrupt.
            (_, true, false) => &[],
            (Generated::Group0 | Generated::OtherGroup1, ..) => &[Group::Zero],
        };
        for core in (0..self.cores.len()).filter(|core| targets >> core & 1 != 0) {
            let line = self.bank.change(core, (value >> 24 & 0xf) as u32);
            line.filter(|line| groups.contains(&line.group())).into_iter().for_each(|line| line.latch(1, now));
        }
    }
}
