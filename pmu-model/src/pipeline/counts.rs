//! The costs that the pipeline charges, side by side, so that a whole pattern is added in one or two of the host's steps.

use crate::{Cause, Charge, CostId, Cycles, Event, Totals};
use wide::{u8x16, u16x8};

const LANES: usize = 32;

const CAUSES: &[Cause] = {
    use Cause::*;
    &[Fetch, AddressDependency, SimdDependency, LoadUse, Dependency, Issue, MultiCycle, Mispredict, Flush]
};

#[rustfmt::skip]
const EVENTS: &[Event] = {
    use Event::*;
    &[
        INST_RETIRED, DUAL_ISSUE, L1I_CACHE, PREFETCH_LINEFILL_DROP, LD_RETIRED, ST_RETIRED, UNALIGNED_LDST_RETIRED,
        MEM_ACCESS, L1D_CACHE, PC_WRITE_RETIRED, BR_IMMED_RETIRED, BR_INDIRECT_SPEC, BR_COND, BR_RETURN_RETIRED, EXC_RETURN,
        BR_PRED, BR_MIS_PRED, BR_COND_MISPRED, BR_INDIRECT_MISPRED, BR_INDIRECT_MISPRED_ADDR,
    ]
};

const USED_LANES: usize = CAUSES.len() + EVENTS.len();

const COSTS: [CostId; USED_LANES] = {
    let (mut costs, mut lane) = ([CostId(0); USED_LANES], 0);
    while lane < USED_LANES {
        costs[lane] = match lane.checked_sub(CAUSES.len()) {
            None => CostId::of_cause(CAUSES[lane]),
            Some(event) => CostId::of_event(EVENTS[event]),
        };
        lane += 1;
    }
    costs
};

/// Any other cost has a lane that does not exist.
const LANE_OF: [u8; CostId::COUNT] = {
    assert!(USED_LANES <= LANES);
    let (mut lanes, mut lane) = ([u8::MAX; CostId::COUNT], 0);
    while lane < USED_LANES {
        lanes[COSTS[lane].0 as usize] = lane as u8;
        lane += 1;
    }
    lanes
};

/// Running counts, which wrap. What some cycles counted is one snapshot [since](PipelineCounts::since) another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C, align(64))]
pub struct PipelineCounts([u16; LANES]);

/// Those of one pattern, if they are small enough.
pub(crate) type SmallCounts = [u8; LANES];

/// A sum of many differences.
#[derive(Clone, Default)]
pub struct PipelineSums([u32; LANES]);

impl PipelineCounts {
    /// Two snapshots may be this far apart, and a leg more: no lane gains over two in a cycle.
    pub const REACH: Cycles = Cycles(16_384);

    pub fn of(charges: &[Charge]) -> PipelineCounts {
        let mut counts = PipelineCounts::default();
        charges.iter().for_each(|charge| counts.0[usize::from(LANE_OF[usize::from(charge.id.0)])] += charge.amount);
        counts
    }

    pub fn costs() -> &'static [CostId] {
        &COSTS
    }

    #[inline(always)]
    pub fn add(&mut self, more: &PipelineCounts) {
        self.0 = std::array::from_fn(|lane| self.0[lane].wrapping_add(more.0[lane]));
    }

    #[inline(always)]
    pub(crate) fn add_small(&mut self, more: &SmallCounts) {
        for (counts, &more) in self.0.as_chunks_mut::<16>().0.iter_mut().zip(more.as_chunks::<16>().0) {
            let more = u8x16::from_array(more);
            let halves = [u16x8::from_u8x16_low(more), u16x8::from_u8x16_high(more)];
            for (counts, more) in counts.as_chunks_mut::<8>().0.iter_mut().zip(halves) {
                *counts = (u16x8::from_array(*counts) + more).to_array();
            }
        }
    }

    pub(crate) fn small(&self) -> Option<SmallCounts> {
        self.0.iter().all(|&count| count <= u8::MAX.into()).then(|| self.0.map(|count| count as u8))
    }

    #[inline(always)]
    pub fn since(&self, earlier: &PipelineCounts) -> PipelineCounts {
        PipelineCounts(std::array::from_fn(|lane| self.0[lane].wrapping_sub(earlier.0[lane])))
    }

    #[inline(always)]
    pub fn instructions(&self) -> u16 {
        self.0[CAUSES.len()]
    }

    #[inline]
    pub fn add_to(&self, totals: &mut Totals) {
        COSTS.iter().zip(self.0).for_each(|(&id, count)| totals.add(id, count.into()));
    }
}

impl PipelineSums {
    /// It holds what so many cycles count.
    pub const REACH: Cycles = Cycles(1 << 30);

    #[inline(always)]
    pub fn add(&mut self, counts: &PipelineCounts) {
        self.0 = std::array::from_fn(|lane| self.0[lane].wrapping_add(counts.0[lane].into()));
    }

    #[inline]
    pub fn add_to(&self, totals: &mut Totals) {
        COSTS.iter().zip(self.0).for_each(|(&id, count)| totals.add(id, count.into()));
    }
}
