//! Refuses boards that could not exist, or that pass our limits.

use super::latencies::LatencyKeys;
use super::{Board, DeviceKind, FIRST_SHARED_INTERRUPT, FLASH_BLOCK, Hex, MAIN_MEMORY, MAX_CORES};
use pmusim_isa::PAGE_BYTES;
use pmusim_model::masters::{BURST_STEP, GREATEST_SHARE, Master};
use pmusim_model::{Config, ControlField, FieldValue, LONGEST_QUANTUM, MOST_BUFFERS};
use pmusim_notation::units::{Bandwidth, Duration, Frequency, Size};
use std::fmt::Display;
use std::ops::{Range, RangeInclusive};

pub const ADDRESS_SPACE: u64 = 1 << 40;
const MAX_RAM: u64 = 64 << 30;
const MAX_FLASH_BANK: Size = Size(1 << 30);
const MAX_NAMED_ENTRIES: usize = 64;
const LATENCIES: RangeInclusive<Duration> = Duration::nanoseconds(1)..=Duration::nanoseconds(10_000);
const MAX_MASTERS: usize = 8;
/// The most that one transaction of an AXI bus can carry.
const MAX_BURST: Size = Size::kib(4);
const MAX_BANDWIDTH: Bandwidth = Bandwidth(1_000_000_000_000);
const CLOCKS: RangeInclusive<Frequency> = Frequency(1_000)..=Frequency(4_000_000_000);

pub(super) struct Flaw {
    pub key: String,
    pub message: String,
}

type Checked = Result<(), Flaw>;

fn require(holds: bool, key: &str, message: impl Display) -> Checked {
    if holds { Ok(()) } else { Err(Flaw { key: key.to_owned(), message: message.to_string() }) }
}

fn within<T: Copy + Ord + Display>(key: &str, value: T, range: RangeInclusive<T>) -> Checked {
    let (least, most) = range.into_inner();
    let nearest = value.clamp(least, most);
    let rule =
        format_args!("cannot be {value}: it must be from {least} to {most}; the nearest valid value is {nearest}");
    require(nearest == value, key, rule)
}

fn multiple<T: Display>(key: &str, value: u64, step: u64, unit: fn(u64) -> T) -> Checked {
    let nearest = unit(value.saturating_add(step / 2) / step * step);
    let (shown, multiple) = (unit(value), unit(step));
    let rule =
        format_args!("cannot be {shown}: it must be a multiple of {multiple}; the nearest valid value is {nearest}");
    require(value.is_multiple_of(step), key, rule)
}

fn placed(key: &str, range: &Range<u64>, alignment: u64) -> Checked {
    within(key, Hex(range.start), Hex(0)..=Hex(ADDRESS_SPACE.saturating_sub(range.end - range.start)))?;
    multiple(key, range.start, alignment, Hex)
}

fn apart(key: &str, range: &Range<u64>, others: &[(String, Range<u64>)]) -> Checked {
    others.iter().try_for_each(|(name, other)| {
        let rule = format_args!("overlaps {name}, which takes {:#x} to {:#x}", other.start, other.end - 1);
        require(range.end <= other.start || other.end <= range.start, key, rule)
    })
}

fn power_of_two(key: &str, value: Size, range: RangeInclusive<Size>) -> Checked {
    let (least, most) = range.into_inner();
    let bytes = value.clamp(least, most).0;
    let nearest = Size(1 << (bytes + bytes / 3).ilog2());
    let rule = format_args!(
        "cannot be {value}: it must be a power of two from {least} to {most}; the nearest valid value is {nearest}"
    );
    require(nearest == value, key, rule)
}

fn held_by(field: ControlField, value: FieldValue) -> Checked {
    let valid = Vec::from_iter(field.values().map(|valid| valid.to_string())).join(", ");
    let shown = if value == FieldValue::Never { "turned off".into() } else { value.to_string() };
    require(field.encode(value).is_some(), field.key, format_args!("cannot be {shown}: the core has only {valid}"))
}

