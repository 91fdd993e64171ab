//! The PMU that a guest programs: six 32-bit event counters and a 64-bit cycle counter.
//!
//! Nothing here counts. The model keeps running [`Totals`], and a counter takes what its event's total has
//! grown by whenever it is looked at or stops. So the guest and the database cannot disagree.

mod context;
mod register;
#[cfg(test)]
mod tests;

pub use context::{Authentication, PmuContext};
pub use register::{Denied, PmuRegister};

use crate::{Cause, Cycle, Cycles, Event, Fidelity, Totals};

pub const EVENT_COUNTERS: u8 = 6;
/// The cycle counter's number in PMSELR_EL0 and its bit in the mask registers.
pub const CYCLE_COUNTER: u8 = 31;

pub const COUNTERS: [u8; 7] = [0, 1, 2, 3, 4, 5, CYCLE_COUNTER];
const CYCLE_BIT: u32 = 1 << CYCLE_COUNTER;
const EVENT_BITS: u32 = (1 << EVENT_COUNTERS) - 1;
const FILTER_FIELD: u32 = 0xfc00_0000;
const EVENT_FIELD: u32 = 0x3ff;
const DIVISOR: u64 = 64;

/// PMCR_EL0's fields.
mod control {
    pub const E: u8 = 1 << 0;
    pub const P: u8 = 1 << 1;
    pub const C: u8 = 1 << 2;
    pub const D: u8 = 1 << 3;
    pub const X: u8 = 1 << 4;
    pub const DP: u8 = 1 << 5;
    pub const LC: u8 = 1 << 6;
    pub const KEPT: u8 = E | D | X | DP | LC;
    /// Arm's implementer code and the Cortex-A53's IDCODE.
    pub const IDENTITY: u64 = 0x4103_0000;
}

pub fn slot(counter: u8) -> usize {
    counter.min(EVENT_COUNTERS).into()
}

pub fn counters_in(mask: u32) -> impl Iterator<Item = u8> {
    COUNTERS.into_iter().filter(move |counter| mask >> counter & 1 != 0)
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PmuCounter {
    pub event_type: u32,
    pub value: u64,
    /// Its event's running total when `value` was last right. Meaningful only while it counts.
    pub seen: u64,
}

/// Which counters pass each test on the way to counting. Each mask lies within the one before.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Gates {
    /// Set in PMCNTENSET_EL0.
    pub switched_on: u32,
    /// With PMCR_EL0.E or MDCR_EL2.HPME too.
    pub enabled: u32,
    pub permitted: u32,
    pub counting: u32,
}

impl Gates {
    pub fn include(&mut self, other: Gates) {
        self.switched_on |= other.switched_on;
        self.enabled |= other.enabled;
        self.permitted |= other.permitted;
        self.counting |= other.counting;
    }

    pub fn only(self, mask: u32) -> Gates {
        let Gates { switched_on, enabled, permitted, counting } = self;
        Gates {
            switched_on: switched_on & mask,
            enabled: enabled & mask,
            permitted: permitted & mask,
            counting: counting & mask,
        }
    }
}

/// What happened between two accesses. No guest can see it; the doctor does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Interim {
    /// Every gate that was open at some time.
    pub gates: Gates,
    /// The event counters that wrapped with neither an interrupt nor a chained counter to take note.
    pub silent_wraps: u32,
}

/// Registers that the architecture leaves unknown at reset come up as zero.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Pmu {
    pub authentication: Authentication,
    pub context: PmuContext,
    pub control: u8,
    pub select: u8,
    pub user_enable: u8,
    pub overflows: u32,
    pub interrupts: u32,
    pub counters: [PmuCounter; COUNTERS.len()],
    /// Cycles towards the divided cycle counter's next step.
    pub undivided: u64,
    pub gates: Gates,
    pub deadline: Option<Cycle>,
    pub interim: Interim,
}

impl Pmu {
    pub fn new(authentication: Authentication, context: PmuContext) -> Pmu {
        Pmu { authentication, context, ..Pmu::default() }
    }

