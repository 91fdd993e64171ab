//! What must always hold. That a guest's counters equal the database's is in `pmu.rs`.

use pmusim_tests::{Database, Scratch, repository, workload};

/// Programs that between them miss, stream, mispredict, take interrupts, sleep and share lines.
const RUNS: [(&str, &str); 5] = [
    ("system/cores.elf", "--cores 4"),
    ("bench/streaming.elf", "--max-instructions 40k"),
    ("bench/branchy.elf", "--max-instructions 60k"),
    ("bench/uncached.elf", "--max-cycles 300k"),
    ("doctor/caches-off.elf", "--max-instructions 5k"),
];

fn record(scratch: &Scratch, name: &str, (program, base): (&str, &str), options: &str) -> Database {
    let outcome = scratch.run(name, workload(program), &format!("{options} {base}"));
    assert!(matches!(outcome.status, Some(0 | 124)), "{outcome:?}");
    scratch.open(name)
}

#[test]
fn the_hosts_circumstances_change_no_count() {
    let (here, there) = (Scratch::default(), Scratch::default());
    let first = record(&here, "a.db", RUNS[0], "");
    std::fs::copy(workload(RUNS[0].0), there.path("cores.elf")).unwrap();
    let mut command = there.command("run cores.elf --cores 4");
    assert!(
        command.env_clear().env("TZ", "Asia/Tokyo").env("PADDING", "x".repeat(5000)).output().unwrap().status.success()
    );
    first.assert_same_counts(&there.open("cores.db"));
}

#[test]
fn four_cores_share_a_lock_correctly() {
    let outcome = Scratch::default().run("a.db", workload("system/cores.elf"), "--cores 4").expect_status(0);
    assert!(outcome.stdout.starts_with(&format!("total: {}\n", 400 * (1 + 2 + 3 + 4))), "{}", outcome.stdout);
}

#[test]
fn every_view_adds_up_and_tracing_changes_nothing() {
    for run in RUNS {
        let scratch = Scratch::default();
        let (plain, traced) = (record(&scratch, "plain.db", run, ""), record(&scratch, "traced.db", run, "--trace"));
        plain.assert_consistent();
        traced.assert_consistent();
        plain.assert_same_counts(&traced);
    }
}

#[test]
fn blocks_the_models_fast_paths_and_compiled_code_change_no_view() {
    let threaded = ("linux/threads.elf", "--cores 4 --max-instructions 100k");
    for (program, options) in RUNS.into_iter().chain([threaded]) {
        let scratch = Scratch::default();
        std::fs::copy(workload(program), scratch.path("program")).unwrap();
        let reference = scratch.run_in_every_way(&format!("program {options}")).1.views();
        for way in ["--debug-single-step", "--debug-plain-model"] {
            scratch.run("half.db", "program", &format!("{way} {options}"));
            scratch.open("half.db").views().assert_same(&reference, &format!("{program} {way}"));
        }
        scratch.run_in_every_way(&format!("program {options} --trace --from inst:3k --until inst:3500"));
    }
}

#[test]
fn choosing_events_changes_none_of_them() {
    let scratch = Scratch::default();
    let all = record(&scratch, "all.db", RUNS[0], "");
    let chosen = record(&scratch, "chosen.db", RUNS[0], "--trace -e cycles,r03,0x10,ext_snoop");
    let names = "('CPU_CYCLES', 'L1D_CACHE_REFILL', 'BR_MIS_PRED', 'EXT_SNOOP')";
    assert_eq!(
        chosen.rows("SELECT * FROM totals ORDER BY core, event"),
        all.rows(&format!("SELECT * FROM totals WHERE event IN {names} ORDER BY core, event"))
    );
    chosen.assert_consistent();
}

#[test]
fn adjoining_stretches_add_up_to_the_whole_run() {
    let scratch = Scratch::default();
    let whole = record(&scratch, "whole.db", RUNS[0], "");
    for cut in ["inst:50001", "cycle:300001", "secondary"] {
        let before = record(&scratch, "before.db", RUNS[0], &format!("--until {cut}"));
        let after = record(&scratch, "after.db", RUNS[0], &format!("--from {cut}"));
        before.assert_consistent();
        after.assert_consistent();
        whole.assert_sum_of(&[&before, &after]);
    }
    record(&scratch, "calls.db", RUNS[0], "--trace --function tick").assert_consistent();
}

#[test]
fn timing_does_not_depend_on_names() {
    let scratch = Scratch::default();
    let mut bytes = std::fs::read(workload("bench/calls.elf")).unwrap();
    for start in 0..bytes.len() {
        if bytes[start..].starts_with(b"fibonacci") {
            bytes[start..][..9].copy_from_slice(b"something");
        }
    }
    scratch.write("renamed.elf", bytes);
    let stretch = "--from fibonacci --warm-up 100k --max-instructions 300k";
    scratch.run("a.db", workload("bench/calls.elf"), stretch).expect_status(124);
    scratch.pmusim(&format!("run renamed.elf {}", stretch.replace("fibonacci", "something"))).expect_status(124);
    assert!(scratch.open("renamed.db").in_function("something", "CPU_CYCLES") > 0);
    scratch.open("a.db").assert_same_counts(&scratch.open("renamed.db"));

    // The model cannot ask: it depends on nothing that reads a program or its symbols.
    let manifest = std::fs::read_to_string(repository().join("pmu-model/Cargo.toml")).unwrap();
    assert!(["object", "addr2line", "pmusim-db"].iter().all(|reader| !manifest.contains(reader)));
}
