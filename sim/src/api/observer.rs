//! Lays the model's compact records out in time, for a user's own code to watch.

use crate::board::Board;
use crate::run::Listener;
use pmusim_model::record::{Charge, Cost, Pattern, Record, Who};
use pmusim_model::{Cause, Event};
use std::collections::HashMap;

/// Sees a run's records as they are made. Each method does nothing unless you write it.
pub trait Observer {
    /// Events that an instruction caused.
    fn event(&mut self, _record: &EventRecord) {}
    /// Consecutive cycles with one cause. A core's every cycle is in exactly one.
    fn stall(&mut self, _stall: &Stall) {}
    /// A transaction between the cluster and memory.
    fn bus(&mut self, _transaction: &BusTransaction) {}
}

/// So many counts of one event. Those that count cycles, such as CPU_CYCLES, start at `cycle` and come in bulk.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct EventRecord {
    pub core: u8,
    pub el: u8,
    pub pid: u32,
    pub cycle: u64,
    /// The instruction's virtual address.
    pub pc: u64,
    /// As `pmusim events` lists it.
    pub event: &'static str,
    pub count: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stall {
    pub core: u8,
    pub start_cycle: u64,
    pub cycles: u64,
    /// `None` while the core sleeps or is off.
    pub pc: Option<u64>,
    /// As in the database's `cycle_stack`.
    pub cause: &'static str,
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BusTransaction {
    pub core: u8,
    pub start_cycle: u64,
    pub end_cycle: u64,
    /// As in the database's `bus_transactions`.
    pub kind: &'static str,
    /// Physical.
    pub address: u64,
    pub bytes: u8,
    pub pc: u64,
}

pub struct Expander<'a> {
    observer: &'a mut dyn Observer,
    bus_divider: u64,
    patterns: HashMap<u32, Pattern>,
    who: Who,
    cycle: u64,
    /// The parts of the next run.
    charges: Vec<Charge>,
    transactions: Vec<(u8, BusTransaction)>,
}

impl<'a> Expander<'a> {
    pub fn new(observer: &'a mut dyn Observer) -> Expander<'a> {
        let (patterns, who, charges, transactions) = Default::default();
        Expander { observer, bus_divider: 1, patterns, who, cycle: 0, charges, transactions }
    }

    fn run(&mut self, pattern: u32) {
        let Some(pattern) = self.patterns.get(&pattern) else { return };
        let first_pc = pattern.pc;
        let pc_of = |index: u8| first_pc.wrapping_add(4 * u64::from(index));
        let mut charges = std::mem::take(&mut self.charges);
        charges.extend(&pattern.charges);
        // Events come straight after their instruction's issue cycle, and so fall in the cycle just passed.
        charges.sort_by_key(|charge| match charge.cost {
            Cost::Cycles(cause) => (charge.index, cause, false),
            Cost::Event(_) => (charge.index, Cause::Issue, true),
        });
        for Charge { index, cost, amount } in charges.drain(..) {
            match cost {
                Cost::Event(event) => self.event(self.cycle.saturating_sub(1), pc_of(index), event, amount.into()),
                Cost::Cycles(cause) => self.pass(Some(pc_of(index)), cause, amount.into()),
            }
        }
        self.charges = charges;
        for (index, transaction) in self.transactions.drain(..) {
            self.observer.bus(&BusTransaction { pc: pc_of(index), ..transaction });
        }
    }

    fn event(&mut self, cycle: u64, pc: u64, event: Event, count: u64) {
        let Who { core, el, pid, .. } = self.who;
        if count > 0 {
            self.observer.event(&EventRecord { core, el, pid, cycle, pc, event: event.name(), count });
        }
    }

    fn pass(&mut self, pc: Option<u64>, cause: Cause, cycles: u64) {
        let (start, end) = (self.cycle, self.cycle + cycles);
        self.observer.stall(&Stall { core: self.who.core, start_cycle: start, cycles, pc, cause: cause.name() });
        if let Some(pc) = pc {
            cause.events().iter().chain([&Event::CPU_CYCLES]).for_each(|&event| self.event(start, pc, event, cycles));
            self.event(start, pc, Event::BUS_CYCLES, end.div_ceil(self.bus_divider) - start.div_ceil(self.bus_divider));
        }
        self.cycle = end;
    }
}

impl Listener for Expander<'_> {
    fn started(&mut self, board: &Board) {
        self.bus_divider = board.timing.bus.divider.into();
    }

    fn records(&mut self, records: &[Record]) {
        for record in records {
            match *record {
                Record::Context { who, cycle } => (self.who, self.cycle) = (who, cycle),
                Record::Pattern(id, ref pattern) => drop(self.patterns.insert(id, Pattern::clone(pattern))),
                Record::ForgetPatterns => self.patterns.clear(),
                Record::Charge(charge) => self.charges.push(charge),
                Record::Bus { index, kind, bytes, cycles, start_cycle, address } => {
                    let (core, kind, end_cycle) = (self.who.core, kind.name(), start_cycle + u64::from(cycles));
                    self.transactions
                        .push((index, BusTransaction { core, start_cycle, end_cycle, kind, address, bytes, pc: 0 }));
                }
                Record::Pass { pattern, .. } => self.run(pattern),
                Record::Idle { cause, cycles } => self.pass(None, cause, cycles),
                _ => {}
            }
        }
    }
}
