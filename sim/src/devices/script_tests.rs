//! Devices driven by scripts in the language of QEMU's test protocol, so that QEMU can vouch for the expected values.
//!
//! `readl ADDRESS VALUE [MASK]` expects a value. `wait NANOSECONDS` and `irq INTID CYCLE` are ours alone, and QEMU, which
//! finishes everything at once, skips them.

use super::*;
use crate::checkpoint::StoredAs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

const VIRT: &str = "
    # The clock's identity, and an alarm for the present second.
    readl 0x9010fe0 0x31; readl 0x9010fe8 0x14; readl 0x9010ffc 0xb1; readl 0x901000c 1
    writel 0x9010008 0x1000; readl 0x9010008 0x1000; readl 0x9010000 0x1000 0xff00
    writel 0x9010004 0x2000; readl 0x9010004 0x2000; readl 0x9010014 0
    # Pins 0 to 3 are outputs, and the address masks the data.
    readl 0x9030fe0 0x61; writel 0x9030400 0xf; writel 0x9030018 0xff; readl 0x90303fc 6; readl 0x9030010 4
    # The first and the last virtio slot.
    readl 0xa000000 0x74726976; readl 0xa000004 1; readl 0xa000008 0; readl 0xa003e0c 0x554d4551; readl 0xa003e10 0
    # The host bridge, its second function, and the next slot.
    readl 0x4010000000 0x81b36; readw 0x401000000a 0x600; readb 0x401000000e 0; readl 0x4010000010 0
    readl 0x4010001000 0xffffffff; readw 0x4010008000 0xffff
    # fw_cfg's signature by bytes and words, its features, and the size of a kernel.
    writew 0x9020008 0; readb 0x9020000 0x51; readw 0x9020000 0x4d45; readl 0x9020000 0x55; readb 0x9020000 0
    writew 0x9020008 0x100; readl 0x9020000 3; writew 0x9020008 0x800; readl 0x9020000 0
    readq 0x9020010 0x47464320554d4551
    # By DMA: six bytes of the signature, and then a write, which is refused.
    writeq 0x41000100 0xffffffffffffffff; writeq 0x41000000 0x060000000a000000; writeq 0x41000008 0x0001004100000000
    writeq 0x9020010 0x0000004100000000; readl 0x41000000 0; readq 0x41000100 0xffff0000554d4551
    writel 0x41000000 0x18000000; writel 0x9020014 0x00000041; readl 0x41000000 0x01000000
";

const PI: &str = "
    # The frame buffer is asked for before its size is set: 800 by 600 pixels of 32 bits.
    writeq 0x1000 0x68; writeq 0x1008 0x800048003; writeq 0x1010 0x32000000000; writel 0x1018 600
    writel 0x101c 0x48005; writeq 0x1020 4; writel 0x1028 32
    writel 0x102c 0x48004; writeq 0x1030 8; writeq 0x1038 0x25800000320
    writeq 0x1040 0x800040001; writeq 0x1048 0x100000000000; writel 0x1050 0
    writel 0x1054 0x40008; writeq 0x1058 4; writeq 0x1060 0
    writel 0x3f00b8a0 0xc0001008; readl 0x3f00b880 0xc0001008; readl 0x1004 0x80000000
    readl 0x1048 0x80000008; readl 0x104c 0x3c100000 0x3fffffff; readl 0x1050 1920000; readl 0x1060 3200
    # The older call: 64 by 32 pixels of 16 bits.
    writeq 0x1100 0x2000000040; writeq 0x1108 0x2000000040; writeq 0x1110 0x1000000000
    writel 0x3f00b8a0 0x1101; readl 0x3f00b880 0 0xfffffff0; readl 0x1110 128; readl 0x1124 4096
    # A chain on channel 5 copies 8 bytes, and then fills two rows of 8 that are 16 apart.
    writeq 0x3000 0x1122334455667788
    writeq 0x2000 0xc000300000000110; writeq 0x2008 0x8c0003100; writeq 0x2010 0xc000202000000000
    writeq 0x2020 0xc000300400000013; writeq 0x2028 0x10008c0003200; writeq 0x2030 0x80000
    writel 0x3f007504 0xc0002000; writel 0x3f007500 1; wait 1000
    readl 0x3f007500 6 7; readl 0x3f007504 0; readl 0x3f007fe0 0x20; readl 0x3f007514 0 0xffff
    readq 0x3100 0x1122334455667788; readq 0x3108 0
    readq 0x3200 0x1122334411223344; readq 0x3208 0; readq 0x3210 0x1122334411223344; readq 0x3220 0
    writel 0x3f007500 6; readl 0x3f007500 0 7; readl 0x3f007fe0 0
    # Random numbers are ready.
    writel 0x3f104004 0x40000; writel 0x3f104000 1; readl 0x3f104004 0x1040000
    # No card answers either controller.
    writel 0x3f202000 0x8008; readl 0x3f202000 0x4008; readl 0x3f202020 0x40; writel 0x3f202020 0x40; readl 0x3f202020 0
    readl 0x3f300024 0x1fa0000; readl 0x3f300040 0x52134b4; readl 0x3f3000fc 0x24020000
    writel 0x3f30002c 0x1000000; readl 0x3f30002c 0; writel 0x3f30002c 5; readl 0x3f30002c 7
    writel 0x3f300034 0xffffffff; writel 0x3f30000c 0x8020000; readl 0x3f300030 0x18000 0xffff8000
    writel 0x3f300030 0xffffffff; readl 0x3f300030 0
    # USB resets at once, and its port stays empty.
    readl 0x3f980040 0x4f54294a; readl 0x3f980048 0x250dc016; writel 0x3f980010 1; readl 0x3f980010 0x80000000
    readl 0x3f980014 1 1; writel 0x3f980440 0x1100; writel 0x3f980440 0x1000; readl 0x3f980440 0x1000
    writel 0x3f980500 0xc0000000; readl 0x3f980500 0 0x80000000; readl 0x3f980508 2
