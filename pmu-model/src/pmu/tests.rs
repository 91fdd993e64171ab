use super::*;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

const E: u64 = 1;
const ALL: u64 = 0xffff_ffff;
const CYCLES: PmuRegister = PmuRegister::Count(CYCLE_COUNTER);
const NSH: u64 = 1 << 27;

/// A PMU on a core that does whatever the test says.
#[derive(Clone, Default)]
struct Bench {
    pmu: Pmu,
    totals: Totals,
}

fn at(el: u8, secure: bool) -> PmuContext {
    PmuContext { el, secure, ..PmuContext::default() }
}

impl Bench {
    fn counting(code: u64) -> Bench {
        let mut bench = Bench::default();
        bench.write(PmuRegister::Type(0), code);
        bench.write(PmuRegister::EnableSet, ALL);
        bench.write(PmuRegister::Control, E);
        bench
    }

    fn cycle(&self) -> Cycle {
        Cycle(self.totals[Event::CPU_CYCLES])
    }

    /// Runs two instructions in each cycle.
    fn run(&mut self, cycles: u64) {
        self.totals[Event::CPU_CYCLES] += cycles;
        self.totals[Event::INST_RETIRED] += 2 * cycles;
    }

    fn enter(&mut self, context: PmuContext) {
        self.pmu.set_context(context, self.cycle(), || self.totals.clone());
    }

    fn read(&mut self, register: PmuRegister) -> u64 {
        self.pmu.read(register, &self.totals, self.cycle())
    }

    fn write(&mut self, register: PmuRegister, value: u64) {
        self.pmu.write(register, value, &self.totals, self.cycle());
    }
}

#[test]
fn registers_keep_only_their_fields() {
    let mut bench = Bench::default();
    assert_eq!(bench.read(PmuRegister::Control), 0x4103_3000);
    assert_eq!([0, 1].map(|half| bench.read(PmuRegister::CommonEvents(half))), [0x67ff_bfff, 0]);
    for (register, kept) in [
        (PmuRegister::Control, 0x4103_3079),
        (PmuRegister::EnableSet, 0x8000_003f),
        (PmuRegister::OverflowSet, 0x8000_003f),
        (PmuRegister::InterruptSet, 0x8000_003f),
        (PmuRegister::Select, 31),
        (PmuRegister::UserEnable, 15),
        (PmuRegister::Count(5), 0xffff_ffff),
        (CYCLES, u64::MAX),
        (PmuRegister::Type(5), 0xfc00_03ff),
        (PmuRegister::Type(CYCLE_COUNTER), 0xfc00_0000),
    ] {
        bench.write(register, u64::MAX);
        assert_eq!(bench.read(register), kept, "{register}");
    }
}

#[test]
fn the_selector_reaches_only_counters_that_exist() {
    for (select, event_type, count) in [(2, 0xfc00_03ff, ALL), (6, 0, 0), (30, 0, 0), (31, 0xfc00_0000, 0)] {
        let mut bench = Bench::default();
        bench.write(PmuRegister::Select, select);
        bench.write(PmuRegister::SelectedType, ALL);
        bench.write(PmuRegister::SelectedCount, ALL);
        assert_eq!(
            (bench.read(PmuRegister::SelectedType), bench.read(PmuRegister::SelectedCount)),
            (event_type, count)
        );
        assert_eq!(bench.read(CYCLES), 0);
    }
}

