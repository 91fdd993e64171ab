//! `--save` and `--restore`.

use pmusim_tests::{Scratch, workload};
use std::io::Write;

const PROGRAM: &str = "system/cores.elf";

/// Saves at each cut, and checks that the two halves are the unbroken run.
fn assert_seamless(program: &str, options: &str, cuts: &[&str]) {
    let scratch = Scratch::default();
    let unbroken = scratch.run("whole.db", workload(program), options).expect_status(0);
    for cut in cuts {
        let first = scratch
            .run("first.db", workload(program), &format!("--until {cut} --save saved {options}"))
            .expect_status(0);
        let second = scratch.pmusim("run --restore saved -o second.db").expect_status(0);
        assert!(!second.stderr.contains("warning"), "{}", second.stderr);
        assert_eq!(first.stdout + &second.stdout, unbroken.stdout);
        scratch.open("second.db").assert_consistent();
        scratch.open("whole.db").assert_sum_of(&[&scratch.open("first.db"), &scratch.open("second.db")]);
        scratch
            .record("rest.db", workload(program), &format!("--from {cut} {options}"))
            .assert_same_counts(&scratch.open("second.db"));
    }
}

#[test]
fn a_restore_on_four_cores_changes_no_count() {
    assert_seamless(PROGRAM, "--cores 4", &["tick", "inst:40003"]);
}

#[test]
fn a_restore_of_a_threaded_linux_program_changes_no_count() {
    assert_seamless("linux/threads.elf", "--cores 4", &["inst:5001"]);
}

#[test]
fn a_restore_sees_the_process_start_at_which_it_was_saved() {
    let scratch = Scratch::default();
    scratch.run("a.db", workload("linux/threads.elf"), "--fast --until exec:threads.elf --save saved").expect_status(0);
    scratch.pmusim("run --restore saved --fast --from process:threads.elf").expect_status(0);
    scratch.record("whole.db", workload("linux/threads.elf"), "").assert_same_counts(&scratch.open("saved.db"));
}

fn saved() -> Scratch {
    let scratch = Scratch::default();
    scratch.run("first.db", workload(PROGRAM), "--cores 4 --fast --until inst:30k --save saved").expect_status(0);
    scratch
}

#[test]
fn a_restore_may_change_the_timing() {
    let scratch = saved();
    let cycles = |latency: &str| {
        let outcome = scratch.pmusim(&format!("run --restore saved --set dram.latency={latency}")).expect_status(0);
        assert!(outcome.stdout.starts_with("total: 4000\n") && !outcome.stderr.contains("warning"));
        let database = scratch.open("saved.db");
        database.assert_consistent();
        assert!(database.in_function("work", "INST_RETIRED") > 0, "the checkpoint holds the program's symbols");
        database.value::<i64>("SELECT cycles FROM run")
    };
    assert!(cycles("400ns") > cycles("50ns"));
}

#[test]
fn other_hardware_and_other_programs_are_refused() {
    let scratch = saved();
    scratch.pmusim("run --restore saved --cores 2").expect_status(125).expect_stderr(&["`cores`", "only timing"]);
    scratch
        .run("a.db", workload("bare_metal.elf"), "--restore saved")
        .expect_status(125)
        .expect_stderr(&["is different"]);
    scratch.run("a.db", workload(PROGRAM), "--restore saved --cores 4").expect_status(0);
}

#[test]
fn a_damaged_checkpoint_is_refused() {
    let scratch = saved();
    let whole = std::fs::read(scratch.path("saved")).unwrap();
    let flipped = |position: usize| [&whole[..position], &[!whole[position]], &whole[position + 1..]].concat();
    for (contents, cause) in [
        (whole[..whole.len() / 2].to_vec(), "damaged"),
        (flipped(200), "damaged"),
        (flipped(whole.len() - 100), "damaged"),
        (flipped(19), "upgrade pmusim"),
        (b"hello".to_vec(), "not a pmusim checkpoint"),
    ] {
        scratch.write("bad", contents);
        assert_eq!(scratch.pmusim("run --restore bad").expect_status(125).expect_stderr(&[cause]).stdout, "");
    }
}

