//! The most RAM that a board may have, and files that inflate past the limit.

use pmusim_tests::{Outcome, Scratch, binary, workload};
use std::process::Command;

const LARGEST_RAM: [(&str, &str); 2] =
    [("system/stretches.elf", "memory.ram.size=64GiB"), ("linux/threads.elf", "process_memory=64GiB")];

/// `pmusim` with at most this much address space.
fn within(mebibytes: u64, scratch: &Scratch, arguments: &str) -> Outcome {
    let mut shell = Command::new("sh");
    shell.arg("-c").arg(format!("ulimit -v {} && exec \"$0\" {arguments}", mebibytes << 10)).arg(binary());
    shell.current_dir(scratch.path("")).output().unwrap().into()
}

#[test]
fn the_largest_ram_runs_saves_and_restores() {
    let scratch = Scratch::default();
    for (program, setting) in LARGEST_RAM {
        let whole = scratch.run("a.db", workload(program), "--fast").expect_status(0).stdout;
        let options = format!("--fast --set {setting} --until inst:500 --save saved");
        let first = scratch.run("a.db", workload(program), &options).expect_status(0).stdout;
        assert_eq!(first + &scratch.pmusim("run --fast --restore saved").expect_status(0).stdout, whole);
    }
}

#[test]
fn ram_that_the_host_refuses_is_an_error() {
    for (program, setting) in LARGEST_RAM {
        let run = format!("run '{}' --set {setting}", workload(program).display());
        within(4096, &Scratch::default(), &run).expect_status(125).expect_stderr(&["64GiB", "ulimit -v"]);
    }
}
