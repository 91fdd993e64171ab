//! Files that an earlier release stored still open. Those in `tests/formats` must never be written again.

use pmusim_tests::{Scratch, repository, workload};

fn with_format_1() -> Scratch {
    let scratch = Scratch::default();
    for entry in std::fs::read_dir(repository().join("tests/formats/1")).unwrap().map(Result::unwrap) {
        std::fs::copy(entry.path(), scratch.path("").join(entry.file_name())).unwrap();
    }
    scratch
}

/// From `run --trace --from main workloads/system/stretches.elf`, whose source gives the counts.
#[test]
fn a_database_of_format_1_opens_whole() {
    let scratch = with_format_1();
    let database = scratch.open("stretches.db");
    database.assert_consistent();
    assert_eq!(database.in_function("spin", "INST_RETIRED"), 3 * 201);
    let output = |command: &str| scratch.pmusim(command).expect_status(0).stdout;
    let calls = output("query stretches.db \"SELECT calls FROM function_calls WHERE function = 'spin'\" --format csv");
    assert_eq!(calls, "calls\n3\n");
    for command in [
        "report stretches.db",
        "report stretches.db --calls",
        "annotate stretches.db spin --pipeline",
        "export stretches.db --format folded -o /dev/stdout",
    ] {
        let text = output(command);
        assert!(text.contains("spin"), "{command}: {text}");
    }
    output("export stretches.db --format perfetto -o trace.pftrace");
    output("doctor stretches.db");
    output("diff stretches.db stretches.db --fail-above CPU_CYCLES=0%");
    assert!(output("report sweep.db").contains("dram.latency matters most"));
}

/// Each was saved part of the way through its program, and must finish as an unbroken run does.
#[test]
fn checkpoints_of_format_1_run_to_their_ends() {
    let scratch = with_format_1();
    for (checkpoint, program, options) in [
        ("cores.checkpoint", "system/cores.elf", "--cores 4"),
        ("rpi3.checkpoint", "boards/rpi3.elf", "--board rpi3"),
        ("zynqmp.checkpoint", "boards/zynqmp.elf", "--board zynqmp"),
    ] {
        let unbroken = scratch.run("a.db", workload(program), &format!("--fast {options}"));
        let restored = scratch.pmusim(&format!("run --fast --restore {checkpoint}"));
        // The number of timer ticks follows the timing.
        let steady =
            |output: &str| output.lines().filter(|line| !line.starts_with("ticks")).collect::<Vec<_>>().join("\n");
        assert!(
            !restored.stdout.is_empty() && steady(&unbroken.stdout).ends_with(&steady(&restored.stdout)),
            "{restored:?}"
        );
        assert_eq!(restored.status, unbroken.status, "{restored:?}");
    }
}

/// From `boards zynqmp`: a whole board with every key, which extends none.
#[test]
fn a_board_file_of_format_1_runs_its_program() {
    let scratch = with_format_1();
    let run = |board: &str| scratch.run("a.db", workload("boards/zynqmp.elf"), &format!("--fast --board {board}"));
    assert_eq!(run("board.yaml").expect_status(0).stdout, run("zynqmp").stdout);
}
