//! One task's calls in progress.

use super::call_tree::{CallTree, NodeId};
use super::catalog::{FunctionId, WhoId};
use pmusim_model::record::Exit;
use pmusim_symbols::Kind;

/// Past this, the outer half is let go: the program calls without ever returning.
const MAX_FRAMES: usize = 1 << 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Link {
    /// Its caller is unknown.
    Root,
    Call,
    /// Reached by a jump, so it returns together with the frame under it.
    Tail,
    Exception,
    Interrupt,
}

/// Where control goes on, and with what stack pointer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Resume {
    pub pc: u64,
    pub stack_pointer: u64,
}

impl Resume {
    pub const UNKNOWN: Resume = Resume { pc: u64::MAX, stack_pointer: u64::MAX };
}

pub struct Frame {
    pub link: Link,
    pub resume: Resume,
    pub function: FunctionId,
    pub node: NodeId,
    pub is_stub: bool,
    was_entered: bool,
    who: WhoId,
    start_cycle: u64,
    start_clock: u64,
}

/// The start of a run.
#[derive(Clone, Copy)]
pub struct Arrival {
    pub pc: u64,
    pub function: FunctionId,
    /// The kind of symbol that starts at `pc`, if one does.
    pub starts: Option<Kind>,
    pub who: WhoId,
    pub cycle: u64,
}

/// A call that has ended.
pub struct Call {
    pub who: WhoId,
    pub function: FunctionId,
    pub depth: u32,
    pub start_cycle: u64,
    pub cycles: u64,
    pub active_cycles: u64,
    /// Whether its start was seen.
    pub was_entered: bool,
    pub is_finished: bool,
}

/// What the stacks fill in.
#[derive(Default)]
pub struct Calls {
    pub tree: CallTree,
    pub ended: Vec<Call>,
}

pub struct Stack {
    pub frames: Vec<Frame>,
    /// How the last run ended.
    pub exit: Exit,
    /// The address after the last run, and the stack pointer there.
    pub after: Resume,
    pub end_cycle: u64,
    /// Runs only while this task does.
    pub clock: u64,
    pub core: u8,
}

impl Default for Stack {
    fn default() -> Stack {
        Stack { frames: Vec::new(), exit: Exit::Jump, after: Resume::UNKNOWN, end_cycle: 0, clock: 0, core: 0 }
    }
}

impl Stack {
    /// The node under which frame `index` hangs.
    pub fn parent(&self, index: usize, link: Link) -> Option<NodeId> {
        self.frames[..index].last().filter(|_| link != Link::Interrupt).map(|caller| caller.node)
    }

    pub fn push(&mut self, link: Link, resume: Resume, arrival: &Arrival, calls: &mut Calls) {
        if self.frames.len() == MAX_FRAMES {
            let inner = self.frames.split_off(MAX_FRAMES / 2);
            self.truncate(0, false, calls);
            self.frames = inner;
            self.frames[0].link = Link::Root;
        }
        let &Arrival { function, starts, who, cycle, .. } = arrival;
        let is_stub = starts == Some(Kind::Stub);
        let node = calls.tree.child(self.parent(self.frames.len(), link), function, who);
        let was_entered = starts.is_some() || !matches!(link, Link::Root | Link::Tail);
        calls.tree.nodes[node as usize].calls += u64::from(was_entered);
        let (start_cycle, start_clock) = (cycle, self.clock);
        self.frames.push(Frame { link, resume, function, node, is_stub, was_entered, who, start_cycle, start_clock });
    }

    /// Ends all but the outermost `length` calls.
    pub fn truncate(&mut self, length: usize, is_finished: bool, calls: &mut Calls) {
        while self.frames.len() > length
            && let Some(frame) = self.frames.pop()
        {
            calls.ended.push(Call {
                who: frame.who,
                function: frame.function,
                depth: self.frames.len() as u32,
                start_cycle: frame.start_cycle,
                cycles: self.end_cycle.saturating_sub(frame.start_cycle),
                active_cycles: self.clock.saturating_sub(frame.start_clock),
                was_entered: frame.was_entered,
                is_finished,
            });
            if frame.link == Link::Interrupt {
                self.clock = frame.start_clock;
            }
        }
    }

    /// Of the first `length` frames, the innermost that was not reached by a jump.
    pub fn base(&self, length: usize) -> usize {
        self.frames[..length].iter().rposition(|frame| frame.link != Link::Tail).unwrap_or(0)
    }

    /// The call that the next return should end.
    pub fn innermost_call(&self) -> Option<(usize, Resume)> {
        let base = self.base(self.frames.len());
        self.frames.get(base).filter(|frame| frame.link == Link::Call).map(|frame| (base, frame.resume))
    }

    pub fn is_in(&self, function: FunctionId) -> bool {
        self.frames.last().is_some_and(|top| top.function == function)
    }

    /// Ends everything, because recording has stopped or the task is forgotten.
    pub fn close(&mut self, calls: &mut Calls) {
        if matches!(self.exit, Exit::Return | Exit::ExceptionReturn) {
            self.truncate(self.base(self.frames.len()), true, calls);
        }
        self.truncate(0, false, calls);
    }
}
