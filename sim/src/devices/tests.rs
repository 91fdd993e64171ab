use super::*;
use crate::checkpoint::StoredAs;
use proptest::prelude::*;

const GICD: u64 = 0x800_0000;
const GICC: u64 = 0x801_0000;
const UART: u64 = 0x900_0000;
const CNTV_TVAL: SysReg = SysReg::new(3, 3, 14, 3, 0);
const CNTV_CTL: SysReg = SysReg::new(3, 3, 14, 3, 1);
const CNTVCT: SysReg = SysReg::new(3, 3, 14, 0, 2);
const CNTPCT: SysReg = SysReg::new(3, 3, 14, 0, 1);
const CNTKCTL: SysReg = SysReg::new(3, 0, 14, 1, 0);

fn at(el: u8) -> Privilege {
    Privilege { el, ..Privilege::default() }
}

/// A board's devices at 1 GHz, and the access that comes next.
struct Bench {
    devices: Devices,
    ram: Ram,
    next: BusAccess,
}

impl Bench {
    fn new(board: &str, settings: &[(&str, &str)], input: &[u8]) -> Bench {
        let settings =
            settings.iter().chain(&[("clock", "1GHz")]).map(|(key, value)| (key.to_string(), value.to_string()));
        let board = Board::load(board, &settings.collect::<Vec<_>>()).unwrap();
        let devices = Devices::new(&board, Console::new(input.to_vec(), Box::new(std::io::sink())));
        let next = BusAccess { core: 0, secure: board.entry.secure(), address: 0, bytes: 4, now: Cycle(0) };
        Bench { devices, ram: Ram::new(&[(0, 4096)]), next }
    }

    fn read(&mut self, address: u64) -> u64 {
        self.devices.read(BusAccess { address, ..self.next }).unwrap()
    }

    fn write(&mut self, address: u64, value: u64) {
        self.devices.write(BusAccess { address, ..self.next }, value, &self.ram).unwrap();
    }

    fn enable_gic(&mut self, interrupts: &[u64]) {
        for (address, value) in [(GICD, 3), (GICC, 3), (GICC + 4, 0xff)] {
            self.write(address, value);
        }
        interrupts.iter().for_each(|id| self.write(GICD + 0x100 + id / 32 * 4, 1 << (id % 32)));
    }

    fn irq(&self) -> Option<(u32, u64)> {
        self.devices.lines(self.next.core).irq.map(|pending| (pending.intid, pending.raised_cycle.0))
    }

    fn run_to(&mut self, now: u64) {
        self.next.now = Cycle(now);
        self.devices.advance(Cycle(now));
    }
}

#[test]
fn a_timer_interrupts_on_the_cycle_that_it_expires() {
    let mut bench = Bench::new("virt", &[], b"");
    bench.devices.write_timer(0, CNTV_TVAL, 100, at(1), Cycle(160)).unwrap();
    bench.devices.write_timer(0, CNTV_CTL, 1, at(1), Cycle(160)).unwrap();
    assert_eq!(bench.devices.next_deadline(), None, "the GIC would ignore it");
    bench.enable_gic(&[27]);
    assert_eq!(bench.devices.next_deadline(), Some(Cycle(110 * 16)));
    bench.run_to(5000);
    assert_eq!((bench.irq(), bench.devices.next_deadline()), (Some((27, 110 * 16)), None));
    assert_eq!((bench.read(GICC + 0xc), bench.irq()), (27, None));
    bench.write(GICC + 0x10, 27);
    assert!(bench.irq().is_some(), "the line is still high");
    bench.devices.write_timer(0, CNTV_CTL, 3, at(1), Cycle(5000)).unwrap();
    assert_eq!((bench.irq(), bench.devices.read_timer(0, CNTV_CTL, at(1), Cycle(5000))), (None, Ok(7)));
}

#[test]
fn the_counter_never_runs_backwards_between_cores() {
    let mut devices = Bench::new("virt", &[("cores", "2")], b"").devices;
    assert_eq!(devices.read_timer(0, CNTVCT, at(1), Cycle(1600)), Ok(100));
    assert_eq!(devices.read_timer(1, CNTVCT, at(1), Cycle(800)), Ok(100));
    assert_eq!(devices.read_timer(1, CNTVCT, at(1), Cycle(1616)), Ok(101));
}

