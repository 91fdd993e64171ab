//! Short cuts past the micro-TLBs and first-level caches. A filter holds only pages and lines that an access
//! would hit without changing anything, so it can be emptied, or ignored, at any time.

use super::{LINE_BYTES, PAGE_BYTES};
use pmusim_isa::Location;

const PAGES: usize = 256;
const LINES: usize = 1024;
const EMPTY: u64 = u64::MAX;

#[derive(Clone)]
pub(crate) struct Filter {
    pages: [u64; PAGES],
    /// Twice the line number, plus one if a store may pass too.
    lines: [u64; LINES],
}

impl Default for Filter {
    fn default() -> Filter {
        Filter { pages: [EMPTY; PAGES], lines: [EMPTY; LINES] }
    }
}

impl Filter {
    /// An uncached location's type bits keep it from matching.
    #[inline]
    pub fn passes(&self, address: u64, location: Location, store: bool) -> bool {
        let (page, line) = (address / PAGE_BYTES, location.bits() / LINE_BYTES);
        let permitted = self.lines[line as usize % LINES] | u64::from(!store);
        self.has_page(page) & (permitted == line << 1 | 1)
    }

    #[inline]
    pub(super) fn has_page(&self, page: u64) -> bool {
        self.pages[page as usize % PAGES] == page
    }

    pub(super) fn admit_page(&mut self, page: u64) {
        self.pages[page as usize % PAGES] = page;
    }

    pub(super) fn forget_page(&mut self, page: u64) {
        self.pages[page as usize % PAGES] = EMPTY;
    }

    pub(super) fn forget_pages(&mut self) {
        self.pages.fill(EMPTY);
    }

    pub(super) fn admit_line(&mut self, line: u64, writable: bool) {
        self.lines[line as usize % LINES] = line << 1 | u64::from(writable);
    }

    pub(super) fn forget_line(&mut self, line: u64) {
        self.lines[line as usize % LINES] = EMPTY;
    }

    pub(super) fn forget_lines(&mut self) {
        self.lines.fill(EMPTY);
    }
}
