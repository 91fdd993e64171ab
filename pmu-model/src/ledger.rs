//! Books what does not repeat: each amount goes to the core's totals and, if wanted, to the records.

use crate::record::{BusKind, Charge, Cost, Record};
use crate::{Cause, Cycle, Cycles, Event, Records, Totals};
use pmusim_isa::VirtualAddress;
use std::ops::Range;

const BUS_BEAT_BYTES: u64 = 16;

pub(crate) struct Ledger<'a> {
    totals: &'a mut Totals,
    records: &'a mut Records,
    index: u8,
    /// The data address that explains the charges, until it has been sent.
    address: Option<VirtualAddress>,
}

impl<'a> Ledger<'a> {
    pub fn new(totals: &'a mut Totals, records: &'a mut Records) -> Ledger<'a> {
        Ledger { totals, records, index: 0, address: None }
    }

    /// Names the instruction that later charges fall on.
    pub fn blame(&mut self, index: u8, address: Option<VirtualAddress>) {
        (self.index, self.address) = (index, address);
    }

    #[inline]
    pub fn blamed(&self) -> u8 {
        self.index
    }

    #[inline(always)]
    pub fn count(&mut self, event: Event) {
        self.charge(Cost::Event(event), 1);
    }

    #[inline(always)]
    pub fn stall(&mut self, cause: Cause, Cycles(cycles): Cycles) {
        self.charge(Cost::Cycles(cause), cycles);
    }

    #[inline(always)]
    pub fn charge(&mut self, cost: Cost, amount: u64) {
        self.totals.add(cost, amount);
        if self.records.enabled && amount > 0 {
            self.record(cost, amount);
        }
    }

    #[inline]
    fn record(&mut self, cost: Cost, mut amount: u64) {
        let index = self.index;
        if let Some(address) = self.address.take() {
            self.records.buffer.push(Record::DataAddress { index, address });
        }
        while amount > u32::MAX.into() {
            std::hint::cold_path();
            self.records.buffer.push(Record::Charge(Charge { index, cost, amount: u32::MAX }));
            amount -= u64::from(u32::MAX);
        }
        self.records.buffer.push(Record::Charge(Charge { index, cost, amount: amount as u32 }));
    }

    pub fn transaction(&mut self, kind: BusKind, address: u64, bytes: u8, time: Range<Cycle>) {
        let beats = (address % BUS_BEAT_BYTES + u64::from(bytes)).div_ceil(BUS_BEAT_BYTES);
        let direction = if kind.is_write() { Event::BUS_ACCESS_WR } else { Event::BUS_ACCESS_RD };
        self.charge(Cost::Event(Event::BUS_ACCESS), beats);
        self.charge(Cost::Event(direction), beats);
        self.count(Event::EXT_MEM_REQ);
        if self.records.enabled {
            let cycles = u32::try_from((time.end - time.start).0).unwrap_or(u32::MAX);
            self.records.push(Record::Bus { index: self.index, kind, bytes, cycles, start_cycle: time.start, address });
        }
    }
}
