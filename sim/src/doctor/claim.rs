//! Who is relying on a counter, and whether someone else has changed it under them.

use super::{Occasion, Symptom};
use crate::checkpoint::{stored, stored_as};
use pmusim_model::pmu::{Pmu, PmuRegister};
use std::collections::VecDeque;

/// A counter's most recent users are enough, and bound the memory.
const MAX_CLAIMS: usize = 8;

/// A process, or the software at a privileged level.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Agent {
    pub(super) el: u8,
    /// 0 above EL0: a kernel is the same kernel whichever process it interrupts.
    pub(super) pid: u32,
}

impl Agent {
    pub(super) fn at(pmu: &Pmu, occasion: Occasion) -> Agent {
        Agent { el: pmu.context.el, pid: if pmu.context.el == 0 { occasion.pid } else { 0 } }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Setup {
    event_type: u32,
    switched_on: bool,
    master_enabled: bool,
}

impl Setup {
    fn of(pmu: &Pmu, counter: u8) -> Setup {
        Setup {
            event_type: pmu.counter(counter).event_type,
            switched_on: pmu.gates.switched_on >> counter & 1 != 0,
            master_enabled: pmu.master_enabled() >> counter & 1 != 0,
        }
    }
}

#[derive(Clone, Debug)]
struct Claim {
    owner: Agent,
    /// It has written to the counter, not only read it.
    programs: bool,
    expected: Setup,
    /// What someone else read before overwriting it. Putting that back is a context switch, and does no harm.
    saved: Option<u64>,
    overwritten: bool,
    /// The first write by someone else that is still in effect.
    disturbed_by: Option<(Agent, Occasion, PmuRegister)>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Claims {
    /// The most recent is first.
    recent: VecDeque<Claim>,
}

impl Claims {
    fn claim(&mut self, owner: Agent, setup: Setup) -> &mut Claim {
        let known =
            self.recent.iter().position(|claim| claim.owner == owner).and_then(|index| self.recent.remove(index));
        let fresh =
            Claim { owner, programs: false, expected: setup, saved: None, overwritten: false, disturbed_by: None };
        self.recent.truncate(MAX_CLAIMS - 1);
        self.recent.push_front(known.unwrap_or(fresh));
        &mut self.recent[0]
    }

    pub fn note_read(&mut self, pmu: &Pmu, occasion: Occasion, counter: u8) -> Option<Symptom> {
        let reader = Agent::at(pmu, occasion);
        for claim in self.recent.iter_mut().filter(|claim| claim.owner != reader && !claim.overwritten) {
            claim.saved = Some(pmu.counter(counter).value);
        }
        let (by, at, register) = self.claim(reader, Setup::of(pmu, counter)).disturbed_by?;
        Some(Symptom::Reprogrammed { counter, by, at, register })
    }

    /// Call after `value` went to `register`, whether or not that concerns this counter.
    pub fn note_write(&mut self, pmu: &Pmu, occasion: Occasion, counter: u8, register: PmuRegister, value: u64) {
        let (writer, now) = (Agent::at(pmu, occasion), Setup::of(pmu, counter));
        let named = |mask: u32| mask >> counter & 1 != 0;
        let sets_type = register == PmuRegister::Type(counter);
        let switches = matches!(register, PmuRegister::EnableSet | PmuRegister::EnableClear) && named(value as u32);
        let sets_master = register == PmuRegister::Control;
        let sets_value = register == PmuRegister::Count(counter) || sets_master && named(pmu.reset_by(value));
        if !(sets_type || switches || sets_master || sets_value) {
            return;
        }
        if sets_type || now.switched_on && (switches || sets_value) {
            self.claim(writer, now).programs = true;
        }
        // One who only reads has left the counter to a higher level.
        self.recent.retain(|claim| claim.programs || claim.owner.el >= writer.el);
        for claim in &mut self.recent {
            // A lower level writes only with the owner's leave.
            if claim.owner == writer || writer.el < claim.owner.el {
                let expected = &mut claim.expected;
                expected.event_type = if sets_type { now.event_type } else { expected.event_type };
                expected.switched_on = if switches { now.switched_on } else { expected.switched_on };
                expected.master_enabled = if sets_master { now.master_enabled } else { expected.master_enabled };
                claim.overwritten &= !sets_value;
            } else {
                claim.disturbed_by.get_or_insert((writer, occasion, register));
                if sets_value {
                    claim.overwritten = claim.saved != Some(pmu.counter(counter).value);
                }
            }
            if claim.expected == now && !claim.overwritten {
                claim.disturbed_by = None;
            }
        }
    }
}

stored_as!(struct Agent => stored::Agent { el, pid });
stored_as!(struct Setup => stored::Setup { event_type, switched_on, master_enabled });
stored_as!(struct Claim => stored::Claim { owner, programs, expected, saved, overwritten, disturbed_by });
stored_as!(struct Claims => stored::Claims { recent });
