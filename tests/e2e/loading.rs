//! Where files go in memory, how the cores start, and what names their code has.

use pmusim_tests::{Database, Scratch, succeed};
use std::process::Command;

/// `put` prints a character on the UART of `virt`, and `off` powers it off.
const MACROS: &str = r"
    .macro put register; mov x9, #0x9000000; str \register, [x9]; .endm
    .macro off; ldr x0, =0x84000008; hvc #0; .endm
    .macro function name; .type \name, %function; \name:
    .endm
    .global _start
_start:
";
const WORK: &str = "function work; mov x5, #100\n1: subs x5, x5, #1; b.ne 1b; ret; .size work, . - work\n";
/// Of one call of `work`.
const WORK_INSTRUCTIONS: i64 = 202;

/// Makes `NAME.elf` and its flat form `NAME.bin`. `place` starts its one output section in the linker script.
fn build(scratch: &Scratch, name: &str, place: &str, source: &str) {
    scratch.write("source.S", format!("{MACROS}{source}\n"));
    scratch.write("link.ld", format!("SECTIONS {{ .text {place} {{ *(.text) }} .bss : {{ *(.bss) }} }}"));
    for line in [
        format!(
            "gcc -g -nostdlib -static -Wl,-N,--no-warn-rwx-segments,--build-id=none -T link.ld source.S -o {name}.elf"
        ),
        format!("objcopy -O binary {name}.elf {name}.bin"),
    ] {
        let (tool, arguments) = line.split_once(' ').unwrap();
        succeed(
            Command::new(format!("aarch64-linux-gnu-{tool}")).args(arguments.split(' ')).current_dir(scratch.path("")),
        );
    }
}

fn record(scratch: &Scratch, options: &str) -> Database {
    scratch.pmusim(&format!("run -o a.db {options}")).expect_status(0);
    scratch.open("a.db")
}

fn unknown(run: &Database) -> i64 {
    run.in_function("[unknown]", "INST_RETIRED")
}

/// Runs a program on QEMU and on pmusim, which must both print `expected`.
fn assert_as_on_qemu(scratch: &Scratch, qemu: &str, ours: &str, expected: &str) {
    let words =
        shlex::split(&format!("60 qemu-system-aarch64 -cpu cortex-a53 -m 1G -nic none -nographic {qemu}")).unwrap();
    let output = Command::new("timeout").args(words).current_dir(scratch.path("")).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&[output.stdout, output.stderr].concat()), expected);
    assert_eq!(scratch.pmusim(&format!("run {ours}")).expect_status(0).stdout, expected);
}

#[test]
#[ignore = "needs the cross compiler and qemu-system-aarch64"]
fn firmware_images_and_the_tree_lie_where_qemu_puts_them() {
    let scratch = Scratch::default();
    // The last byte of a tree's magic is 0xed.
    let tree_at = |address: &str| format!("{address}; ldrb w1, [x1, #3]; sub w1, w1, #0xed - 'T'; put w1;");
    build(&scratch, "second", "0x41000000 :", &format!("mov w1, 'S'; put w1; bl work; off; {WORK}"));
    let calls = "mov x1, #0x42000000; ldrb w1, [x1]; put w1; mov x1, #0x41000000; br x1";
    build(&scratch, "firmware", "0 :", &(tree_at("mov x1, #0x40000000") + calls));
    scratch.write("data.txt", "D");
    let qemu = "-M virt -bios firmware.bin -device loader,file=second.elf -device loader,file=data.txt,addr=0x42000000";
    let images = "--load second.elf --load data.txt@0x42000000";
    assert_as_on_qemu(&scratch, qemu, &format!("--bios firmware.bin {images}"), "TDS");
    assert_eq!(scratch.open("firmware.db").in_function("work", "INST_RETIRED"), WORK_INSTRUCTIONS);
    for options in ["--bios firmware.elf --caches-on --load second.bin@0x41000000", "--bios firmware.bin second.elf"] {
        let outcome = scratch.pmusim(&format!("run {options} --load data.txt@0x42000000")).expect_status(0);
        assert_eq!(outcome.stdout, "TDS");
    }

    build(&scratch, "flat", "0 :", &(tree_at("mov x1, x0") + "lsr x1, x0, #24; put w1; off"));
    std::fs::rename(scratch.path("flat.bin"), scratch.path("test.flat")).unwrap();
    // At 0x48000000.
    assert_as_on_qemu(&scratch, "-M virt -kernel test.flat", "test.flat", "TH");

    std::fs::create_dir(scratch.path("elsewhere")).unwrap();
    let keys =
        "bios: ../firmware.bin\nload: [../second.bin@0x41000000, ../data.txt@0x42000000]\nsymbols: ../second.elf";
    scratch.write("elsewhere/s.yaml", format!("{keys}\nprograms: [{{function: work}}]"));
    scratch.pmusim("sweep elsewhere/s.yaml").expect_status(0);
    assert_eq!(scratch.open("s.db").value::<i64>("SELECT instructions FROM sweep_points"), WORK_INSTRUCTIONS);

    scratch.pmusim("export firmware.db --format folded -o data.txt").expect_stderr(&["the run loaded data.txt"]);
    assert_eq!(std::fs::read(scratch.path("data.txt")).unwrap(), b"D");
}