#[test]
fn access_checks_apply_in_order() {
    let check = |register: PmuRegister, write, user, context| register.check(write, user, &context);
    let trapping = |el, secure| PmuContext { mdcr_el2: 0x46, mdcr_el3: 0x40, ..at(el, secure) };
    assert_eq!(check(PmuRegister::UserEnable, true, 15, trapping(0, false)), Err(Denied::Undefined));
    assert_eq!(check(PmuRegister::Count(6), false, 0, at(3, true)), Err(Denied::Undefined));
    assert_eq!(check(CYCLES, false, 0, trapping(0, false)), Err(Denied::User { to: 1 }));
    assert_eq!(check(CYCLES, false, 0, PmuContext { tge: true, ..at(0, false) }), Err(Denied::User { to: 2 }));
    assert_eq!(check(CYCLES, false, 0, PmuContext { tge: true, ..at(0, true) }), Err(Denied::User { to: 1 }));
    assert_eq!(check(CYCLES, false, 4, trapping(0, false)), Err(Denied::Trapped { to: 2 }));
    assert_eq!(check(CYCLES, false, 0, trapping(1, true)), Err(Denied::Trapped { to: 3 }));
    assert_eq!(check(CYCLES, false, 0, trapping(2, false)), Err(Denied::Trapped { to: 3 }));
    assert_eq!(check(CYCLES, false, 0, trapping(3, true)), Ok(()));
    let tpmcr = PmuContext { mdcr_el2: 0x26, ..at(1, false) };
    assert_eq!(check(PmuRegister::Control, false, 0, tpmcr), Err(Denied::Trapped { to: 2 }));
    assert_eq!(check(CYCLES, false, 0, tpmcr), Ok(()));
}

#[test]
fn a_context_change_needs_no_totals_unless_a_counter_starts_or_stops() {
    for mut bench in [Bench::default(), Bench::counting(0x08)] {
        bench.pmu.set_context(at(0, false), Cycle::RESET, || unreachable!());
    }
}

#[test]
fn a_counter_keeps_what_it_counted_before_its_filter_stopped_it() {
    let mut bench = Bench::counting(0x08);
    for (el, cycles) in [(1, 1), (2, 10), (0, 100)] {
        bench.enter(at(el, false));
        bench.run(cycles);
    }
    assert_eq!((bench.read(PmuRegister::Count(0)), bench.read(CYCLES)), (202, 101));
}

#[test]
fn secure_state_counts_events_only_if_allowed() {
    for inputs in 0..32 {
        let [dbgen, niden, spiden, spniden, spme] = [0, 1, 2, 3, 4].map(|bit| inputs >> bit & 1 != 0);
        let mut bench = Bench::counting(0x08);
        bench.pmu.authentication = Authentication { dbgen, niden, spiden, spniden };
        bench.enter(PmuContext { mdcr_el3: u64::from(spme) << 17, ..at(3, true) });
        bench.run(5);
        bench.write(PmuRegister::Control, E | 1 << 5);
        bench.run(100);
        let allowed = spme || (inputs & 3 != 0 && inputs & 12 != 0);
        assert_eq!((bench.read(PmuRegister::Count(0)), bench.read(CYCLES)), if allowed { (210, 105) } else { (0, 5) });
    }
}

#[test]
fn hpmn_hides_counters_and_gives_them_their_own_enable() {
    let split = |el, hpme: u64| PmuContext { mdcr_el2: 2 | hpme << 7, ..at(el, false) };
    let mut bench = Bench::counting(0x08);
    bench.enter(split(2, 0));
    bench.write(PmuRegister::Type(2), 0x08);
    bench.enter(split(1, 0));
    bench.run(1);
    bench.enter(split(1, 1));
    bench.run(10);
    assert_eq!(bench.read(PmuRegister::Control) >> 11 & 31, 2);
    assert_eq!((bench.read(PmuRegister::EnableSet), bench.read(PmuRegister::Count(2))), (0x8000_0003, 0));
    bench.write(PmuRegister::EnableClear, ALL);
    bench.write(PmuRegister::Control, 0b110);
    bench.run(100);
    bench.enter(split(2, 1));
    assert_eq!([0, 2].map(|counter| bench.read(PmuRegister::Count(counter))), [0, 220]);
}

#[test]
fn the_interrupt_needs_the_flag_its_mask_and_the_master_enable() {
    let mut bench = Bench::default();
    bench.write(PmuRegister::OverflowSet, 0x20);
    bench.write(PmuRegister::InterruptSet, 0x20);
    assert!(!bench.pmu.interrupt());
    bench.write(PmuRegister::Control, E);
    assert!(bench.pmu.interrupt());
    bench.enter(PmuContext { mdcr_el2: 5, ..at(1, false) });
    assert!(!bench.pmu.interrupt());
    bench.enter(PmuContext { mdcr_el2: 0x85, ..at(1, false) });
    assert!(bench.pmu.interrupt());
}

