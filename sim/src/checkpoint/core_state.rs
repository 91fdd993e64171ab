//! The conversions of what the other crates keep for a core. They know nothing of checkpoints.

use super::{StoredAs, stored, stored_as};
use anyhow::{Result, ensure};
use pmusim_isa::{CheckerScope, CheckerState, CpuState, Monitor, VirtualAddress};
use pmusim_model::pmu::{Authentication, Gates, Interim, Pmu, PmuContext, PmuCounter, PmuRegister};
use pmusim_model::{CostId, Cycle, Cycles, Totals};
use std::collections::BTreeMap;

stored_as!(struct CpuState => stored::CpuState {
    general, vectors, pc, pstate, fpcr, fpsr, event, monitor, store_exclusive_failed, system,
});
stored_as!(struct Monitor => stored::Monitor { address, physical, bytes, value });

stored_as!(struct Pmu => stored::Pmu {
    authentication, context, control, select, user_enable, overflows, interrupts, counters, undivided, gates, deadline,
    interim,
} then check_pmu);
stored_as!(struct Authentication => stored::Authentication { dbgen, niden, spiden, spniden });
stored_as!(struct PmuContext => stored::PmuContext { el, secure, tge, mdcr_el2, mdcr_el3 });
stored_as!(struct PmuCounter => stored::PmuCounter { event_type, value, seen });
stored_as!(struct Gates => stored::Gates { switched_on, enabled, permitted, counting });
stored_as!(struct Interim => stored::Interim { gates, silent_wraps });
stored_as!(enum PmuRegister => stored::PmuRegister {
    Control, EnableSet, EnableClear, OverflowSet, OverflowClear, InterruptSet, InterruptClear, SoftwareIncrement, Select,
    CommonEvents(half), UserEnable, Count(counter), Type(counter), SelectedCount, SelectedType,
});

fn check_pmu(pmu: &Pmu) -> Result<()> {
    ensure!(u32::from(pmu.select) < u32::BITS, "a PMU selects no counter");
    Ok(())
}

impl StoredAs<stored::Checker> for CheckerState {
    fn to_stored(&self) -> stored::Checker {
        let CheckerState { scope, pages, writers, zero_filled } = self;
        let (follows_data, zero_filled) = (*scope == CheckerScope::All, zero_filled.clone());
        stored::Checker { follows_data, pages: pages.to_stored(), writers: writers.to_stored(), zero_filled }
    }

    fn from_stored(
        stored::Checker { follows_data, pages, writers, zero_filled }: stored::Checker,
    ) -> Result<CheckerState> {
        let scope = if follows_data { CheckerScope::All } else { CheckerScope::Code };
        Ok(CheckerState {
            scope,
            pages: StoredAs::from_stored(pages)?,
            writers: StoredAs::from_stored(writers)?,
            zero_filled,
        })
    }
}

macro_rules! stored_as_number {
    ($($name:ident),*) => {$(
        impl StoredAs<u64> for $name {
            fn to_stored(&self) -> u64 {
                self.0
            }

            fn from_stored(stored: u64) -> Result<$name> {
                Ok($name(stored))
            }
        }
    )*};
}

stored_as_number!(Cycle, Cycles, VirtualAddress);

/// By name, so that the events and causes can grow.
impl StoredAs<BTreeMap<String, u64>> for Totals {
    fn to_stored(&self) -> BTreeMap<String, u64> {
        CostId::all().map(|cost| (cost.name().to_owned(), self[cost])).collect()
    }

    fn from_stored(stored: BTreeMap<String, u64>) -> Result<Totals> {
        let mut totals = Totals::default();
        CostId::all().for_each(|cost| totals[cost] = stored.get(cost.name()).copied().unwrap_or_default());
        Ok(totals)
    }
}
