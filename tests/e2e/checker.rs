//! What works on QEMU and fails on a board. Each workload gets its finding at the guilty lines, and its twin gets none.

use pmusim_tests::{Database, Scratch, linux, workload};

const DMA: &str = "--set 'devices.dma={type: simple-dma, base: 0x0b000000}'";
const CODES: &str = "SELECT coalesce(group_concat(code), '') FROM findings WHERE code <> 'caches-off'";

/// `parts` of the doctor's explanation come in this order. Gives what the sick run printed.
#[track_caller]
fn examine_program(program: &str, code: &str, (options, status): (&str, i32), parts: &[&str]) -> String {
    let (scratch, elf) = (Scratch::default(), workload(program));
    let (sick, database) = scratch.end_in_every_way(&format!("{options} {}", elf.display()), &[status]);
    assert_eq!(database.value::<String>(CODES), code);
    let explanation = scratch.pmusim("doctor reference.db").expect_status(1).stdout;
    parts.iter().fold(&explanation[..], |rest, part| {
        rest.split_once(part).unwrap_or_else(|| panic!("no {part:?} in its place in:\n{explanation}")).1
    });
    if status == 0 {
        for way in ["--fast", "--fast --debug-eager-jit"] {
            assert_eq!(scratch.record("fast.db", &elf, &format!("{options} {way}")).value::<String>(CODES), code);
        }
        scratch.record("unchecked.db", &elf, &format!("{options} --set checker=off")).assert_same_counts(&database);
    }
    assert_eq!(scratch.record("mended.db", &elf, &format!("{options} -- mended")).value::<String>(CODES), "");
    sick.stdout + &sick.stderr
}

#[track_caller]
fn examine(code: &str, options: &str, parts: &[&str]) -> String {
    examine_program(&format!("doctor/{code}.elf"), code, (options, 0), parts)
}

#[test]
fn a_device_reads_what_is_still_in_the_cache() {
    examine(
        "cache-not-cleaned",
        DMA,
        &["a device read", "DMA->control = DMA_START", "write", "packet[3] = 1500", "dc cvac"],
    );
}

#[test]
fn a_core_reads_what_a_device_wrote_with_no_invalidate() {
    examine("cache-not-invalidated", DMA, &["buffer[0]", "write", "DMA->control = DMA_START", "dc ivac"]);
}

#[test]
fn a_dirty_neighbour_is_invalidated() {
    examine(
        "dirty-neighbour",
        DMA,
        &["`dc ivac` at pc", "report(\"transfers\"", "write", "*transfers = 1", "64 bytes"],
    );
}

#[test]
fn code_changes_with_no_maintenance() {
    examine("stale-code", "", &["no `ic ivau`", "function()", "write", "code[0] = MOVE_TO_W0(2)"]);
    examine_program("linux/stale-code.elf", "stale-code", ("", 0), &["no `dc cvau`", "write", "code[0] = 0x52800540"]);
}

#[test]
fn a_translation_outlives_its_descriptor() {
    examine("stale-translation", "", &["(void)*window", "write", "*alias_descriptor() = 0", "shifted right by 12"]);
}

#[test]
fn cores_share_memory_with_smpen_clear() {
    examine("smpen-clear", "--cores 2", &["SMPEN is clear on core 0", "ENABLE(el1)", "bit 6"]);
}

#[test]
fn ram_is_read_before_anything_wrote_it() {
    examine("unwritten-memory", "", &["0x46000000 was read", "HEAP->used += bytes"]);
}

/// The syndrome of a data abort of a load at the handler's own level, less its status code.
const DATA_ABORT: u64 = 0x25 << 26 | 1 << 25;

#[test]
fn an_access_to_nothing_takes_an_external_abort() {
    let printed = examine("access-to-nothing", "", &["read address 0xb000018", "uart[FLAGS]", "stubs.mine"]);
    assert!(printed.contains(&format!("syndrome: {}\n", DATA_ABORT | 0x10)), "{printed}");
}

#[test]
fn an_uncached_exclusive_aborts_only_with_no_global_monitor() {
    let printed = examine("uncached-exclusive", "--set global_monitor=false", &["no global monitor", "ldaxr"]);
    assert!(printed.contains(&format!("syndrome: {}\n", DATA_ABORT | 0x35)), "{printed}");
    let database = Scratch::default().record("run.db", workload("doctor/uncached-exclusive.elf"), "");
    assert_eq!(database.value::<String>(CODES), "");
}

