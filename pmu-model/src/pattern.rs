//! The timings that repeat.

use crate::record::Exit;
use crate::{CostId, VirtualAddress};
use std::ops::Range;

/// So many cycles or events, on the instruction at `index` in its leg.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Charge {
    pub index: u8,
    pub id: CostId,
    pub amount: u16,
}

/// Dense, and valid until [`Sink::forget_patterns`](crate::record::Sink::forget_patterns). All cores share them.
pub type PatternId = u32;

/// Some consecutive instructions, and what the pipeline made of them.
#[derive(Clone, Copy, Debug)]
pub struct Pattern<'a> {
    pub id: PatternId,
    /// Of instruction 0.
    pub pc: VirtualAddress,
    /// At most 64.
    pub words: &'a [u32],
    /// Where each starts, and the last ends, from some earlier place.
    offsets: &'a [u16],
    /// In the order of their instructions. Each has a cost of [`PipelineCounts`](crate::PipelineCounts).
    pub charges: &'a [Charge],
    pub exit: Exit,
}

impl Pattern<'_> {
    /// A pass whose last instruction was a surprise ends with such a leg, in which nothing happens.
    pub(crate) fn is_empty(&self) -> bool {
        self.words.is_empty() && self.exit == Exit::FallThrough
    }

    /// The address of an instruction, or with their number, of the one after the last.
    #[inline]
    pub fn pc_at(&self, index: u8) -> VirtualAddress {
        self.pc.offset((self.offsets[usize::from(index)] - self.offsets[0]).into())
    }
}

/// Where [`Patterns`] keeps a block's instructions.
#[derive(Clone, Copy, Default)]
pub struct Text(u32);

#[derive(Clone)]
struct StoredPattern {
    pc: VirtualAddress,
    first_word: u32,
    charges: Range<u32>,
    instructions: u8,
    exit: Exit,
}

#[derive(Default)]
pub struct Patterns {
    stored: Vec<StoredPattern>,
    /// Each text has a place beyond its last instruction.
    words: Vec<u32>,
    offsets: Vec<u16>,
    charges: Vec<Charge>,
}

/// How much of some [`Patterns`] has been copied.
#[derive(Clone, Copy, Default)]
pub struct CopiedPatterns {
    stored: usize,
    words: usize,
    charges: usize,
}

impl CopiedPatterns {
    #[inline]
    pub fn holds(&self, id: PatternId) -> bool {
        (id as usize) < self.stored
    }
}

impl Patterns {
    /// Adds what is new to `news`, which can only be [appended](Patterns::append) to the copy so far.
    pub fn copy_news(&self, copied: &mut CopiedPatterns, news: &mut Patterns) {
        news.stored.extend_from_slice(&self.stored[copied.stored..]);
        news.words.extend_from_slice(&self.words[copied.words..]);
        news.offsets.extend_from_slice(&self.offsets[copied.words..]);
        news.charges.extend_from_slice(&self.charges[copied.charges..]);
        *copied = CopiedPatterns { stored: self.stored.len(), words: self.words.len(), charges: self.charges.len() };
    }

    /// Leaves `news` empty.
    pub fn append(&mut self, news: &mut Patterns) {
        self.stored.append(&mut news.stored);
        self.words.append(&mut news.words);
        self.offsets.append(&mut news.offsets);
        self.charges.append(&mut news.charges);
    }

    /// `offset_of` gives the bytes before an instruction, and with their number, all of them.
    pub fn add_text(&mut self, words: &[u32], offset_of: impl Fn(u8) -> u64) -> Text {
        let text = Text(self.words.len() as u32);
        self.words.extend(words.iter().chain([&0]));
        self.offsets.extend((0..=words.len() as u8).map(|index| offset_of(index) as u16));
        text
    }

    /// Of the instructions of `text` at these `indices`, the first of which is at `pc`.
    pub fn add(
        &mut self,
        pc: VirtualAddress,
        text: Text,
        indices: Range<u8>,
        charges: &[Charge],
        exit: Exit,
    ) -> PatternId {
        let first_charge = self.charges.len() as u32;
        self.charges.extend_from_slice(charges);
        self.stored.push(StoredPattern {
            pc,
            first_word: text.0 + u32::from(indices.start),
            charges: first_charge..self.charges.len() as u32,
            instructions: indices.len() as u8,
            exit,
        });
        self.stored.len() as PatternId - 1
    }

    #[inline]
    pub fn get(&self, id: PatternId) -> Pattern<'_> {
        let &StoredPattern { pc, first_word, ref charges, instructions, exit } = &self.stored[id as usize];
        let (first, count) = (first_word as usize, usize::from(instructions));
        let charges = &self.charges[charges.start as usize..charges.end as usize];
        Pattern {
            id,
            pc,
            words: &self.words[first..][..count],
            offsets: &self.offsets[first..][..=count],
            charges,
            exit,
        }
    }

    pub(crate) fn bytes(&self) -> usize {
        size_of_val(&self.stored[..])
            + size_of_val(&self.words[..])
            + size_of_val(&self.offsets[..])
            + size_of_val(&self.charges[..])
    }
}
