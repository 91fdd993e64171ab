//! The state of every interrupt of a GIC.

use super::SOFTWARE_GENERATED;
use crate::board::{Board, FIRST_SHARED_INTERRUPT, MAX_CORES};
use crate::checkpoint::{stored, stored_as};
use crate::devices::BusAccess;
use crate::devices::controller::{InterruptSource, Obstacle};
use anyhow::{Result, ensure};
use pmusim_model::Cycle;

const PRIVATE: usize = FIRST_SHARED_INTERRUPT as usize;

/// In the order of their bits in GICD_CTLR.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Group {
    Zero,
    /// Non-secure, where there are two security states.
    One,
    /// Only a GICv3 has it.
    SecureOne,
}

#[derive(Clone, Copy, Default)]
pub struct GicInterrupt {
    pub enabled: bool,
    pub group1: bool,
    /// Makes Secure Group 1 of what would be Group 0.
    pub group_modifier: bool,
    pub edge_triggered: bool,
    pub high: bool,
    /// Pending whatever the line does. For a GICv2's software-generated interrupt, a bit for each sender.
    pub latched: u8,
    pub active: bool,
    pub priority: u8,
    /// A bit for each core.
    pub targets: u8,
    pub raised_cycle: Cycle,
}

stored_as!(struct GicInterrupt => stored::GicInterrupt {
    enabled, group1, group_modifier, edge_triggered, high, latched, active, priority, targets, raised_cycle,
});

impl GicInterrupt {
    pub fn group(&self) -> Group {
        match (self.group1, self.group_modifier) {
            (true, _) => Group::One,
            (false, true) => Group::SecureOne,
            (false, false) => Group::Zero,
        }
    }

    pub fn is_pending(&self) -> bool {
        self.latched != 0 || (self.high && !self.edge_triggered)
    }

    pub fn latch(&mut self, senders: u8, cycle: Cycle) {
        if !self.is_pending() {
            self.raised_cycle = cycle;
        }
        self.latched |= senders;
    }
}

pub struct Bank {
    /// Every core's private interrupts, then the shared ones.
    interrupts: Vec<GicInterrupt>,
    pub cores: usize,
    /// A bit for each [`Group`].
    forwarding: u32,
    /// Whether it has two security states.
    pub has_security: bool,
    /// Since `pending` was listed.
    pub has_changed: bool,
    /// Each with the core that owns it, or 0 if it is shared.
    pending: Vec<(usize, u32)>,
    pub new_obstacles: Vec<Obstacle>,
}

stored_as!(struct Bank => stored::GicBank {
    interrupts, cores, forwarding, has_security,
} transient { has_changed = true, pending, new_obstacles } then Bank::check);

impl Bank {
    /// `software` and `shared` are the reset states of those kinds of interrupt.
    pub fn new(board: &Board, count: u32, software: GicInterrupt, shared: GicInterrupt) -> Bank {
        let private = (0..board.cores).flat_map(|core| {
            (0..FIRST_SHARED_INTERRUPT).map(move |id| match id < SOFTWARE_GENERATED {
                true => GicInterrupt { targets: 1 << core, edge_triggered: true, ..software },
                false => GicInterrupt { targets: 1 << core, ..GicInterrupt::default() },
            })
        });
        let mut bank = Bank {
            interrupts: private.chain((FIRST_SHARED_INTERRUPT..count).map(|_| shared)).collect(),
            cores: board.cores,
            forwarding: 0,
            has_security: board.entry.highest_el() == 3,
            has_changed: true,
            pending: Vec::new(),
            new_obstacles: Vec::new(),
        };
        if !board.entry.secure() {
            bank.give_to_non_secure_state();
        }
        bank
    }

    /// What secure firmware does before it starts a non-secure program.
    pub fn give_to_non_secure_state(&mut self) {
        if self.has_security {
            self.interrupts.iter_mut().for_each(|line| (line.group1, line.priority) = (true, 0x80));
        }
    }

    /// Leaves one security state, in which there is no Secure Group 1.
    pub fn disable_security(&mut self) {
        self.has_security = false;
        self.forwarding &= 3;
        self.interrupts.iter_mut().for_each(|line| line.group_modifier = false);
    }

    /// With one security state every access sees all.
    pub fn view(&self, access: &BusAccess) -> BusAccess {
        BusAccess { secure: access.secure || !self.has_security, ..*access }
    }

    pub fn shared_count(&self) -> u32 {
        (self.interrupts.len() - self.cores * PRIVATE) as u32
    }

