//! Keeps the caches, TLBs and predictors ready for timing while instructions run without it.

use super::Cluster;
use crate::Config;
use crate::history::History;
use crate::memory::LINE_BYTES;
use pmusim_isa::{Block, Cpu};

impl Cluster {
    /// From now on every block is to be shown to [`Cluster::witness`].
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

    /// Adds the first `count` instructions of a block that `cpu` has just run to the history, if one is kept. `taken`
    /// says that the last was a taken branch. The predictors are cheap enough to learn at once.
    #[inline]
    pub fn witness(&mut self, core: usize, block: &Block, count: usize, taken: bool, cpu: &Cpu, is_priced: bool) {
        let Some(history) = self.history.as_mut().filter(|_| count > 0) else { return };
        history.note_block(core, block, count, cpu);
        if !is_priced {
            history.is_ahead = true;
            self.cores[core].predictor.train(block, count, taken, cpu.pc);
        }
    }

    /// Brings the caches and TLBs up to the history. Call it before pricing resumes.
    pub fn warm_up(&mut self, cpus: &[Cpu]) {
        if let Some(history) = self.history.as_mut().filter(|history| history.is_ahead) {
            history.replay(&mut self.memory, cpus);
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
