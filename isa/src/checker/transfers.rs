//! A device's data is in RAM at once here, but on a board it arrives until the device says that it is done. An invalidate
//! before then does not count.

use super::stamp::{Stamp, WordState};
use super::{Checker, around, restamp};
use crate::{LINE_BYTES, PAGE_BYTES};
use std::ops::Range;

/// Of a transfer in more pieces than this, the rest count as over at once.
const MAX_PIECES: usize = 16;

impl Checker<'_> {
    pub(super) fn begin_transfer(self, addresses: Range<u64>) {
        let pages = around(addresses.start, PAGE_BYTES).start..addresses.end;
        pages.step_by(PAGE_BYTES as usize).for_each(|page| self.meet_cached_page(page));
        self.shadow.has_transfer_started.set(true);
        let mut pieces = self.shadow.transfer.borrow_mut();
        match &mut pieces[..] {
            [.., last] if last.end == addresses.start => last.end = addresses.end,
            earlier if earlier.len() < MAX_PIECES => pieces.push(addresses),
            _ => {}
        }
    }

    pub(super) fn invalidate_during_transfer(self, address: u64) {
        if self.shadow.transfer.borrow().iter().any(|piece| piece.contains(&address)) {
            self.shadow.invalidated_early.borrow_mut().push(address);
        }
    }

    /// Whether a device has written RAM since the last call.
    pub fn take_transfer_start(self) -> bool {
        self.shadow.has_transfer_started.take()
    }

    /// The device is still at work.
    pub fn continue_transfer(self) {
        let stale = |stamp: Stamp| if stamp.is(WordState::Uncopied) { stamp.with(WordState::Stale) } else { stamp };
        for address in self.shadow.invalidated_early.take().into_iter().filter(|_| self.shadow.is_data_cache_on.get()) {
            let line = around(address, LINE_BYTES);
            for piece in self.shadow.transfer.borrow().iter().filter(|piece| piece.contains(&address)) {
                restamp(self.words(line.start.max(piece.start)..line.end.min(piece.end)), stale);
            }
        }
    }

    pub fn end_transfer(self) {
        self.shadow.transfer.borrow_mut().clear();
        self.shadow.invalidated_early.borrow_mut().clear();
    }
}
