//! The frame buffer that the firmware hands out. It is only memory: nothing shows it, or reads it.

use super::UNCACHED_ALIAS;
use super::firmware::{Tag, VIDEOCORE_MEMORY};
use crate::checkpoint::{stored, stored_as};
use crate::devices::dma::read_word;
use pmusim_isa::Ram;
use std::ops::Range;

/// Where QEMU has it.
const ADDRESS: u32 = VIDEOCORE_MEMORY.start + (1 << 20);

const ALLOCATE: u32 = 0x4_0001;
const RELEASE: u32 = 0x4_8001;
const BLANK: u32 = 0x4_0002;
const PITCH: u32 = 0x4_0008;
const TEST_PALETTE: u32 = 0x4_400b;
const SET_PALETTE: u32 = 0x4_800b;
const WAIT_FOR_FRAME: u32 = 0x4_800e;
const DISPLAY_COUNT: u32 = 0x4_0013;
const CHOOSE_DISPLAY: u32 = 0x4_8013;

// Added to the tag that gets a setting.
const TEST: u32 = 0x4000;
const SET: u32 = 0x8000;

// The words of each setting.
const DISPLAY_SIZE: Range<usize> = 0..2;
const BUFFER_SIZE: Range<usize> = 2..4;
const DEPTH: Range<usize> = 4..5;
const PIXEL_ORDER: Range<usize> = 5..6;
const ALPHA_MODE: Range<usize> = 6..7;
const OFFSET: Range<usize> = 7..9;
const OVERSCAN: Range<usize> = 9..13;

fn setting(tag: &Tag) -> Option<Range<usize>> {
    Some(match tag.id & !(TEST | SET) {
        0x4_0003 => DISPLAY_SIZE,
        0x4_0004 => BUFFER_SIZE,
        0x4_0005 => DEPTH,
        0x4_0006 => PIXEL_ORDER,
        0x4_0007 => ALPHA_MODE,
        0x4_0009 => OFFSET,
        0x4_000a => OVERSCAN,
        _ => return None,
    })
}

pub struct FrameBuffer {
    settings: [u32; 13],
}

stored_as!(struct FrameBuffer => stored::FrameBuffer { settings });

impl FrameBuffer {
    /// As QEMU starts: 640 by 480 pixels of 16 bits, in RGB order, with alpha ignored.
    pub fn new() -> FrameBuffer {
        FrameBuffer { settings: [640, 480, 640, 480, 16, 1, 2, 0, 0, 0, 0, 0, 0] }
    }

    /// The buffer is never smaller than what is shown of it.
    fn extent(&self, axis: usize) -> u32 {
        self.settings[BUFFER_SIZE][axis].max(self.settings[DISPLAY_SIZE][axis])
    }

    fn pitch(&self) -> u32 {
        self.extent(0).saturating_mul(self.settings[DEPTH.start]).div_ceil(8)
    }

    /// Its address on the VideoCore's bus and its length, if it fits in RAM.
    fn allocate(&self, ram: &Ram) -> Option<[u32; 2]> {
        let bytes = self.pitch().checked_mul(self.extent(1))?;
        (bytes > 0 && ram.contains(ADDRESS.into(), bytes as usize)).then_some([UNCACHED_ALIAS | ADDRESS, bytes])
    }

    /// Does what a tag sets, if anything.
    pub fn apply(&mut self, tag: &Tag) {
        if let Some(words) = setting(tag).filter(|_| tag.id & SET != 0) {
            (0..).zip(&mut self.settings[words]).for_each(|(index, word)| *word = tag.word(index));
        }
    }

    pub fn answer(&self, tag: &Tag) -> Option<Vec<u32>> {
        Some(match tag.id {
            ALLOCATE => self.allocate(tag.ram).unwrap_or_default().into(),
            RELEASE => vec![],
            BLANK => vec![tag.word(0) & 1],
            PITCH => vec![self.pitch()],
            TEST_PALETTE | SET_PALETTE | WAIT_FOR_FRAME | CHOOSE_DISPLAY => vec![0],
            DISPLAY_COUNT => vec![1],
            _ if tag.id & TEST != 0 => (0..setting(tag)?.len() as u32).map(|index| tag.word(index)).collect(),
            _ => self.settings[setting(tag)?].into(),
        })
    }

    /// Serves the older call, whose message is ten words with no tags.
    pub fn set_up(&mut self, message: u64, ram: &Ram) -> Option<()> {
        for (first, words) in [(0, DISPLAY_SIZE), (2, BUFFER_SIZE), (5, DEPTH), (6, OFFSET)] {
            for (index, word) in (first..).zip(&mut self.settings[words]) {
                *word = read_word(ram, message + 4 * index)?;
            }
        }
        let [address, bytes] = self.allocate(ram)?;
        let answers = [(4, self.pitch()), (8, address), (9, bytes)];
        answers.into_iter().try_for_each(|(index, word)| ram.write_as_device(message + 4 * index, &word.to_le_bytes()))
    }
}
