//! Short cuts past the micro-TLBs and first-level caches. A filter holds only pages and lines that an access
//! would hit without changing anything, so it can be emptied, or ignored, at any time.

use super::{LINE_BYTES, Line, VirtualPage};
use pmusim_isa::{Location, VirtualAddress};

const PAGES: usize = 256;
const LINES: usize = 1024;
const EMPTY: u64 = u64::MAX;

#[derive(Clone)]
pub(crate) struct Filter {
    pages: [VirtualPage; PAGES],
    /// Twice the line number, plus one if a store may pass too.
    lines: [u64; LINES],
}

impl Default for Filter {
    fn default() -> Filter {
        Filter { pages: [VirtualPage::NONE; PAGES], lines: [EMPTY; LINES] }
    }
}

impl Filter {
    /// An uncached location's type bits keep it from matching.
    #[inline]
    pub fn passes(&self, address: VirtualAddress, location: Location, store: bool) -> bool {
        let (page, line) = (VirtualPage::of(address), location.typed_address() / LINE_BYTES);
        let permitted = self.lines[line as usize % LINES] | u64::from(!store);
        self.has_page(page) & (permitted == line << 1 | 1)
    }

    #[inline]
    pub(super) fn has_page(&self, page: VirtualPage) -> bool {
        self.pages[page.slot_among(PAGES)] == page
    }

    pub(super) fn admit_page(&mut self, page: VirtualPage) {
        self.pages[page.slot_among(PAGES)] = page;
    }

    pub(super) fn forget_page(&mut self, page: VirtualPage) {
        self.pages[page.slot_among(PAGES)] = VirtualPage::NONE;
    }

    pub(super) fn forget_pages(&mut self) {
        self.pages.fill(VirtualPage::NONE);
    }

    pub(super) fn admit_line(&mut self, line: Line, writable: bool) {
        self.lines[line.slot_among(LINES)] = line.0 << 1 | u64::from(writable);
    }

    pub(super) fn forget_line(&mut self, line: Line) {
        self.lines[line.slot_among(LINES)] = EMPTY;
    }

    pub(super) fn forget_lines(&mut self) {
        self.lines.fill(EMPTY);
    }
}