    /// Leaves a PMU that is fresh from reset as the usual kernel module does: open to EL0, with cycles counting.
    pub fn open_to_user(&mut self, totals: &Totals, cycle: Cycle) {
        self.user_enable = register::user::ALL;
        self.control = control::E | control::LC;
        self.gates.switched_on = CYCLE_BIT;
        self.restart(totals, cycle);
    }

    /// Every register is in the core's power domain.
    pub fn power_down(&mut self) {
        *self = Pmu::new(self.authentication, self.context);
    }

    /// Call after each exception entry and return and each write to a register in [`PmuContext`], once the instructions
    /// that ran before it are priced. `totals` is called only if a counter starts or stops.
    #[inline]
    pub fn set_context(&mut self, context: PmuContext, cycle: Cycle, totals: impl FnOnce() -> Totals) {
        self.context = context;
        if self.gates.switched_on == 0 {
            return;
        }
        let gates = self.present_gates();
        if gates.counting == self.gates.counting {
            self.gates = gates;
            self.interim.gates.include(gates);
        } else {
            self.poll(&totals(), cycle);
        }
    }

    /// No overflow can raise the interrupt before this cycle. From it on, [`Pmu::poll`] wherever one could be taken.
    #[inline]
    pub fn deadline(&self) -> Cycle {
        self.deadline.unwrap_or(Cycle::NEVER)
    }

    /// Brings the counters and their overflow flags up to date. Polling more often changes nothing.
    pub fn poll(&mut self, totals: &Totals, cycle: Cycle) {
        self.catch_up(totals);
        self.restart(totals, cycle);
    }

    /// The level of the overflow interrupt, as of the last poll, access or change of context.
    #[inline]
    pub fn interrupt(&self) -> bool {
        let pending = self.overflows & self.interrupts;
        pending != 0 && pending & self.master_enabled() != 0
    }

    /// Whether the present context may make the access. Ask first: an instruction that is denied does not retire.
    pub fn check(&self, register: PmuRegister, write: bool) -> Result<(), Denied> {
        register.check(write, self.user_enable, &self.context)
    }

    /// An `mrs` that passed [`Pmu::check`].
    pub fn read(&mut self, register: PmuRegister, totals: &Totals, cycle: Cycle) -> u64 {
        self.poll(totals, cycle);
        let visible = self.context.visible();
        match self.reach(register) {
            Some(PmuRegister::Control) => {
                control::IDENTITY | u64::from(self.context.visible_counters()) << 11 | u64::from(self.control)
            }
            Some(PmuRegister::EnableSet | PmuRegister::EnableClear) => (self.gates.switched_on & visible).into(),
            Some(PmuRegister::OverflowSet | PmuRegister::OverflowClear) => (self.overflows & visible).into(),
            Some(PmuRegister::InterruptSet | PmuRegister::InterruptClear) => (self.interrupts & visible).into(),
            Some(PmuRegister::Select) => self.select.into(),
            Some(PmuRegister::CommonEvents(half)) => Event::advertised() >> (32 * half) & 0xffff_ffff,
            Some(PmuRegister::UserEnable) => self.user_enable.into(),
            Some(PmuRegister::Count(counter)) => self.counter(counter).value,
            Some(PmuRegister::Type(counter)) => self.counter(counter).event_type.into(),
            Some(PmuRegister::SoftwareIncrement | PmuRegister::SelectedCount | PmuRegister::SelectedType) | None => 0,
        }
    }

