//! Watches the guest use the PMU, and says why a counter misled it.
//!
//! An odd setting is no finding until someone suffers from it: most checks run when a counter is read or an access
//! is denied. A read that looks wrong stays a suspicion, which a later sound read of the same counter clears.

mod claim;
mod symptom;
#[cfg(test)]
mod tests;

pub use symptom::Symptom;

use claim::{Agent, Claims};
use pmusim_db::Finding;
use pmusim_model::pmu::{
    COUNTERS, CYCLE_COUNTER, Denied, EVENT_COUNTERS, Gates, Interim, Pmu, PmuRegister, counters_in, slot,
};
use pmusim_model::{Event, Totals};
use serde::{Deserialize, Serialize};

/// Bounds the doctor's memory, however many processes a guest starts.
const MAX_SUSPICIONS: usize = 256;

/// Where and when the guest did something.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Site {
    pub core: u8,
    pub pid: u32,
    pub cycle: u64,
    pub pc: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Case {
    site: Site,
    symptom: Symptom,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Suspicion {
    counter: u8,
    reader: Agent,
    case: Case,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct CounterChart {
    typed_at: Option<Site>,
    /// The power-down that wiped it while it was in use, until it is set up again.
    lost_at: Option<Site>,
    /// Its overflow interrupt was turned off, as a driver does before it collects a count.
    parked: bool,
    claims: Claims,
}

/// What the doctor remembers about one core.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Chart {
    /// The gates that each counter has passed since its value or its type was last written.
    since_write: Gates,
    counted_since_read: u32,
    unnoticed_wraps: u32,
    /// The write that last took a bit out of PMUSERENR_EL0.
    access_revoked_at: Option<Site>,
    access_lost_at: Option<Site>,
    counters: [CounterChart; COUNTERS.len()],
}

impl Chart {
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
}

/// Stands between the cores and their [`Pmu`]s. It changes nothing that a guest can see.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Doctor {
    charts: Vec<Chart>,
    /// One for each cause.
    cases: Vec<Case>,
    suspicions: Vec<Suspicion>,
}

impl Doctor {
    pub fn new(cores: usize) -> Doctor {
        Doctor { charts: vec![Chart::default(); cores], cases: Vec::new(), suspicions: Vec::new() }
    }

    /// Keeps the first symptom of each cause.
    pub fn note(&mut self, site: Site, symptom: Symptom) {
        if self.cases.iter().all(|case| case.symptom.cause() != symptom.cause()) {
            self.cases.push(Case { site, symptom });
        }
    }

    /// The findings so far, earliest first. Suspicions that nothing has cleared are among them.
    pub fn findings(&self) -> Vec<Finding> {
        let mut all = self.clone();
        for Suspicion { case, .. } in std::mem::take(&mut all.suspicions) {
            all.note(case.site, case.symptom);
        }
        all.cases.sort_by_key(|case| case.site.cycle);
        all.cases.iter().map(|case| case.symptom.explain(case.site)).collect()
    }

