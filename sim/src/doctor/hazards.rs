//! What the checker has found, and the words for it.

use super::slips::ACCESS_TO_NOTHING;
use super::{Case, Doctor, Occasion, Slip, Symptom};
use crate::checkpoint::{stored, stored_as};
use pmusim_isa::{Bypasser, Hazard, HazardKind, PAGE_BYTES, Remedy, VirtualAddress};

/// Further mistakes of one kind are left out.
const MOST_OF_A_KIND: usize = 8;
const MOST_DOUBTS: usize = 64;

/// A hazard that sound code has too, while it is between a write and its maintenance.
#[derive(Clone, Copy, Debug)]
pub(super) struct Doubt {
    pub occasion: Occasion,
    pub hazard: Hazard,
    remedy: Remedy,
}

stored_as!(struct Hazard => stored::Hazard { kind, address, writer });
stored_as!(enum Bypasser => stored::Bypasser { Device, Core, TableWalk });
stored_as!(enum HazardKind => stored::HazardKind {
    ReadUncleaned(by), WroteUnderDirty(by), NotInvalidated, Discarded(at), Overwritten(at), CodeNotCleaned,
    CodeNotInvalidated, StaleTranslation { may_be_in_progress }, Unwritten,
});

impl Doctor {
    /// Two hazards of a kind are one mistake if they have the same use, or the same write. A driver starts its device with one
    /// store whatever the buffer, so that store tells nothing.
    pub fn note_hazard(&mut self, occasion: Occasion, hazard: Hazard) {
        let is_used_by_device = matches!(
            hazard.kind,
            HazardKind::ReadUncleaned(Bypasser::Device) | HazardKind::WroteUnderDirty(Bypasser::Device)
        );
        let repeats = |earlier: &Case| {
            let Symptom::Hazard(other) = earlier.symptom else { return false };
            let is_same_buffer =
                hazard.kind != HazardKind::NotInvalidated || hazard.address.abs_diff(other.address) < PAGE_BYTES;
            earlier.occasion.pc == occasion.pc && !is_used_by_device
                || other.writer.is_some() && other.writer == hazard.writer && is_same_buffer
        };
        if self.has_room_for(code(hazard), repeats) {
            self.cases.push(Case { occasion, symptom: Symptom::Hazard(hazard) });
        }
    }

    /// One for each instruction. The `slip` is slow to put into words.
    pub fn note_access_to_nothing(&mut self, occasion: Occasion, slip: impl FnOnce() -> Slip) {
        if self.has_room_for(ACCESS_TO_NOTHING, |earlier| earlier.occasion.pc == occasion.pc) {
            self.cases.push(Case { occasion, symptom: Symptom::Slip(slip()) });
        }
    }

    fn has_room_for(&self, code: &str, repeats: impl Fn(&Case) -> bool) -> bool {
        let mut earlier = self.cases.iter().filter(|case| case.symptom.cause().0 == code);
        earlier.clone().count() < MOST_OF_A_KIND && !earlier.any(repeats)
    }

    /// The hazard is a finding only if its `remedy` never comes. Says whether it is kept.
    pub fn doubt(&mut self, occasion: Occasion, hazard: Hazard, remedy: Remedy) -> bool {
        let is_kept = self.doubts.len() < MOST_DOUBTS && self.doubts.iter().all(|doubt| doubt.remedy != remedy);
        self.doubts.extend(is_kept.then_some(Doubt { occasion, hazard, remedy }));
        is_kept
    }

    pub fn drop_doubts(&mut self, is_applied: impl Fn(Remedy) -> bool) {
        self.doubts.retain(|doubt| !is_applied(doubt.remedy));
    }
}

pub(super) fn code(hazard: Hazard) -> &'static str {
    match hazard.kind {
        HazardKind::ReadUncleaned(_) | HazardKind::WroteUnderDirty(_) => "cache-not-cleaned",
        HazardKind::NotInvalidated => "cache-not-invalidated",
        HazardKind::Discarded(_) | HazardKind::Overwritten(_) => "dirty-neighbour",
        HazardKind::CodeNotCleaned | HazardKind::CodeNotInvalidated => "stale-code",
        HazardKind::StaleTranslation { .. } => "stale-translation",
        HazardKind::Unwritten => "unwritten-memory",
    }
}