";

const ZYNQ: &str = "
    # Local loopback, with a trigger of two bytes.
    writel 0xff000000 0x17; writel 0xff000004 0x220; writel 0xff000020 2; readl 0xff00002c 0xa 0xf
    writel 0xff000030 0x5a; wait 100000; readl 0xff00002c 8 0xf
    writel 0xff000030 0x79; wait 100000; readl 0xff00002c 9 0xf; readl 0xff000014 1 1
    readl 0xff000030 0x5a; readl 0xff000030 0x79; readl 0xff00002c 0xa 0xf
    # The SD controller's narrow registers share words.
    readl 0xff160040 0x37ec6481; writew 0xff16002c 5; writeb 0xff16002e 0xe; readl 0xff16002c 0xe0007
    writel 0xff160034 0xffffffff; writew 0xff16000c 0; readw 0xff160032 0; writew 0xff16000e 0x802; readw 0xff160032 1
";

fn steps(script: &str) -> impl Iterator<Item = (&str, &str, Vec<u64>)> {
    let lines = script.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
    lines.flat_map(|line| line.split("; ")).map(|step| {
        let (verb, numbers) = step.split_once(' ').unwrap();
        let number = |text: &str| text.strip_prefix("0x").map_or(text.parse(), |hex| u64::from_str_radix(hex, 16));
        (step, verb, numbers.split(' ').map(|text| number(text).unwrap()).collect())
    })
}

#[track_caller]
fn assert_read(step: &str, numbers: &[u64], value: u64) {
    assert_eq!(format!("{:#x}", value & numbers.get(2).unwrap_or(&u64::MAX)), format!("{:#x}", numbers[1]), "{step}");
}

