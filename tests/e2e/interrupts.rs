//! The GICv3 against QEMU's, why interrupts wait on each controller, and the view of synchronous exceptions.

use pmusim_tests::{Database, Scratch, repository, succeed, workload};
use std::process::Command;

const COMPILE: &str = "-O1 -g -ffreestanding -fno-pie -mgeneral-regs-only -nostdlib -static -no-pie -I. -T link.ld \
    -Wl,--nmagic,--build-id=none start.S mmu.c host.c vectors.S";
const GICV3: &str = "--set devices.gic.type=gicv3";
/// A Raspberry Pi's controller and its numbers, in the place of the GIC.
const PI: &str = "--set devices.gic.type=bcm2836-interrupts --set pmu.interrupt=9 \
    --set 'timers={secure: 0, physical: 1, hypervisor: 2, virtual: 3}'";
const CYCLES_PER_MICROSECOND: i64 = 1200;

/// Makes `program` from a guest and the workloads' runtime.
fn compiled(guest: &str, flags: &[&str]) -> Scratch {
    let (scratch, mut gcc) = (Scratch::default(), Command::new("aarch64-linux-gnu-gcc"));
    gcc.current_dir(workload("runtime")).args(COMPILE.split_whitespace()).args(flags);
    succeed(gcc.arg(repository().join("tests/guests/bare-metal").join(guest)).arg("-o").arg(scratch.path("program")));
    scratch
}

#[test]
#[ignore = "needs qemu-system-aarch64 and the cross compiler"]
fn a_gicv3_answers_as_qemus_does_at_every_level() {
    let scratch = compiled("gicv3.c", &["system.c", "-e", "first_core_only"]);
    for (el, machine) in [(1, ""), (2, ",virtualization=on"), (3, ",virtualization=on,secure=on")] {
        let qemu = format!(
            "120 qemu-system-aarch64 -M virt,gic-version=3{machine} -smp 2 -cpu cortex-a53 -nic none -display none \
             -serial file:qemu.txt -semihosting -kernel program"
        );
        succeed(Command::new("timeout").args(qemu.split_whitespace()).current_dir(scratch.path("")));
        let theirs = std::fs::read_to_string(scratch.path("qemu.txt")).unwrap();
        let ours = scratch.run("a.db", "program", &format!("--fast --cores 2 {GICV3} --set entry.el={el}"));
        let ours = ours.expect_status(0).stdout;
        let difference = ours.lines().zip(theirs.lines()).enumerate().find(|(_, (ours, theirs))| ours != theirs);
        assert_eq!((difference, ours.len()), (None, theirs.len()), "from EL{el}");
        assert!(ours.matches("active after its end").count() >= 10, "from EL{el}, few interrupts were served");
    }
}

#[track_caller]
fn assert_parts_add_up(database: &Database) {
    let listed = "SELECT core, intid, raised_cycle, taken_cycle - raised_cycle FROM interrupts \
        WHERE taken_cycle > raised_cycle UNION ALL SELECT core, intid, raised_cycle, cycles FROM pending_interrupts";
    let parts = "SELECT core, intid, raised_cycle, sum(cycles) FROM interrupt_delays GROUP BY 1, 2, 3, taken_cycle";
    let totals = "SELECT core, intid, 0, total_latency FROM interrupt_totals WHERE total_latency > 0";
    let summed_parts = "SELECT core, intid, 0, sum(cycles) FROM interrupt_delay_totals GROUP BY 1, 2";
    let sorted = |query| database.rows(&format!("SELECT * FROM ({query}) ORDER BY 1, 2, 3, 4"));
    assert_eq!([parts, summed_parts].map(sorted), [listed, totals].map(sorted));
}

/// Each part of over 10 us, in order of time, rounded to that and with the function that began it.
fn long_parts(database: &Database) -> String {
    let step = 10 * CYCLES_PER_MICROSECOND;
    database.value(&format!(
        "SELECT group_concat(part, ', ') FROM (
            SELECT format('%d %s %s', (cycles + {step} / 2) / {step} * 10, reason, coalesce(behind, function, '-')) AS part
            FROM interrupt_delays WHERE cycles > {step} ORDER BY raised_cycle, cycles DESC)"
    ))
}

