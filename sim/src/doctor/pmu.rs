//! Watches the guest use the PMU, and says why a counter misled it.
//!
//! An odd setting is no finding until someone suffers from it: most checks run when a counter is read or an access
//! is denied. A read that looks wrong stays a suspicion, which a later sound read of the same counter clears.

use super::claim::{Agent, Claims};
use super::{Case, Doctor, Occasion, Symptom};
use crate::checkpoint::{stored, stored_as};
use pmusim_model::pmu::{
    COUNTERS, CYCLE_COUNTER, Denied, EVENT_COUNTERS, Gates, Interim, Pmu, PmuRegister, counters_in, slot,
};
use pmusim_model::{Event, Totals};

/// Bounds the doctor's memory, however many processes a guest starts.
const MAX_SUSPICIONS: usize = 256;

#[derive(Clone, Debug)]
pub(super) struct Suspicion {
    counter: u8,
    reader: Agent,
    pub case: Case,
}

#[derive(Clone, Debug, Default)]
struct CounterChart {
    typed_at: Option<Occasion>,
    /// The power-down that wiped it while it was in use, until it is set up again.
    lost_at: Option<Occasion>,
    /// Its overflow interrupt was turned off, as a driver does before it collects a count.
    parked: bool,
    claims: Claims,
}

/// What the doctor remembers about one core's PMU.
#[derive(Clone, Debug, Default)]
pub struct PmuChart {
    /// The gates that each counter has passed since its value or its type was last written.
    since_write: Gates,
    counted_since_read: u32,
    unnoticed_wraps: u32,
    /// The write that last took a bit out of PMUSERENR_EL0.
    access_revoked_at: Option<Occasion>,
    access_lost_at: Option<Occasion>,
    counters: [CounterChart; COUNTERS.len()],
}

impl PmuChart {
    fn catch_up(&mut self, pmu: &mut Pmu) {
        let interim = std::mem::take(&mut pmu.interim);
        self.since_write.include(interim.gates);
        self.counted_since_read |= interim.gates.counting;
        self.unnoticed_wraps |= interim.silent_wraps;
    }

    /// Why a counter that is being read has not been counting, if it has not.
    fn diagnose(&self, pmu: &Pmu, counter: u8) -> Option<Symptom> {
        let chart = &self.counters[slot(counter)];
        let has = |mask: u32| mask >> counter & 1 != 0;
        let el = pmu.context.el;
        // A program that gave some counters an event may well print the spare ones too.
        let some_typed = self.counters[..EVENT_COUNTERS.into()].iter().any(|other| other.typed_at.is_some());
        let spare =
            counter != CYCLE_COUNTER && some_typed && chart.typed_at.is_none() && !has(self.since_write.switched_on);
        let stood_still = !has(self.since_write.counting) || has(pmu.gates.enabled) && !has(self.counted_since_read);
        // A kernel's driver counts its processes, and may look before one has run.
        let profiles_user = el == 1 && has(pmu.interrupts) && has(pmu.gates.permitted);
        let passed = if has(pmu.gates.enabled) { pmu.gates } else { self.since_write };
        if has(self.unnoticed_wraps) {
            Some(Symptom::Wrapped { counter })
        } else if spare || !stood_still || profiles_user || chart.parked && el > 0 {
            None
        } else if !has(passed.switched_on) {
            Some(Symptom::SwitchedOff { counter })
        } else if !has(passed.enabled) {
            Some(Symptom::MasterOff { counter, hypervisors: counter != CYCLE_COUNTER && counter >= pmu.context.hpmn() })
        } else if !has(passed.permitted) {
            Some(Symptom::Prohibited { counter, el })
        } else {
            Some(Symptom::Filtered {
                counter,
                event_type: pmu.counter(counter).event_type,
                el,
                secure: pmu.context.secure,
            })
        }
    }