/// At 1 GHz, so that a cycle is a nanosecond. Before each step the devices are looked at as by a debugger, and saved and
/// restored, neither of which may show.
fn run(board: &str, settings: &[(&str, &str)], script: &str) {
    let settings = settings.iter().chain(&[("clock", "1GHz")]).map(|(key, value)| (key.to_string(), value.to_string()));
    let board = Board::load(board, &Vec::from_iter(settings)).unwrap();
    for is_disturbed in [false, true] {
        let ram = Ram::new(&Vec::from_iter(board.memory.values().map(|region| (region.base.0, region.size.0))));
        let (mut devices, mut now) = (Devices::new(&board, Console::default()), Cycle::RESET);
        for (step, verb, numbers) in steps(script) {
            let (address, bytes) = (numbers[0], 1 << "bwlq".find(&verb[verb.len() - 1..]).unwrap_or(0));
            let access = BusAccess { core: 0, secure: board.entry.secure(), address, bytes, now };
            if is_disturbed {
                devices.peek(access);
                devices = Devices::from_stored(devices.to_stored()).unwrap();
                devices.restore(Console::default(), board.clock.0, now);
            }
            match verb {
                "wait" => {
                    now = Cycle(now.0 + numbers[0]);
                    devices.advance(now);
                }
                "irq" => {
                    let pending = devices.lines(0).irq.map(|irq| vec![irq.intid.into(), irq.raised_cycle.0]);
                    assert_eq!(pending.unwrap_or(vec![0]), numbers, "{step}, at {}", now.0);
                }
                _ if verb.starts_with("write") => {
                    let in_ram = ram.write(address, &numbers[1].to_le_bytes()[..bytes]);
                    in_ram.or_else(|| devices.write(access, numbers[1], &ram)).expect(step);
                }
                _ => {
                    let in_ram = ram.read_u64(address).map(|value| value & byte_mask(bytes));
                    assert_read(step, &numbers, in_ram.or_else(|| devices.read(access)).expect(step));
                }
            }
        }
    }
}

#[test]
fn idle_devices_answer_as_scripted() {
    for (board, script) in [("virt", VIRT), ("rpi3", PI), ("zynqmp", ZYNQ)] {
        run(board, &[], script);
    }
}

#[test]
#[ignore = "needs qemu-system-arm"]
fn qemus_devices_answer_the_same() {
    for (machine, script) in [("virt -cpu cortex-a53", VIRT), ("raspi3b", PI), ("xlnx-zcu102", ZYNQ)] {
        let options = "-S -nic none -display none -monitor none -serial null -qtest stdio -qtest-log none";
        let mut qemu = Command::new("timeout");
        qemu.args(format!("60 qemu-system-aarch64 -M {machine} {options}").split(' ')).env("QEMU_AUDIO_DRV", "none");
        let mut qemu = qemu.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let (mut input, mut output) = (qemu.stdin.take().unwrap(), BufReader::new(qemu.stdout.take().unwrap()).lines());
        let answers =
            Vec::from_iter(steps(script).filter(|(_, verb, _)| *verb != "wait").map(|(step, verb, numbers)| {
                writeln!(input, "{verb} {} {}", numbers[0], numbers[1]).unwrap();
                (step, numbers, output.next().unwrap().unwrap())
            }));
        rustix::process::kill_process(rustix::process::Pid::from_child(&qemu), rustix::process::Signal::TERM).unwrap();
        qemu.wait().unwrap();
        for (step, numbers, answer) in answers.iter().filter(|(step, ..)| step.starts_with("read")) {
            assert_read(step, numbers, u64::from_str_radix(answer.trim_start_matches("OK 0x"), 16).unwrap());
        }
    }
}

/// Lets the interrupts from 32 to 63 through.
const VIRT_GIC: &str = "writel 0x8000000 1; writel 0x8010000 1; writel 0x8010004 0xff; writel 0x8000104 0xffffffff\n";

#[test]
fn the_clock_starts_in_2024_and_its_alarm_rings_on_the_second() {
    let script = "readl 0x9010000 1704067200; writel 0x9010004 1704067202; writel 0x9010010 1
        wait 1999999999; irq 0; readl 0x9010000 1704067201; wait 5; irq 34 2000000000; readl 0x9010018 1
        writel 0x901001c 1; irq 0; writel 0x9010008 7; wait 1000000000; readl 0x9010000 8";
    run("virt", &[], &[VIRT_GIC, script].concat());
}