#[test]
fn dc_zva_on_device_memory_is_not_called_unaligned() {
    assert!(!examine("dc-zva-on-device", "", &["at any address of Device memory", "DC(zva"]).contains("unaligned"));
}

#[test]
fn an_unsupported_granule_is_named() {
    examine("granule-not-implemented", "", &["TCR_EL1.TG1", "WRITE(tcr_el1", "3 for 64 KiB"]);
}

#[test]
fn a_fatal_instruction_is_explained_in_the_last_message() {
    for (code, reason) in [
        ("undefined-instruction", "(SCR_EL3) needs EL3, and the core is at EL2"),
        ("illegal-return", "HCR_EL2.RW is clear"),
    ] {
        let printed = examine_program(&format!("doctor/{code}.elf"), code, ("--set entry.el=2", 123), &[reason]);
        assert!(printed.lines().any(|line| line.contains("no handler") && line.contains(reason)), "{printed}");
    }
}

/// x20 is some RAM, and x21 the same uncached. x22 is the descriptor that maps x21.
const SET_UP: &str = r"
    ldr x20, =0x40400000
    ldr x21, =0x80400000
    ldr x9, =0x44ff00
    msr mair_el1, x9
    ldr x9, =0x803519
    msr tcr_el1, x9
    adr x9, table
    add x22, x9, #16
    msr ttbr0_el1, x9
    ldr x9, =0x30d01805
    msr sctlr_el1, x9
    isb
    mov x9, #3 << 20
    msr cpacr_el1, x9
    add sp, x20, #4096
    .macro whole operation, level
    mov x9, #(\level - 1) * 2
    dc \operation, x9
    .endm
    ldr x23, =0x40600000
    ldr x24, =0x0b000000
    .macro transfer from, to
    str \from, [x24]
    str \to, [x24, #8]
    ldr x9, =0x100001000
    str x9, [x24, #16]
    .endm
    .macro wait
    9: ldr w9, [x24, #24]
    tbnz w9, #0, 9b
    .endm
    .macro patch
    ldr w9, =0xd65f03c0
    str w9, [x20]
    .endm
";

fn assemble(scratch: &Scratch, body: &str) {
    let tail = "quit 0\n .ltorg\n .balign 4096\n table: .quad 0x401, 0x40000705, 0x40000709, 0\n .balign 4096";
    scratch.assemble(&format!("{SET_UP}\n{body}\n{tail}"));
}

fn writes_and_uses(database: &Database) -> String {
    database.value("SELECT coalesce(group_concat(code || ' ' || ((pc - write_pc) / 4)), '') FROM findings")
}

#[test]
#[ignore = "needs the cross compiler"]
fn each_rule_of_the_architecture() {
    let scratch = Scratch::default();
    for (body, expected) in [
        ("str x0, [x20]; ldr x1, [x21]", "cache-not-cleaned"),
        ("stp q0, q1, [x20, #64]; ldrb w1, [x21, #95]", "cache-not-cleaned"),
        ("stur x0, [x20, #63]; dc cvac, x20; ldrb w1, [x21, #70]", "cache-not-cleaned"),
        ("dc zva, x20; str x1, [x21, #56]", "cache-not-cleaned"),
        ("str x0, [x20]; dc cvau, x20; ldr x1, [x21]", "cache-not-cleaned"),
        ("str x0, [x20]; whole csw, 1; ldr x1, [x21]", "cache-not-cleaned"),
        ("str x0, [x20]; whole csw, 1; whole csw, 2; ldr x1, [x21]", ""),
        ("str x0, [x20]; dc cvac, x21; ldr x1, [x21]", ""),
        ("str x0, [x21]; ldr x1, [x20]", ""),
        ("str x0, [x21]; ldr x1, [x20]; str x0, [x21]; ldr x1, [x20]", "cache-not-invalidated"),
        ("str x0, [x21]; ldr x1, [x20]; str x0, [x21, #8]; ldur x1, [x20, #1]", "cache-not-invalidated"),
        ("str x0, [x21]; ldr x1, [x20]; str x0, [x21]; dc ivac, x20; ldr x1, [x20]", ""),
        ("str x0, [x21]; ldr x1, [x20]; str x0, [x21]; whole cisw, 2; ldr x1, [x20]", ""),
        // The first store makes the page known, so that compiled code judges the others itself.
        ("str x0, [x21, #256]; str x0, [x20, #56]; str x1, [x21, #56]", "cache-not-cleaned"),
        ("str x0, [x21, #256]; str x0, [x20, #64]; stur x1, [x21, #60]", "cache-not-cleaned"),
        ("str x0, [x21]; str x0, [x20, #8]; ldp x1, x2, [x21]", "cache-not-cleaned"),
        ("str x0, [x21, #8]; str x0, [x20]; ldp x1, x2, [x21]", "cache-not-cleaned"),
        (
            "str x0, [x21, #256]; str w0, [x20, #60]; dc cvac, x20; str x0, [x21]; ldr x1, [x20]",
            "cache-not-invalidated",
        ),
        ("str x0, [x21]; ldr x1, [x20]; str x0, [x21]; str x0, [x21, #8]; ldr x1, [x20, #8]", "cache-not-invalidated"),
        ("str x0, [x21, #256]; str x0, [x20, #64]; stp x0, x0, [x21, #48]; ldr x1, [x20, #56]; cbz x1, 1f; 1:", ""),
        ("str x0, [x20]; dc ivac, x20; ldr x1, [x20]", "dirty-neighbour"),
        ("str x0, [x20]; dc ivac, x20; str x0, [x21]; ldr x1, [x20]", ""),
        ("str x0, [x20]; str x0, [x21, #8]; dc civac, x20; ldr x1, [x20, #8]", "dirty-neighbour"),
        ("patch; blr x20", "stale-code"),
        ("patch; ic iallu; blr x20", "stale-code"),
        ("patch; ic ivau, x20; dc cvau, x20; blr x20", "stale-code"),
        ("ldr w9, =0xd65f03c0; str w9, [x21]; blr x20", ""),
        ("ldr w9, =0xd65f03c0; str w9, [x21]; blr x20; str w9, [x21]; blr x20", "stale-code"),
        ("patch; dc cvau, x20; blr x21", "stale-code"),
        ("patch; dc cvau, x20; ic iallu; str x0, [x20, #8]; blr x20", ""),
        ("adr x1, 1f; str wzr, [x1]; b 3f; 3: cbnz x1, 2f; 1: nop; 2:", ""),
        ("ldr x1, [x20]; cbz x1, 1f; 1:", "unwritten-memory"),
        ("ldr x1, [x21]; and x1, x1, #1; tst x1, #1", "unwritten-memory"),
        ("ldp x1, x2, [x20]; stp x1, x2, [x20, #64]", ""),
        ("ldr x1, [x20]; orr x1, x1, #4; str x1, [x20]", ""),
        ("ldr x1, [x20]; csel x0, x1, x2, eq", ""),
        ("ldr x1, [sp]; cbz x1, 1f; 1:", ""),
        ("strb wzr, [x20, #7]; ldr x1, [x20]; cbz x1, 1f; 1:", ""),
        ("str x0, [x21]; str xzr, [x22]; ldr x1, [x21]", "stale-translation"),
        ("str x0, [x21]; ldr x9, =0x40000789; str x9, [x22]; ldr x1, [x21]", ""),
        ("str x0, [x21]; ldr x9, =0x40000789; str x9, [x22]; ldr x1, [x21]; str x0, [x21]", "stale-translation"),
        (
            "ldr x9, =0x40000789; str x9, [x22]; ldr x1, [x21]; ldr x9, =0x40000709; str x9, [x22]; str x0, [x21]",
            "stale-translation",
        ),
        ("str x0, [x20]; whole cisw, 2; str x0, [x20]; whole csw, 2; whole isw, 2; str x0, [x21]; ldr x1, [x20]", ""),
        (
            "patch; dc cvac, x20; ldr x9, =0x20000040000709; str x9, [x22]; ldr w1, [x21]; ldr x9, =0x40000709; str x9, [x22]; blr x21",
            "stale-translation",
        ),
        ("str x0, [x20]; dc ivac, x20; transfer x20, x23", "cache-not-cleaned"),
        ("transfer x23, x20; dc ivac, x20; wait; ldr x1, [x20]", "cache-not-invalidated"),
        ("transfer x23, x20; wait; dc ivac, x20; ldr x1, [x20]", ""),
        ("ldr x9, =0x40000701; str x9, [x22, #-8]; nop", "stale-translation"),
        ("ldr x9, =0x40000605; str x9, [x22, #-8]; nop; tlbi vmalle1", ""),
    ] {
        assemble(&scratch, body);
        for way in ["--debug-no-jit", "--debug-eager-jit", "--fast --debug-eager-jit"] {
            assert_eq!(
                scratch.record("run.db", "program", &format!("{DMA} {way}")).value::<String>(CODES),
                expected,
                "{way}: {body}"
            );
        }
    }
}

/// Compiled code has its own ways with an access that hits, one that misses only the micro-TLB, and an unaligned one.
#[test]
#[ignore = "needs the cross compiler"]
fn a_mistake_in_the_last_round_of_a_hot_loop_is_found_across_a_checkpoint() {
    let scratch = Scratch::default();
    for (pages, offset) in [(1, 0), (1, 3), (24, 0)] {
        let round = |mistake: &str| {
            format!(
                "mov x2, #{pages} * 300
                mov x3, #{pages}
                1: udiv x4, x2, x3; msub x4, x4, x3, x2; lsl x4, x4, #12; add x4, x4, x4, lsr #6
                add x5, x20, x4; add x6, x21, x4
                {mistake}
                subs x2, x2, #1; b.ne 1b"
            )
        };
        let uncleaned = format!("stur x0, [x5, #{offset}]; cmp x2, #1; b.ne 2f; ldrb w1, [x6, #{offset} + 7]; 2:");
        let stale =
            format!("cmp x2, #1; b.ne 2f; strb w0, [x6, #{offset} + 7]; 2: ldur x1, [x5, #{offset}]; str x1, [sp]");
        for (mistake, expected) in [(uncleaned, "cache-not-cleaned 3"), (stale, "cache-not-invalidated 1")] {
            assemble(&scratch, &round(&mistake));
            assert_eq!(writes_and_uses(&scratch.run_in_every_way("program").1), expected);
        }
    }
    assemble(&scratch, "str x0, [x20]; later: ldr x1, [x21]");
    scratch.pmusim("run program --until later --save saved").expect_status(0);
    scratch.pmusim("run -o restored.db --restore saved").expect_status(0);
    assert_eq!(writes_and_uses(&scratch.open("restored.db")), "cache-not-cleaned 1");
}

#[test]
#[ignore = "needs the cross compiler"]
fn a_fault_is_explained_whether_its_handler_exits_or_returns_to_it() {
    let scratch = Scratch::default();
    let with_handler = |handler: &str| {
        scratch.assemble(&format!(
            "adr x0, 1f; msr vbar_el1, x0; msr scr_el3, x0\n.balign 2048\n1: .skip 0x200\n{handler}"
        ));
        scratch.pmusim("run program --max-instructions 10k")
    };
    with_handler("quit 1").expect_status(1).expect_stderr(&["needs EL3, and the core is at EL1"]);
    with_handler("eret").expect_status(124).expect_stderr(&["times in a row: undefined instruction"]);
}

/// A core with its MMU off polls for a flag that another stores, and cleans some time later or never.
#[test]
#[ignore = "needs the cross compiler"]
fn a_poll_may_come_between_a_store_and_its_clean() {
    let scratch = Scratch::default();
    for (clean, expected) in [("dc cvac, x20", ""), ("nop", "cache-not-cleaned")] {
        let start = "str xzr, [x21]; ldr x0, =0xc4000003; mov x1, #1; adr x2, 3f; mov x3, x20; hvc #0";
        let store = format!("str x1, [x20]; mov x9, #10000; 1: subs x9, x9, #1; b.ne 1b; {clean}; b 4f");
        assemble(&scratch, &format!("{start}; mov x1, #1; {store}; 3: ldr x1, [x0]; cbz x1, 3b; b .; 4:"));
        assert_eq!(scratch.run_in_every_way("program --cores 2").1.value::<String>(CODES), expected);
    }
}

#[test]
#[ignore = "needs Debian's arm64 kernel"]
fn linux_raises_no_finding_with_everything_checked() {
    let scratch = Scratch::default();
    linux::write_initrd(&scratch, &[]);
    let options = format!("--fast --cores 2 --set checker=all {}", linux::boot_options("ls -lR /sys/bus | gzip | wc"));
    assert_eq!(scratch.record("run.db", linux::image(), &options).value::<String>(CODES), "");
}
