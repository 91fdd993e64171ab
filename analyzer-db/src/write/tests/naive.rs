//! What a random stream means, worked out one cycle at a time.

use super::random::{FUNCTION_BYTES, FUNCTIONS};
use crate::{Batch, Note, WriterOptions};
use pmusim_model::record::{BusKind, Charge, Cost, Record, Who};
use pmusim_model::{Cause, Cycles, Event, Totals};
use std::collections::HashMap;

#[derive(Clone, Copy)]
pub struct Place {
    pub who: Who,
    pub module: &'static str,
    pub function: &'static str,
    pub pc: u64,
}

/// So much of an event or a cause, in one cycle.
pub struct Cell {
    pub place: Place,
    pub cycle: u64,
    pub cost: Cost,
    pub count: u64,
}

pub struct Transaction {
    pub place: Place,
    pub start: u64,
    pub end: u64,
    pub kind: BusKind,
    pub address: u64,
    pub bytes: u8,
}

#[derive(Default)]
pub struct Naive {
    pub cells: Vec<Cell>,
    pub idle: Vec<(Who, Cause, std::ops::Range<u64>)>,
    pub transactions: Vec<Transaction>,
    pub instructions: u64,
}

fn place(who: Who, address: u64) -> Place {
    match FUNCTIONS.get((address.wrapping_sub(0x11000) / FUNCTION_BYTES) as usize) {
        Some(function) => {
            Place { who, module: if who.pid == 2 { "own" } else { "shared" }, function, pc: address - 0x10000 }
        }
        None => Place { who, module: "[unknown]", function: "[unknown]", pc: address },
    }
}

impl Naive {
    pub fn new(records: &[Record], bus_divider: u64, kept: &[Event]) -> Naive {
        let mut naive = Naive::default();
        let (mut who, mut now) = (Who::default(), 0);
        let (mut patterns, mut extras, mut bus) = (HashMap::new(), Vec::new(), Vec::new());
        for record in records {
            match record {
                Record::Context { who: next, cycle } => (who, now) = (*next, cycle.0),
                Record::Pattern(id, pattern) => drop(patterns.insert(*id, pattern)),
                Record::Charge(charge) => extras.push(*charge),
                &Record::Bus { index, kind, bytes, cycles, start_cycle, address } => {
                    bus.push((index, start_cycle, start_cycle + Cycles(u64::from(cycles)), kind, address, bytes));
                }
                Record::Idle { cause, cycles: Cycles(cycles) } => {
                    naive.idle.push((who, *cause, now..now + cycles));
                    now += cycles;
                }
                Record::Pass { pattern, .. } => {
                    let pattern = patterns[pattern];
                    let place = |index: u8| place(who, pattern.pc.0 + 4 * u64::from(index));
                    extras.extend(&pattern.charges);
                    for index in 0..pattern.words.len().max(1) as u8 {
                        let own = Vec::from_iter(extras.iter().copied().filter(|charge| charge.index == index));
                        naive.instruction(place(index), &own, &mut now, bus_divider);
                    }
                    for (index, start, end, kind, address, bytes) in bus.drain(..) {
                        naive.transactions.push(Transaction {
                            place: place(index),
                            start: start.0,
                            end: end.0,
                            kind,
                            address,
                            bytes,
                        });
                    }
                    naive.instructions += pattern.words.len() as u64;
                    extras.clear();
                }
                _ => {}
            }
        }
        naive.cells.retain(|cell| cell.count > 0 && !matches!(cell.cost, Cost::Event(event) if !kept.contains(&event)));
        naive
    }

    fn instruction(&mut self, place: Place, charges: &[Charge], now: &mut u64, bus_divider: u64) {
        let mut add = |cycle, cost, count| self.cells.push(Cell { place, cycle, cost, count });
        for &cause in Cause::ALL {
            let cycles: u32 = charges.iter().filter(|c| c.cost == Cost::Cycles(cause)).map(|c| c.amount).sum();
            if cause == Cause::Issue {
                for charge in charges.iter().filter(|charge| matches!(charge.cost, Cost::Event(_))) {
                    add(if cycles > 0 { *now } else { *now - 1 }, charge.cost, charge.amount.into());
                }
            }
            for _ in 0..cycles {
                add(*now, Cost::Cycles(cause), 1);
                add(*now, Cost::Event(Event::CPU_CYCLES), 1);
                add(*now, Cost::Event(Event::BUS_CYCLES), now.is_multiple_of(bus_divider).into());
                cause.events().iter().for_each(|&event| add(*now, Cost::Event(event), 1));
                *now += 1;
            }
        }
    }
}

/// What a model that sent these records would have counted. A core with less time than another has the rest unrecorded.
pub fn model_totals(records: &[Record], options: &WriterOptions) -> Vec<Totals> {
    let mut cores = vec![Totals::default(); options.cores];
    let (mut core, mut now, mut patterns, mut charges) = (0, 0, HashMap::new(), Vec::<Charge>::new());
    for record in records {
        match *record {
            Record::Context { who, cycle } => (core, now) = (who.core.into(), cycle.0),
            Record::Pattern(id, ref pattern) => drop(patterns.insert(id, pattern)),
            Record::Charge(charge) => charges.push(charge),
            Record::Pass { pattern, .. } => {
                charges.extend(&patterns[&pattern].charges);
                for Charge { cost, amount, .. } in charges.drain(..) {
                    let (totals, amount) = (&mut cores[core], u64::from(amount));
                    totals[cost] += amount;
                    if let Cost::Cycles(cause) = cost {
                        cause.events().iter().chain([&Event::CPU_CYCLES]).for_each(|&event| totals[event] += amount);
                        let ticks_before = |cycle: u64| cycle.div_ceil(options.bus_divider.into());
                        totals[Event::BUS_CYCLES] += ticks_before(now + amount) - ticks_before(now);
                        now += amount;
                    }
                }
            }
            Record::Idle { cause, cycles: Cycles(cycles) } => {
                cores[core][cause] += cycles;
                now += cycles;
            }
            _ => {}
        }
    }
    cores
}

/// Brings every core up to the longest, as the end of a recording does, and returns the notes that say so.
pub fn level_cores(cores: &mut [Totals]) -> Batch {
    let longest = cores.iter().map(Totals::cycles).max().unwrap();
    let mut notes = Vec::new();
    for (core, totals) in (0..).zip(cores).filter(|(_, totals)| totals.cycles() < longest) {
        let cycles = longest - totals.cycles();
        totals[Cause::Unrecorded] += cycles;
        notes.push((0, Note::Unplaced { core, cycles: Cycles(cycles) }));
    }
    Batch { records: Vec::new(), notes }
}
