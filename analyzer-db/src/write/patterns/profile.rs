//! Counts the passes of placed patterns. One that brings no charges of its own costs one increment.

use super::extras::{Extras, GroupChain};
use crate::write::catalog::{Catalog, CodeId, FunctionId, KnownInstruction, WhoId};
use crate::write::data::{NO_OBJECT, ObjectId};
use anyhow::Result;
use pmusim_model::layout::{ChargeSum, normalise};
use pmusim_model::record::{Exit, Pattern};
use pmusim_model::{BusClock, CostId, Cycle, Cycles, Event, Totals, VirtualAddress};
use pmusim_symbols::SymbolKind;
use std::collections::BTreeMap;
use std::ops::Range;

pub type PlacedId = u32;

const MAX_SUMS: usize = 22;
/// Passes that start fewer cycles than this before a tick of the bus clock are counted by that number.
const BUS_PHASES: usize = 3;

/// The part of a pattern that one `who` has in one function: nearly always all of it.
///
/// A large program has too many for the host's caches, so all that a plain pass needs is in these two lines.
#[repr(align(128))]
pub struct PlacedPattern {
    /// The virtual address.
    pub pc: VirtualAddress,
    /// The module's own address.
    pub module_pc: u64,
    pub cycles: u64,
    pub function: FunctionId,
    pub starts: Option<SymbolKind>,
    pub exit: Exit,
    pub instructions: u8,
    bytes: u16,
    /// Whether the next one holds more of the same pattern.
    pub continues: bool,
    who: WhoId,
    first_instruction: u32,
    charges: Range<u32>,
    /// Its charges, summed over its instructions; none if they do not fit.
    sums: [(CostId, u8); MAX_SUMS],
    sum_count: u8,
    /// Its passes with no stall beyond the pattern, by how long they started before a tick of the bus clock.
    phased_passes: [u64; BUS_PHASES],
    other_passes: u64,
}

const _: () = assert!(size_of::<PlacedPattern>() == 128);

impl PlacedPattern {
    /// The virtual address after its last instruction.
    #[inline]
    pub fn end_pc(&self) -> VirtualAddress {
        self.pc.offset(self.bytes.into())
    }

    /// The entry to an exception has no instruction, but a place for its charges all the same.
    fn instruction_places(&self) -> Range<usize> {
        self.first_instruction as usize..self.first_instruction as usize + usize::from(self.instructions.max(1))
    }

    fn charge_places(&self) -> Range<usize> {
        self.charges.start as usize..self.charges.end as usize
    }
}

struct PlacedInstruction {
    code: CodeId,
    cycles: u64,
    extras: GroupChain,
    /// In its pattern's `other_passes`.
    bus_cycles: u64,
}

/// What one instruction was charged under one `who`.
pub struct InstructionTotals {
    pub code: CodeId,
    pub who: WhoId,
    pub totals: Totals,
    pub by_object: BTreeMap<ObjectId, Box<Totals>>,
}

pub struct PatternProfile {
    bus_clock: BusClock,
    placed: Vec<PlacedPattern>,
    instructions: Vec<PlacedInstruction>,
    charges: Vec<ChargeSum>,
    extras: Extras,
}

/// The sums for [`PlacedPattern::sums`], and how many there are.
fn short_sums(charges: &[ChargeSum]) -> ([(CostId, u8); MAX_SUMS], u8) {
    let (mut totals, mut sums, mut count) = (Totals::default(), [(CostId(0), 0); MAX_SUMS], 0);
    charges.iter().for_each(|charge| totals.add(charge.id, charge.amount));
    for (id, amount) in totals.nonzero() {
        let (Some(sum), Ok(amount)) = (sums.get_mut(count), u8::try_from(amount)) else { return (sums, 0) };
        *sum = (id, amount);
        count += 1;
    }
    (sums, count as u8)
}

impl PatternProfile {
    pub fn new(bus_clock: BusClock) -> PatternProfile {
        let (placed, instructions, charges, extras) = Default::default();
        PatternProfile { bus_clock, placed, instructions, charges, extras }
    }

