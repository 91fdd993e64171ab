//! The timing keys of a board: what differs from one Cortex-A53 system to another.
//! What the core itself fixes is in named constants beside each mechanism.

use crate::control::Control;
use crate::memory::LINE_BYTES;
use pmusim_notation::units::{Bandwidth, Duration, Size};
use serde::{Deserialize, Serialize};
use std::fmt::Display;
use std::ops::RangeInclusive;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// Varies cache replacement, so that a gain can be told from luck.
    pub seed: u64,
    /// CPUACTLR_EL1 when the program starts.
    pub cpuactlr: u64,
    pub l1i: Level1,
    pub l1d: Level1,
    pub l2: Level2,
    pub bus: Bus,
    pub dram: Dram,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Level1 {
    pub size: Size,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Level2 {
    /// 0 leaves the cache out.
    pub size: Size,
    /// Load-to-use cycles of a hit.
    pub latency: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Bus {
    /// Core cycles in a bus cycle.
    pub divider: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Dram {
    /// What a miss in L2 adds to a hit.
    pub latency: Duration,
    /// The part of that, up to a half, which a read of an open row saves.
    pub activation: Duration,
    /// The rates of the channel, which reads and writes share.
    pub read_bandwidth: Bandwidth,
    pub write_bandwidth: Bandwidth,
}

impl Default for Config {
    fn default() -> Config {
        Config {
            seed: 0,
            cpuactlr: Control::RESET.0,
            l1i: Level1::default(),
            l1d: Level1::default(),
            l2: Level2::default(),
            bus: Bus::default(),
            dram: Dram::default(),
        }
    }
}

impl Default for Level1 {
    fn default() -> Level1 {
        Level1 { size: Size::kib(32) }
    }
}

impl Default for Level2 {
    fn default() -> Level2 {
        Level2 { size: Size::kib(512), latency: 15 }
    }
}

impl Default for Bus {
    fn default() -> Bus {
        Bus { divider: 2 }
    }
}

impl Default for Dram {
    fn default() -> Dram {
        Dram {
            latency: Duration::nanoseconds(140),
            activation: Duration::nanoseconds(28),
            read_bandwidth: Bandwidth(6_400_000_000),
            write_bandwidth: Bandwidth(4_000_000_000),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{key} cannot be {value}: it must be {allowed}; the nearest valid value is {nearest}")]
pub struct ConfigError {
    pub key: &'static str,
    value: String,
    allowed: String,
    nearest: String,
}

impl Config {
    /// More cycles than any one instruction can take.
    pub fn longest_instruction(&self, clock_hz: u64) -> u64 {
        /// Two-stage walks for its fetch and for both pages of its access, then the accesses themselves.
        const TRIPS: u64 = 3 * 24 + 8;
        /// What the cluster adds to a trip, besides L2.
        const OVERHEAD_CYCLES: u64 = 64;
        /// The lines that four cores can have queued for memory ahead of it, each with a write-back.
        const QUEUED_LINES: u64 = 256;
        let slower = self.dram.read_bandwidth.0.min(self.dram.write_bandwidth.0);
        let trip = self.dram.latency.cycles(clock_hz) + u64::from(self.l2.latency) + OVERHEAD_CYCLES;
        TRIPS * trip + QUEUED_LINES * (LINE_BYTES * clock_hz).div_ceil(slower)
    }

    /// The keys of a board file that belong here.
    pub const KEYS: &[&str] = &["seed", "cpuactlr", "l1i", "l1d", "l2", "bus", "dram"];

    /// The limits reach well past real parts, so that sweeps can ask what if.
    pub fn validate(&self) -> Result<(), ConfigError> {
        let level1 = Size::kib(4)..=Size::kib(1024);
        power_of_two("l1i.size", self.l1i.size, level1.clone())?;
        power_of_two("l1d.size", self.l1d.size, level1)?;
        if self.l2.size != Size(0) {
            power_of_two("l2.size", self.l2.size, Size::kib(64)..=Size::kib(64 << 10))?;
        }
        within("l2.latency", self.l2.latency, 6..=200)?;
        within("bus.divider", self.bus.divider, 1..=16)?;
        within("dram.latency", self.dram.latency, Duration::nanoseconds(1)..=Duration::nanoseconds(10_000))?;
        within("dram.activation", self.dram.activation, Duration(0)..=Duration::nanoseconds(5_000))?;
        let bandwidth = Bandwidth(100_000_000)..=Bandwidth(1_000_000_000_000);
        within("dram.read_bandwidth", self.dram.read_bandwidth, bandwidth.clone())?;
        within("dram.write_bandwidth", self.dram.write_bandwidth, bandwidth)
    }
}

fn within<T: Copy + Ord + Display>(key: &'static str, value: T, range: RangeInclusive<T>) -> Result<(), ConfigError> {
    let (least, most) = range.into_inner();
    expect(key, value, value.clamp(least, most), format!("from {least} to {most}"))
}

fn power_of_two(key: &'static str, value: Size, range: RangeInclusive<Size>) -> Result<(), ConfigError> {
    let (least, most) = range.into_inner();
    let bytes = value.clamp(least, most).0;
    let nearest = Size(1 << (bytes + bytes / 3).ilog2());
    expect(key, value, nearest, format!("a power of two from {least} to {most}"))
}

fn expect<T: PartialEq + Display>(key: &'static str, value: T, nearest: T, allowed: String) -> Result<(), ConfigError> {
    if value == nearest {
        return Ok(());
    }
    Err(ConfigError { key, value: value.to_string(), allowed, nearest: nearest.to_string() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_impossible_value_names_its_key_and_the_nearest_choice() {
        assert_eq!(Config::default().validate(), Ok(()));
        for (kib, nearest) in [(33, "32KiB"), (60, "64KiB"), (0, "4KiB"), (1 << 40, "1MiB")] {
            let config = Config { l1d: Level1 { size: Size::kib(kib) }, ..Config::default() };
            let message = config.validate().unwrap_err().to_string();
            assert!(message.starts_with("l1d.size") && message.ends_with(nearest), "{message}");
        }
    }
}
