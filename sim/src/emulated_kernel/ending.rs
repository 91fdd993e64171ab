//! The ways in which a process ends.

use super::Process;
use super::signals::{self, SIGKILL};
use super::threads::Thread;
use super::waits::Awaited;
use pmusim_db::Ending;
use pmusim_isa::VirtualAddress;

/// How many of a deadlock's threads a message names.
const MOST_WAITERS_NAMED: usize = 8;

pub struct FatalSignal {
    number: u8,
    pc: VirtualAddress,
    /// Empty unless the signal was the kernel's own idea.
    cause: String,
}

impl Process {
    pub(super) fn kill(&mut self, number: u8, cause: &str) {
        let pc = self.threads.all.get(&self.threads.current).map_or(0, |thread| thread.registers.pc);
        self.fatal_signal.get_or_insert(FatalSignal { number, pc: VirtualAddress(pc), cause: cause.to_owned() });
    }

    pub(super) fn is_dead(&self) -> bool {
        self.exit_status.is_some() || self.fatal_signal.is_some()
    }

    pub(super) fn kill_if_out_of_memory(&mut self) {
        if self.memory.exhausted {
            let mebibytes = self.memory.total_bytes() >> 20;
            self.kill(
                SIGKILL,
                &format!("out of memory; its {mebibytes} MiB can be raised with --set process_memory=SIZE"),
            );
        }
    }

    /// If the process is dead, or cannot go on. `place` puts a PC into words.
    pub(super) fn ending(&self, place: &dyn Fn(VirtualAddress) -> String) -> Option<Ending> {
        let killed = |FatalSignal { number, pc, cause }: &FatalSignal| {
            let separator = if cause.is_empty() { "" } else { ": " };
            let message = format!("killed by {} at {}{separator}{cause}", signals::name(*number), place(*pc));
            Ending::Killed { signal: *number, message }
        };
        let death = self.exit_status.map(Ending::Exited).or(self.fatal_signal.as_ref().map(killed));
        death.or_else(|| self.deadlock(place))
    }

    fn deadlock(&self, place: &dyn Fn(VirtualAddress) -> String) -> Option<Ending> {
        if self.deadline.is_some() || self.threads.running().next().is_some() {
            return None;
        }
        let describe = |(id, thread): (&u32, &Thread)| {
            let awaited = match thread.wait.map(|wait| wait.on) {
                _ if self.signals.stopped => "SIGCONT after SIGSTOP".to_owned(),
                Some(Awaited::Futex { address, .. }) => format!("futex {address:#x}"),
                Some(Awaited::Files) => "a descriptor".to_owned(),
                _ => "a signal".to_owned(),
            };
            format!("thread {id} waits for {awaited}, at {}", place(VirtualAddress(thread.registers.pc)))
        };
        let waits: Vec<_> = self.threads.all.iter().take(MOST_WAITERS_NAMED).map(describe).collect();
        Some(Ending::Fault(format!("deadlock: {}", waits.join("; "))))
    }
}
