//! Streams that keep to the rules of the records, and to nothing else.

use super::map;
use crate::{Batch, Note};
use pmusim_model::record::{BusKind, Charge, Cost, Exit, Pattern, Record, Who};
use pmusim_model::{Cause, Cycle, Cycles, Event, VirtualAddress};
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

pub const FUNCTIONS: [&str; 6] = ["a", "b", "c", "d", "e", "f"];
pub const FUNCTION_BYTES: u64 = 0x40;
const EXITS: [Exit; 9] = {
    use Exit::*;
    [FallThrough, Jump, Jump, Call, Call, Return, Return, ExceptionReturn, Return]
};
const EVENTS: [Event; 4] = [Event::LD_RETIRED, Event::L1D_CACHE_REFILL, Event::BR_MIS_PRED, Event::L2D_CACHE];

pub struct Random(TestRng);

impl Random {
    pub fn new(seed: u8) -> Random {
        Random(TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]))
    }

    pub fn below(&mut self, limit: u64) -> u64 {
        self.0.next_u64() % limit
    }

    fn one_in(&mut self, chances: u64) -> bool {
        self.below(chances) == 0
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u64) as usize]
    }

    fn charge(&mut self, instructions: usize, longest: u64) -> Charge {
        let index = self.below(instructions.max(1) as u64) as u8;
        if self.one_in(2) {
            return Charge { index, cost: Cost::Event(self.pick(&EVENTS)), amount: self.below(4) as u32 };
        }
        let limit = if self.one_in(60) { longest } else { self.pick(&[3, 3, 20]) };
        Charge {
            index,
            cost: Cost::Cycles(self.pick(&Cause::ALL[..Cause::Sleep as usize])),
            amount: self.below(limit) as u32,
        }
    }

    fn pattern(&mut self, longest: u64) -> Pattern {
        let offset = if self.one_in(3) { FUNCTION_BYTES * self.below(6) } else { 4 * self.below(80) };
        // Passes end on even words and only odd ones pair, so that no instruction shares a cycle with itself.
        let is_odd = |index: u8| (offset / 4 + u64::from(index)) % 2 == 1;
        let instructions = 2 * self.below(5) as usize + usize::from(!is_odd(0));
        let mut charges = Vec::from_iter((0..self.below(4)).map(|_| self.charge(instructions, longest)));
        for index in 0..instructions as u8 {
            charges.push(Charge { index, cost: Cost::Event(Event::INST_RETIRED), amount: 1 });
            if !is_odd(index) || self.one_in(2) {
                charges.push(Charge { index, cost: Cost::Cycles(Cause::Issue), amount: 1 });
            }
        }
        let mut exit = self.pick(&EXITS);
        if instructions == 0 {
            exit = self.pick(&[Exit::Exception, Exit::Interrupt]);
            charges.push(Charge { index: 0, cost: Cost::Cycles(Cause::Flush), amount: 5 });
        }
        let base = if self.one_in(10) { 0xffff_0000_0000_1000 } else { 0x11000 };
        Pattern::of_a64(VirtualAddress(base + offset), vec![0xd503_201f; instructions], charges, exit)
    }

    fn who(&mut self, core: usize) -> Who {
        Who { core: core as u8, el: self.below(2) as u8, pid: self.below(3) as u32, thread: self.below(2) as u32 }
    }

    /// `longest` bounds a stall. Process 2 has a module of its own where the others have `shared`.
    pub fn stream(&mut self, cores: usize, passes: usize, longest: u64) -> Batch {
        let mut batch = super::starting_with([
            map(None, "/lib/shared", 0x10000, FUNCTION_BYTES, &FUNCTIONS),
            map(Some(2), "/bin/own", 0x10000, FUNCTION_BYTES, &FUNCTIONS),
            Note::MapData { pid: None, start: 0x8000, end: 0x9000, name: "[heap]".into() },
        ]);
        let records = &mut batch.records;
        let mut patterns: Vec<Pattern> = Vec::new();
        let mut clocks = vec![1 + self.below(100_000); cores];
        let mut current = None;
        for _ in 0..passes {
            if self.one_in(300) {
                records.push(Record::Pause);
                let resumed = clocks.iter().max().unwrap() + self.below(50_000);
                clocks.fill(resumed);
                current = None;
            }
            if current.is_none() || self.one_in(40) {
                let core = (0..cores).min_by_key(|&core| clocks[core]).unwrap();
                records.push(Record::Context { who: self.who(core), cycle: Cycle(clocks[core]) });
                current = Some(core);
            }
            let now = &mut clocks[current.unwrap()];
            if self.one_in(100) {
                let cycles = self.below(3000);
                records.push(Record::Idle { cause: self.pick(&[Cause::Sleep, Cause::Off]), cycles: Cycles(cycles) });
                *now += cycles;
            }
            if self.one_in(500) {
                records.push(Record::ForgetPatterns);
                patterns.clear();
            }
            if patterns.is_empty() || self.one_in(20) {
                patterns.push(self.pattern(longest));
                records.push(Record::Pattern(patterns.len() as u32 - 1, Box::new(patterns.last().unwrap().clone())));
            }
            let id = self.below(patterns.len() as u64);
            let pattern = &patterns[id as usize];
            let extras =
                Vec::from_iter((0..self.pick(&[0, 0, 0, 1, 4])).map(|_| self.charge(pattern.words.len(), longest)));
            for charge in &extras {
                if self.one_in(2) {
                    records.push(Record::DataAddress {
                        index: charge.index,
                        address: VirtualAddress(0x8000 + self.below(0x2000)),
                    });
                    records.push(self.transaction(charge.index, *now));
                }
                records.push(Record::Charge(*charge));
            }
            let stalls = pattern.charges.iter().chain(&extras).filter(|charge| matches!(charge.cost, Cost::Cycles(_)));
            *now += stalls.map(|charge| u64::from(charge.amount)).sum::<u64>();
            records.push(Record::Pass { pattern: id as u32, stack_pointer: 0x9000_0000 - 16 * self.below(4) });
        }
        batch
    }

    fn transaction(&mut self, index: u8, now: u64) -> Record {
        let addresses = self.pick(&[1 << 12, 1 << 24, 1 << 40]);
        Record::Bus {
            index,
            kind: self.pick(BusKind::ALL),
            bytes: self.pick(&[1, 4, 12, 64]),
            cycles: 100 + self.below(2) as u32,
            start_cycle: Cycle((now + self.pick(&[0, 30, 31, 900])).saturating_sub(20)),
            address: self.below(addresses) & self.pick(&[!0, !63]),
        }
    }
}
