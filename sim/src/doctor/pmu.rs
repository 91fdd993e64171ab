//! Watches the guest use the PMU, and says why a counter misled it.
//!
//! An odd setting is no finding until someone suffers from it: most checks run when a counter is read or an access
//! is denied. A read that looks wrong stays a suspicion, which a later sound read of the same counter clears.

use super::claim::{Agent, Claims};
use super::measurement::{Measurement, Reader, Subtraction};
use super::pmu_misuse::{PmuMisuse, clearing};
use super::{Case, Doctor, Occasion, Symptom};
use crate::checkpoint::{stored, stored_as};
use pmusim_model::pmu::{
    COUNTERS, CYCLE_COUNTER, Denied, EVENT_COUNTERS, Gates, Interim, Pmu, PmuRegister, counters_in, slot,
};
use pmusim_model::{Cycle, Event, Totals};

/// Bounds the doctor's memory, however many processes a guest starts.
const MAX_SUSPICIONS: usize = 256;
/// So many reads of the overflow flags in a row are a wait.
const READS_IN_WAIT: u32 = 16;
/// Stands in a suspicion that no read of a counter clears.
const NO_COUNTER: u8 = CYCLE_COUNTER - 1;

#[derive(Clone, Debug)]
pub(super) struct Suspicion {
    counter: u8,
    reader: Agent,
    pub case: Case,
}

impl Suspicion {
    fn is_of(&self, core: u8, counter: u8, reader: Agent) -> bool {
        (self.case.occasion.core, self.counter, self.reader) == (core, counter, reader)
    }
}

#[derive(Clone, Debug, Default)]
struct CounterChart {
    typed_at: Option<Occasion>,
    /// The power-down that wiped it while it was in use, until it is set up again.
    lost_at: Option<Occasion>,
    /// Its overflow interrupt was turned off, as a driver does before it collects a count.
    parked: bool,
    claims: Claims,
    /// When its value was last written or reset.
    written_at: Option<Cycle>,
    measurement: Measurement,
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
    /// The register of the last access, if that was a read, and how often in a row it has been read.
    last_read: Option<(PmuRegister, u32)>,
    /// The counters that were counting when the core last ran outside Secure state.
    counting_outside_secure: u32,
    /// When Secure state stopped some of those.
    secure_since: Option<Cycle>,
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

    /// Call it after [`Pmu::set_context`].
    #[inline]
    pub fn follow_context(&mut self, pmu: &Pmu, cycle: Cycle) {
        if pmu.context.secure {
            if self.counting_outside_secure & pmu.gates.enabled & !pmu.gates.permitted != 0 {
                self.secure_since.get_or_insert(cycle);
            }
        } else {
            if let Some(since) = self.secure_since.take() {
                self.add_secure_call(pmu, since, cycle);
            }
            self.counting_outside_secure = pmu.gates.counting;
        }
    }

    fn add_secure_call(&mut self, pmu: &Pmu, start: Cycle, end: Cycle) {
        /// P and M, with which a filter leaves out Secure state on purpose.
        const EXCLUDES_SECURE: u32 = 1 << 31 | 1 << 26;
        /// PMCR_EL0.DP.
        const STOPS_CYCLES: u8 = 1 << 5;
        // A driver's counters run on whatever happens.
        for counter in counters_in(self.counting_outside_secure & pmu.gates.counting & !pmu.interrupts) {
            let was_stopped = counter != CYCLE_COUNTER || pmu.control & STOPS_CYCLES != 0;
            if was_stopped && pmu.counter(counter).event_type & EXCLUDES_SECURE == 0 && pmu.source(counter).is_some() {
                let measurement = &mut self.counters[slot(counter)].measurement;
                measurement.secure_cycles =
                    measurement.secure_cycles.saturating_add(end.since(start.max(measurement.since)).0);
            }
        }
    }

    /// Call it when the simulator stops timing, and with each access while it does not time.
    pub fn follow_untimed(&mut self, pmu: &Pmu) {
        // A driver starts its counters a little before the process that a stretch waits for.
        for counter in counters_in(pmu.gates.enabled & !pmu.interrupts).filter(|&counter| needs_timing(pmu, counter)) {
            self.counters[slot(counter)].measurement.was_untimed = true;
        }
    }

