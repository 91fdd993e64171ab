//! The bus and the memory behind it: a fixed latency, a channel that reads and writes share, and a path that
//! only writes take.

use super::calendar::Calendar;
use crate::Config;
use crate::units::Bandwidth;
use serde::{Deserialize, Serialize};

/// Even a smaller transfer takes the time of this many bytes.
const SMALLEST_BURST: u8 = 16;
const FRACTION_BITS: u32 = 16;

#[derive(Clone, Serialize, Deserialize)]
struct Link {
    calendar: Calendar,
    /// Cycles, in fixed point.
    per_byte: u64,
    /// The fraction of a cycle that earlier transfers still owe.
    owed: u64,
}

impl Link {
    fn new(Bandwidth(bytes_per_second): Bandwidth, clock_hz: u64) -> Link {
        let per_byte = (u128::from(clock_hz) << FRACTION_BITS) / u128::from(bytes_per_second);
        Link { calendar: Calendar::default(), per_byte: per_byte as u64, owed: 0 }
    }

    /// When a transfer starts.
    fn transfer(&mut self, time: u64, bytes: u8) -> u64 {
        let cycles = self.owed + self.per_byte * u64::from(bytes.max(SMALLEST_BURST));
        self.owed = cycles % (1 << FRACTION_BITS);
        self.calendar.book(time, cycles >> FRACTION_BITS)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Dram {
    latency: u64,
    channel: Link,
    write_path: Link,
}

impl Dram {
    pub fn new(config: &Config, clock_hz: u64) -> Dram {
        Dram {
            latency: config.dram.latency.cycles(clock_hz).max(1),
            channel: Link::new(config.dram.read_bandwidth, clock_hz),
            write_path: Link::new(config.dram.write_bandwidth, clock_hz),
        }
    }

    /// When the data is back.
    pub fn read(&mut self, time: u64, bytes: u8) -> u64 {
        self.channel.transfer(time, bytes) + self.latency
    }

    /// When the write is acknowledged, which the controller does on taking it in.
    pub fn write(&mut self, time: u64, bytes: u8) -> u64 {
        let sent = self.write_path.transfer(time, bytes);
        self.channel.transfer(sent, bytes) + self.latency.div_ceil(2)
    }
}
