//! The short cut past the micro-TLBs and first-level caches, which is kept in the core's own [`Pages`]. It lets through
//! only what would hit without changing anything.

use super::{Line, Side, VirtualPage};
use pmusim_isa::{Location, PageSlot, Pages, VirtualAddress};

/// With no pages it lets nothing through.
#[derive(Clone, Default)]
pub(crate) struct Filter(pub Option<Pages>);

impl Filter {
    #[inline(always)]
    pub fn passes(&self, side: Side, address: VirtualAddress, bytes: u8, store: bool) -> bool {
        self.0.as_ref().is_some_and(|pages| pages.hits(side, address, bytes, store))
    }

    #[inline]
    pub(super) fn has_page(&self, side: Side, address: VirtualAddress) -> bool {
        self.0.as_ref().is_some_and(|pages| pages.is_resident(side, address))
    }

    #[inline]
    pub(super) fn admit_page(&self, side: Side, address: VirtualAddress) {
        self.0.iter().for_each(|pages| pages.admit_page(side, address));
    }

    #[inline]
    pub(super) fn forget_page(&self, side: Side, page: VirtualPage) {
        self.0.iter().for_each(|pages| pages.forget_page(side, page.address()));
    }

    #[inline]
    pub(super) fn admit_line(&self, side: Side, at: (VirtualAddress, Location), writable: bool, owner: &mut PageSlot) {
        self.0.iter().for_each(|pages| pages.admit_line(side, at.0, at.1, writable, owner));
    }

    #[inline]
    pub(super) fn forget_line(&self, line: Line, owner: PageSlot) {
        self.0.iter().for_each(|pages| pages.forget_line(owner, line.address()));
    }
}