#[test]
fn a_pl011_on_virt_takes_no_time_unless_it_is_paced() {
    // 1 Mbaud from 24 MHz, so that a byte takes 10 us. The first leaves the FIFO after half a bit.
    let set_up = "writel 0x9000024 1; writel 0x9000028 32; writel 0x900002c 0x70; writel 0x9000038 0x20\n";
    let fill = [VIRT_GIC, set_up, &"writel 0x9000000 0x41\n".repeat(16)].concat();
    run("virt", &[], &(fill.clone() + "readl 0x9000018 0x90; irq 33 0"));
    // The interrupt comes when half of the FIFO is free.
    let paced = "readl 0x9000018 0x38; wait 500; readl 0x9000018 0x18; irq 0; wait 80000; irq 33 70500
        wait 70000; readl 0x9000018 0x98; wait 9999; readl 0x9000018 0x98; wait 1; readl 0x9000018 0x90
        # With no FIFO it holds one byte beside the one that it sends, here with parity and two stop bits.
        writel 0x900002c 0x6a; writel 0x9000000 0x41; irq 0; wait 500; writel 0x9000000 0x41
        wait 11999; readl 0x9000018 0x38; wait 1; readl 0x9000018 0x98; irq 33 173000";
    run("virt", &[("devices.uart.paced", "true")], &(fill + paced));
}

#[test]
fn the_pis_uarts_follow_their_divisors_and_the_clock_that_the_firmware_is_told_to_set() {
    let script = "
        # As the firmware leaves them, a byte and the half bit before it take 91 us.
        writel 0x3f201000 0x41; writel 0x3f215040 0x41; wait 90500; readl 0x3f201018 8 8; readl 0x3f215054 0x20
        wait 1000; readl 0x3f201018 0 8; readl 0x3f215054 0x60
        # 4 MHz over 16 and 2 is 125 kbaud.
        writeq 0x1000 0x24; writeq 0x1008 0xc00038002; writeq 0x1010 0x200000000; writel 0x1018 4000000
        writel 0x3f00b8a0 0x1008; writel 0x3f201024 2; writel 0x3f201028 0
        writel 0x3f201000 0x41; wait 83999; readl 0x3f201018 8 8; wait 1; readl 0x3f201018 0 8
        # 250 MHz over 8 and 25 is 1.25 Mbaud.
        writel 0x3f21504c 0x83; writel 0x3f215040 24; writel 0x3f215044 0; writel 0x3f21504c 3; readl 0x3f215068 24
    ";
    let full = "readl 0x3f215054 0; readl 0x3f215064 0x8000024; writel 0x3f215044 2; writel 0x3f00b210 0x20000000
        irq 0; wait 60000; irq 61 231900";
    run("rpi3", &[], &[script, &"writel 0x3f215040 0x41\n".repeat(8), full].concat());
}

#[test]
fn the_zynqs_uart_hears_itself_at_its_baud_rate() {
    // 100 MHz over 10 and 10 is 1 Mbaud. The receiver times out after 8 bits of silence.
    let set_up = "writel 0xf9010000 1; writel 0xf9020000 1; writel 0xf9020004 0xff; writel 0xf9010104 0x200000
        writel 0xf9010834 0x100; writel 0xff000018 10; writel 0xff000034 9; writel 0xff000004 0x220\n";
    let script = "readl 0xff00002c 0x6812; readl 0xff000014 0x1c10; writel 0xff000014 0xffff; writel 0xff000008 8
        wait 635000; irq 53 630500; readl 0xff00002c 0x809; writel 0xff00000c 8
        writel 0xff00001c 2; writel 0xff000008 0x100; irq 0; wait 20000; irq 53 648500; readl 0xff00002c 0xd
        writel 0xff000030 0; wait 20000; readl 0xff000014 0x20 0x20; writel 0xff000000 0x15; readl 0xff00002c 0xa";
    run("zynqmp", &[], &[set_up, &"writel 0xff000030 0x41\n".repeat(65), script].concat());
}

#[test]
fn the_arm_timer_reloads_a_step_after_it_reaches_zero() {
    // 250 MHz over 250 is a step each microsecond. The free counter has 250 MHz over 2.
    let script = "readl 0x3f00b408 0x3e0020; readl 0x3f00b40c 0x544d5241; writel 0x3f00b218 1
        writel 0x3f00b41c 249; writel 0x3f00b400 9; writel 0x3f00b408 0x102a2
        wait 4000; readl 0x3f00b404 5; readl 0x3f00b420 500; irq 0; wait 5500; irq 96 9000; readl 0x3f00b404 0
        writel 0x3f00b40c 0; irq 0; wait 500; readl 0x3f00b404 9; writel 0x3f00b418 99; readl 0x3f00b404 9
        wait 12000; irq 96 19000; readl 0x3f00b404 97";
    run("rpi3", &[], script);
}

