//! Follows each thread through its system calls and its waits.

mod reasons;
mod tables;

use super::calls::CallTracker;
use super::catalog::{Catalog, FunctionId};
use super::store::Store;
use crate::function::folded_frame;
use crate::{BlockedIn, ThreadChange, ThreadNote};
use pmusim_model::Cycle;
use reasons::{WaitFrame, mark_inside_wait, reason_and_object, task_wait};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use tables::{RUNNABLE, Task, WaitKey, WaitTables};

const MAX_FRAMES: usize = 64;

/// Something that a thread has begun.
struct Begun<T> {
    what: T,
    start: Cycle,
    is_recorded: bool,
}

struct SystemCall {
    name: &'static str,
    argument: u64,
    waiting_cycles: u64,
}

#[derive(Default)]
struct ThreadState {
    call: Option<Begun<SystemCall>>,
    wait: Option<Begun<WaitKey>>,
}

enum Episode {
    Wait(WaitKey),
    Call(Task, SystemCall),
}

/// What [`task_wait`] has said of each function. Tasks may switch every microsecond.
type TaskWaits = FxHashMap<FunctionId, Option<&'static str>>;

#[derive(Default)]
pub struct WaitTracker {
    threads: BTreeMap<Task, ThreadState>,
    /// What has ended, with its start and end. What ends while nothing is recorded stays here, for it may be cut short.
    ended: Vec<(Episode, Cycle, Cycle)>,
    tables: WaitTables,
    task_waits: TaskWaits,
}

impl ThreadState {
    fn end_wait(&mut self, end: Cycle, waker: Option<u32>, ended: &mut Vec<(Episode, Cycle, Cycle)>) {
        if let Some(Begun { what, start, .. }) = self.wait.take().filter(|wait| wait.is_recorded) {
            self.call.iter_mut().for_each(|call| call.what.waiting_cycles += end.since(start).0);
            ended.push((Episode::Wait(WaitKey { waker, ..what }), start, end));
        }
    }

    fn end_all(&mut self, task: Task, end: Cycle, ended: &mut Vec<(Episode, Cycle, Cycle)>) {
        self.end_wait(end, None, ended);
        let call = self.call.take().filter(|call| call.is_recorded);
        ended.extend(call.map(|Begun { what, start, .. }| (Episode::Call(task, what), start, end)));
    }
}

fn frames_of<'a>(task: Task, calls: &CallTracker, catalog: &'a Catalog, known: &mut TaskWaits) -> Vec<WaitFrame<'a>> {
    let frame = |(id, who)| {
        let function = catalog.name_of(id);
        let task_wait = if task.0 == 0 { *known.entry(id).or_insert_with(|| task_wait(function)) } else { None };
        WaitFrame { function, is_kernel: catalog.who(who).el > 0, task_wait }
    };
    let mut frames = Vec::from_iter(calls.innermost(task, MAX_FRAMES).map(frame));
    // A real-time kernel's tasks mostly run at its own level, so the level does not tell whose a frame is.
    if task.0 == 0 {
        let handler = calls.in_handler(task);
        frames.iter_mut().rev().enumerate().for_each(|(inner, frame)| frame.is_kernel = inner < handler);
    }
    frames
}

fn folded(frames: &[WaitFrame]) -> Option<String> {
    let names = Vec::from_iter(frames.iter().map(|frame| folded_frame(frame.function, frame.is_kernel)));
    (!names.is_empty()).then(|| names.join(";"))
}

impl WaitTracker {
    pub fn follow(&mut self, note: ThreadNote, calls: &CallTracker, catalog: &Catalog) {
        let ThreadNote { pid, thread, cycle, is_recorded, change } = note;
        let (task, ended) = ((pid, thread), &mut self.ended);
        let state = self.threads.entry(task).or_default();
        let wait = |reason, object, stack, start| {
            Some(Begun { what: WaitKey { task: Some(task), reason, object, stack, waker: None }, start, is_recorded })
        };
        let mut frames =
            || if is_recorded { frames_of(task, calls, catalog, &mut self.task_waits) } else { Vec::new() };
        match change {
            ThreadChange::Calls { name, argument } => {
                state.end_all(task, cycle, ended);
                let what = SystemCall { name, argument, waiting_cycles: 0 };
                state.call = Some(Begun { what, start: cycle, is_recorded });
            }
            ThreadChange::Blocks(place) => {
                state.end_wait(cycle, None, ended);
                let call = state.call.as_ref().filter(|_| place != BlockedIn::Stop);
                let (call, mut frames) = (call.map(|call| (call.what.name, call.what.argument)), frames());
                if matches!(place, BlockedIn::Scheduler { .. }) {
                    mark_inside_wait(&mut frames);
                }
                let (reason, object) = reason_and_object(pid, place, call, &frames, catalog);
                state.wait = wait(reason, object, folded(&frames), cycle);
            }
            ThreadChange::Woken { by } if state.wait.as_ref().is_none_or(|wait| wait.what.reason != RUNNABLE) => {
                // The waker's core may be a little behind.
                let blocked = state.wait.as_ref().map(|wait| (wait.what.stack.clone(), wait.start.max(cycle)));
                let (stack, cycle) = blocked.unwrap_or((None, cycle));
                state.end_wait(cycle, by, ended);
                state.wait = wait(RUNNABLE, None, stack, cycle);
            }
            ThreadChange::LeavesCore if state.wait.is_none() => {
                state.wait = wait(RUNNABLE, None, folded(&frames()), cycle)
            }
            ThreadChange::Woken { .. } | ThreadChange::LeavesCore | ThreadChange::LeavesHandler => {}
            ThreadChange::Runs => state.end_wait(cycle, None, ended),
            ThreadChange::Returns => state.end_all(task, cycle, ended),
            ThreadChange::Ends => {
                state.end_all(task, cycle, ended);
                self.threads.remove(&task);
            }
        }
        if is_recorded {
            self.add_ended(Cycle::NEVER);
        }
    }

    fn add_ended(&mut self, limit: Cycle) {
        for (episode, start, end) in self.ended.drain(..) {
            let cycles = end.min(limit).since(start).0;
            match episode {
                Episode::Wait(_) if cycles == 0 => {}
                Episode::Wait(key) => self.tables.add_wait(key, cycles),
                Episode::Call(task, call) => {
                    self.tables.add_call(task, call.name, cycles, call.waiting_cycles.min(cycles))
                }
            }
        }
    }

    /// `end` is the cycle after the last that was recorded.
    pub fn finish(mut self, end: Cycle, store: &Store, catalog: &Catalog) {
        self.threads.iter_mut().for_each(|(&task, state)| state.end_all(task, end, &mut self.ended));
        self.add_ended(end);
        self.tables.write(store, catalog);
    }
}
