//! Keeps the caches, TLBs and predictors ready for timing while instructions run without it.

use super::Cluster;
use crate::Config;
use crate::history::{History, PresentTables};
use crate::memory::LINE_BYTES;

/// What the passes that are not timed must leave behind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Upkeep {
    /// Nothing, for no timing will follow.
    Cold,
    /// Warm caches, TLBs and predictors.
    Warm,
    /// A history too, which can warm caches of any size.
    WarmForAnyBoard,
}

impl Cluster {
    /// Unless it is [`Upkeep::Cold`], every pass is to be shown to a [`Cluster::pricer`] or a [`Cluster::warmer`].
    pub fn set_upkeep(&mut self, upkeep: Upkeep, config: &Config) {
        let bytes = config.l2.size.0 + self.cores.len() as u64 * (config.l1i.size.0 + config.l1d.size.0);
        self.stays_warm = upkeep >= Upkeep::Warm;
        let history = self.history.take();
        self.history = (upkeep == Upkeep::WarmForAnyBoard)
            .then(|| history.unwrap_or_else(|| History::new((bytes / LINE_BYTES) as usize)));
    }

    #[inline]
    pub fn stays_warm(&self) -> bool {
        self.stays_warm
    }

    /// Call it before pricing resumes.
    pub fn resume_timing(&mut self) {
        if self.cores.iter().any(|core| core.warming.has_begun) {
            self.memory.put_back(&Vec::from_iter(self.cores.iter().map(|core| core.warming.lead)));
            for core in 0..self.cores.len() {
                self.cores[core].warming = Default::default();
                self.empty_pipeline(core);
            }
        }
    }

    /// Takes the predictors and the history of a cluster with other settings, and warms the caches and TLBs from that.
    pub fn inherit<'a>(&mut self, other: Cluster, cores: impl Iterator<Item = PresentTables<'a>>) {
        self.cores.iter_mut().zip(other.cores).for_each(|(own, other)| own.predictor = other.predictor);
        self.history = other.history;
        if let Some(history) = &self.history {
            let now = self.cores.iter().map(|core| core.cycle).max().unwrap_or_default();
            history.replay(&mut self.memory, &Vec::from_iter(cores), now);
        }
    }
}
