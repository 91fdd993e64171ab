//! The cycles of the shared clock that are to be recorded.

use pmusim_model::{Cycle, Cycles};
use std::collections::VecDeque;

/// The end of a period that is still open.
const OPEN: Cycle = Cycle::NEVER;

struct SharedPeriod {
    start: Cycle,
    end: Cycle,
    /// The cycles in all earlier periods.
    earlier: Cycles,
}

/// In order, and apart. Those that every core has left behind are forgotten.
#[derive(Default)]
pub(super) struct SharedPeriods(VecDeque<SharedPeriod>);

impl SharedPeriods {
    pub fn is_open(&self) -> bool {
        self.0.back().is_some_and(|period| period.end == OPEN)
    }

    /// Cores run out of order, so `cycle` may lie before the last period's end. It then goes on from there.
    pub fn open(&mut self, cycle: Cycle) {
        let start = self.0.back().map_or(cycle, |last| cycle.max(last.end));
        self.0.push_back(SharedPeriod { start, end: OPEN, earlier: self.cycles_before(start) });
    }

    pub fn close(&mut self, cycle: Cycle) {
        if let Some(period) = self.0.back_mut() {
            period.end = cycle.max(period.start);
        }
    }

    /// The first period that ends after `cycle`.
    fn reaching(&self, cycle: Cycle) -> Option<&SharedPeriod> {
        self.0.get(self.0.partition_point(|period| period.end <= cycle))
    }

    /// How many cycles before this one lie in a period.
    pub fn cycles_before(&self, cycle: Cycle) -> Cycles {
        let period = self.reaching(cycle).or(self.0.back());
        period.map_or(Cycles::ZERO, |period| period.earlier + (cycle.clamp(period.start, period.end) - period.start))
    }

    /// Whether `cycle` lies in a period, and the first cycle after it of which the opposite may hold.
    pub fn at(&self, cycle: Cycle) -> (bool, Cycle) {
        match self.reaching(cycle) {
            Some(period) if period.start <= cycle => (true, period.end),
            next => (false, next.map_or(Cycle::NEVER, |period| period.start)),
        }
    }

    pub fn forget_before(&mut self, cycle: Cycle) {
        while self.0.len() > 1 && self.0[0].end <= cycle {
            self.0.pop_front();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn periods_never_overlap_and_their_cycles_add_up() {
        let mut periods = SharedPeriods::default();
        for (start, end) in [(10, 20), (15, 25), (40, 38), (50, 60)] {
            periods.open(Cycle(start));
            periods.close(Cycle(end));
        }
        assert_eq!([5, 12, 30, 55, 99].map(|cycle| periods.cycles_before(Cycle(cycle)).0), [0, 2, 15, 20, 25]);
        assert_eq!(
            [5, 20, 45, 60].map(|cycle| periods.at(Cycle(cycle))),
            [(false, Cycle(10)), (true, Cycle(25)), (false, Cycle(50)), (false, Cycle::NEVER)]
        );
        periods.forget_before(Cycle(99));
        assert_eq!(periods.cycles_before(Cycle(99)).0, 25);
    }
}
