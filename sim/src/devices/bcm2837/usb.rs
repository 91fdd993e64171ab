//! Synopsys's DWC2 USB controller, as a host whose port is empty. Even the board's own hub is missing.

use crate::checkpoint::{stored, stored_as};
use crate::devices::peripheral::{Peripheral, World};
use std::collections::BTreeMap;

const BUS_CONFIGURATION: u64 = 0x008;
const RESET: u64 = 0x010;
const STATUS: u64 = 0x014;
const MASK: u64 = 0x018;
const CHANNELS_STATUS: u64 = 0x414;
const CHANNELS_MASK: u64 = 0x418;
const PORT: u64 = 0x440;
const FIRST_CHANNEL: u64 = 0x500;
const CHANNELS_END: u64 = FIRST_CHANNEL + CHANNELS * CHANNEL_BYTES;
const FIRST_FIFO: u64 = 0x1000;

const CHANNELS: u64 = 8;
const CHANNEL_BYTES: u64 = 0x20;
// Within a channel.
const CHARACTERISTICS: u64 = 0x0;
const CHANNEL_STATUS: u64 = 0x8;
const CHANNEL_MASK: u64 = 0xc;

/// As QEMU has them. The resets and flushes finish at once, and the FIFOs are always empty.
const CONSTANTS: [(u64, u32); 9] = [
    (RESET, 1 << 31),
    (0x02c, 0x0004_0400), // room to transmit
    (0x040, 0x4f54_294a), // the core's version
    (0x044, 0),           // its hardware configuration
    (0x048, 0x250d_c016),
    (0x04c, 0x1000_0044),
    (0x050, 0),
    (0x408, 0x3fff),      // the frame's number
    (0x410, 0x0010_8000), // room to transmit periodic data
];
/// Of its role, its timing and the sizes of its FIFOs.
const AFTER_RESET: [(u64, u32); 6] =
    [(0x000, 0xd_0000), (0x00c, 0x1400), (0x024, 0x400), (0x028, 0x400_0000), (0x400, 0x200), (0x404, 60_000)];

const INTERRUPTS_ON: u32 = 1 << 0;
/// It is a host, and its two transmit FIFOs are empty.
const IDLE_HOST: u32 = 1 << 0 | 1 << 5 | 1 << 26;
const CHANNEL_INTERRUPT: u32 = 1 << 25;
/// Suspend, reset and power. With no device, the port is never connected or enabled.
const PORT_CONTROLS: u32 = 1 << 7 | 1 << 8 | 1 << 12;

const CHANNEL_DISABLE: u32 = 1 << 30;
const CHANNEL_ENABLE: u32 = 1 << 31;
const HALTED: u32 = 1 << 1;
const TRANSACTION_ERROR: u32 = 1 << 7;

pub struct UsbHost {
    registers: BTreeMap<u64, u32>,
}

stored_as!(struct UsbHost => stored::UsbHost { registers });

impl UsbHost {
    pub fn new() -> UsbHost {
        UsbHost { registers: AFTER_RESET.into() }
    }

    fn register(&self, offset: u64) -> u32 {
        self.registers.get(&offset).copied().unwrap_or(0)
    }

    fn interrupting_channels(&self) -> u32 {
        let interrupts = |start: u64| self.register(start + CHANNEL_STATUS) & self.register(start + CHANNEL_MASK) != 0;
        (0..CHANNELS).map(|channel| u32::from(interrupts(FIRST_CHANNEL + channel * CHANNEL_BYTES)) << channel).sum()
    }

    fn status(&self) -> u32 {
        IDLE_HOST | (u32::from(self.interrupting_channels() & self.register(CHANNELS_MASK) != 0) * CHANNEL_INTERRUPT)
    }
}

impl Peripheral for UsbHost {
    fn read(&mut self, offset: u64, _: &mut World) -> u32 {
        match offset {
            STATUS => self.status(),
            CHANNELS_STATUS => self.interrupting_channels(),
            _ => CONSTANTS.iter().find(|(at, _)| *at == offset).map_or(self.register(offset), |(_, value)| *value),
        }
    }

    fn write(&mut self, offset: u64, value: u32, _: &mut World) {
        let kept = match (offset, offset % CHANNEL_BYTES) {
            (FIRST_FIFO.., _) => return,
            (PORT, _) => value & PORT_CONTROLS,
            (FIRST_CHANNEL..CHANNELS_END, CHANNEL_STATUS) => self.register(offset) & !value,
            (FIRST_CHANNEL..CHANNELS_END, CHARACTERISTICS) => {
                if value & CHANNEL_ENABLE != 0 {
                    let outcome = if value & CHANNEL_DISABLE == 0 { HALTED | TRANSACTION_ERROR } else { HALTED };
                    *self.registers.entry(offset + CHANNEL_STATUS).or_default() |= outcome;
                }
                value & !(CHANNEL_ENABLE | CHANNEL_DISABLE)
            }
            _ => value,
        };
        self.registers.insert(offset, kept);
    }

    fn lines(&self) -> u32 {
        (self.register(BUS_CONFIGURATION) & INTERRUPTS_ON != 0 && self.status() & self.register(MASK) != 0).into()
    }
}
