//! One core's clock and counts.

use crate::predictor::Predictor;
use crate::{Cause, Event, Totals};
use serde::{Deserialize, Serialize};

/// An event that waits for the core's next run, since a charge needs an instruction to fall on.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Deferred {
    /// One that comes from outside, between two instructions.
    OnFirst(Event),
    /// One that the instruction which ends the run causes.
    OnLast(Event),
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Core {
    /// The first cycle that has not been charged.
    pub cycle: u64,
    /// Without the cycle events, and without what the memo has yet to settle.
    pub totals: Totals,
    /// The bus cycles that passed while the core was not awake.
    pub missed_bus_cycles: u64,
    pub predictor: Predictor,
    pub deferred: Vec<Deferred>,
}

impl Core {
    pub fn idle(&mut self, until: u64, cause: Cause, bus_divider: u64) {
        self.totals[cause] += until - self.cycle;
        let missed = until.div_ceil(bus_divider) - self.cycle.div_ceil(bus_divider);
        self.missed_bus_cycles = self.missed_bus_cycles.wrapping_add(missed);
        self.cycle = until;
    }

    /// Its totals with the events that its cycles imply.
    pub fn with_cycle_events(&self, bus_divider: u64) -> Totals {
        let mut totals = self.totals.clone();
        for &cause in Cause::ALL.iter().filter(|cause| cause.is_awake()) {
            totals[Event::CPU_CYCLES] += self.totals[cause];
            cause.events().iter().for_each(|&event| totals[event] += self.totals[cause]);
        }
        totals[Event::BUS_CYCLES] = self.cycle.div_ceil(bus_divider).wrapping_sub(self.missed_bus_cycles);
        totals
    }

    /// The core for which [`Core::with_cycle_events`] gives `totals`.
    pub fn resumed(totals: &Totals, bus_divider: u64) -> Core {
        let cycle = totals.cycles();
        let missed_bus_cycles = cycle.div_ceil(bus_divider).wrapping_sub(totals[Event::BUS_CYCLES]);
        let mut totals = totals.clone();
        let implied = Cause::ALL.iter().flat_map(|cause| cause.events()).chain(&[Event::CPU_CYCLES, Event::BUS_CYCLES]);
        implied.for_each(|&event| totals[event] = 0);
        Core { cycle, totals, missed_bus_cycles, ..Core::default() }
    }
}
