//! A board: the memory map, devices, entry state and timing of one Cortex-A53 system.

mod check;
mod flash;
mod giving_way;
mod latencies;
mod load;
mod tasks;
#[cfg(test)]
mod tests;

pub use check::ADDRESS_SPACE;
pub use flash::FLASH_BLOCK;
pub use tasks::TaskKeys;

use indexmap::IndexMap;
use pmusim_isa::CheckerScope;
pub use pmusim_model::MAX_CORES;
use pmusim_model::pmu::Authentication;
use pmusim_model::{Config, Cycle};
use pmusim_notation::units::{Bandwidth, Count, Duration, Frequency, Size};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::fmt;
use std::ops::Range;

/// Interrupts below this number are private: each core has its own.
pub const FIRST_SHARED_INTERRUPT: u32 = 32;
/// What each core's redistributor takes up in a GICv3.
pub const REDISTRIBUTOR_BYTES: u64 = 0x2_0000;

pub const VIRTIO_SLOTS: u32 = 32;
pub const VIRTIO_SLOT_BYTES: u64 = 0x200;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Board {
    pub name: String,
    #[serde(default)]
    pub description: String,
    #[serde(default)]
    pub calibration: Calibration,
    pub cores: usize,
    /// A core runs until it leads the others by this many cycles.
    #[serde(default = "default_quantum")]
    pub quantum: u64,
    pub clock: Frequency,
    /// Whether the cores have the AES, SHA and PMULL instructions.
    pub crypto: bool,
    /// Without one, an exclusive access to uncached memory aborts.
    #[serde(default = "has_global_monitor")]
    pub global_monitor: bool,
    /// What the checker follows.
    #[serde(default)]
    pub checker: Checking,
    pub entry: EntryState,
    /// The instruction that calls the built-in PSCI firmware.
    #[serde(default)]
    pub psci: Option<Conduit>,
    /// RAM. The one named `ram` is the main memory.
    pub memory: IndexMap<String, Region>,
    /// Banks of NOR flash. The lowest takes `--bios`.
    #[serde(default)]
    pub flash: IndexMap<String, Region>,
    /// The RAM of a Linux program that runs with no kernel, in place of `memory`.
    #[serde(default = "default_process_memory")]
    pub process_memory: Size,
    /// Which memory of such a program gets 2 MiB pages.
    #[serde(default)]
    pub transparent_huge_pages: HugePages,
    #[serde(default)]
    pub timers: Timers,
    #[serde(default)]
    pub pmu: PmuWiring,
    #[serde(default)]
    pub authentication: Authentication,
    #[serde(default)]
    pub devices: IndexMap<String, Device>,
    #[serde(default)]
    pub stubs: IndexMap<String, Stub>,
    #[serde(default)]
    pub periodic_interrupts: IndexMap<String, PeriodicInterrupt>,
    #[serde(default)]
    pub idle_states: IndexMap<String, IdleState>,
    #[serde(default)]
    pub ram_errors: Vec<RamError>,
    #[serde(default)]
    pub tasks: TaskKeys,
    /// Its keys stand beside the others in a file.
    #[serde(skip)]
    pub timing: Config,
}

impl Board {
    pub fn main_memory(&self) -> Range<u64> {
        self.memory[MAIN_MEMORY].range()
    }

    /// Whether one region of RAM holds all of `range`.
    pub fn holds(&self, range: &Range<u64>) -> bool {
        self.memory.values().map(Region::range).any(|ram| ram.start <= range.start && range.end <= ram.end)
    }

    pub fn device(&self, kind: DeviceKind) -> Option<&Device> {
        self.devices.values().find(|device| device.kind == kind)
    }

    pub fn gic(&self) -> Option<&Device> {
        self.devices.values().find(|device| device.kind.is_gic())
    }
}

const MAIN_MEMORY: &str = "ram";

fn default_process_memory() -> Size {
    Size(4 << 30)
}

fn has_global_monitor() -> bool {
    true
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Checking {
    /// All for bare metal, and code for Linux.
    #[default]
    Auto,
    All,
    Code,
    Off,
}

impl Checking {
    pub fn scope(self, usual: CheckerScope) -> Option<CheckerScope> {
        match self {
            Checking::Auto => Some(usual),
            Checking::All => Some(CheckerScope::All),
            Checking::Code => Some(CheckerScope::Code),
            Checking::Off => None,
        }
    }
}

fn default_quantum() -> u64 {
    100
}

/// Whether the memory timing was fitted to measurements of the real board.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Calibration {
    Fitted,
    #[default]
    Estimate,
}

/// As Linux's setting of the same name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum HugePages {
    Always,
    #[default]
    Madvise,
    Never,
}

impl HugePages {
    pub fn as_in_sysfs(self) -> &'static str {
        match self {
            HugePages::Always => "[always] madvise never\n",
            HugePages::Madvise => "always [madvise] never\n",
            HugePages::Never => "always madvise [never]\n",
        }
    }
}