#[test]
#[ignore = "needs the cross compiler"]
fn what_cannot_be_loaded_is_refused_with_the_cause() {
    let scratch = Scratch::default();
    build(&scratch, "p", "0x40200000 :", "off; .bss; .skip 0x1000");
    record(&scratch, "p.elf");
    for (options, words) in [
        ("p.elf --load p.bin@0x40200800", "p.bin at 0x40200800-0x40200810 overlaps p.elf at 0x40200000-0x40201010"),
        ("p.bin --load p.elf --load p.elf", "overlaps p.elf"),
        ("p.elf --load p.bin", "--load p.bin@ADDRESS"),
        ("p.elf --load p.bin@0x7ffffff8", "the memory of board virt is at 0x40000000-0x80000000, 0x0-0x4000000"),
        ("p.elf --load p.bin@0xffffffffffffffff", "the memory of board virt"),
        ("p.elf --load p.elf@0xffffffffffffffff", "the memory of board virt"),
        ("p.bin --board rpi3 --load p.bin@0xd0", "overlaps the spin table"),
        ("--bios p.bin --load p.bin@0x40000000", "p.bin overlaps the device tree"),
        ("--bios p.bin --load p.bin@8", "overlaps p.bin"),
        ("--bios p.elf", "not in flash"),
        ("--bios p.bin --board rpi3", "board rpi3 has no flash"),
        ("p.elf --symbols link.ld", "neither an ELF file nor a flat image"),
        ("p.elf --symbols p.elf@-0x40200008", "past the last address"),
        ("p.elf --load a.db@0x41000000 -o a.db", "this run reads a.db"),
    ] {
        scratch.pmusim(&format!("run {options}")).expect_status(125).expect_stderr(&[words]);
    }
}

#[test]
#[ignore = "needs the cross compiler"]
fn symbols_name_flat_and_relocated_code() {
    let scratch = Scratch::default();
    let copy = "adr x1, work; mov x2, #0x1000000; add x2, x1, x2; ldp x3, x4, [x1]; stp x3, x4, [x2]; dsb sy; ic iallu; dsb sy; isb";
    build(&scratch, "p", "0 :", &format!("bl work; {copy}; between: blr x2; off; .balign 8; {WORK}"));
    let run = record(&scratch, "p.bin");
    assert_eq!((run.in_function("work", "INST_RETIRED"), unknown(&run)), (0, WORK_INSTRUCTIONS));
    assert_eq!(unknown(&record(&scratch, "p.bin --symbols p.bin@0x1000000")), 0);
    for first in ["p.elf", "p.elf@0x40080000"] {
        let run = record(&scratch, &format!("p.bin --symbols {first} --symbols p.elf@0x41080000 --function work"));
        assert_eq!([run.in_function("work", "INST_RETIRED"), run.total("INST_RETIRED")], [2 * WORK_INSTRUCTIONS; 2]);
        assert_eq!(
            run.value::<i64>("SELECT count(*) FROM instructions WHERE function = 'work' AND line IS NOT NULL"),
            4
        );
        assert_eq!(run.value::<String>("SELECT group_concat(module) FROM functions WHERE function = 'work'"), "p.elf");
    }
    // A checkpoint keeps them, and a restore may add more.
    record(&scratch, "p.bin --symbols p.elf --until between --save saved");
    let run = record(&scratch, "--restore saved --symbols p.elf@0x41080000");
    assert_eq!(
        [run.in_function("work", "INST_RETIRED"), run.in_function("between", "INST_RETIRED")],
        [WORK_INSTRUCTIONS, 3]
    );
}