#[test]
fn timer_registers_trap_by_level() {
    let mut devices = Bench::new("rpi3", &[], b"").devices;
    assert_eq!(devices.read_timer(0, CNTPCT, at(0), Cycle(0)), Err(Refusal::Trap(1)));
    devices.write_timer(0, CNTKCTL, 1, at(1), Cycle(0)).unwrap();
    assert_eq!(
        [CNTPCT, CNTVCT].map(|count| devices.read_timer(0, count, at(0), Cycle(0))),
        [Ok(0), Err(Refusal::Trap(1))]
    );
    devices.write_timer(0, SysReg::new(3, 4, 14, 1, 0), 0, at(2), Cycle(0)).unwrap();
    assert_eq!(
        [0, 1, 2].map(|el| devices.read_timer(0, CNTPCT, at(el), Cycle(0)).err()),
        [Some(Refusal::Trap(2)), Some(Refusal::Trap(2)), None]
    );
    assert_eq!(devices.write_timer(0, SysReg::new(3, 3, 14, 0, 0), 1, at(2), Cycle(0)), Err(Refusal::Undefined));
    let secure_timer = SysReg::new(3, 7, 14, 2, 1);
    assert_eq!(devices.read_timer(0, secure_timer, at(1), Cycle(0)), Err(Refusal::Undefined));
    assert_eq!(
        devices.read_timer(0, secure_timer, Privilege { secure: true, ..at(1) }, Cycle(0)),
        Err(Refusal::Trap(3))
    );
}

#[test]
fn the_event_stream_follows_a_bit_of_the_counter() {
    let mut devices = Bench::new("virt", &[], b"").devices;
    assert_eq!(devices.next_event(0, Cycle(0)), None);
    devices.write_timer(0, CNTKCTL, 3 << 4 | 4, at(1), Cycle(0)).unwrap();
    assert_eq!([0, 8 * 16].map(|now| devices.next_event(0, Cycle(now))), [Some(Cycle(8 * 16)), Some(Cycle(24 * 16))]);
}

#[test]
fn only_a_more_urgent_interrupt_preempts() {
    let mut bench = Bench::new("virt", &[], b"");
    bench.enable_gic(&[40, 41, 42]);
    bench.write(GICD + 0x400 + 40, 0x40_80_80);
    bench.write(GICD + 0x204, 1 << 8);
    assert_eq!(bench.read(GICC + 0xc), 40);
    bench.write(GICD + 0x204, 1 << 9);
    assert_eq!((bench.irq(), bench.read(GICC + 0xc)), (None, 1023));
    bench.write(GICD + 0x204, 1 << 10);
    assert_eq!((bench.read(GICC + 0xc), bench.read(GICC + 0x14)), (42, 0x40));
    bench.write(GICC + 0x10, 42);
    assert_eq!((bench.irq(), bench.read(GICC + 0x14)), (None, 0x80));
    bench.write(GICC + 0x10, 40);
    assert_eq!(bench.read(GICC + 0xc), 41);
}

#[test]
fn a_software_interrupt_names_its_sender() {
    let mut bench = Bench::new("virt", &[("cores", "4")], b"");
    bench.next = BusAccess { core: 2, now: Cycle(70), ..bench.next };
    bench.write(GICD + 0xf00, 1 << 24 | 5);
    bench.enable_gic(&[]);
    assert_eq!(bench.irq(), None, "it was for the others");
    bench.next.core = 3;
    bench.enable_gic(&[]);
    assert_eq!((bench.irq(), bench.read(GICC + 0xc)), (Some((5, 70)), 2 << 10 | 5));
}

