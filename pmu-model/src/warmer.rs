//! Puts untimed passes through the predictors, caches and TLBs, and counts nothing.
//!
//! What those hold depends on time only through write streaming. So the memory system mostly sees a rough clock: a cycle
//! for each instruction, plus the stalls that it has itself caused. The pipeline runs only while
//! lines are written in bulk or prefetched by hints.

use crate::core::CoreTiming;
use crate::cycle::Lead;
use crate::demands::{Demand, for_each_demand};
use crate::ledger::Ledger;
use crate::memo::Memo;
use crate::memory::{CoreMemory, LINE_BYTES, MemorySystem, Side};
use crate::pipeline::{self, PipelineState};
use crate::{Cycles, Records, Totals};
use pmusim_isa::{AccessKind, Retired};
use serde::{Deserialize, Serialize};

/// The pipeline runs for so many instructions after it was last seen to matter.
const PIPELINED_INSTRUCTIONS: u64 = 256;

/// What lends a core's untimed passes the rest of the model.
pub(crate) struct Warmer<'a> {
    pub number: usize,
    pub core: &'a mut CoreTiming,
    pub memory: &'a mut MemorySystem,
    pub memo: &'a mut Memo,
    pub discarded: &'a mut Totals,
}

/// What a core's untimed passes have left, since it was last timed.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Warming {
    pub has_begun: bool,
    /// How far the memory system's clock is ahead of the core's.
    pub lead: Lead,
    /// The next instruction follows the last, and needs no fetch unless it starts a line.
    pub continues: bool,
    /// The core's count of instructions up to which the pipeline is wanted.
    pipelined_until: u64,
    /// It changes only at a taken branch, so that it does not matter where blocks are cut.
    is_pipelined: bool,
}

impl Warmer<'_> {
    #[inline(always)]
    pub fn warm(mut self, retired: &Retired) {
        self.memory.cores[self.number].enter(retired.space);
        let Warming { continues, is_pipelined, .. } = self.core.warming;
        if is_pipelined {
            self.rehearse(retired);
        } else {
            self.core.predictor.train(retired);
            for_each_demand(
                retired,
                !continues,
                #[inline(always)]
                |demand, index| {
                    if !is_filtered(&self.memory.cores[self.number], retired, demand, index) {
                        self.meet(retired, demand, index);
                    }
                },
            );
        }
        let CoreTiming { warming, cursor, .. } = self.core;
        warming.has_begun = true;
        warming.continues = !retired.taken && !pipeline::flushes(retired.descriptor(retired.last()).class);
        if retired.taken {
            let CoreMemory { instructions: before, control, .. } = self.memory.cores[self.number];
            warming.is_pipelined = before + u64::from(retired.count) < warming.pipelined_until;
            if warming.is_pipelined && !is_pipelined {
                self.memo.set_state(cursor, PipelineState::new(control));
            }
        }
    }

    #[inline(never)]
    fn meet(&mut self, retired: &Retired, demand: Demand, index: u8) {
        let (time, records) =
            (self.core.warming.lead.added_to(self.core.cycle + Cycles(index.into())), &mut Records::default());
        let mut port = self.memory.port(self.number, Ledger::new(self.discarded, records), retired);
        port.ledger.blame(index, None);
        let stall = match demand {
            Demand::Fetch => port.fetch(retired.pc_at(index), retired.location_at(index), time, Cycles::ZERO),
            Demand::Access => port.access(&retired.accesses_of(index), time),
        };
        self.gain(stall.0 as i64);
    }

    #[inline(never)]
    fn rehearse(&mut self, retired: &Retired) {
        let start = self.core.warming.lead.added_to(self.core.cycle);
        let own_cycle = std::mem::replace(&mut self.core.cycle, start);
        self.memo.rehearse(self.number, self.core, self.memory, retired, self.discarded);
        let elapsed = std::mem::replace(&mut self.core.cycle, own_cycle) - start;
        self.gain(elapsed.0 as i64 - i64::from(retired.count));
    }

    /// The memory system has been at work, and its clock has gained so many `cycles` on the core's.
    fn gain(&mut self, cycles: i64) {
        let last = self.memory.cores[self.number].last_time_bound;
        self.core.warming.lead.0 += cycles;
        self.core.warming.pipelined_until = last.map_or(0, |last| last + PIPELINED_INSTRUCTIONS);
    }
}

/// Whether the demand would hit, and change nothing.
#[inline(always)]
fn is_filtered(CoreMemory { filters, .. }: &CoreMemory, retired: &Retired, demand: Demand, index: u8) -> bool {
    match (demand, &retired.descriptor(index).access) {
        (Demand::Access, Some(access)) => {
            let ((address, location), is_store) = (retired.start_of_access(index), access.kind == AccessKind::Store);
            (is_store | (access.kind == AccessKind::Load))
                & !(access.exclusive | access.ordered)
                & (u64::from(access.bytes) <= address.room_in(LINE_BYTES))
                & filters[Side::Data].passes(address, location, is_store)
        }
        _ => filters[Side::Instruction].passes(retired.pc_at(index), retired.location_at(index), false),
    }
}
