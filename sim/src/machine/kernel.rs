//! Joins the tracker of a Linux kernel to the run.

use super::{End, Guest, Machine, News};
use crate::booted_kernel::{Sighting, Tracker};
use pmusim_isa::{Cpu, Sys};

impl Machine {
    pub(super) fn tracker(&self) -> Option<&Tracker> {
        match &self.guest {
            Guest::System { kernel, .. } => kernel.as_deref(),
            Guest::Process(_) => None,
        }
    }

    /// Shows the current core to the tracker, if there is one, and passes on what it sees.
    pub(super) fn track(&mut self, look: impl FnOnce(&mut Tracker, usize, &Cpu)) {
        let Guest::System { kernel: Some(tracker), .. } = &mut self.guest else { return };
        look(tracker, self.turn.core, &self.cpus[self.turn.core]);
        for sighting in std::mem::take(&mut tracker.sightings) {
            match sighting {
                Sighting::Switched { pid, thread } => {
                    self.leave_interrupts();
                    (self.core_mut().pid, self.core_mut().thread) = (pid, thread);
                }
                Sighting::Started(name) => self.news.push(News::ProcessStarted(name)),
                Sighting::Exited(name) => self.news.push(News::ProcessExited(name)),
                Sighting::Note(note) => self.note(note),
            }
        }
    }

    pub(super) fn track_register(&mut self, register: Sys, value: u64) {
        self.track(|tracker, core, cpu| tracker.register_written(core, cpu, register, value));
    }

    /// Whether the tracker needs to see the start of every block.
    #[inline]
    pub(super) fn track_block(&mut self) -> bool {
        let Some(address) = self.tracker().and_then(Tracker::awaited_address) else { return false };
        if self.cpu().pc == address {
            self.track(Tracker::address_reached);
        }
        true
    }

    /// Whether code with new symbols may yet be loaded.
    pub fn may_map_more(&self) -> bool {
        self.tracker().is_some() || matches!(self.guest, Guest::Process(_))
    }

    /// There is no second boot. A kernel that panics is told to reset.
    pub(super) fn reset_system(&mut self) {
        self.finish(if self.tracker().is_some_and(Tracker::is_reset_a_panic) { panicked() } else { End::Exited(0) });
    }

    /// However a kernel stops once it has panicked, by a reset or in a loop, the panic is what ended it.
    pub(super) fn blame_panic(&self, end: End) -> End {
        let is_in_panic = |tracker: &Tracker| self.cpus.iter().any(|cpu| tracker.is_in_panic(cpu));
        if self.tracker().is_some_and(is_in_panic) { panicked() } else { end }
    }

    /// The current core is about to take an interrupt. A panic lets those in only once it has said everything and
    /// waits for ever, as with `panic=0`.
    pub(super) fn track_interrupt(&mut self) {
        if self.tracker().is_some_and(|tracker| tracker.is_in_panic(self.cpu())) {
            self.finish(panicked());
        }
    }
}

fn panicked() -> End {
    End::Fault("the kernel panicked; its last lines say why (with no root file system, give --initrd)".into())
}
