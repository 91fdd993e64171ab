//! A sink that keeps all that it is told.

use super::CORES;
use crate::record::{DataUse, Interest, Leg, Progress, Repeats, Sink, Transaction, Who};
use crate::{Cause, CostId, Cycle, Cycles, Pattern, Totals, VirtualAddress};
use std::collections::BTreeMap;

/// A core, and a place in its sequence of instructions.
type Place = (usize, usize);

/// The legs that were shown, without the cuts between them.
#[derive(Default, PartialEq)]
pub struct Flat {
    pub charges: BTreeMap<(Place, CostId), u64>,
    pub transactions: Vec<(Place, Transaction)>,
    pub data: Vec<(Place, DataUse)>,
}

#[derive(Default)]
pub struct Accounts {
    /// It asks for as few legs as it can, so `flat` has holes.
    is_lazy: bool,
    pub flat: Flat,
    /// The censuses, the extras and the idle cycles of each core.
    pub sums: [Totals; CORES],
    pub shown_legs: u64,
    pub counted_legs: u64,
    retired: [usize; CORES],
    /// The core that is being priced, and the cycle that it has been seen to reach.
    running: Option<(usize, Cycle)>,
}

impl Accounts {
    pub fn new(is_lazy: bool) -> Accounts {
        Accounts { is_lazy, ..Accounts::default() }
    }

    pub fn idle(&mut self, core: usize, cause: Cause, Cycles(cycles): Cycles) {
        self.charge((core, self.retired[core]), cause.into(), cycles);
        self.sums[core].add(cause, cycles);
    }

    fn charge(&mut self, place: Place, id: CostId, amount: u64) {
        *self.flat.charges.entry((place, id)).or_default() += amount;
    }

    /// Returns the core. Only legs that went unseen may lie between the last one and `cycle`.
    fn reach(&mut self, cycle: Cycle) -> usize {
        let (core, reached) = self.running.take().expect("a core has resumed");
        assert!(cycle == reached || self.is_lazy && cycle > reached, "{cycle:?} follows {reached:?}");
        core
    }
}

impl Sink for Accounts {
    fn resume(&mut self, who: Who, _: VirtualAddress, start: Progress) -> Cycle {
        assert_eq!(self.running.replace((who.core.into(), start.cycle)), None);
        Cycle::NEVER
    }

    fn leg(&mut self, leg: &Leg) -> Interest {
        let (core, pattern) = (self.reach(leg.start), leg.pattern);
        let (first, mut own) = (self.retired[core], Totals::default());
        for charge in pattern.charges() {
            self.charge((core, first + usize::from(charge.index)), charge.id, charge.amount.into());
            own.add(charge.id, charge.amount.into());
        }
        for (index, extras) in leg.extras().into_iter().filter(|(_, extras)| !extras.is_empty()) {
            let place = (core, first + usize::from(index));
            for (id, amount) in extras.charges() {
                self.charge(place, id, amount);
                self.sums[core].add(id, amount);
                own.add(id, amount);
            }
            self.flat.transactions.extend(extras.transactions.iter().map(|&transaction| (place, transaction)));
            self.flat.data.extend(extras.data.map(|data| (place, data)));
        }
        assert_eq!(leg.start + Cycles(own.cycles()), leg.end.cycle);
        self.running = Some((core, leg.end.cycle));
        self.retired[core] += pattern.words.len();
        self.shown_legs += 1;
        Interest { repeats: if self.is_lazy { Repeats::Unseen } else { Repeats::InFull }, from: Cycle::NEVER }
    }

    fn rest(&mut self, end: Progress) {
        self.reach(end.cycle);
    }

    fn census(&mut self, who: Who, pattern: Pattern, _: u64, legs: u64, _: u64) {
        let sums = &mut self.sums[usize::from(who.core)];
        pattern.charges().for_each(|charge| sums.add(charge.id, legs * u64::from(charge.amount)));
        self.counted_legs += legs;
    }

    fn forget_patterns(&mut self) {}
}
