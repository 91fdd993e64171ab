//! What a block does to its own page tables, its caches or its code is no different from what its instructions would do
//! one by one.

use pmusim_tests::{Database, Scratch};

fn record_in_every_way(scratch: &Scratch) -> Database {
    let [untraced, traced] = ["", "--trace"].map(|trace| {
        let (outcome, database) = scratch.run_in_every_way(&format!("program --caches-on {trace}"));
        outcome.expect_status(0);
        database
    });
    traced.assert_same_counts(&untraced);
    traced
}

#[test]
#[ignore = "needs the cross compiler"]
fn a_walk_reads_the_tables_as_they_were_at_its_access() {
    // The second load takes the first one's place in any direct-mapped cache of translations.
    for between in ["", "ldr x8, =0x41000000; ldr x8, [x8]"] {
        let scratch = Scratch::default();
        scratch.assemble(&format!(
            "mrs x0, ttbr0_el1; and x0, x0, #0xfffffffff000; ldr x0, [x0]; and x0, x0, #0xfffffffff000
             ldr x1, =0x40600000; ldr x2, =0x40601003; ldr x3, =0x40602707
             stur x3, [x2, #-3]; str x2, [x1]; orr x4, x1, #3; str x4, [x0, #16]
             dc civac, x1; dc civac, x2; dsb sy; tlbi vmalle1; dsb sy; isb
             mov x6, #0x80000000; b using; .p2align 8
             using: ldr x7, [x6]
             unmapping: {between}
             str xzr, [x0, #16]; dsb sy; tlbi vmalle1; dsb sy; isb
             quit #0"
        ));
        let cleaned = "SELECT count(*) FROM bus_transactions WHERE kind = 'table_walk' AND address >> 16 = 0x4060";
        assert_eq!(record_in_every_way(&scratch).value::<i64>(cleaned), 2, "{between}");
    }
}

#[test]
#[ignore = "needs the cross compiler"]
fn write_backs_fall_on_the_operation_by_set_and_way() {
    let scratch = Scratch::default();
    scratch.assemble(
        "ldr x0, =0x40400000; mov x1, #100
         1: str x1, [x0]; add x0, x0, #320; subs x1, x1, #1; b.ne 1b
         dsb sy; mov x2, #0
         2: mov x3, #0
         3: orr x4, x2, x3, lsl #30
         cleaning: dc cisw, x4
         going_on: add x3, x3, #1; cmp x3, #4; b.ne 3b
         add x2, x2, #64; cmp x2, #8192; b.ne 2b
         quit #0",
    );
    let database = record_in_every_way(&scratch);
    assert_eq!(["cleaning", "going_on"].map(|label| database.in_function(label, "L1D_CACHE_WB")), [100, 0]);
}

#[test]
#[ignore = "needs the cross compiler"]
fn a_limit_of_cycles_is_met_within_one_instruction_however_slow_memory_is() {
    let scratch = Scratch::default();
    scratch.assemble("ldr x0, =0x40400000; b 1f; .p2align 8\n 1: .rept 63\n ldr x1, [x0]\n .endr\n b 1b");
    scratch.run("a.db", "program", "--set dram.latency=10us --set clock=1GHz --max-cycles 300k").expect_status(124);
    // One trip for its fetch and one for its load.
    let beyond = scratch.open("a.db").value::<i64>("SELECT cycles FROM run") - 300_000;
    assert!((0..2 * 10_100).contains(&beyond), "{beyond}");
}

#[test]
#[ignore = "needs the cross compiler"]
fn code_that_is_rewritten_again_and_again_runs_as_written() {
    let scratch = Scratch::default();
    scratch.assemble(
        "adr x0, patched; ldr w1, =0x91000042; mov x2, #0; mov x3, #0
         1: and x4, x3, #1; orr w4, w1, w4, lsl #10; str w4, [x0]
         patched: nop
         add x3, x3, #1; cmp x3, #2, lsl #12; b.ne 1b
         sub x2, x2, #4096; quit x2",
    );
    scratch.run_in_every_way("program --caches-on").0.expect_status(0);
}

#[test]
#[ignore = "needs the cross compiler"]
fn code_that_changed_is_listed_as_it_first_ran_on_any_core() {
    let scratch = Scratch::default();
    scratch.assemble(
        "ldr x0, =0xc4000003; mov x1, #1; adr x2, second; hvc #0
         ldr x4, =0x40400000
         1: ldr x5, [x4]; cbz x5, 1b
         adr x0, patched; ldr w1, =0xd2800042; str w1, [x0]; bl patched
         sub x2, x2, #2; quit x2
         second: bl patched; ldr x4, =0x40400000; str x4, [x4]
         2: wfi; b 2b
         patched: mov x2, #1; ret",
    );
    let (outcome, database) = scratch.run_in_every_way("program --cores 2");
    outcome.expect_status(0);
    let listed = "SELECT word FROM instructions WHERE function = 'patched' ORDER BY pc";
    assert_eq!(database.value::<u32>(listed), 0xd2800022, "mov x2, #1");
}

#[test]
#[ignore = "needs the cross compiler"]
fn a_stack_pointer_that_loses_its_alignment_faults_at_its_next_use() {
    for misalign in ["sub sp, sp, #8", "ldr x0, [sp, #-8]!", "str x0, [sp], #8", "mov x1, #8; ld1 {v0.8b}, [sp], x1"] {
        let scratch = Scratch::default();
        scratch.assemble(&format!(
            "adr x0, vectors; msr vbar_el1, x0; mrs x0, sctlr_el1; orr x0, x0, #8; msr sctlr_el1, x0
             mov x0, #0x300000; msr cpacr_el1, x0; isb
             ldr x5, =0x40400000; mov x6, #0; mov x7, #100
             1: mov sp, x5; ldr x0, [sp]; {misalign}; ldr x0, [sp]; subs x7, x7, #1; b.ne 1b
             sub x6, x6, #100; quit x6
             .p2align 11; vectors: .skip 0x200
             add x6, x6, #1; mrs x0, elr_el1; add x0, x0, #4; msr elr_el1, x0; eret"
        ));
        scratch.run_in_every_way("program --caches-on").0.expect_status(0);
    }
}