    /// An `msr` that passed [`Pmu::check`].
    pub fn write(&mut self, register: PmuRegister, value: u64, totals: &Totals, cycle: Cycle) {
        self.catch_up(totals);
        let mask = value as u32 & self.context.visible();
        match self.reach(register) {
            Some(PmuRegister::Control) => {
                self.control = value as u8 & control::KEPT;
                counters_in(self.reset_by(value)).for_each(|counter| self.set_value(counter, 0));
            }
            Some(PmuRegister::EnableSet) => self.gates.switched_on |= mask,
            Some(PmuRegister::EnableClear) => self.gates.switched_on &= !mask,
            Some(PmuRegister::OverflowSet) => self.overflows |= mask,
            Some(PmuRegister::OverflowClear) => self.overflows &= !mask,
            Some(PmuRegister::InterruptSet) => self.interrupts |= mask,
            Some(PmuRegister::InterruptClear) => self.interrupts &= !mask,
            Some(PmuRegister::SoftwareIncrement) => {
                for counter in counters_in(mask & self.gates.counting) {
                    if self.event(counter) == Some(Event::SW_INCR) {
                        self.advance(counter, 1);
                    }
                }
            }
            Some(PmuRegister::Select) => self.select = value as u8 & 31,
            Some(PmuRegister::UserEnable) => self.user_enable = value as u8 & register::user::ALL,
            Some(PmuRegister::Count(counter)) => self.set_value(counter, value),
            Some(PmuRegister::Type(counter)) => {
                let kept = if counter == CYCLE_COUNTER { FILTER_FIELD } else { FILTER_FIELD | EVENT_FIELD };
                self.counters[slot(counter)].event_type = value as u32 & kept;
            }
            Some(PmuRegister::CommonEvents(_) | PmuRegister::SelectedCount | PmuRegister::SelectedType) | None => {}
        }
        self.restart(totals, cycle);
    }

    /// The register that PMSELR_EL0 makes of `register`; `None` if that is PMXEVCNTR_EL0 with the cycle counter selected.
    pub fn resolve(&self, register: PmuRegister) -> Option<PmuRegister> {
        match register {
            PmuRegister::SelectedCount => (self.select != CYCLE_COUNTER).then_some(PmuRegister::Count(self.select)),
            PmuRegister::SelectedType => Some(PmuRegister::Type(self.select)),
            _ => Some(register),
        }
    }

    /// The register that an access ends at; `None` for a counter out of reach, which reads 0 and ignores writes.
    pub fn reach(&self, register: PmuRegister) -> Option<PmuRegister> {
        self.resolve(register).filter(|register| match register {
            PmuRegister::Count(counter) | PmuRegister::Type(counter) => self.context.visible() >> counter & 1 != 0,
            _ => true,
        })
    }

    /// The counters that writing `value` to PMCR_EL0 sets to zero.
    pub fn reset_by(&self, value: u64) -> u32 {
        let events = if value as u8 & control::P != 0 { EVENT_BITS } else { 0 };
        let cycles = if value as u8 & control::C != 0 { CYCLE_BIT } else { 0 };
        (events | cycles) & self.context.visible()
    }

    pub fn counter(&self, counter: u8) -> &PmuCounter {
        &self.counters[slot(counter)]
    }

    pub fn event_code(&self, counter: u8) -> u16 {
        (self.counter(counter).event_type & EVENT_FIELD) as u16
    }

    pub fn event(&self, counter: u8) -> Option<Event> {
        if counter == CYCLE_COUNTER { Some(Event::CPU_CYCLES) } else { Event::from_code(self.event_code(counter)) }
    }

    /// The event whose running total drives a counter.
    pub fn source(&self, counter: u8) -> Option<Event> {
        self.event(counter).filter(|event| !matches!(event, Event::SW_INCR | Event::CHAIN))
    }

    /// Whether the counter above is counting this one's overflows.
    fn is_chained(&self, counter: u8) -> bool {
        counter.is_multiple_of(2)
            && self.gates.counting >> (counter + 1) & 1 != 0
            && self.event(counter + 1) == Some(Event::CHAIN)
    }

    fn is_divided(&self, counter: u8) -> bool {
        counter == CYCLE_COUNTER && self.control & (control::D | control::LC) == control::D
    }

    /// The width at which a counter flags an overflow.
    fn overflow_bits(&self, counter: u8) -> u32 {
        if counter == CYCLE_COUNTER && self.control & control::LC != 0 { 64 } else { 32 }
    }

    pub fn master_enabled(&self) -> u32 {
        let hypervisors = EVENT_BITS >> self.context.hpmn() << self.context.hpmn();
        let by_e = if self.control & control::E != 0 { (CYCLE_BIT | EVENT_BITS) & !hypervisors } else { 0 };
        by_e | if self.context.hpme() { hypervisors } else { 0 }
    }

