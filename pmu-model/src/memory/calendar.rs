//! Resources that are busy over time.

use serde::{Deserialize, Serialize};

const WINDOW_WORDS: u64 = 1024;
/// Enough to number any one set of [`Buffers`].
const INDEX_BITS: u32 = 4;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Word {
    /// Its first cycle, divided by 64.
    number: u64,
    busy: u64,
}

/// A shared resource, booked cycle by cycle. A core that is a little behind the others can still take the
/// cycles that they left free.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Calendar(Vec<Word>);

impl Default for Calendar {
    fn default() -> Calendar {
        Calendar(vec![Word::default(); WINDOW_WORDS as usize])
    }
}

impl Calendar {
    /// Takes the first `cycles` free cycles from `time` on, and returns `time` plus the wait.
    pub fn book(&mut self, mut time: u64, cycles: u64) -> u64 {
        let mut left = cycles;
        while left > 0 {
            let number = time / 64;
            let word = &mut self.0[(number % WINDOW_WORDS) as usize];
            if word.number > number {
                // Older than the window, so nothing is known against it.
                return time + left - cycles;
            } else if word.number < number {
                *word = Word { number, busy: 0 };
            }
            let (offset, ahead) = (time % 64, word.busy >> (time % 64));
            let free = u64::from(ahead.trailing_zeros()).min(64 - offset).min(left);
            if free == 0 {
                time += u64::from(ahead.trailing_ones());
            } else {
                word.busy |= u64::MAX >> (64 - free) << offset;
                (time, left) = (time + free, left - free);
            }
        }
        time - cycles
    }
}

/// Buffers, each with the time at which it comes free.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Buffers(Vec<u64>);

/// A buffer that can be had at `time`.
#[derive(Clone, Copy)]
pub(super) struct Claim {
    pub index: usize,
    pub time: u64,
}

impl Buffers {
    pub fn new(count: usize) -> Buffers {
        Buffers(vec![0; count])
    }

    pub fn claim(&self, time: u64) -> Claim {
        self.claim_among(self.0.len(), time)
    }

    /// Considers only the first `count` buffers.
    pub fn claim_among(&self, count: usize, time: u64) -> Claim {
        // With the index below the time, a plain minimum finds the first of the soonest with no branch.
        let soonest = (0..).zip(self.0.iter().take(count)).map(|(index, &free)| free << INDEX_BITS | index).min();
        let soonest = soonest.unwrap_or(0);
        Claim { index: (soonest % (1 << INDEX_BITS)) as usize, time: time.max(soonest >> INDEX_BITS) }
    }

    pub fn hold(&mut self, claim: Claim, until: u64) {
        self.0[claim.index] = until;
    }

    pub fn is_held(&self, index: usize, time: u64) -> bool {
        self.0[index] > time
    }

    pub fn free_all(&mut self) {
        self.0.fill(0);
    }

    pub fn all_free(&self) -> u64 {
        self.0.iter().copied().fold(0, u64::max)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bookings_queue_and_a_late_comer_takes_a_gap() {
        let mut calendar = Calendar::default();
        assert_eq!([100, 100, 110].map(|time| calendar.book(time, 40)), [100, 140, 180]);
        assert_eq!(calendar.book(50, 40), 50);
        // Ten cycles fit before the queue, and thirty after it.
        assert_eq!(calendar.book(50, 40), 210);
    }

    #[test]
    fn old_bookings_do_not_come_round_again() {
        let mut calendar = Calendar::default();
        calendar.book(0, 200);
        assert_eq!(calendar.book(64 * WINDOW_WORDS, 10), 64 * WINDOW_WORDS);
        assert_eq!(calendar.book(5, 10), 5);
    }
}
