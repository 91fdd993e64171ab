//! The mailbox to the VideoCore, whose firmware answers at once.

use super::firmware::Firmware;
use super::physical_address;
use crate::board::{Board, Device};
use crate::checkpoint::{stored, stored_as};
use crate::devices::peripheral::{Peripheral, World};
use pmusim_isa::Ram;
use std::collections::VecDeque;

const READ: u64 = 0x00;
const PEEK: u64 = 0x10;
const STATUS: u64 = 0x18;
const CONFIGURATION: u64 = 0x1c;
const WRITE: u64 = 0x20;
/// Of the mailbox in the other direction.
const WRITE_STATUS: u64 = 0x38;

const EMPTY: u32 = 1 << 30;
const DEPTH: usize = 8;

/// The low bits of a letter. The rest is an address, or a value.
const CHANNEL: u32 = 0xf;
const POWER_CHANNEL: u32 = 0;
const FRAME_BUFFER_CHANNEL: u32 = 1;
const PROPERTY_CHANNEL: u32 = 8;
const FRAME_BUFFER_REFUSED: u32 = 1 << 4;

pub struct Mailbox {
    firmware: Firmware,
    interrupt_enabled: bool,
    request: Option<u32>,
    replies: VecDeque<u32>,
}

stored_as!(struct Mailbox => stored::Mailbox { firmware, interrupt_enabled, request, replies });

impl Mailbox {
    pub fn new(device: &Device, board: &Board) -> Mailbox {
        let firmware = Firmware::new(device, board);
        Mailbox { firmware, interrupt_enabled: false, request: None, replies: VecDeque::new() }
    }
}

impl Peripheral for Mailbox {
    fn read(&mut self, offset: u64, _: &mut World) -> u32 {
        match offset {
            READ => self.replies.pop_front().unwrap_or(CHANNEL),
            PEEK => self.replies.front().copied().unwrap_or(CHANNEL),
            STATUS if self.replies.is_empty() => EMPTY,
            WRITE_STATUS => EMPTY,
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
        let message = physical_address(request & !CHANNEL);
        self.replies.push_back(match request & CHANNEL {
            POWER_CHANNEL => request,
            FRAME_BUFFER_CHANNEL => {
                FRAME_BUFFER_CHANNEL
                    | self.firmware.frame_buffer.set_up(message, ram).map_or(FRAME_BUFFER_REFUSED, |()| 0)
            }
            PROPERTY_CHANNEL => {
                self.firmware.answer_message(message, ram);
                request
            }
            _ => return,
        });
    }

    fn catch_up(&mut self, world: &mut World) {
        world.pl011_clock_hz = Some(self.firmware.uart_hz.into());
    }

    fn lines(&self) -> u32 {
        (self.interrupt_enabled && !self.replies.is_empty()).into()
    }
}
