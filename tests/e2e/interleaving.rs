//! Several cores: their order, their exclusive monitors, and the edges of their recordings.

use pmusim_tests::{Database, Scratch, workload};

fn cycles(database: &Database, core: u8, causes: &str) -> i64 {
    database.value(&format!(
        "SELECT coalesce(sum(cycles), 0) FROM cycle_stack JOIN causes ON name = cause WHERE core = {core} AND {causes}"
    ))
}

#[test]
#[ignore = "needs the cross compiler"]
fn lines_that_move_cost_what_they_do_with_the_finest_quantum() {
    let scratch = Scratch::default();
    scratch.compile("timing/sharing.c", "");
    for way in ["false", "atomic", "hand-over", "ring", "rwlock"] {
        let run = |options: &str| scratch.record("a.db", "program", &format!("--cores 2 {options} -- {way}"));
        let [usual, finest] =
            ["", "--set quantum=1"].map(|options| run(options).value::<f64>("SELECT cycles FROM run"));
        assert!((usual / finest - 1.0).abs() < 0.05, "{way}: {usual} against {finest}");
    }
}

#[test]
#[ignore = "needs the cross compiler"]
fn brief_calls_last_no_longer_for_a_second_core() {
    let scratch = Scratch::default();
    scratch.compile("timing/sharing.c", "");
    for options in ["", "--fast", "--trace"] {
        let database = scratch.record("a.db", "program", &format!("--cores 2 --function brief {options} -- calls"));
        database.assert_consistent();
        let (calling, spinning) = (cycles(&database, 0, "awake"), cycles(&database, 1, "awake"));
        assert_eq!(
            database.value::<i64>("SELECT count FROM totals WHERE core = 0 AND event = 'INST_RETIRED'"),
            3 * 500
        );
        // The other core may be a quantum and a miss ahead at the last edge.
        assert!(calling.abs_diff(spinning) < 300, "{calling} against {spinning}");
        assert_eq!(database.value::<i64>("SELECT cycles FROM run"), calling.max(spinning));
        assert_eq!([0, 1].map(|core| cycles(&database, core, "cause = 'sleep'")), [0, 0]);
    }
}

/// In a whole run's trace, a core is awake in the cycles in which it counts CPU_CYCLES.
#[test]
fn no_cycle_that_a_core_ran_shows_as_sleep() {
    let (scratch, program) = (Scratch::default(), workload("system/cores.elf"));
    let whole = scratch.record("whole.db", &program, "--cores 4 --trace");
    for first in [30_000, 40_000, 50_000] {
        let part =
            scratch.record("part.db", &program, &format!("--cores 4 --from inst:{first} --until inst:{}", first + 9));
        part.assert_consistent();
        let (start, end): (i64, i64) =
            (part.value("SELECT start_cycle FROM run"), part.value("SELECT end_cycle FROM run"));
        for core in 0..4 {
            let awake: i64 = whole.value(&format!(
                "SELECT coalesce(sum(count), 0) FROM cycle_events WHERE core = {core} AND event = 'CPU_CYCLES' \
                 AND cycle >= {start} AND cycle < {end} AND span_start BETWEEN {start} - (SELECT max_span FROM run) AND {end}"
            ));
            assert!(
                cycles(&part, core, "cause IN ('sleep', 'off')") <= end - start - awake,
                "core {core} from {first}"
            );
        }
    }
}

/// Core 0 reserves the word at x10 and lets core 1 `interfere`. The exit status is that of its store-exclusive.
fn store_exclusive_after(interfere: &str) -> Option<i32> {
    let scratch = Scratch::default();
    scratch.assemble(&format!(
        "ldr x10, =0x40400000; ldr x11, =0x40401000
         ldxr x9, [x10]
         ldr x0, =0xc4000003; mov x1, #1; adr x2, second; hvc #0
      1: ldar x5, [x11]; cbz x5, 1b
         stxr w4, x9, [x10]
         quit x4
      second:
         ldr x10, =0x40400000; ldr x11, =0x40401000; mov x1, #1
         {interfere}
         stlr x1, [x11]
         b ."
    ));
    let [timed, untimed] =
        ["", "--fast"].map(|fast| scratch.run("a.db", "program", &format!("--caches-on --cores 2 {fast}")));
    assert_eq!(timed.status, untimed.status);
    timed.status
}

#[test]
#[ignore = "needs the cross compiler"]
fn any_store_by_another_core_to_the_reserved_line_fails_a_store_exclusive() {
    for store in ["str x1, [x10]; str xzr, [x10]", "strb wzr, [x10, #63]", "stur xzr, [x10, #-4]", "dc zva, x10"] {
        assert_eq!(store_exclusive_after(store), Some(1), "{store}");
    }
    for harmless in ["ldr x2, [x10]", "str x1, [x10, #64]", "stur x1, [x10, #-8]", "stxr w2, x1, [x10]"] {
        assert_eq!(store_exclusive_after(harmless), Some(0), "{harmless}");
    }
}

#[test]
#[ignore = "needs the cross compiler"]
fn a_store_of_the_same_value_ends_a_wfe() {
    let scratch = Scratch::default();
    scratch.assemble(
        "ldr x10, =0x40400000; ldxr x9, [x10]
         ldr x0, =0xc4000003; mov x1, #1; adr x2, second; hvc #0
         wfe
         quit #7
      second:
         mov x1, #1000
      1: subs x1, x1, #1; b.ne 1b
         ldr x10, =0x40400000; str xzr, [x10]
         b .",
    );
    scratch.run("a.db", "program", "--caches-on --cores 2").expect_status(7);
}

#[test]
#[ignore = "needs the cross compiler"]
fn a_stream_of_stores_does_not_starve_an_exclusive_pair() {
    let scratch = Scratch::default();
    scratch.assemble(
        "ldr x0, =0xc4000003; mov x1, #1; adr x2, second; hvc #0
         ldr x10, =0x40400000; mov x20, #1000
      1: ldxr x1, [x10]; b 2f
      2: stxr w2, x1, [x10]; cbnz w2, 1b
         subs x20, x20, #1; b.ne 1b
         quit #7
      second: ldr x10, =0x40400000
      3: str xzr, [x10, #8]; b 3b",
    );
    scratch.run("a.db", "program", "--caches-on --cores 2 --max-cycles 3M").expect_status(7);
}

#[test]
#[ignore = "needs the cross compiler"]
fn another_threads_long_system_call_passes_no_edge() {
    let scratch = Scratch::default();
    scratch.compile("timing/sharing.c", "");
    for stretch in ["--function count_down", "--from count_down --until brief"] {
        let database = scratch.record("a.db", "program", &format!("--cores 2 {stretch} -- long-call"));
        database.assert_consistent();
        let (all, counting) = (database.value::<i64>("SELECT cycles FROM run"), cycles(&database, 0, "awake"));
        assert!(all - counting < 300 && all - cycles(&database, 1, "cause = 'kernel'") < 300, "{stretch}: {all}");
    }
    scratch.run("a.db", "program", "--cores 2 --max-cycles 2M -- long-call").expect_status(124);
    assert!(scratch.open("a.db").value::<i64>("SELECT cycles FROM run") < 2_000_300);
}
