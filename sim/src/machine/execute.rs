//! The hot loop: run a block, price it, and go on until something needs attention.

use super::{Activity, Frame, Machine, Pause, Watch};
use pmusim_isa::{BLOCK_BYTES, Block, Branch, Cpu, Ending, Exception, MAX_BLOCK_LENGTH, Reg};

/// The most cycles between two pauses, at which records are handed on and signals are noticed.
const PAUSE_CYCLES: u64 = 50_000;

/// Why the hot loop was left.
enum Leave {
    /// The horizon or the budget was reached.
    Due,
    Paused(Pause),
    BranchedToItself,
    FetchFailed(Exception),
    /// These instructions of this block ran, and are not yet priced.
    Stopped {
        block: u32,
        retired: usize,
    },
}

/// What the hot loop must look out for in every block.
struct Lookout<'a> {
    /// Sorted.
    addresses: &'a [u64],
    frame: Option<&'a Frame>,
    /// Another core holds a reservation.
    reservations: bool,
    handler: bool,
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
            let recording_changes = self.follow_recording(self.turn.core);
            if self.turn.at_boundary && now >= self.turn.attention {
                match self.attend(watch.cycle) {
                    Some(pause) => return pause,
                    None => continue,
                }
            }
            if now >= pause_cycle {
                return Pause::Periodic;
            }
            let exact_cycle = watch.cycle.min(recording_changes);
            if !self.core().debts.is_empty() {
                self.pay_debt(self.turn.attention.min(exact_cycle));
                continue;
            }
            let block_by_block = self.track_block();
            let longest = if self.timed { self.longest_instruction } else { 1 };
            let last_whole_block = exact_cycle.saturating_sub(longest * MAX_BLOCK_LENGTH as u64);
            let budget = watch.instructions - self.instructions;
            let (horizon, budget) = match () {
                () if watch.single_step => (0, 1),
                () if now >= last_whole_block => (0, ((exact_cycle - now) / longest).clamp(1, budget)),
                () if block_by_block => (0, budget),
                () => (self.turn.attention.min(pause_cycle).min(last_whole_block), budget),
            };
            if let Some(pause) = self.run_current(horizon, budget, watch) {
                return pause;
            }
        }
    }

    fn lookout<'a>(&self, watch: &'a Watch) -> Lookout<'a> {
        let is_current = |frame: &&Frame| frame.task == self.task() && frame.el == self.cpu().el();
        Lookout {
            addresses: &watch.addresses,
            frame: watch.frames.iter().find(is_current),
            reservations: self.others_hold_reservations(),
            handler: self.watches_handler(),
        }
    }

    fn others_hold_reservations(&self) -> bool {
        let holds = |index: usize| {
            matches!(self.cores[index].activity, Activity::Running | Activity::WaitingForEvent)
                && self.cpus[index].reservation().is_some()
        };
        (0..self.cores.len()).any(|index| index != self.turn.core && holds(index))
    }

    fn run_current(&mut self, horizon: u64, budget: u64, watch: &Watch) -> Option<Pause> {
        self.announce();
        let lookout = &self.lookout(watch);
        let is_quiet = lookout.addresses.is_empty() && lookout.frame.is_none() && !self.cluster.keeps_history();
        let leave = match (self.timed, is_quiet && !lookout.reservations && !lookout.handler) {
            (true, true) => self.run_blocks::<true, false>(horizon, budget, lookout),
            (true, false) => self.run_blocks::<true, true>(horizon, budget, lookout),
            (false, true) => self.run_blocks::<false, false>(horizon, budget, lookout),
            (false, false) => self.run_blocks::<false, true>(horizon, budget, lookout),
        };
        let mut pause = None;
        match leave {
            Leave::Due => {}
            Leave::Paused(reason) => pause = Some(reason),
            Leave::BranchedToItself => self.park(self.cpu().pc),
            Leave::FetchFailed(exception) => self.raise(exception),
            Leave::Stopped { block, retired } => pause = self.finish_stop(block, retired, watch),
        }
        if self.code.is_full() {
            self.code.clear();
            self.cluster.forget_blocks();
        }
        pause
    }

    /// Runs at least one block, unless its first address is watched.
    #[inline(never)]
    fn run_blocks<const TIMED: bool, const WATCHING: bool>(
        &mut self,
        horizon: u64,
        budget: u64,
        lookout: &Lookout,
    ) -> Leave {
        let index = self.turn.core;
        let untimed_budget = horizon.saturating_sub(self.now());
        let Machine { cpus, cores, code, cluster, records, turn, .. } = self;
        let ((cpu, mut others), core) = (single_out(cpus, index), &mut cores[index]);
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
                limit = limit.min(instructions_before_watched(block, lookout.addresses, core.reported == here));
                if limit == 0 {
                    core.reported = here;
                    break Leave::Paused(Pause::Address);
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
            let mut has_woken = false;
            if WATCHING {
                cluster.witness(index, block, count, last_branched, cpu, TIMED);
                if lookout.handler {
                    core.exceptions.witness(block, count, last_branched, cpu);
                }
                if lookout.reservations && break_reservations(&mut others, block, count, cpu) {
                    (turn.attention, has_woken) = (0, true);
                }
                if let Some(frame) = lookout.frame.filter(|_| last_branched) {
                    let by_exception = std::mem::take(&mut core.changed_context);
                    if frame.is_left(cpu) != frame.was_left {
                        let branch = block.descriptors[count - 1].branch;
                        let by_jump = !by_exception && matches!(branch, Some(Branch::Return | Branch::IndirectJump));
                        break Leave::Paused(Pause::Frame { by_jump });
                    }
                }
            }
            if cpu.pc.wrapping_add(4) == block.pc.wrapping_add(4 * count as u64) && repeats_itself(block, count) {
                break Leave::BranchedToItself;
            }
            let due = if TIMED { cluster.cycle(index) >= horizon } else { retired >= untimed_budget };
            if due || retired == budget || has_woken {
                break Leave::Due;
            }
        };
        if retired > 0 {
            turn.at_boundary = last_branched || cpu.pc.is_multiple_of(BLOCK_BYTES);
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
        let (index, reservations, handler) = (self.turn.core, self.others_hold_reservations(), self.watches_handler());
        let (block, (cpu, mut others)) = (self.code.block(block), single_out(&mut self.cpus, index));
        match self.timed {
            true => self.cluster.price(index, block, count, taken, cpu, &mut self.records),
            false => self.cluster.skip(index, count as u64),
        }
        self.cluster.witness(index, block, count, taken, cpu, self.timed);
        if handler {
            self.cores[index].exceptions.witness(block, count, false, cpu);
        }
        if reservations && break_reservations(&mut others, block, count, cpu) {
            self.ask_attention();
        }
        self.cores[index].retired += count as u64;
        self.instructions += count as u64;
    }
}

