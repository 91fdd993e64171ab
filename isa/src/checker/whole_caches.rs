//! Maintenance by set and way. Software can only use it on a whole cache, so the operation on way 0 of set 0 stands for all.

use super::data::{is_only_in_cache, maintained, unified};
use super::{Checker, CheckerScope, Remedy, restamp, stamp_of};
use crate::memory::PAGE_MASK;
use crate::{MemoryType, Pages};

/// The operands for that way and set.
const L1: u32 = 0;
const L2: u32 = 2;

impl Checker<'_> {
    pub(crate) fn meet_core(self, pages: &Pages) {
        self.shadow.entries.borrow_mut().push(pages.clone());
    }

    /// Its words may change from now on.
    pub(crate) fn meet_cached_page(self, address: u64) {
        if self.scope() == CheckerScope::All {
            self.shadow.dirty_pages.borrow_mut().insert(address & PAGE_MASK);
        }
    }

    /// The Cortex-A53 cleans for `dc isw` too.
    pub(crate) fn maintain_set_way(self, operand: u32, invalidates: bool, has_l2: bool) {
        let reaches_memory = operand == if has_l2 { L2 } else { L1 };
        if !reaches_memory && operand != L1 {
            return;
        }
        self.apply_remedies(|remedy| reaches_memory && matches!(remedy, Remedy::Clean { .. }));
        let (mut dirty, mut copied) = (self.shadow.dirty_pages.take(), self.shadow.copied_pages.borrow_mut());
        if reaches_memory && invalidates {
            dirty.extend(copied.drain());
        }
        for &page in &dirty {
            if self.page(page).iter().fold(false, |any, word| any | is_only_in_cache(&stamp_of(word))) {
                self.mind_instruction_caches(page);
            } else if !(reaches_memory && invalidates) {
                continue;
            }
            restamp(
                self.page(page),
                |stamp| if reaches_memory { maintained(stamp, invalidates) } else { unified(stamp) },
            );
        }
        match (reaches_memory, invalidates) {
            (false, _) => drop(self.shadow.dirty_pages.replace(dirty)),
            (true, false) => copied.extend(dirty),
            (true, true) => {}
        }
        let entries = self.shadow.entries.borrow();
        let in_use =
            entries.iter().flat_map(Pages::data_locations).filter(|page| page.memory_type() == MemoryType::Cached);
        in_use.for_each(|page| self.meet_cached_page(page.address()));
    }
}
