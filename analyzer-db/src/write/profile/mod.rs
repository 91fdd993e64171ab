//! The profile by instruction: the model's censuses multiplied out, and the extras.

mod extras;
mod sums;
mod tables;

pub use tables::ProfileTables;

use super::catalog::{Catalog, CodeId, WhoId};
use super::data::{DataObjects, NO_OBJECT, ObjectId};
use extras::ExtraSums;
use pmusim_model::record::Extras;
use pmusim_model::{BusClock, Cycle, Cycles, Event, Pattern, Totals, VirtualAddress};
use sums::{Owner, SparseSums};

/// What one instruction was charged under one `who`: in all, or for one data object.
pub struct InstructionTotals<'a> {
    pub code: CodeId,
    pub who: WhoId,
    pub object: Option<ObjectId>,
    pub totals: &'a Totals,
}

pub struct InstructionProfile {
    bus_clock: BusClock,
    sums: SparseSums,
    extras: ExtraSums,
}

impl InstructionProfile {
    pub fn new(bus_clock: BusClock) -> InstructionProfile {
        InstructionProfile { bus_clock, sums: SparseSums::default(), extras: ExtraSums::new() }
    }

    pub fn objects(&self) -> &DataObjects {
        &self.extras.objects
    }

    /// Adds so many `legs` of a pattern, whose cycles started `phase` cycles after a tick of the bus clock.
    pub fn add_census(
        &mut self,
        who: WhoId,
        pattern: Pattern,
        phase: u64,
        legs: u64,
        rank: u64,
        catalog: &mut Catalog,
    ) {
        let (pid, owner) = (catalog.who(who).pid, Owner { who, object: NO_OBJECT });
        let (mut place, mut now, mut charges) = (catalog.place(pid, pattern.pc), Cycle(phase), pattern.charges);
        // The entry to an exception has no instruction, but a place for its charges all the same.
        for index in 0..pattern.words.len().max(1) as u8 {
            let pc = pattern.pc_at(index);
            if !place.holds(pc) {
                place = catalog.place(pid, pc);
            }
            let version = pattern.words.get(usize::from(index)).map(|&word| (word, rank));
            let (code, start) = (catalog.code(&place, pc, version), now);
            while let Some((charge, rest)) = charges.split_first().filter(|(charge, _)| charge.index == index) {
                self.sums.add(code, owner, charge.id, u64::from(charge.amount) * legs);
                now += Cycles(if charge.id.is_cause() { charge.amount.into() } else { 0 });
                charges = rest;
            }
            self.sums.add(code, owner, Event::BUS_CYCLES.into(), self.bus_clock.ticks(start, now - start) * legs);
        }
    }

    /// Adds those of the instruction at `pc`, whose cycles began at `start`. Returns the instruction.
    #[inline]
    pub fn add_extras(
        &mut self,
        who: WhoId,
        pc: VirtualAddress,
        extras: &Extras,
        start: Cycle,
        catalog: &mut Catalog,
    ) -> CodeId {
        self.extras.add((who, pc), extras, self.bus_clock.ticks(start, extras.cycles), catalog, &mut self.sums)
    }

    /// Roughly, the bytes that [`InstructionProfile::drain`] frees.
    pub fn size(&self) -> usize {
        self.sums.size() + self.extras.size()
    }

    /// Shows `visit` everything counted so far, by instruction and each `who`'s holder, and forgets it.
    fn drain(&mut self, holders: &[WhoId], mut visit: impl FnMut(InstructionTotals)) {
        self.extras.drain_into(&mut self.sums);
        let (sums, mut own) = (std::mem::take(&mut self.sums), Vec::new());
        for code in 0..sums.instructions() {
            own.clear();
            own.extend(
                sums.of(code)
                    .map(|(owner, id, amount)| (Owner { who: holders[owner.who as usize], ..owner }, id, amount)),
            );
            own.sort_unstable_by_key(|sum| sum.0);
            for of_who in own.chunk_by(|a, b| a.0.who == b.0.who) {
                let (who, mut totals) = (of_who[0].0.who, Totals::default());
                of_who.iter().for_each(|&(_, id, amount)| totals.add(id, amount));
                visit(InstructionTotals { code, who, object: None, totals: &totals });
                for of_object in of_who.chunk_by(|a, b| a.0 == b.0).filter(|sums| sums[0].0.object != NO_OBJECT) {
                    totals = Totals::default();
                    of_object.iter().for_each(|&(_, id, amount)| totals.add(id, amount));
                    totals[Event::BUS_CYCLES] = 0;
                    visit(InstructionTotals { code, who, object: Some(of_object[0].0.object), totals: &totals });
                }
            }
        }
    }
}
