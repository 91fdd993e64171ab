//! Follows a fault's handler, to tell one that finishes from one that never can.

use super::exceptions::OpenExceptions;
use super::{End, Machine};
use pmusim_isa::{Block, Branch, Cpu, CpuState, ExceptionKind, FaultKind};
use serde::{Deserialize, Serialize};
use std::ops::Range;

const SPSEL: u64 = 1;
const MAX_NESTED: usize = 16;
/// A longer way from one fault to the next is not followed.
const MAX_LAP_INSTRUCTIONS: usize = 10_000;

/// A fault whose handler has not finished.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OpenFault {
    what: String,
    pc: u64,
    #[serde(default)]
    frame: Option<HandlerFrame>,
    /// Where the exceptions that came inside the handler would go back to.
    #[serde(default)]
    nested: Vec<u64>,
    #[serde(skip)]
    lap: Option<Box<Lap>>,
}

/// What a core has done since a fault inside the handler.
#[derive(Clone, Debug)]
struct Lap {
    pc: u64,
    registers: CpuState,
    stack_pointer: u64,
    /// What the lap before had stored, and where.
    memory: Vec<(u64, Vec<u8>)>,
    others_were_stuck: bool,
    /// The lap before was proved to repeat.
    repeats: bool,
    instructions: usize,
    stored: Vec<Range<u64>>,
    /// It has met a branch that could go another way.
    decides: bool,
}

/// Where a handler's stack began.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct HandlerFrame {
    start: u64,
    /// The stack pointer was below that at the last taken branch.
    is_in_use: bool,
}

impl HandlerFrame {
    /// Follows a taken branch, and says whether it has jumped from the handler's frames to one that was there before.
    /// A `ret` to the handler's start is the vector's own call coming back.
    fn is_unwound(&mut self, cpu: &Cpu, branch: Option<Branch>) -> bool {
        let was_in_use = std::mem::replace(&mut self.is_in_use, cpu.sp() < self.start);
        match branch {
            Some(Branch::IndirectJump) => was_in_use && cpu.sp() >= self.start && cpu.pc == cpu.x(30),
            Some(Branch::Return) => was_in_use && cpu.sp() > self.start,
            _ => false,
        }
    }
}

fn is_at_or_after(pc: u64, instruction: u64) -> bool {
    pc.wrapping_sub(instruction) <= 4
}

impl OpenExceptions {
    /// Shows it the first `count` instructions of a block that `cpu` has just run. `taken` says that the last was a
    /// taken branch.
    pub(super) fn witness(&mut self, block: &Block, count: usize, taken: bool, cpu: &Cpu) {
        let Some(fault) = self.unfinished_fault.as_mut().filter(|_| count > 0) else { return };
        let last = block.descriptors[count - 1].branch.filter(|_| taken);
        let is_indirect = matches!(last, Some(Branch::Return | Branch::IndirectJump | Branch::IndirectCall));
        if let Some(lap) = &mut fault.lap {
            lap.decides |= is_indirect || block.conditionals_among(count).next().is_some();
            lap.stored.extend(block.written(cpu, count).filter(|written| !written.is_empty()));
            lap.instructions += count;
        }
        fault.lap.take_if(|lap| lap.instructions > MAX_LAP_INSTRUCTIONS);
        // A handler need not use ERET: it may jump back, or `longjmp` to a caller.
        // The handler may itself call the code that faulted, but then has a frame of its own.
        let has_frame = fault.frame.as_ref().is_some_and(|frame| cpu.sp() < frame.start && cpu.pstate() & SPSEL != 0);
        let is_back = is_at_or_after(cpu.pc, fault.pc) && !has_frame;
        let has_unwound = taken && fault.frame.as_mut().is_some_and(|frame| frame.is_unwound(cpu, last));
        // It has loaded a stack of its own.
        fault.frame.take_if(|frame| taken && cpu.sp() > frame.start);
        if is_indirect && is_back || has_unwound {
            self.unfinished_fault = None;
        }
    }

    /// The core has done something that may turn out otherwise next time, such as reading a device.
    pub(super) fn disturb(&mut self) {
        self.unfinished_fault.iter_mut().for_each(|fault| fault.lap = None);
    }

    /// An exception of any kind is taken at `pc`.
    pub(super) fn nest(&mut self, pc: u64) {
        if let Some(fault) = self.unfinished_fault.as_mut().filter(|fault| fault.nested.len() < MAX_NESTED) {
            fault.nested.push(pc);
        }
    }

