use super::*;
use proptest::prelude::*;

fn set(settings: &[&str]) -> anyhow::Result<Board> {
    let pair = |setting: &&str| setting.split_once('=').map(|(key, value)| (key.into(), value.into())).unwrap();
    Board::load("virt", &settings.iter().map(pair).collect::<Vec<_>>())
}

fn file(contents: impl AsRef<[u8]>) -> anyhow::Result<Board> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("my board.yaml");
    std::fs::write(folder.path().join("base.yaml"), "extends: rpi3\ncores: 2\nl1d: {size: 8k}").unwrap();
    std::fs::write(&path, contents).unwrap();
    Board::load(path.to_str().unwrap(), &[])
}

#[track_caller]
fn assert_refused(result: anyhow::Result<Board>, parts: &[&str]) {
    let message = format!("{:#}", result.unwrap_err());
    assert!(parts.iter().all(|part| message.contains(part)) && !message.contains('\n'), "{message}");
}

#[test]
fn built_in_boards_survive_being_printed() {
    assert_eq!(Board::built_in().count(), 8);
    for board in Board::built_in() {
        assert_eq!(Board::from_yaml(&board.to_yaml(), "printed", &[]).unwrap(), board);
    }
}

#[test]
fn a_file_extends_one_beside_it_and_can_take_things_away() {
    let board = file("extends: base.yaml\nl2.size: 1MiB\ndevices: {gpio: none}\nentry.spin_table: none").unwrap();
    assert_eq!((board.name.as_str(), board.cores, board.crypto), ("my board", 2, false));
    assert_eq!((board.timing.l1d.size, board.timing.l2.size), (Size(8192), Size(1 << 20)));
    assert!(board.device(DeviceKind::Bcm2835Gpio).is_none() && board.device(DeviceKind::Pl011).is_some());
    assert_eq!(board.entry.spin_table, None);
}

#[test]
fn files_as_people_save_them_read_as_clean_ones() {
    let clean = file("extends: rpi3\ncrypto: true\nl1d:\n  size: 16KiB\n").unwrap();
    for text in [
        "\u{feff}extends: rpi3\r\ncrypto: true\r\nl1d:\r\n  size: 16k\r\n",
        "Extends: RPI3\nCRYPTO: Yes\nL1D.Size: 16 KB",
        "---\nextends: 'rpi3' # ours\ncrypto: on\nl1d: {size: 16384}\nl2:\n",
    ] {
        assert_eq!(file(text).unwrap(), clean, "{text:?}");
    }
}

#[test]
fn mistakes_name_the_file_the_key_and_the_nearest_choice() {
    assert_refused(file("l2: {siez: 1MiB}"), &["my board.yaml", "l2.siez", "`l2.size`"]);
    assert_refused(file("dramm: {latency: 9ns}"), &["my board.yaml", "dramm", "`dram`"]);
    assert_refused(file("extend: rpi3"), &["my board.yaml", "`extends`"]);
    assert_refused(file("l1d.size: 33k"), &["my board.yaml", "l1d.size", "32KiB"]);
    assert_refused(file("cores: 2\nCores: 3"), &["`cores` is given twice"]);
    assert_refused(file("extends: my board.yaml"), &["extends itself"]);
    assert_refused(file("extends: rpi"), &["my board.yaml", "`rpi3`"]);
    assert_refused(file(""), &["not a board file"]);
    assert_refused(file("#".repeat(1 << 20)), &["limit"]);
    assert_refused(set(&["cores=9"]), &["--set cores=9", "value is 4"]);
    assert_refused(set(&["l2=1MiB"]), &["`l2.size: ...`"]);
    assert_refused(set(&["devices.uart.type=pl11"]), &["devices.uart.type", "`pl011`"]);
    assert_refused(set(&["memory.ram.size=1000GiB"]), &["memory.ram.size", "64GiB"]);
    assert_refused(set(&["memory.ram.base=0"]), &["overlaps memory.ram"]);
    assert_refused(set(&["stubs.fpga.base=0xa000000"]), &["stubs.fpga", "`size` is missing"]);
    assert_refused(set(&["periodic_interrupts.tick={interrupt: 3, period: 1ms}"]), &["tick.interrupt", "32"]);
}

#[test]
fn latencies_have_defaults_and_a_region_with_one_has_it_for_both() {
    let sram = "memory.sram={base: 0, size: 4k, write_latency: 9ns}";
    let board =
        set(&["devices.uart.read_latency=1us", "stubs.under={base: 0x9000000, size: 8k, read_latency: 2ns}", sram]);
    let targets = board.unwrap().bus_targets();
    let nanoseconds = |address: u64| {
        let target = targets.iter().find(|target| target.addresses.contains(&address)).unwrap();
        target.latencies.map(|latencies| [latencies.read.0 / 1000, latencies.write.0 / 1000])
    };
    let found = [0x4000_0000, 0, 0x900_0000, 0x900_1000, 0xa00_0000].map(nanoseconds);
    assert_eq!(found, [None, Some([9, 9]), Some([1000, 183]), Some([2, 183]), Some([166, 183])]);
    assert_refused(set(&["devices.gic.write_latency=0ns"]), &["devices.gic.write_latency", "1ns"]);
    assert_refused(set(&["memory.ram.read_latency=1s"]), &["--set memory.ram.read_latency=1s", "10us"]);
}

