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
const REMEMBERED_MOVES: usize = 256;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Contention {
    /// Lines, each with the end of the window that its last move opened.
    moves: Vec<(Line, Cycle)>,
    /// The cores' count of instructions at which it ends.
    end: u64,
}

impl Default for Contention {
    fn default() -> Contention {
        Contention { moves: vec![Default::default(); REMEMBERED_MOVES], end: 0 }
    }
}

impl Contention {
    /// A core has taken a line away from another, or read what another had just written.
    pub fn note_move(&mut self, line: Line, time: Cycle, instructions: u64) {
        // Contended variables are often whole pages apart.
        let slot = (line.0 ^ line.0 >> 8 ^ line.0 >> 16) as usize % REMEMBERED_MOVES;
        let (earlier, window_end) = std::mem::replace(&mut self.moves[slot], (line, time + WINDOW_CYCLES));
        if earlier == line && time < window_end {
            self.begin(instructions);
        }
    }

    pub fn begin(&mut self, instructions: u64) {
        self.end = instructions.saturating_add(LASTING_INSTRUCTIONS);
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
}
