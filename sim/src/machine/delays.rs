//! Splits the wait of each pending interrupt by what holds it back, and remembers the instruction that began each hold.
//!
//! The time up to a change is charged just before the change, to what held until then.

use crate::checkpoint::{StoredAs, stored, stored_as};
use crate::devices::{InterruptSource, Obstacle, PendingInterrupt, WaitingInterrupt};
use anyhow::Result;
use pmusim_db::{Hold, HoldReason};
use pmusim_isa::{Cpu, VirtualAddress};
use pmusim_model::{Cycle, Cycles, MAX_CORES};
use std::collections::BTreeMap;

const FREE: Hold = Hold { reason: HoldReason::Entry, behind: None, pc: None };

/// What in a core would keep it from taking an FIQ, or an IRQ.
#[derive(Clone, Copy)]
struct CoreMask {
    /// Its bit of DAIF is set.
    daif: Option<Hold>,
    /// It is routed to a level below the core's.
    level: Option<Hold>,
    /// It is routed to a level above, so DAIF has no say.
    is_overridden: bool,
}

impl Default for CoreMask {
    fn default() -> CoreMask {
        CoreMask { daif: Some(Hold::new(HoldReason::Daif, None)), level: None, is_overridden: false }
    }
}

/// One pending interrupt's wait so far.
struct Account {
    source: InterruptSource,
    pending: PendingInterrupt,
    parts: Vec<(Hold, Cycles)>,
}

impl Account {
    fn is_of(&self, waiting: &WaitingInterrupt) -> bool {
        (self.source, self.pending) == (waiting.source(), waiting.pending)
    }

    fn charge(&mut self, hold: Hold, now: Cycle) {
        let cycles =
            self.parts.iter().fold(now.since(self.pending.raised_cycle), |rest, part| rest.saturating_sub(part.1));
        match self.parts.iter_mut().find(|(other, _)| *other == hold) {
            Some((_, sum)) => *sum += cycles,
            None if cycles > Cycles::ZERO => self.parts.push((hold, cycles)),
            None => {}
        }
    }
}

#[derive(Default)]
pub struct Delays {
    /// For each core, of FIQs and then of IRQs, as in DAIF.
    masks: [[CoreMask; 2]; MAX_CORES],
    /// The instruction that last put up each of the controller's obstacles.
    authors: BTreeMap<Obstacle, VirtualAddress>,
    accounts: Vec<Account>,
}

impl Delays {
    pub fn reset_core(&mut self, core: usize) {
        self.masks[core] = Default::default();
    }

    pub fn blame(&mut self, obstacles: Vec<Obstacle>, pc: VirtualAddress) {
        self.authors.extend(obstacles.into_iter().map(|obstacle| (obstacle, pc)));
    }

    pub fn author(&self, obstacle: Obstacle) -> Option<VirtualAddress> {
        self.authors.get(&obstacle).copied()
    }

    /// Learns of any `msr daifset` that the core has run.
    #[inline]
    pub fn notice_masking(&mut self, cpu: &mut Cpu) {
        for (mask, masked_at) in self.masks[usize::from(cpu.config().core)].iter_mut().zip(&mut cpu.masked_at) {
            if let Some(pc) = masked_at.take() {
                mask.daif = Some(Hold::new(HoldReason::Daif, Some(pc)));
            }
        }
    }

    /// DAIF may have changed, and what is newly masked is held by `hold`.
    #[inline]
    pub fn follow_daif(&mut self, cpu: &Cpu, hold: Hold) {
        for (bit, mask) in self.masks[usize::from(cpu.config().core)].iter_mut().enumerate() {
            mask.daif = (cpu.daif >> bit & 1 != 0).then(|| mask.daif.unwrap_or(hold));
        }
    }

    /// The core is in no interrupt's handler any more, so what is still masked is masked by the return at `pc`.
    pub fn leave_handlers(&mut self, core: usize, pc: VirtualAddress) {
        let holds = self.masks[core].iter_mut().filter_map(|mask| mask.daif.as_mut());
        holds
            .filter(|hold| hold.reason == HoldReason::Handler)
            .for_each(|hold| *hold = Hold::new(HoldReason::Daif, Some(pc)));
    }