    /// Adds a placed pattern for each function that `pattern` passes through, and returns the first.
    pub fn place(&mut self, pattern: &Pattern, who: WhoId, catalog: &mut Catalog) -> PlacedId {
        let (module, module_pc) = catalog.locate(catalog.who(who).pid, pattern.pc);
        let module_pc_at = |index| pattern.pc_at(index).beyond(pattern.pc).wrapping_add(module_pc);
        let length = pattern.words.len().max(1) as u8;
        let find = |index| catalog.code((module, module_pc_at(index)), pattern.words.get(usize::from(index)).copied());
        let code: Vec<(CodeId, KnownInstruction)> = (0..length).map(find).collect();
        let charges = pattern.charges_with(&[]);

        let (id, mut first) = (self.placed.len() as PlacedId, 0);
        for part in code.chunk_by(|a, b| a.1.function == b.1.function) {
            let (first_instruction, first_charge) = (self.instructions.len(), self.charges.len());
            let (end, instructions) = (first + part.len() as u8, part.len().min(pattern.words.len()) as u8);
            let new = |code| PlacedInstruction { code, cycles: 0, extras: GroupChain::default(), bus_cycles: 0 };
            self.instructions.extend(part.iter().map(|&(code, _)| new(code)));
            for charge in charges.iter().filter(|charge| (first..end).contains(&charge.index)) {
                let index = charge.index - first;
                self.charges.push(ChargeSum { index, ..*charge });
                self.instructions[first_instruction + usize::from(index)].cycles += charge.cycles();
            }
            let own = &self.charges[first_charge..];
            let (pc, continues, (sums, sum_count)) = (pattern.pc_at(first), end < length, short_sums(own));
            self.placed.push(PlacedPattern {
                pc,
                module_pc: module_pc_at(first),
                cycles: own.iter().map(ChargeSum::cycles).sum(),
                function: part[0].1.function,
                starts: part[0].1.starts,
                exit: if continues { Exit::FallThrough } else { pattern.exit },
                instructions,
                bytes: pattern.pc_at(first + instructions).beyond(pc) as u16,
                continues,
                who,
                first_instruction: first_instruction as u32,
                charges: first_charge as u32..self.charges.len() as u32,
                sums,
                sum_count,
                phased_passes: [0; BUS_PHASES],
                other_passes: 0,
            });
            first = end;
        }
        id
    }

    #[inline]
    pub fn get(&self, id: PlacedId) -> &PlacedPattern {
        &self.placed[id as usize]
    }

    /// Reads from both of its cache lines, if it exists.
    #[inline]
    pub(super) fn touch(&self, id: PlacedId) -> u64 {
        self.placed.get(id as usize).map_or(0, |placed| placed.cycles ^ u64::from(placed.sum_count))
    }

    #[inline]
    pub fn add_to(&self, placed: &PlacedPattern, totals: &mut Totals) {
        placed.sums[..placed.sum_count.into()].iter().for_each(|&(id, amount)| totals.add(id, amount.into()));
        if placed.sum_count == 0 {
            self.charges[placed.charge_places()].iter().for_each(|charge| totals.add(charge.id, charge.amount));
        }
    }

    /// Its charges and a pass's own, normalised.
    pub fn charges(&self, placed: &PlacedPattern, extras: &[ChargeSum]) -> Vec<ChargeSum> {
        let mut charges = [&self.charges[placed.charge_places()], extras].concat();
        normalise(&mut charges);
        charges
    }

    #[inline]
    pub fn code(&self, id: PlacedId, index: u8) -> CodeId {
        self.instructions[self.get(id).first_instruction as usize + usize::from(index)].code
    }

