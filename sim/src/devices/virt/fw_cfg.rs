//! QEMU's firmware configuration device, with no kernel and no files to hand over. Its registers are big-endian.

use crate::checkpoint::{stored, stored_as};
use crate::devices::dma::{self, Coherence};
use crate::devices::peripheral::{Peripheral, World};
use pmusim_isa::Ram;

const DATA: u64 = 0x00;
const SELECTOR: u64 = 0x08;
const REQUEST_HIGH: u64 = 0x10;
/// Writing it starts the request.
const REQUEST_LOW: u64 = 0x14;

const SIGNATURE: u16 = 0x00;
const FEATURES: u16 = 0x01;
const CORE_COUNT: u16 = 0x05;
const DATA_REGISTER_AND_DMA: u32 = 3;

// In a request's first word, whose top half is an item.
const ERROR: u32 = 1 << 0;
const READ: u32 = 1 << 1;
const SKIP: u32 = 1 << 2;
const SELECT: u32 = 1 << 3;
const WRITE: u32 = 1 << 4;

pub struct FwCfg {
    cores: u32,
    item: u16,
    position: u32,
    request_high: u32,
    request: Option<u64>,
}

stored_as!(struct FwCfg => stored::FwCfg { cores, item, position, request_high, request });

impl FwCfg {
    pub fn new(cores: usize) -> FwCfg {
        FwCfg { cores: cores as u32, item: SIGNATURE, position: 0, request_high: 0, request: None }
    }

    fn select(&mut self, item: u16) {
        (self.item, self.position) = (item, 0);
    }

    /// The start of the next `length` bytes, after which they are all 0. So is any other item, such as the list of files.
    fn take(&mut self, length: u32) -> Vec<u8> {
        let contents = match self.item {
            SIGNATURE => *b"QEMU",
            FEATURES => DATA_REGISTER_AND_DMA.to_le_bytes(),
            CORE_COUNT => self.cores.to_le_bytes(),
            _ => [0; 4],
        };
        let bytes = contents.into_iter().skip(self.position as usize).take(length as usize).collect();
        self.position = self.position.saturating_add(length);
        bytes
    }

    fn serve(&mut self, request: u64, ram: &Ram) -> Option<()> {
        let mut fields = [0; 16];
        ram.read(request, &mut fields)?;
        let fields = u128::from_be_bytes(fields);
        let (control, length, address) = ((fields >> 96) as u32, (fields >> 64) as u32, fields as u64);
        if control & SELECT != 0 {
            self.select((control >> 16) as u16);
        }
        if control & (READ | SKIP | WRITE) == 0 || length == 0 {
            return Some(());
        }
        let bytes = self.take(length);
        if control & READ == 0 {
            return (control & WRITE == 0).then_some(());
        }
        dma::fill(ram, Coherence::Coherent, &[0], address, length.into())?;
        ram.write(address, &bytes)
    }
}

impl Peripheral for FwCfg {
    fn read(&mut self, offset: u64, _: &mut World) -> u32 {
        match offset {
            REQUEST_HIGH => u32::from_le_bytes(*b"QEMU"),
            REQUEST_LOW => u32::from_le_bytes(*b" CFG"),
            _ => 0,
        }
    }

    fn read_stream(&mut self, offset: u64, bytes: usize) -> Option<u64> {
        (offset == DATA).then(|| self.take(bytes as u32).iter().rfold(0, |value, byte| value << 8 | u64::from(*byte)))
    }

    fn write(&mut self, offset: u64, value: u32, _: &mut World) {
        match offset {
            SELECTOR => self.select((value as u16).swap_bytes()),
            REQUEST_HIGH => self.request_high = value.swap_bytes(),
            REQUEST_LOW => {
                let high = std::mem::take(&mut self.request_high);
                self.request = Some(u64::from(high) << 32 | u64::from(value.swap_bytes()));
            }
            _ => {}
        }
    }

    fn access_memory(&mut self, ram: &Ram) {
        if let Some(request) = self.request.take() {
            let outcome = self.serve(request, ram).map_or(ERROR, |()| 0);
            ram.write(request, &outcome.to_be_bytes());
        }
    }
}
