//! What an instruction is charged once, by the memory system or an exception. The costs that most misses have lie side by
//! side, so that adding them up takes no loop.

use crate::record::Transaction;
use crate::{Cause, CostId, Cycles, Event, Totals};
use pmusim_isa::VirtualAddress;
use wide::{u8x16, u16x8, u32x8};

const LANES: usize = 16;
const LANES_PER_WORD: u8 = 8;

/// Those that count cycles are in the first word.
#[rustfmt::skip]
const COSTS: [CostId; LANES] = {
    use {Cause::*, Event::*};
    const fn cause(cause: Cause) -> CostId { CostId::of_cause(cause) }
    const fn event(event: Event) -> CostId { CostId::of_event(event) }
    [
        cause(InstructionTlb), cause(InstructionCache), cause(LoadTlb), cause(LoadL2), cause(LoadDram), cause(StoreTlb),
        cause(StoreBuffer), event(BUS_CYCLES),
        event(L1D_CACHE_REFILL), event(L1D_CACHE_WB), event(PREFETCH_LINEFILL), event(L1I_CACHE_REFILL), event(L2D_CACHE),
        event(L2D_CACHE_REFILL), event(L1D_MICRO_TLB_MISS), event(L1I_MICRO_TLB_MISS),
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

/// A byte for each lane.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct CommonCounts(pub(crate) [u64; 2]);

/// A sum of up to [`CommonSums::REACH`] [`CommonCounts`], or so many more once it is known not to be large.
#[derive(Clone, Default)]
#[repr(align(64))]
pub struct CommonSums([u32; LANES]);

impl CommonCounts {
    /// Returns whether the cost has a lane with room.
    #[inline(always)]
    pub fn try_add(&mut self, id: CostId, amount: u64) -> bool {
        let lane = LANE_OF[usize::from(id.0)];
        let Some(word) = self.0.get_mut(usize::from(lane / LANES_PER_WORD)) else { return false };
        let shift = u32::from(lane % LANES_PER_WORD) * u8::BITS;
        let fits = amount <= u64::from(!(*word >> shift) as u8);
        if fits {
            *word += amount << shift;
        }
        fits
    }

    #[inline(always)]
    fn lanes(self) -> [u8; LANES] {
        (u128::from(self.0[0]) | u128::from(self.0[1]) << u64::BITS).to_le_bytes()
    }

    /// None is zero.
    pub fn charges(self) -> impl Iterator<Item = (CostId, u64)> {
        COSTS.into_iter().zip(self.lanes().map(u64::from)).filter(|&(_, amount)| amount > 0)
    }
}

impl CommonSums {
    pub const REACH: u32 = u32::MAX / 2 / u8::MAX as u32;

    #[inline(always)]
    pub fn add(&mut self, counts: CommonCounts) {
        let lanes = u8x16::from_array(counts.lanes());
        let halves = [u16x8::from_u8x16_low(lanes), u16x8::from_u8x16_high(lanes)];
        for (sums, half) in self.0.as_chunks_mut::<8>().0.iter_mut().zip(halves) {
            *sums = (u32x8::from_array(*sums) + u32x8::from(half)).to_array();
        }
    }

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
    /// The charges that fit there, and the others.
    pub common: CommonCounts,
    pub rare: Vec<(CostId, u64)>,
    /// The sum of the charges that are cycles.
    pub cycles: Cycles,
    pub transactions: Vec<Transaction>,
    /// The access that explains them.
    pub data: Option<DataUse>,
}

impl Extras {
    pub const NONE: &Extras = &Extras {
        common: CommonCounts([0; 2]),
        rare: Vec::new(),
        cycles: Cycles::ZERO,
        transactions: Vec::new(),
        data: None,
    };

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.common.0[0] | self.common.0[1] | self.rare.len() as u64 == 0
    }

    #[inline(always)]
    pub fn is_common(&self) -> bool {
        self.rare.len() | self.transactions.len() == 0
    }

    /// The memory system does not raise a common event so often for one instruction as to fill its lane.
    #[inline(always)]
    pub(crate) fn count_one(&mut self, event: Event) {
        match LANE_OF[usize::from(CostId::from(event).0)].checked_sub(LANES_PER_WORD) {
            Some(lane @ ..LANES_PER_WORD) => {
                debug_assert!({ self.common }.try_add(event.into(), 1));
                self.common.0[1] += 1 << (u32::from(lane) * u8::BITS);
            }
            _ => self.count(event, 1),
        }
    }

    #[inline(always)]
    pub fn count(&mut self, event: Event, amount: u64) {
        self.charge(event.into(), amount);
    }

    #[inline(always)]
    pub fn stall(&mut self, cause: Cause, cycles: Cycles) {
        self.cycles += cycles;
        self.charge(cause.into(), cycles.0);
    }

    #[inline(always)]
    fn charge(&mut self, id: CostId, amount: u64) {
        if !self.common.try_add(id, amount) {
            self.charge_rarely(id, amount);
        }
    }

    #[inline(never)]
    fn charge_rarely(&mut self, id: CostId, amount: u64) {
        match self.rare.iter_mut().find(|(known, _)| *known == id) {
            Some((_, sum)) => *sum += amount,
            None if amount > 0 => self.rare.push((id, amount)),
            None => {}
        }
    }

    /// None is zero.
    pub fn charges(&self) -> impl Iterator<Item = (CostId, u64)> {
        self.common.charges().chain(self.rare.iter().copied())
    }

    /// Takes over those of an instruction's fetch, or of no access.
    pub(crate) fn absorb(&mut self, other: &mut Extras) {
        if self.is_empty() {
            std::mem::swap(self, other);
        } else {
            other.charges().for_each(|(id, amount)| self.charge(id, amount));
            self.cycles += other.cycles;
            self.transactions.append(&mut other.transactions);
        }
        self.data = None;
        other.clear();
    }

    /// It leaves `data` as it is.
    #[inline(always)]
    pub(crate) fn clear(&mut self) {
        (self.common, self.cycles) = Default::default();
        self.rare.clear();
        self.transactions.clear();
    }
}
