//! The hot loop: run a block, price the pass, and go on until something needs attention.

use super::{Engine, Frame, Watch};
use crate::machine::{Activity, Core, Pause};
use pmusim_isa::{
    BLOCK_BYTES, Block, Branch, Cpu, Exception, MAX_BLOCK_LENGTH, PassEnd, Retired, Stop, VirtualAddress,
};
use pmusim_model::{Cycle, Cycles};

/// How far a core may run.
#[derive(Clone, Copy)]
pub struct RunLimits {
    pub core: usize,
    /// It stops after the first pass that reaches this cycle.
    pub horizon: Cycle,
    /// It stops after the first instruction that reaches this one.
    pub exact: Cycle,
    /// Its passes are evidence of how a fault's handler fares.
    pub follows_handler: bool,
}

/// Why the engine has stopped running a core.
#[derive(Debug, PartialEq)]
pub enum Leave {
    /// It has reached its limits, or the watched count of instructions.
    Due,
    Paused(Pause),
    BranchedToItself,
    /// A fault's handler has jumped by a register, from this address.
    HandlerJumped(VirtualAddress),
    FetchFailed(Exception),
    /// For [`Engine::retire`].
    Stopped(StoppedPass),
}

/// A pass that has left a stop, and is not yet priced.
#[derive(Debug, PartialEq)]
pub struct StoppedPass {
    pub stop: Stop,
    /// Of the instruction that left it.
    pub pc: VirtualAddress,
    block: u32,
    count: u8,
}

impl StoppedPass {
    /// Makes the instruction, which has had no effect yet, raise an exception in place of retiring.
    pub fn refuse(&mut self, exception: Exception, cpu: &mut Cpu) {
        self.take_back(cpu);
        self.stop = Stop::Exception(exception);
    }

    fn take_back(&mut self, cpu: &mut Cpu) {
        (self.count, cpu.pc) = (self.count - 1, self.pc.0);
    }
}

/// What the loop must look out for in every pass.
struct Lookout<'a> {
    watch: &'a Watch,
    frame: Option<&'a Frame>,
    /// Another core holds a reservation.
    reservations: bool,
    handler: bool,
}

impl Engine {
    /// Runs at least one instruction, unless its address is watched.
    pub fn run(&mut self, cores: &mut [Core], limits: RunLimits, watch: &Watch) -> Leave {
        if self.code.is_full() {
            self.code.clear();
            self.cluster.forget_blocks();
        }
        let (index, core) = (limits.core, &cores[limits.core]);
        self.transcript.announce(core.who(), self.cycle(index));
        let (horizon, budget) = self.horizon_and_budget(limits, watch);
        let lookout = &Lookout {
            watch,
            frame: watch.frames.iter().find(|frame| frame.task == core.task() && frame.el == core.cpu.el()),
            reservations: others_hold_reservations(cores, index),
            handler: limits.follows_handler,
        };
        let is_quiet =
            watch.addresses.is_empty() && lookout.frame.is_none() && (self.timed || !self.cluster.stays_warm());
        let leave = match (self.timed, is_quiet && !lookout.reservations && !lookout.handler) {
            (true, true) => self.run_passes::<true, false>(cores, index, horizon, budget, lookout),
            (true, false) => self.run_passes::<true, true>(cores, index, horizon, budget, lookout),
            (false, true) => self.run_passes::<false, false>(cores, index, horizon, budget, lookout),
            (false, false) => self.run_passes::<false, true>(cores, index, horizon, budget, lookout),
        };
        match leave {
            Leave::Stopped(pass) => self.pause_before_stop(cores, limits, pass, watch),
            Leave::FetchFailed(_) => {
                self.at_boundary = true;
                leave
            }
            _ => leave,
        }
    }

    /// The cycle and the number of instructions at which to leave. Near an exact cycle, only as many instructions run
    /// as cannot pass it.
    fn horizon_and_budget(&self, RunLimits { core, horizon, exact, .. }: RunLimits, watch: &Watch) -> (Cycle, u64) {
        let (now, budget) = (self.cycle(core), watch.instructions - self.instructions);
        let longest = if self.timed { self.longest_instruction } else { Cycles::ONE };
        let last_whole_block = exact.saturating_sub(longest * MAX_BLOCK_LENGTH as u64);
        if watch.single_step {
            (Cycle::RESET, 1)
        } else if now >= last_whole_block {
            (Cycle::RESET, ((exact - now).0 / longest.0).clamp(1, budget))
        } else {
            (horizon.min(last_whole_block), budget)
        }
    }