/// The limits reach well past real parts, so that sweeps can ask what if.
fn check_timing(timing @ Config { l1i, l1d, l2, bus, dram, .. }: &Config) -> Checked {
    for (field, value) in timing.named_fields() {
        value.map_or(Ok(()), |value| held_by(field, value))?;
    }
    let level1 = Size::kib(4)..=Size::kib(1024);
    power_of_two("l1i.size", l1i.size, level1.clone())?;
    power_of_two("l1d.size", l1d.size, level1)?;
    if l2.size != Size(0) {
        power_of_two("l2.size", l2.size, Size::kib(64)..=Size::kib(64 << 10))?;
    }
    within("l2.latency", l2.latency, 6..=200)?;
    within("l2.miss_buffers", l2.miss_buffers, 1..=MOST_BUFFERS)?;
    within("l2.write_buffers", l2.write_buffers, 1..=MOST_BUFFERS)?;
    within("dram.outstanding_reads", dram.outstanding_reads, 1..=MOST_BUFFERS)?;
    within("bus.divider", bus.divider, 1..=16)?;
    within("dram.latency", dram.latency, LATENCIES)?;
    for (key, time) in
        [("activation", dram.activation), ("turnaround", dram.turnaround), ("row_change", dram.row_change)]
    {
        within(&format!("dram.{key}"), time, Duration(0)..=Duration::nanoseconds(5_000))?;
    }
    let bandwidth = Bandwidth(100_000_000)..=MAX_BANDWIDTH;
    within("dram.read_bandwidth", dram.read_bandwidth, bandwidth.clone())?;
    within("dram.write_bandwidth", dram.write_bandwidth, bandwidth)
}

fn check_master(key: &str, master: &Master, clock: Frequency) -> Checked {
    let has_bandwidth = master.read_bandwidth.or(master.write_bandwidth).is_some();
    require(has_bandwidth, key, "needs a `read_bandwidth` or a `write_bandwidth`")?;
    let (burst_key, period_key) = (format!("{key}.burst"), format!("{key}.period"));
    within(&burst_key, master.burst, BURST_STEP..=MAX_BURST)?;
    multiple(&burst_key, master.burst.0, BURST_STEP.0, Size)?;
    let second = Duration::nanoseconds(1_000_000_000);
    master.period.map_or(Ok(()), |period| within(&period_key, period, Duration::nanoseconds(1000)..=second))?;
    for (is_write, bandwidth) in master.directions() {
        let key = format!("{key}.{}_bandwidth", if is_write { "write" } else { "read" });
        within(&key, bandwidth, Bandwidth(1000)..=MAX_BANDWIDTH)?;
        let rule = format_args!("needs over one burst of {} in each cycle: raise `{burst_key}`", master.burst);
        require(bandwidth.0 <= master.burst.0 * clock.0, &key, rule)?;
        let Some(period) = master.period else { continue };
        let bytes = u128::from(bandwidth.0) * u128::from(period.0) / u128::from(second.0);
        let rule = format_args!("moves under {BURST_STEP} in {period}: raise it, or `{period_key}`");
        require(bytes >= BURST_STEP.0.into(), &key, rule)?;
    }
    Ok(())
}

fn check_masters(timing: &Config, clock: Frequency) -> Checked {
    require(timing.masters.len() <= MAX_MASTERS, "masters", format_args!("has over {MAX_MASTERS} entries"))?;
    require(!timing.masters.contains_key(""), "masters", "has an entry with no name")?;
    timing.masters.iter().try_for_each(|(name, master)| check_master(&format!("masters.{name}"), master, clock))?;
    let (asked, most, dram) = (100.0 * timing.masters_share(), 100.0 * GREATEST_SHARE, &timing.dram);
    let rule = format_args!(
        "ask for {asked:.1}% of DRAM's time, and may have {most:.0}%; it reads {} or writes {}",
        dram.read_bandwidth, dram.write_bandwidth
    );
    // Shares that add up to the limit exactly may pass it by a rounding.
    require(asked as f32 <= most as f32, "masters", rule)
}

impl Board {
    pub(super) fn check(&self) -> Checked {
        check_timing(&self.timing)?;
        within("cores", self.cores, 1..=MAX_CORES)?;
        within("quantum", self.quantum, 1..=LONGEST_QUANTUM)?;
        within("process_memory", self.process_memory, Size(4 << 20)..=Size(MAX_RAM))?;
        multiple("process_memory", self.process_memory.0, PAGE_BYTES, Size)?;
        within("clock", self.clock, Frequency(1_000_000)..=Frequency(10_000_000_000))?;
        within("timers.frequency", self.timers.frequency, CLOCKS)?;
        for (key, count) in [
            ("memory", self.memory.len()),
            ("flash", self.flash.len()),
            ("devices", self.devices.len()),
            ("stubs", self.stubs.len()),
            ("periodic_interrupts", self.periodic_interrupts.len()),
            ("idle_states", self.idle_states.len()),
        ] {
            require(count <= MAX_NAMED_ENTRIES, key, format_args!("has over {MAX_NAMED_ENTRIES} entries"))?;
        }
        for (index, error) in self.ram_errors.iter().enumerate() {
            within(&format!("ram_errors.{index}.core"), error.core, 0..=self.cores - 1)?;
        }
        check_masters(&self.timing, self.clock)?;
        self.check_latencies()?;
        self.check_devices()?;
        self.check_addresses()?;
        self.check_entry()?;
        self.check_interrupts()
    }