    /// An exception return has gone to `pc`.
    pub(super) fn unnest(&mut self, pc: u64) {
        let Some(fault) = &mut self.unfinished_fault else { return };
        match fault.nested.iter().rposition(|&taken_at| is_at_or_after(pc, taken_at)) {
            Some(depth) if !is_at_or_after(pc, fault.pc) => fault.nested.truncate(depth),
            _ => self.unfinished_fault = None,
        }
    }
}

impl Machine {
    /// Whether the current core's blocks are to be shown to [`OpenExceptions::witness`]. A kernel has many faults, and
    /// always returns with ERET.
    #[inline]
    pub(super) fn watches_handler(&self) -> bool {
        let fault = self.core().exceptions.unfinished_fault.as_ref();
        fault.is_some_and(|fault| fault.lap.is_some() || self.tracker().is_none())
    }

    pub(super) fn describe_unfinished_fault(&self, index: usize) -> Option<String> {
        let core = &self.cores[index];
        let fault = core.exceptions.unfinished_fault.as_ref()?;
        Some(format!("{} at {}", fault.what, self.modules.describe(core.pid, fault.pc)))
    }

    /// Ends the run for something that the current core did. If that was in a handler, the first fault is to blame.
    pub(super) fn fail(&mut self, message: String) {
        self.finish(End::Fault(match self.describe_unfinished_fault(self.turn.core) {
            Some(first) => format!("{first}, whose handler failed: {message}"),
            None => message,
        }));
    }

    /// The current core has just entered the handler of a fault at `pc`.
    pub(super) fn note_fault(&mut self, kind: ExceptionKind, pc: u64) {
        let frame = Some(HandlerFrame { start: self.cpu().sp(), is_in_use: false });
        let Some(open) = &mut self.core_mut().exceptions.unfinished_fault else {
            let fault = OpenFault { what: kind.to_string(), pc, frame, nested: Vec::new(), lap: None };
            return self.core_mut().exceptions.unfinished_fault = Some(fault);
        };
        let finished = open.lap.take();
        let lap = self.next_lap(finished.as_deref(), kind, pc);
        let others_stayed_stuck = lap.others_were_stuck && finished.is_some_and(|lap| lap.others_were_stuck);
        if lap.repeats && others_stayed_stuck && !self.may_be_interrupted(self.turn.core) {
            let place = self.modules.describe(self.core().pid, pc);
            self.fail(format!("{kind} at {place}, again and again"));
        }
        if let Some(open) = &mut self.core_mut().exceptions.unfinished_fault {
            open.lap = Some(Box::new(lap));
        }
    }

    fn next_lap(&self, finished: Option<&Lap>, kind: ExceptionKind, pc: u64) -> Lap {
        let (registers, stack_pointer) = (self.cpu().save(), self.cpu().sp());
        let contents = |addresses: &Range<u64>| {
            let mut bytes = vec![0; (addresses.end - addresses.start) as usize];
            self.ram.read(addresses.start, &mut bytes);
            (addresses.start, bytes)
        };
        let memory: Vec<_> = finished.iter().flat_map(|lap| &lap.stored).map(contents).collect();
        let repeats = finished.filter(|lap| lap.pc == pc).is_some_and(|lap| {
            // With no branch to take it elsewhere, only a new address could make the instruction succeed.
            let must_fault = match kind {
                // A stack that has left the address space is no nearer to coming back for each frame pushed.
                ExceptionKind::DataAbort(fault) => {
                    let is_astray =
                        matches!((fault.kind, fault.level), (FaultKind::AddressSize, _) | (FaultKind::Translation, 0));
                    is_astray
                        && stack_pointer < lap.stack_pointer
                        && fault.address.abs_diff(stack_pointer) < lap.stack_pointer - stack_pointer + 1
                }
                _ => true,
            };
            !lap.decides && must_fault || lap.registers == registers && lap.memory == memory
        });
        let storms = |index: usize| {
            let fault = self.cores[index].exceptions.unfinished_fault.as_ref();
            fault.and_then(|fault| fault.lap.as_ref()).is_some_and(|lap| lap.repeats) && !self.may_be_interrupted(index)
        };
        let mut others = (0..self.cores.len()).filter(|&index| index != self.turn.core);
        let others_were_stuck = others.all(|index| self.is_stuck(index) || storms(index));
        let stored = Vec::new();
        Lap {
            pc,
            registers,
            stack_pointer,
            memory,
            others_were_stuck,
            repeats,
            instructions: 0,
            stored,
            decides: false,
        }
    }
}
