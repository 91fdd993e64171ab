//! The doctor's findings that do not come from the PMU's registers.

use super::Machine;
use pmusim_model::Event;
use pmusim_model::pmu::doctor::{Doctor, Site, Symptom};
use pmusim_model::record::Finding;
use serde::{Deserialize, Serialize};

/// SCTLR's M, C and I.
const CACHE_BITS: [u64; 3] = [1, 1 << 2, 1 << 12];
const ALL_ON: [bool; 3] = [true; 3];

/// A secondary core that stores less than this is only waiting for work, and needs no caches.
const BUSY_STORES: u64 = 1000;

#[derive(Serialize, Deserialize)]
pub struct Checkup {
    pub doctor: Doctor,
    caches: Vec<CacheChart>,
}

impl Checkup {
    pub fn new(cores: usize) -> Checkup {
        let chart = CacheChart { bits: ALL_ON, el: 0, since: Site::default(), since_retired: 0, earlier_uncached: 0 };
        Checkup { doctor: Doctor::new(cores), caches: vec![chart; cores] }
    }
}

/// A core's [`CACHE_BITS`], and when they became so.
#[derive(Clone, Serialize, Deserialize)]
struct CacheChart {
    bits: [bool; 3],
    el: u8,
    since: Site,
    since_retired: u64,
    earlier_uncached: u64,
}

impl CacheChart {
    fn uncached_instructions(&self, retired: u64) -> u64 {
        self.earlier_uncached + if self.bits == ALL_ON { 0 } else { retired.saturating_sub(self.since_retired) }
    }
}

impl Machine {
    /// Call it when a core's exception level or SCTLR may have changed.
    pub(super) fn notice_caches(&mut self, index: usize) {
        let (cpu, chart) = (&self.cpus[index], &self.checkup.caches[index]);
        let (bits, el) = (CACHE_BITS.map(|bit| cpu.sctlr() & bit != 0), cpu.el().max(1));
        if bits != chart.bits || bits != ALL_ON && el != chart.el {
            let (since, since_retired) = (self.site(index, cpu.pc), self.cores[index].retired);
            let earlier_uncached = chart.uncached_instructions(since_retired);
            self.checkup.caches[index] = CacheChart { bits, el, since, since_retired, earlier_uncached };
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
        for (index, chart) in self.checkup.caches.iter().enumerate() {
            let (retired, [mmu, data, instruction]) = (self.cores[index].retired, chart.bits);
            let has_work = index == 0 || self.cluster.totals(index)[Event::ST_RETIRED] >= BUSY_STORES;
            if has_work && chart.bits != ALL_ON && chart.uncached_instructions(retired) > retired / 2 {
                doctor.note(chart.since, Symptom::CachesOff { el: chart.el, mmu, data, instruction });
            }
        }
        doctor.findings()
    }
}
