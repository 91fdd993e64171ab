//! A debugger's watchpoints. They are the simulator's own: the guest's debug registers play no part.

use crate::Cpu;

/// A range of virtual addresses, and the kinds of access to stop before.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Watchpoint {
    pub address: u64,
    pub bytes: u64,
    pub reads: bool,
    pub writes: bool,
}

impl Cpu {
    pub fn watchpoints(&self) -> &[Watchpoint] {
        &self.watchpoints
    }

    pub fn set_watchpoints(&mut self, watchpoints: Vec<Watchpoint>) {
        self.watchpoints = watchpoints;
        self.flush_translations();
    }

    pub(crate) fn watching(&self, address: u64, bytes: u64) -> impl Iterator<Item = &Watchpoint> {
        self.watchpoints.iter().filter(move |watched| {
            watched.address.wrapping_sub(address) < bytes || address.wrapping_sub(watched.address) < watched.bytes
        })
    }
}
