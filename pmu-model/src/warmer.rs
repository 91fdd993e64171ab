//! Puts untimed passes through the predictors, caches and TLBs, and counts nothing.
//!
//! What those hold depends on time only through write streaming. So the memory system mostly sees a rough clock: a cycle
//! for each instruction, plus the stalls that it has itself caused. The pipeline runs only while whole lines are written.

use crate::core::CoreTiming;
use crate::demands::{Demand, for_each_demand};
use crate::ledger::Ledger;
use crate::memo::{MAX_CORES, Memo, Rehearsal};
use crate::memory::{CoreMemory, LINE_BYTES, MemorySystem, Side};
use crate::pipeline::{self, PipelineState};
use crate::{Cycle, Cycles, Records, Totals};
use pmusim_isa::{AccessKind, Retired};
use serde::{Deserialize, Serialize};

/// The pipeline runs for so many instructions after it was last seen to matter.
const PIPELINED_INSTRUCTIONS: u64 = 256;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Warmer {
    cores: [WarmedCore; MAX_CORES],
    /// The memory system's times are no longer those of the cores' clocks.
    has_skipped: bool,
    #[serde(skip)]
    discarded: Totals,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct WarmedCore {
    /// How far the memory system's clock is ahead of the core's.
    lead: i64,
    /// The next instruction follows the last, and needs no fetch unless it starts a line.
    continues: bool,
    /// The core's count of instructions up to which the pipeline is wanted.
    pipelined_until: u64,
    /// It changes only at a taken branch, so that it does not matter where blocks are cut.
    is_pipelined: bool,
}

impl Warmer {
    #[inline(always)]
    pub fn warm(
        &mut self,
        number: usize,
        core: &mut CoreTiming,
        memory: &mut MemorySystem,
        memo: &mut Memo,
        retired: &Retired,
    ) {
        memory.cores[number].enter(retired.space);
        self.has_skipped = true;
        let WarmedCore { continues, is_pipelined, .. } = self.cores[number % MAX_CORES];
        if is_pipelined {
            self.rehearse(number, core, memory, memo, retired);
        } else {
            core.predictor.train(retired);
            for_each_demand(
                retired,
                !continues,
                #[inline(always)]
                |demand, index| {
                    if !is_filtered(memory, number, retired, demand, index) {
                        self.meet(number, core.cycle, memory, retired, (demand, index));
                    }
                },
            );
        }
        let own = &mut self.cores[number % MAX_CORES];
        own.continues = !retired.taken && !pipeline::flushes(retired.descriptor(retired.last()).class);
        if retired.taken {
            let CoreMemory { retired: before, control, .. } = memory.cores[number];
            own.is_pipelined = before + u64::from(retired.count) < own.pipelined_until;
            if own.is_pipelined && !is_pipelined {
                memo.set_state(number, PipelineState::new(control));
            }
        }
    }

    #[inline(never)]
    fn meet(
        &mut self,
        number: usize,
        start: Cycle,
        memory: &mut MemorySystem,
        retired: &Retired,
        (demand, index): (Demand, u8),
    ) {
        let (own, records) = (&mut self.cores[number], &mut Records::default());
        let time = own.time(start + Cycles(index.into()));
        let mut port = memory.port(number, Ledger::new(&mut self.discarded, records), retired);
        port.ledger.blame(index, None);
        let stall = match demand {
            Demand::Fetch => port.fetch(retired.pc_at(index), retired.location_at(index), time, Cycles::ZERO),
            Demand::Access => port.access(&retired.accesses_of(index), time),
        };
        own.lead += stall.0 as i64;
        own.pipelined_until = memory.cores[number].last_bulk_store().map_or(0, |last| last + PIPELINED_INSTRUCTIONS);
    }

    #[inline(never)]
    fn rehearse(
        &mut self,
        number: usize,
        core: &mut CoreTiming,
        memory: &mut MemorySystem,
        memo: &mut Memo,
        retired: &Retired,
    ) {
        let own = &mut self.cores[number];
        let start = own.time(core.cycle);
        let rehearsal = Rehearsal { start, predictor: &mut core.predictor, discarded: &mut self.discarded };
        own.lead += (memo.rehearse(number, rehearsal, memory, retired) - start).0 as i64 - i64::from(retired.count);
        own.pipelined_until = memory.cores[number].last_bulk_store().map_or(0, |last| last + PIPELINED_INSTRUCTIONS);
    }

    /// The core's next instruction does not follow its last.
    pub fn divert(&mut self, core: usize) {
        self.cores[core].continues = false;
    }

    /// Puts the memory system back on the cores' clocks, and says whether any pass had been skipped.
    pub fn finish(&mut self, memory: &mut MemorySystem) -> bool {
        let has_skipped = std::mem::take(&mut self.has_skipped);
        if has_skipped {
            let cores = std::mem::take(&mut self.cores);
            memory.retime(|core, Cycle(time)| Cycle(time.saturating_add_signed(-cores[core].lead)));
        }
        has_skipped
    }
}

impl WarmedCore {
    fn time(&self, Cycle(cycle): Cycle) -> Cycle {
        Cycle(cycle.saturating_add_signed(self.lead))
    }
}

/// Whether the demand would hit, and change nothing.
#[inline(always)]
fn is_filtered(memory: &MemorySystem, core: usize, retired: &Retired, demand: Demand, index: u8) -> bool {
    let filters = &memory.cores[core].filters;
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
