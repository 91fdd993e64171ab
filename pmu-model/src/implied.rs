//! The events that cycles imply, which are never charged.
//!
//! Each awake cycle counts CPU_CYCLES and its cause's [`Cause::events`], and BUS_CYCLES if the [`BusClock`] ticks.

use crate::{Cause, Cycle, Cycles, Event, Totals};

impl Cause {
    /// The events that count one in every cycle with this cause.
    #[inline]
    pub fn implied_events(self) -> impl Iterator<Item = Event> {
        self.events().iter().copied().chain(self.is_awake().then_some(Event::CPU_CYCLES))
    }
}

impl Totals {
    /// With the [implied events](Cause::implied_events) of its cycles. BUS_CYCLES depends on when those were, and
    /// stays as it is.
    pub fn with_implied_events(&self) -> Totals {
        let mut totals = self.clone();
        for &cause in Cause::ALL.iter().filter(|&&cause| self[cause] != 0) {
            cause.implied_events().for_each(|event| totals.add(event, self[cause]));
        }
        totals
    }

    /// What was charged: without the implied events, and without BUS_CYCLES.
    pub fn without_implied_events(&self) -> Totals {
        let mut totals = self.clone();
        Cause::ALL.iter().flat_map(|cause| cause.implied_events()).for_each(|event| totals[event] = 0);
        totals[Event::BUS_CYCLES] = 0;
        totals
    }
}

/// It ticks in each cycle whose number is a multiple of the divider.
#[derive(Clone, Copy, Debug)]
pub struct BusClock {
    pub divider: u64,
}

impl BusClock {
    /// The ticks in all cycles before this one.
    #[inline]
    pub fn ticks_before(self, Cycle(cycle): Cycle) -> u64 {
        match self.divider.is_power_of_two() {
            true => (cycle + self.divider - 1) >> self.divider.trailing_zeros(),
            false => cycle.div_ceil(self.divider),
        }
    }

    /// The ticks in so many `cycles` from `start` on.
    #[inline]
    pub fn ticks(self, start: Cycle, cycles: Cycles) -> u64 {
        self.ticks_before(start + cycles) - self.ticks_before(start)
    }

    /// The cycles from this one to the next tick.
    #[inline]
    pub fn wait(self, cycle: Cycle) -> Cycles {
        Cycle(self.ticks_before(cycle) * self.divider) - cycle
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_awake_cycles_imply_events() {
        let mut charged = Totals::default();
        (charged[Cause::StoreBuffer], charged[Cause::Barrier], charged[Cause::Sleep]) = (3, 4, 100);
        let all = charged.with_implied_events();
        assert_eq!([Event::CPU_CYCLES, Event::ST_DEP_STALL, Event::STALL_SB_FULL].map(|event| all[event]), [7, 7, 3]);
        assert_eq!(all.without_implied_events(), charged);
    }

    #[test]
    fn the_bus_ticks_on_multiples_of_its_divider() {
        for (divider, start) in (1..6).flat_map(|divider| (0..9).map(move |start| (divider, start))) {
            let ticks = Vec::from_iter((start..start + 7).filter(|cycle| cycle % divider == 0));
            let clock = BusClock { divider };
            assert_eq!(
                (clock.ticks(Cycle(start), Cycles(7)), clock.wait(Cycle(start)).0),
                (ticks.len() as u64, ticks[0] - start)
            );
        }
    }
}
