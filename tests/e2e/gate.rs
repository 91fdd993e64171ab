//! What `diff --fail-above` will and will not compare.

use pmusim_tests::{Outcome, Scratch, repository, workload};

const STRETCHES: &str = "system/stretches.elf";
const ENDINGS: &str = "system/endings.elf";

/// With a limit that no growth here exceeds.
fn gate(scratch: &Scratch, options: &str) -> Outcome {
    scratch.pmusim(&format!("diff a.db b.db --fail-above CPU_CYCLES=1G {options}"))
}

fn compare(program: &str, before: &str, after: &str) -> Outcome {
    let scratch = Scratch::default();
    scratch.run("a.db", workload(program), before);
    scratch.run("b.db", workload(program), after);
    gate(&scratch, "")
}

#[test]
fn runs_that_did_not_measure_the_same_are_refused() {
    for (program, before, after, cause) in [
        (STRETCHES, "", "--fast", "b.db recorded nothing"),
        (STRETCHES, "--fast", "--fast", "a.db recorded nothing"),
        (STRETCHES, "", "--function spin", "the calls of spin"),
        (STRETCHES, "--from main", "--from=spin", "from spin"),
        (STRETCHES, "--until spin", "", "until spin"),
        (STRETCHES, "--from main", "--from main --warm-up 100", "warm-up of 100"),
        (STRETCHES, "--max-cycles 5k", "--max-cycles 5k", "stopped at a limit"),
        (STRETCHES, "--until spin --max-instructions 9", "--until spin --max-instructions 9", "stopped at a limit"),
        (STRETCHES, "--until cycle:5k", "--until cycle:5k --set dram.latency=1us", "not the same place"),
        (STRETCHES, "--until inst:1k", "--until inst:1k -- more", "not the same place"),
        (ENDINGS, "-- abort", "-- abort", "stopped at a fault"),
    ] {
        compare(program, before, after).expect_status(2).expect_stderr(&["cannot compare", cause]);
    }
}

#[test]
fn the_same_stretch_is_compared_however_it_is_spelled_or_what_follows_it() {
    compare(STRETCHES, "--until inst:1k", "--until=inst:1000 --set l2.latency=30").expect_status(0);
    compare(STRETCHES, "--function spin", "--trace --fast --function spin").expect_status(0);
    compare(ENDINGS, "--until main --max-cycles 1M -- forever", "--until main --max-cycles 2M -- forever")
        .expect_status(0);
}

#[test]
fn a_restored_run_starts_where_its_checkpoint_was_saved() {
    let scratch = Scratch::default();
    for moment in ["main", "spin"] {
        scratch.record("saving.db", workload(STRETCHES), &format!("--until {moment} --save {moment}"));
    }
    scratch.pmusim("run --restore main -o a.db").expect_status(0);
    scratch.pmusim("run --restore spin -o b.db").expect_status(0);
    gate(&scratch, "").expect_status(2).expect_stderr(&["from main", "from spin"]);
    scratch.record("b.db", workload(STRETCHES), "--from main");
    gate(&scratch, "").expect_status(0);
    gate(&scratch, "--el 2").expect_status(2).expect_stderr(&["nothing ran"]);
}

/// The stored run had `--from main`.
#[test]
fn a_database_of_format_1_is_judged_too() {
    let scratch = Scratch::default();
    std::fs::copy(repository().join("tests/formats/1/stretches.db"), scratch.path("a.db")).unwrap();
    scratch.record("b.db", workload(STRETCHES), "--from main");
    gate(&scratch, "").expect_status(0);
    scratch.record("b.db", workload(STRETCHES), "--from spin");
    gate(&scratch, "").expect_status(2).expect_stderr(&["from main", "from spin"]);
}

#[test]
fn the_settings_that_differ_are_named() {
    let text = compare(STRETCHES, "--set l2.size=256KiB", "--set l2.size=1MiB --set seed=9").expect_status(0).stdout;
    let section = text.split("Settings that differ\n").nth(1).unwrap().split("\n\n").next().unwrap();
    let words = Vec::from_iter(section.split_whitespace());
    assert_eq!(words, ["before", "after", "seed", "0", "9", "l2.size", "256KiB", "1MiB"]);
}
