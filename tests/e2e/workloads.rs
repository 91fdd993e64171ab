//! The committed guests are what their sources build, and do what they say.

use pmusim_tests::{Scratch, succeed, workload};
use std::path::{Path, PathBuf};
use std::process::Command;

/// Also what QEMU prints.
const BARE_METAL_OUTPUT: &str = "\
naive matrix multiply, checksum: 1907429281
blocked matrix multiply, checksum: 1907429281
pointer chase, nodes: 65536
unpredictable branches, heads: 250159
streaming copy, bytes: 16777216
";

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

#[test]
#[ignore = "needs Debian 12's aarch64-linux-gnu-gcc and make"]
fn the_committed_programs_match_their_sources() {
    let scratch = Scratch::default();
    let out = scratch.path("built");
    succeed(Command::new("make").arg("-sC").arg(workload("")).arg(format!("OUT={}", out.display())));
    let built = files_under(&out);
    assert!(built.contains(&out.join("bare_metal.elf")));
    for file in built {
        let name = file.strip_prefix(&out).unwrap().to_str().unwrap();
        let same = std::fs::read(workload(name)).ok() == std::fs::read(&file).ok();
        assert!(same, "workloads/{name} is stale: run `make -BC workloads`");
    }
}

#[test]
fn each_phase_of_bare_metal_stands_out_in_its_own_event() {
    let scratch = Scratch::default();
    let outcome = scratch.run("run.db", workload("bare_metal.elf"), "").expect_status(0);
    assert_eq!(outcome.stdout, BARE_METAL_OUTPUT);
    let database = scratch.open("run.db");
    for (event, phase) in [
        ("L1D_CACHE_REFILL", "matmul_naive"),
        ("BR_MIS_PRED", "unpredictable_branches"),
        ("BUS_ACCESS", "streaming_copy"),
    ] {
        let worst: String = database.value(&format!(
            "SELECT function FROM pc_events WHERE event = '{event}' GROUP BY function ORDER BY sum(count) DESC"
        ));
        assert_eq!(worst, phase, "{event}");
    }
    let in_both = |event| ["matmul_naive", "matmul_blocked"].map(|function| database.in_function(function, event));
    let ([naive_refills, blocked_refills], [naive, blocked]) = (in_both("L1D_CACHE_REFILL"), in_both("CPU_CYCLES"));
    assert!(naive_refills > 10 * blocked_refills && naive > 2 * blocked);
    // 4 MiB of nodes against 512 KiB of L2.
    assert!(database.in_function("pointer_chase", "L2D_CACHE_REFILL") > 65536 * 7 / 8);
    assert_eq!(database.value::<i64>("SELECT count(*) FROM findings"), 0);
}

#[test]
fn a_benchmarks_argument_is_about_its_millions_of_instructions() {
    let scratch = Scratch::default();
    for name in ["calls", "streaming", "uncached", "branchy"] {
        let database = scratch.record("run.db", workload(&format!("bench/{name}.elf")), "-- 2");
        let instructions = database.total("INST_RETIRED");
        assert!((1_500_000..2_500_000).contains(&instructions), "{name}: {instructions}");
    }
}