#[test]
fn secure_interrupts_are_fiqs_that_non_secure_software_cannot_see() {
    let mut bench = Bench::new("virt", &[("entry.el", "3")], b"");
    bench.enable_gic(&[40]);
    bench.write(GICC, 0xb);
    bench.write(GICD + 0x204, 1 << 8);
    assert_eq!((bench.irq(), bench.devices.lines(0).fiq.map(|pending| pending.intid)), (None, Some(40)));
    bench.next.secure = false;
    assert_eq!((bench.read(GICD + 0x204), bench.read(GICC + 0xc)), (0, 1023));
    bench.next.secure = true;
    bench.write(GICD + 0x84, 1 << 8);
    assert_eq!((bench.irq(), bench.read(GICC + 0xc), bench.read(GICC + 0x20)), (Some((40, 0)), 1022, 40));
}

#[test]
fn a_gicv3_moves_its_interface_from_the_bus_to_system_registers() {
    let mask = SysReg::new(3, 0, 4, 6, 0);
    let who = GicAccessor { el: 1, ..GicAccessor::default() };
    for (kind, has_interface, has_redistributors) in [("gicv2", true, false), ("gicv3", false, true)] {
        let Bench { mut devices, next, .. } = Bench::new("virt", &[("devices.gic.type", kind)], b"");
        let answers = [GICC, 0x80a_0000].map(|address| devices.read(BusAccess { address, ..next }).is_some());
        assert_eq!(answers, [has_interface, has_redistributors]);
        assert_eq!(devices.check_gic(0, mask, false, &who).err(), has_interface.then_some(Refusal::Undefined));
    }
}

#[test]
fn a_device_that_is_disabled_at_the_controller_is_pending_from_when_it_fired() {
    let mut bench = Bench::new("rpi3", &[], b"");
    bench.write(0x3f00_3010, 7);
    assert_eq!(bench.devices.coming_in_vain().iter().map(|coming| coming.pending.intid).collect::<Vec<_>>(), [33]);
    bench.devices.catch_up(Cycle(50_000));
    let [waiting] = bench.devices.waiting() else { panic!("{:?}", bench.devices.waiting()) };
    assert_eq!(waiting.pending, PendingInterrupt { intid: 33, raised_cycle: Cycle(7000) });
    assert_eq!(waiting.obstacle, Some(Obstacle::Disabled(InterruptSource::new(0, 33))));
}

#[test]
fn input_waits_until_the_guest_listens_and_then_comes_at_the_baud_rate() {
    let mut bench = Bench::new("virt", &[], b"ab");
    bench.enable_gic(&[33]);
    assert_eq!((bench.read(UART + 0x18), bench.devices.next_deadline()), (0x90, None));
    bench.write(UART + 0x38, 0x10);
    bench.run_to(10_000_000);
    assert_eq!((bench.irq(), bench.read(UART), bench.irq()), (Some((33, 10_000_000)), b'a'.into(), None));
    bench.run_to(11_000_000);
    assert_eq!((bench.irq(), bench.read(UART)), (Some((33, 10_000_000 + 1_000_000_000 / 11_520)), b'b'.into()));
    assert_eq!(bench.devices.next_deadline(), None);
}

#[test]
fn a_periodic_interrupt_keeps_its_phase_however_late_it_is_served() {
    let mut bench = Bench::new("virt", &[("periodic_interrupts.fpga", "{interrupt: 121, period: 10us}")], b"");
    bench.enable_gic(&[121]);
    bench.run_to(35_000);
    assert_eq!((bench.irq(), bench.devices.next_deadline()), (Some((121, 10_000)), None));
    assert_eq!((bench.read(GICC + 0xc), bench.devices.next_deadline()), (121, Some(Cycle(40_000))));
    assert_eq!(bench.devices.lost_pulses().get(&121), Some(&2), "those at 20 and 30 us");
}

