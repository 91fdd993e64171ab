//! What `-o` and `--save` do to the files around them, and what a stalled reader does to a run.

use pmusim_tests::{Outcome, Scratch, succeed, workload};
use std::fs::{self, File, Permissions};
use std::io::Write;
use std::os::fd::OwnedFd;
use std::os::unix::fs::{FileTypeExt, PermissionsExt, symlink};
use std::os::unix::net::UnixStream;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

/// Each command that writes a file, to be followed by the file's name.
const WRITERS: [&str; 6] = [
    "run program -o",
    "run program -o saving.db --until spin --save",
    "export a.db --format folded -o",
    "export a.db --format perfetto -o",
    "sweep sweep.yaml -o",
    "merge sweep.db -o",
];

/// With `program`, its `a.db`, a `checkpoint` and a `sweep.db`.
fn with_files() -> Scratch {
    let scratch = Scratch::default();
    fs::copy(workload("system/stretches.elf"), scratch.path("program")).unwrap();
    scratch.write("sweep.yaml", "programs: [program]");
    for command in ["run program -o a.db --until spin --save checkpoint", "sweep sweep.yaml"] {
        scratch.pmusim(command).expect_status(0);
    }
    scratch
}

fn read(scratch: &Scratch, name: &str) -> Vec<u8> {
    fs::read(scratch.path(name)).unwrap()
}

fn names(scratch: &Scratch) -> Vec<String> {
    let entries = fs::read_dir(scratch.path("")).unwrap();
    let mut names = Vec::from_iter(entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()));
    names.sort();
    names
}

#[test]
fn no_output_replaces_another_kind_of_file() {
    let scratch = with_files();
    fs::copy(workload("boards/kernel8.img"), scratch.path("flat")).unwrap();
    scratch.write("main.c", "int main(void) {}\n");
    scratch.write("Makefile", "all:\n");
    scratch.write("script", "#!/bin/sh\n");
    symlink("program", scratch.path("link")).unwrap();
    for writer in WRITERS {
        let other = if writer.contains("--save") || writer.contains("export") { "a.db" } else { "checkpoint" };
        let checkpoint = writer.contains("export").then_some("checkpoint");
        for name in ["program", "link", "flat", "main.c", "Makefile", "script", other].into_iter().chain(checkpoint) {
            let (contents, before) = (read(&scratch, name), names(&scratch));
            let outcome = scratch.pmusim(&format!("{writer} {name}")).expect_stderr(&["will not be replaced"]);
            assert!(outcome.status != Some(0) && read(&scratch, name) == contents, "{writer} {name}");
            assert_eq!(names(&scratch), before);
        }
    }
}

#[test]
fn an_output_follows_links_and_keeps_what_it_replaces_with_its_mode() {
    let scratch = with_files();
    fs::create_dir(scratch.path("results")).unwrap();
    for (number, writer) in WRITERS.iter().enumerate() {
        let (link, file) = (format!("link{number}"), format!("results/{number}"));
        symlink(&file, scratch.path(&link)).unwrap();
        scratch.pmusim(&format!("{writer} {link}")).expect_status(0);
        // A mark, by which to know the first one again.
        File::options().append(true).open(scratch.path(&file)).unwrap().write_all(b"\n").unwrap();
        fs::set_permissions(scratch.path(&file), Permissions::from_mode(0o640)).unwrap();
        let first = read(&scratch, &file);
        scratch.pmusim(&format!("{writer} {link}")).expect_status(0);
        assert!(scratch.path(&link).is_symlink(), "{writer}");
        assert!(read(&scratch, &format!("{file}.old")) == first && read(&scratch, &file) != first, "{writer}");
        for name in [format!("{file}.old"), file] {
            assert_eq!(scratch.path(&name).metadata().unwrap().permissions().mode() & 0o777, 0o640, "{writer}");
        }
    }
}

#[test]
fn an_output_goes_through_a_pipe() {
    let scratch = with_files();
    succeed(Command::new("mkfifo").arg(scratch.path("pipe")));
    for (number, writer) in WRITERS.iter().enumerate() {
        let pipe = scratch.path("pipe");
        let reader = std::thread::spawn(move || fs::read(pipe).unwrap());
        scratch.pmusim(&format!("{writer} pipe")).expect_status(0);
        assert!(scratch.path("pipe").metadata().unwrap().file_type().is_fifo());
        scratch.write(&format!("piped{number}"), reader.join().unwrap());
    }
    for command in ["report piped0", "run --restore piped1", "report piped4", "report piped5"] {
        scratch.pmusim(command).expect_status(0);
    }
    assert_eq!(read(&scratch, "piped2"), scratch.pmusim("export a.db --format folded").stdout.as_bytes());
}

