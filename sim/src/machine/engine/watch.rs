//! Where a run is to pause.

use super::Frame;
use crate::devices::Lookout;
use pmusim_isa::{Block, VirtualAddress};
use pmusim_model::Cycle;

/// Pausing changes no count.
#[derive(Clone, Debug)]
pub struct Watch {
    /// Since reset, over all cores.
    pub instructions: u64,
    pub cycle: Cycle,
    /// Sorted.
    pub addresses: Vec<VirtualAddress>,
    pub markers: bool,
    /// At most one for each task.
    pub frames: Vec<Frame>,
    /// Pause as soon as the guest [depends on time](crate::machine::Machine::depends_on_time).
    pub time_dependence: bool,
    /// Pause as soon as it has seen a text.
    pub lookout: Lookout,
    /// Run blocks of one instruction.
    pub single_step: bool,
}

impl Default for Watch {
    fn default() -> Watch {
        let (addresses, frames) = Default::default();
        Watch {
            instructions: u64::MAX,
            cycle: Cycle::NEVER,
            addresses,
            markers: false,
            frames,
            time_dependence: false,
            lookout: Lookout::default(),
            single_step: false,
        }
    }
}

impl Watch {
    /// How many of a block's instructions come before a watched address, which may not be the first if that has just been reported.
    #[inline]
    pub(super) fn instructions_before(&self, block: &Block, first_was_reported: bool) -> u64 {
        let first = block.pc.offset(first_was_reported.into());
        let next = self.addresses.get(self.addresses.partition_point(|&address| address < first));
        let within = next.filter(|address| address.beyond(block.pc) < block.bytes());
        within.map_or(u64::MAX, |&address| block.count_before(address) as u64)
    }
}

/// What a core has paused for, so that the run can go on from there.
#[derive(Default)]
pub struct Bookmarks {
    /// The PC and the core's count of instructions at its last pause for an address, and for a marker.
    pub(super) address: Option<(VirtualAddress, u64)>,
    pub(super) marker: Option<(VirtualAddress, u64)>,
    /// It has taken an exception or returned from one, since the last taken branch in a watched [`Frame`].
    pub changed_context: bool,
}
