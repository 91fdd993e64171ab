//! Keeps the caches, TLBs and predictors ready for timing while instructions run without it.

use super::Cluster;
use crate::Config;
use crate::history::{History, PresentTables};
use crate::memory::LINE_BYTES;

impl Cluster {
    /// From now on every pass is to be shown to [`Cluster::price`] or [`Cluster::skip`].
    pub fn keep_history(&mut self, config: &Config) {
        let bytes = config.l2.size.0 + self.cores.len() as u64 * (config.l1i.size.0 + config.l1d.size.0);
        self.history.get_or_insert_with(|| History::new((bytes / LINE_BYTES) as usize));
    }

    pub fn drop_history(&mut self) {
        self.history = None;
    }

    #[inline]
    pub fn keeps_history(&self) -> bool {
        self.history.is_some()
    }

    /// Brings the caches and TLBs up to the history. Call it before pricing resumes.
    pub fn warm_up<'a>(&mut self, cores: impl Iterator<Item = PresentTables<'a>>) {
        if let Some(history) = self.history.as_mut().filter(|history| history.is_ahead) {
            history.replay(&mut self.memory, &Vec::from_iter(cores));
            (0..self.cores.len()).for_each(|core| self.empty_pipeline(core));
        }
    }

    /// Takes from a cluster with other settings what depends on none: its predictors and its history.
    pub fn inherit(&mut self, other: Cluster) {
        self.cores.iter_mut().zip(other.cores).for_each(|(own, other)| own.predictor = other.predictor);
        self.history = other.history;
        self.history.iter_mut().for_each(|history| history.is_ahead = true);
    }
}
