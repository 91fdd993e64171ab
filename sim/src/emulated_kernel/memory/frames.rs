//! Physical pages, handed out as a kernel that has been up for a while would: in short runs, from all over.

use super::HUGE_PAGE;
use crate::checkpoint::{stored, stored_as};
use crate::emulated_kernel::random::GuestRandom;
use anyhow::{Result, ensure};
use pmusim_isa::PAGE_BYTES;
use std::ops::Range;

/// Small pages are scattered within this much memory at a time, which is many times the largest L2.
const SCATTERED_BYTES: u64 = 16 << 20;
/// Runs of 1, 2, 4 and 8 adjacent pages are equally likely. A guess at a buddy allocator's free lists.
const RUN_ORDERS: usize = 4;

pub struct FrameAllocator {
    /// Small pages come from the bottom of this and huge ones from its top.
    untouched: Range<u64>,
    small: Vec<u64>,
    huge: Vec<u64>,
    random: GuestRandom,
    total_bytes: u64,
}

stored_as!(struct FrameAllocator => stored::FrameAllocator {
    untouched, small, huge, random, total_bytes,
} then FrameAllocator::check);

impl FrameAllocator {
    pub fn new(ram: Range<u64>, seed: u64) -> FrameAllocator {
        let start = ram.start.next_multiple_of(HUGE_PAGE);
        let untouched = start..(ram.end & !(HUGE_PAGE - 1)).max(start);
        let total_bytes = untouched.end - untouched.start;
        FrameAllocator { untouched, small: Vec::new(), huge: Vec::new(), random: GuestRandom(seed), total_bytes }
    }

    pub fn total_bytes(&self) -> u64 {
        self.total_bytes
    }

    pub fn free_bytes(&self) -> u64 {
        self.untouched.end - self.untouched.start
            + self.small.len() as u64 * PAGE_BYTES
            + self.huge.len() as u64 * HUGE_PAGE
    }

    pub fn take_small(&mut self) -> Option<u64> {
        if self.small.is_empty() {
            let region = if self.untouched.is_empty() {
                self.huge.pop().map(|start| start..start + HUGE_PAGE)?
            } else {
                let start = self.untouched.start;
                self.untouched.start = self.untouched.end.min(start + SCATTERED_BYTES);
                start..self.untouched.start
            };
            self.scatter(region);
        }
        self.small.pop()
    }

    pub fn take_huge(&mut self) -> Option<u64> {
        if self.huge.is_empty() && !self.untouched.is_empty() {
            self.untouched.end -= HUGE_PAGE;
            return Some(self.untouched.end);
        }
        self.huge.pop()
    }

    /// The page freed last is the first to be used again, as in Linux.
    pub fn release(&mut self, frame: u64, bytes: u64) {
        if bytes == HUGE_PAGE { &mut self.huge } else { &mut self.small }.push(frame);
    }

    fn scatter(&mut self, region: Range<u64>) {
        let mut runs = Vec::new();
        let mut start = region.start;
        while start < region.end {
            let end = region.end.min(start + (PAGE_BYTES << self.random.below(RUN_ORDERS)));
            runs.push(start / PAGE_BYTES..end / PAGE_BYTES);
            start = end;
        }
        while !runs.is_empty() {
            let run = runs.swap_remove(self.random.below(runs.len()));
            self.small.extend(run.rev().map(|page| page * PAGE_BYTES));
        }
    }

    fn check(&self) -> Result<()> {
        let Range { start, end } = self.untouched;
        let is_whole = start <= end && (start | end).is_multiple_of(HUGE_PAGE) && end - start <= self.total_bytes;
        ensure!(is_whole && self.free_bytes() <= self.total_bytes, "more memory is free than there is");
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn every_frame(seed: u64) -> Vec<u64> {
        let mut frames = FrameAllocator::new(1 << 30..(1 << 30) + (20 << 20), seed);
        std::iter::from_fn(|| frames.take_small()).collect()
    }

    #[test]
    fn every_page_is_handed_out_once() {
        let mut frames = every_frame(1);
        frames.sort_unstable();
        assert_eq!(frames, (0..5120).map(|page| (1 << 30) + page * PAGE_BYTES).collect::<Vec<_>>());
    }

    #[test]
    fn the_order_is_scattered_and_depends_on_the_seed_alone() {
        let frames = every_frame(1);
        assert_eq!(frames, every_frame(1));
        assert_ne!(frames, every_frame(2));
        // The mean run is (1 + 2 + 4 + 8) / 4 pages, so about 5120 / 3.75 = 1365 of them.
        let runs = frames.windows(2).filter(|pair| pair[1] != pair[0] + PAGE_BYTES).count();
        assert!((1250..1480).contains(&runs), "{runs}");
    }

    #[test]
    fn freed_huge_pages_serve_as_small_ones_at_need() {
        let mut frames = FrameAllocator::new(0..HUGE_PAGE, 0);
        let huge = frames.take_huge().unwrap();
        assert_eq!((frames.take_small(), frames.take_huge()), (None, None));
        frames.release(huge, HUGE_PAGE);
        assert_eq!(std::iter::from_fn(|| frames.take_small()).count(), 512);
    }
}
