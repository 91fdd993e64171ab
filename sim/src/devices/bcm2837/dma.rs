//! The fifteen DMA channels, for transfers from memory to memory.
//!
//! The write that sets a channel going carries out its whole chain of control blocks. The registers and interrupts then
//! follow, block by block, at the engine's rate. A ring goes round once for each such write.

use super::control_block::ControlBlock;
use crate::checkpoint::{stored, stored_as};
use crate::devices::ClockChange;
use crate::devices::peripheral::{Peripheral, World};
use pmusim_isa::Ram;
use pmusim_model::Cycle;
use std::collections::{BTreeSet, VecDeque};

const CHANNELS: usize = 15;
const CHANNEL_BYTES: u64 = 0x100;
const FIRST_LITE_CHANNEL: usize = 7;
/// It and the later channels share a line, and the line after that is for any channel.
const FIRST_SHARING_CHANNEL: usize = 11;

const INTERRUPT_STATUS: u64 = 0xfe0;
const ENABLES: u64 = 0xff0;
// Within a channel.
const STATUS: u64 = 0x00;
const BLOCK_ADDRESS: u64 = 0x04;
const FLAGS: u64 = 0x08;
const SOURCE: u64 = 0x0c;
const DESTINATION: u64 = 0x10;
const LENGTH: u64 = 0x14;
const STRIDES: u64 = 0x18;
const NEXT_BLOCK: u64 = 0x1c;
const DEBUG: u64 = 0x20;

const ACTIVE: u32 = 1 << 0;
const ENDED: u32 = 1 << 1;
const INTERRUPTING: u32 = 1 << 2;
const PAUSED: u32 = 1 << 4;
const HELD: u32 = 1 << 5;
const ERROR: u32 = 1 << 8;
/// Priorities and the like.
const SETTINGS: u32 = 0x30ff_0000;
const ABORT: u32 = 1 << 30;
const RESET: u32 = 1 << 31;

// In the debug register.
const READ_ERROR: u32 = 1 << 2;
const LITE: u32 = 1 << 28;

const BLOCK_BYTES: u32 = 32;
/// What one write may set off, so that no chain stalls the host. The rest waits for another, as a ring does.
const MOST_BYTES: u64 = 1 << 30;
const MOST_ROWS: u64 = 1 << 20;

/// A block that has been carried out, and whose time has yet to pass.
struct Transfer {
    before: ControlBlock,
    /// None if it failed or never starts.
    after: Option<ControlBlock>,
}

stored_as!(struct Transfer => stored::DmaTransfer { before, after });

#[derive(Default)]
struct Channel {
    status: u32,
    block_address: u32,
    /// The latest block to have ended.
    ended: ControlBlock,
    transfers: VecDeque<Transfer>,
    /// When the first of them ends.
    due: Option<Cycle>,
}

stored_as!(struct Channel => stored::DmaChannel { status, block_address, ended, transfers, due });

impl Channel {
    fn is_held(&self) -> bool {
        self.transfers.front().is_some_and(|transfer| transfer.before.awaits_peripheral())
    }

    fn read(&self, offset: u64, is_lite: bool) -> u32 {
        let block = self.transfers.front().map_or(self.ended, |transfer| transfer.before);
        match offset {
            STATUS if self.status & ACTIVE == 0 && !self.transfers.is_empty() => self.status | PAUSED,
            STATUS => self.status | (u32::from(self.is_held()) * HELD),
            BLOCK_ADDRESS => self.block_address,
            FLAGS => block.flags,
            SOURCE => block.source,
            DESTINATION => block.destination,
            LENGTH => block.length,
            STRIDES => block.strides,
            NEXT_BLOCK => block.next,
            DEBUG => (u32::from(self.status & ERROR != 0) * READ_ERROR) | (u32::from(is_lite) * LITE),
            _ => 0,
        }
    }

    fn write(&mut self, offset: u64, value: u32) {
        match offset {
            STATUS if value & RESET != 0 => *self = Channel::default(),
            STATUS => {
                self.status = self.status & (ERROR | (ENDED | INTERRUPTING) & !value) | value & (ACTIVE | SETTINGS);
                self.due = self.due.filter(|_| value & (ACTIVE | ABORT) == ACTIVE);
                if let Some(aborted) = self.transfers.pop_front_if(|_| value & ABORT != 0) {
                    self.go_past(aborted.before);
                }
            }
            BLOCK_ADDRESS => {
                (self.block_address, self.transfers, self.due) = (value & !(BLOCK_BYTES - 1), VecDeque::new(), None)
            }
            NEXT_BLOCK if self.transfers.front().is_some_and(|transfer| transfer.before.next != value) => {
                self.transfers.truncate(1);
                let Transfer { before, after } = &mut self.transfers[0];
                after.iter_mut().chain([before]).for_each(|block| block.next = value);
            }
            DEBUG if value & READ_ERROR != 0 => self.status &= !ERROR,
            _ => {}
        }
    }

