//! The nodes of `virt`'s clock, pins and empty buses.

use super::generate::{GIC, cell_sizes, fixed_clock, interrupt_cells, interrupts, node, registers};
use crate::board::{Board, Device, DeviceKind, VIRTIO_SLOT_BYTES, VIRTIO_SLOTS};
use crate::boot::overlap;
use vm_fdt::{FdtWriter, FdtWriterResult as Result};

const BUS_CLOCK_HZ: u32 = 24_000_000;

/// Where QEMU would put the registers of PCI devices: the kind of space, the address in it and for the cores, and the size.
const PCI_WINDOWS: [(u32, [u64; 3]); 3] = [
    (0x0100_0000, [0, 0x3eff_0000, 0x1_0000]),
    (0x0200_0000, [0x1000_0000, 0x1000_0000, 0x2eff_0000]),
    (0x0300_0000, [1 << 39, 1 << 39, 1 << 39]),
];
const PCI_PINS: u32 = 4;
/// Where a PCI address has the number of its slot.
const PCI_SLOT_SHIFT: u32 = 11;

/// `clock` is a handle that the device may use.
pub fn describe(tree: &mut FdtWriter, board: &Board, device: &Device, clock: u32) -> Result<()> {
    match device.kind {
        DeviceKind::Pl031 => describe_prime_cell(tree, "pl031", device, clock),
        DeviceKind::Pl061 => describe_prime_cell(tree, "pl061", device, clock),
        DeviceKind::FwCfg => node(tree, &format!("fw-cfg@{:x}", device.base.0), |tree| {
            tree.property_string("compatible", "qemu,fw-cfg-mmio")?;
            tree.property_null("dma-coherent")?;
            registers(tree, device)
        }),
        DeviceKind::VirtioSlots => (0..VIRTIO_SLOTS).try_for_each(|slot| describe_virtio_slot(tree, device, slot)),
        DeviceKind::PcieHost => {
            node(tree, &format!("pcie@{:x}", device.base.0), |tree| describe_pcie(tree, board, device))
        }
        _ => Ok(()),
    }
}

fn describe_prime_cell(tree: &mut FdtWriter, part: &str, device: &Device, clock: u32) -> Result<()> {
    fixed_clock(tree, device, clock, BUS_CLOCK_HZ)?;
    node(tree, &format!("{part}@{:x}", device.base.0), |tree| {
        tree.property("compatible", format!("arm,{part}\0arm,primecell\0").as_bytes())?;
        if device.kind == DeviceKind::Pl061 {
            tree.property_null("gpio-controller")?;
            tree.property_u32("#gpio-cells", 2)?;
        }
        registers(tree, device)?;
        interrupts(tree, device.interrupt)?;
        tree.property_u32("clocks", clock)?;
        tree.property_string("clock-names", "apb_pclk")
    })
}

fn describe_virtio_slot(tree: &mut FdtWriter, slots: &Device, slot: u32) -> Result<()> {
    let base = slots.base.0 + u64::from(slot) * VIRTIO_SLOT_BYTES;
    node(tree, &format!("virtio_mmio@{base:x}"), |tree| {
        tree.property_string("compatible", "virtio,mmio")?;
        tree.property_null("dma-coherent")?;
        tree.property_array_u64("reg", &[base, VIRTIO_SLOT_BYTES])?;
        interrupts(tree, slots.interrupt.map(|first| first + slot))
    })
}

fn describe_pcie(tree: &mut FdtWriter, board: &Board, host: &Device) -> Result<()> {
    tree.property_string("compatible", "pci-host-ecam-generic")?;
    tree.property_string("device_type", "pci")?;
    tree.property_null("dma-coherent")?;
    tree.property_array_u32("bus-range", &[0, 0xff])?;
    cell_sizes(tree, 3, 2)?;
    registers(tree, host)?;
    let is_free =
        |start: u64, size: u64| board.memory.values().all(|ram| !overlap(&ram.range(), &(start..start + size)));
    let windows = PCI_WINDOWS.into_iter().filter(|(_, [_, start, size])| is_free(*start, *size));
    let ranges = windows
        .flat_map(|(space, numbers)| [&space.to_be_bytes(), numbers.map(u64::to_be_bytes).as_flattened()].concat());
    tree.property("ranges", &ranges.collect::<Vec<_>>())?;
    let Some(first) = host.interrupt else { return Ok(()) };
    // Each slot's pins are wired one further round than the last's.
    let wires = (0..PCI_PINS).flat_map(|slot| (0..PCI_PINS).map(move |pin| (slot, pin)));
    let map = wires.flat_map(|(slot, pin)| {
        [slot << PCI_SLOT_SHIFT, 0, 0, pin + 1, GIC].into_iter().chain(interrupt_cells(first + (slot + pin) % PCI_PINS))
    });
    tree.property_u32("#interrupt-cells", 1)?;
    tree.property_array_u32("interrupt-map-mask", &[(PCI_PINS - 1) << PCI_SLOT_SHIFT, 0, 0, 7])?;
    tree.property_array_u32("interrupt-map", &map.collect::<Vec<_>>())
}
