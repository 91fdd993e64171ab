//! Where a core's instructions meet the checker.

use super::{CheckedAccess, CheckerScope, Stamp};
use crate::{AccessKind, Cpu, Location};

impl Cpu {
    /// Follows the part in one page of an access that has gone the slow way. Says whether the page could now go the fast one.
    pub(crate) fn show_checker(&self, access: CheckedAccess) -> bool {
        match self.ram.checker().filter(|_| access.bytes > 0) {
            Some(checker) if checker.scope() == CheckerScope::All => {
                checker.follow(access, || self.uses_value_of(checker, access.stamp));
                false
            }
            Some(checker) => access.write && self.el == 0 && checker.follow_code_store(access),
            None => false,
        }
    }

    /// `stamp` is its instruction's.
    pub(crate) fn show_maintenance(&self, kind: AccessKind, to_unification: bool, location: Location, stamp: Stamp) {
        let (Some(checker), address) = (self.ram.checker(), location.address()) else { return };
        match kind {
            AccessKind::InvalidateInstruction => checker.invalidate_instruction_line(address),
            _ if to_unification => checker.clean_to_unification(address),
            _ => checker.maintain_line(address, (kind != AccessKind::Invalidate, kind != AccessKind::Clean), stamp),
        }
    }
}
