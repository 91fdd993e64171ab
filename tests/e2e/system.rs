//! Translation, permissions, traps, debug exceptions and syndromes against `qemu-system-aarch64`.
//!
//! The guest in `guests/system` draws its own cases and prints a line on each. Where QEMU departs from the
//! architecture, it says so in a comment and leaves that case or that bit out. Set `PMUSIM_CASES` for a longer run.

use pmusim_tests::{Scratch, repository, succeed};
use std::process::Command;

const COMPILE: &str = "-O2 -ffreestanding -nostdlib -static -fno-pie -mgeneral-regs-only -mstrict-align -T link.ld \
    -Wl,--build-id=none start.S trappable.S harness.c translation.c traps.c debug.c";
const QEMU: &str = "600 qemu-system-aarch64 -M virt,secure=on,virtualization=on -cpu cortex-a53 -nic none \
    -display none -chardev file,id=out,path=qemu.txt -semihosting-config enable=on,chardev=out -kernel guest.elf";
const PMUSIM: &str = "run guest.elf --fast --set entry.highest_el=3 --set entry.el=3 --set psci=none";

fn compare(function: &str) {
    let cases: usize = std::env::var("PMUSIM_CASES").map_or(20_000, |cases| cases.parse().expect("a number of cases"));
    let scratch = Scratch::default();
    let mut compile = Command::new("aarch64-linux-gnu-gcc");
    compile.current_dir(repository().join("tests/guests/system")).args(COMPILE.split(' '));
    succeed(
        compile
            .args([format!("-DCASE={function}"), format!("-DCASES={cases}")])
            .arg("-o")
            .arg(scratch.path("guest.elf")),
    );
    succeed(Command::new("timeout").args(QEMU.split(' ')).current_dir(scratch.path("")));
    let theirs = std::fs::read_to_string(scratch.path("qemu.txt")).unwrap();
    // No case takes more than a few thousand instructions.
    let ours = scratch.pmusim(&format!("{PMUSIM} --max-instructions {}", cases * 50_000));

    let mismatches: Vec<_> = ours.stdout.lines().zip(theirs.lines()).filter(|(ours, theirs)| ours != theirs).collect();
    for (ours, theirs) in mismatches.iter().take(10) {
        println!("ours:{ours}\nQEMU:{theirs}\n");
    }
    assert_eq!(mismatches.len(), 0);
    assert_eq!([ours.stdout.lines().count(), theirs.lines().count()], [cases; 2], "{}", ours.stderr);
}

#[test]
#[ignore = "needs qemu-system-aarch64 and the cross compiler"]
fn translation_and_its_faults_agree_with_qemu() {
    compare("translation_case");
}

#[test]
#[ignore = "needs qemu-system-aarch64 and the cross compiler"]
fn traps_and_syndromes_agree_with_qemu() {
    compare("trap_case");
}

#[test]
#[ignore = "needs qemu-system-aarch64 and the cross compiler"]
fn breakpoints_watchpoints_steps_and_external_aborts_agree_with_qemu() {
    compare("debug_case");
}
