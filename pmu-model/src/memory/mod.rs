//! The memory system, in absolute time. Accesses arrive in each core's program order, and jump straight to the
//! cycle at which they are answered. A line changes place at once; only its data is late.

mod calendar;
mod coherence;
mod contention;
mod data;
mod dram;
mod fetch;
mod filter;
mod l1;
mod l2;
mod loads;
mod maintenance;
mod prefetcher;
mod stores;
#[cfg(test)]
pub(crate) mod tests;
mod tlb;
mod translation;

pub(crate) use data::Extent;

use crate::control::Control;
use crate::ledger::Ledger;
use crate::{Cause, Config};
use calendar::{Buffers, Calendar};
use filter::Filter;
use l1::Level1;
use pmusim_isa::{AddressSpace, Location, Walk};
use serde::{Deserialize, Serialize};

pub(crate) const LINE_BYTES: u64 = 64;
pub(crate) const PAGE_BYTES: u64 = 4096;
const L1I_WAYS: usize = 2;
const L1D_WAYS: usize = 4;
/// The load-to-use time of a hit, which the pipeline accounts for.
const L1_CYCLES: u64 = 3;
const FILL_BUFFERS: usize = 8;
/// The writes that may be on the bus.
const BUS_WRITES: usize = 16;
/// How many of the latest prefetches into L2 are checked for still being on their way.
const L2_ARRIVALS: usize = 16;

#[derive(Clone, Copy)]
pub(crate) enum Side {
    Instruction,
    Data,
}

/// The first way that matches. It looks at them all, because the host cannot predict where a search would end.
#[inline(always)]
fn way_where(ways: &[u64], matches: impl Fn(u64) -> bool) -> Option<usize> {
    let found = ways.iter().rfold(0_u32, |found, &held| found << 1 | u32::from(matches(held)));
    (found != 0).then(|| found.trailing_zeros() as usize)
}

/// The part of an access that lies in one line.
#[derive(Clone, Copy)]
struct Piece {
    location: Location,
    bytes: u8,
}

/// What each core has to itself.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Private {
    pub control: Control,
    pub last_store: Extent,
    /// By [`Side`].
    #[serde(skip)]
    pub filters: [Filter; 2],
    mmu: translation::Mmu,
    l1i: Level1<(), L1I_WAYS>,
    next_line: Option<fetch::NextLine>,
    l1d: Level1<coherence::Line, L1D_WAYS>,
    non_temporal_line: u64,
    fill_buffers: Buffers,
    pace: coherence::Pace,
    prefetcher: prefetcher::Prefetcher,
    prefetches: Buffers,
    stores: stores::StoreBuffer,
    bus_writes: Buffers,
    stalls: data::RecentStalls,
}

impl Private {
    fn new(config: &Config, core: u64) -> Private {
        let seed = |side: Side| config.seed.wrapping_mul(8).wrapping_add(2 * core + side as u64);
        Private {
            control: Control(config.cpuactlr),
            last_store: Extent::default(),
            filters: Default::default(),
            mmu: Default::default(),
            l1i: Level1::new(config.l1i.size, seed(Side::Instruction)),
            next_line: None,
            l1d: Level1::new(config.l1d.size, seed(Side::Data)),
            non_temporal_line: 0,
            fill_buffers: Buffers::new(FILL_BUFFERS),
            pace: Default::default(),
            prefetcher: Default::default(),
            prefetches: Buffers::new(prefetcher::GREATEST_DEPTH),
            stores: Default::default(),
            bus_writes: Buffers::new(BUS_WRITES),
            stalls: Default::default(),
        }
    }

    /// The micro-TLBs have no tags, so they are emptied whenever the address space changes.
    #[inline]
    pub fn enter(&mut self, space: AddressSpace) {
        if space != self.mmu.space {
            self.mmu.space = space;
            self.empty_micro_tlbs();
        }
    }

    fn forget_times(&mut self) {
        self.l1d.states().for_each(|line| line.ready = 0);
        self.next_line.iter_mut().for_each(|next| next.ready = 0);
        [&mut self.fill_buffers, &mut self.prefetches, &mut self.bus_writes].into_iter().for_each(Buffers::free_all);
        (self.pace, self.stalls, self.mmu.walker_free) = Default::default();
        self.stores.forget_times();
    }

    #[cold]
    fn empty_micro_tlbs(&mut self) {
        self.mmu.micro = Default::default();
        self.filters.iter_mut().for_each(Filter::forget_pages);
    }
}

#[derive(Clone, Serialize, Deserialize)]
struct Shared {
    l2: l2::Level2,
    /// What a hit in L2 adds to one in L1.
    l2_cycles: u64,
    l2_rams: Calendar,
    /// Lines, each with the time at which its data reaches L2.
    l2_arrivals: [(u64, u64); L2_ARRIVALS],
    dram: dram::Dram,
    contention: contention::Contention,
}

impl Shared {
    fn expect_in_l2(&mut self, line: u64, ready: u64) {
        self.l2_arrivals[line as usize % L2_ARRIVALS] = (line, ready);
    }

    /// When a hit in L2 that is `answered` then has its data, and what it waits for.
    fn arrival_in_l2(&self, line: u64, answered: u64) -> (u64, Cause) {
        match self.l2_arrivals[line as usize % L2_ARRIVALS] {
            (expected, ready) if expected == line && ready > answered => (ready, Cause::LoadDram),
            _ => (answered, Cause::LoadL2),
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Memory {
    pub cores: Vec<Private>,
    shared: Shared,
}

impl Memory {
    pub fn new(config: &Config, cores: usize, clock_hz: u64) -> Memory {
        let shared = Shared {
            l2: l2::Level2::new(config.l2.size),
            l2_cycles: u64::from(config.l2.latency) - L1_CYCLES,
            l2_rams: Calendar::default(),
            l2_arrivals: Default::default(),
            dram: dram::Dram::new(config, clock_hz),
            contention: Default::default(),
        };
        Memory { cores: (0..cores as u64).map(|core| Private::new(config, core)).collect(), shared }
    }

    /// Lets everything that is under way finish at once, and keeps what the caches and TLBs hold.
    pub fn forget_times(&mut self) {
        self.cores.iter_mut().for_each(Private::forget_times);
        let shared = &mut self.shared;
        (shared.l2_rams, shared.l2_arrivals, shared.contention) = Default::default();
        shared.dram.forget_times();
    }

    /// Whether cores have lately fought over a line, so that the order of their accesses matters.
    #[inline]
    pub fn is_contended(&self, time: u64) -> bool {
        self.shared.contention.lasts_at(time)
    }

    #[inline]
    pub fn port<'a>(&'a mut self, core: usize, ledger: Ledger<'a>, walk: &'a dyn Fn(u64) -> Walk) -> Port<'a> {
        let (before, rest) = self.cores.split_at_mut(core);
        let (own, after) = rest.split_first_mut().expect("the core exists");
        Port { own, others: [before, after], shared: &mut self.shared, ledger, walk }
    }
}

/// The memory system as one core sees it.
pub(crate) struct Port<'a> {
    pub own: &'a mut Private,
    others: [&'a mut [Private]; 2],
    shared: &'a mut Shared,
    pub ledger: Ledger<'a>,
    walk: &'a dyn Fn(u64) -> Walk,
}
