//! NOR flash with Intel's command set, as QEMU's `virt` has it: in each bank, two 16-bit chips side by side.
//!
//! Its contents are a region of the [`Ram`], so that code runs in place. Stores come here, and so do loads while a bank
//! shows anything but its contents. Every command is over at once.

use super::{BusAccess, DeviceRequest};
use crate::board::{Board, FLASH_BLOCK};
use crate::checkpoint::{stored, stored_as};
use anyhow::{Result, ensure};
use pmusim_isa::{Diverted, PAGE_BYTES, Ram};
use std::ops::Range;

pub const BUS_BYTES: usize = 4;
const CHIPS: u64 = 2;
const BUFFER_BYTES: u64 = 4096;

const READ_ARRAY: u8 = 0xff;
const READ_STATUS: u8 = 0x70;
const CLEAR_STATUS: u8 = 0x50;
const READ_IDENTIFIER: u8 = 0x90;
const READ_QUERY: u8 = 0x98;
const PROGRAM: u8 = 0x40;
const OTHER_PROGRAM: u8 = 0x10;
const PROGRAM_BUFFER: u8 = 0xe8;
const ERASE: u8 = 0x20;
const SET_UP_LOCK: u8 = 0x60;
const LOCK: u8 = 0x01;
const CONFIRM: u8 = 0xd0;
/// A driver that probes tries this too.
const AMD_RESET: u8 = 0xf0;

const READY: u8 = 0x80;
const PROGRAM_ERROR: u8 = 0x10;

/// The maker's code, and the device's.
const IDENTIFIER: [u8; 2] = [0x89, 0x18];

#[derive(Default)]
pub struct Flash {
    banks: Vec<FlashBank>,
    has_seen_stray_store: bool,
}

stored_as!(struct Flash => stored::Flash { banks, has_seen_stray_store });

struct FlashBank {
    addresses: Range<u64>,
    mode: FlashMode,
    status: u8,
    /// The address and the bytes of each store that waits in the buffer.
    buffer: Vec<(u64, Vec<u8>)>,
}

stored_as!(struct FlashBank => stored::FlashBank { addresses, mode, status, buffer } then FlashBank::check);

/// What a load gives, and what the next store means. All but the first three show the status.
#[derive(Clone, Copy, PartialEq, Eq)]
enum FlashMode {
    Array,
    Identifier,
    Query,
    Status,
    AwaitsData,
    ConfirmsErase,
    ConfirmsLock,
    AwaitsCount,
    /// With how many stores are to come before the confirmation.
    FillsBuffer(u32),
}

stored_as!(enum FlashMode => stored::FlashMode {
    Array, Identifier, Query, Status, AwaitsData, ConfirmsErase, ConfirmsLock, AwaitsCount, FillsBuffer(left),
});

impl Flash {
    pub fn new(board: &Board) -> Flash {
        let bank = |addresses| FlashBank { addresses, mode: FlashMode::Array, status: READY, buffer: Vec::new() };
        Flash { banks: board.flash_banks().map(bank).collect(), ..Flash::default() }
    }

    /// Call it before any core has run.
    pub fn attach(&self, ram: &Ram) {
        self.banks.iter().for_each(|bank| ram.divert(bank.addresses.clone(), bank.diverted()));
    }

    /// None if no bank there takes loads.
    pub fn read(&self, access: &BusAccess) -> Option<u64> {
        let bank = self.banks.iter().find(|bank| bank.addresses.contains(&access.address))?;
        let mut value = [0; 8];
        for (address, word) in (access.address..).step_by(BUS_BYTES).zip(value[..access.bytes].chunks_mut(BUS_BYTES)) {
            let answer = bank.answer(address)?;
            word.copy_from_slice(&[answer, 0, answer, 0][..word.len()]);
        }
        Some(u64::from_le_bytes(value))
    }

    /// None if no bank is there.
    pub fn write(
        &mut self,
        access: &BusAccess,
        value: u64,
        ram: &Ram,
        requests: &mut Vec<DeviceRequest>,
    ) -> Option<()> {
        let bank = self.banks.iter_mut().find(|bank| bank.addresses.contains(&access.address))?;
        let (before, value) = (bank.diverted(), value.to_le_bytes());
        for (address, word) in (access.address..).step_by(BUS_BYTES).zip(value[..access.bytes].chunks(BUS_BYTES)) {
            let is_stray = !bank.take(address, word, ram) && address < PAGE_BYTES;
            if is_stray && !std::mem::replace(&mut self.has_seen_stray_store, true) {
                requests.push(DeviceRequest::WarnOfNullStore(address));
            }
        }
        if bank.diverted() != before {
            ram.divert(bank.addresses.clone(), bank.diverted());
            requests.push(DeviceRequest::FlushTranslations);
        }
        Some(())
    }
}