pub(super) fn message(Hazard { kind, address, .. }: Hazard) -> String {
    let who = |by: Bypasser| match by {
        Bypasser::Device => "a device",
        Bypasser::Core => "an uncached access",
        Bypasser::TableWalk => "an uncached table walk",
    };
    let place = |at: Option<VirtualAddress>| at.map(|pc| format!(" at pc {pc:#x}")).unwrap_or_default();
    match kind {
        HazardKind::ReadUncleaned(by) => format!(
            "{} read {address:#x} with no clean since a cached store, so it may get the older value from memory",
            who(by)
        ),
        HazardKind::WroteUnderDirty(by) => format!(
            "{} wrote {address:#x} with no clean since a cached store, so the cache may write its older value back over it",
            who(by)
        ),
        HazardKind::NotInvalidated => format!(
            "a cached load read {address:#x} with no invalidate since a device or an uncached store wrote it, so it may get \
            an older value from the cache"
        ),
        HazardKind::Discarded(at) => format!(
            "{address:#x} was read after the `dc ivac`{} had invalidated its line while it was dirty: that may lose the \
            store, or write the line back over a device's data",
            place(at)
        ),
        HazardKind::Overwritten(at) => format!(
            "{address:#x} was read after the clean{} had written its line back over a device's data, because a store to a \
            neighbour had made the line dirty",
            place(at)
        ),
        HazardKind::CodeNotCleaned => format!(
            "the code at physical address {address:#x} ran with no `dc cvau` and `ic ivau` since it was written, so the old \
            instructions may run"
        ),
        HazardKind::CodeNotInvalidated => format!(
            "the code at physical address {address:#x} ran with no `ic ivau` since it was written and cleaned, so the old \
            instructions may run"
        ),
        HazardKind::StaleTranslation { .. } => format!(
            "address {address:#x} was used with no `tlbi` that covers it since its descriptor changed, so the TLB may give \
            the old translation"
        ),
        HazardKind::Unwritten => {
            format!("{address:#x} was read before anything had written it: that gives 0 here, but anything on a board")
        }
    }
}

pub(super) fn advice(hazard: Hazard) -> &'static str {
    match hazard.kind {
        HazardKind::ReadUncleaned(Bypasser::TableWalk) => {
            "make walks cacheable with the IRGN and ORGN fields of TCR, or clean each descriptor with `dc cvac`"
        }
        HazardKind::ReadUncleaned(_) => {
            "after the stores, run `dc cvac` on each line and then `dsb sy`, or map the data non-cacheable"
        }
        HazardKind::WroteUnderDirty(_) => {
            "before handing the buffer over, run `dc civac` on each line and then `dsb sy`, or map it non-cacheable"
        }
        HazardKind::NotInvalidated => {
            "run `dc ivac` on each line and then `dsb sy` once the writing has ended; one from before does not do, since a \
            core may fetch a line again at any time"
        }
        HazardKind::Discarded(_) | HazardKind::Overwritten(_) => {
            "give the device's buffer whole lines of its own: align its start and its size to 64 bytes. If it has \
            them, hand it over with `dc civac`, which loses nothing"
        }
        HazardKind::CodeNotCleaned | HazardKind::CodeNotInvalidated => {
            "for each line run `dc cvau`, `dsb ish`, `ic ivau`, `dsb ish`, and then `isb`, as __builtin___clear_cache does; \
            code that is fetched uncached needs `dc cvac` in place of `dc cvau`"
        }
        HazardKind::StaleTranslation { .. } => {
            "after the store run `dsb ishst`, `tlbi` (such as `vae1is`, whose operand is the address shifted right by 12), \
            `dsb ish` and `isb`"
        }
        HazardKind::Unwritten => {
            "have start-up code clear .bss, which a flat binary does not hold, or give the variable a value first"
        }
    }
}
