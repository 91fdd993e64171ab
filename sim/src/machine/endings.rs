//! Ends a run in which every core is stuck, and takes stock when any run is over.

use super::Machine;
use super::verdict::{Complaint, HeldInterrupt};
use pmusim_db::Ending;

impl Machine {
    /// No core can do anything new.
    pub(super) fn stand_still(&mut self) {
        self.devices.catch_up(self.engine.latest_cycle(&self.cores));
        let coming = self.devices.coming_in_vain().into_iter().map(|waiting| (waiting, false));
        let all = self.devices.waiting().iter().map(|waiting| (*waiting, true)).chain(coming);
        let held = Vec::from_iter(all.filter_map(|(waiting, is_raised)| {
            Some(HeldInterrupt { waiting, is_raised, author: self.delays.author(waiting.obstacle?) })
        }));
        let complaints = self.referee().complaints(&held);
        self.finish(self.referee().standstill(&complaints));
        self.note_complaints(complaints);
    }

    fn note_complaints(&mut self, complaints: Vec<Complaint>) {
        for Complaint { core, pc, symptom } in complaints {
            self.doctor.note(self.cores[core].occasion(self.engine.cycle(core), pc), symptom);
        }
    }

    /// Reports what the guest has left undone. Call it once the machine has been shut down.
    pub fn take_stock(&mut self, ending: &Ending) {
        if *ending == Ending::Saved {
            return;
        }
        self.note_pending_interrupts();
        self.note_complaints(self.referee().missing_events());
        self.note_last_slips();
        if !ending.is_guests_own() {
            let storms = self.referee().storms();
            self.warnings.extend(if storms.is_empty() { self.retried_faults() } else { storms });
        }
    }
}
