//! `pmusim sweep` and `pmusim merge`.

use pmusim_tests::{Database, Scratch, workload};
use std::time::Duration;

const SWEEP: &str = "\
programs:
  - {path: my programs/calls.elf, name: calls, until: 'inst:50k', max-instructions: 50k}
  - {path: my programs/streaming.elf, args: [1], until: 'inst:30k', max-instructions: 30k}
board: virt
vary:
  l1d.size: [16KiB, 32KiB]
  dram.latency: [100ns, 300ns]
";

fn with_programs() -> Scratch {
    let scratch = Scratch::default();
    std::fs::create_dir_all(scratch.path("study/my programs")).unwrap();
    for name in ["bench/calls.elf", "bench/streaming.elf", "system/endings.elf", "system/cores.elf"] {
        std::fs::copy(workload(name), scratch.path("study/my programs").join(workload(name).file_name().unwrap()))
            .unwrap();
    }
    scratch.write("study/sweep.yaml", SWEEP);
    scratch
}

#[track_caller]
fn assert_same_results(first: &Database, second: &Database) {
    for table in ["sweep_points", "sweep_settings", "sweep_totals", "sweep_cycle_stack", "sweep_metrics"] {
        let rows = first.rows(&format!("SELECT * FROM {table}"));
        assert!(!rows.is_empty() && rows == second.rows(&format!("SELECT * FROM {table}")), "{table} differs");
    }
}

#[track_caller]
fn assert_point_is(sweep: &Database, point: u32, run: &Database) {
    assert_eq!(
        sweep.rows(&format!("SELECT event, count FROM sweep_totals WHERE point = {point} ORDER BY 1")),
        run.rows("SELECT event, sum(count) FROM totals GROUP BY 1 ORDER BY 1")
    );
}

#[test]
fn each_point_is_the_single_run_whatever_the_jobs_and_shards() {
    let scratch = with_programs();
    scratch.pmusim("sweep study/sweep.yaml -j 1").expect_status(0);
    let sweep = scratch.open("sweep.db");
    assert_eq!(sweep.value::<i64>("SELECT count(*) FROM sweep_points WHERE status = 'limit'"), 8);
    assert_eq!(sweep.value::<String>("SELECT group_concat(value) FROM sweep_settings WHERE point = 6"), "16KiB,300ns");
    let options = "--set l1d.size=16KiB --set dram.latency=300ns --max-instructions 30k -- 1";
    scratch.run("single.db", "study/my programs/streaming.elf", options).expect_status(124);
    assert_point_is(&sweep, 6, &scratch.open("single.db"));

    scratch.pmusim("sweep study/sweep.yaml -j 3 -o parallel.db").expect_status(0);
    assert_same_results(&sweep, &scratch.open("parallel.db"));
    for shard in 1..=3 {
        scratch.pmusim(&format!("sweep study/sweep.yaml --shard {shard}/3")).expect_status(0);
    }
    scratch.pmusim("merge sweep-3-of-3.db sweep-1-of-3.db sweep-2-of-3.db -o merged.db").expect_status(0);
    assert_same_results(&sweep, &scratch.open("merged.db"));

    let report = scratch.pmusim("report merged.db").expect_status(0).stdout;
    assert_eq!(report.matches("dram.latency matters most").count(), 2, "{report}");

    let merge = |shards: &str| scratch.pmusim(&format!("merge {shards} -o bad.db")).expect_status(2);
    merge("sweep-2-of-3.db").expect_stderr(&["missing shards: 1/3, 3/3"]);
    merge("sweep-1-of-3.db sweep-1-of-3.db").expect_stderr(&["both shard 1/3"]);
    merge("sweep-1-of-3.db single.db").expect_stderr(&["single.db", "single run"]);
    scratch.write("study/sweep.yaml", SWEEP.replace("300ns", "301ns"));
    scratch.pmusim("sweep study/sweep.yaml --shard 3/3").expect_status(0);
    merge("sweep-1-of-3.db sweep-2-of-3.db sweep-3-of-3.db").expect_stderr(&["sweep-3-of-3.db is from another sweep"]);
    assert!(!scratch.path("bad.db").exists());
}

