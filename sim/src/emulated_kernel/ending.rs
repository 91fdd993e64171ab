//! The ways in which a process ends.

use super::Process;
use super::signals::{self, SIGKILL};
use super::threads::Thread;
use super::waits::Awaited;
use crate::checkpoint::{stored, stored_as};
use crate::ending::Ending;

/// How many of a deadlock's threads a message names.
const MOST_WAITERS_NAMED: usize = 8;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ProcessEnding {
    Exited(u8),
    /// `cause` is empty unless the signal was the kernel's own idea.
    Killed {
        signal: u8,
        pc: u64,
        cause: String,
    },
    /// Every thread waits, and nothing can wake one. Says what each waits for, and at which PC.
    Deadlocked(Vec<(String, u64)>),
}

stored_as!(enum ProcessEnding => stored::ProcessEnding {
    Exited(status), Killed { signal, pc, cause }, Deadlocked(waits),
});

impl ProcessEnding {
    /// `place` puts a PC into words.
    pub fn explain(&self, place: &dyn Fn(u64) -> String) -> Ending {
        match self {
            ProcessEnding::Exited(status) => Ending::Exited(*status),
            ProcessEnding::Killed { signal, pc, cause } => {
                let separator = if cause.is_empty() { "" } else { ": " };
                let message = format!("killed by {} at {}{separator}{cause}", signals::name(*signal), place(*pc));
                Ending::Killed { signal: *signal, message }
            }
            ProcessEnding::Deadlocked(waits) => {
                let waits: Vec<_> = waits.iter().map(|(wait, pc)| format!("{wait}, at {}", place(*pc))).collect();
                Ending::Fault(format!("deadlock: {}", waits.join("; ")))
            }
        }
    }
}

impl Process {
    pub(super) fn kill(&mut self, signal: u8, cause: &str) {
        let pc = self.threads.all.get(&self.threads.current).map_or(0, |thread| thread.registers.pc);
        self.ending.get_or_insert(ProcessEnding::Killed { signal, pc, cause: cause.to_owned() });
    }

    /// Ends a process that cannot go on.
    pub(super) fn check_for_dead_end(&mut self) {
        if self.memory.exhausted {
            let mebibytes = self.memory.total_bytes() >> 20;
            self.kill(
                SIGKILL,
                &format!("out of memory; its {mebibytes} MiB can be raised with --set process_memory=SIZE"),
            );
        }
        if self.deadline.is_none() && self.threads.running().next().is_none() {
            let describe = |(id, thread): (&u32, &Thread)| {
                let awaited = match thread.wait.map(|wait| wait.on) {
                    _ if self.signals.stopped => "SIGCONT after SIGSTOP".to_owned(),
                    Some(Awaited::Futex { address, .. }) => format!("futex {address:#x}"),
                    Some(Awaited::Files) => "a descriptor".to_owned(),
                    _ => "a signal".to_owned(),
                };
                (format!("thread {id} waits for {awaited}"), thread.registers.pc)
            };
            let waits = self.threads.all.iter().take(MOST_WAITERS_NAMED).map(describe).collect();
            self.ending.get_or_insert(ProcessEnding::Deadlocked(waits));
        }
    }
}
