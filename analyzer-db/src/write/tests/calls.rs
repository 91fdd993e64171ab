//! Call stacks, from scripts in which every leg is one instruction of ten cycles.

use super::script::{ScriptedExtras, ScriptedLeg, ScriptedPattern, Step, charge};
use super::{Written, map, trace};
use crate::Note;
use pmusim_model::record::Exit::{self, *};
use pmusim_model::record::Who;
use pmusim_model::{Cause, Event};

const NAMES: [&str; 6] = ["main", "f", "g", "h", "vector", "task"];

struct Script(Vec<Step>);

/// A function, the instruction in it, how the leg ends, and the stack pointer then.
type Line = (&'static str, u64, Exit, u64);

/// In the copy of the program that lies `bias` above the first.
fn leg((function, instruction, exit, stack_pointer): Line, bias: u64) -> ScriptedLeg {
    let pc = 0x1000 + 0x100 * NAMES.iter().position(|name| *name == function).unwrap() as u64 + 4 * instruction;
    ScriptedLeg { stack_pointer, ..ScriptedLeg::of(ScriptedPattern::single(bias + pc, Cause::Fetch, 10, exit)) }
}

impl Script {
    fn new() -> Script {
        Script(vec![map(None, "program", 0, 0x100, &NAMES)]).on(0, 0, 0)
    }

    fn on(self, core: u8, thread: u32, cycle: u64) -> Script {
        self.then(Step::Switch(Who { core, el: 1, pid: 0, thread }, cycle))
    }

    fn then(mut self, step: impl Into<Step>) -> Script {
        self.0.push(step.into());
        self
    }

    fn run(self, lines: &[Line]) -> Script {
        lines.iter().fold(self, |script, &line| script.then(leg(line, 0)))
    }

    fn write(&self) -> Written {
        trace(&self.0)
    }
}

impl Written {
    /// Each call's depth, function, start, end and active cycles.
    fn calls(&self) -> Vec<String> {
        self.rows("SELECT depth, function, start_cycle, end_cycle, active_cycles FROM calls ORDER BY start_cycle")
    }

    fn inclusive(&self) -> Vec<String> {
        self.rows("SELECT function, self, inclusive FROM function_events WHERE event = 'CPU_CYCLES' ORDER BY function")
    }
}

#[test]
fn calls_nest_and_are_timed() {
    let written = Script::new()
        .run(&[("main", 0, Call, 900), ("f", 0, Return, 900), ("main", 1, Call, 900), ("f", 0, Jump, 800)])
        .run(&[("f", 5, Call, 800), ("g", 0, Return, 800), ("f", 6, Return, 900), ("main", 2, Call, 900)])
        .run(&[("f", 0, Jump, 800), ("f", 9, Jump, 800)])
        .write();
    assert_eq!(written.calls(), ["0 main 0 100 100", "1 f 10 20 10", "1 f 30 70 40", "2 g 50 60 10", "1 f 80 100 20"]);
    assert_eq!(written.inclusive(), ["f 60 70", "g 10 10", "main 30 100"]);
    assert_eq!(written.rows("SELECT * FROM function_calls WHERE function = 'f'"), ["program f 3 10 25 40 30 70 0 1"]);
}

#[test]
fn a_loop_counts_in_its_own_call_with_or_without_a_trace() {
    let turns = [("f", 0, FallThrough, 800), ("f", 1, Jump, 800)].repeat(5000);
    let script = Script::new().run(&[("main", 0, Call, 900)]).run(&turns).run(&[("f", 0, FallThrough, 800)]);
    let script = script.run(&[("f", 1, Return, 900), ("main", 1, Call, 900)]).run(&turns);
    for written in [script.write(), super::write(&script.0, Default::default(), super::LIMITS)] {
        assert_eq!(written.inclusive(), ["f 200020 200020", "main 20 200040"]);
        let calls = written.rows("SELECT * FROM function_calls WHERE function = 'f'");
        assert_eq!(calls, ["program f 2 100020 100020 100020 10 100030 0 1"]);
    }
}

#[test]
fn a_tail_call_returns_with_its_caller() {
    let lines = [("main", 0, Call, 900), ("f", 0, Jump, 900), ("g", 0, Return, 900), ("main", 1, Jump, 900)];
    assert_eq!(Script::new().run(&lines).write().calls(), ["0 main 0 40 40", "1 f 10 30 20", "2 g 20 30 10"]);
}

#[test]
fn endless_tail_calls_stay_shallow() {
    let lines = [("f", 0, Jump, 900), ("g", 0, Jump, 900)].repeat(100);
    let written = Script::new().run(&[("main", 0, Call, 900)]).run(&lines).write();
    assert_eq!(written.rows("SELECT max(depth) FROM calls"), ["3"]);
    assert_eq!(written.rows("SELECT function, calls FROM function_calls ORDER BY 1"), ["f 100", "g 100", "main 1"]);
}

#[test]
fn recursion_counts_once_in_a_small_tree() {
    let down = (0..1000).map(|depth| (["f", "g"][depth % 2], 0, Call, 90_000 - 16 * depth as u64));
    let written = Script::new().run(&[("main", 0, Call, 100_000)]).run(&Vec::from_iter(down)).write();
    assert_eq!(written.inclusive(), ["f 5000 10000", "g 5000 9990", "main 10 10010"]);
    assert_eq!(written.rows("SELECT count(*) FROM call_tree UNION ALL SELECT max(depth) FROM calls"), ["4", "1000"]);
}

#[test]
fn a_long_jump_ends_the_calls_that_it_skips() {
    for exit in [Jump, Return] {
        let lines = [("main", 0, Call, 900), ("f", 0, Call, 800), ("g", 0, Call, 700), ("h", 0, exit, 900)];
        let written = Script::new().run(&lines).run(&[("main", 7, Call, 900), ("g", 0, Return, 900)]).write();
        assert_eq!(written.calls(), ["0 main 0 60 60", "1 f 10 40 30", "2 g 20 40 20", "3 h 30 40 10", "1 g 50 60 10"]);
    }
}

#[test]
fn a_fault_counts_as_the_callers_time_and_an_interrupt_does_not() {
    for (entry, calls, inclusive) in [(Exception, "1 f 10 50 40", "f 30 40"), (Interrupt, "1 f 10 50 20", "f 30 30")] {
        let written = Script::new()
            .run(&[("main", 0, Call, 900), ("f", 0, FallThrough, 800), ("f", 1, entry, 5000)])
            .run(&[("vector", 0, ExceptionReturn, 5000), ("f", 1, Return, 900), ("main", 1, Jump, 900)])
            .write();
        assert_eq!(written.calls()[1..], [calls, "2 vector 30 40 10"]);
        assert_eq!(written.inclusive()[0], inclusive);
    }
}

#[test]
fn preempted_tasks_in_the_same_code_keep_their_own_stacks() {
    let preempt = |from, to| [("f", 1, Interrupt, from), ("vector", 0, ExceptionReturn, to)];
    let written = Script::new()
        .run(&[("main", 0, Call, 900), ("f", 0, FallThrough, 800)])
        .run(&preempt(800, 500))
        .run(&[("task", 0, Call, 400), ("f", 0, FallThrough, 300)])
        .run(&preempt(300, 800))
        .run(&[("f", 1, Return, 900), ("main", 1, Jump, 900)])
        .write();
    let expected = [
        "0 main 0 100 40",
        "1 f 10 90 20",
        "2 vector 30 40 10",
        "0 task 40 80 20",
        "1 f 50 80 10",
        "2 vector 70 80 10",
    ];
    assert_eq!(written.calls(), expected);
}

#[test]
fn tasks_that_yield_keep_their_own_stacks() {
    let written = Script::new()
        .run(&[("main", 0, Call, 900), ("f", 0, Call, 800), ("h", 0, Return, 2000)])
        .run(&[("task", 0, Call, 1900), ("f", 0, Call, 1800), ("h", 0, Return, 800)])
        .run(&[("f", 1, Return, 900), ("main", 1, Jump, 900)])
        .write();
    assert_eq!(written.inclusive(), ["f 30 50", "h 20 20", "main 20 50", "task 10 30"]);
    assert_eq!(written.calls()[..2], ["0 main 0 80 50", "1 f 10 70 30"]);
}

#[test]
fn a_thread_takes_its_stack_to_another_core() {
    let written = Script::new()
        .on(0, 7, 0)
        .run(&[("main", 0, Call, 900), ("f", 0, Jump, 800)])
        .on(0, 8, 20)
        .run(&[("task", 0, Jump, 300)])
        .on(1, 7, 100)
        .run(&[("f", 4, Return, 900), ("main", 1, Jump, 900)])
        .write();
    assert_eq!(written.calls(), ["0 main 0 120 40", "1 f 10 110 20", "0 task 20 30 10"]);
    let sql =
        "SELECT core, inclusive FROM function_profile WHERE function = 'main' AND event = 'CPU_CYCLES' ORDER BY 1";
    assert_eq!(written.rows(sql), ["0 20", "1 20"]);
}

#[test]
fn recording_may_begin_inside_a_call_and_pause_at_a_return() {
    let written = Script::new()
        .run(&[("g", 3, Return, 800), ("f", 2, Call, 800), ("g", 0, Return, 800)])
        .then(Step::Pause)
        .on(0, 0, 500)
        .run(&[("g", 0, Jump, 700), ("g", 3, Return, 800)])
        .then(Step::Pause)
        .write();
    assert_eq!(written.calls(), ["0 g 0 10 10", "0 f 10 30 20", "1 g 20 30 10", "0 g 500 520 20"]);
    assert_eq!(written.rows("SELECT * FROM function_calls"), ["program g 2 10 15 20 500 520 0 0"]);
    assert_eq!(written.rows("SELECT cycles, start_cycle, end_cycle FROM run"), ["50 0 520"]);
}

#[test]
fn a_full_tree_keeps_inclusive_counts_exact() {
    let mut random = super::random::Random::new(0);
    let copies = (1..=60).map(|copy| map(None, &format!("copy{copy}"), 0x1000 * copy, 0x100, &NAMES));
    let mut script = copies.fold(Script::new(), Script::then);
    for _ in 0..1200 {
        let path = Vec::from_iter((0..80).map(|_| NAMES[1 + random.below(5) as usize]));
        script = script.run(&[("main", 0, Call, 9000)]);
        // The functions are at new addresses each time, so that no path folds.
        for (depth, function) in path.iter().enumerate() {
            let bias = 0x1000 * (1 + random.below(40));
            let (exit, stack_pointer) = if depth < 79 { (Call, 8984 - 16 * depth as u64) } else { (Jump, 9000) };
            script = script.then(leg((function, 0, exit, stack_pointer), bias));
        }
        script = script.run(&[("main", 9, Jump, 9000)]);
    }
    // Then a path through twenty functions that have not run before.
    script = script.run(&[("main", 0, Call, 9000)]);
    for depth in 0..20 {
        script = script.then(leg(("f", 0, Call, 8984 - 16 * depth), 0x1000 * (41 + depth)));
    }
    let written = super::write(&script.0, Default::default(), super::LIMITS);
    assert_eq!(written.rows("SELECT count(*) BETWEEN 50000 AND 63000 FROM call_tree"), ["1"]);
    let sql = "SELECT inclusive FROM function_events WHERE function = 'main' AND event = 'CPU_CYCLES'";
    assert_eq!(written.rows(sql), [((1200 * 82 + 21) * 10).to_string()]);
    let sql = "SELECT inclusive FROM function_events WHERE module = 'copy51' AND event = 'CPU_CYCLES'";
    assert_eq!(written.rows(sql), ["100"]);
}

#[test]
fn a_miss_is_charged_to_the_data_that_it_touched() {
    let heap = Note::MapData { pid: None, start: 0x8000, end: 0x9000, name: "[heap]".into() };
    let mut script = Script::new().then(heap);
    for address in [0x8000, 0x8fff, 0x9000, 0x7000_0008] {
        // The fetch's refill and the misprediction are not the data's doing.
        let mut load = leg(("f", 1, Jump, 0x7000_0000), 0);
        load.before = ScriptedExtras::of(Event::L2D_CACHE_REFILL, 1);
        load.after = ScriptedExtras::of(Event::L1D_CACHE_REFILL, 1).and(Cause::LoadL2, 15).at(address);
        load.pattern.charges.push(charge(0, Cause::Mispredict, 8));
        script = script.then(load);
    }
    let written = script.write();
    assert_eq!(
        written.rows("SELECT object, pc, count FROM data_events WHERE event LIKE '%REFILL' ORDER BY 1"),
        ["[heap] 4356 2", "[memory at 0x0] 4356 1", "[stack] 4356 1"]
    );
    assert_eq!(written.rows("SELECT cause, sum(cycles) FROM data_stalls GROUP BY 1"), ["load_l2 60"]);
}

#[test]
fn an_address_means_what_is_mapped_there_at_the_time() {
    let unmap = Note::Unmap { pid: None, start: 0x1100, end: 0x1200 };
    let written = Script::new()
        .run(&[("f", 0, Jump, 0)])
        .then(unmap)
        .run(&[("f", 0, Jump, 0)])
        .then(map(None, "/other/program", 0x100, 0x10, &["new"]))
        .run(&[("f", 0, Jump, 0)])
        .run(&[("g", 0, Jump, 0)])
        .write();
    assert_eq!(
        written.rows("SELECT module, function, pc FROM pc_stalls ORDER BY 1, 2"),
        ["[unknown] [unknown] 4352", "program f 4352", "program g 4608", "program#2 new 4096"]
    );
}