#[test]
#[ignore = "needs the cross compiler"]
fn a_file_that_is_linked_high_has_its_names_before_and_after_the_mmu_is_on() {
    let scratch = Scratch::default();
    // One table of 1 GiB blocks serves both halves of a 39-bit space.
    let source = format!(
        "bl work; adr x1, table; ldr x2, [x1]; ldr x3, =0x40000701; orr x2, x2, x3; str x2, [x1, #8]
        msr ttbr0_el1, x1; msr ttbr1_el1, x1
        mov x1, #0xff; msr mair_el1, x1; ldr x1, =0x80190019; msr tcr_el1, x1; isb
        mrs x1, sctlr_el1; orr x1, x1, #1; msr sctlr_el1, x1; isb; ldr x1, =work; blr x1; off
        {WORK} .bss; .balign 4096; .type table, %object; table: .skip 4096; .size table, 4096"
    );
    for place in ["0xffffff8040080000 : AT(0x40080000)", "0xffffff8040080000 :"] {
        build(&scratch, "p", place, &source);
        for files in ["p.elf", "p.bin --symbols p.elf"] {
            let run = record(&scratch, &format!("{files} --from 0xffffff8040080004"));
            assert_eq!((run.in_function("work", "INST_RETIRED"), unknown(&run)), (WORK_INSTRUCTIONS, 0), "{place}");
            assert!(run.value::<bool>("SELECT count(*) > 0 FROM data_stalls WHERE object = 'table'"), "{files}");
            assert_eq!(
                record(&scratch, &format!("{files} --function work")).total("INST_RETIRED"),
                2 * WORK_INSTRUCTIONS
            );
        }
        scratch.pmusim("run p.elf --load p.bin@0x40081000").expect_stderr(&["overlaps p.elf"]);
    }
}

#[test]
#[ignore = "needs the cross compiler and qemu-system-aarch64"]
fn a_pi_program_at_0_gets_every_core_at_el3_and_its_name_in_its_command_line() {
    let scratch = Scratch::default();
    let source = "mrs x1, mpidr_el1; and x1, x1, #3; mrs x2, currentel; lsr x2, x2, #2; add x2, x2, '0'
        adr x3, levels; strb w2, [x3, x1]; cbnz x1, .
        1: ldr w2, [x3]; and w2, w2, #0x30303030; mov w4, #0x30303030; cmp w2, w4; b.ne 1b
        adr x1, block; mov w0, #0x15; hlt #0xf000; mov x1, x3; mov w0, #4; hlt #0xf000
        adr x1, exit; mov w0, #0x18; hlt #0xf000
        .balign 8; exit: .quad 0x20026, 0; block: .quad line, 256; levels: .word 0; line: .skip 256";
    build(&scratch, "p", "0 :", source);
    let qemu = "-M raspi3b -semihosting -kernel p.elf -append 'one two'";
    assert_as_on_qemu(&scratch, qemu, "--board rpi3 p.elf -- one two", "3333p.elf one two");
    assert_eq!(scratch.pmusim("run --board rpi3 --set entry.highest_el=2 ./p.elf").stdout, "2222p.elf");
}
