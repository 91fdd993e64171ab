//! Debian's U-Boot for the Raspberry Pi 3.

use pmusim_tests::{Outcome, Scratch, debian};

/// What it prints on QEMU's `raspi3b`, up to its prompt.
const START: [&str; 6] = [
    "DRAM:  960 MiB",
    "RPI 3 Model B (0xa02082)",
    "Card did not respond to voltage select! : -110",
    "Out:   vidconsole",
    "1 USB Device(s) found",
    "U-Boot> ",
];

/// Each command, and a part of its answer.
const CONVERSATION: [(&str, &str); 4] = [
    ("bdinfo", "FB base     = 0x000000003c100000"),
    ("mmc dev 1", "no card present"),
    ("usb tree", "Root Hub"),
    ("reset", "resetting ..."),
];

#[test]
#[ignore = "needs Debian's u-boot-rpi"]
fn it_reaches_its_prompt_and_finds_a_display_and_empty_slots() {
    let scratch = Scratch::default();
    // U-Boot swallows keys while it looks for Ctrl-C, and one stops its countdown.
    let typed = CONVERSATION.map(|(command, _)| format!("{command:>40}\n")).concat();
    let input = std::fs::File::open(scratch.write("input", typed)).unwrap();
    // It spins on the counter for seconds while it waits for USB. The slow clock only makes that take fewer cycles.
    let mut pmusim = scratch.command("run -o a.db --board rpi3 --set clock=10MHz --max-cycles 1G");
    pmusim.arg(debian("u-boot-rpi").join("usr/lib/u-boot/rpi_3/u-boot.bin")).stdin(input);
    let text = Outcome::from(pmusim.output().unwrap()).expect_status(0).stdout;
    scratch.pmusim("doctor a.db").expect_status(0);
    let expected = START.into_iter().chain(CONVERSATION.map(|(_, answer)| answer));
    expected.fold(&*text, |rest, part| rest.split_once(part).unwrap_or_else(|| panic!("no {part:?} in:\n{text}")).1);
}