#[test]
fn stubs_read_as_told_and_nothing_else_answers() {
    let stub = "{base: 0xa000000, size: 4k, value: 7, values: {0x10: 0x11223344}}";
    let mut bench = Bench::new("virt", &[("stubs.fpga", stub)], b"");
    bench.write(0xa00_0000, 1);
    assert_eq!([0xa00_0000, 0xa00_0010].map(|address| bench.read(address)), [7, 0x1122_3344]);
    assert_eq!(bench.devices.read(BusAccess { address: 0xa00_0012, bytes: 1, ..bench.next }), Some(0x22));
    assert_eq!(bench.devices.read(BusAccess { address: 0xa00_0010, bytes: 8, ..bench.next }), Some(0x7_1122_3344));
    assert_eq!(bench.devices.read(BusAccess { address: 0xa00_1000, ..bench.next }), None);
}

#[test]
fn a_triple_timer_interval_is_one_more_than_its_register() {
    let mut bench = Bench::new("zynqmp", &[], b"");
    for (address, value) in
        [(0xf901_0000, 1), (0xf901_0108, 1 << 5), (0xff11_0004, 3), (0xff11_0028, 99), (0xff11_0064, 1)]
    {
        bench.write(address, value);
    }
    bench.write(0xff11_0010, 0x12);
    assert_eq!(bench.devices.next_deadline(), Some(Cycle(100 * 4 * 10)));
    bench.run_to(4400);
    assert_eq!([0xff11_001c, 0xff11_0058, 0xff11_0058].map(|address| bench.read(address)), [10, 1, 0]);
    assert_eq!(bench.devices.next_deadline(), Some(Cycle(8000)));
}

#[test]
fn stored_devices_that_no_run_could_have_saved_are_refused() {
    let refusal = |board: &str, damage: fn(&mut stored::Devices)| {
        let mut stored = Bench::new(board, &[], b"").devices.to_stored();
        damage(&mut stored);
        Devices::from_stored(stored).err().map(|error| error.to_string()).unwrap_or_default()
    };
    assert_eq!(refusal("virt", |_| {}), "");
    assert!(refusal("virt", |stored| stored.world.clock.hz = 0).contains("clock"));
    assert!(refusal("virt", |stored| stored.timers.frequency = 0).contains("no frequency"));
    assert!(refusal("virt", |stored| stored.devices.clear()).contains("no device"));
    assert!(refusal("rpi3", |stored| stored.cores.clear()).contains("cores"));
    assert!(refusal("rpi3", |stored| stored.pmu_interrupt = 12).contains("does not fit"));
    assert!(refusal("zynqmp", |stored| stored.devices[0].interrupts = 192..193).contains("does not fit"));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn no_access_panics_and_a_checkpoint_loses_nothing(
        board in prop::sample::select(&["pine64", "rpi3", "zynqmp"][..]),
        steps in prop::collection::vec(any::<(prop::sample::Index, u16, u64, u8, u16)>(), 600),
    ) {
        let mut benches = [(); 2].map(|()| Bench::new(board, &[], b""));
        let mut now = 0;
        for (step, (window, offset, value, choice, delay)) in steps.into_iter().enumerate() {
            if step == 300 {
                benches[1].devices = Devices::from_stored(benches[1].devices.to_stored()).unwrap();
                benches[1].devices.restore(Console::default(), 1_000_000_000, Cycle(now));
            }
            now += u64::from(delay);
            let (core, bytes) = (usize::from(choice % 4), [1, 4, 4, 8][usize::from(choice >> 2) % 4]);
            let offset = u64::from(offset) % [0x80, 0x1004][usize::from(offset >> 15)] / bytes * bytes;
            let address = window.get(&benches[0].devices.windows).range.start + offset;
            let (secure, lagging) = (choice & 16 != 0, now.saturating_sub(value % 999));
            let access = BusAccess { core, secure, address, bytes: bytes as usize, now: Cycle(lagging) };
            let timer = SysReg::new(3, [3, 4][step % 2], 14, choice >> 6, (delay % 4) as u8);
            let [first, second] = benches.each_mut().map(|Bench { devices, ram, .. }| {
                devices.write(access, value >> (delay % 64), ram);
                let refusal = devices.write_timer(core, timer, value >> (delay % 64), at(2), Cycle(now));
                (devices.read(access), refusal, devices.next_event(core, Cycle(now)), devices.lines(core), devices.next_deadline())
            });
            prop_assert_eq!(first, second);
        }
    }
}