    /// Counts a pass from cycle `start`. `stall` is the sum of the cycles in `extras`.
    #[inline]
    pub fn count(&mut self, id: PlacedId, start: Cycle, extras: &[ChargeSum], stall: u64) {
        let placed = &mut self.placed[id as usize];
        if let Some(passes) = placed.phased_passes.get_mut(self.bus_clock.wait(start).0 as usize).filter(|_| stall == 0)
        {
            *passes += 1;
            return;
        }
        placed.other_passes += 1;
        let (mut now, mut ticks, mut next) = (start.0, self.bus_clock.ticks_before(start), 0);
        for (index, instruction) in self.instructions[placed.instruction_places()].iter_mut().enumerate() {
            now += instruction.cycles;
            while let Some(extra) = extras.get(next).filter(|extra| usize::from(extra.index) == index) {
                now += extra.cycles();
                next += 1;
            }
            let ticks_after = self.bus_clock.ticks_before(Cycle(now));
            instruction.bus_cycles += ticks_after - ticks;
            ticks = ticks_after;
        }
    }

    #[inline]
    pub fn count_extra(&mut self, id: PlacedId, extra: ChargeSum, object: ObjectId) {
        let place = self.placed[id as usize].first_instruction + u32::from(extra.index);
        self.extras.add(place, &mut self.instructions[place as usize].extras, object, extra.id, extra.amount);
    }

    /// Roughly, the bytes that [`PatternProfile::drain`] frees.
    pub fn size(&self) -> usize {
        size_of_val(&self.placed[..])
            + size_of_val(&self.charges[..])
            + 2 * size_of_val(&self.instructions[..])
            + self.extras.size()
    }

    /// Shows `visit` everything counted so far, by instruction and each `who`'s holder, and forgets every pattern.
    pub(super) fn drain(
        &mut self,
        holders: &[WhoId],
        mut visit: impl FnMut(&InstructionTotals) -> Result<()>,
    ) -> Result<()> {
        self.settle_bus_cycles();
        let mut places = Vec::with_capacity(self.instructions.len());
        for (id, placed) in (0..).zip(&self.placed) {
            let (who, instructions) = (holders[placed.who as usize], &self.instructions[placed.instruction_places()]);
            places.extend(instructions.iter().zip(0..).map(|(instruction, index)| (instruction.code, who, id, index)));
        }
        places.sort_unstable();
        for same in places.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)) {
            let (code, who, ..) = same[0];
            let mut sum = InstructionTotals { code, who, totals: Totals::default(), by_object: BTreeMap::new() };
            same.iter().for_each(|&(.., id, index)| self.multiply_out(self.get(id), index, &mut sum));
            visit(&sum)?;
        }
        self.placed.clear();
        self.instructions.clear();
        self.charges.clear();
        self.extras = Extras::default();
        Ok(())
    }

    /// Adds what all passes of `placed` charged to one of its instructions.
    fn multiply_out(&self, placed: &PlacedPattern, index: u8, sum: &mut InstructionTotals) {
        let passes = placed.other_passes + placed.phased_passes.iter().sum::<u64>();
        let charges = self.charges[placed.charge_places()].iter().filter(|charge| charge.index == index);
        charges.for_each(|charge| sum.totals.add(charge.id, charge.amount * passes));
        let instruction = &self.instructions[placed.instruction_places()][usize::from(index)];
        sum.totals.add(Event::BUS_CYCLES, instruction.bus_cycles);
        for (object, id, amount) in self.extras.get(instruction.extras) {
            sum.totals.add(id, amount);
            if object != NO_OBJECT {
                sum.by_object.entry(object).or_default().add(id, amount);
            }
        }
    }

    /// Gives each instruction the bus clock's ticks in the phased passes.
    fn settle_bus_cycles(&mut self) {
        let divider = self.bus_clock.divider;
        for placed in &self.placed {
            for (wait, passes) in (0..divider).zip(placed.phased_passes).filter(|(_, passes)| *passes > 0) {
                let mut now = divider - wait;
                for instruction in &mut self.instructions[placed.instruction_places()] {
                    instruction.bus_cycles += passes * self.bus_clock.ticks(Cycle(now), Cycles(instruction.cycles));
                    now += instruction.cycles;
                }
            }
        }
    }
}
