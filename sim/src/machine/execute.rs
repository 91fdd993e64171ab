//! The hot loop: run a block, price it, and go on until something needs attention.

use super::{Machine, Pause, Watch};
use pmusim_isa::{BLOCK_BYTES, Block, Ending, Exception};

/// The most cycles between two pauses, at which records are handed on and signals are noticed.
const PAUSE_CYCLES: u64 = 50_000;

/// More cycles than any block takes. So near a watched cycle, instructions run one at a time.
const LONGEST_BLOCK_CYCLES: u64 = 40_000;

/// Why the hot loop was left.
enum Leave {
    /// The horizon or the budget was reached.
    Due,
    Watched,
    BranchedToItself,
    FetchFailed(Exception),
    /// These instructions of this block ran, and are not yet priced.
    Stopped {
        block: u32,
        retired: usize,
    },
}

impl Machine {
    /// Runs until the guest ends, something in `watch` is reached, or a while has passed.
    pub fn run(&mut self, watch: &Watch) -> Pause {
        let pause_cycle = self.now().saturating_add(PAUSE_CYCLES);
        loop {
            if let Some(end) = &self.end {
                return Pause::Ended(end.clone());
            }
            if !self.news.is_empty() {
                return Pause::News;
            }
            let now = self.now();
            if self.instructions >= watch.instructions || now >= watch.cycle {
                return Pause::Reached;
            }
            if self.turn.at_boundary && now >= self.turn.attention {
                self.attend(watch.cycle);
                continue;
            }
            if now >= pause_cycle {
                return Pause::Periodic;
            }
            let block_by_block = self.track_block();
            let step_from = watch.cycle.saturating_sub(LONGEST_BLOCK_CYCLES);
            let (horizon, budget) = match watch.single_step || now >= step_from {
                true => (0, 1),
                false if block_by_block => (0, watch.instructions - self.instructions),
                false => (self.turn.attention.min(pause_cycle).min(step_from), watch.instructions - self.instructions),
            };
            if let Some(pause) = self.run_current(horizon, budget, watch) {
                return pause;
            }
        }
    }

    fn run_current(&mut self, horizon: u64, budget: u64, watch: &Watch) -> Option<Pause> {
        self.announce();
        let addresses = &watch.addresses[..];
        let leave = match (self.timed, addresses.is_empty()) {
            (true, true) => self.run_blocks::<true, false>(horizon, budget, addresses),
            (true, false) => self.run_blocks::<true, true>(horizon, budget, addresses),
            (false, true) => self.run_blocks::<false, false>(horizon, budget, addresses),
            (false, false) => self.run_blocks::<false, true>(horizon, budget, addresses),
        };
        match leave {
            Leave::Due => {}
            Leave::Watched => return Some(Pause::Address),
            Leave::BranchedToItself => self.park(),
            Leave::FetchFailed(exception) => self.raise(exception),
            Leave::Stopped { block, retired } => return self.finish_stop(block, retired, watch),
        }
        if self.code.is_full() {
            self.code.clear();
            self.cluster.forget_blocks();
        }
        None
    }

    /// Runs at least one block, unless its first address is watched.
    #[inline(never)]
    fn run_blocks<const TIMED: bool, const WATCHING: bool>(
        &mut self,
        horizon: u64,
        budget: u64,
        addresses: &[u64],
    ) -> Leave {
        let index = self.turn.core;
        let untimed_budget = horizon.saturating_sub(self.now());
        let Machine { cpus, cores, code, cluster, records, .. } = self;
        let (cpu, core) = (&mut cpus[index], &mut cores[index]);
        let (mut retired, mut last_branched) = (0, false);
        let leave = loop {
            let block = match code.recent(cpu) {
                Some(block) => block,
                None => match code.fetch(cpu) {
                    Ok(block) => block,
                    Err(exception) => break Leave::FetchFailed(exception),
                },
            };
            let mut limit = budget - retired;
            if WATCHING {
                let here = Some((block.pc, core.retired + retired));
                limit = limit.min(instructions_before_watched(block, addresses, core.reported == here));
                if limit == 0 {
                    core.reported = here;
                    break Leave::Watched;
                }
            }
            let executed = block.execute(cpu, limit as usize);
            let count = usize::from(executed.retired);
            if executed.ending == Ending::Stop {
                break Leave::Stopped { block: block.id, retired: count };
            }
            retired += count as u64;
            last_branched = executed.ending == Ending::Branch;
            if TIMED {
                cluster.price(index, block, count, last_branched, cpu, records);
            }
            if cpu.pc.wrapping_add(4) == block.pc.wrapping_add(4 * count as u64) {
                break Leave::BranchedToItself;
            }
            let due = if TIMED { cluster.cycle(index) >= horizon } else { retired >= untimed_budget };
            if due || retired == budget {
                break Leave::Due;
            }
        };
        if retired > 0 {
            self.turn.at_boundary = last_branched || cpu.pc.is_multiple_of(BLOCK_BYTES);
        }
        if !TIMED {
            cluster.skip(index, retired);
        }
        core.retired += retired;
        self.instructions += retired;
        leave
    }

    /// Prices the first `count` instructions of a block that stopped.
    pub(super) fn retire(&mut self, block: u32, count: usize, taken: bool) {
        if count == 0 {
            return;
        }
        let index = self.turn.core;
        match self.timed {
            true => {
                self.cluster.price(index, self.code.block(block), count, taken, &self.cpus[index], &mut self.records)
            }
            false => self.cluster.skip(index, count as u64),
        }
        self.cores[index].retired += count as u64;
        self.instructions += count as u64;
    }
}

/// `addresses` is sorted. `first_was_reported` lets a block start at an address at which the run has just paused.
fn instructions_before_watched(block: &Block, addresses: &[u64], first_was_reported: bool) -> u64 {
    let first = block.pc + u64::from(first_was_reported);
    let next = addresses.get(addresses.partition_point(|&address| address < first));
    next.map_or(u64::MAX, |address| (address - block.pc).div_ceil(4))
}