#[test]
fn a_chained_pair_counts_every_wrap_between_two_reads() {
    let mut bench = Bench::counting(0x11);
    bench.write(PmuRegister::Type(1), 0x1e);
    bench.write(PmuRegister::Type(2), 0x1e);
    bench.run(0x3_0000_0007);
    assert_eq!([0, 1, 2].map(|counter| bench.read(PmuRegister::Count(counter))), [7, 3, 0]);
    assert_eq!((bench.read(CYCLES), bench.read(PmuRegister::OverflowSet)), (0x3_0000_0007, 0x8000_0001));
}

#[test]
fn the_divider_keeps_its_remainder_and_yields_to_lc() {
    let mut bench = Bench::counting(0x11);
    bench.write(PmuRegister::Control, E | 1 << 3);
    for cycles in 1..=200 {
        bench.run(1);
        assert_eq!((bench.read(CYCLES), bench.read(PmuRegister::Count(0))), (cycles / 64, cycles));
    }
    bench.write(PmuRegister::Control, E | 1 << 3 | 1 << 6);
    bench.run(1 << 32);
    assert_eq!((bench.read(CYCLES), bench.read(PmuRegister::OverflowSet) >> 31), ((1 << 32) + 3, 0));
}

#[test]
fn power_down_forgets_everything() {
    let mut bench = Bench::counting(0x08 | NSH);
    bench.write(PmuRegister::UserEnable, 15);
    bench.run(5);
    bench.pmu.power_down();
    assert_eq!(bench.pmu, Pmu::default());
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(53), failure_persistence: None, ..Config::default() })]

    #[test]
    fn polling_by_the_deadline_interrupts_at_the_same_point_as_always_polling(
        (counter, code, control) in prop::sample::select(&[(0, 0x08, E), (0, 0x11, E), (31, 0, E), (31, 0, E | 8)][..]),
        chained: bool,
        headroom in 0..40u64,
        blocks in prop::collection::vec(0..40u64, 300),
    ) {
        let mut eager = Bench::counting(code);
        eager.write(PmuRegister::Control, control);
        eager.write(PmuRegister::Count(counter), ALL - headroom);
        eager.write(PmuRegister::Type(1), 0x1e);
        eager.write(PmuRegister::Count(1), ALL);
        eager.write(PmuRegister::InterruptSet, if chained && counter == 0 { 2 } else { 1 << counter });
        let mut lazy = eager.clone();
        for cycles in blocks {
            eager.run(cycles);
            lazy.run(cycles);
            eager.pmu.poll(&eager.totals, eager.cycle());
            if lazy.cycle() >= lazy.pmu.deadline() {
                lazy.pmu.poll(&lazy.totals, lazy.cycle());
            }
            prop_assert_eq!(lazy.pmu.interrupt(), eager.pmu.interrupt());
        }
        prop_assert!(lazy.pmu.interrupt());
    }

    #[test]
    fn no_access_panics(accesses in prop::collection::vec((0..2u8, 8..16u8, 0..8u8, any::<u64>(), 0..4u8), 200)) {
        let mut bench = Bench::default();
        for (bank, crm, op2, value, el) in accesses {
            let Some(register) = PmuRegister::decode((3, 3, 9 + 5 * bank, crm, op2)) else { continue };
            bench.enter(PmuContext { mdcr_el2: value >> 32 & 0x9f, ..at(el, el == 3) });
            bench.run(value >> 20);
            if bench.pmu.check(register, true).is_ok() {
                bench.write(register, value);
                bench.read(register);
            }
        }
        prop_assert_eq!(bench.read(PmuRegister::EnableSet) & !0x8000_003f, 0);
    }
}