    fn check_latencies(&self) -> Checked {
        for LatencyKeys { entry, values, .. } in self.clone().latency_keys() {
            for (key, latency) in ["read_latency", "write_latency"].into_iter().zip(values) {
                latency.map_or(Ok(()), |latency| within(&format!("{entry}.{key}"), latency, LATENCIES))?;
            }
        }
        Ok(())
    }

    fn check_entry(&self) -> Checked {
        let entry = &self.entry;
        within("entry.el", entry.el, 1..=3)?;
        within("entry.highest_el", entry.highest_el.max(1), 1..=3)?;
        require(!entry.secure || entry.el != 2, "entry.secure", "must be false at EL2, which has no secure state")?;
        multiple("entry.address", entry.address.0, 4, Hex)?;
        let Some(table) = entry.spin_table else { return Ok(()) };
        multiple("entry.spin_table", table.0, 8, Hex)?;
        require(self.holds(&table.span(8 * MAX_CORES as u64)), "entry.spin_table", "must be in RAM, or `none`")
    }

    fn check_devices(&self) -> Checked {
        for (name, device) in &self.devices {
            let footprint = device.kind.footprint();
            let is_uart = matches!(device.kind, DeviceKind::Pl011 | DeviceKind::Bcm2835Aux | DeviceKind::CadenceUart);
            let is_dma = matches!(device.kind, DeviceKind::SimpleDma | DeviceKind::Bcm2835Dma);
            for (key, given, needed, allowed) in [
                ("cpu_base", device.cpu_base.is_some(), footprint.cpu_bytes > 0, footprint.cpu_bytes > 0),
                ("redistributor_base", device.redistributor_base.is_some(), false, device.kind == DeviceKind::Gicv3),
                ("clock", device.clock.is_some(), footprint.needs_clock, footprint.needs_clock),
                ("interrupt", device.interrupt.is_some(), false, footprint.interrupts > 0),
                ("paced", device.paced.is_some(), false, is_uart),
                ("bandwidth", device.bandwidth.is_some(), false, is_dma),
                ("coherent", device.coherent.is_some(), false, device.kind == DeviceKind::SimpleDma),
                ("revision", device.revision.is_some(), false, device.kind == DeviceKind::Bcm2835Mailbox),
            ] {
                let key = format!("devices.{name}.{key}");
                require(given || !needed, &key, "is missing: this type of device needs it")?;
                require(
                    allowed || !given,
                    &key,
                    "means nothing to this type of device: leave it out, or write `none`",
                )?;
            }
            device.clock.map_or(Ok(()), |clock| within(&format!("devices.{name}.clock"), clock, CLOCKS))?;
            let (rates, word) = (Bandwidth(1000)..=MAX_BANDWIDTH, Hex(0)..=Hex(u32::MAX.into()));
            device.bandwidth.map_or(Ok(()), |rate| within(&format!("devices.{name}.bandwidth"), rate, rates))?;
            device.revision.map_or(Ok(()), |code| within(&format!("devices.{name}.revision"), code, word))?;
        }
        let mut controllers = self.devices.iter().filter(|(_, device)| device.kind.controlled_interrupts().is_some());
        match (controllers.next(), controllers.next()) {
            (Some((first, _)), Some((second, _))) => {
                let rule = format_args!("is a second interrupt controller: remove the first with `{first}: none`");
                require(false, &format!("devices.{second}"), rule)
            }
            _ => Ok(()),
        }
    }

