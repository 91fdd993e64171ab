//! The flash of `virt`.

use pmusim_tests::{FASTER_WAYS, Outcome, REFERENCE_WAY, Scratch, repository, succeed, workload};
use std::process::Command;

#[test]
#[ignore = "needs the cross compiler, picolibc and qemu-system-aarch64"]
fn it_answers_as_qemus_does_in_every_engine_and_across_a_checkpoint() {
    let scratch = Scratch::default();
    let source = repository().join("tests/guests/bare-metal/flash.c");
    succeed(
        Command::new(workload("make-bare-metal")).arg(scratch.path("program.elf")).arg(source).arg("-mstrict-align"),
    );
    let options =
        "60 qemu-system-aarch64 -M virt -cpu cortex-a53 -m 256 -nic none -nographic -semihosting -kernel program.elf";
    let qemu = Command::new("timeout").args(options.split(' ')).current_dir(scratch.path("")).output().unwrap();
    let qemu = Outcome::from(qemu).expect_status(0).expect_stderr(&["510051 520052 590059", "called: 42\ncalled: 2\n"]);

    let totals = |name: &str| scratch.open(name).rows("SELECT * FROM totals ORDER BY core, event");
    let reference = scratch.run("a.db", "program.elf", &format!("--from midway {REFERENCE_WAY}")).expect_status(0);
    assert_eq!(reference.stdout, qemu.stderr);
    for way in FASTER_WAYS {
        assert_eq!(scratch.run("b.db", "program.elf", &format!("--from midway {way}")).stdout, qemu.stderr, "{way}");
        assert_eq!(totals("a.db"), totals("b.db"), "{way}");
    }
    let before = scratch.run("b.db", "program.elf", "--until midway --save saved").expect_status(0);
    let after = scratch.pmusim("run --restore saved -o b.db").expect_status(0);
    assert_eq!(before.stdout + &after.stdout, qemu.stderr);
    assert_eq!(totals("a.db"), totals("b.db"));
}

#[test]
#[ignore = "needs the cross compiler"]
fn a_load_takes_the_banks_own_latency() {
    let scratch = Scratch::default();
    scratch.assemble(
        "mov x0, #0x4000000; mov x1, #100; 1: ldr x2, [x0]; add x0, x0, x2; subs x1, x1, #1; b.ne 1b; quit #0",
    );
    let cycles = |latency: &str| {
        let options = format!("--caches-on --set clock=1GHz --set flash.bank1.read_latency={latency}");
        scratch.record("a.db", "program", &options).total("CPU_CYCLES")
    };
    assert_eq!(cycles("1100ns") - cycles("100ns"), 100 * 1000);
}

#[test]
#[ignore = "needs the cross compiler"]
fn a_store_through_a_null_pointer_is_reported() {
    let scratch = Scratch::default();
    scratch.assemble("mov x0, #8; str x0, [x0]; ldr x0, [x0]; quit x0");
    scratch
        .pmusim("run program")
        .expect_status(0)
        .expect_stderr(&["_start+0x4 wrote address 0x8, which flash ignores"]);
    scratch.pmusim("run program --set flash.bank0=none").expect_status(123);
}

/// QEMU goes on running the earlier code.
#[test]
#[ignore = "needs the cross compiler"]
fn code_that_is_programmed_again_is_what_runs() {
    let scratch = Scratch::default();
    scratch.assemble(
        ".macro put word, offset; mov w2, #0x40; str w2, [x9]; ldr w2, =\\word; str w2, [x9, \\offset]; .endm
        .macro call; mov w2, #0xff; str w2, [x9]; dsb sy; ic iallu; dsb sy; isb; blr x9; .endm
        mov x9, #0x4000000; mov x0, #0
        put 0x91000c00, 0 // add x0, x0, #3
        put 0xd65f03c0, 4 // ret
        call
        put 0x91000400, 0 // add x0, x0, #1
        call
        quit x0",
    );
    scratch.end_in_every_way("program", &[3 + 1]);
}

#[test]
fn a_board_that_extends_virt_may_put_something_else_there() {
    let scratch = Scratch::default();
    scratch.write("mine.yaml", "memory: {rom: {base: 0, size: 1MiB}}");
    let board = scratch.pmusim("boards mine.yaml").expect_status(0).stdout;
    assert!(board.contains("bank1") && !board.contains("bank0"), "{board}");
    scratch.write("mine.yaml", "flash: {bank0: {base: 0x40000000}}");
    scratch.pmusim("boards mine.yaml").expect_stderr(&["flash.bank0 overlaps memory.ram"]);
}
