//! Lays the model's compact records out in time, for a user's own code to watch.

use crate::board::Board;
use crate::run::Listener;
use pmusim_model::layout::steps;
use pmusim_model::record::{Charge, Pattern, PatternId, Record, Who};
use pmusim_model::{BusClock, Cause, Cycle, Cycles, Event};
use rustc_hash::FxHashMap;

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
    announcer: Announcer<'a>,
    patterns: FxHashMap<PatternId, Pattern>,
    /// The parts of the next pass.
    charges: Vec<Charge>,
    transactions: Vec<(u8, BusTransaction)>,
}

/// Tells the observer of one core's cycles in order.
struct Announcer<'a> {
    observer: &'a mut dyn Observer,
    bus_clock: BusClock,
    who: Who,
    cycle: u64,
}

impl<'a> Expander<'a> {
    pub fn new(observer: &'a mut dyn Observer) -> Expander<'a> {
        let announcer = Announcer { observer, bus_clock: BusClock { divider: 1 }, who: Who::default(), cycle: 0 };
        Expander { announcer, patterns: FxHashMap::default(), charges: Vec::new(), transactions: Vec::new() }
    }

    fn pass(&mut self, pattern: PatternId) {
        let Some(pattern) = self.patterns.get(&pattern) else { return };
        let (announcer, charges) = (&mut self.announcer, pattern.charges_with(&self.charges));
        let start = announcer.cycle;
        for step in steps(&charges, pattern.words.len() as u8) {
            let pc = pattern.pc_at(step.index);
            if let Some(cause) = step.cause.filter(|_| step.cycles > 0) {
                announcer.spend(Some(pc.0), cause, step.cycles);
            }
            for (event, count) in step.events.iter().filter_map(|sum| Some((sum.id.event()?, sum.amount))) {
                announcer.event(start.saturating_add_signed(step.at), pc.0, event, count);
            }
        }
        self.charges.clear();
        for (index, transaction) in self.transactions.drain(..) {
            announcer.observer.bus(&BusTransaction { pc: pattern.pc_at(index).0, ..transaction });
        }
    }
}

impl Announcer<'_> {
    fn event(&mut self, cycle: u64, pc: u64, event: Event, count: u64) {
        let Who { core, el, pid, .. } = self.who;
        if count > 0 {
            self.observer.event(&EventRecord { core, el, pid, cycle, pc, event: event.name(), count });
        }
    }

    fn spend(&mut self, pc: Option<u64>, cause: Cause, cycles: u64) {
        let start = self.cycle;
        self.observer.stall(&Stall { core: self.who.core, start_cycle: start, cycles, pc, cause: cause.name() });
        if let Some(pc) = pc {
            cause.implied_events().for_each(|event| self.event(start, pc, event, cycles));
            self.event(start, pc, Event::BUS_CYCLES, self.bus_clock.ticks(Cycle(start), Cycles(cycles)));
        }
        self.cycle += cycles;
    }
}

impl Listener for Expander<'_> {
    fn started(&mut self, board: &Board) {
        self.announcer.bus_clock = BusClock { divider: board.timing.bus.divider.into() };
    }

    fn records(&mut self, records: &[Record]) {
        for record in records {
            match *record {
                Record::Context { who, cycle: Cycle(cycle) } => {
                    (self.announcer.who, self.announcer.cycle) = (who, cycle)
                }
                Record::Pattern(id, ref pattern) => drop(self.patterns.insert(id, Pattern::clone(pattern))),
                Record::ForgetPatterns => self.patterns.clear(),
                Record::Charge(charge) => self.charges.push(charge),
                Record::Bus { index, kind, bytes, cycles, start_cycle: Cycle(start_cycle), address } => {
                    let (core, kind, end_cycle) =
                        (self.announcer.who.core, kind.name(), start_cycle + u64::from(cycles));
                    self.transactions
                        .push((index, BusTransaction { core, start_cycle, end_cycle, kind, address, bytes, pc: 0 }));
                }
                Record::Pass { pattern, .. } => self.pass(pattern),
                Record::Idle { cause, cycles } => self.announcer.spend(None, cause, cycles.0),
                _ => {}
            }
        }
    }
}