impl FlashBank {
    fn check(&self) -> Result<()> {
        ensure!(
            self.addresses.end.saturating_sub(self.addresses.start) >= FLASH_BLOCK.0,
            "a bank of flash has no block"
        );
        Ok(())
    }

    fn diverted(&self) -> Diverted {
        if self.mode == FlashMode::Array { Diverted::Stores } else { Diverted::LoadsAndStores }
    }

    /// What each chip says, unless that is its contents.
    fn answer(&self, address: u64) -> Option<u8> {
        let word = (address - self.addresses.start) as usize / BUS_BYTES;
        Some(match self.mode {
            FlashMode::Array => return None,
            // The rest say that no block is locked.
            FlashMode::Identifier => IDENTIFIER.get(word % 256).copied().unwrap_or(0),
            FlashMode::Query => self.query(word),
            _ => self.status,
        })
    }

    /// One byte of a chip's Common Flash Interface table.
    fn query(&self, place: usize) -> u8 {
        let bytes = self.addresses.end - self.addresses.start;
        let fields: [(usize, &[u8]); 11] = [
            (0x10, b"QRY"),
            // Intel's commands, whose own table is at 0x31.
            (0x13, &[1, 0, 0x31, 0]),
            // From 4.5 to 5.5 volts.
            (0x1b, &[0x45, 0x55]),
            // The usual times and the longest, as powers of two: for a word, the buffer, a block and the chip.
            (0x1f, &[7, 7, 10, 0, 4, 4, 4, 0]),
            // Its size, and that it may be 8 or 16 bits wide.
            (0x27, &[(bytes / CHIPS).ilog2() as u8, 2]),
            (0x2a, &[(BUFFER_BYTES / CHIPS).ilog2() as u8]),
            // One run of equal blocks.
            (0x2c, &[1]),
            (0x2d, &((bytes / FLASH_BLOCK.0 - 1) as u16).to_le_bytes()),
            (0x2f, &((FLASH_BLOCK.0 / CHIPS / 256) as u16).to_le_bytes()),
            (0x31, b"PRI10"),
            // One protection register.
            (0x3f, &[1]),
        ];
        fields.iter().find_map(|(start, field)| field.get(place.checked_sub(*start)?)).copied().unwrap_or(0)
    }

    /// Follows one store of up to the bus's width, and says whether it meant anything.
    fn take(&mut self, address: u64, word: &[u8], ram: &Ram) -> bool {
        use FlashMode::*;
        let mut means_something = true;
        self.mode = match (self.mode, word[0]) {
            (AwaitsData, _) => self.complete([(address, word.to_vec())], ram),
            (AwaitsCount, low) => FillsBuffer(u32::from(u16::from_le_bytes([low, *word.get(1).unwrap_or(&0)])) + 1),
            (FillsBuffer(left @ 1..), _) => {
                let first = self.buffer.first().map_or(address, |(first, _)| *first);
                if first / BUFFER_BYTES != address / BUFFER_BYTES {
                    self.status |= PROGRAM_ERROR;
                }
                self.buffer.push((address, word.to_vec()));
                FillsBuffer(left - 1)
            }
            (FillsBuffer(0), command) => {
                let buffer = std::mem::take(&mut self.buffer);
                if command == CONFIRM && self.status & PROGRAM_ERROR == 0 { self.complete(buffer, ram) } else { Array }
            }
            (ConfirmsErase, CONFIRM) => {
                self.complete([(address - address % FLASH_BLOCK.0, vec![0xff; FLASH_BLOCK.0 as usize])], ram)
            }
            (ConfirmsLock, LOCK | CONFIRM) => self.complete([], ram),
            (ConfirmsErase | ConfirmsLock, _) | (_, READ_ARRAY) => Array,
            (Query, _) | (_, READ_QUERY) => Query,
            (_, READ_STATUS) => Status,
            (_, READ_IDENTIFIER) => Identifier,
            (_, PROGRAM | OTHER_PROGRAM) => AwaitsData,
            (_, ERASE) => ConfirmsErase,
            (_, SET_UP_LOCK) => ConfirmsLock,
            (_, PROGRAM_BUFFER) => {
                self.status |= READY;
                AwaitsCount
            }
            (_, CLEAR_STATUS) => {
                self.status = 0;
                Array
            }
            (_, command) => {
                means_something = command == AMD_RESET;
                Array
            }
        };
        means_something
    }

    /// Unlike a real chip, it can set bits without an erase. Firmware for QEMU finds its flash full of zeros.
    fn complete(&mut self, changes: impl IntoIterator<Item = (u64, Vec<u8>)>, ram: &Ram) -> FlashMode {
        for (address, bytes) in changes {
            ram.write(address, &bytes);
        }
        self.status |= READY;
        FlashMode::Status
    }
}
