//! Lays a leg's charges out in time.
//!
//! Cycles pass by instruction, and then in the order of [`Cause`]. An instruction's events fall in its
//! [`Cause::Issue`] cycle. One that has none (the second of a pair) has them in the last cycle before its later
//! causes, which may be the last of the leg before.

use crate::{Cause, Charge, CostId};

/// Any number of charges of one cost on one instruction. Sorting puts its cycles in time order, before its events.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ChargeSum {
    pub index: u8,
    pub id: CostId,
    pub amount: u64,
}

impl ChargeSum {
    #[inline]
    pub fn cycles(&self) -> u64 {
        if self.id.is_cause() { self.amount } else { 0 }
    }
}

impl From<Charge> for ChargeSum {
    #[inline]
    fn from(charge: Charge) -> ChargeSum {
        ChargeSum { index: charge.index, id: charge.id, amount: charge.amount.into() }
    }
}

/// Sorts the charges, and leaves one for each instruction and cost that has an amount.
pub fn normalise(charges: &mut Vec<ChargeSum>) {
    charges.retain(|charge| charge.amount > 0);
    charges.sort_unstable();
    charges.dedup_by(|charge, kept| {
        let is_same = (charge.index, charge.id) == (kept.index, kept.id);
        if is_same {
            kept.amount += charge.amount;
        }
        is_same
    });
}

/// Cycles that one instruction spends on one cause, or with no `cycles`, events in the cycle of another.
#[derive(Debug, PartialEq, Eq)]
pub struct LegStep<'leg> {
    pub index: u8,
    /// From the start of the leg; -1 is the last cycle of the leg before.
    pub at: i64,
    pub cycles: u64,
    /// `None` for the entry to an exception, which does not issue.
    pub cause: Option<Cause>,
    /// Empty if the step has more than one cycle.
    pub events: &'leg [ChargeSum],
}

/// The steps of a leg of so many `instructions`, in time order. `charges` are normalised.
pub fn steps(charges: &[ChargeSum], instructions: u8) -> Vec<LegStep<'_>> {
    let mut steps = Vec::with_capacity(charges.len());
    let (mut now, mut rest) = (0, charges);
    for index in 0..instructions.max(1) {
        let own;
        (own, rest) = rest.split_at(rest.iter().take_while(|charge| charge.index == index).count());
        let (spent, events) = own.split_at(own.iter().take_while(|charge| charge.id.is_cause()).count());
        let mut push = |cause: Option<Cause>, cycles: u64, events| {
            steps.push(LegStep { index, at: if cycles == 0 { now - 1 } else { now }, cycles, cause, events });
            now += cycles as i64;
        };
        let issue = CostId::from(Cause::Issue);
        spent.iter().filter(|wait| wait.id < issue).for_each(|wait| push(wait.id.cause(), wait.amount, &[]));
        let issuing = spent.iter().find(|charge| charge.id == issue).map_or(0, |charge| charge.amount);
        push((instructions > 0 || issuing > 0).then_some(Cause::Issue), issuing.min(1), events);
        if issuing > 1 {
            push(Some(Cause::Issue), issuing - 1, &[]);
        }
        spent.iter().filter(|stall| stall.id > issue).for_each(|stall| push(stall.id.cause(), stall.amount, &[]));
    }
    steps
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Event;

    #[test]
    fn events_fall_in_the_issue_cycle_which_a_pair_shares() {
        let retires = |index| ChargeSum { index, id: Event::INST_RETIRED.into(), amount: 1 };
        let spends = |index, cause: Cause, amount| ChargeSum { index, id: cause.into(), amount };
        let mut charges =
            vec![retires(0), spends(1, Cause::Issue, 1), retires(1), spends(1, Cause::Fetch, 2), retires(2)];
        charges.extend([spends(2, Cause::LoadL2, 9), spends(1, Cause::Fetch, 1)]);
        normalise(&mut charges);
        let steps = steps(&charges, 3);
        let found = steps.iter().map(|step| (step.index, step.at, step.cycles, step.cause.unwrap(), step.events.len()));
        assert_eq!(
            Vec::from_iter(found),
            [
                (0, -1, 0, Cause::Issue, 1),
                (1, 0, 3, Cause::Fetch, 0),
                (1, 3, 1, Cause::Issue, 1),
                (2, 3, 0, Cause::Issue, 1),
                (2, 4, 9, Cause::LoadL2, 0),
            ]
        );
    }
}
