//! The mailbox to the VideoCore, and the property calls of its firmware that need no display.

use crate::board::{Board, DeviceKind};
use crate::checkpoint::{stored, stored_as};
use crate::devices::peripheral::{Peripheral, World};
use pmusim_isa::Ram;
use std::collections::VecDeque;

const READ: u64 = 0x00;
const PEEK: u64 = 0x10;
const STATUS: u64 = 0x18;
const CONFIGURATION: u64 = 0x1c;
const WRITE: u64 = 0x20;

const EMPTY: u32 = 1 << 30;
const DEPTH: usize = 8;
const POWER_CHANNEL: u32 = 0;
const PROPERTY_CHANNEL: u32 = 8;
const ANSWERED: u32 = 1 << 31;
/// The top bits of a VideoCore address choose how it is cached.
const ADDRESS_BITS: u32 = 0x3fff_fff0;
const LARGEST_MESSAGE: u32 = 1 << 16;

/// The firmware's default split of memory.
const VIDEOCORE_MEMORY: std::ops::Range<u32> = 0x3c00_0000..0x4000_0000;

pub struct Mailbox {
    arm_hz: u32,
    uart_hz: u32,
    arm_memory: u32,
    interrupt_enabled: bool,
    request: Option<u32>,
    replies: VecDeque<u32>,
}

stored_as!(struct Mailbox => stored::Mailbox { arm_hz, uart_hz, arm_memory, interrupt_enabled, request, replies });

impl Mailbox {
    pub fn new(board: &Board) -> Mailbox {
        let uart = board.device(DeviceKind::Pl011).and_then(|uart| uart.clock).unwrap_or_default();
        Mailbox {
            arm_hz: board.clock.0.try_into().unwrap_or(u32::MAX),
            uart_hz: uart.0 as u32,
            arm_memory: board.main_memory().end.min(VIDEOCORE_MEMORY.start.into()) as u32,
            interrupt_enabled: false,
            request: None,
            replies: VecDeque::new(),
        }
    }

    fn answer_message(&mut self, start: u64, ram: &Ram) -> Option<()> {
        let word = |offset: u32| {
            let mut bytes = [0; 4];
            ram.read_as_device(start + u64::from(offset), &mut bytes).map(|()| u32::from_le_bytes(bytes))
        };
        let put = |offset: u32, bytes: &[u8]| ram.write_as_device(start + u64::from(offset), bytes);
        let (length, mut tag) = (word(0)?.min(LARGEST_MESSAGE), 8);
        while tag + 12 <= length && word(tag)? != 0 {
            let room = word(tag + 4)?.min(LARGEST_MESSAGE);
            if let Some(answer) = self.answer(word(tag)?, word(tag + 12)?, word(tag + 16)?) {
                put(tag + 8, &(ANSWERED | answer.len() as u32).to_le_bytes())?;
                put(tag + 12, &answer[..answer.len().min(room as usize)])?;
            }
            tag += 12 + room.next_multiple_of(4);
        }
        put(4, &ANSWERED.to_le_bytes())
    }

    /// None leaves a tag unanswered, as the firmware does with one that it does not know.
    fn answer(&mut self, tag: u32, id: u32, setting: u32) -> Option<Vec<u8>> {
        const UART_CLOCK: u32 = 2;
        if (tag, id) == (0x3_8002, UART_CLOCK) {
            self.uart_hz = setting;
        }
        let rate = match id {
            1 => 200_000_000,
            UART_CLOCK => self.uart_hz,
            3 => self.arm_hz,
            4 => 250_000_000,
            _ => 0,
        };
        let words: &[u32] = match tag {
            0x0_0001 | 0x1_0001 => &[0],                              // firmware revision, board model
            0x1_0002 => &[0xa0_2082],                                 // board revision: a 3B with 1 GiB
            0x1_0003 => return Some(vec![0xb8, 0x27, 0xeb, 0, 0, 1]), // MAC address
            0x1_0004 => &[1, 0],                                      // serial number
            0x1_0005 => &[0, self.arm_memory],                        // the cores' memory
            0x1_0006 => &[VIDEOCORE_MEMORY.start, VIDEOCORE_MEMORY.len() as u32],
            0x2_0001 | 0x3_0001 => &[id, 1],           // power and clock state
            0x2_8001 | 0x3_8001 => &[id, setting & 1], // setting those
            0x3_0002 | 0x3_0004 | 0x3_0007 | 0x3_0047 | 0x3_8002 => &[id, rate], // present, most, least, measured, set
            0x3_0006 => &[id, 45_000],                 // temperature
            0x3_000a => &[id, 85_000],                 // its limit
            0x3_0046 => &[0],                          // throttling
            _ => return None,
        };
        Some(words.iter().flat_map(|word| word.to_le_bytes()).collect())
    }
}

impl Peripheral for Mailbox {
    fn read(&mut self, offset: u64, _: &mut World) -> u32 {
        match offset {
            READ => self.replies.pop_front().unwrap_or(0xf),
            PEEK => self.replies.front().copied().unwrap_or(0xf),
            STATUS if self.replies.is_empty() => EMPTY,
            CONFIGURATION => self.interrupt_enabled.into(),
            _ => 0,
        }
    }

    fn write(&mut self, offset: u64, value: u32, _: &mut World) {
        match offset {
            CONFIGURATION => self.interrupt_enabled = value & 1 != 0,
            WRITE if self.replies.len() < DEPTH => self.request = Some(value),
            _ => {}
        }
    }

    fn access_memory(&mut self, ram: &Ram) {
        let Some(request) = self.request.take() else { return };
        match request & 0xf {
            PROPERTY_CHANNEL => drop(self.answer_message((request & ADDRESS_BITS).into(), ram)),
            POWER_CHANNEL => {}
            _ => return,
        }
        self.replies.push_back(request);
    }

    fn lines(&self) -> u32 {
        (self.interrupt_enabled && !self.replies.is_empty()).into()
    }
}
