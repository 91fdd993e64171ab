//! What the PMU needs to know about the rest of the core.

use super::{CYCLE_COUNTER, EVENT_COUNTERS};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PmuContext {
    pub el: u8,
    /// True at EL3.
    pub secure: bool,
    /// HCR_EL2.TGE.
    pub tge: bool,
    pub mdcr_el2: u64,
    pub mdcr_el3: u64,
}

impl Default for PmuContext {
    /// Non-secure EL1, with MDCR_EL2 and MDCR_EL3 as they reset.
    fn default() -> PmuContext {
        PmuContext { el: 1, secure: false, tge: false, mdcr_el2: EVENT_COUNTERS.into(), mdcr_el3: 0 }
    }
}

impl PmuContext {
    pub(super) fn is_under_el2(&self) -> bool {
        self.el < 2 && !self.secure
    }

    /// MDCR_EL2.HPMN as it acts: the counters from this one up belong to EL2.
    pub fn hpmn(&self) -> u8 {
        (self.mdcr_el2 as u8 & 31).min(EVENT_COUNTERS)
    }

    pub(super) fn hpme(&self) -> bool {
        self.mdcr_el2 & 1 << 7 != 0
    }

    pub(super) fn spme(&self) -> bool {
        self.mdcr_el3 & 1 << 17 != 0
    }

    /// PMCR_EL0.N.
    pub(super) fn visible_counters(&self) -> u8 {
        if self.is_under_el2() { self.hpmn() } else { EVENT_COUNTERS }
    }

    /// The bits of the mask registers that can be reached from here.
    pub fn visible(&self) -> u32 {
        1 << CYCLE_COUNTER | ((1 << self.visible_counters()) - 1)
    }

    /// Whether the filter in a PMEVTYPER or PMCCFILTR value lets a counter count here.
    pub(super) fn passes(&self, event_type: u32) -> bool {
        let [p, u, nsk, nsu, nsh, m] = [31, 30, 29, 28, 27, 26].map(|bit| event_type >> bit & 1 != 0);
        match (self.el, self.secure) {
            (0, true) => !u,
            (0, false) => u == nsu,
            (1, true) => !p,
            (1, false) => p == nsk,
            (2, _) => nsh,
            _ => m == p,
        }
    }
}

/// The debug authentication inputs, which a chip ties off or a debugger drives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Authentication {
    pub dbgen: bool,
    pub niden: bool,
    pub spiden: bool,
    pub spniden: bool,
}

impl Authentication {
    pub(super) fn allows_secure_counting(self) -> bool {
        (self.dbgen || self.niden) && (self.spiden || self.spniden)
    }
}
