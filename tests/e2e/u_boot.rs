//! Debian's U-Boot, unchanged.

use pmusim_tests::{Outcome, Scratch, debian};

/// Stops its countdown, and types one line at its prompt.
fn boot(scratch: &Scratch, options: &str, line: &str) -> Outcome {
    let keys = std::fs::File::open(scratch.write("keys", format!("\n{line}\n"))).unwrap();
    let mut command = scratch.command(&format!("run --max-cycles 2G {options}"));
    Outcome::from(command.stdin(keys).output().unwrap()).expect_status(0)
}

#[test]
#[ignore = "needs Debian's packages"]
fn on_virt_it_reaches_its_prompt_saves_to_flash_and_has_names_where_it_moves() {
    let (scratch, folder) = (Scratch::default(), debian("u-boot-qemu").join("usr/lib/u-boot/qemu_arm64"));
    for name in ["u-boot.bin", "uboot.elf"] {
        std::fs::copy(folder.join(name), scratch.path(name)).unwrap();
    }
    let line = "bdinfo; setenv a b; saveenv; md.b 0x4000004 4; echo all' 'done";
    let printed = boot(&scratch, "--bios u-boot.bin --pass-on 'all done'", line).stdout;
    for part in ["Flash: 64 MiB", "\n=> bdinfo", "Writing to Flash... done", "04000004: 61 3d 62 00"] {
        assert!(printed.contains(part), "no {part:?} in:\n{printed}");
    }
    assert!(std::fs::read(scratch.path("u-boot.bin")).unwrap() == std::fs::read(folder.join("u-boot.bin")).unwrap());
    scratch.pmusim("doctor u-boot.db").expect_status(0);
    assert!(scratch.open("u-boot.db").in_function("[unknown]", "INST_RETIRED") > 0);

    // The package's ELF file is stripped, so its functions are named by their addresses.
    let offset = printed.lines().find_map(|line| line.strip_prefix("reloc off")).unwrap().trim_matches([' ', '=']);
    boot(&scratch, &format!("--bios u-boot.bin --symbols uboot.elf --symbols uboot.elf@{offset} --pass-on '=> '"), "");
    let modules = "SELECT group_concat(DISTINCT module) FROM pc_events WHERE event = 'INST_RETIRED' AND count > 0";
    let run = scratch.open("u-boot.db");
    assert_eq!((run.value::<String>(modules), run.in_function("[unknown]", "INST_RETIRED")), ("uboot.elf".into(), 0));
}
