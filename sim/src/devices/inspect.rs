//! What a debugger sees of the devices. Each read is made on a copy of them all, so it cannot disturb any.

use super::{BusAccess, Devices, GicAccessor, Privilege};
use crate::checkpoint::StoredAs;
use pmusim_isa::SysReg;
use pmusim_model::Cycle;

impl Devices {
    /// It has no console.
    fn copy(&self) -> Option<Devices> {
        Devices::from_stored(self.to_stored()).ok()
    }

    /// What a core would read. None if nothing is there.
    pub fn peek(&self, access: BusAccess) -> Option<u64> {
        self.find(&access)?;
        self.copy()?.read(access)
    }

    /// What a core would read at its own level, or else at the lowest that may.
    pub fn peek_gic(&self, core: usize, register: SysReg, who: GicAccessor, now: Cycle) -> Option<u64> {
        let mut copy = self.copy()?;
        let mut levels = (who.el.max(1)..=3).map(|el| GicAccessor { el, ..who });
        let who = levels.find(|who| copy.check_gic(core, register, false, who).is_ok())?;
        copy.access_gic(core, (register, None), &who, now).ok()
    }

    /// What a core would read at EL3, from which no timer is hidden.
    pub fn peek_timer(&self, core: usize, register: SysReg, now: Cycle) -> Option<u64> {
        self.copy()?.read_timer(core, register, Privilege { el: 3, secure: true, secure_timer: true }, now).ok()
    }
}
