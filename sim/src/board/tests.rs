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