/// The state in which reset or firmware hands over to a program.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EntryState {
    pub el: u8,
    /// Only EL1 has a choice: EL2 is never secure, and EL3 always.
    #[serde(default)]
    secure: bool,
    #[serde(default)]
    highest_el: u8,
    /// Where a flat binary is loaded and entered.
    pub address: Hex,
    /// Core N waits for an entry point at this address + 8N. Without it the other cores start powered off.
    #[serde(default)]
    pub spin_table: Option<Hex>,
}

impl EntryState {
    pub fn secure(&self) -> bool {
        self.secure || self.el == 3
    }

    /// The highest level that the board lets software use: the one in the file, or what the entry state needs.
    /// Only that level may write CNTFRQ_EL0, and with EL3 the GIC has its Security Extensions.
    pub fn highest_el(&self) -> u8 {
        self.highest_el.max(if self.secure { 3 } else { self.el })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Conduit {
    Hvc,
    Smc,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Region {
    pub base: Hex,
    pub size: Size,
    /// With neither latency, RAM is DRAM.
    pub read_latency: Option<Duration>,
    pub write_latency: Option<Duration>,
}

impl Region {
    pub fn range(&self) -> Range<u64> {
        self.base.span(self.size.0)
    }
}

/// The system counter's frequency, and the interrupt of each generic timer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Timers {
    pub frequency: Frequency,
    pub secure: u32,
    pub physical: u32,
    #[serde(rename = "virtual")]
    pub virtual_: u32,
    pub hypervisor: u32,
}

impl Default for Timers {
    fn default() -> Timers {
        Timers { frequency: Frequency(62_500_000), secure: 29, physical: 30, virtual_: 27, hypervisor: 26 }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PmuWiring {
    /// Core 0's overflow interrupt. If it is a shared one, the other cores have the numbers that follow.
    pub interrupt: u32,
    /// Whether the generated device tree has a PMU node.
    pub device_tree: bool,
}

impl Default for PmuWiring {
    fn default() -> PmuWiring {
        PmuWiring { interrupt: 23, device_tree: true }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Device {
    #[serde(rename = "type")]
    pub kind: DeviceKind,
    pub base: Hex,
    /// The second block of registers, for the kinds that have one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cpu_base: Option<Hex>,
    /// A GICv3 has this in its place.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub redistributor_base: Option<Hex>,
    /// The first of its interrupts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub interrupt: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub clock: Option<Frequency>,
    /// Whether a UART sends at its baud rate, rather than at once.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub paced: Option<bool>,
    /// How fast a DMA engine copies.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bandwidth: Option<Bandwidth>,
    /// Whether a DMA engine sees what the cores' caches hold.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub coherent: Option<bool>,
    /// The board's revision code, as a Pi's mailbox gives it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<Hex>,
    /// Whether it is left out when something else takes any of its addresses.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub gives_way: bool,
    pub read_latency: Option<Duration>,
    pub write_latency: Option<Duration>,
}

impl Device {
    /// The addresses of each block of registers.
    pub fn windows(&self) -> impl Iterator<Item = Range<u64>> {
        let Footprint { bytes, cpu_bytes, .. } = self.kind.footprint();
        let redistributors = self.redistributor_base.map(|base| base.span(MAX_CORES as u64 * REDISTRIBUTOR_BYTES));
        std::iter::once(self.base.span(bytes)).chain(redistributors.or(self.cpu_base.map(|base| base.span(cpu_bytes))))
    }

    /// Lays a GICv3 out as QEMU does, so that only its type need be set. The GICv2's interface is then left out.
    fn place_redistributors(&mut self) {
        if self.kind == DeviceKind::Gicv3 {
            self.cpu_base.take_if(|interface| interface.0 == self.base.0.saturating_add(0x1_0000));
            self.redistributor_base.get_or_insert(Hex(self.base.0.saturating_add(0xa_0000)));
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum DeviceKind {
    Gicv2,
    Gicv3,
    Pl011,
    Pl031,
    Pl061,
    FwCfg,
    PcieHost,
    VirtioSlots,
    SimpleDma,
    Bcm2835ArmTimer,
    Bcm2835Dma,
    Bcm2835Emmc,
    Bcm2835Rng,
    Bcm2835Sdhost,
    Bcm2835Usb,
    Bcm2835Aux,
    Bcm2835Gpio,
    Bcm2835Mailbox,
    Bcm2835SystemTimer,
    Bcm2835Watchdog,
    Bcm2836Interrupts,
    CadenceTtc,
    CadenceUart,
    ZynqmpCoreReset,
    ZynqmpGic,
    ZynqmpSd,
    ZynqmpSystemCounter,
}

/// What a kind of device takes up.
#[derive(Clone, Copy, Debug)]
pub struct Footprint {
    /// At `base`.
    pub bytes: u64,
    /// At `cpu_base`, if it needs one.
    pub cpu_bytes: u64,
    pub interrupts: u32,
    pub needs_clock: bool,
}

impl DeviceKind {
    pub const fn footprint(self) -> Footprint {
        let (bytes, cpu_bytes, interrupts, needs_clock) = match self {
            DeviceKind::Gicv2 => (0x1_0000, 0x1_0000, 0, false),
            DeviceKind::Gicv3 => (0x1_0000, 0, 0, false),
            DeviceKind::Pl011 => (0x1000, 0, 1, true),
            DeviceKind::Pl031 | DeviceKind::Pl061 | DeviceKind::ZynqmpSd => (0x1000, 0, 1, false),
            DeviceKind::FwCfg => (0x18, 0, 0, false),
            DeviceKind::PcieHost => (256 << 20, 0, 4, false),
            DeviceKind::VirtioSlots => (VIRTIO_SLOTS as u64 * VIRTIO_SLOT_BYTES, 0, VIRTIO_SLOTS, false),
            DeviceKind::SimpleDma => (0x20, 0, 1, false),
            DeviceKind::Bcm2835ArmTimer => (0x40, 0, 1, false),
            DeviceKind::Bcm2835Dma => (0x1000, 0, 13, false),
            DeviceKind::Bcm2835Emmc | DeviceKind::Bcm2835Sdhost => (0x100, 0, 1, false),
            DeviceKind::Bcm2835Rng => (0x20, 0, 0, false),
            DeviceKind::Bcm2835Usb => (0x2_0000, 0, 1, false),
            DeviceKind::Bcm2835Aux => (0x100, 0, 1, false),
            DeviceKind::Bcm2835Gpio => (0x1000, 0, 0, false),
            DeviceKind::Bcm2835Mailbox => (0x40, 0, 1, false),
            DeviceKind::Bcm2835SystemTimer => (0x20, 0, 4, true),
            DeviceKind::Bcm2835Watchdog => (0x200, 0, 0, false),
            DeviceKind::Bcm2836Interrupts => (0x200, 0x100, 0, false),
            DeviceKind::CadenceTtc => (0x1000, 0, 3, true),
            DeviceKind::CadenceUart => (0x1000, 0, 1, true),
            DeviceKind::ZynqmpCoreReset => (4, 0x20, 0, false),
            DeviceKind::ZynqmpGic => (0x1_0000, 0x2_0000, 0, false),
            DeviceKind::ZynqmpSystemCounter => (0x1000, 0, 0, false),
        };
        Footprint { bytes, cpu_bytes, interrupts, needs_clock }
    }

    pub const fn is_gic(self) -> bool {
        matches!(self, DeviceKind::Gicv2 | DeviceKind::Gicv3 | DeviceKind::ZynqmpGic)
    }

    /// For an interrupt controller, how many interrupts it has.
    pub const fn controlled_interrupts(self) -> Option<u32> {
        match self {
            DeviceKind::Gicv2 | DeviceKind::Gicv3 => Some(288),
            DeviceKind::ZynqmpGic => Some(192),
            DeviceKind::Bcm2836Interrupts => Some(104),
            _ => None,
        }
    }
}

/// 32-bit registers that stand in for a device that we lack. A device at the same address comes first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stub {
    pub base: Hex,
    pub size: Size,
    /// What a register reads as, unless `values` has its offset.
    #[serde(default)]
    pub value: Hex,
    #[serde(default)]
    pub values: IndexMap<Hex, Hex>,
    /// Whether registers outside `values` read back what was written.
    #[serde(default)]
    pub writable: bool,
    /// As for a device.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub gives_way: bool,
    pub read_latency: Option<Duration>,
    pub write_latency: Option<Duration>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PeriodicInterrupt {
    pub interrupt: u32,
    pub period: Duration,
    /// The line stays high until this address is written. Without it, the line only pulses.
    #[serde(default)]
    pub acknowledge: Option<Hex>,
}

/// A CPU_SUSPEND state that the device tree offers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct IdleState {
    pub power_down: bool,
    pub entry_latency: Duration,
    pub exit_latency: Duration,
    pub min_residency: Duration,
}

impl Default for IdleState {
    fn default() -> IdleState {
        let microseconds = |count: u64| Duration::nanoseconds(count * 1000);
        IdleState {
            power_down: true,
            entry_latency: microseconds(100),
            exit_latency: microseconds(250),
            min_residency: microseconds(1000),
        }
    }
}

/// A corrected error in one of a core's RAMs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RamError {
    pub cycle: Cycle,
    #[serde(default)]
    pub core: usize,
    pub ram: CoreRam,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CoreRam {
    L1i,
    L1d,
    Tlb,
}

/// An address or a register's value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Hex(pub u64);

impl Hex {
    pub fn span(self, bytes: u64) -> Range<u64> {
        self.0..self.0.saturating_add(bytes)
    }
}

impl fmt::Display for Hex {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:#x}", self.0)
    }
}

impl Serialize for Hex {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl std::str::FromStr for Hex {
    type Err = String;

    fn from_str(text: &str) -> Result<Hex, String> {
        // `1G` would be a decimal billion here and a gibibyte as a size, so it is neither.
        let plain = text.trim().to_lowercase().starts_with("0x") || !text.contains(char::is_alphabetic);
        match text.parse() {
            Ok(Count(number)) if plain => Ok(Hex(number)),
            _ => Err(format!("`{text}` is not a number such as 0x40000000")),
        }
    }
}

impl<'de> Deserialize<'de> for Hex {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Hex, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}
