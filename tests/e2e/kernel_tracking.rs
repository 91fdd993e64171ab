//! What pmusim learns of a booted kernel from outside: its processes' names, its programs, and its panics.

use pmusim_tests::linux::{FOLDER, QUICK_BOOT, boot_options, image, write_initrd};
use pmusim_tests::{Scratch, repository, succeed};
use std::process::Command;

/// The Image, with each of `texts` spoilt wherever it occurs.
fn image_without(texts: &[&[u8]]) -> Vec<u8> {
    let mut bytes = std::fs::read(image()).unwrap();
    for text in texts {
        let places = Vec::from_iter((0..bytes.len()).filter(|at| bytes[*at..].starts_with(text)));
        assert!(!places.is_empty());
        places.into_iter().for_each(|at| bytes[at] = b'?');
    }
    bytes
}

const SYMBOL_TOKENS: &[u8] = b"0\x001\x002\x003\x004\x005\x006\x007\x008\x009\x00";
const PANIC_MESSAGE: &[u8] = b"Kernel panic - not syncing: %s";

#[test]
#[ignore = "needs Debian's arm64 packages"]
fn a_panic_is_a_fault_without_symbols_and_without_a_reset() {
    let scratch = Scratch::default();
    scratch.write("Image", image_without(&[SYMBOL_TOKENS]));
    let outcome =
        scratch.run("a.db", "Image", &format!("--fast --max-instructions 2G --append '{QUICK_BOOT} panic=0'"));
    assert!(outcome.expect_status(123).expect_stderr(&["panicked"]).stdout.contains("end Kernel panic"));
}

#[test]
#[ignore = "needs Debian's arm64 packages"]
fn a_kernel_that_shows_nothing_of_itself_panics_or_reboots() {
    let scratch = Scratch::default();
    scratch.write("Image", image_without(&[SYMBOL_TOKENS, PANIC_MESSAGE]));
    write_initrd(&scratch, &[]);
    scratch.run("a.db", "Image", &format!("--fast --append '{QUICK_BOOT}'")).expect_status(123);
    let rebooted = scratch.run("a.db", "Image", &format!("--fast {}", boot_options("reboot -f"))).expect_status(0);
    assert!(rebooted.stdout.contains("Restarting system"), "{}", rebooted.stdout);
}

#[test]
#[ignore = "needs Debian's arm64 packages and the cross compiler"]
fn a_process_from_an_appended_archive_has_its_symbols_and_its_first_threads_name() {
    let scratch = Scratch::default();
    let mut gcc = Command::new("aarch64-linux-gnu-gcc");
    let source = repository().join("tests/guests/linux/named_threads.c");
    succeed(gcc.args(["-O2", "-pthread", "-o"]).arg(scratch.path("crew")).arg(source));
    let pack = "cpio --quiet -i -F \"$0\" init && echo init | cpio --quiet -o -H newc | gzip | \
        cat \"$0\" - > initrd.cpio && truncate -s %4 initrd.cpio && echo crew | cpio --quiet -o -H newc >> initrd.cpio";
    succeed(Command::new("sh").args(["-ec", pack]).arg(FOLDER.join("initrd.cpio")).current_dir(scratch.path("")));
    let options =
        format!("--fast --cores 4 --from process:crew --until process:true {}", boot_options("crew; crew; /bin/true"));
    let database = scratch.record("a.db", image(), &options);
    let names =
        "SELECT group_concat(name) FROM processes WHERE pid IN (SELECT pid FROM pc_events WHERE function = 'work')";
    assert_eq!(database.value::<String>(names), "crew,crew");
}
