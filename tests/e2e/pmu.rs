//! The PMU as a guest sees it. The expected values follow the architecture's rules for PMUv3 in Armv8.0.

use pmusim_tests::{Scratch, succeed, workload};
use std::process::Command;

const AT_EL3: &str = "--set entry.el=3";

/// Reads, then writes, of the registers listed in workloads/counts/access.c.
const ACCESSES: &str = "\
11111u111111.uu111u 1111111uu111uuu111u EL0
.....u.......uu...u .......uu...uuu...u EL0 EN
11111u111111.uu111u 11111.1uu111uuu111u EL0 SW
11111u111.11.uu111u 1111111uu111uuu111u EL0 CR
11111u.1111..uu.11u 111111.uu111uuu111u EL0 ER
.....u............u .......uu.........u EL1
2....u............u 2......uu.........u EL1 TPMCR
11111u1112112uu111u 1111111uu111uuu111u EL0 CR, both TPM
22222u222222222222u 2222222uu222222222u EL1 both TPM
33333u333333333333u 3333333uu333333333u Secure EL1 both TPM
33333u333333333333u 3333333uu333333333u EL2 both TPM
.....u............u .......uu.........u EL3 both TPM
";

fn output(program: &str, options: &str) -> String {
    Scratch::default().run("run.db", workload(&format!("counts/{program}.elf")), options).expect_status(0).stdout
}

/// What follows `label: ` on each line that has it.
fn values<'a>(output: &'a str, label: &str) -> Vec<&'a str> {
    output.lines().filter_map(|line| line.strip_prefix(label)?.strip_prefix(": ")).collect()
}

#[track_caller]
fn number(output: &str, label: &str) -> u64 {
    values(output, label).first().unwrap_or_else(|| panic!("no {label} in:\n{output}")).parse().unwrap()
}

#[test]
fn each_access_is_allowed_trapped_or_undefined() {
    for mode in ["", "--fast"] {
        assert_eq!(output("access", &format!("{AT_EL3} {mode}")), format!("{ACCESSES}syndrome: {}\n", 0x6230_e41b));
    }
}

#[test]
#[ignore = "needs qemu-system-aarch64"]
fn qemu_agrees_on_the_access_rules() {
    let machine = "20 qemu-system-aarch64 -M virt,secure=on,virtualization=on -cpu cortex-a53 -m 256 -nic none";
    let mut qemu = Command::new("timeout");
    qemu.args(machine.split(' ')).args(["-display", "none", "-serial", "stdio", "-semihosting", "-kernel"]);
    let theirs = succeed(qemu.arg(workload("counts/access.elf")));
    // QEMU 7.2 ignores TPMCR, and lets an access that CR grants skip the TPM traps.
    let comparable = |line: &&str| !line.ends_with("TPMCR") && !line.ends_with("CR, both TPM");
    let ours = output("access", AT_EL3);
    assert_eq!(
        ours.lines().filter(comparable).collect::<Vec<_>>(),
        theirs.lines().filter(comparable).collect::<Vec<_>>()
    );
}

#[test]
fn every_filter_admits_the_right_levels() {
    let expected = (0..64).map(|filter| {
        let [p, u, nsk, nsu, nsh, m] = [5, 4, 3, 2, 1, 0].map(|bit| filter >> bit & 1);
        // Secure and Non-secure EL0, the same for EL1, EL2, EL3.
        [u, u ^ nsu, p, p ^ nsk, nsh ^ 1, p ^ m].map(|excluded| ["b", "-"][excluded]).concat()
    });
    assert_eq!(values(&output("levels", AT_EL3), "filter"), expected.collect::<Vec<_>>());
}

#[test]
fn secure_state_counts_events_only_with_both_kinds_of_authentication() {
    for (inputs, allowed) in [
        ("", false),
        ("dbgen niden", false),
        ("spiden spniden", false),
        ("dbgen spniden", true),
        ("niden spiden", true),
    ] {
        let settings: String =
            inputs.split_whitespace().map(|input| format!(" --set authentication.{input}=true")).collect();
        let output = output("levels", &format!("{AT_EL3}{settings}"));
        let expected = if allowed { ["bbbbbb", "bbbbbb"] } else { ["cbcbbc", "-b-bb-"] };
        assert_eq!([values(&output, "at reset")[0], values(&output, "with DP")[0]], expected, "{inputs}");
    }
}

#[test]
fn a_guest_cannot_touch_the_hypervisors_counters() {
    let output = output("levels", AT_EL3);
    for (label, value) in [
        ("counter 5 without HPME", 0),
        ("guest's N", 2),
        ("guest's enables", 0x8000_0003),
        ("guest's counter 1", 1),
        ("counter 1", 0),
        ("counter 5", 2),
        ("enables", 0b11_1100),
    ] {
        assert_eq!(number(&output, label), value, "{label}");
    }
}

#[test]
fn software_increments_overflow_into_a_chained_counter() {
    let output = output("overflow", "");
    assert_eq!(["low half", "high half", "other counter", "flags"].map(|label| number(&output, label)), [7, 1, 4, 1]);
}

#[test]
fn the_divider_and_the_long_bit_act_on_the_cycle_counter_alone() {
    let output = output("overflow", "");
    for (mode, divisor, flag) in [("plain", 1, 1), ("divided", 64, 1), ("long", 1, 0)] {
        let [cycles, steps, flagged] =
            ["cycles", "steps", "flag"].map(|what| number(&output, &format!("{mode} {what}")));
        assert!(cycles >= 1000, "{mode}");
        assert_eq!((steps, flagged), (cycles / divisor, flag), "{mode}");
    }
}

#[test]
fn an_overflow_interrupts_at_once_however_the_run_is_observed() {
    for mode in ["", "--fast"] {
        let output = output("overflow", mode);
        // 52 times 2000 instructions, in periods of 10000.
        assert_eq!(number(&output, "interrupts"), 10, "{mode}");
        // The handler takes about 25 to reach its read.
        assert!(number(&output, "instructions from overflow to handler") < 35, "{output}");
    }
    for observer in [
        "--trace",
        "-e cycles",
        "--debug-single-step",
        "--debug-no-jit",
        "--debug-eager-jit",
        "--from inst:20001 --until inst:50003",
    ] {
        assert_eq!(output("overflow", observer), output("overflow", ""), "{observer}");
    }
}