    /// What is wrong if an access has failed [`Pmu::check`]. `pmus` are those of all cores, in order.
    pub fn denial<'a>(
        &self,
        pmus: impl Iterator<Item = &'a Pmu>,
        register: PmuRegister,
        write: bool,
        denied: Denied,
    ) -> Option<Symptom> {
        Some(match (denied, self.access_lost_at) {
            (Denied::Undefined, _) => return None,
            (Denied::Trapped { to }, _) => Symptom::Trapped { register, to },
            (Denied::User { .. }, Some(at)) => Symptom::Lost { register: PmuRegister::UserEnable, at },
            (Denied::User { .. }, None) => {
                let granted = pmus.map(|pmu| register.is_granted(write, pmu.user_enable)).collect();
                Symptom::UserDenied { register, write, granted, revoked_at: self.access_revoked_at }
            }
        })
    }

    /// [`Pmu::power_down`].
    pub fn power_down(&mut self, pmu: &mut Pmu, occasion: Occasion) {
        self.catch_up(pmu);
        let in_use = pmu.gates.switched_on | self.since_write.counting;
        let counters = COUNTERS.map(|counter| {
            let before = &self.counters[slot(counter)];
            let lost = in_use >> counter & 1 != 0 && !before.parked;
            CounterChart { lost_at: before.lost_at.or(lost.then_some(occasion)), ..CounterChart::default() }
        });
        let access_lost_at = self.access_lost_at.or((pmu.user_enable != 0).then_some(occasion));
        *self = PmuChart { counters, access_lost_at, access_revoked_at: self.access_revoked_at, ..PmuChart::default() };
        pmu.power_down();
    }
}

/// Stands between an instruction and its core's [`Pmu`]. It changes nothing that a guest can see.
pub struct WatchedPmu<'a> {
    doctor: &'a mut Doctor,
    pmu: &'a mut Pmu,
    chart: &'a mut PmuChart,
    occasion: Occasion,
}

impl Doctor {
    pub fn watch<'a>(&'a mut self, pmu: &'a mut Pmu, chart: &'a mut PmuChart, occasion: Occasion) -> WatchedPmu<'a> {
        WatchedPmu { doctor: self, pmu, chart, occasion }
    }
}

