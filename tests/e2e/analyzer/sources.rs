//! Which source text a database holds.

use super::output;
use pmusim_tests::{Database, Scratch, succeed, workload};
use std::fs::{self, File};
use std::process::Command;
use std::time::{Duration, SystemTime};

const HOT_LINE: &str = "sum += matrix_a";

fn set_time(scratch: &Scratch, name: &str, seconds: f64) {
    let time = SystemTime::UNIX_EPOCH + Duration::from_secs_f64(1.7e9 + seconds);
    File::open(scratch.path(name)).unwrap().set_modified(time).unwrap();
}

/// Runs a copy of a committed program, beside a `matrix.c` that was edited and written some seconds after it.
fn checkout(seconds_later: f64, edit: impl Fn(String) -> String, options: &str) -> (Scratch, Database) {
    let scratch = Scratch::default();
    fs::create_dir(scratch.path("workloads")).unwrap();
    fs::copy(workload("matmul_naive.elf"), scratch.path("workloads/a.elf")).unwrap();
    scratch.write("workloads/matrix.c", edit(fs::read_to_string(workload("matrix.c")).unwrap()));
    set_time(&scratch, "workloads/a.elf", 0.0);
    set_time(&scratch, "workloads/matrix.c", seconds_later);
    scratch.run("a.db", "workloads/a.elf", &format!("--max-instructions 500k {options}")).expect_status(124);
    let database = scratch.open("a.db");
    (scratch, database)
}

#[track_caller]
fn assert_no_text((scratch, database): (Scratch, Database), reason: &str) {
    assert!(database.rows("SELECT * FROM sources").is_empty());
    for command in ["report a.db", "annotate a.db"] {
        let text = output(&scratch, command);
        assert!(text.contains(&format!("No source text: workloads/matrix.c {reason}")), "{text}");
    }
}

#[test]
fn a_fresh_checkout_shows_its_source_whichever_file_came_first() {
    for seconds_later in [-3600.0, 0.0, 0.01, 20.0] {
        for edit in [|text| text, |text: String| format!("\u{feff}{}", text.replace('\n', "\r\n"))] {
            let text = output(&checkout(seconds_later, edit, "").0, "report a.db");
            assert!(text.contains(HOT_LINE) && !text.contains("No source text: workloads/matrix.c"), "{text}");
        }
    }
}

#[test]
fn source_that_changed_after_the_build_is_not_shown() {
    let shift = |text| format!("// one\n// two\n{text}");
    assert_no_text(checkout(3600.0, |text| text.replace(HOT_LINE, "sum -= matrix_a"), ""), "is newer");
    assert_no_text(checkout(1.0, |text| text.replace(HOT_LINE, "total += matrix_a"), ""), "is newer");
    assert_no_text(checkout(1.0, shift, ""), "is newer");
    // As when the program was copied after the edit.
    assert_no_text(checkout(-5.0, shift, ""), "has changed");
}

#[test]
fn only_the_source_around_code_that_ran_is_stored() {
    let (_scratch, database) = checkout(0.0, |text| text + "const char *password = \"swordfish\";\n", "");
    let has = |part: &str| !database.rows(&format!("SELECT * FROM sources WHERE instr(text, '{part}')")).is_empty();
    assert!(has(HOT_LINE) && !has("swordfish") && !has("#include") && !has("matmul_blocked"));
    assert_no_text(checkout(0.0, |text| text, "--no-sources"), "was left out");
}

fn compile(scratch: &Scratch, source: &str) {
    succeed(Command::new("aarch64-linux-gnu-gcc").current_dir(scratch.path("")).args(["-g", "-static", source]));
}

#[test]
#[ignore = "needs the cross compiler"]
fn a_line_directive_brings_in_no_other_file() {
    let scratch = Scratch::default();
    std::os::unix::fs::symlink("secret.cfg", scratch.path("link.c")).unwrap();
    for name in ["secret.cfg", "secret", "link.c", "secret.h"] {
        scratch.write(name, "password=swordfish\n");
        scratch.write("a.c", format!("#line 1 {:?}\nint main() {{ return 0; }}\n", scratch.path(name)));
        compile(&scratch, "a.c");
        let database = scratch.record("a.db", "a.out", "");
        assert_eq!(database.rows(&format!("SELECT * FROM missing_sources WHERE file LIKE '%/{name}'")).len(), 1);
        assert!(!String::from_utf8_lossy(&fs::read(scratch.path("a.db")).unwrap()).contains("swordfish"), "{name}");
    }
}

#[test]
#[ignore = "needs the cross compiler and md5sum"]
fn a_checksum_decides_whatever_the_times_say() {
    let scratch = Scratch::default();
    let source = "int main() { return 0; }\n";
    let sum = succeed(Command::new("md5sum").arg(scratch.write("a.c", source)));
    let (folder, sum) = (scratch.path(""), &sum[..32]);
    // GCC writes no checksums, but its assembler takes the directives that Clang writes.
    let files = format!(".file 0 {folder:?} \"a.c\" md5 0x{sum}\n.file 1 \"a.c\" md5 0x{sum}\n");
    scratch.write(
        "a.s",
        files + ".global main\n.type main, %function\nmain:\n.loc 1 1 14\nmov w0, 0\nret\n.size main, 8\n",
    );
    compile(&scratch, "a.s");
    set_time(&scratch, "a.out", 0.0);
    assert_eq!(scratch.record("a.db", "a.out", "").value::<String>("SELECT text FROM sources"), source.trim_end());
    scratch.write("a.c", source.replace('0', "1"));
    set_time(&scratch, "a.c", -5.0);
    assert!(scratch.record("a.db", "a.out", "").rows("SELECT * FROM sources").is_empty());
}

#[test]
fn a_program_that_is_only_in_a_checkpoint_is_no_newer_than_that() {
    let (scratch, _) = checkout(0.0, |text| text, "");
    scratch.run("a.db", "workloads/a.elf", "--until main --save saved").expect_status(0);
    fs::remove_file(scratch.path("workloads/a.elf")).unwrap();
    for (seconds, has_text) in [(3600.0, true), (-3600.0, false)] {
        set_time(&scratch, "saved", seconds);
        scratch.pmusim("run --restore saved -o b.db --max-instructions 500k").expect_status(124);
        assert_eq!(output(&scratch, "report b.db").contains(HOT_LINE), has_text);
    }
}