#[test]
#[ignore = "needs the cross compiler"]
fn each_controller_splits_a_wait_by_its_reasons() {
    let scratch = compiled("delays.c", &[]);
    let start = "100 disabled -, 300 daif critical_section, 200 disabled disable, 70 daif held_twice";
    let on_a_gic = "400 priority set_priority_mask, 500 handler 30";
    for (options, name, rest) in [("", "gicv2", on_a_gic), (GICV3, "gicv3", on_a_gic), (PI, "pi", "500 handler 1")] {
        let database = scratch.record("a.db", "program", &format!("{options} -- {name}"));
        assert_eq!(long_parts(&database), format!("{start}, {rest}, 600 daif main"), "{name}");
        assert_parts_add_up(&database);
        // Of the two that mask in this function, the first began the wait.
        let sections = "SELECT count(*) FROM instructions AS i JOIN interrupt_delays AS d USING (function) \
            WHERE function = 'critical_section' AND i.word = 0xd50342df AND i.line > d.line";
        assert_eq!(database.value::<i64>(sections), 1);
    }
    let report = scratch.pmusim("report a.db").expect_status(0).stdout;
    for part in
        ["masked by DAIF", "in critical_section at delays.c:", "behind the handler of 1", "still pending", "svc"]
    {
        assert!(report.contains(part), "no {part:?} in:\n{report}");
    }
}

#[test]
#[ignore = "needs the cross compiler"]
fn the_parts_depend_neither_on_the_engine_nor_on_a_checkpoint() {
    let scratch = compiled("delays.c", &[]);
    let options = format!("program {GICV3} --set clock=100MHz");
    let (_, whole) = scratch.run_in_every_way(&format!("{options} -- gicv3"));
    scratch.pmusim(&format!("run -o first.db --until halfway --save saved {options} -- gicv3")).expect_status(0);
    scratch.pmusim("run --restore saved -o second.db").expect_status(0);
    let parts = |database: &Database| database.rows("SELECT * FROM interrupt_delays ORDER BY raised_cycle, cycles");
    assert_eq!([parts(&scratch.open("first.db")), parts(&scratch.open("second.db"))].concat(), parts(&whole));
}

#[test]
#[ignore = "needs the cross compiler"]
fn an_interrupt_for_el1_stays_pending_at_el2() {
    let scratch = Scratch::default();
    scratch.assemble(&format!("{ENABLE_40}; msr daifclr, #2; mov x0, #60000\n 1: subs x0, x0, #1; b.ne 1b; quit #0"));
    let database = scratch.record("a.db", "program", &format!("{PULSES} --set entry.el=2"));
    assert_eq!(database.value::<String>("SELECT group_concat(reason) FROM interrupt_delays"), "level");
}