#[test]
fn idle_devices_give_way_and_only_some_types_take_each_key() {
    let has_slots = |setting| set(&[setting]).unwrap().device(DeviceKind::VirtioSlots).is_some();
    assert!(has_slots("stubs.mine={base: 0xa004000, size: 4k}"));
    assert!(
        !has_slots("stubs.mine={base: 0xa003ffc, size: 4k}") && !has_slots("memory.sram={base: 0xa000000, size: 4k}")
    );
    assert_refused(set(&["devices.dma={type: simple-dma, base: 0x9000000}"]), &["overlaps devices.uart"]);
    assert_refused(
        set(&["devices.dma={type: simple-dma, base: 0xb000000, bandwidth: 0}"]),
        &["dma.bandwidth", "1kB/s"],
    );
    assert_refused(set(&["devices.uart.coherent=true"]), &["devices.uart.coherent means nothing"]);
}

/// The expected values are the reset value, 0x090CA000, with the bits that Arm's manual gives each field.
#[test]
fn named_keys_set_their_fields_over_cpuactlr() {
    for (settings, expected) in [
        (&["prefetcher.depth=off"][..], 0x090C_0000),
        (&["prefetcher={depth: 8, streams: 4, trigger: 3, stores: off}"], 0x095E_E000),
        (&["write_streaming.l1=Never", "write_streaming.l2=16"], 0x070C_A000),
        (&["prefetcher.depth=1", "cpuactlr=0x2000e000"], 0x2000_2000),
    ] {
        let board = set(settings).unwrap();
        assert_eq!(board.timing.initial_cpuactlr(), expected, "{settings:?}");
        assert_eq!(Board::from_yaml(&board.to_yaml(), "printed", &[]).unwrap(), board);
    }
    assert_refused(set(&["prefetcher.depth=7"]), &["prefetcher.depth cannot be 7", "0, 1, 2, 3, 4, 5, 6, 8"]);
    assert_refused(set(&["prefetcher.streams=off"]), &["prefetcher.streams cannot be turned off", "1, 2, 3, 4"]);
    assert_refused(set(&["write_streaming.l1=0"]), &["4, 64, 128, never"]);
    assert_refused(set(&["prefetcher.streams=off"]), &["1, 2, 3, 4"]);
    assert_refused(set(&["prefetcher.trigger=soon"]), &["prefetcher.trigger: `soon`"]);
}

#[test]
fn a_restore_changes_only_the_fields_whose_keys_change() {
    let (saved, written) = (set(&["write_streaming.l1=64"]).unwrap().timing, 0x2000_6000);
    let after = |settings| set(settings).unwrap().timing.cpuactlr_after(&saved, written);
    assert_eq!(after(&["write_streaming.l1=64"]), written);
    assert_eq!(after(&["write_streaming.l1=64", "prefetcher.depth=5"]), 0x2000_a000);
    assert_eq!(after(&["write_streaming.l1=64", "cpuactlr=0"]), 0x0200_0000);
}

#[test]
fn masters_must_leave_a_tenth_of_the_channel() {
    // It reads 6.4 GB/s or writes 4.
    let (display, camera) = ("masters.display.read_bandwidth=3.2GB/s", "masters.camera.write_bandwidth=1.6GB/s");
    let board = set(&[display, camera, "masters.gpu.read_bandwidth=0"]).unwrap();
    assert_eq!(board.timing.master_streams(board.clock.0).len(), 2);
    assert_eq!(Board::from_yaml(&board.to_yaml(), "printed", &[]).unwrap(), board);
    assert_refused(set(&[display, camera, "masters.gpu.read_bandwidth=64MB/s"]), &["91.0%", "90%", "6.4GB/s"]);
    assert_refused(set(&["masters..read_bandwidth=0"]), &["no name"]);
    assert_refused(set(&["masters.gpu.burst=64"]), &["masters.gpu needs a `read_bandwidth`"]);
    assert_refused(set(&[display, "masters.display.burst=100"]), &["masters.display.burst", "96B"]);
    assert_refused(set(&[display, "masters.display.period=2s"]), &["masters.display.period", "1s"]);
    assert_refused(set(&[display, "clock=1MHz"]), &["raise `masters.display.burst`"]);
    assert_refused(set(&["masters.dma={read_bandwidth: 1MB/s, period: 2us}"]), &["under 16B in 2us"]);
}

#[test]
fn the_entry_state_brings_the_levels_that_it_needs() {
    assert_eq!(set(&[]).unwrap().entry.highest_el(), 1);
    assert_eq!(set(&["entry.el=2"]).unwrap().entry.highest_el(), 2);
    assert_eq!(set(&["entry.secure=true"]).unwrap().entry.highest_el(), 3);
    assert!(set(&["entry.el=3"]).unwrap().entry.secure());
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn no_value_panics_the_loader(
        line: prop::sample::Index,
        value in "(0|1|4096|0xfffffffffffff000|0xffffffffffffffff|4294967295|none|-1|\\[\\]|\\{\\}||[ -~]{0,6})",
    ) {
        let text = Board::load("zynqmp", &[]).unwrap().to_yaml();
        let mut lines: Vec<String> = text.lines().map(String::from).collect();
        let line = line.get_mut(&mut lines);
        *line = format!("{}: {value}", line.split(':').next().unwrap());
        if let Ok(board) = Board::from_yaml(&lines.join("\n"), "mutant", &[]) {
            crate::devices::Devices::new(&board, Default::default());
        }
    }
}

#[test]
fn an_impossible_cache_size_names_its_key_and_the_nearest_choice() {
    for (size, nearest) in [("33KiB", "32KiB"), ("60KiB", "64KiB"), ("0", "4KiB"), ("1024GiB", "1MiB")] {
        let message = Board::load("virt", &[("l1d.size".into(), size.into())]).unwrap_err().to_string();
        assert!(message.contains("l1d.size cannot be") && message.ends_with(nearest), "{message}");
    }
}
