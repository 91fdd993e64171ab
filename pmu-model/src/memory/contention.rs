//! Notices a line that goes back and forth between cores. It changes no timing, but tells whoever drives the cores
//! when their order matters.

use serde::{Deserialize, Serialize};

/// A line that moves twice within so many cycles is contended, and stays so for as long again. Cores that run a
/// hundred cycles apart can misplace a rarer move by little more than 1% of the time between two.
const WINDOW_CYCLES: u64 = 8192;
const REMEMBERED_MOVES: usize = 256;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Contention {
    /// Lines, each with the end of the window that its last move opened.
    moves: Vec<(u64, u64)>,
    end: u64,
}

impl Default for Contention {
    fn default() -> Contention {
        Contention { moves: vec![(0, 0); REMEMBERED_MOVES], end: 0 }
    }
}

impl Contention {
    /// A core has taken a line away from another, or read what another had just written.
    pub fn note_move(&mut self, line: u64, time: u64) {
        // Contended variables are often whole pages apart.
        let slot = (line ^ line >> 8 ^ line >> 16) as usize % REMEMBERED_MOVES;
        let (earlier, window_end) = std::mem::replace(&mut self.moves[slot], (line, time + WINDOW_CYCLES));
        if earlier == line && time < window_end {
            self.end = self.end.max(time + WINDOW_CYCLES);
        }
    }

    #[inline]
    pub fn lasts_at(&self, time: u64) -> bool {
        time < self.end
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_line_that_soon_moves_again_is_contended() {
        let mut contention = Contention::default();
        (1..1000).for_each(|line| contention.note_move(line, line));
        contention.note_move(999, 999 + WINDOW_CYCLES);
        assert!(!contention.lasts_at(0));
        contention.note_move(999, 10_000);
        assert!(contention.lasts_at(10_000 + WINDOW_CYCLES - 1) && !contention.lasts_at(10_000 + WINDOW_CYCLES));
    }
}