/// With the state's frame edited, and its length and checksum made good.
fn with_state(file: &[u8], edit: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
    let (header, frames) = file.split_at("pmusim checkpoint\n".len() + 4);
    let (length, frames) = frames.split_first_chunk().unwrap();
    let (frame, rest) = frames.split_at(u64::from_le_bytes(*length) as usize);
    let mut state = zstd::decode_all(frame).unwrap();
    edit(&mut state);
    let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
    encoder.include_checksum(true).unwrap();
    encoder.write_all(&state).unwrap();
    let frame = encoder.finish().unwrap();
    [header, &(frame.len() as u64).to_le_bytes(), &frame, rest].concat()
}

#[test]
fn an_impossible_value_under_a_good_checksum_is_refused() {
    /// In CBOR, the key "hz" and the start of a 32-bit number.
    const FREQUENCY: &[u8] = b"\x62hz\x1a";
    let scratch = saved();
    let whole = std::fs::read(scratch.path("saved")).unwrap();
    scratch.write("same", with_state(&whole, |_| {}));
    scratch.pmusim("run --fast --restore same").expect_status(0);
    let stop_the_clock = |state: &mut Vec<u8>| {
        let key = state.windows(FREQUENCY.len()).position(|bytes| bytes == FREQUENCY).unwrap();
        state[key + FREQUENCY.len()..][..4].fill(0);
    };
    scratch.write("bad", with_state(&whole, stop_the_clock));
    scratch.pmusim("run --fast --restore bad").expect_status(125).expect_stderr(&["damaged", "clock"]);
}

#[test]
fn a_save_that_is_never_reached_is_an_error_that_keeps_the_earlier_one() {
    let scratch = saved();
    let earlier = std::fs::read(scratch.path("saved")).unwrap();
    scratch
        .run("a.db", workload(PROGRAM), "--cores 4 --until inst:1G --save saved")
        .expect_status(125)
        .expect_stderr(&["nothing was saved"]);
    assert!(std::fs::read(scratch.path("saved")).unwrap() == earlier);
    assert!(scratch.open("a.db").total("INST_RETIRED") > 0, "what was recorded is kept");
    scratch.run("b.db", workload(PROGRAM), "--until main --save b.db").expect_status(125).expect_stderr(&["both"]);
    scratch.run("a.db", workload(PROGRAM), "--save saved").expect_status(125).expect_stderr(&["--until"]);
}

#[test]
fn a_restore_may_repeat_the_guests_arguments_but_not_change_them() {
    let scratch = Scratch::default();
    scratch.run("a.db", workload("system/endings.elf"), "--until main --save saved -- other").expect_status(0);
    scratch.pmusim("run --restore saved -- other").expect_status(7);
    scratch.pmusim("run --restore saved -- loop").expect_status(125).expect_stderr(&["other arguments"]);
}

#[test]
#[ignore = "needs the cross compiler"]
fn a_device_takes_as_long_after_a_restore_with_another_clock() {
    // Each starts 1 ms of work, and then waits for its end.
    let dma = "mov x9, #0xb000000; ldr w0, =0x41000000; str w0, [x9]; ldr w0, =0x42000000; str w0, [x9, #8]
        ldr w0, =100000; str w0, [x9, #0x10]; mov w0, #1; str w0, [x9, #0x14]
        saved: ldr w0, [x9, #0x18]; tbnz w0, #0, saved";
    // Ten bytes of ten bits at 100,000 baud, which is 24 MHz / 16 / 15.
    let uart = "mov x9, #0x9000000; mov w0, #15; str w0, [x9, #0x24]; str wzr, [x9, #0x28]; mov w0, #0x70
        str w0, [x9, #0x2c]; mov w0, '.'; .rept 10; str w0, [x9]; .endr
        saved: ldr w0, [x9, #0x18]; tbnz w0, #3, saved";
    let scratch = Scratch::default();
    for (source, setting) in [
        (dma, "'devices.dma={type: simple-dma, base: 0x0b000000, interrupt: 40, bandwidth: 100MB/s}'"),
        (uart, "devices.uart.paced=true --set devices.uart.clock=24MHz"),
    ] {
        scratch.assemble(&format!("{source}; quit #0"));
        scratch.run("a.db", "program", &format!("--set {setting} --until saved --save saved")).expect_status(0);
        for megahertz in [600, 1200, 2400] {
            scratch.pmusim(&format!("run --restore saved -o b.db --set clock={megahertz}MHz")).expect_status(0);
            let microseconds = scratch.open("b.db").total("CPU_CYCLES") / megahertz;
            assert!((990..1020).contains(&microseconds), "{setting} at {megahertz} MHz: {microseconds} us");
        }
    }
}
