//! `--gdb`, driven by the real gdb.

use pmusim_tests::{Outcome, Scratch, workload};
use std::io::{BufRead, BufReader, Read};
use std::process::{Command, Stdio};

/// Runs a program into `debugged.db` under these gdb commands, and gives what gdb printed and pmusim's status.
pub fn debug(scratch: &Scratch, program: &str, options: &str, commands: &[&str]) -> (String, Option<i32>) {
    let mut command = scratch.command("run -o debugged.db --gdb 0");
    command.arg(workload(program)).args(options.split_whitespace()).stdout(Stdio::null()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let (mut messages, mut line) = (BufReader::new(child.stderr.take().unwrap()), String::new());
    messages.read_line(&mut line).unwrap();
    let target = line.split('\'').nth(1).unwrap_or_else(|| panic!("{line}"));
    assert!(target.starts_with("target remote 127.0.0.1:"), "{line}");
    let script = [target].into_iter().chain(commands.iter().copied()).flat_map(|command| ["-ex", command]);
    let gdb = Command::new("timeout")
        .args(["120", "gdb-multiarch", "-batch", "-nx"])
        .arg(workload(program))
        .args(script)
        .output();
    let gdb = Outcome::from(gdb.unwrap());
    if !gdb.stdout.contains("Inferior 1") {
        child.kill().unwrap();
    }
    messages.read_to_string(&mut line).unwrap();
    (gdb.stdout + &gdb.stderr + &line, child.wait().unwrap().code())
}

#[track_caller]
pub fn assert_in_order(text: &str, parts: &[&str]) {
    parts.iter().fold(text, |rest, part| rest.split_once(part).unwrap_or_else(|| panic!("no {part:?} in:\n{text}")).1);
}

#[test]
#[ignore = "needs gdb-multiarch"]
fn breakpoints_steps_registers_and_watchpoints() {
    let scratch = Scratch::default();
    let commands = [
        "break *spin",
        "continue",
        "print $x0",
        "stepi",
        "print $x0",
        "print/x $MIDR_EL1",
        "delete",
        "watch *(long *)&rounds",
        "continue",
        "continue",
        "delete",
        "set var *(long *)&rounds = 1",
        "continue",
    ];
    let (text, status) = debug(&scratch, "system/stretches.elf", "", &commands);
    let expected = ["$1 = 100", "$2 = 99", "$3 = 0x410fd034", "New value = 1", "New value = 2", "exited normally"];
    assert_in_order(&text, &expected);
    assert_eq!(status, Some(0));
    assert_eq!(scratch.open("debugged.db").in_function("spin", "INST_RETIRED"), 4 * 201, "gdb's write added a round");
}

#[test]
#[ignore = "needs gdb-multiarch"]
fn a_debugger_changes_no_count_on_four_cores() {
    let scratch = Scratch::default();
    let commands = [
        "break secondary",
        "continue",
        "info threads",
        "continue",
        "stepi 25",
        "delete",
        "awatch *(long *)&total",
        "continue 20",
        "continue",
        "delete",
        "break tick",
        "continue",
        "detach",
    ];
    let (text, status) = debug(&scratch, "system/cores.elf", "--cores 4", &commands);
    assert_in_order(&text, &["secondary", "Thread 1.4", "read/write", "tick", "detached"]);
    assert_eq!(status, Some(0));
    scratch
        .record("alone.db", workload("system/cores.elf"), "--cores 4")
        .assert_same_counts(&scratch.open("debugged.db"));
}

#[test]
#[ignore = "needs gdb-multiarch"]
fn monitor_commands_switch_recording() {
    let scratch = Scratch::default();
    let commands = [
        "tbreak *spin",
        "continue",
        "monitor record on",
        "tbreak *spin + 8",
        "continue",
        "monitor record off",
        "stepi",
        "monitor counts instructions",
        "monitor counts nonsense",
        "continue",
    ];
    let (text, _) = debug(&scratch, "system/stretches.elf", "--fast", &commands);
    assert_in_order(&text, &["recording is on", "recording is off", "200  INST_RETIRED", "no event is called"]);
    assert_eq!(scratch.open("debugged.db").total("INST_RETIRED"), 200);
}

#[test]
#[ignore = "needs gdb-multiarch"]
fn gdbs_own_registers_are_the_system_registers() {
    let commands = [
        "tbreak *spin",
        "continue",
        "set $FPCR = 0x1c00000",
        "set $fpsr = 0x11",
        "set $cpsr = $cpsr & ~0x80",
        "stepi",
        "print/x {$fpcr, $fpsr}",
        "print/x {$FPCR, $FPSR}",
        "print/x $cpsr & 0x3c0",
        "continue",
    ];
    let (text, _) = debug(&Scratch::default(), "system/stretches.elf", "", &commands);
    assert_in_order(&text, &["$1 = {0x1c00000, 0x11}", "$2 = {0x1c00000, 0x11}", "$3 = 0x340"]);
}

#[test]
#[ignore = "needs gdb-multiarch"]
fn reading_devices_timers_and_the_pmu_changes_nothing() {
    let scratch = Scratch::default();
    // GICC_IAR acknowledges an interrupt when a core reads it, and the triple timer's status clears itself.
    let commands = [
        "break *handle_interrupt",
        "continue",
        "x/3wx 0xf902000c",
        "x/wx 0xf902000c",
        "print {$CNTPS_CTL_EL1, $CNTFRQ_EL0, (long)($CNTPCT_EL0 >= $CNTPS_CVAL_EL1)}",
        "print/x $PMCR_EL0",
        "continue",
        "x/wx 0xff110054",
        "x/bx 0xff110054",
        "x/wx 0xe0000000",
        "delete",
        "continue",
    ];
    let (text, status) = debug(&scratch, "boards/zynqmp.elf", "--board zynqmp", &commands);
    let acknowledgements = ["0x0000001d\t0x00000000\t0x000000ff", "0x0000001d"];
    assert_in_order(
        &text,
        &[&acknowledgements[..], &["{5, 100000000, 1}", "0x41033000", "0x00000001", "0x01"]].concat(),
    );
    assert!(text.contains("Cannot access memory at address 0xe0000000") && status == Some(0), "{text}");
    let alone = scratch.record("alone.db", workload("boards/zynqmp.elf"), "--board zynqmp");
    alone.assert_same_counts(&scratch.open("debugged.db"));
}

#[test]
#[ignore = "needs gdb-multiarch"]
fn a_fault_stops_where_it_happened() {
    let (text, status) = debug(&Scratch::default(), "system/endings.elf", "-- abort", &["continue", "continue"]);
    assert_in_order(&text, &["SIGSEGV", "read_unmapped"]);
    assert_eq!(status, Some(123));
}