const PULSES: &str = "--caches-on --set 'periodic_interrupts.tick={interrupt: 40, period: 10us}'";
const ENABLE_40: &str = "mov x9, #0x8000000; add x10, x9, #0x10000; mov w0, #1; str w0, [x9]; str w0, [x10]
    strb w0, [x9, #0x828]; mov w0, #0xff; str w0, [x10, #4]; mov w0, #1 << 8; str w0, [x9, #0x104]";

#[test]
#[ignore = "needs the cross compiler"]
fn every_pulse_is_taken_or_lost_or_pending() {
    let scratch = Scratch::default();
    // The counter makes 625 ticks in a period.
    scratch.assemble(&format!(
        ".macro until periods\n mov x2, \\periods * 625 + 300\n 1: mrs x1, cntvct_el0; cmp x1, x2; b.lo 1b\n .endm
         adr x0, vectors; msr vbar_el1, x0; {ENABLE_40}
         msr daifclr, #2; until 2; msr daifset, #2; until 12
         msr daifclr, #2; until 14; msr daifset, #2; until 20; quit #0
         .ltorg; .p2align 11\n vectors: .skip 0x280; ldr w0, [x10, #0xc]; str w0, [x10, #0x10]; eret"
    ));
    let database = scratch.record("a.db", "program", PULSES);
    let counts = "SELECT format('%d taken, %d lost, pending since %d with %d lost', taken, pulses, raised_cycle, lost_pulses) \
        FROM interrupt_totals, lost_pulses, pending_interrupts";
    assert_eq!(
        database.value::<String>(counts),
        format!("5 taken, 9 lost, pending since {} with 5 lost", 150 * CYCLES_PER_MICROSECOND)
    );
    assert_parts_add_up(&database);

    // The pulses at 30 and 150 us wait, and those from 40 to 120 us and from 160 us on are lost.
    let summary = "SELECT format('%d lost, pending: %s', (SELECT total(pulses) FROM lost_pulses), \
        (SELECT group_concat(format('%d us and %d lost', (cycles + 600) / 1200, lost_pulses)) FROM pending_interrupts))";
    for (option, microseconds, expected) in [
        ("--from", 75, "5 lost, pending: 55 us and 5 lost"),
        ("--from", 135, "0 lost, pending: 55 us and 5 lost"),
        ("--from", 175, "0 lost, pending: 55 us and 3 lost"),
        ("--until", 25, "0 lost, pending: "),
        ("--until", 75, "0 lost, pending: 45 us and 4 lost"),
        ("--until", 135, "9 lost, pending: "),
    ] {
        let stretch = format!("{option} cycle:{}", microseconds * CYCLES_PER_MICROSECOND);
        let database = scratch.record("a.db", "program", &format!("{PULSES} {stretch}"));
        assert_eq!(database.value::<String>(summary), expected, "{stretch}");
    }
}

#[test]
#[ignore = "needs the cross compiler"]
fn a_core_wakes_when_another_enables_its_interrupt_and_not_before() {
    let scratch = Scratch::default();
    scratch.assemble(
        "ldr x0, =0xc4000003; mov x1, #1; adr x2, second; hvc #0
         mov x9, #0x8000000; mov w0, #1; str w0, [x9]; mov w0, #2; strb w0, [x9, #0x828]
         mov x2, #6250\n 1: mrs x1, cntvct_el0; cmp x1, x2; b.lo 1b; mov w0, #1 << 8; str w0, [x9, #0x104]; b .
         second: mov x10, #0x8010000; mov w0, #1; str w0, [x10]; mov w0, #0xff; str w0, [x10, #4]; wfi
         mrs x1, cntvct_el0; mov x2, #625; udiv x1, x1, x2; quit x1",
    );
    scratch.run("a.db", "program", &format!("{PULSES} --cores 2")).expect_status(10);
}

#[test]
fn the_exceptions_and_the_interrupts_add_up_to_exc_taken() {
    for (program, options) in
        [("counts/access.elf", "--set entry.el=3"), ("counts/overflow.elf", ""), ("linux/tour.elf", "")]
    {
        let database = Scratch::default().record("a.db", workload(program), options);
        let listed = "SELECT (SELECT total(taken) FROM exceptions) + (SELECT total(taken) FROM interrupt_totals)";
        assert_eq!(database.value::<f64>(listed), database.total("EXC_TAKEN") as f64, "{program}");
        assert!(database.total("EXC_TAKEN") > 0);
    }
}

#[test]
#[ignore = "needs the cross compiler"]
fn an_exception_has_its_kind_its_address_and_its_handlers_cycles() {
    let scratch = Scratch::default();
    scratch.assemble(
        "adr x0, vectors; msr vbar_el1, x0; mov x1, #0x123400000000; mov x5, #3
         1: ldr x2, [x1]; add x1, x1, #8; subs x5, x5, #1; b.ne 1b; mrs x0, icc_pmr_el1; quit #0
         .ltorg; .p2align 11\n vectors: .skip 0x200
         mrs x3, cntvct_el0; add x3, x3, #625\n 1: mrs x4, cntvct_el0; cmp x4, x3; b.lo 1b
         mrs x0, elr_el1; add x0, x0, #4; msr elr_el1, x0; eret",
    );
    let rows = format!(
        "SELECT group_concat(format('%d %s %x %d %d', taken, kind, first_address, returned, \
         total_handler_cycles / {}), ', ') FROM (SELECT * FROM exceptions ORDER BY first_cycle)",
        10 * CYCLES_PER_MICROSECOND - 100
    );
    let database = scratch.record("a.db", "program", "--caches-on");
    assert_eq!(database.value::<String>(&rows), "3 data abort 123400000000 3 3, 1 undefined instruction 0 1 1");
}