    fn go_past(&mut self, block: ControlBlock) {
        (self.ended, self.block_address) = (block, block.next & !(BLOCK_BYTES - 1));
        if self.block_address == 0 {
            self.status &= !ACTIVE;
        }
    }

    /// Carries out the chain, unless the channel is still busy with what it has.
    fn start(&mut self, is_lite: bool, ram: &Ram) {
        if self.status & ACTIVE == 0 || !self.transfers.is_empty() {
            return;
        }
        let (mut address, mut seen, mut bytes, mut rows) = (self.block_address, BTreeSet::new(), 0, 0);
        while address != 0 && bytes < MOST_BYTES && rows < MOST_ROWS && seen.insert(address) {
            let block = ControlBlock::load(address, is_lite, ram);
            let after = block.filter(|block| !block.awaits_peripheral()).and_then(|block| block.carry_out(ram));
            let before = block.unwrap_or_default();
            self.transfers.push_back(Transfer { before, after });
            address = after.map_or(0, |block| block.next & !(BLOCK_BYTES - 1));
            (bytes, rows) = (bytes + before.bytes(), rows + u64::from(before.shape().0));
        }
        if self.transfers.is_empty() {
            self.status &= !ACTIVE;
        }
    }

    fn catch_up(&mut self, bytes_a_second: u64, world: &World) {
        let mut start = world.now;
        while let Some(transfer) = self.transfers.front().filter(|_| self.status & ACTIVE != 0 && !self.is_held()) {
            let bytes = u64::from(BLOCK_BYTES) + transfer.before.bytes();
            let end = *self.due.get_or_insert_with(|| start + world.clock.duration(bytes, bytes_a_second));
            if end > world.now {
                return;
            }
            (start, self.due) = (end, None);
            match self.transfers.pop_front().and_then(|transfer| transfer.after) {
                Some(block) => {
                    self.status |= ENDED | (u32::from(block.interrupts()) * INTERRUPTING);
                    self.go_past(block);
                }
                None => self.status = self.status & !ACTIVE | ERROR,
            }
        }
    }
}

pub struct DmaChannels {
    bytes_a_second: u64,
    enables: u32,
    channels: Box<[Channel; CHANNELS]>,
    /// The channel whose status has just been written.
    prompted: Option<usize>,
}

stored_as!(struct DmaChannels => stored::DmaChannels { bytes_a_second, enables, channels } transient { prompted });

impl DmaChannels {
    pub fn new(bytes_a_second: u64) -> DmaChannels {
        DmaChannels { bytes_a_second, enables: (1 << CHANNELS) - 1, channels: Box::default(), prompted: None }
    }

    fn interrupting(&self) -> u32 {
        (0..)
            .zip(self.channels.iter())
            .map(|(index, channel)| u32::from(channel.status & INTERRUPTING != 0) << index)
            .sum()
    }
}

impl Peripheral for DmaChannels {
    fn read(&mut self, offset: u64, _: &mut World) -> u32 {
        let index = (offset / CHANNEL_BYTES) as usize;
        match offset {
            INTERRUPT_STATUS => self.interrupting(),
            ENABLES => self.enables,
            _ => self
                .channels
                .get(index)
                .map_or(0, |channel| channel.read(offset % CHANNEL_BYTES, index >= FIRST_LITE_CHANNEL)),
        }
    }

    fn is_polled(&self, _: u64) -> bool {
        true
    }

    fn write(&mut self, offset: u64, value: u32, _: &mut World) {
        let index = (offset / CHANNEL_BYTES) as usize;
        if let Some(channel) = self.channels.get_mut(index) {
            channel.write(offset % CHANNEL_BYTES, value);
            self.prompted = (offset % CHANNEL_BYTES == STATUS).then_some(index);
        } else if offset == ENABLES {
            self.enables = value & ((1 << CHANNELS) - 1);
        }
    }

    fn access_memory(&mut self, ram: &Ram) {
        if let Some(index) = self.prompted.take() {
            self.channels[index].start(index >= FIRST_LITE_CHANNEL, ram);
        }
    }

    fn catch_up(&mut self, world: &mut World) {
        self.channels.iter_mut().for_each(|channel| channel.catch_up(self.bytes_a_second, world));
    }

    fn change_clock(&mut self, change: ClockChange) {
        change.rescale(self.channels.iter_mut().flat_map(|channel| &mut channel.due));
    }

    fn deadline(&self, _: u32, _: &World) -> Option<Cycle> {
        self.transfers_until()
    }

    fn transfers_until(&self) -> Option<Cycle> {
        self.channels.iter().filter_map(|channel| channel.due).min()
    }

    fn lines(&self) -> u32 {
        let channels = self.interrupting();
        let (own, sharing) = (channels % (1 << FIRST_SHARING_CHANNEL), channels >> FIRST_SHARING_CHANNEL);
        own | u32::from(sharing != 0) << FIRST_SHARING_CHANNEL | u32::from(channels != 0) << (FIRST_SHARING_CHANNEL + 1)
    }
}
