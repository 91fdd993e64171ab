//! Books what does not repeat: each amount goes to the core's totals and, if wanted, to the instruction's extras.

use crate::record::{BusKind, Extras, Transaction};
use crate::{Cause, Cycle, Cycles, Event, Totals};
use std::ops::Range;

const BUS_BEAT_BYTES: u64 = 16;

pub(crate) struct Ledger<'a> {
    totals: &'a mut Totals,
    extras: Option<&'a mut Extras>,
}

impl<'a> Ledger<'a> {
    #[inline]
    pub fn new(totals: &'a mut Totals, extras: Option<&'a mut Extras>) -> Ledger<'a> {
        Ledger { totals, extras }
    }

    #[inline(always)]
    pub fn count(&mut self, event: Event) {
        self.count_many(event, 1);
    }

    #[inline(always)]
    fn count_many(&mut self, event: Event, amount: u64) {
        self.totals.add(event, amount);
        if let Some(extras) = &mut self.extras {
            extras.count(event, amount);
        }
    }

    #[inline(always)]
    pub fn stall(&mut self, cause: Cause, cycles: Cycles) {
        if cycles > Cycles::ZERO {
            self.totals.add(cause, cycles.0);
            if let Some(extras) = &mut self.extras {
                extras.stall(cause, cycles);
            }
        }
    }

    pub fn transaction(&mut self, kind: BusKind, address: u64, bytes: u8, time: Range<Cycle>) {
        let beats = (address % BUS_BEAT_BYTES + u64::from(bytes)).div_ceil(BUS_BEAT_BYTES);
        let direction = if kind.is_write() { Event::BUS_ACCESS_WR } else { Event::BUS_ACCESS_RD };
        self.count_many(Event::BUS_ACCESS, beats);
        self.count_many(direction, beats);
        self.count(Event::EXT_MEM_REQ);
        if let Some(extras) = &mut self.extras {
            let cycles = u32::try_from((time.end - time.start).0).unwrap_or(u32::MAX);
            extras.transactions.push(Transaction { kind, bytes, cycles, start_cycle: time.start, address });
        }
    }
}
