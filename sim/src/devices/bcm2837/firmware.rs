//! The property calls of the VideoCore's firmware. A message is a list of tags, each with room for its answer.

use super::CORE_CLOCK_HZ;
use super::frame_buffer::FrameBuffer;
use crate::board::{Board, Device, DeviceKind};
use crate::checkpoint::{stored, stored_as};
use crate::devices::dma::read_word;
use pmusim_isa::Ram;

const ANSWERED: u32 = 1 << 31;
const LARGEST_MESSAGE: u32 = 1 << 16;
const MESSAGE_HEADER_BYTES: u32 = 8;
const TAG_HEADER_BYTES: u32 = 12;

/// The firmware's default split of memory.
pub const VIDEOCORE_MEMORY: std::ops::Range<u32> = 0x3c00_0000..0x4000_0000;
/// A 3B with 1 GiB.
const USUAL_REVISION: u32 = 0xa0_2082;
/// The DMA channels that the firmware leaves to the cores.
const FREE_DMA_CHANNELS: u32 = 0x7f35;

const EMMC_CLOCK: u32 = 1;
const UART_CLOCK: u32 = 2;
const ARM_CLOCK: u32 = 3;
const CORE_CLOCK: u32 = 4;

pub struct Tag<'a> {
    pub id: u32,
    address: u64,
    room: u32,
    pub ram: &'a Ram,
}

impl Tag<'_> {
    /// A word of the request. It is read only if the answer depends on it, since the guest need not have written others.
    pub fn word(&self, index: u32) -> u32 {
        let address = self.address + u64::from(TAG_HEADER_BYTES + 4 * index);
        (4 * index + 4 <= self.room).then(|| read_word(self.ram, address)).flatten().unwrap_or(0)
    }

    fn put_answer(&self, answer: &[u8]) -> Option<()> {
        let kept = &answer[..answer.len().min(self.room as usize)];
        let length = (ANSWERED | answer.len() as u32).to_le_bytes();
        self.ram.write_as_device(self.address + u64::from(TAG_HEADER_BYTES) - 4, &[&length, kept].concat())
    }
}

fn tags(message: u64, ram: &Ram) -> Option<Vec<Tag<'_>>> {
    let length = read_word(ram, message)?.min(LARGEST_MESSAGE);
    let (mut tags, mut offset) = (Vec::new(), MESSAGE_HEADER_BYTES);
    while offset + TAG_HEADER_BYTES <= length {
        let address = message + u64::from(offset);
        let id @ 1.. = read_word(ram, address)? else { break };
        let room = read_word(ram, address + 4)?.min(LARGEST_MESSAGE);
        tags.push(Tag { id, address, room, ram });
        offset += TAG_HEADER_BYTES + room.next_multiple_of(4);
    }
    Some(tags)
}

pub struct Firmware {
    revision: u32,
    arm_hz: u32,
    pub uart_hz: u32,
    arm_memory: u32,
    pub frame_buffer: FrameBuffer,
}

stored_as!(struct Firmware => stored::VideoCoreFirmware { revision, arm_hz, uart_hz, arm_memory, frame_buffer });

impl Firmware {
    pub fn new(mailbox: &Device, board: &Board) -> Firmware {
        let uart = board.device(DeviceKind::Pl011).and_then(|uart| uart.clock).unwrap_or_default();
        Firmware {
            revision: mailbox.revision.map_or(USUAL_REVISION, |revision| revision.0 as u32),
            arm_hz: board.clock.0.try_into().unwrap_or(u32::MAX),
            uart_hz: uart.0 as u32,
            arm_memory: board.main_memory().end.min(VIDEOCORE_MEMORY.start.into()) as u32,
            frame_buffer: FrameBuffer::new(),
        }
    }

    /// None if the message does not lie in RAM.
    pub fn answer_message(&mut self, message: u64, ram: &Ram) -> Option<()> {
        let tags = tags(message, ram)?;
        // The frame buffer's tags are one operation, whatever their order.
        tags.iter().for_each(|tag| self.frame_buffer.apply(tag));
        for tag in &tags {
            self.answer(tag).map_or(Some(()), |answer| tag.put_answer(&answer))?;
        }
        ram.write_as_device(message + 4, &ANSWERED.to_le_bytes())
    }

    /// Only the UART's clock can be changed. Any other gives the rate that it keeps.
    fn clock(&mut self, tag: &Tag, is_set: bool) -> Vec<u32> {
        let clock = tag.word(0);
        if is_set && clock == UART_CLOCK {
            self.uart_hz = tag.word(1);
        }
        let rate = match clock {
            EMMC_CLOCK => 200_000_000,
            UART_CLOCK => self.uart_hz,
            ARM_CLOCK => self.arm_hz,
            CORE_CLOCK => CORE_CLOCK_HZ as u32,
            _ => 0,
        };
        vec![clock, rate]
    }

    /// None leaves a tag unanswered, as the firmware does with one that it does not know.
    fn answer(&mut self, tag: &Tag) -> Option<Vec<u8>> {
        let words = match tag.id {
            0x0_0001 | 0x1_0001 => vec![0], // firmware revision, board model
            0x1_0002 => vec![self.revision],
            0x1_0003 => return Some(vec![0xb8, 0x27, 0xeb, 0, 0, 1]), // MAC address
            0x1_0004 => vec![1, 0],                                   // serial number
            0x1_0005 => vec![0, self.arm_memory],
            0x1_0006 => vec![VIDEOCORE_MEMORY.start, VIDEOCORE_MEMORY.len() as u32],
            0x2_0001 | 0x3_0001 => vec![tag.word(0), 1], // power and clock state
            0x2_8001 | 0x3_8001 => vec![tag.word(0), tag.word(1) & 1], // setting those
            0x2_0002 | 0x3_0009 | 0x3_8009 => vec![tag.word(0), 0], // time to power up; turbo, and setting it
            0x3_0002 | 0x3_0004 | 0x3_0007 | 0x3_0047 => self.clock(tag, false), // present, most, least, measured
            0x3_8002 => self.clock(tag, true),
            0x3_0006 => vec![tag.word(0), 45_000], // temperature
            0x3_000a => vec![tag.word(0), 85_000], // its limit
            0x3_0041 => vec![0, 0],                // a pin of the GPIO expander is low
            0x3_8041 => vec![0, tag.word(1)],      // setting one, such as the LED's
            0x3_0046 => vec![0],                   // throttling
            0x5_0001 => vec![],                    // the kernel's command line
            0x6_0001 => vec![FREE_DMA_CHANNELS],
            _ => self.frame_buffer.answer(tag)?,
        };
        Some(words.into_iter().flat_map(u32::to_le_bytes).collect())
    }
}