    fn check_addresses(&self) -> Checked {
        require(self.memory.contains_key(MAIN_MEMORY), "memory", "needs a region named `ram`")?;
        let mut taken = Vec::new();
        let mut spare = MAX_RAM;
        for (name, region) in &self.memory {
            let key = format!("memory.{name}");
            require(spare > 0, &key, format_args!("passes the limit of {} of RAM", Size(MAX_RAM)))?;
            within(&format!("{key}.size"), region.size, Size(PAGE_BYTES)..=Size(spare))?;
            multiple(&format!("{key}.size"), region.size.0, PAGE_BYTES, Size)?;
            placed(&format!("{key}.base"), &region.range(), PAGE_BYTES)?;
            apart(&key, &region.range(), &taken)?;
            spare -= region.size.0;
            taken.push((key, region.range()));
        }
        for (name, bank) in &self.flash {
            let key = format!("flash.{name}");
            power_of_two(&format!("{key}.size"), bank.size, FLASH_BLOCK..=MAX_FLASH_BANK)?;
            placed(&format!("{key}.base"), &bank.range(), FLASH_BLOCK.0)?;
            apart(&key, &bank.range(), &taken)?;
            taken.push((key, bank.range()));
        }
        for (name, stub) in &self.stubs {
            let key = format!("stubs.{name}");
            let most = if stub.writable { 1 << 24 } else { ADDRESS_SPACE };
            within(&format!("{key}.size"), stub.size, Size(4)..=Size(most))?;
            placed(&format!("{key}.base"), &stub.base.span(stub.size.0), 4)?;
            apart(&key, &stub.base.span(stub.size.0), &taken)?;
            let word = Hex(0)..=Hex(u32::MAX.into());
            within(&format!("{key}.value"), stub.value, word.clone())?;
            for (offset, value) in &stub.values {
                within(&format!("{key}.values: an offset"), *offset, Hex(0)..=Hex(stub.size.0 - 4))?;
                multiple(&format!("{key}.values: an offset"), offset.0, 4, Hex)?;
                within(&format!("{key}.values.{offset}"), *value, word.clone())?;
            }
        }
        for (name, source) in &self.periodic_interrupts {
            let Some(address) = source.acknowledge else { continue };
            let key = format!("periodic_interrupts.{name}.acknowledge");
            placed(&key, &address.span(4), 4)?;
            apart(&key, &address.span(4), &taken)?;
        }
        for (name, device) in &self.devices {
            let second = if device.redistributor_base.is_some() { "redistributor_base" } else { "cpu_base" };
            for (window, key) in device.windows().zip(["base", second]) {
                placed(&format!("devices.{name}.{key}"), &window, 4)?;
                apart(&format!("devices.{name}"), &window, &taken)?;
                taken.push((format!("devices.{name}"), window));
            }
        }
        Ok(())
    }

    fn check_interrupts(&self) -> Checked {
        let controller = self.devices.values().find_map(|device| device.kind.controlled_interrupts());
        let Some(count) = controller else {
            let rule = "needs an interrupt controller among the devices";
            return require(self.periodic_interrupts.is_empty(), "periodic_interrupts", rule);
        };
        let private = if self.gic().is_some() { 16..=31 } else { 0..=11 };
        let shared = |needed: u32| FIRST_SHARED_INTERRUPT..=count - needed;
        within("timers.secure", self.timers.secure, private.clone())?;
        within("timers.physical", self.timers.physical, private.clone())?;
        within("timers.virtual", self.timers.virtual_, private.clone())?;
        within("timers.hypervisor", self.timers.hypervisor, private.clone())?;
        let pmu = self.pmu.interrupt;
        within("pmu.interrupt", pmu, if pmu < FIRST_SHARED_INTERRUPT { private } else { shared(MAX_CORES as u32) })?;
        for (name, device) in &self.devices {
            let Some(interrupt) = device.interrupt else { continue };
            within(&format!("devices.{name}.interrupt"), interrupt, shared(device.kind.footprint().interrupts))?;
        }
        for (name, source) in &self.periodic_interrupts {
            let key = format!("periodic_interrupts.{name}");
            within(&format!("{key}.interrupt"), source.interrupt, shared(1))?;
            within(&format!("{key}.period"), source.period, Duration(1_000_000)..=Duration(3600 * 10u64.pow(12)))?;
            let latches = self.device(DeviceKind::Bcm2836Interrupts).is_none();
            let rule = "needs an `acknowledge` address: this interrupt controller would miss a pulse";
            require(latches || source.acknowledge.is_some(), &key, rule)?;
        }
        Ok(())
    }
}
