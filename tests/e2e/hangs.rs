//! A program that waits in vain fails and is told why. One that has only ended keeps its status.

use pmusim_tests::{Outcome, Scratch};

fn run(source: &str, options: &str) -> Outcome {
    let scratch = Scratch::default();
    scratch.assemble(&format!(
        "ldr x0, =0x40400000; mov sp, x0; adr x8, flag\n {source}\n .ltorg; .p2align 6\n flag: .quad 0"
    ));
    scratch.run("a.db", "program", &format!("--caches-on --max-instructions 200k {options}"))
}

const START_SECOND: &str = "ldr x0, =0xc4000003; mov x1, #1; adr x2, 8f; hvc #0; b 7f\n 8: adr x8, flag; b second\n 7:";
const DELAY: &str = "mov x1, #2000\n 9: subs x1, x1, #1; b.ne 9b";
const AWAIT_FLAG: &str = "1: wfe; ldr x0, [x8]; cbz x0, 1b";
/// With the distributor at X9 and the interface at X10.
const OPEN_GIC: &str = "mov x9, #0x8000000; add x10, x9, #0x10000; mov w0, #1; str w0, [x9]; str w0, [x10]
    mov w0, #0xff; str w0, [x10, #4]";
const ENABLE_TIMER: &str = "mov w0, #1 << 27; str w0, [x9, #0x100]";
const SET_TIMER: &str = "mov x0, #1000; msr cntv_tval_el0, x0; mov x0, #1; msr cntv_ctl_el0, x0";

#[test]
#[ignore = "needs the cross compiler"]
fn a_wait_for_an_event_that_nobody_will_send_is_a_hang() {
    let lost_wakeup = format!("sev; {START_SECOND}\n {AWAIT_FLAG}; quit #1\n second: wfe; str x8, [x8]; sev; b .");
    let cores = ["hangs", "core 0 is waiting for an event and for a change at 0x402", "core 1 is waiting", "in second"];
    run(&lost_wakeup, "--cores 2").expect_status(123).expect_stderr(&cores);
    let no_event = format!("{START_SECOND}\n {AWAIT_FLAG}; quit #1\n second: {DELAY}; str x8, [x8]; b .");
    run(&no_event, "--cores 2").expect_status(123).expect_stderr(&["core 0 sleeps in WFE", "no SEV", "endless loop"]);
    let own_lock = "str x8, [x8]; sevl\n 1: wfe; ldaxr x0, [x8]; cbnz x0, 1b; quit #1";
    run(own_lock, "").expect_status(123).expect_stderr(&["hangs"]);
}

#[test]
#[ignore = "needs the cross compiler"]
fn a_missing_event_is_found_at_a_limit_too() {
    let spins =
        format!("{START_SECOND}; {DELAY}; str x8, [x8]\n 2: ldr x0, [x8, #8]; b 2b\n second: {AWAIT_FLAG}; quit #1");
    run(&spins, "--cores 2").expect_status(124).expect_stderr(&["missing-sev"]);
}

#[test]
#[ignore = "needs the cross compiler"]
fn a_loop_that_does_more_than_wait_lacks_an_event_only_if_its_flag_is_set() {
    let counts = "ldr x1, [x8, #8]; add x1, x1, #1; str x1, [x8, #8]";
    let prints = "mov x1, #0x9000000; ldr w2, [x1, #0x18]; str wzr, [x1, #0x38]";
    for body in [counts, prints, "bl leaf"] {
        let worker = format!(
            "second: ldr x0, =0x40300000; mov sp, x0
             1: ldr x0, [x8]; cbnz x0, 2f; {body}; wfe; b 1b\n 2: bl leaf; str xzr, [x8]; b 1b
             leaf: str x30, [sp, #-16]!; bl 3f; ldr x30, [sp], #16\n 3: ret"
        );
        for (store, is_missing) in [("", false), ("str x8, [x8]", true)] {
            let outcome = run(&format!("{START_SECOND}; {DELAY}; {store}; quit #0\n {worker}"), "--cores 2");
            assert_eq!(outcome.expect_status(0).stderr.contains("missing-sev"), is_missing, "{body}; {store}");
        }
    }
}

#[test]
#[ignore = "needs the cross compiler"]
fn a_wait_for_an_interrupt_that_the_controller_holds_is_a_hang() {
    for (mistake, words) in [
        ("mov w0, #1 << 27; str w0, [x9, #0x180]", "disabled at the interrupt controller, since PC"),
        ("str wzr, [x9]", "GICD_CTLR"),
        ("str wzr, [x10]", "interface of core 0"),
        ("str wzr, [x10, #4]", "priority mask"),
        (&format!("{SET_TIMER}; wfi; ldr w0, [x10, #0xc]"), "acknowledged and never ended"),
    ] {
        let source = format!("{OPEN_GIC}; {ENABLE_TIMER}; {mistake}; {SET_TIMER}; wfi; quit #1");
        run(&source, "").expect_status(123).expect_stderr(&["hangs", "INTID 27", words]);
    }
    run(&format!("{OPEN_GIC}; {ENABLE_TIMER}; {SET_TIMER}; wfi; quit #1"), "").expect_status(1);
}

#[test]
#[ignore = "needs the cross compiler"]
fn firmware_that_has_ended_keeps_its_status() {
    let idle_second = format!("{START_SECOND}; b 3f\n second: {AWAIT_FLAG}; quit #1\n 3:");
    for before in ["", SET_TIMER, &idle_second] {
        for end in [
            "b .",
            "wfi; b .",
            "wfi; udf #0",
            "1: dsb sy; wfe; nop; b 1b",
            "1: bl 2f; b 1b\n 2: wfi; ret",
            "1: bl 2f; b 1b\n 2: stp x29, x30, [sp, #-16]!; wfe; ldp x29, x30, [sp], #16; ret",
            "1: wfe; ldr x0, [x8, #8]; add x0, x0, #1; str x0, [x8, #8]; b 1b",
        ] {
            let outcome = run(&format!("{before}\n {end}"), "--cores 2").expect_status(0).expect_stderr(&["halted"]);
            assert!(!outcome.stderr.contains("warning"), "{before}; {end}: {}", outcome.stderr);
        }
    }
    // The idle loop of a kernel with no task left, and no tick.
    for wait in ["wfi", "wfe"] {
        run(&format!("msr daifclr, #2\n 1: {wait}; ldr x0, [x8]; cbz x0, 1b; quit #1"), "").expect_status(0);
    }
}

#[test]
#[ignore = "needs the cross compiler"]
fn a_storm_is_blamed_on_its_first_exception_however_it_ends() {
    let storm = |stack: &str| {
        format!(
            "adr x0, vectors; msr vbar_el1, x0; {stack}; mov sp, x0\n first: brk #7
             .ltorg; .p2align 11\n vectors: .skip 0x200; b handler; .p2align 11
             handler: stp xzr, xzr, [sp, #-16]!; cbz x5, 1f\n 1: brk #2"
        )
    };
    let over_its_vectors = run(&storm("adr x0, handler"), "").expect_status(123);
    over_its_vectors.expect_stderr(&["pmusim: BRK #0x7", "in first", "after 96 more faults", "holds no instruction"]);
    let endless = run(&storm("mov x0, #0x50000000"), "").expect_status(124);
    endless.expect_stderr(&["storm of", "began with BRK #0x7", "in first"]);
}
