//! `--pass-at`, `--fail-at`, `--pass-on` and `--fail-on`.

use pmusim_tests::{FASTER_WAYS, REFERENCE_WAY, Scratch, workload};
use std::process::Stdio;

/// Prints `ab` on the UART and `cd` to semihosting's standard error, a byte at a time, and hangs in `assert_failed`.
const HANGS: &str = r#"
    mov x9, #0x9000000; mov w0, 'a'; str w0, [x9]; mov w0, 'b'; str w0, [x9]
    adr x1, open; mov w0, #1; hlt #0xf000
    adr x1, write; str x0, [x1]; mov w0, #5; hlt #0xf000
    adr x2, text + 1; str x2, [x1, #8]; mov w0, #5; hlt #0xf000
assert_failed: b assert_failed
never: ret
    .balign 8
open: .quad name, 8, 3
write: .quad 0, text, 1
name: .ascii ":tt"
text: .ascii "cd"
"#;

#[test]
#[ignore = "needs the cross compiler"]
fn a_condition_decides_the_status_and_nothing_else_passes_in_its_place() {
    let scratch = Scratch::default();
    scratch.assemble(HANGS);
    for (options, code, status, words) in [
        ("", 0, "halted", "halted"),
        ("--fail-at never --fail-on ba", 0, "halted", "halted"),
        ("--fail-at never --fail-at assert_failed", 1, "failed", "failed: reached --fail-at assert_failed"),
        ("--pass-at assert_failed", 0, "passed", "passed: reached --pass-at assert_failed"),
        ("--pass-at assert_failed --fail-at assert_failed", 1, "failed", "--fail-at"),
        ("--pass-on x --pass-on ab --fail-at assert_failed", 0, "passed", "--pass-on \"ab\""),
        ("--fail-on cd", 1, "failed", "--fail-on \"cd\""),
        ("--pass-at never --pass-on bc", 1, "failed", "before --pass-at never or --pass-on \"bc\""),
        ("--pass-at never --max-instructions 2", 124, "limit", "--max-instructions"),
        ("--fail-at inst:2 --function never", 1, "failed", "nothing was recorded"),
        ("--pass-on ab --from assert_failed", 0, "passed", "warning: nothing was recorded"),
        ("--fail-at cycle:100M", 1, "failed", "counts as --fail-at cycle:100000000"),
        ("--fail-at inst:100M", 1, "failed", "counts as --fail-at inst:100000000"),
        ("--pass-at assert_failed --fail-at cycle:100M", 0, "passed", "--pass-at assert_failed"),
        ("--fail-at 0x1234", 0, "halted", "warning: --fail-at 0x1234: no file is known to have code there"),
        // There are 16 instructions before the label.
        ("--pass-at inst:15 --fail-at assert_failed", 0, "passed", "--pass-at inst:15"),
        ("--pass-at inst:16 --fail-at assert_failed", 1, "failed", "--fail-at assert_failed"),
    ] {
        scratch.run("a.db", "program", options).expect_status(code).expect_stderr(&[words]);
        assert_eq!(scratch.open("a.db").value::<String>("SELECT status FROM run"), status, "{options}");
    }
    for way in FASTER_WAYS.into_iter().chain([REFERENCE_WAY]) {
        let run = scratch.record("a.db", "program", &format!("--pass-on ab {way}"));
        assert_eq!(run.total("INST_RETIRED"), 5, "{way}");
    }
    // The console is read even when nothing takes its output.
    let full = std::fs::File::create("/dev/full").unwrap();
    let status = scratch.command("run program --fail-on cd").stdout(full).stderr(Stdio::null()).status().unwrap();
    assert_eq!(status.code(), Some(1));
}

#[test]
#[ignore = "needs the cross compiler"]
fn an_inlined_call_meets_a_condition() {
    let scratch = Scratch::default();
    for (flags, name) in [
        ("-DKEPT", "assert_failed"),
        ("-gdwarf-4", "assert_failed"),
        ("-gsplit-dwarf", "assert_failed"),
        ("-x c++", "checks::assert_failed"),
    ] {
        for bad in [0, 1] {
            scratch.compile("linux/inlined_failure.c", &format!("{flags} -DBAD={bad}"));
            scratch.run("a.db", "program", &format!("--fail-at {name}")).expect_status(bad);
        }
        scratch.run("a.db", "program", &format!("--pass-at {name}")).expect_status(0);
    }
    let bare_metal = "-nostdlib -Wl,-Ttext=0x40200000,-N,--no-warn-rwx-segments,-e,main";
    for copy in ["", "-DKEPT"] {
        scratch.compile("linux/inlined_failure.c", &format!("-DBAD=1 -DBARE {copy} {bare_metal}"));
        let run = scratch.run("a.db", "program", "--fail-at assert_failed");
        run.expect_status(125).expect_stderr(&["without recording where"]);
    }
}

#[test]
fn a_condition_that_can_never_be_met_is_an_error() {
    let scratch = Scratch::default();
    for (program, options, words) in [
        (
            "bare_metal.elf",
            "--fail-at mian",
            "--fail-at: no function or label is called \"mian\"; the nearest is \"main\"",
        ),
        ("linux/tour.elf", "--fail-at mian", "--fail-at: no function or label is called \"mian\""),
        ("linux/tour.elf", "--pass-at mian", "--pass-at: no function or label is called \"mian\""),
        ("bare_metal.elf", "--fail-at process:x", "--fail-at process:x: only a Linux program or kernel has processes"),
        ("bare_metal.elf", "--pass-at exec:x", "--pass-at exec:x: only a Linux"),
        ("bare_metal.elf", "--pass-on ''", "not empty"),
        ("bare_metal.elf", "--pass-at main --until main --save saved", "cannot pass"),
    ] {
        scratch.run("a.db", workload(program), options).expect_status(125).expect_stderr(&[words]);
    }
}

#[test]
fn a_linux_program_stops_at_the_write_that_holds_the_text() {
    let (scratch, program) = (Scratch::default(), workload("linux/threads.elf"));
    let whole = scratch.run("a.db", &program, "").stdout;
    let first = whole.lines().next().unwrap();
    let cut = scratch.run("a.db", &program, &format!("--fail-on '{first}'")).expect_status(1).stdout;
    assert!(cut.starts_with(first) && cut.len() < whole.len(), "{cut}");
    scratch.run("a.db", &program, "--pass-on '--- PASS'").expect_status(1).expect_stderr(&["exited before"]);
}

#[test]
fn neither_diff_nor_a_sweep_takes_a_failed_run_for_a_good_one() {
    let (scratch, program) = (Scratch::default(), workload("system/stretches.elf"));
    let cut = "--until main --pass-on nothing --max-instructions 5k";
    for (before, after, code, words) in [
        ("--pass-at spin", "--pass-at=spin --fail-on nothing", 0, ""),
        ("", "--fail-at spin", 1, "the second failed"),
        ("--fail-at spin", "--fail-at spin", 1, "both runs failed"),
        ("--pass-at spin", "--pass-at main", 2, "until --pass-at main"),
        ("--pass-at cycle:5k", "--pass-at cycle:5k --set l2.latency=30", 2, "not the same place"),
        (cut, cut, 2, "stopped at a limit"),
    ] {
        scratch.run("a.db", &program, before);
        scratch.run("b.db", &program, after);
        scratch.pmusim("diff a.db b.db --fail-above CPU_CYCLES=1G").expect_status(code).expect_stderr(&[words]);
    }
    std::fs::copy(program, scratch.path("p.elf")).unwrap();
    for (keys, is_sound) in
        [("pass_at: [spin]", true), ("fail-at: spin", false), ("pass_on: nothing, max_instructions: 5k", false)]
    {
        scratch.write("s.yaml", format!("programs: [{{path: p.elf, {keys}}}]"));
        assert_eq!(scratch.pmusim("sweep s.yaml").status == Some(0), is_sound, "{keys}");
        assert_eq!(scratch.open("s.db").value::<bool>("SELECT comparable FROM sweep_points"), is_sound, "{keys}");
    }
}
