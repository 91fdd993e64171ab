//! How long each part of the memory map takes to answer. docs/boards.md gives the source of each default.

use super::{Board, DeviceKind, MAIN_MEMORY};
use pmusim_model::{BusTarget, Latencies};
use pmusim_notation::units::Duration;
use std::ops::Range;

const fn nanoseconds(read: u64, write: u64) -> Latencies {
    Latencies { read: Duration::nanoseconds(read), write: Duration::nanoseconds(write) }
}

/// Fitted to the rates of a Raspberry Pi 3's GPIO, if five writes overlap. A guess for its other devices.
const BROADCOM: Latencies = nanoseconds(57, 38);
/// The read is fitted to a Zynq's interrupt latency, and the write is a guess.
const GIC: Latencies = nanoseconds(125, 60);
/// Fitted to the rates of block RAM in a Zynq's FPGA at 100 MHz, if five writes overlap. A guess for any other slow bus.
const PERIPHERAL: Latencies = nanoseconds(166, 183);
/// A guess, of the order of a parallel NOR chip's access time.
const FLASH: Latencies = nanoseconds(100, 100);

impl DeviceKind {
    const fn latencies(self) -> Latencies {
        match self {
            DeviceKind::Gicv2 | DeviceKind::Gicv3 | DeviceKind::ZynqmpGic => GIC,
            DeviceKind::Bcm2835Aux
            | DeviceKind::Bcm2835ArmTimer
            | DeviceKind::Bcm2835Dma
            | DeviceKind::Bcm2835Emmc
            | DeviceKind::Bcm2835Rng
            | DeviceKind::Bcm2835Sdhost
            | DeviceKind::Bcm2835Usb
            | DeviceKind::Bcm2835Gpio
            | DeviceKind::Bcm2835Mailbox
            | DeviceKind::Bcm2835SystemTimer
            | DeviceKind::Bcm2835Watchdog
            | DeviceKind::Bcm2836Interrupts => BROADCOM,
            DeviceKind::Pl011
            | DeviceKind::Pl031
            | DeviceKind::Pl061
            | DeviceKind::FwCfg
            | DeviceKind::PcieHost
            | DeviceKind::VirtioSlots
            | DeviceKind::SimpleDma
            | DeviceKind::ZynqmpSd
            | DeviceKind::CadenceTtc
            | DeviceKind::CadenceUart
            | DeviceKind::ZynqmpCoreReset
            | DeviceKind::ZynqmpSystemCounter => PERIPHERAL,
        }
    }
}

/// The `read_latency` and the `write_latency` of one entry of a board.
pub(super) struct LatencyKeys<'a> {
    /// Such as `devices.uart`.
    pub entry: String,
    pub values: [&'a mut Option<Duration>; 2],
    default: Option<Latencies>,
}

fn target(addresses: Range<u64>, read: Option<Duration>, write: Option<Duration>) -> BusTarget {
    BusTarget { addresses, latencies: read.zip(write).map(|(read, write)| Latencies { read, write }) }
}

impl Board {
    pub(super) fn latency_keys(&mut self) -> impl Iterator<Item = LatencyKeys<'_>> {
        let memory = self.memory.iter_mut().map(|(name, region)| {
            let default =
                region.read_latency.or(region.write_latency).map(|both| Latencies { read: both, write: both });
            (format!("memory.{name}"), [&mut region.read_latency, &mut region.write_latency], default)
        });
        let flash = self.flash.iter_mut().map(|(name, bank)| {
            (format!("flash.{name}"), [&mut bank.read_latency, &mut bank.write_latency], Some(FLASH))
        });
        let devices = self.devices.iter_mut().map(|(name, device)| {
            (
                format!("devices.{name}"),
                [&mut device.read_latency, &mut device.write_latency],
                Some(device.kind.latencies()),
            )
        });
        let stubs = self.stubs.iter_mut().map(|(name, stub)| {
            (format!("stubs.{name}"), [&mut stub.read_latency, &mut stub.write_latency], Some(PERIPHERAL))
        });
        memory.chain(flash).chain(devices).chain(stubs).map(|(entry, values, default)| LatencyKeys {
            entry,
            values,
            default,
        })
    }

    pub(super) fn fill_in_latencies(&mut self) {
        for LatencyKeys { values: [read, write], default, .. } in self.latency_keys() {
            *read = read.or(default.map(|default| default.read));
            *write = write.or(default.map(|default| default.write));
        }
    }

    /// For comparing what a guest can see of two boards.
    pub fn without_latencies(mut self) -> Board {
        self.latency_keys().flat_map(|keys| keys.values).for_each(|latency| *latency = None);
        self
    }

    /// For bare metal or a kernel. The last is for whatever else is let answer, such as the rest of a device tree.
    pub fn bus_targets(&self) -> Vec<BusTarget> {
        let memory = self
            .memory
            .values()
            .chain(self.flash.values())
            .map(|region| target(region.range(), region.read_latency, region.write_latency));
        let devices = self.devices.values().flat_map(|device| {
            device.windows().map(|window| target(window, device.read_latency, device.write_latency))
        });
        let stubs =
            self.stubs.values().map(|stub| target(stub.base.span(stub.size.0), stub.read_latency, stub.write_latency));
        let rest = BusTarget { addresses: 0..u64::MAX, latencies: Some(PERIPHERAL) };
        memory.chain(devices).chain(stubs).chain([rest]).collect()
    }

    /// For a Linux program, all of whose RAM answers as the main memory does.
    pub fn process_target(&self) -> BusTarget {
        let main = &self.memory[MAIN_MEMORY];
        target(0..u64::MAX, main.read_latency, main.write_latency)
    }
}
