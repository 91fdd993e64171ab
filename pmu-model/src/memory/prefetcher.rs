//! The stride prefetcher. It learns from L1 misses, keeps going while its lines are used, and stops at the end of
//! a physical page.

use super::Line;
use crate::control::Control;
use arrayvec::ArrayVec;
use pmusim_isa::PAGE_BYTES;
use serde::{Deserialize, Serialize};

const LONGEST_STRIDE: u64 = 4;
/// How many unrelated sequences of misses it can watch before one of them triggers. A guess.
const CANDIDATES: usize = 4;
const MOST_STREAMS: usize = 4;
pub(super) const GREATEST_DEPTH: usize = 8;

/// A line, the stride that led to it and how often that has come, in one word since they move at every miss.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Candidate(u64);

impl Candidate {
    fn new(Line(line): Line, stride: i8, repeats: u8) -> Candidate {
        Candidate(line << 16 | u64::from(stride as u8) << 8 | u64::from(repeats))
    }

    fn stride_to(self, Line(line): Line) -> i64 {
        line.wrapping_sub(self.0 >> 16) as i64
    }

    fn stride(self) -> i8 {
        (self.0 >> 8) as i8
    }

    fn repeats(self) -> u8 {
        self.0 as u8
    }
}

impl Default for Candidate {
    /// Near no line.
    fn default() -> Candidate {
        Candidate::new(Line::NONE, 0, 0)
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct StridedStream {
    /// The last line that the program used.
    line: Line,
    stride: i64,
    /// The strides beyond it that have been asked for.
    lead: i64,
}

impl StridedStream {
    /// The line so many strides on, if it is in the same page.
    fn ahead(&self, strides: i64) -> Option<Line> {
        Some(self.line.step(strides * self.stride)).filter(|&line| line.shares_page_with(self.line))
    }
}

/// Those from a stream's lead up to a depth.
#[derive(Clone, Copy)]
pub(super) struct WantedLines {
    stream: StridedStream,
    depth: i64,
}

impl WantedLines {
    pub fn each(self) -> impl Iterator<Item = Line> {
        (self.stream.lead + 1..=self.depth).map_while(move |strides| self.stream.ahead(strides))
    }
}

/// Both lists have their most recent entry last.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Prefetcher {
    /// Unused places come first.
    candidates: [Candidate; CANDIDATES],
    streams: ArrayVec<StridedStream, MOST_STREAMS>,
    /// It has the bit of each stream's page, so that most misses need no look at them.
    pages: u64,
}

#[inline(always)]
fn page_bit(line: Line) -> u64 {
    1 << (line.address() / PAGE_BYTES % u64::from(u64::BITS))
}

impl Prefetcher {
    /// The lines to fetch when a prefetched one is first used, if it belongs to a stream.
    #[inline(always)]
    pub fn advance(&mut self, line: Line, control: Control) -> Option<WantedLines> {
        if self.pages & page_bit(line) != 0 { self.follow(line, control) } else { None }
    }

    #[inline(never)]
    fn follow(&mut self, line: Line, control: Control) -> Option<WantedLines> {
        let (place, strides) = self.streams.iter().enumerate().find_map(|(place, stream)| {
            if !line.shares_page_with(stream.line) {
                return None;
            }
            Some((place, (1..=stream.lead).find(|&strides| stream.ahead(strides) == Some(line))?))
        })?;
        let stream = self.streams.remove(place);
        Some(self.run(StridedStream { line, lead: stream.lead - strides, ..stream }, control))
    }

    /// The lines to fetch after a miss.
    #[inline(always)]
    pub fn train(&mut self, line: Line, control: Control) -> Option<WantedLines> {
        if let Some(lines) = self.advance(line, control) {
            return Some(lines);
        }
        let (mut stride, mut repeats) = (0, 0);
        let is_near = |other: &Candidate| other.stride_to(line).unsigned_abs().wrapping_sub(1) < LONGEST_STRIDE;
        let (lowest, reach) = (
            Candidate::new(line.step(-(LONGEST_STRIDE as i64)), 0, 0),
            Candidate::new(Line(2 * LONGEST_STRIDE + 1), 0, 0),
        );
        if self.candidates.iter().fold(false, |any, other| any | (other.0.wrapping_sub(lowest.0) < reach.0))
            && let Some(place) = self.candidates.iter().rposition(is_near)
        {
            let (earlier, all) = (self.candidates[place], self.candidates);
            self.candidates = std::array::from_fn(|other| match other.checked_sub(1) {
                Some(before) => all[if other <= place { before } else { other }],
                None => Candidate::default(),
            });
            stride = earlier.stride_to(line) as i8;
            repeats = if stride == earlier.stride() { earlier.repeats() + 1 } else { 1 };
        }
        if repeats >= control.strides_to_trigger() {
            return Some(self.run(StridedStream { line, stride: stride.into(), lead: 0 }, control));
        }
        let candidate = Candidate::new(line, stride, repeats);
        self.candidates = std::array::from_fn(|place| *self.candidates.get(place + 1).unwrap_or(&candidate));
        None
    }

    fn run(&mut self, stream: StridedStream, control: Control) -> WantedLines {
        let depth = control.prefetch_depth() as i64;
        if stream.ahead(1).is_some() {
            while self.streams.len() >= control.prefetch_streams() {
                self.streams.remove(0);
            }
            self.streams.push(StridedStream { lead: stream.lead.max(depth), ..stream });
        }
        self.pages = self.streams.iter().fold(0, |pages, stream| pages | page_bit(stream.line));
        WantedLines { stream, depth }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after_misses(lines: &[u64], control: Control) -> Vec<u64> {
        let mut prefetcher = Prefetcher::default();
        lines
            .iter()
            .flat_map(|&line| prefetcher.train(Line(line), control))
            .flat_map(WantedLines::each)
            .map(|line| line.0)
            .collect()
    }

    #[test]
    fn the_third_miss_at_a_short_stride_starts_a_stream() {
        assert_eq!(after_misses(&[0, 1], Control::RESET), []);
        assert_eq!(after_misses(&[0, 1, 2], Control::RESET), [3, 4, 5, 6, 7]);
        assert_eq!(after_misses(&[60, 900, 56, 700, 52], Control::RESET), [48, 44, 40, 36, 32]);
        assert_eq!(after_misses(&[0, 5, 10, 15], Control::RESET), []);
        assert_eq!(after_misses(&[59, 60, 61], Control::RESET), [62, 63]);
    }

    #[test]
    fn using_a_line_keeps_the_stream_ahead() {
        let mut prefetcher = Prefetcher::default();
        (0..3).for_each(|line| _ = prefetcher.train(Line(line), Control::RESET));
        assert_eq!(Vec::from_iter(prefetcher.advance(Line(4), Control::RESET).unwrap().each()), [Line(8), Line(9)]);
        assert!(prefetcher.advance(Line(40), Control::RESET).is_none());
    }

    #[test]
    fn cpuactlr_sets_the_depth_and_the_trigger() {
        let with = |depth: u64, slow: u64| Control(Control::RESET.0 & !(7 << 13) | depth << 13 | slow << 17);
        assert_eq!(after_misses(&[0, 1, 2], with(0, 0)), []);
        assert_eq!(after_misses(&[0, 1, 2], with(7, 0)).len(), 8);
        assert_eq!(after_misses(&[0, 1, 2, 3], with(2, 1)), [4, 5]);
    }
}
