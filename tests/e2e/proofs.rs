//! A run ends by itself only on proof that the guest can do nothing new, and then fails if the guest has.

use pmusim_tests::{Outcome, Scratch};

/// Runs `main` with `handler` for its synchronous exceptions, and a stack.
fn run(main: &str, handler: &str, options: &str) -> Outcome {
    let scratch = Scratch::default();
    scratch.assemble(&format!(
        "adr x0, vectors; msr vbar_el1, x0; ldr x0, =0x40400000; mov sp, x0
         {main}
         .ltorg; .p2align 11
         vectors: .skip 0x200
         {handler}"
    ));
    scratch.run("a.db", "program", &format!("--caches-on --max-instructions 5M {options}"))
}

const SKIP_BY_JUMP: &str = "mrs x0, elr_el1; add x0, x0, #4; br x0";
const START_SECOND: &str = "ldr x0, =0xc4000003; mov x1, #1; adr x2, second; hvc #0";

#[test]
#[ignore = "needs the cross compiler"]
fn guests_that_only_look_stuck_run_to_their_ends() {
    let many_faults = "mov x20, #3000\n 1: brk #1\n subs x20, x20, #1; b.ne 1b; quit #7";
    run(many_faults, SKIP_BY_JUMP, "").expect_status(7);
    run("adr x30, 1f\n 1: blr x30\n quit #7", "", "").expect_status(7);
    // The count is in memory alone.
    let counting = "ldr x1, [sp]; add x1, x1, #1; str x1, [sp]; cmp x1, #3000; b.eq 1f; mov x1, #0; cmp x1, #0; brk #1
                    1: quit #7";
    run("brk #1", counting, "").expect_status(7);
    // It looks for memory, from an address that cannot be translated.
    run(
        "ldr x1, =0x40000000 + (3000 << 48)\n probe: ldr x2, [x1]; quit #7",
        "mov x2, #1 << 48; sub x1, x1, x2; b probe",
        "",
    )
    .expect_status(7);
    let patching = format!(
        "{START_SECOND}\n mov x1, #1000\n 1: subs x1, x1, #1; b.ne 1b
         adr x1, second; ldr w2, =0xd503201f; str w2, [x1]; dc cvau, x1; dsb ish; ic ivau, x1; b .
         second: b .\n quit #7"
    );
    run(&patching, "", "--cores 2").expect_status(7);
    let beside_a_storm =
        format!("{START_SECOND}\n brk #1\n second: mov x1, #30000\n 1: subs x1, x1, #1; b.ne 1b; quit #7");
    run(&beside_a_storm, "brk #2", "--cores 2").expect_status(7);
}

#[test]
#[ignore = "needs the cross compiler"]
fn a_handler_that_must_fault_for_ever_fails() {
    for handler in [
        "brk #2",
        "add x1, x1, #1; stp x0, x1, [sp, #-16]!; brk #2",
        "stp x1, x2, [sp]; cbz x3, 1f\n 1: bl 2f; brk #2\n 2: ret",
        "mov x1, #-1; ldr x1, [x1]",
    ] {
        run("brk #1", handler, "").expect_status(123).expect_stderr(&["in _start+", "again and again"]);
    }
    run("mov x0, #0; mov sp, x0; brk #1", "sub sp, sp, #256; stp x0, x1, [sp]", "").expect_status(123);
}

#[test]
#[ignore = "needs the cross compiler"]
fn parking_fails_only_inside_a_faults_handler() {
    let after_a_call = "mrs x1, esr_el1; lsr x1, x1, #26; cmp x1, #0x15; b.eq 1f; svc #0; b .\n 1: eret";
    for handler in
        ["b .", "1: wfi; b 1b", "bl 1f; b .\n 1: str x30, [sp, #-16]!; b 2f\n 2: ldr x30, [sp], #16; ret", after_a_call]
    {
        run("brk #1", handler, "").expect_status(123).expect_stderr(&["whose handler never finished"]);
    }
    let with_own_stack = "ldr x0, =0x40400010; mov sp, x0; bl 1f; b .
                          1: sub sp, sp, #64; b 2f\n 2: add sp, sp, #64; ret";
    for handler in [with_own_stack, "ldr x0, =0x84000002; hvc #0"] {
        run("brk #1", handler, "").expect_status(123).expect_stderr(&["whose handler never finished"]);
    }
    let on_second_core = format!("{START_SECOND}\n b .\n second: adr x0, vectors; msr vbar_el1, x0; brk #1");
    run(&on_second_core, "b .", "--cores 2").expect_status(123);
    for handler in [SKIP_BY_JUMP, "mrs x0, elr_el1; add x0, x0, #4; msr elr_el1, x0; eret"] {
        run("brk #1; nop; nop; b .", handler, "").expect_status(0).expect_stderr(&["halted"]);
    }
}

#[test]
#[ignore = "needs the cross compiler"]
fn a_handler_that_jumps_to_where_the_code_recovers_has_finished() {
    let by_memory = "ldr x1, [sp]; br x1";
    let function =
        |name: &str, body: &str| format!(".type {name}, %function\n {name}: {body}\n .size {name}, . - {name}");
    for (main, handler) in [
        ("adr x20, recover; brk #1; quit #1\n recover: b .", "br x20"),
        ("adr x22, recover; str x22, [sp]; brk #1; quit #1\n recover: wfi; b recover", by_memory),
        ("adr x20, recover; brk #1; quit #1\n recover: b .", "mov x30, x20; ret"),
        ("brk #1; quit #1\n 1: b .", "adr x0, 1b; br x0"),
        ("bl probe; b .\n probe: brk #1; quit #1", "ret"),
        (
            &format!(
                "b caller\n {}\n probe: mov x2, #0; brk #1",
                function("caller", "adr x2, 1f; str x2, [sp]; bl probe; quit #1\n 1: b .")
            ),
            by_memory,
        ),
    ] {
        run(main, handler, "").expect_status(0).expect_stderr(&["halted"]);
    }
    for (main, handler) in [
        ("brk #1", "ldr x0, =hang; br x0\n hang: b ."),
        ("adr x2, label; str x2, [sp]; brk #1; quit #1\n label: b .", by_memory),
        ("brk #1", &format!("adr x0, stubs + 4; br x0\n {}", function("stubs", "b .\n b ."))),
        ("brk #1", &format!("{}\n helper: br x30", function("handler", "bl helper; b ."))),
        ("brk #1", "adr x0, stubs + 4; br x0\n stubs: b .\n b ."),
        (&format!("adr x2, registered; str x2, [sp]; brk #1; quit #1\n {}", function("registered", "b .")), by_memory),
        ("brk #1", &function("switch", "adr x0, 1f; br x0; nop\n 1: b .")),
    ] {
        run(main, handler, "").expect_status(123).expect_stderr(&["whose handler never finished"]);
    }
}
