//! Notices a line that goes back and forth between cores. It changes no timing, but tells whoever drives the cores
//! when their order matters.

use super::Line;
use crate::{Cycle, Cycles};
use serde::{Deserialize, Serialize};

/// A line that moves twice within so many cycles is contended, and stays so for as long again. Cores that run a
/// hundred cycles apart can misplace a rarer move by little more than 1% of the time between two.
const WINDOW_CYCLES: Cycles = Cycles(8192);
const REMEMBERED_MOVES: usize = 256;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Contention {
    /// Lines, each with the end of the window that its last move opened.
    moves: Vec<(Line, Cycle)>,
    end: Cycle,
}

impl Default for Contention {
    fn default() -> Contention {
        Contention { moves: vec![Default::default(); REMEMBERED_MOVES], end: Cycle::RESET }
    }
}

impl Contention {
    /// A core has taken a line away from another, or read what another had just written.
    pub fn note_move(&mut self, line: Line, time: Cycle) {
        // Contended variables are often whole pages apart.
        let slot = (line.0 ^ line.0 >> 8 ^ line.0 >> 16) as usize % REMEMBERED_MOVES;
        let (earlier, window_end) = std::mem::replace(&mut self.moves[slot], (line, time + WINDOW_CYCLES));
        if earlier == line && time < window_end {
            self.end = self.end.max(time + WINDOW_CYCLES);
        }
    }

    #[inline]
    pub fn lasts_at(&self, time: Cycle) -> bool {
        time < self.end
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_line_that_soon_moves_again_is_contended() {
        let mut contention = Contention::default();
        (1..1000).for_each(|line| contention.note_move(Line(line), Cycle(line)));
        contention.note_move(Line(999), Cycle(999) + WINDOW_CYCLES);
        assert!(!contention.lasts_at(Cycle::RESET));
        contention.note_move(Line(999), Cycle(10_000));
        let end = Cycle(10_000) + WINDOW_CYCLES;
        assert!(contention.lasts_at(end - Cycles::ONE) && !contention.lasts_at(end));
    }
}
