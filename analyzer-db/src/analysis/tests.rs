//! A made-up trace of two cores and two processes, whose every figure can be worked out by hand.

use super::*;
use crate::library::Library;
use crate::write::tests::script::{ScriptedExtras, ScriptedLeg, ScriptedPattern, Step};
use crate::write::tests::write_at;
use crate::{Note, RunInfo, WriterOptions, export, text};
use pmusim_model::record::{BusKind, DramCost, Exit, Transaction, Who};
use pmusim_model::{Cause, Cycle, Event, VirtualAddress};
use pmusim_symbols::Module;
use std::sync::Arc;

const HOSTILE: &str = "=evil\x1b[2J;\n(1)";

/// One instruction of one cycle.
fn leg(pc: u64) -> ScriptedLeg {
    ScriptedLeg::of(ScriptedPattern::single(pc, Cause::Issue, 1, Exit::Jump))
}

/// Core 0 runs `slow` of process 7 for 10 x 100 cycles, with a linefill each time, then 200 cycles of its kernel.
/// Core 1 runs 400 cycles of process 8, then sleeps for 800.
fn database(folder: &tempfile::TempDir) -> Database {
    let symbols = [(0x1000, "slow"), (0x2000, HOSTILE), (0x3000, "kernel")].map(|(pc, name)| (pc, name.into())).into();
    let module = Arc::new(Module::new("image".into(), Arc::new([])).with_symbols(symbols));
    let interrupt = |raised_cycle, taken_cycle, end| Note::Interrupt {
        core: 0,
        intid: 30,
        raised_cycle,
        taken_cycle,
        return_cycle: Some(end),
        pc: VirtualAddress(0x1000),
        thread: 0,
        parts: Vec::new(),
    };
    let notes = [
        Note::MapModule { pid: None, start: 0, end: 0x4000, bias: 0, module },
        Note::Process { pid: 7, name: "chaser".into() },
        Note::Process { pid: 8, name: HOSTILE.into() },
    ];
    let switch = |core, el, pid, cycle| Step::Switch(Who { core, el, pid, thread: pid }, cycle);
    let mut script = Vec::from(notes.map(Step::from));
    script.push(switch(0, 0, 7, 0));
    for start_cycle in (0..1000).step_by(100).map(Cycle) {
        let mut after = ScriptedExtras::of(Cause::LoadDram, 99).and(Event::L2D_CACHE_REFILL, 1);
        after.transactions.push(Transaction {
            kind: BusKind::Linefill,
            bytes: 64,
            dram: DramCost { is_dram: true, lost_cycles: 0 },
            cycles: 90,
            start_cycle,
            address: 0,
        });
        script.push(ScriptedLeg { after, ..leg(0x1000) }.into());
    }
    script.push(switch(0, 1, 7, 1000));
    script.extend(vec![Step::from(leg(0x3000)); 200]);
    script.push(switch(1, 0, 8, 0));
    script.extend(vec![Step::from(leg(0x2000)); 400]);
    script.push(Step::Idle(Cause::Sleep, 800));
    script.push(interrupt(Cycle(990), Cycle(1000), Cycle(1050)).into());
    script.push(interrupt(Cycle(1060), Cycle(1100), Cycle(1190)).into());

    let options = WriterOptions { trace: true, cores: 2, ..WriterOptions::default() };
    let info = RunInfo { clock_hz: 1_200_000_000, ..RunInfo::default() };
    write_at(&folder.path().join("made-up.db"), &script, options, info)
}

fn report(scope: Scope) -> Report {
    let folder = tempfile::tempdir().unwrap();
    Analysis::new(&database(&folder), scope).unwrap().report(&Library::stock(), Event::CPU_CYCLES, 10).unwrap()
}

fn metric(report: &Report, name: &str) -> f64 {
    let value = report.metrics.iter().find(|metric| metric.name == name).unwrap().value.unwrap();
    (value * 1e6).round() / 1e6
}

fn stack(report: &Report) -> Vec<(&str, u64)> {
    report.cycle_stack.iter().map(|share| (share.cause, share.cycles)).collect()
}