    /// What is wrong if the guest waits for an overflow: one of `counters` is set up for that, and has never run.
    pub fn awaited_in_vain(&self, pmu: &Pmu, counters: u32) -> Option<Symptom> {
        let idle = counters & pmu.context.visible() & !self.since_write.enabled & !pmu.gates.enabled;
        let is_armed = |&counter: &u8| pmu.interrupts >> counter & 1 != 0 || pmu.counter(counter).value != 0;
        let counter = counters_in(idle).filter(is_armed).max_by_key(|&counter| pmu.counter(counter).value)?;
        Some(Symptom::Pmu(PmuMisuse::AwaitedStopped {
            counter,
            is_switched_on: pmu.gates.switched_on >> counter & 1 != 0,
            is_hypervisors: counter != CYCLE_COUNTER && counter >= pmu.context.hpmn(),
        }))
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

/// With no timing, only instructions and SW_INCR count rightly.
fn needs_timing(pmu: &Pmu, counter: u8) -> bool {
    pmu.source(counter).is_some_and(|event| event != Event::INST_RETIRED)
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
    pub fn read(&mut self, register: PmuRegister, totals: &Totals, reader: &Reader) -> u64 {
        let occasion = self.occasion;
        let value = self.pmu.read(register, totals, occasion.cycle);
        self.chart.catch_up(self.pmu);
        let repeats = self.chart.last_read.filter(|&(last, _)| last == register).map_or(0, |(_, repeats)| repeats);
        self.chart.last_read = Some((register, repeats.saturating_add(1)));
        match self.pmu.reach(register) {
            Some(PmuRegister::Count(counter)) => {
                let left_out = self.end_measurement(counter, totals, reader);
                self.examine_read(counter, left_out)
            }
            Some(PmuRegister::Control) if self.pmu.context.visible() == 1 << CYCLE_COUNTER => {
                self.doctor.note(occasion, Symptom::Pmu(PmuMisuse::NoCounters))
            }
            Some(PmuRegister::OverflowSet | PmuRegister::OverflowClear) => {
                self.chart.unnoticed_wraps &= !value as u32;
                self.doctor.suspicions.retain(|Suspicion { counter, case, .. }| {
                    let flag_seen = case.occasion.core == occasion.core && value >> counter & 1 != 0;
                    !(flag_seen && matches!(case.symptom, Symptom::Wrapped { .. }))
                });
                if value != 0 {
                    self.clear_suspicions(|misuse| matches!(misuse, PmuMisuse::AwaitedStopped { .. }));
                } else if repeats == READS_IN_WAIT {
                    self.chart
                        .awaited_in_vain(self.pmu, !0)
                        .into_iter()
                        .for_each(|symptom| self.suspect(NO_COUNTER, symptom));
                }
            }
            Some(_) => {}
            None => self.examine_reach(register),
        }
        self.pmu.interim.gates = self.pmu.gates;
        if !reader.is_timed {
            self.examine_untimed_read(register);
        }
        value
    }

    /// Forgives a wrap that does no harm, and begins the next measurement. Gives what may be missing from a count that
    /// may yet turn out to be only a baseline.
    fn end_measurement(&mut self, counter: u8, totals: &Totals, reader: &Reader) -> Option<Symptom> {
        let (occasion, bit) = (self.occasion, 1 << counter);
        let total = self.pmu.source(counter).map_or(0, |event| totals[event]);
        let chart = &mut self.chart.counters[slot(counter)];
        let next = Measurement { baseline: Some(total), ..Measurement::starting(occasion.cycle) };
        let ended = std::mem::replace(&mut chart.measurement, next);
        if self.chart.unnoticed_wraps & bit != 0 {
            let subtraction = (reader.subtraction)();
            if !ended.survives_wrap(total, subtraction) {
                chart.measurement.began_after_wrap = subtraction.is_none();
            } else {
                self.chart.unnoticed_wraps &= !bit;
                if ended.began_after_wrap && subtraction == Some(Subtraction::Of32Bits) {
                    self.doctor.suspicions.retain(|Suspicion { case: Case { occasion: at, symptom }, .. }| {
                        (at.core, at.cycle, symptom) != (occasion.core, ended.since, &Symptom::Wrapped { counter })
                    });
                }
            }
        }
        if let Some(thread) = reader.thread {
            self.doctor.pair_read(thread, counter, occasion, chart.written_at);
        }
        let left_out = ended.left_out(counter, occasion.cycle).filter(|_| reader.is_timed).map(Symptom::Pmu)?;
        if ended.baseline.is_some() {
            self.doctor.note(occasion, left_out);
            return None;
        }
        Some(left_out)
    }

    /// A set register ignores zeros. They were meant to clear bits if they are all that is written, or if the bits have just
    /// been read. Code that restores a mask may go on to the clear register.
    fn examine_set_or_clear(&mut self, register: PmuRegister, value: u32) {
        let was_read = self.chart.last_read.take().is_some_and(|(last, _)| last == register);
        let set = self.pmu.context.visible()
            & match register {
                PmuRegister::EnableSet => self.pmu.gates.switched_on,
                PmuRegister::InterruptSet => self.pmu.interrupts,
                PmuRegister::OverflowSet => self.pmu.overflows,
                _ => 0,
            };
        if set & !value != 0 && (value == 0 || was_read && value & !set == 0) {
            self.suspect(NO_COUNTER, Symptom::Pmu(PmuMisuse::ClearedBySet { register, stayed: set & !value }));
        }
        self.clear_suspicions(|misuse| {
            matches!(*misuse, PmuMisuse::ClearedBySet { register: set, stayed } if clearing(set) == Some(register) && stayed & !value == 0)
        });
    }

    /// Of this core.
    fn clear_suspicions(&mut self, is_cleared: impl Fn(&PmuMisuse) -> bool) {
        self.doctor.suspicions.retain(|Suspicion { case, .. }| {
            case.occasion.core != self.occasion.core
                || !matches!(&case.symptom, Symptom::Pmu(misuse) if is_cleared(misuse))
        });
    }

    fn suspect(&mut self, counter: u8, symptom: Symptom) {
        let (occasion, reader) = (self.occasion, Agent::at(self.pmu, self.occasion));
        let is_known = |other: &Suspicion| {
            other.is_of(occasion.core, counter, reader) && other.case.symptom.cause() == symptom.cause()
        };
        if !self.doctor.suspicions.iter().any(is_known) && self.doctor.suspicions.len() < MAX_SUSPICIONS {
            self.doctor.suspicions.push(Suspicion { counter, reader, case: Case { occasion, symptom } });
        }
    }

    fn examine_untimed_read(&mut self, register: PmuRegister) {
        let occasion = self.occasion;
        if let Some(PmuRegister::Count(counter)) = self.pmu.reach(register)
            && self.chart.since_write.counting >> counter & 1 != 0
            && needs_timing(self.pmu, counter)
        {
            self.doctor.note(occasion, Symptom::Untimed { counter });
        }
    }

    /// [`Pmu::write`].
    pub fn write(&mut self, register: PmuRegister, value: u64, totals: &Totals) {
        let occasion = self.occasion;
        self.pmu.poll(totals, occasion.cycle);
        self.chart.catch_up(self.pmu);
        self.examine_set_or_clear(register, value as u32);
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
        for counter in counters_in(restarted) {
            let chart = &mut self.chart.counters[slot(counter)];
            (chart.written_at, chart.measurement) = (Some(occasion.cycle), Measurement::starting(occasion.cycle));
        }
        self.chart.follow_context(self.pmu, occasion.cycle);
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

    fn examine_read(&mut self, counter: u8, left_out: Option<Symptom>) {
        let occasion = self.occasion;
        let suspected = self.chart.diagnose(self.pmu, counter).or(left_out);
        self.chart.counted_since_read &= !(1 << counter);
        let CounterChart { lost_at, claims, .. } = &mut self.chart.counters[slot(counter)];
        let lost = lost_at.map(|at| Symptom::Lost { register: PmuRegister::Count(counter), at });
        if let Some(certain) = lost.or_else(|| claims.note_read(self.pmu, occasion, counter)) {
            return self.doctor.note(occasion, certain);
        }
        let reader = Agent::at(self.pmu, occasion);
        let is_this = |other: &Suspicion| other.is_of(occasion.core, counter, reader);
        match suspected {
            // Only a look at the overflow flag makes up for a wrap.
            None => self
                .doctor
                .suspicions
                .retain(|other| !is_this(other) || matches!(other.case.symptom, Symptom::Wrapped { .. })),
            Some(symptom) => self.suspect(counter, symptom),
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
stored_as!(struct CounterChart => stored::CounterChart { typed_at, lost_at, parked, claims, written_at, measurement });
stored_as!(struct PmuChart => stored::PmuChart {
    since_write, counted_since_read, unnoticed_wraps, access_revoked_at, access_lost_at, counters,
    last_read, counting_outside_secure, secure_since,
});