#[test]
fn a_dma_channel_reports_each_block_in_its_time_and_survives_rings_and_bad_addresses() {
    let script = "
        # A block of 968 bytes leads to itself. With its own 32 it takes 1 us.
        writel 0x3f00b210 0x10000; writeq 0x2000 0x300000000111; writeq 0x2008 0x3c800004000; writel 0x2014 0x2000
        writel 0x3f007004 0x2000; writel 0x3f007000 1; wait 999; irq 0; readl 0x3f007014 968; wait 5000; irq 48 1000
        writel 0x3000 7; writel 0x3f007000 5; irq 0; readl 0x4000 7; wait 1000; irq 48 6999
        writel 0x3f007000 0x80000000; irq 0; readl 0x3f007000 0
        # It waits for ever for a peripheral to ask, and fails on one that it does not wait for.
        writel 0x2000 0x50141; writel 0x2008 0x7e20c018; writel 0x3f007004 0x2000; writel 0x3f007000 1
        wait 9000; readl 0x3f007000 0x21
        writel 0x2000 0x101; writel 0x3f007004 0x2000; writel 0x3f007000 1; wait 9000; readl 0x3f007000 0x100";
    run("rpi3", &[], script);
}

#[test]
fn the_simple_engine_copies_at_its_rate_and_refuses_what_is_not_ram() {
    let engine = [("devices.dma", "{type: simple-dma, base: 0xa000000, interrupt: 40, bandwidth: 100MB/s}")];
    let script = "writeq 0x40000000 0x1122334455667788; writeq 0xa000000 0x40000001; writeq 0xa000008 0x40001000
        writel 0xa000010 5; writel 0xa000014 3; readl 0xa000014 2; wait 49; readl 0xa000018 1; irq 0
        wait 9; irq 40 50; readl 0xa000018 2; readq 0x40001000 0x3344556677; writel 0xa000018 2; irq 0
        writel 0xa000008 0x7ffffff8; writel 0xa000010 9; writel 0xa000014 1; readl 0xa000018 6; readq 0x7ffffff8 0; irq 0";
    run("virt", &engine, &[VIRT_GIC, script].concat());
}

#[test]
fn each_pi_gives_its_revision_and_an_answer_stays_within_its_tag() {
    for (board, revision) in [("rpi3", "0xa02082"), ("rpi3bplus", "0xa020d3")] {
        // The serial number has room for only half of itself.
        let script = "writeq 0x1000 0x2c; writeq 0x1008 0x400010004; writel 0x1018 0x10002; writel 0x101c 4
            writel 0x3f00b8a0 0x1008; readl 0x1010 0x80000008; readl 0x1018 0x10002; readl 0x1024 ";
        run(board, &[], &[script, revision].concat());
    }
}

#[test]
fn random_numbers_follow_the_seed() {
    let draws = |seed: &str| {
        let board = Board::load("rpi3", &[("seed".into(), seed.into())]).unwrap();
        let mut devices = Devices::new(&board, Console::default());
        let access = BusAccess { core: 0, secure: false, address: 0x3f10_4008, bytes: 4, now: Cycle::RESET };
        [(); 2].map(|()| devices.read(access).unwrap())
    };
    assert_eq!(draws("1"), draws("1"));
    assert!(draws("1") != draws("2") && draws("1")[0] != draws("1")[1]);
}

#[test]
fn waiting_to_send_takes_no_input_but_a_guest_that_always_sends_still_gets_it() {
    let board = Board::load("rpi3", &[("clock".into(), "1GHz".into())]).unwrap();
    let (mut devices, ram) =
        (Devices::new(&board, Console::new(b"q".into(), Box::new(std::io::sink()))), Ram::new(&[]));
    let mut sent = 0;
    for now in (0..200_000).map(|microseconds| Cycle(1000 * microseconds)) {
        let at = |address| BusAccess { core: 0, secure: false, address, bytes: 4, now };
        match devices.read(at(0x3f20_1018)).unwrap() & 0x30 {
            0x10 => sent += devices.write(at(0x3f20_1000), 0, &ram).map_or(0, |()| 1),
            0x30 => {}
            _ => break,
        }
    }
    assert!((1024..1030).contains(&sent), "{sent}");
}