    fn present_gates(&self) -> Gates {
        let Pmu { context, .. } = self;
        let switched_on = self.gates.switched_on;
        let enabled = switched_on & self.master_enabled();
        let prohibited = context.secure && !context.spme() && !self.authentication.allows_secure_counting();
        let permitted = match (prohibited, self.control & control::DP != 0) {
            (false, _) => enabled,
            (true, false) => enabled & CYCLE_BIT,
            (true, true) => 0,
        };
        let passing = counters_in(permitted).filter(|&counter| context.passes(self.counter(counter).event_type));
        Gates { switched_on, enabled, permitted, counting: passing.map(|counter| 1 << counter).sum() }
    }

    fn set_value(&mut self, counter: u8, value: u64) {
        if counter == CYCLE_COUNTER {
            (self.counters[slot(counter)].value, self.undivided) = (value, 0);
        } else {
            self.counters[slot(counter)].value = value & 0xffff_ffff;
        }
    }

    /// Gives the counters that were counting what has happened since [`Pmu::restart`].
    fn catch_up(&mut self, totals: &Totals) {
        for counter in counters_in(self.gates.counting) {
            let Some(event) = self.source(counter) else { continue };
            let mut steps = totals[event].wrapping_sub(self.counter(counter).seen);
            if self.is_divided(counter) {
                let cycles = self.undivided.wrapping_add(steps);
                (steps, self.undivided) = (cycles / DIVISOR, cycles % DIVISOR);
            }
            self.advance(counter, steps);
        }
    }

    fn advance(&mut self, counter: u8, steps: u64) {
        let bits = self.overflow_bits(counter);
        let value = &mut self.counters[slot(counter)].value;
        let (before, after) = (u128::from(*value), u128::from(*value) + u128::from(steps));
        *value = if counter == CYCLE_COUNTER { after as u64 } else { u64::from(after as u32) };
        let carries = ((after >> bits) - (before >> bits)) as u64;
        if carries != 0 {
            self.overflows |= 1 << counter;
            if self.is_chained(counter) {
                self.advance(counter + 1, carries);
            } else {
                self.interim.silent_wraps |= 1 << counter & EVENT_BITS & !self.interrupts;
            }
        }
    }

    /// Works out which counters count from now on, and when one could first interrupt.
    fn restart(&mut self, totals: &Totals, cycle: Cycle) {
        self.gates = self.present_gates();
        self.interim.gates.include(self.gates);
        self.deadline = None;
        for counter in counters_in(self.gates.counting) {
            let Some(event) = self.source(counter) else { continue };
            self.counters[slot(counter)].seen = totals[event];
            let flags = if self.is_chained(counter) { 3 << counter } else { 1 << counter };
            if self.interrupts & !self.overflows & flags != 0 {
                // The present cycle may not be over, and can add its share.
                let safe_cycles = (self.headroom(counter) / most_per_cycle(event)).saturating_sub(1);
                self.deadline = Some(self.deadline().min(cycle.saturating_add(Cycles(safe_cycles))));
            }
        }
    }

    /// How many more events a counter can take without overflowing, at least.
    fn headroom(&self, counter: u8) -> u64 {
        let steps = !self.counter(counter).value & u64::MAX >> (64 - self.overflow_bits(counter));
        if self.is_divided(counter) { steps * DIVISOR } else { steps }
    }
}

/// An upper bound on how fast an event's total can grow.
fn most_per_cycle(event: Event) -> u64 {
    /// An instruction is charged at once with all that it sets off: table walks, prefetches and their write-backs.
    const BURST: u64 = 512;
    const ISSUE_WIDTH: u64 = 2;
    let counts_cycles = matches!(event, Event::CPU_CYCLES | Event::BUS_CYCLES)
        || Cause::ALL.iter().any(|cause| cause.events().contains(&event));
    match event.fidelity() {
        _ if counts_cycles => 1,
        Fidelity::Exact => ISSUE_WIDTH,
        Fidelity::Modelled | Fidelity::Special => BURST,
    }
}
