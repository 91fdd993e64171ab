//! Paced UARTs and DMA engines, as whole programs meet them.

use pmusim_tests::{Scratch, workload};

#[test]
fn a_program_waits_for_its_uart_and_loses_no_output_at_its_end_or_a_checkpoint() {
    for (board, uart, fifo_bytes) in [("rpi3", "uart", 16), ("zynqmp", "uart0", 64)] {
        let (scratch, program) = (Scratch::default(), workload(&format!("boards/{board}.elf")));
        let run = |name: &str, options: &str| {
            let stdout = scratch.run(name, &program, &format!("--board {board} {options}")).expect_status(0).stdout;
            (stdout, scratch.open(name).value::<i64>("SELECT cycles FROM run"))
        };
        let (whole, cycles) = run("paced.db", "");
        let (unpaced, unpaced_cycles) = run("unpaced.db", &format!("--set devices.{uart}.paced=false"));
        assert_eq!(whole, unpaced);
        // Ten bits at 115200 baud and 1.2 GHz. The first bytes of a burst only fill the FIFO.
        let sending = (whole.len() as i64 - 3 * fifo_bytes) * 104_167;
        assert!(cycles > unpaced_cycles + sending / 2, "{cycles} against {unpaced_cycles} and {sending}");

        let (before, _) = run("before.db", "--until cycle:3M --save saved");
        let after = scratch.pmusim("run --restore saved -o after.db").expect_status(0).stdout;
        assert!(!before.is_empty() && !after.is_empty());
        assert_eq!(before + &after, whole);
        let end = "SELECT end_cycle FROM run";
        assert_eq!(scratch.open("after.db").value::<i64>(end), scratch.open("paced.db").value::<i64>(end));
    }
}

#[test]
#[ignore = "needs aarch64-linux-gnu-gcc"]
fn a_thousand_bytes_at_115200_baud_take_87_milliseconds_in_every_engine() {
    let scratch = Scratch::default();
    scratch.assemble(
        "   mov x0, #0x9000000
            mov x1, #1000
        1:  ldr w2, [x0, #0x18]
            tbnz w2, #5, 1b
            strb w1, [x0]
            subs x1, x1, #1
            b.ne 1b
        2:  ldr w2, [x0, #0x18]
            tbnz w2, #3, 2b
            quit #0",
    );
    let options = "--set devices.uart.paced=true --set clock=10MHz";
    let (_, database) = scratch.run_in_every_way(&format!("program {options}"));
    // 24 MHz over 16 and 13 1/64 is 115246 baud.
    assert!((867_000..869_000).contains(&database.value::<i64>("SELECT cycles FROM run")));
    // Untimed, it never finds the FIFO full.
    assert!(scratch.record("b.db", "program", &format!("{options} --fast")).total("INST_RETIRED") < 5100);
}

#[test]
#[ignore = "needs aarch64-linux-gnu-gcc"]
fn one_setting_adds_a_dma_engine() {
    let scratch = Scratch::default();
    scratch.assemble(
        "   mov x0, #0xb000000
            adr x1, source
            adr x2, destination
            str x1, [x0]
            str x2, [x0, #8]
            mov w3, #1
            str w3, [x0, #0x10]
            str w3, [x0, #0x14]
        1:  ldr w3, [x0, #0x18]
            tbz w3, #1, 1b
            ldr w4, [x2]
            quit x4
        source: .word 0x112a
        destination: .word 0",
    );
    scratch.run("a.db", "program", "--set 'devices.dma={type: simple-dma, base: 0xb000000}'").expect_status(0x2a);
}
