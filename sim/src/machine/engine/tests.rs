//! The engine alone, on a few instructions.

use super::*;
use crate::machine::Pause;
use crate::machine::testing::{BRANCH_TO_ITSELF, CODE, NOP, WFI, cores_with};
use pmusim_isa::{Exception, Stop};

const FREE: RunLimits = RunLimits { core: 0, horizon: Cycle::NEVER, exact: Cycle::NEVER, follows_handler: false };
/// `add x0, x0, #1; b .-4`.
const COUNTING: [u32; 2] = [0x9100_0400, 0x17ff_ffff];

fn stop_of(leave: Leave) -> StoppedPass {
    let Leave::Stopped(pass) = leave else { panic!("{leave:?}") };
    pass
}

#[test]
fn a_stop_names_its_instruction_and_is_priced_only_when_retired() {
    let (mut cores, mut engine) = cores_with(1, &[NOP, NOP, WFI]);
    let pass = stop_of(engine.run(&mut cores, FREE, &Watch::default()));
    assert_eq!((pass.stop, pass.pc.0, engine.instructions()), (Stop::WaitForInterrupt, CODE + 8, 0));
    engine.retire(&mut cores, FREE, &pass);
    assert_eq!((engine.totals(0)[Event::INST_RETIRED], cores[0].retired, engine.is_at_boundary()), (3, 3, true));
}

#[test]
fn a_refused_instruction_neither_retires_nor_counts_its_event() {
    const WRITE_PMSWINC: u32 = 0xd51b_9c80;
    for is_refused in [false, true] {
        let (mut cores, mut engine) = cores_with(1, &[NOP, WRITE_PMSWINC]);
        let mut pass = stop_of(engine.run(&mut cores, FREE, &Watch::default()));
        if is_refused {
            pass.refuse(Exception { kind: ExceptionKind::IllegalState, target: 1 }, &mut cores[0].cpu);
        }
        engine.retire(&mut cores, FREE, &pass);
        let (totals, done) = (engine.totals(0), u64::from(!is_refused));
        assert_eq!((totals[Event::INST_RETIRED], totals[Event::SW_INCR]), (1 + done, done));
        assert_eq!(cores[0].cpu.next_pc(), VirtualAddress(CODE + 4 + 4 * done));
    }
}

#[test]
fn a_watched_address_pauses_once_for_each_visit_and_is_no_boundary() {
    let (mut cores, mut engine) = cores_with(1, &COUNTING);
    let watch = Watch { addresses: vec![VirtualAddress(CODE + 4)], ..Watch::default() };
    for visit in 1..4 {
        assert_eq!(engine.run(&mut cores, FREE, &watch), Leave::Paused(Pause::Address));
        assert_eq!((cores[0].cpu.x(0), engine.is_at_boundary()), (visit, false));
    }
}

#[test]
fn cutting_passes_short_changes_no_count() {
    let totals = |single_step: bool| {
        let (mut cores, mut engine) = cores_with(1, &COUNTING);
        while engine.instructions() < 101 {
            engine.run(&mut cores, FREE, &Watch { instructions: 101, single_step, ..Watch::default() });
        }
        engine.totals(0)
    };
    assert_eq!(totals(true), totals(false));
    assert_eq!(totals(false)[Event::PC_WRITE_RETIRED], 50);
}

#[test]
fn an_untimed_core_stops_at_the_exact_cycle() {
    let (mut cores, mut engine) = cores_with(1, &COUNTING);
    engine.set_timing(false);
    while engine.cycle(0) < Cycle(1001) {
        engine.run(&mut cores, RunLimits { exact: Cycle(1001), ..FREE }, &Watch::default());
    }
    assert_eq!((engine.cycle(0), cores[0].cpu.x(0)), (Cycle(1001), 501));
}

#[test]
fn a_store_of_the_same_value_takes_another_cores_reservation() {
    // ldxr x0, [x1], then for the second core, str x0, [x1]
    let (mut cores, mut engine) = cores_with(2, &[0xc85f_7c20, BRANCH_TO_ITSELF, 0xf900_0020, BRANCH_TO_ITSELF]);
    cores[1].cpu.pc = CODE + 8;
    for (core, is_lost) in [(0, false), (1, true)] {
        assert_eq!(engine.run(&mut cores, RunLimits { core, ..FREE }, &Watch::default()), Leave::BranchedToItself);
        assert_eq!((engine.take_lost_reservation(), cores[0].cpu.reservation().is_none()), (is_lost, is_lost));
    }
}

#[test]
fn the_transcript_learns_the_cycle_at_which_a_core_wakes() {
    let (mut cores, mut engine) = cores_with(1, &COUNTING);
    engine.transcript().open(None, true);
    engine.transcript().switch(true);
    for wakes in [0, 5001] {
        engine.idle(&cores[0], Cycle(wakes));
        engine.run(&mut cores, RunLimits { horizon: Cycle::RESET, ..FREE }, &Watch::default());
        let first = engine.transcript().take_log().remove(0);
        assert_eq!((first.who, first.start), (cores[0].who(), Cycle(wakes)));
    }
}