    pub fn every_core(&self) -> u8 {
        (1 << self.cores) - 1
    }

    pub fn forwarding(&self) -> u32 {
        self.forwarding
    }

    pub fn forward(&mut self, groups: u32) {
        self.new_obstacles.extend((self.forwarding & !groups != 0).then_some(Obstacle::Distributor));
        self.forwarding = groups;
    }

    fn slot(&self, core: usize, id: u32) -> usize {
        id as usize + PRIVATE * if id < FIRST_SHARED_INTERRUPT { core } else { self.cores - 1 }
    }

    pub fn get(&self, core: usize, id: u32) -> Option<&GicInterrupt> {
        self.interrupts.get(self.slot(core, id))
    }

    pub fn change(&mut self, core: usize, id: u32) -> Option<&mut GicInterrupt> {
        let slot = self.slot(core, id);
        self.has_changed = true;
        self.interrupts.get_mut(slot)
    }

    /// Says whether anything has changed since the last call. Every change must be followed by one.
    pub fn list_pending(&mut self) -> bool {
        let has_changed = std::mem::take(&mut self.has_changed);
        if has_changed {
            let (private, first_shared) = (self.cores * PRIVATE, FIRST_SHARED_INTERRUPT);
            let slots = self.interrupts.iter().enumerate().filter(|(_, line)| line.is_pending());
            self.pending.clear();
            self.pending.extend(slots.map(|(slot, _)| match slot.checked_sub(private) {
                Some(shared) => (0, first_shared + shared as u32),
                None => (slot / PRIVATE, (slot % PRIVATE) as u32),
            }));
        }
        has_changed
    }

    /// Each with its owner and its number.
    pub fn pending(&self) -> impl Iterator<Item = (usize, u32, &GicInterrupt)> {
        self.pending.iter().map(|&(owner, id)| (owner, id, &self.interrupts[self.slot(owner, id)]))
    }

    /// What in the distributor keeps a pending interrupt from every core.
    pub fn obstacle(&self, owner: usize, id: u32, line: &GicInterrupt) -> Option<Obstacle> {
        let source = InterruptSource::new(owner, id);
        match line {
            GicInterrupt { enabled: false, .. } => Some(Obstacle::Disabled(source)),
            GicInterrupt { targets: 0, .. } => Some(Obstacle::Unrouted(source)),
            _ if self.forwarding >> line.group() as u8 & 1 == 0 => Some(Obstacle::Distributor),
            GicInterrupt { active: true, .. } => Some(Obstacle::Active(source)),
            _ => None,
        }
    }

    /// What the distributor offers to a core's interface.
    pub fn offered(&self, core: usize) -> impl Iterator<Item = (u32, GicInterrupt)> {
        let is_free = |&(owner, id, line): &(_, _, &GicInterrupt)| self.obstacle(owner, id, line).is_none();
        let free = self.pending().filter(is_free).map(|(_, id, line)| (id, *line));
        free.filter(move |(_, line)| line.is_pending() && line.targets >> core & 1 != 0)
    }

    /// What to blame when a core's running priority holds an interrupt back.
    pub fn running_handler(&self, core: usize) -> Obstacle {
        let private = (0..).zip(&self.interrupts[core * PRIVATE..][..PRIVATE]);
        let all = private.chain((FIRST_SHARED_INTERRUPT..).zip(&self.interrupts[self.cores * PRIVATE..]));
        let active = all.filter(|(_, line)| line.active && line.targets >> core & 1 != 0);
        let innermost = active.min_by_key(|(_, line)| line.priority);
        innermost.map_or(Obstacle::RunningPriority(core), |(id, _)| Obstacle::Active(InterruptSource::new(core, id)))
    }

    /// A core has acknowledged it. Of several senders, the lowest is served.
    pub fn activate(&mut self, core: usize, id: u32, now: Cycle) {
        self.new_obstacles.extend([Obstacle::Active(InterruptSource::new(core, id)), Obstacle::RunningPriority(core)]);
        if let Some(line) = self.change(core, id) {
            // If it is still pending after this, it has waited since now.
            (line.active, line.raised_cycle) = (true, now);
            line.latched &= line.latched.wrapping_sub(1);
        }
    }

    fn check(&self) -> Result<()> {
        let is_whole = (1..=MAX_CORES).contains(&self.cores) && self.interrupts.len() >= self.cores * PRIVATE;
        ensure!(is_whole, "the GIC lacks a core's interrupts");
        Ok(())
    }
}
