//! What the comparison with QEMU in `tests/e2e/interrupts.rs` cannot reach.

use super::*;
use crate::checkpoint::StoredAs;
use crate::devices::Refusal;
use pmusim_isa::SysReg;
use pmusim_model::Cycle;
use proptest::prelude::*;

const PMR: SysReg = SysReg::new(3, 0, 4, 6, 0);
const IAR0: SysReg = SysReg::new(3, 0, 12, 8, 0);
const IAR1: SysReg = SysReg::new(3, 0, 12, 12, 0);
const IGRPEN1: SysReg = SysReg::new(3, 0, 12, 12, 7);
const KERNEL: GicAccessor =
    GicAccessor { el: 1, secure_copy: false, routed_to_el2: [false; 2], routed_to_el3: [false; 2] };

fn gic(highest_el: u8) -> Gicv3 {
    let settings = [("cores", "2".into()), ("entry.highest_el", highest_el.to_string())];
    Gicv3::new(&Board::load("virt", &settings.map(|(key, value)| (key.into(), value))).unwrap(), 288)
}

fn write(gic: &mut Gicv3, offset: u64, value: u32) {
    let access = BusAccess { core: 0, secure: false, address: 0, bytes: 4, now: Cycle::RESET };
    gic.write_register(offset, value, u32::MAX, &gic.bank.view(&access));
    gic.bank.has_changed = true;
    gic.bank.list_pending();
}

fn access(gic: &mut Gicv3, core: usize, register: SysReg, written: Option<u64>, who: GicAccessor) -> u64 {
    let value = gic.access(core, (register, written), &who, Cycle::RESET).unwrap();
    gic.bank.list_pending();
    value
}

/// Interrupt 32 is pending in Group 1, on this route.
fn with_pending(route: u32) -> Gicv3 {
    let mut gic = gic(1);
    for (offset, value) in [(0, 2), (0x84, 1), (0x104, 1), (0x6100, route), (0x204, 1)] {
        write(&mut gic, offset, value);
    }
    gic
}

#[test]
fn an_interrupt_for_any_core_goes_to_the_first_that_acknowledges_it() {
    for (route, expected) in [(1 << 31, [32, 1023]), (0, [1023, 32]), (1 << 8, [1023, 1023])] {
        let mut gic = with_pending(route);
        let answers = [1, 0].map(|core| {
            access(&mut gic, core, PMR, Some(0xff), KERNEL);
            access(&mut gic, core, IGRPEN1, Some(1), KERNEL);
            access(&mut gic, core, IAR1, None, KERNEL)
        });
        assert_eq!(answers, expected, "{route:#x}");
    }
}

#[test]
fn a_suspended_core_is_woken_and_finds_its_interface_reset() {
    let mut gic = with_pending(1);
    access(&mut gic, 1, PMR, Some(0xff), KERNEL);
    gic.power_down(1, true);
    assert!(gic.signalled(1, Cycle::NEVER).is_some());
    gic.power_up(1);
    assert!(gic.signalled(1, Cycle::NEVER).is_none());
    assert_eq!(access(&mut gic, 1, PMR, None, KERNEL), 0);
}

#[test]
fn el3_traps_the_groups_that_it_takes_and_keeps_the_urgent_half_of_the_priorities() {
    let mut gic = gic(3);
    let traps = |routed_to_el3| {
        let who = GicAccessor { routed_to_el3, ..KERNEL };
        [IAR0, IAR1, PMR].map(|register| gic.check_access(0, register, false, &who) == Err(Refusal::Trap(3)))
    };
    assert_eq!(
        [[true, false], [false, true], [true, true]].map(traps),
        [[true, false, false], [false, true, false], [true; 3]]
    );

    let (monitor, kernel) = (GicAccessor { el: 3, ..KERNEL }, GicAccessor { routed_to_el3: [true, false], ..KERNEL });
    for (set_by_monitor, seen) in [(0x40, [0x40, 0]), (0xf8, [0xa0, 0x40])] {
        access(&mut gic, 0, PMR, Some(set_by_monitor), monitor);
        access(&mut gic, 0, PMR, Some(0x40), kernel);
        assert_eq!([monitor, kernel].map(|who| access(&mut gic, 0, PMR, None, who)), seen);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 32, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn no_access_panics_and_a_checkpoint_loses_nothing(
        highest_el in 2..4_u8,
        steps in prop::collection::vec(any::<(u32, u64, [u8; 3], [bool; 7])>(), 1000),
    ) {
        let mut gics = [gic(highest_el), gic(highest_el)];
        for (step, (place, value, [op1, crm, op2], flags)) in steps.into_iter().enumerate() {
            if step == 500 {
                gics[1] = Gicv3::from_stored(gics[1].to_stored()).unwrap();
            }
            let (core, value) = (usize::from(flags[0]), value >> (place % 64));
            let frame = [0, 0x6000, SECOND_BLOCK, SECOND_BLOCK + 0x1_0000, SECOND_BLOCK + 0x7_f000][place as usize % 5];
            let offset = frame + u64::from(place >> 8 & if flags[1] { 0xf84 } else { 0xffc });
            let bus = BusAccess { core, secure: flags[2], address: 0, bytes: 4, now: Cycle::RESET };
            let register = if crm < 20 { PMR } else { SysReg::new(3, [0, 0, 4, 6][usize::from(op1 % 4)], 12, 8 + crm % 6, op2 % 8) };
            let who = GicAccessor { el: op1 >> 6, secure_copy: flags[2], routed_to_el2: [flags[3], flags[4]], routed_to_el3: [flags[5], flags[6]] };
            let [first, second] = gics.each_mut().map(|gic| {
                gic.write_register(offset, value as u32, u32::MAX, &gic.bank.view(&bus));
                let answers = [Some(value), None].map(|written| {
                    gic.bank.has_changed = true;
                    gic.bank.list_pending();
                    gic.access(core, (register, written), &who, Cycle::RESET)
                });
                (answers, gic.read_register(offset, &bus))
            });
            prop_assert_eq!(first, second);
        }
    }
}
