//! Ordinary C programs built with picolibc behave as they do on QEMU, and fault as they do on silicon.

use pmusim_tests::{Outcome, Scratch, repository, succeed, workload};
use std::process::Command;

fn build(scratch: &Scratch, source: &str, mmu: &str) {
    let source = repository().join("tests/guests/bare-metal").join(source);
    succeed(Command::new(workload("make-bare-metal")).arg(scratch.path("program.elf")).arg(source).env("MMU", mmu));
}

#[test]
#[ignore = "needs the cross compiler, picolibc and qemu-system-aarch64"]
fn the_c_library_gives_qemus_output_and_status() {
    let scratch = Scratch::default();
    build(&scratch, "library.c", "1");
    let options = "60 qemu-system-aarch64 -M virt -cpu cortex-a53 -m 256 -nic none -nographic -kernel program.elf \
                   -semihosting-config enable=on,arg=one,arg=two";
    let qemu = Command::new("timeout").args(options.split_whitespace()).current_dir(scratch.path("")).output().unwrap();
    let qemu = Outcome::from(qemu).expect_status(42).expect_stderr(&["argument 2: two", "removed 0, missing 1"]);
    let ours = scratch.pmusim("run program.elf -- one two").expect_status(42);
    assert_eq!(ours.stdout, qemu.stderr);
    assert!(!ours.stderr.contains("warning"), "{}", ours.stderr);
}

#[test]
#[ignore = "needs the cross compiler and picolibc"]
fn with_the_mmu_off_an_unaligned_load_faults() {
    let scratch = Scratch::default();
    build(&scratch, "unaligned.c", "0");
    scratch.pmusim("run program.elf").expect_status(123).expect_stderr(&[
        "alignment fault",
        "in main+",
        "--caches-on",
        "caches-off",
    ]);
    let mended = scratch.pmusim("run --caches-on program.elf").expect_status(42);
    assert!(!mended.stderr.contains("warning"), "{}", mended.stderr);
}

#[test]
#[ignore = "needs the cross compiler and picolibc"]
fn a_large_bss_is_cleared_with_the_caches_on_or_else_is_a_finding() {
    let scratch = Scratch::default();
    let uncached =
        "SELECT sum(cycles) * 1.0 / (SELECT cycles FROM run) FROM cycle_stack WHERE cause = 'fetch_uncached'";
    let findings = "SELECT count(*) FROM findings WHERE code = 'caches-off'";
    build(&scratch, "late_caches.c", "1");
    let early = scratch.record("early.db", "program.elf", "");
    assert!(early.value::<f64>(uncached) < 0.01 && early.value::<i64>(findings) == 0);
    build(&scratch, "late_caches.c", "0");
    let late = scratch.record("late.db", "program.elf", "");
    assert!(late.value::<f64>(uncached) > 0.5 && late.value::<i64>(findings) == 1);

    scratch.assemble("quit #0");
    assert_eq!(scratch.record("brief.db", "program", "").value::<i64>(findings), 0);
}