/// One core, and those before and after it.
fn single_out(cpus: &mut [Cpu], index: usize) -> (&mut Cpu, [&mut [Cpu]; 2]) {
    let (before, rest) = cpus.split_at_mut(index);
    let (own, after) = rest.split_first_mut().expect("the core exists");
    (own, [before, after])
}

/// Shows the exclusive monitors of the `others` what `cpu` has just stored, and says whether one lost its reservation.
/// That is an event for its core.
fn break_reservations(others: &mut [&mut [Cpu]; 2], block: &Block, count: usize, cpu: &Cpu) -> bool {
    let mut broken = false;
    for written in block.written(cpu, count).filter(|written| !written.is_empty()) {
        for other in others.iter_mut().flat_map(|cpus| cpus.iter_mut()) {
            if other.reservation().is_some_and(|held| held.start < written.end && written.start < held.end) {
                other.clear_monitor();
                (other.event, broken) = (true, true);
            }
        }
    }
    broken
}

/// Whether the last of `count` instructions, which has branched to itself, will do so again: `blr x30` does not.
#[cold]
fn repeats_itself(block: &Block, count: usize) -> bool {
    let branch = &block.descriptors[count - 1];
    let overwrites = |reg: Reg| branch.writes.contains(&reg);
    !branch.reads.iter().any(|source| overwrites(source.reg))
}

/// `addresses` is sorted. `first_was_reported` lets a block start at an address at which the run has just paused.
#[inline]
fn instructions_before_watched(block: &Block, addresses: &[u64], first_was_reported: bool) -> u64 {
    let first = block.pc + u64::from(first_was_reported);
    let next = addresses.get(addresses.partition_point(|&address| address < first));
    next.map_or(u64::MAX, |address| (address - block.pc).div_ceil(4))
}
