//! The cycles of the shared clock that are to be recorded.

use std::collections::VecDeque;

/// The end of a span that is still open.
const OPEN: u64 = u64::MAX;

struct Span {
    start: u64,
    end: u64,
    /// The cycles in all earlier spans.
    earlier: u64,
}

/// In order, and apart. Those that every core has left behind are forgotten.
#[derive(Default)]
pub(super) struct Spans(VecDeque<Span>);

impl Spans {
    pub fn is_open(&self) -> bool {
        self.0.back().is_some_and(|span| span.end == OPEN)
    }

    /// Cores run out of order, so `cycle` may lie before the last span's end. It then goes on from there.
    pub fn open(&mut self, cycle: u64) {
        let start = self.0.back().map_or(cycle, |last| cycle.max(last.end));
        self.0.push_back(Span { start, end: OPEN, earlier: self.cycles_before(start) });
    }

    pub fn close(&mut self, cycle: u64) {
        if let Some(span) = self.0.back_mut() {
            span.end = cycle.max(span.start);
        }
    }

    /// The first span that ends after `cycle`.
    fn reaching(&self, cycle: u64) -> Option<&Span> {
        self.0.get(self.0.partition_point(|span| span.end <= cycle))
    }

    /// How many cycles before this one lie in a span.
    pub fn cycles_before(&self, cycle: u64) -> u64 {
        let span = self.reaching(cycle).or(self.0.back());
        span.map_or(0, |span| span.earlier + cycle.clamp(span.start, span.end) - span.start)
    }

    /// Whether `cycle` lies in a span, and the first cycle after it of which the opposite may hold.
    pub fn at(&self, cycle: u64) -> (bool, u64) {
        match self.reaching(cycle) {
            Some(span) if span.start <= cycle => (true, span.end),
            next => (false, next.map_or(u64::MAX, |span| span.start)),
        }
    }

    pub fn forget_before(&mut self, cycle: u64) {
        while self.0.len() > 1 && self.0[0].end <= cycle {
            self.0.pop_front();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spans_never_overlap_and_their_cycles_add_up() {
        let mut spans = Spans::default();
        for (start, end) in [(10, 20), (15, 25), (40, 38), (50, 60)] {
            spans.open(start);
            spans.close(end);
        }
        assert_eq!([5, 12, 30, 55, 99].map(|cycle| spans.cycles_before(cycle)), [0, 2, 15, 20, 25]);
        assert_eq!(
            [5, 20, 45, 60].map(|cycle| spans.at(cycle)),
            [(false, 10), (true, 25), (false, 50), (false, u64::MAX)]
        );
        spans.forget_before(99);
        assert_eq!(spans.cycles_before(99), 25);
    }
}
