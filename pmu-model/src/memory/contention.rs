//! Notices a line that goes back and forth between cores. It changes no timing, but tells whoever drives the cores
//! when their order matters.

use super::Line;
use crate::{Cycle, Cycles};
use serde::{Deserialize, Serialize};

/// A line that moves twice within so many cycles is contended. Cores that run a hundred cycles apart can misplace
/// a rarer move by little more than 1% of the time between two.
const WINDOW_CYCLES: Cycles = Cycles(8192);
/// Contention is taken to last for so many instructions of all cores, so that sleep and an emulated kernel's time do not
/// end it. Threads on a lock settle into one of several rhythms, and one access out of order may put them into another.
const LASTING_INSTRUCTIONS: u64 = 65_536;
/// When it has come back after a lull of up to so many, it is taken to last twice as long as that lull.
const LONGEST_LULL: u64 = 2 << 20;
const REMEMBERED_MOVES: usize = 256;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Contention {
    /// Lines, each with the end of the window that its last move opened.
    moves: Vec<(Line, Cycle)>,
    /// The cores' count of instructions at which it ends.
    end: u64,
    /// The count at which a line was last contended, and the longest lull so far.
    last_seen: Option<u64>,
    lull: u64,
}

impl Default for Contention {
    fn default() -> Contention {
        Contention { moves: vec![Default::default(); REMEMBERED_MOVES], end: 0, last_seen: None, lull: 0 }
    }
}

impl Contention {
    /// A core has taken a line away from another, or read what another had just written.
    pub fn note_move(&mut self, line: Line, time: Cycle, instructions: u64) {
        // Contended variables are often whole pages apart.
        let slot = (line.0 ^ line.0 >> 8 ^ line.0 >> 16) as usize % REMEMBERED_MOVES;
        let (earlier, window_end) = std::mem::replace(&mut self.moves[slot], (line, time + WINDOW_CYCLES));
        if earlier == line && time < window_end {
            let lull = self.last_seen.replace(instructions).map(|last| instructions.saturating_sub(last));
            self.lull = self.lull.max(lull.filter(|&lull| lull <= LONGEST_LULL).unwrap_or(0));
            self.end = self.end.max(instructions.saturating_add(LASTING_INSTRUCTIONS.max(2 * self.lull)));
        }
    }

    /// A core has been woken beside another. The first time, nothing is known yet of their lulls.
    pub fn expect(&mut self, instructions: u64) {
        let lasting = if self.last_seen.is_some() { LASTING_INSTRUCTIONS } else { LONGEST_LULL };
        self.end = self.end.max(instructions.saturating_add(lasting));
        self.last_seen.get_or_insert(instructions);
    }

    pub fn forget_times(&mut self) {
        self.moves.fill(Default::default());
    }

    #[inline]
    pub fn lasts_at(&self, instructions: u64) -> bool {
        instructions < self.end
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_line_that_soon_moves_again_is_contended() {
        let mut contention = Contention::default();
        (1..1000).for_each(|line| contention.note_move(Line(line), Cycle(line), 7));
        contention.note_move(Line(999), Cycle(999) + WINDOW_CYCLES, 7);
        assert!(!contention.lasts_at(7));
        contention.note_move(Line(999), Cycle(10_000), 7);
        assert!(contention.lasts_at(6 + LASTING_INSTRUCTIONS) && !contention.lasts_at(7 + LASTING_INSTRUCTIONS));
    }

    #[test]
    fn it_lasts_through_a_lull_like_one_that_it_has_seen() {
        let lasts_after = |lull: u64| {
            let mut contention = Contention::default();
            [0, 0, lull].into_iter().for_each(|instructions| contention.note_move(Line(1), Cycle(1), instructions));
            contention.lasts_at(2 * lull)
        };
        assert_eq!([LONGEST_LULL, LONGEST_LULL + 1].map(lasts_after), [true, false]);
    }
}
