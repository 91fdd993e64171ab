//! Lays a run's charges out in time, by the rules of [`pmusim_model::record`].

use crate::counts::Id;
use pmusim_model::Cause;

/// A charge. Sorting puts an instruction's cycles in time order, before its events.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Item {
    pub index: u8,
    pub id: Id,
    pub amount: u64,
}

impl Item {
    #[inline]
    pub fn cycles(&self) -> u64 {
        if usize::from(self.id.0) < Cause::COUNT { self.amount } else { 0 }
    }
}

/// Sorts the items, and leaves one for each instruction and id that has an amount.
pub fn normalise(items: &mut Vec<Item>) {
    items.retain(|item| item.amount > 0);
    items.sort_unstable();
    items.dedup_by(|item, kept| {
        let is_same = (item.index, item.id) == (kept.index, kept.id);
        if is_same {
            kept.amount += item.amount;
        }
        is_same
    });
}

/// Cycles that one instruction spends on one cause, or with no `cycles`, events in the cycle of another.
pub struct Step<'run> {
    pub index: u8,
    /// From the start of the run; -1 is the last cycle of the run before.
    pub at: i64,
    pub cycles: u64,
    /// `None` for the entry to an exception, which does not issue.
    pub cause: Option<Cause>,
    /// Empty if the step has more than one cycle.
    pub events: &'run [Item],
}

/// The steps of a run of `instructions`, in time order. `items` are normalised.
pub fn steps(items: &[Item], instructions: u8) -> Vec<Step<'_>> {
    let mut steps = Vec::with_capacity(items.len());
    let mut now = 0;
    let mut rest = items;
    for index in 0..instructions.max(1) {
        let own;
        (own, rest) = rest.split_at(rest.iter().take_while(|item| item.index == index).count());
        let (spent, events) = own.split_at(own.iter().take_while(|item| item.id.cause().is_some()).count());
        let mut push = |cause: Option<Cause>, cycles: u64, events| {
            steps.push(Step { index, at: if cycles == 0 { now - 1 } else { now }, cycles, cause, events });
            now += cycles as i64;
        };
        let issue = Id::from(Cause::Issue);
        spent.iter().filter(|item| item.id < issue).for_each(|item| push(item.id.cause(), item.amount, &[]));
        let issuing = spent.iter().find(|item| item.id == issue).map_or(0, |item| item.amount);
        push((instructions > 0 || issuing > 0).then_some(Cause::Issue), issuing.min(1), events);
        if issuing > 1 {
            push(Some(Cause::Issue), issuing - 1, &[]);
        }
        spent.iter().filter(|item| item.id > issue).for_each(|item| push(item.id.cause(), item.amount, &[]));
    }
    steps
}
