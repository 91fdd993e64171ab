//! What an instruction is charged once, by the memory system or an exception. The costs that most misses have lie side by
//! side, so that adding them up takes no loop.

use crate::record::Transaction;
use crate::{Cause, CostId, Cycles, Event, Totals};
use pmusim_isa::VirtualAddress;

const LANES: usize = 16;

#[rustfmt::skip]
const COSTS: [CostId; LANES] = {
    use {Cause::*, Event::*};
    const fn cause(cause: Cause) -> CostId { CostId::of_cause(cause) }
    const fn event(event: Event) -> CostId { CostId::of_event(event) }
    [
        cause(InstructionTlb), cause(InstructionCache), cause(LoadTlb), cause(LoadL2), cause(LoadDram), cause(StoreTlb),
        cause(StoreBuffer), event(L1D_CACHE_REFILL), event(L1D_CACHE_WB), event(PREFETCH_LINEFILL), event(L1I_CACHE_REFILL),
        event(L2D_CACHE), event(L2D_CACHE_REFILL), event(L1D_MICRO_TLB_MISS), event(L1I_MICRO_TLB_MISS), event(BUS_CYCLES),
    ]
};

/// Any other cost has a lane that does not exist.
const LANE_OF: [u8; 256] = {
    let (mut lanes, mut lane) = ([u8::MAX; 256], 0);
    while lane < LANES {
        lanes[COSTS[lane].0 as usize] = lane as u8;
        lane += 1;
    }
    lanes
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CommonCounts([u16; LANES]);

/// A sum of many [`CommonCounts`].
#[derive(Clone, Default)]
#[repr(align(64))]
pub struct CommonSums([u32; LANES]);

impl CommonCounts {
    /// Returns whether the cost has a lane with room.
    #[inline(always)]
    pub fn try_add(&mut self, id: CostId, amount: u64) -> bool {
        let Some(count) = self.0.get_mut(usize::from(LANE_OF[usize::from(id.0)])) else { return false };
        u16::try_from(u64::from(*count) + amount).map(|sum| *count = sum).is_ok()
    }
}

impl CommonSums {
    #[inline(always)]
    pub fn add(&mut self, counts: &CommonCounts) {
        self.0 = std::array::from_fn(|lane| self.0[lane].wrapping_add(counts.0[lane].into()));
    }

    /// It must be emptied before long.
    #[inline(always)]
    pub fn is_large(&self) -> bool {
        self.0.iter().fold(0, |bits, sum| bits | sum) > u32::MAX / 2
    }

    #[inline]
    pub fn charges(&self) -> impl Iterator<Item = (CostId, u64)> + use<> {
        COSTS.into_iter().zip(self.0.into_iter().map(u64::from))
    }

    #[inline]
    pub fn add_to(&self, totals: &mut Totals) {
        COSTS.iter().zip(self.0).for_each(|(&id, sum)| totals.add(id, sum.into()));
    }
}

/// A data access, and the stack pointer that its instruction saw.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DataUse {
    pub address: VirtualAddress,
    pub stack_pointer: u64,
}

/// What one instruction was charged this time alone.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Extras {
    /// The charges that fit there, and the others, of which a cost may come several times.
    pub common: CommonCounts,
    pub rare: Vec<(CostId, u64)>,
    pub is_charged: bool,
    /// The sum of the charges that are cycles.
    pub cycles: Cycles,
    pub transactions: Vec<Transaction>,
    /// The access that explains them.
    pub data: Option<DataUse>,
}

impl Extras {
    pub const NONE: &Extras = &Extras {
        common: CommonCounts([0; LANES]),
        rare: Vec::new(),
        is_charged: false,
        cycles: Cycles::ZERO,
        transactions: Vec::new(),
        data: None,
    };

    #[inline]
    pub fn is_empty(&self) -> bool {
        !self.is_charged
    }

    /// `amount` is not zero.
    #[inline(always)]
    pub fn count(&mut self, event: Event, amount: u64) {
        self.charge(event.into(), amount);
    }

    /// Nor are `cycles`.
    #[inline(always)]
    pub fn stall(&mut self, cause: Cause, cycles: Cycles) {
        self.cycles += cycles;
        self.charge(cause.into(), cycles.0);
    }

    #[inline(always)]
    fn charge(&mut self, id: CostId, amount: u64) {
        self.is_charged = true;
        if !self.common.try_add(id, amount) {
            self.charge_rarely(id, amount);
        }
    }

    #[inline(never)]
    fn charge_rarely(&mut self, id: CostId, amount: u64) {
        self.rare.push((id, amount));
    }

    /// None is zero.
    #[inline]
    pub fn charges(&self) -> impl Iterator<Item = (CostId, u64)> {
        let mut lanes = self.common.0.iter().rfold(0_u32, |lanes, &count| lanes << 1 | u32::from(count != 0));
        let common = std::iter::from_fn(move || {
            let lane = lanes.trailing_zeros() as usize;
            lanes &= lanes.wrapping_sub(1);
            Some((*COSTS.get(lane)?, self.common.0[lane].into()))
        });
        common.chain(self.rare.iter().copied())
    }

    #[inline]
    pub(crate) fn clear(&mut self) {
        if self.is_charged {
            (self.common, self.is_charged, self.cycles) = Default::default();
            self.rare.clear();
            self.transactions.clear();
        }
    }
}
