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

/// A zstd frame of blocks that each repeat one zero 128 Ki times.
fn zstd_of_zeros(gibibytes: usize) -> Vec<u8> {
    let block = |is_last: u32| ((128 << 10) << 3 | 1 << 1 | is_last).to_le_bytes();
    [&[0x28, 0xb5, 0x2f, 0xfd, 0, 0x38][..], &block(0).repeat((gibibytes << 13) - 1), &block(1)].concat()
}

#[test]
fn an_initrd_that_inflates_past_the_limit_is_refused_in_little_memory() {
    let scratch = Scratch::default();
    let mut image = vec![0; 4096];
    image[56..60].copy_from_slice(b"ARM\x64");
    scratch.write("Image", image);
    scratch.write("initrd", zstd_of_zeros(1).repeat(3));
    let run = "run Image --initrd initrd --set memory.ram.size=16MiB";
    within(1024, &scratch, run).expect_status(125).expect_stderr(&["initrd", "limit of 2 GiB"]);
}

#[test]
fn a_program_that_inflates_past_the_limit_is_refused_in_little_memory() {
    let scratch = Scratch::default();
    // After a gzip header, each such block holds 16 MiB of zeros.
    let mut deflate = flate2::Compress::new(flate2::Compression::default(), false);
    let mut block = Vec::with_capacity(1 << 20);
    deflate.compress_vec(&vec![0; 16 << 20], &mut block, flate2::FlushCompress::Full).unwrap();
    scratch.write("Image.gz", [&[0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 3][..], &block.repeat(200)].concat());
    within(1024, &scratch, "run Image.gz").expect_status(125).expect_stderr(&["Image.gz", "limit of 2 GiB"]);
}