#[test]
fn the_whole_run_is_split_by_cause_core_process_and_level() {
    let report = report(Scope::default());
    assert_eq!(stack(&report), [("load_dram", 990), ("issue", 610), ("sleep", 800)]);
    assert_eq!(metric(&report, "ipc"), 0.38125);
    assert_eq!(metric(&report, "bus_read_bandwidth"), 640.0, "640 bytes in a microsecond");
    assert_eq!(metric(&report, "bus_mean_latency"), 90.0);
    let parts =
        |parts: &[TimeShare]| Vec::from_iter(parts.iter().map(|part| (part.id, part.cycles, part.instructions)));
    assert_eq!(parts(&report.cores), [(0, [1000, 200, 0, 0], 210), (1, [400, 0, 0, 0], 400)]);
    assert_eq!(parts(&report.processes), [(7, [1000, 200, 0, 0], 210), (8, [400, 0, 0, 0], 400)]);
    let worst = &report.costly_lines[0];
    assert_eq!((worst.function.name.as_str(), worst.cycles, worst.costs[0].cause.name()), ("slow", 1000, "load_dram"));
}

#[test]
fn interrupts_have_their_latency_and_their_handlers_worst_cycles() {
    let [times] = &report(Scope::default()).interrupts[..] else { panic!("one interrupt number") };
    assert_eq!((times.count, times.min_latency, times.mean_latency, times.max_latency), (2, 10, 25.0, 40));
    assert_eq!((times.mean_handler_cycles, times.max_handler_cycles), (Some(70.0), Some(90)));
    assert_eq!((times.worst_raised_cycle, times.worst_function.as_str()), (1060, "slow"));
    assert_eq!(report(Scope { core: Some(1), ..Scope::default() }).interrupts, []);
}

#[test]
fn each_filter_keeps_only_its_part() {
    let all = Scope::default;
    assert_eq!(stack(&report(Scope { core: Some(1), ..all() })), [("issue", 400), ("sleep", 800)]);
    assert_eq!(stack(&report(Scope { el: Some(1), ..all() })), [("issue", 200)]);
    let user = report(Scope { el: Some(0), pids: Some(vec![7]), ..all() });
    assert_eq!((metric(&user, "ipc"), metric(&user, "l2_mpki")), (0.01, 1000.0));
    assert_eq!(Vec::from_iter(user.functions.iter().map(|cost| &cost.function.name)), ["slow"]);
    let range = report(Scope { from: Some(350), until: Some(1010), ..all() });
    assert_eq!(stack(&range), [("load_dram", 50 + 6 * 99), ("issue", 6 + 10 + 50), ("sleep", 610)]);
}

#[test]
fn a_range_over_everything_agrees_with_the_profile() {
    let (whole, range) = (report(Scope::default()), report(Scope { from: Some(0), ..Scope::default() }));
    assert_eq!((&whole.measures, &whole.metrics), (&range.measures, &range.metrics));
    assert_eq!((&whole.processes, &whole.costly_lines), (&range.processes, &range.costly_lines));
}

#[test]
fn a_name_stays_text_in_every_output() {
    let folder = tempfile::tempdir().unwrap();
    let database = database(&folder);
    let analysis = Analysis::new(&database, Scope { core: Some(1), ..Scope::default() }).unwrap();
    let name = &analysis.functions_named(Some(HOSTILE)).unwrap()[0];
    let mut outputs: [Vec<u8>; 5] = Default::default();
    text::report(&mut outputs[0], &report(Scope::default()), database.path()).unwrap();
    text::listing(&mut outputs[1], &analysis.listing(name).unwrap(), &[], false, 400).unwrap();
    text::pipeline(&mut outputs[2], &analysis.pipeline(name, 10).unwrap(), &[]).unwrap();
    export::callgrind(&mut outputs[3], &analysis, &[]).unwrap();
    export::folded(&mut outputs[4], &analysis, &[]).unwrap();
    let outputs = outputs.map(|bytes| String::from_utf8(bytes).unwrap());
    for output in &outputs {
        assert!(
            output.contains(r"=evil\u{1b}[2J") && !output.contains('\x1b') && !output.contains("\n(1)"),
            "{output}"
        );
    }
    assert_eq!(outputs[4], "=evil\\u{1b}[2J:\\n(1);=evil\\u{1b}[2J:\\n(1) 400\n");
}