    /// The core's level or its routing of interrupts may have changed, and what is newly out of reach is held by `hold`.
    pub fn follow_routing(&mut self, cpu: &mut Cpu, hold: Hold) {
        let daif = cpu.daif;
        for (mask, is_fiq) in self.masks[usize::from(cpu.config().core)].iter_mut().zip([true, false]) {
            let [if_masked, if_unmasked] = [0xf, 0xc].map(|trial| {
                cpu.daif = trial;
                cpu.interrupt(!is_fiq, is_fiq).is_some()
            });
            (mask.level, mask.is_overridden) = ((!if_unmasked).then(|| mask.level.unwrap_or(hold)), if_masked);
        }
        cpu.daif = daif;
    }

    /// Of several, the one that is nearest to the source. A handler's own entry stands for all of the handler.
    fn hold(&self, waiting: &WaitingInterrupt) -> Hold {
        let CoreMask { daif, level, is_overridden } = self.masks[waiting.core][usize::from(!waiting.is_fiq)];
        let in_core = level.or(daif.filter(|_| !is_overridden));
        let Some(obstacle) = waiting.obstacle else { return in_core.unwrap_or(FREE) };
        let by = |reason| Hold::new(reason, self.author(obstacle));
        let in_handler = in_core.filter(|hold| hold.reason == HoldReason::Handler);
        match obstacle {
            Obstacle::Disabled(_) | Obstacle::Unrouted(_) | Obstacle::Distributor | Obstacle::Interface(_) => {
                by(HoldReason::Disabled)
            }
            Obstacle::PriorityMask(_) => by(HoldReason::Priority),
            Obstacle::Active(other) => {
                in_handler.unwrap_or(Hold { behind: Some(other.intid), ..by(HoldReason::Handler) })
            }
            Obstacle::RunningPriority(_) => in_handler.unwrap_or(by(HoldReason::Handler)),
        }
    }

    /// Charges the time up to `now` to what holds each interrupt, of those for one core or for all.
    pub fn charge(&mut self, all: &[WaitingInterrupt], core: Option<usize>, now: Cycle) {
        self.accounts.retain(|account| all.iter().any(|waiting| account.is_of(waiting)));
        for waiting in all.iter().filter(|waiting| core.is_none_or(|core| core == waiting.core)) {
            let hold = self.hold(waiting);
            let index = self.accounts.iter().position(|account| account.is_of(waiting)).unwrap_or_else(|| {
                self.accounts.push(Account { source: waiting.source(), pending: waiting.pending, parts: Vec::new() });
                self.accounts.len() - 1
            });
            self.accounts[index].charge(hold, now);
        }
    }

    /// The parts of an interrupt's wait, which add up to the time until `end`. Cores run a little apart, so another
    /// may have charged it past that, or not as far.
    pub fn parts(&self, core: usize, pending: PendingInterrupt, end: Cycle) -> Vec<(Hold, Cycles)> {
        let source = InterruptSource::new(core, pending.intid);
        let found = self.accounts.iter().find(|account| (account.source, account.pending) == (source, pending));
        let mut account =
            Account { source, pending, parts: found.map(|found| found.parts.clone()).unwrap_or_default() };
        account.charge(FREE, end);
        let mut rest = end.since(pending.raised_cycle);
        account.parts.retain_mut(|(_, cycles)| {
            *cycles = rest.min(*cycles);
            rest = rest.saturating_sub(*cycles);
            *cycles > Cycles::ZERO
        });
        account.parts
    }
}

impl StoredAs<stored::Delays> for Delays {
    fn to_stored(&self) -> stored::Delays {
        let Delays { masks, authors, accounts } = self;
        let authors = authors.iter().map(|(obstacle, pc)| (obstacle.to_stored(), pc.0)).collect();
        stored::Delays { masks: masks.to_stored(), authors, accounts: accounts.to_stored() }
    }

    fn from_stored(stored::Delays { masks, authors, accounts }: stored::Delays) -> Result<Delays> {
        Ok(Delays {
            masks: StoredAs::from_stored(masks)?,
            authors: Vec::<(Obstacle, VirtualAddress)>::from_stored(authors)?.into_iter().collect(),
            accounts: StoredAs::from_stored(accounts)?,
        })
    }
}

stored_as!(struct CoreMask => stored::CoreMask { daif, level, is_overridden });
stored_as!(struct Account => stored::Account { source, pending, parts });
stored_as!(struct Hold => stored::InterruptHold { reason, behind, pc });
stored_as!(enum HoldReason => stored::HoldReason { Disabled, Priority, Handler, Daif, Level, Entry });