#[test]
fn a_file_as_people_save_it_gives_the_same_counts() {
    let scratch = with_programs();
    let typed =
        SWEEP.replace("16KiB", "16k").replace("32KiB", "32 KB").replace("l1d.size", "L1D.Size").replace("virt", "Virt");
    scratch.write(
        "study/typed.yaml",
        format!("\u{feff}{}", typed.replace("programs:", "Programs:").replace('\n', "\r\n")),
    );
    scratch.pmusim("sweep study/sweep.yaml --shard 1/2 -o clean.db").expect_status(0);
    scratch.pmusim("sweep study/typed.yaml --shard 1/2 -o typed.db").expect_status(0);
    let totals = |name| scratch.open(name).rows("SELECT * FROM sweep_totals");
    assert_eq!(totals("typed.db"), totals("clean.db"));
}

#[test]
fn every_point_is_checked_before_any_runs() {
    let scratch = with_programs();
    let many = format!("[{}]", (0..400).map(|number| number.to_string()).collect::<Vec<_>>().join(", "));
    for (from, to, message) in [
        ("32KiB", "33KiB", &["l1d.size", "32KiB"][..]),
        ("l1d.size", "l1d.sise", &["l1d.sise", "size"]),
        ("vary:", "varry:", &["`varry`", "`vary`"]),
        ("until:", "untill:", &["`untill`", "`until`"]),
        ("streaming.elf", "missing.elf", &["missing.elf"]),
        ("'inst:30k'", "mian", &["mian", "main"]),
        ("vary:", "vary:\n  board: [virt, rpi3]", &["calls.elf", "RAM"]),
        ("instructions: 50k", "instructions: lots", &["max-instructions", "lots"]),
        ("[100ns, 300ns]", &format!("100ns\n  seed: {many}\n  quantum: {many}"), &["100000 points"]),
    ] {
        scratch.write("study/bad.yaml", SWEEP.replace(from, to));
        scratch.pmusim("sweep study/bad.yaml").expect_status(2).expect_stderr(&["bad.yaml"]).expect_stderr(message);
        assert!(!scratch.path("bad.db.points").exists() && !scratch.path("bad.db").exists());
    }
}

#[test]
fn a_failing_point_is_recorded_and_the_rest_go_on() {
    let scratch = with_programs();
    let programs =
        "programs: [{path: my programs/endings.elf, args: abort}, {path: my programs/endings.elf, from: 'inst:1G'},
        {path: my programs/endings.elf, args: power-off}]";
    scratch.write("study/failing.yaml", programs);
    scratch.pmusim("sweep study/failing.yaml -j 1").expect_status(1).expect_stderr(&[
        "point 1 failed",
        "data abort",
        "2 failed",
    ]);
    assert_eq!(
        scratch.open("failing.db").value::<String>("SELECT group_concat(status) FROM sweep_points"),
        "fault,error,exited"
    );
    assert!(scratch.pmusim("report failing.db").expect_status(0).stdout.contains("data abort"));
}

#[test]
fn points_start_from_one_checkpoint() {
    let scratch = with_programs();
    scratch
        .run("first.db", "study/my programs/cores.elf", "--cores 4 --fast --until inst:30k --save study/saved")
        .expect_status(0);
    scratch.write("study/resumed.yaml", "programs: [{restore: saved}]\nvary: {l2.size: [128KiB, 1MiB]}");
    scratch.pmusim("sweep study/resumed.yaml").expect_status(0);
    scratch.pmusim("run --restore study/saved --set l2.size=1MiB -o single.db").expect_status(0);
    assert_point_is(&scratch.open("resumed.db"), 2, &scratch.open("single.db"));
    assert!(
        std::fs::read_to_string(scratch.path("resumed.db.points/000002/stdout")).unwrap().starts_with("total: 4000")
    );
}

#[test]
fn a_killed_sweep_resumes() {
    let scratch = with_programs();
    let programs =
        "programs: [{path: my programs/endings.elf, args: power-off}, {path: my programs/calls.elf, args: [3]}]";
    scratch.write("study/long.yaml", format!("{programs}\nvary: {{seed: [1, 2]}}"));
    let mut child = scratch.command("sweep study/long.yaml -j 1").spawn().unwrap();
    while !scratch.path("long.db.points/000003").exists() && child.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_millis(1));
    }
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(!scratch.path("long.db").exists());
    let written = || scratch.path("long.db.points/000002/run.db").metadata().unwrap().modified().unwrap();
    let before = written();
    scratch.pmusim("sweep study/long.yaml").expect_status(0);
    assert_eq!(written(), before, "a finished point ran again");
    scratch.pmusim("sweep study/long.yaml -o unbroken.db").expect_status(0);
    assert_same_results(&scratch.open("long.db"), &scratch.open("unbroken.db"));
}
