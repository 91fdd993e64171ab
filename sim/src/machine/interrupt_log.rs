//! Follows a core's exceptions from their entry to their return, and makes a note of each that was recorded.

use crate::checkpoint::{stored, stored_as};
use crate::devices::PendingInterrupt;
use pmusim_db::{Hold, Note};
use pmusim_isa::VirtualAddress;
use pmusim_model::{Cycle, Cycles};

/// Past so many, the outermost is taken never to return.
const MAX_NESTED: usize = 16;

#[derive(Clone, Debug)]
pub struct TakenInterrupt {
    pub pending: PendingInterrupt,
    pub cycle: Cycle,
    /// Of the instruction that it came before.
    pub pc: VirtualAddress,
    pub thread: u32,
    pub recorded: bool,
    /// Of its latency.
    pub parts: Vec<(Hold, Cycles)>,
}

#[derive(Clone, Debug)]
struct OpenInterrupt {
    taken: TakenInterrupt,
    /// Synchronous exceptions inside its handler, whose returns are not its own.
    nested: u32,
}

#[derive(Default)]
pub struct InterruptLog {
    /// The innermost is last.
    open: Vec<OpenInterrupt>,
    /// When each open synchronous exception was taken, if it was recorded. The innermost is last.
    synchronous: Vec<Option<Cycle>>,
}

impl OpenInterrupt {
    fn note(self, core: usize, return_cycle: Option<Cycle>) -> Option<Note> {
        let TakenInterrupt {
            pending: PendingInterrupt { intid, raised_cycle },
            cycle: taken_cycle,
            pc,
            thread,
            recorded,
            parts,
        } = self.taken;
        recorded.then_some(Note::Interrupt {
            core: core as u8,
            intid,
            raised_cycle,
            taken_cycle,
            return_cycle,
            pc,
            thread,
            parts,
        })
    }
}

impl InterruptLog {
    pub fn take_interrupt(&mut self, core: usize, taken: TakenInterrupt) -> Option<Note> {
        self.open.push(OpenInterrupt { taken, nested: 0 });
        (self.open.len() > MAX_NESTED).then(|| self.open.remove(0))?.note(core, None)
    }

    pub fn is_in_handler(&self) -> bool {
        !self.open.is_empty()
    }

    pub fn take_synchronous(&mut self, recorded_at: Option<Cycle>) {
        self.synchronous.push(recorded_at);
        self.synchronous.drain(..self.synchronous.len().saturating_sub(MAX_NESTED));
        if let Some(innermost) = self.open.last_mut() {
            innermost.nested = innermost.nested.saturating_add(1);
        }
    }

    pub fn return_from_exception(&mut self, core: usize, now: Cycle) -> Option<Note> {
        match self.open.last_mut() {
            Some(OpenInterrupt { nested: 0, .. }) => return self.open.pop()?.note(core, Some(now)),
            Some(innermost) => innermost.nested -= 1,
            None => {}
        }
        Some(Note::ExceptionEnded { core: core as u8, taken_cycle: self.synchronous.pop()??, return_cycle: now })
    }

    /// Ends them all, with no return or as if each had `returned` then.
    pub fn close(&mut self, core: usize, returned: Option<Cycle>) -> Vec<Note> {
        let ended =
            |taken| Some(Note::ExceptionEnded { core: core as u8, taken_cycle: taken, return_cycle: returned? });
        let synchronous = self.synchronous.drain(..).flatten().filter_map(ended);
        self.open.drain(..).filter_map(|open| open.note(core, returned)).chain(synchronous).collect()
    }
}

// The log is closed before a checkpoint is saved, so only one of format 1 has anything open.
stored_as!(struct InterruptLog => stored::InterruptLog { open } transient { synchronous });
stored_as!(struct OpenInterrupt => stored::OpenInterrupt { taken, nested });
stored_as!(struct TakenInterrupt => stored::TakenInterrupt { pending, cycle, pc, recorded } transient { thread, parts });

#[cfg(test)]
mod tests {
    use super::*;

    fn taken(intid: u32) -> TakenInterrupt {
        TakenInterrupt {
            pending: PendingInterrupt { intid, raised_cycle: Cycle::RESET },
            cycle: Cycle(5),
            pc: VirtualAddress(0),
            thread: 0,
            recorded: true,
            parts: Vec::new(),
        }
    }

    fn summary(note: Note) -> (u32, Option<u64>) {
        let Note::Interrupt { intid, return_cycle, .. } = note else { panic!("{note:?}") };
        (intid, return_cycle.map(|cycle| cycle.0))
    }

    #[test]
    fn each_return_ends_the_innermost_exception() {
        let mut log = InterruptLog::default();
        log.take_interrupt(0, taken(30));
        log.take_synchronous(None);
        log.take_interrupt(0, taken(31));
        let returns = [10, 20, 30, 40].map(|now| log.return_from_exception(0, Cycle(now)).map(summary));
        assert_eq!(returns, [Some((31, Some(10))), None, Some((30, Some(30))), None]);
    }

    #[test]
    fn handlers_that_never_return_are_all_noted_unless_unrecorded() {
        let mut log = InterruptLog::default();
        let interrupts = (0..40).map(|intid| TakenInterrupt { recorded: intid % 2 == 0, ..taken(intid) });
        let mut notes: Vec<_> = interrupts.filter_map(|interrupt| log.take_interrupt(0, interrupt)).collect();
        assert_eq!(log.open.len(), MAX_NESTED);
        notes.extend(log.close(0, None));
        assert!(notes.into_iter().map(summary).eq((0..40).step_by(2).map(|intid| (intid, None))));
    }
}