    #[inline(never)]
    fn run_passes<const TIMED: bool, const WATCHING: bool>(
        &mut self,
        cores: &mut [Core],
        index: usize,
        horizon: Cycle,
        budget: u64,
        lookout: &Lookout,
    ) -> Leave {
        let Cycles(untimed_budget) = horizon.since(self.cycle(index));
        let Engine { code, cluster, transcript, .. } = self;
        let (core, mut others) = single_out(cores, index);
        let (mut count, mut taken) = (0, false);
        let leave = loop {
            let runnable = match code.recent(&core.cpu) {
                Some(runnable) => runnable,
                None => match code.fetch(&mut core.cpu) {
                    Ok(runnable) => runnable,
                    Err(exception) => break Leave::FetchFailed(exception),
                },
            };
            let (block, mut limit) = (&runnable.block, budget - count);
            if WATCHING {
                let here = Some((block.pc, core.retired + count));
                limit = limit.min(lookout.watch.instructions_before(block, core.bookmarks.address == here));
                if limit == 0 {
                    core.bookmarks.address = here;
                    break Leave::Paused(Pause::Address);
                }
            }
            let executed = runnable.execute(&mut core.cpu, limit as usize);
            if executed.end == PassEnd::Stop {
                let stop = core.cpu.take_stop();
                let pc = block.pc.offset(block.offset_of(executed.retired - u8::from(stop.follows_instruction())));
                break Leave::Stopped(StoppedPass { stop, pc, block: block.id, count: executed.retired });
            }
            count += u64::from(executed.retired);
            taken = executed.end == PassEnd::Branch;
            let retired = &core.cpu.retired(block, executed.retired, taken);
            if TIMED {
                cluster.price(index, retired, &mut transcript.records);
            } else if WATCHING {
                cluster.skip(index, retired);
            }
            let mut has_woken = false;
            if WATCHING {
                if lookout.handler {
                    core.evidence.witness(retired, &core.cpu);
                }
                has_woken = lookout.reservations && break_reservations(&mut others, retired);
                self.lost_reservation |= has_woken;
                if let Some(frame) = lookout.frame.filter(|_| taken) {
                    let by_exception = std::mem::take(&mut core.bookmarks.changed_context);
                    if frame.has_crossed_edge(&core.cpu) {
                        let is_jump = matches!(retired.taken_branch(), Some(Branch::Return | Branch::IndirectJump));
                        break Leave::Paused(Pause::Frame { by_jump: is_jump && !by_exception });
                    }
                }
            }
            if retired.next_pc == retired.pc_at(retired.last()) && repeats_itself(block, executed.retired) {
                break Leave::BranchedToItself;
            }
            if WATCHING && lookout.handler && retired.taken_branch().is_some_and(Branch::is_by_register) {
                break Leave::HandlerJumped(retired.pc_at(retired.last()));
            }
            let due = if TIMED { cluster.cycle(index) >= horizon } else { count >= untimed_budget };
            if due || count == budget || has_woken {
                break Leave::Due;
            }
        };
        if count > 0 {
            self.at_boundary = taken || core.cpu.pc.is_multiple_of(BLOCK_BYTES);
        }
        // With nothing to look out for, untimed passes are counted all at once.
        if !TIMED && !WATCHING {
            cluster.skip_instructions(index, count);
        }
        core.retired += count;
        self.instructions += count;
        leave
    }

    /// Some stops are only reasons to pause, before their instruction.
    fn pause_before_stop(
        &mut self,
        cores: &mut [Core],
        limits: RunLimits,
        mut pass: StoppedPass,
        watch: &Watch,
    ) -> Leave {
        let core = &mut cores[limits.core];
        let here = Some((pass.pc, core.retired + u64::from(pass.count)));
        let pause = match pass.stop {
            Stop::Watchpoint(watched) => Pause::Watchpoint(watched),
            Stop::Marker { start } if watch.markers && core.bookmarks.marker != here => {
                core.bookmarks.marker = here;
                pass.take_back(&mut core.cpu);
                Pause::Marker { start }
            }
            _ => return Leave::Stopped(pass),
        };
        self.retire(cores, limits, &pass);
        self.at_boundary = false;
        Leave::Paused(pause)
    }

    /// Prices a pass that has stopped, so that the model has caught up with the stop.
    pub fn retire(&mut self, cores: &mut [Core], limits: RunLimits, pass: &StoppedPass) {
        let (index, reservations) = (limits.core, others_hold_reservations(cores, limits.core));
        let (core, mut others) = single_out(cores, index);
        self.at_boundary = match pass.stop {
            // The load is still to run, and nothing may come between.
            Stop::DeviceRead(_) => false,
            // Whether a store meets decoded code depends on how blocks were cut.
            Stop::CodeModified => core.cpu.pc.is_multiple_of(BLOCK_BYTES),
            _ => true,
        };
        if pass.count == 0 {
            return;
        }
        let retired = &core.cpu.retired_at_stop(self.code.block(pass.block), pass.count, &pass.stop);
        match self.timed {
            true => self.cluster.price(index, retired, &mut self.transcript.records),
            false => self.cluster.skip(index, retired),
        }
        if limits.follows_handler {
            core.evidence.witness(retired, &core.cpu);
        }
        self.lost_reservation |= reservations && break_reservations(&mut others, retired);
        core.retired += u64::from(pass.count);
        self.instructions += u64::from(pass.count);
    }
}

/// One core, and those before and after it.
fn single_out(cores: &mut [Core], index: usize) -> (&mut Core, [&mut [Core]; 2]) {
    let (before, rest) = cores.split_at_mut(index);
    let (own, after) = rest.split_first_mut().expect("the core exists");
    (own, [before, after])
}

fn others_hold_reservations(cores: &[Core], own: usize) -> bool {
    let holds = |core: &Core| {
        matches!(core.activity, Activity::Running | Activity::WaitingForEvent) && core.cpu.reservation().is_some()
    };
    cores.iter().enumerate().any(|(index, core)| index != own && holds(core))
}

/// Shows a pass's stores to the exclusive monitors of the `others`, and says whether one lost its reservation. That is
/// an event for its core.
fn break_reservations(others: &mut [&mut [Core]; 2], retired: &Retired) -> bool {
    let mut broken = false;
    for written in retired.written() {
        for Core { cpu, .. } in others.iter_mut().flat_map(|cores| cores.iter_mut()) {
            if cpu.reservation().is_some_and(|held| held.start < written.end && written.start < held.end) {
                cpu.clear_monitor();
                (cpu.event, broken) = (true, true);
            }
        }
    }
    broken
}

/// Whether the last of `count` instructions, which has branched to itself, will do so again: `blr x30` does not.
#[cold]
fn repeats_itself(block: &Block, count: u8) -> bool {
    let branch = &block.descriptors()[usize::from(count) - 1];
    !branch.reads.iter().any(|source| branch.writes.contains(&source.reg))
}
