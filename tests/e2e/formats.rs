//! Files that an earlier release stored still open. Those in `tests/formats` must never be written again.

use pmusim_tests::linux::{boot_options, image, write_initrd};
use pmusim_tests::{Outcome, Scratch, release, repository, succeed, workload};
use std::process::Command;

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
    for view in ["threads", "pooled_threads", "waits", "system_calls", "sharing"] {
        assert_eq!(output(&format!("query stretches.db 'SELECT count(*) AS n FROM {view}' --format csv")), "n\n0\n");
    }
    let nothing = output("report stretches.db --waits --sharing");
    assert!(nothing.contains("No wait") && nothing.contains("No line"), "{nothing}");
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
        let restored = scratch.pmusim(&format!("run --fast --restore {checkpoint} {options}"));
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

/// From `run threads.elf`, of workloads/linux.
#[test]
fn cycles_from_before_the_kernel_took_time_are_no_baseline() {
    let scratch = with_format_1();
    scratch.run("new.db", workload("linux/threads.elf"), "").expect_status(0);
    scratch.pmusim("diff threads.db new.db --fail-above CPU_CYCLES=2%").expect_status(2).expect_stderr(&["--el 0"]);
    scratch.pmusim("diff threads.db new.db --el 0 --fail-above CPU_CYCLES=50%").expect_status(0);
}

/// What waiting.c prints under QEMU.
const AFTER_WAITING: &str = "\
registers 7077
pending 1
queued 31
signal stack 1
early timers 0
first waiter 1
second waiter 2
lock inherited 1
reader 4242
poller 99
timed out 110
tenths slept 3
alarm 1
timer 32
timerfd 1
eventfd 5
bytes in a pipe
bytes in a socket
rest of file page
file in folder .s.............
private mapping cs
shared mapping .st............
large mapping 51
heap 52
guarded 53
fault 1
renamed
umask 23
limit 100
";

/// From `run waiting.elf --cores 2 --fast --until halfway`, in a folder called /srv/example.
#[test]
fn a_threaded_linux_program_of_format_1_runs_to_its_end_wherever_its_folder_is() {
    let (scratch, elsewhere) = (with_format_1(), Scratch::default());
    let restore = format!("run -o a.db --restore '{}'", scratch.path("waiting.checkpoint").display());
    assert_eq!(elsewhere.pmusim(&restore).expect_status(7).stdout, AFTER_WAITING);
    let database = elsewhere.open("a.db");
    database.assert_consistent();
    assert_eq!(database.value::<i64>("SELECT calls FROM function_calls WHERE function = 'join'"), 8);
    assert!(std::fs::read(scratch.path("waiting.txt")).unwrap().starts_with(b".st."));

    let scratch = with_format_1();
    std::fs::rename(scratch.path("waiting.checkpoint"), elsewhere.path("alone")).unwrap();
    let restore = format!("run --fast --restore '{}'", elsewhere.path("alone").display());
    elsewhere.pmusim(&restore).expect_status(125).expect_stderr(&["/srv/example/waiting.txt", "is gone"]);
    assert_eq!(scratch.pmusim(&restore).expect_status(7).stdout, AFTER_WAITING);

    // Another program of the same name is not taken for it.
    std::fs::copy(workload("linux/threads.elf"), scratch.path("waiting.elf")).unwrap();
    scratch.pmusim(&restore).expect_status(125);
}

/// The second save comes before any thread has entered the kernel again.
#[test]
fn a_checkpoint_of_format_1_can_be_saved_again_in_the_present_format() {
    let scratch = with_format_1();
    scratch.pmusim("run --fast --restore waiting.checkpoint --until inst:1 --save again").expect_status(0);
    assert_eq!(scratch.pmusim("run --fast --restore again").expect_status(7).stdout, AFTER_WAITING);
}

/// Such a checkpoint holds Debian's kernel, so it is made afresh by the release that wrote format 1.
#[test]
#[ignore = "needs the git history, Debian's arm64 packages and the cross compiler"]
fn a_kernel_checkpoint_of_format_1_runs_to_its_end() {
    let scratch = Scratch::default();
    let mut gcc = Command::new("aarch64-linux-gnu-gcc");
    succeed(gcc.args(["-O2", "-pthread", "-o"]).arg(scratch.path("sharing")).arg(workload("kernel/sharing.c")));
    write_initrd(&scratch, &[&scratch.path("sharing")]);
    let boot = boot_options("kept=42; sleep 1 & sharing; wait; echo $kept on $(nproc)");
    let save = scratch.command(&format!("run Image --cores 2 --fast --until count --save saved {boot}"));
    std::fs::copy(image(), scratch.path("Image")).unwrap();
    let saved = Command::new(release::format_1()).args(save.get_args()).current_dir(scratch.path("")).output();
    Outcome::from(saved.unwrap()).expect_status(0);
    ["Image", "initrd.cpio", "sharing"].iter().for_each(|name| std::fs::remove_file(scratch.path(name)).unwrap());

    let restore = "run --restore saved -o a.db --fast --from count --until process:sharing";
    let console = scratch.pmusim(restore).expect_status(0).stdout;
    assert!(console.contains("42 on 2") && console.contains("init: exit status 0"), "{console}");
    let database = scratch.open("a.db");
    database.assert_consistent();
    let ran = |condition: &str| {
        database
            .value::<bool>(&format!("SELECT count(*) > 0 FROM pc_events JOIN processes USING (pid) WHERE {condition}"))
    };
    assert!(ran("name = 'sharing' AND function = 'count'") && ran("name = 'sharing' AND function = 'do_exit'"));
}

/// From `boards zynqmp`: a whole board with every key, which extends none.
#[test]
fn a_board_file_of_format_1_runs_its_program() {
    let scratch = with_format_1();
    let run = |board: &str| scratch.run("a.db", workload("boards/zynqmp.elf"), &format!("--fast --board {board}"));
    assert_eq!(run("board.yaml").expect_status(0).stdout, run("zynqmp").stdout);
}
