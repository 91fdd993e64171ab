//! The timing keys of a board: what differs from one Cortex-A53 system to another.
//! What the core itself fixes is in named constants beside each mechanism.

use crate::Cycles;
use crate::control::Control;
use crate::memory::LINE_BYTES;
use pmusim_notation::units::{Bandwidth, Duration, Size};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// Varies cache replacement, so that a gain can be told from luck.
    pub seed: u64,
    /// CPUACTLR_EL1 when the program starts.
    pub cpuactlr: u64,
    pub l1i: Level1Config,
    pub l1d: Level1Config,
    pub l2: Level2Config,
    pub bus: BusConfig,
    pub dram: DramConfig,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Level1Config {
    pub size: Size,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Level2Config {
    /// 0 leaves the cache out.
    pub size: Size,
    /// Load-to-use cycles of a hit.
    pub latency: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BusConfig {
    /// Core cycles in a bus cycle.
    pub divider: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DramConfig {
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
            l1i: Level1Config::default(),
            l1d: Level1Config::default(),
            l2: Level2Config::default(),
            bus: BusConfig::default(),
            dram: DramConfig::default(),
        }
    }
}

impl Default for Level1Config {
    fn default() -> Level1Config {
        Level1Config { size: Size::kib(32) }
    }
}

impl Default for Level2Config {
    fn default() -> Level2Config {
        Level2Config { size: Size::kib(512), latency: 15 }
    }
}

impl Default for BusConfig {
    fn default() -> BusConfig {
        BusConfig { divider: 2 }
    }
}

impl Default for DramConfig {
    fn default() -> DramConfig {
        DramConfig {
            latency: Duration::nanoseconds(140),
            activation: Duration::nanoseconds(28),
            read_bandwidth: Bandwidth(6_400_000_000),
            write_bandwidth: Bandwidth(4_000_000_000),
        }
    }
}

impl Config {
    /// More cycles than any one instruction can take.
    pub fn longest_instruction(&self, clock_hz: u64) -> Cycles {
        /// Two-stage walks for its fetch and for both pages of its access, then the accesses themselves.
        const TRIPS: u64 = 3 * 24 + 8;
        /// What the cluster adds to a trip, besides L2.
        const OVERHEAD_CYCLES: u64 = 64;
        /// The lines that four cores can have queued for memory ahead of it, each with a write-back.
        const QUEUED_LINES: u64 = 256;
        let slower = self.dram.read_bandwidth.0.min(self.dram.write_bandwidth.0);
        let trip = self.dram.latency.cycles(clock_hz) + u64::from(self.l2.latency) + OVERHEAD_CYCLES;
        Cycles(TRIPS * trip + QUEUED_LINES * (LINE_BYTES * clock_hz).div_ceil(slower))
    }

    /// The keys of a board file that belong here.
    pub const KEYS: &[&str] = &["seed", "cpuactlr", "l1i", "l1d", "l2", "bus", "dram"];
}