impl WatchedPmu<'_> {
    /// [`Pmu::read`].
    pub fn read(&mut self, register: PmuRegister, totals: &Totals, is_timed: bool) -> u64 {
        let occasion = self.occasion;
        let value = self.pmu.read(register, totals, occasion.cycle);
        self.chart.catch_up(self.pmu);
        match self.pmu.reach(register) {
            Some(PmuRegister::Count(counter)) => self.examine_read(counter),
            Some(PmuRegister::OverflowSet | PmuRegister::OverflowClear) => {
                self.chart.unnoticed_wraps &= !value as u32;
                self.doctor.suspicions.retain(|Suspicion { counter, case, .. }| {
                    let flag_seen = case.occasion.core == occasion.core && value >> counter & 1 != 0;
                    !(flag_seen && matches!(case.symptom, Symptom::Wrapped { .. }))
                });
            }
            Some(_) => {}
            None => self.examine_reach(register),
        }
        self.pmu.interim.gates = self.pmu.gates;
        if !is_timed {
            self.examine_untimed_read(register);
        }
        value
    }

    /// With no timing, only instructions and SW_INCR count rightly.
    fn examine_untimed_read(&mut self, register: PmuRegister) {
        let occasion = self.occasion;
        if let Some(PmuRegister::Count(counter)) = self.pmu.reach(register)
            && self.chart.since_write.counting >> counter & 1 != 0
            && self.pmu.source(counter).is_some_and(|event| event != Event::INST_RETIRED)
        {
            self.doctor.note(occasion, Symptom::Untimed { counter });
        }
    }

    /// [`Pmu::write`].
    pub fn write(&mut self, register: PmuRegister, value: u64, totals: &Totals) {
        let occasion = self.occasion;
        self.pmu.poll(totals, occasion.cycle);
        self.chart.catch_up(self.pmu);
        let (armed, user_enable) = (self.pmu.interrupts, self.pmu.user_enable);
        self.pmu.write(register, value, totals, occasion.cycle);
        self.pmu.interim = Interim { gates: self.pmu.gates, ..self.pmu.interim };
        let Some(register) = self.pmu.reach(register) else { return self.examine_reach(register) };

        let named = value as u32 & self.pmu.context.visible();
        let restarted = match register {
            PmuRegister::Control => self.pmu.reset_by(value),
            PmuRegister::Count(counter) | PmuRegister::Type(counter) => 1 << counter,
            _ => 0,
        };
        self.chart.since_write = self.chart.since_write.only(!restarted);
        self.chart.counted_since_read &= !restarted;
        self.chart.unnoticed_wraps &= !restarted;
        match register {
            PmuRegister::Type(counter) => self.chart.counters[slot(counter)].typed_at = Some(occasion),
            PmuRegister::Count(counter) if value != 0 => self.chart.counters[slot(counter)].lost_at = None,
            PmuRegister::EnableSet => {
                for counter in counters_in(named) {
                    let counter = &mut self.chart.counters[slot(counter)];
                    (counter.lost_at, counter.parked) = (None, false);
                }
            }
            PmuRegister::InterruptClear => {
                for counter in counters_in(armed & named) {
                    let lower_half = counter.saturating_sub((self.pmu.event(counter) == Some(Event::CHAIN)).into());
                    (lower_half..=counter).for_each(|counter| self.chart.counters[slot(counter)].parked = true);
                }
            }
            PmuRegister::UserEnable if user_enable & !self.pmu.user_enable != 0 => {
                self.chart.access_revoked_at = Some(occasion)
            }
            PmuRegister::UserEnable if self.pmu.user_enable != 0 => {
                (self.chart.access_revoked_at, self.chart.access_lost_at) = (None, None)
            }
            _ => {}
        }
        for counter in counters_in(self.pmu.context.visible()) {
            self.chart.counters[slot(counter)].claims.note_write(self.pmu, occasion, counter, register, value);
        }
        for counter in counters_in(self.pmu.gates.switched_on).filter(|&counter| self.pmu.event(counter).is_none()) {
            let typed_at = self.chart.counters[slot(counter)].typed_at;
            self.doctor.note(
                typed_at.unwrap_or(occasion),
                Symptom::UnknownEvent { counter, code: self.pmu.event_code(counter) },
            );
        }
    }

    fn examine_read(&mut self, counter: u8) {
        let occasion = self.occasion;
        let suspected = self.chart.diagnose(self.pmu, counter);
        self.chart.counted_since_read &= !(1 << counter);
        let CounterChart { lost_at, claims, .. } = &mut self.chart.counters[slot(counter)];
        let lost = lost_at.map(|at| Symptom::Lost { register: PmuRegister::Count(counter), at });
        if let Some(certain) = lost.or_else(|| claims.note_read(self.pmu, occasion, counter)) {
            return self.doctor.note(occasion, certain);
        }
        let reader = Agent::at(self.pmu, occasion);
        let is_this = |other: &Suspicion| {
            (other.case.occasion.core, other.counter, other.reader) == (occasion.core, counter, reader)
        };
        match suspected {
            // Only a look at the overflow flag makes up for a wrap.
            None => self
                .doctor
                .suspicions
                .retain(|other| !is_this(other) || matches!(other.case.symptom, Symptom::Wrapped { .. })),
            Some(symptom) => {
                let known = self
                    .doctor
                    .suspicions
                    .iter()
                    .any(|other| is_this(other) && other.case.symptom.cause() == symptom.cause());
                if !known && self.doctor.suspicions.len() < MAX_SUSPICIONS {
                    self.doctor.suspicions.push(Suspicion { counter, reader, case: Case { occasion, symptom } });
                }
            }
        }
    }

    /// An access went nowhere.
    fn examine_reach(&mut self, register: PmuRegister) {
        let occasion = self.occasion;
        if let Some(register @ (PmuRegister::Count(counter) | PmuRegister::Type(counter))) = self.pmu.resolve(register)
            && COUNTERS.contains(&counter)
        {
            self.doctor.note(occasion, Symptom::Withheld { register, hpmn: self.pmu.context.hpmn() });
        }
    }
}

stored_as!(struct Suspicion => stored::Suspicion { counter, reader, case });
stored_as!(struct CounterChart => stored::CounterChart { typed_at, lost_at, parked, claims });
stored_as!(struct PmuChart => stored::PmuChart {
    since_write, counted_since_read, unnoticed_wraps, access_revoked_at, access_lost_at, counters,
});
