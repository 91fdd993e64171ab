//! When recording was on.

use std::ops::Range;

/// A row of `recorded_periods`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Period {
    pub cycles: Range<u64>,
    /// Fewer than `cycles` if it stands for several periods and the gaps between them.
    pub recorded: u64,
}

impl Period {
    pub fn unbroken(cycles: Range<u64>) -> Period {
        Period { recorded: cycles.end - cycles.start, cycles }
    }

    pub fn is_unbroken(&self) -> bool {
        self.recorded == self.cycles.end - self.cycles.start
    }

    /// Exact, unless it is broken and lies only partly in `cycles`.
    pub fn recorded_in(&self, cycles: &Range<u64>) -> u64 {
        let inside = self.cycles.end.min(cycles.end).saturating_sub(self.cycles.start.max(cycles.start));
        let length = self.cycles.end.saturating_sub(self.cycles.start);
        match inside == length {
            true => self.recorded,
            false => (u128::from(self.recorded) * u128::from(inside) / u128::from(length)) as u64,
        }
    }
}
