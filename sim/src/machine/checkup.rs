//! The doctor's findings that do not come from the PMU's registers.

use super::Machine;
use crate::doctor::{Doctor, Site, Symptom};
use pmusim_db::Finding;
use pmusim_model::Event;
use serde::{Deserialize, Serialize};

/// SCTLR's M, C and I.
const CACHE_BITS: [u64; 3] = [1, 1 << 2, 1 << 12];
const ALL_ON: [bool; 3] = [true; 3];

/// A secondary core that stores less than this is only waiting for work, and needs no caches.
const BUSY_STORES: u64 = 1000;
/// The share of a core's cycles from which having its caches off is a finding.
const COSTLY_PERCENT: u64 = 25;
/// A program with fewer instructions has no use for caches, and start-up code needs this many to build page tables.
const FEW_INSTRUCTIONS: u64 = 1000;
const START_UP_INSTRUCTIONS: u64 = 10_000;

#[derive(Serialize, Deserialize)]
pub struct Checkup {
    pub doctor: Doctor,
    caches: Vec<CacheChart>,
}

impl Checkup {
    pub fn new(cores: usize) -> Checkup {
        Checkup {
            doctor: Doctor::new(cores),
            caches: vec![CacheChart { bits: ALL_ON, ..CacheChart::default() }; cores],
        }
    }
}

/// A core's [`CACHE_BITS`], and when they became so.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
struct CacheChart {
    bits: [bool; 3],
    el: u8,
    since: Site,
    since_retired: u64,
    /// Its CPU_CYCLES then.
    since_cycles: u64,
    /// The instructions and cycles with any of the bits clear, before then.
    earlier_uncached: u64,
    earlier_uncached_cycles: u64,
    /// The cycles of the longest such time, its start, and what was clear.
    longest_uncached: Option<(u64, Site, Symptom)>,
}

impl CacheChart {
    /// Adds the time since the bits were set to the earlier times.
    fn catch_up(&mut self, retired: u64, cycles: u64) {
        let (instructions, length) =
            (retired.saturating_sub(self.since_retired), cycles.saturating_sub(self.since_cycles));
        (self.since_retired, self.since_cycles) = (retired, cycles);
        if self.bits == ALL_ON {
            return;
        }
        self.earlier_uncached += instructions;
        self.earlier_uncached_cycles += length;
        if self.longest_uncached.as_ref().is_none_or(|(longest, ..)| length > *longest) {
            let [mmu, data, instruction] = self.bits;
            self.longest_uncached =
                Some((length, self.since, Symptom::CachesOff { el: self.el, mmu, data, instruction }));
        }
    }
}

impl Machine {
    /// Call it when a core's exception level or SCTLR may have changed.
    pub(super) fn notice_caches(&mut self, index: usize) {
        let (cpu, chart) = (&self.cpus[index], &self.checkup.caches[index]);
        let (bits, el) = (CACHE_BITS.map(|bit| cpu.sctlr() & bit != 0), cpu.el().max(1));
        if bits != chart.bits || bits != ALL_ON && el != chart.el {
            let (since, chart) = (self.site(index, cpu.pc), &mut self.checkup.caches[index]);
            chart.catch_up(self.cores[index].retired, self.cluster.totals(index)[Event::CPU_CYCLES]);
            (chart.bits, chart.el, chart.since) = (bits, el, since);
        }
    }

    pub(super) fn notice_unaligned_device_access(&mut self, address: u64) {
        let cpu = self.cpu();
        let symptom = Symptom::UnalignedDevice { address, el: cpu.el().max(1), mmu: cpu.address_space().translated };
        self.checkup.doctor.note(self.site(self.turn.core, cpu.pc), symptom);
    }

    pub(super) fn notice_missing_pmu_node(&mut self, supplied: bool) {
        self.checkup.doctor.note(self.site(0, self.cpus[0].pc), Symptom::NoPmuNode { supplied });
    }

    pub fn findings(&mut self) -> Vec<Finding> {
        let mut doctor = self.checkup.doctor.clone();
        for (index, mut chart) in self.checkup.caches.iter().cloned().enumerate() {
            let totals = self.cluster.totals(index);
            chart.catch_up(self.cores[index].retired, totals[Event::CPU_CYCLES]);
            let has_work = index == 0 || totals[Event::ST_RETIRED] >= BUSY_STORES;
            let excused = if chart.bits == ALL_ON { START_UP_INSTRUCTIONS } else { FEW_INSTRUCTIONS };
            let is_costly = chart.earlier_uncached_cycles >= totals[Event::CPU_CYCLES] / 100 * COSTLY_PERCENT;
            if let Some((_, site, symptom)) = chart.longest_uncached
                && has_work
                && is_costly
                && chart.earlier_uncached > excused
            {
                doctor.note(site, symptom);
            }
        }
        doctor.findings()
    }
}
