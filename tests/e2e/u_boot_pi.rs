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

/// Types each command and then `reset`, and expects each of `answers` in turn.
fn converse(options: &str, commands: &[&str], answers: &[&str]) {
    let scratch = Scratch::default();
    // U-Boot swallows keys while it looks for Ctrl-C, and one stops its countdown.
    let typed = commands.iter().chain(&["reset"]).map(|command| format!("{command:>40}\n"));
    let input = std::fs::File::open(scratch.write("input", String::from_iter(typed))).unwrap();
    let mut pmusim = scratch.command(&format!("run -o a.db --board rpi3 --max-cycles 10G {options}"));
    pmusim.arg(debian("u-boot-rpi").join("usr/lib/u-boot/rpi_3/u-boot.bin")).stdin(input);
    let text = Outcome::from(pmusim.output().unwrap()).expect_status(0).stdout;
    let expected = START.iter().chain(answers).chain(&["resetting ..."]);
    expected.fold(&*text, |rest, part| rest.split_once(part).unwrap_or_else(|| panic!("no {part:?} in:\n{text}")).1);
}

#[test]
#[ignore = "needs Debian's u-boot-rpi"]
fn it_reaches_its_prompt_with_no_settings() {
    converse("", &[], &[]);
}

/// It spins on the counter for seconds at a time, which a slow clock makes short work of.
#[test]
#[ignore = "needs Debian's u-boot-rpi"]
fn its_commands_find_a_display_and_empty_slots() {
    let commands = ["bdinfo", "mmc dev 1", "usb reset", "usb tree"];
    let answers =
        ["FB base     = 0x000000003c100000", "640x480x32", "no card present", "0 Storage Device(s)", "Root Hub"];
    converse("--set clock=10MHz", &commands, &answers);
}