#[test]
fn standard_output_by_name_is_appended_to() {
    let scratch = with_files();
    symlink("/dev/fd/1", scratch.path("out")).unwrap();
    let log = File::options().append(true).open(scratch.write("log", "first line\n")).unwrap();
    assert!(scratch.command("export a.db --format folded -o out").stdout(log).status().unwrap().success());
    let export = scratch.pmusim("export a.db --format folded").stdout;
    assert_eq!(read(&scratch, "log"), format!("first line\n{export}").as_bytes());
}

#[test]
fn runs_that_record_nothing_never_push_out_the_last_result() {
    let scratch = with_files();
    let result = read(&scratch, "a.db");
    for _ in 0..3 {
        assert_eq!(scratch.record("a.db", "program", "--fast").value::<i64>("SELECT cycles FROM run"), 0);
        assert!(read(&scratch, "a.db.old") == result);
    }
}

#[test]
fn the_checkpoint_and_the_database_cannot_be_one_file() {
    let scratch = with_files();
    fs::create_dir(scratch.path("folder")).unwrap();
    symlink(".", scratch.path("here")).unwrap();
    symlink("new.db", scratch.path("link")).unwrap();
    fs::hard_link(scratch.write("empty", ""), scratch.path("twin")).unwrap();
    let spellings = ["folder/../new.db", "here/new.db", "link", "new.db.old"].map(|save| ("new.db", save));
    for (database, save) in spellings.into_iter().chain([("empty", "twin")]) {
        scratch
            .run(database, "program", &format!("--until spin --save {save}"))
            .expect_status(125)
            .expect_stderr(&["both"]);
    }
}

/// Waits until the process handles SIGTERM and is asleep.
fn wait_until_stalled(child: &Child) {
    let is_stalled = || {
        let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
        let field = |name: &str| status.split(name).nth(1).unwrap().split_whitespace().next().unwrap();
        assert_ne!(field("State:"), "Z", "it has ended");
        field("State:") == "S" && u64::from_str_radix(field("SigCgt:"), 16).unwrap() & 1 << 14 != 0
    };
    while !is_stalled() {
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// The writing end has no room, and the reading end must be kept.
fn full_socket() -> (UnixStream, OwnedFd) {
    let (reader, mut writer) = UnixStream::pair().unwrap();
    writer.set_nonblocking(true).unwrap();
    while writer.write(&[0; 4096]).is_ok() {}
    writer.set_nonblocking(false).unwrap();
    (reader, writer.into())
}

#[test]
fn a_killed_run_leaves_no_file() {
    let scratch = Scratch::default();
    let (_reader, writer) = full_socket();
    let mut command = scratch.command("run -o a.db --until inst:1G --save saved");
    let mut child = command.arg(workload("linux/tour.elf")).stdout(writer).spawn().unwrap();
    wait_until_stalled(&child);
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(names(&scratch), [""; 0]);
}

#[test]
fn a_signal_ends_a_run_whose_reader_has_stalled() {
    // A Linux program, semihosting and a UART.
    for (program, options) in
        [("linux/tour.elf", ""), ("system/stretches.elf", ""), ("boards/rpi3.elf", "--board rpi3")]
    {
        let scratch = Scratch::default();
        let (_reader, writer) = full_socket();
        let mut command = scratch.command(&format!("run -o a.db {options}"));
        command.arg(workload(program)).stdin(Stdio::null()).stderr(writer.try_clone().unwrap()).stdout(writer);
        let mut child = command.spawn().unwrap();
        wait_until_stalled(&child);
        succeed(Command::new("sh").arg("-c").arg(format!("kill -TERM {}", child.id())));
        let signalled = Instant::now();
        while child.try_wait().unwrap().is_none() && signalled.elapsed() < Duration::from_secs(60) {
            std::thread::sleep(Duration::from_millis(10));
        }
        child.kill().unwrap();
        Outcome::from(child.wait_with_output().unwrap()).expect_status(143);
        let database = scratch.open("a.db");
        assert_eq!(database.value::<String>("SELECT status FROM run"), "interrupted", "{program}");
        database.assert_consistent();
    }
}
