//! The real boards, board files, and the `boards` command.

use pmusim_tests::{Outcome, Scratch, succeed, workload};
use std::path::Path;
use std::process::{Command, Stdio};

/// What QEMU's `raspi3b` prints.
const RPI3: &str = "entry: 0x80000\nlevel: 0x2\nmemory: 0x3c000000\nhas a clock: 0x1\n\
    pin 16 set: 0x10000\npin 16 cleared: 0x0\ngeneric timer: 0x2\n  detail: 0x5\n\
    system timer: 0x100\n  detail: 0x2\n  not early: 0x1\nlocal timer: 0x800\n  detail: 0x0\n\
    mail from another core: 0x10\n  detail: 0x1234\n  its number and level: 0x22\nmini UART\n";

/// What QEMU's `xlnx-zcu102` prints.
const ZYNQMP: &str = "level: 0x3\non-chip memory: 0x1234\ninterrupts and cores: 0x465\n\
    secure timer: 0x1d\n  priority and detail: 0xa005\ntriple timer: 0x44\n  priority and detail: 0xa001\n\
    signal from another core: 0x407\n  priority and detail: 0xa0\n  its number and level: 0x13\n";
const TASKS: &str = "both tasks ran: 0x1\nsum of samples: 0x0\n";

#[test]
fn programs_for_real_boards_run_unchanged() {
    for (board, program, expected) in [
        ("rpi3", "rpi3.elf", RPI3),
        ("rpi3", "kernel8.img", RPI3),
        ("zynqmp", "zynqmp.elf", ZYNQMP),
        ("zynqmp", "tasks.elf", TASKS),
    ] {
        let outcome = Scratch::default().run("a.db", workload("boards").join(program), &format!("--board {board}"));
        assert_eq!(outcome.expect_status(0).stdout, expected, "{program}");
    }
}

#[test]
#[ignore = "needs qemu-system-arm"]
fn qemu_prints_the_same() {
    let pi = "-M raspi3b -no-reboot -chardev stdio,id=both,mux=on -serial chardev:both -serial chardev:both";
    let zynq = "-M xlnx-zcu102,secure=on,virtualization=on -m 2G -nic none -serial stdio -semihosting";
    for (machine, program, expected) in
        [(pi, "kernel8.img", RPI3), (zynq, "zynqmp.elf", ZYNQMP), (zynq, "tasks.elf", TASKS)]
    {
        let mut qemu = Command::new("timeout");
        qemu.args("-s KILL 60 qemu-system-aarch64 -display none -monitor none".split(' ')).args(machine.split(' '));
        qemu.arg("-kernel").arg(workload("boards").join(program)).env("QEMU_AUDIO_DRV", "none");
        assert_eq!(succeed(&mut qemu), expected, "{program}");
    }
}

fn with_input(scratch: &Scratch, board: &str, program: &Path, input: impl Into<Stdio>) -> Outcome {
    let mut command = scratch.command(&format!("run -o a.db --board {board}"));
    Outcome::from(command.arg(program).stdin(input).output().unwrap()).expect_status(0)
}

#[test]
fn input_reaches_a_polling_guest_and_a_silent_pipe_does_not_stop_it() {
    let scratch = Scratch::default();
    let input = scratch.write("input", "typed\n");
    for (board, expected) in [("rpi3", RPI3), ("zynqmp", ZYNQMP)] {
        let program = workload(&format!("boards/{board}.elf"));
        let outcome = with_input(&scratch, board, &program, std::fs::File::open(&input).unwrap());
        assert_eq!(outcome.stdout, format!("{expected}typed\n"));
    }
    let (silent, _still_open) = std::io::pipe().unwrap();
    assert_eq!(with_input(&scratch, "zynqmp", &workload("boards/zynqmp.elf"), silent).stdout, ZYNQMP);
}

#[test]
fn a_program_on_the_wrong_board_is_told_the_right_one() {
    let scratch = Scratch::default();
    scratch.run("a.db", workload("boards/rpi3.elf"), "").expect_status(125).expect_stderr(&["0x80000", "--board rpi3"]);
    scratch.run("a.db", workload("boards/tasks.elf"), "").expect_status(125).expect_stderr(&["--board zynqmp"]);
    let flat = scratch.run("a.db", workload("boards/kernel8.img"), "");
    flat.expect_status(123).expect_stderr(&["0x3f201030", "PC 0x", "--board rpi3"]);
}

#[test]
fn a_preemptive_workload_shows_its_worst_latency() {
    let scratch = Scratch::default();
    let options = format!("--board '{}'", workload("boards/fpga.yaml").display());
    let outcome = scratch.run("a.db", workload("boards/tasks.elf"), &options).expect_status(0);
    let database = scratch.open("a.db");
    let count = |intid: u32| database.value::<i64>(&format!("SELECT count(*) FROM interrupts WHERE intid = {intid}"));
    // Forty ticks of 100 us hold sixteen periods of 250 us, and each sample is 3.
    assert_eq!((count(68), count(121)), (40, 16));
    assert!(outcome.stdout.ends_with("sum of samples: 0x30\n"), "{}", outcome.stdout);
    // 100 us at 1.2 GHz.
    let span = "SELECT max(raised_cycle) - min(raised_cycle) FROM interrupts WHERE intid = 68";
    assert_eq!(database.value::<i64>(span), 39 * 120_000);
    // No interrupt waits longer than one critical section and the other's handler, and some wait for most of one.
    let worst: i64 = database.value("SELECT max(taken_cycle - raised_cycle) FROM interrupts");
    let section: i64 = database.value("SELECT max_cycles FROM function_calls WHERE function = 'critical_section'");
    let handler: i64 = database.value("SELECT max(return_cycle - taken_cycle) FROM interrupts");
    assert!((section / 2..=section + handler).contains(&worst), "{worst} against {section} and {handler}");
    let report = scratch.pmusim("report a.db").expect_status(0).stdout.replace(',', "");
    assert!(report.contains(&worst.to_string()) && report.contains(&handler.to_string()), "{report}");
}

#[test]
fn boards_lists_each_and_prints_a_file_that_loads() {
    let scratch = Scratch::default();
    let listing = scratch.pmusim("boards").expect_status(0).stdout;
    let row = |name: &str| listing.lines().find(|line| line.split_whitespace().next() == Some(name)).unwrap();
    assert!(row("rpi3").contains("fitted") && row("zynqmp").contains("estimate"), "{listing}");
    let printed = scratch.pmusim("boards RPi3").expect_status(0).stdout;
    scratch.write("my pi.yaml", &printed);
    assert_eq!(scratch.pmusim("boards 'my pi.yaml'").expect_status(0).stdout, printed);
    scratch.pmusim("boards rpi4").expect_status(2).expect_stderr(&["`rpi3`"]);
}