    /// An access failed [`Pmu::check`]. `pmus` are those of all cores, in order.
    pub fn denied<'a>(
        &mut self,
        pmus: impl Iterator<Item = &'a Pmu>,
        site: Site,
        register: PmuRegister,
        write: bool,
        denied: Denied,
    ) {
        let chart = &self.charts[usize::from(site.core)];
        let symptom = match (denied, chart.access_lost_at) {
            (Denied::Undefined, _) => return,
            (Denied::Trapped { to }, _) => Symptom::Trapped { register, to },
            (Denied::User { .. }, Some(at)) => Symptom::Lost { register: PmuRegister::UserEnable, at },
            (Denied::User { .. }, None) => {
                let granted = pmus.map(|pmu| register.is_granted(write, pmu.user_enable)).collect();
                Symptom::UserDenied { register, write, granted, revoked_at: chart.access_revoked_at }
            }
        };
        self.note(site, symptom);
    }

    /// [`Pmu::read`].
    pub fn read(&mut self, pmu: &mut Pmu, site: Site, register: PmuRegister, totals: &Totals) -> u64 {
        let value = pmu.read(register, totals, site.cycle);
        let chart = &mut self.charts[usize::from(site.core)];
        chart.catch_up(pmu);
        match pmu.reach(register) {
            Some(PmuRegister::Count(counter)) => self.examine_read(pmu, site, counter),
            Some(PmuRegister::OverflowSet | PmuRegister::OverflowClear) => {
                chart.unnoticed_wraps &= !value as u32;
                self.suspicions.retain(|Suspicion { counter, case, .. }| {
                    let flag_seen = case.site.core == site.core && value >> counter & 1 != 0;
                    !(flag_seen && matches!(case.symptom, Symptom::Wrapped { .. }))
                });
            }
            Some(_) => {}
            None => self.examine_reach(pmu, site, register),
        }
        pmu.interim.gates = pmu.gates;
        value
    }

    /// Follows a [`Doctor::read`] that was made with no timing, where only instructions and SW_INCR count rightly.
    pub fn read_untimed(&mut self, pmu: &Pmu, site: Site, register: PmuRegister) {
        if let Some(PmuRegister::Count(counter)) = pmu.reach(register)
            && self.charts[usize::from(site.core)].since_write.counting >> counter & 1 != 0
            && pmu.source(counter).is_some_and(|event| event != Event::INST_RETIRED)
        {
            self.note(site, Symptom::Untimed { counter });
        }
    }

    /// [`Pmu::write`].
    pub fn write(&mut self, pmu: &mut Pmu, site: Site, register: PmuRegister, value: u64, totals: &Totals) {
        pmu.poll(totals, site.cycle);
        let chart = &mut self.charts[usize::from(site.core)];
        chart.catch_up(pmu);
        let (armed, user_enable) = (pmu.interrupts, pmu.user_enable);
        pmu.write(register, value, totals, site.cycle);
        pmu.interim = Interim { gates: pmu.gates, ..pmu.interim };
        let Some(register) = pmu.reach(register) else { return self.examine_reach(pmu, site, register) };

        let named = value as u32 & pmu.context.visible();
        let restarted = match register {
            PmuRegister::Control => pmu.reset_by(value),
            PmuRegister::Count(counter) | PmuRegister::Type(counter) => 1 << counter,
            _ => 0,
        };
        chart.since_write = chart.since_write.only(!restarted);
        chart.counted_since_read &= !restarted;
        chart.unnoticed_wraps &= !restarted;
        match register {
            PmuRegister::Type(counter) => chart.counters[slot(counter)].typed_at = Some(site),
            PmuRegister::Count(counter) if value != 0 => chart.counters[slot(counter)].lost_at = None,
            PmuRegister::EnableSet => {
                for counter in counters_in(named) {
                    let counter = &mut chart.counters[slot(counter)];
                    (counter.lost_at, counter.parked) = (None, false);
                }
            }
            PmuRegister::InterruptClear => {
                for counter in counters_in(armed & named) {
                    let lower_half = counter.saturating_sub((pmu.event(counter) == Some(Event::CHAIN)).into());
                    (lower_half..=counter).for_each(|counter| chart.counters[slot(counter)].parked = true);
                }
            }
            PmuRegister::UserEnable if user_enable & !pmu.user_enable != 0 => chart.access_revoked_at = Some(site),
            PmuRegister::UserEnable if pmu.user_enable != 0 => {
                (chart.access_revoked_at, chart.access_lost_at) = (None, None)
            }
            _ => {}
        }
        for counter in counters_in(pmu.context.visible()) {
            chart.counters[slot(counter)].claims.note_write(pmu, site, counter, register, value);
        }
        for counter in counters_in(pmu.gates.switched_on).filter(|&counter| pmu.event(counter).is_none()) {
            let typed_at = self.charts[usize::from(site.core)].counters[slot(counter)].typed_at;
            self.note(typed_at.unwrap_or(site), Symptom::UnknownEvent { counter, code: pmu.event_code(counter) });
        }
    }

    /// [`Pmu::power_down`].
    pub fn power_down(&mut self, pmu: &mut Pmu, site: Site) {
        let chart = &mut self.charts[usize::from(site.core)];
        chart.catch_up(pmu);
        let in_use = pmu.gates.switched_on | chart.since_write.counting;
        let counters = COUNTERS.map(|counter| {
            let before = &chart.counters[slot(counter)];
            let lost = in_use >> counter & 1 != 0 && !before.parked;
            CounterChart { lost_at: before.lost_at.or(lost.then_some(site)), ..CounterChart::default() }
        });
        let access_lost_at = chart.access_lost_at.or((pmu.user_enable != 0).then_some(site));
        *chart = Chart { counters, access_lost_at, access_revoked_at: chart.access_revoked_at, ..Chart::default() };
        pmu.power_down();
    }

    fn examine_read(&mut self, pmu: &Pmu, site: Site, counter: u8) {
        let chart = &mut self.charts[usize::from(site.core)];
        let suspected = chart.diagnose(pmu, counter);
        chart.counted_since_read &= !(1 << counter);
        let CounterChart { lost_at, claims, .. } = &mut chart.counters[slot(counter)];
        let lost = lost_at.map(|at| Symptom::Lost { register: PmuRegister::Count(counter), at });
        if let Some(certain) = lost.or_else(|| claims.note_read(pmu, site, counter)) {
            return self.note(site, certain);
        }
        let reader = Agent::at(pmu, site);
        let is_this =
            |other: &Suspicion| (other.case.site.core, other.counter, other.reader) == (site.core, counter, reader);
        match suspected {
            // Only a look at the overflow flag makes up for a wrap.
            None => {
                self.suspicions.retain(|other| !is_this(other) || matches!(other.case.symptom, Symptom::Wrapped { .. }))
            }
            Some(symptom) => {
                let known =
                    self.suspicions.iter().any(|other| is_this(other) && other.case.symptom.cause() == symptom.cause());
                if !known && self.suspicions.len() < MAX_SUSPICIONS {
                    self.suspicions.push(Suspicion { counter, reader, case: Case { site, symptom } });
                }
            }
        }
    }

    /// An access went nowhere.
    fn examine_reach(&mut self, pmu: &Pmu, site: Site, register: PmuRegister) {
        if let Some(register @ (PmuRegister::Count(counter) | PmuRegister::Type(counter))) = pmu.resolve(register)
            && COUNTERS.contains(&counter)
        {
            self.note(site, Symptom::Withheld { register, hpmn: pmu.context.hpmn() });
        }
    }
}
