//! All that the model keeps for one core, but for its caches and TLBs, which the other cores reach into.

use crate::memo::MemoCursor;
use crate::predictor::Predictor;
use crate::warmer::Warming;
use crate::{BusClock, Cause, Cycle, Event, Totals};
use serde::{Deserialize, Serialize};

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct CoreTiming {
    /// The first cycle that has not been charged.
    pub cycle: Cycle,
    /// Without the implied events, and without what the memo has yet to settle.
    pub totals: Totals,
    /// The bus cycles that passed while the core was not awake.
    missed_bus_cycles: u64,
    pub predictor: Predictor,
    /// Events of its RAMs, which wait for the next instruction, since a charge needs one to fall on.
    pub errors: Vec<Event>,
    #[serde(skip)]
    pub cursor: MemoCursor,
    pub warming: Warming,
}

impl CoreTiming {
    pub fn idle(&mut self, until: Cycle, cause: Cause, bus: BusClock) {
        let cycles = until - self.cycle;
        self.totals[cause] += cycles.0;
        self.missed_bus_cycles = self.missed_bus_cycles.wrapping_add(bus.ticks(self.cycle, cycles));
        self.cycle = until;
    }

    /// Its totals with the events that its cycles imply.
    pub fn whole_totals(&self, bus: BusClock) -> Totals {
        let mut totals = self.totals.with_implied_events();
        totals[Event::BUS_CYCLES] = bus.ticks_before(self.cycle).wrapping_sub(self.missed_bus_cycles);
        totals
    }

    /// The core whose [`CoreTiming::whole_totals`] are these.
    pub fn resumed(totals: &Totals, bus: BusClock) -> CoreTiming {
        let cycle = Cycle(totals.cycles());
        let missed_bus_cycles = bus.ticks_before(cycle).wrapping_sub(totals[Event::BUS_CYCLES]);
        CoreTiming { cycle, totals: totals.without_implied_events(), missed_bus_cycles, ..CoreTiming::default() }
    }
}
