//! Without a trace, ten times the run makes about as many rows, and the sums stay exact.

use super::super::recorder::Recorder;
use super::{LIMITS, MemoryLimits, WriterOptions, Written, map, starting_with, write};
use crate::Scope;
use crate::analysis::Analysis;
use crate::library::Library;
use crate::lookup::resolve_process;
use crate::{Batch, Note};
use pmusim_model::record::{Charge, Cost, Exit, Pattern, Record, Who};
use pmusim_model::{Cause, Cycle, Cycles, Event, VirtualAddress};

fn profile(batch: &Batch, limits: MemoryLimits) -> Written {
    write(batch, WriterOptions::default(), limits)
}

fn context(pid: u32, cycle: u64) -> Record {
    Record::Context { who: Who { core: 0, el: 0, pid, thread: pid }, cycle: Cycle(cycle) }
}

/// One instruction of ten cycles.
fn pattern(id: u32, pc: u64, word: u32, exit: Exit) -> Record {
    let charges = vec![Charge { index: 0, cost: Cost::Cycles(Cause::Fetch), amount: 10 }];
    Record::Pattern(id, Box::new(Pattern::of_a64(VirtualAddress(pc), vec![word], charges, exit)))
}

fn pass(pattern: u32) -> Record {
    Record::Pass { pattern, stack_pointer: 0 }
}

impl Written {
    fn number(&self, sql: &str) -> u64 {
        self.rows(sql)[0].parse().unwrap()
    }
}

#[test]
fn interrupts_keep_exact_figures_and_their_worst_cases_in_few_rows() {
    let mut batch = starting_with([map(None, "program", 0, 0x100, &["f", "g"])]);
    batch.records.push(context(0, 0));
    for number in 0..100_000 {
        let (latency, pc) = if number == 77_777 { (900, 0x1100) } else { (10 + number % 2, 0x1000) };
        let (raised_cycle, handler) = (2000 * number, if number == 88_888 { 700 } else { 50 });
        let (taken_cycle, return_cycle) = (raised_cycle + latency, Some(Cycle(raised_cycle + latency + handler)));
        batch.note(Note::Interrupt {
            core: 0,
            intid: 27,
            raised_cycle: Cycle(raised_cycle),
            taken_cycle: Cycle(taken_cycle),
            return_cycle,
            pc: VirtualAddress(pc),
        });
    }
    batch.records.push(Record::Idle { cause: Cause::Sleep, cycles: Cycles(200_000_000) });
    let written = profile(&batch, LIMITS);
    assert!(written.number("SELECT count(*) FROM interrupts") <= 10_200);
    assert_eq!(written.number("SELECT max(return_cycle - taken_cycle) FROM interrupts"), 700);

    let times = Analysis::new(&written.database, Scope::default()).unwrap().interrupts().unwrap().remove(0);
    assert_eq!((times.count, times.min_latency, times.max_latency), (100_000, 10, 900));
    assert_eq!(times.mean_latency, (1_050_000.0 + 900.0 - 11.0) / 100_000.0);
    assert_eq!((times.mean_handler_cycles, times.max_handler_cycles), (Some(5_000_650.0 / 100_000.0), Some(700)));
    assert_eq!((times.worst_raised_cycle, times.worst_function.as_str()), (2000 * 77_777, "g"));
}

#[test]
fn many_stretches_take_few_rows_and_each_sample_knows_its_recorded_cycles() {
    let mut batch = Batch { records: vec![pattern(0, 0x1000, 0, Exit::Jump)], notes: Vec::new() };
    for stretch in 0..100_000 {
        batch.records.extend([context(0, 1 + 77 * stretch), pass(0), pass(0), Record::Pause]);
    }
    let written = profile(&batch, LIMITS);
    assert!(written.number("SELECT count(*) FROM recorded_periods") < 5000);
    assert_eq!(written.number("SELECT sum(cycles) FROM recorded_periods"), 2_000_000);
    for sample in written.database.sampled_bins(&(0..u64::MAX >> 1), |_| true).unwrap() {
        assert_eq!(written.database.recorded_cycles(&sample.cycles).unwrap(), sample.totals().awake_cycles());
    }
}

/// Process 1 waits in `main` while each of the others goes from `main` to `f` to `g`, in 10 cycles each.
fn processes(count: u32, name: impl Fn(u32) -> String, limits: MemoryLimits) -> Written {
    let mut batch = starting_with([map(None, "program", 0, 0x100, &["main", "f", "g"])]);
    batch.records.extend([(0, 0x1000), (1, 0x1100), (2, 0x1200)].map(|(id, pc)| pattern(id, pc, 0, Exit::Call)));
    batch.note(Note::Process { pid: 1, name: "shell".into() });
    batch.records.extend([context(1, 0), pass(0)]);
    for pid in 2..2 + count {
        batch.note(Note::Process { pid, name: name(pid) });
        batch.records.extend([context(pid, 10 + 30 * u64::from(pid - 2))]);
        batch.records.extend([pass(0), pass(1), pass(2)]);
        batch.note(Note::ProcessEnded { pid });
    }
    batch.records.extend([context(1, 10 + 30 * u64::from(count)), pass(1)]);
    profile(&batch, limits)
}

#[test]
fn many_short_processes_share_a_profile_and_keep_their_own_totals() {
    for limits in [LIMITS, MemoryLimits { profile_bytes: 0, ..LIMITS }] {
        let written = processes(3000, |_| "tool".into(), limits);
        let by_name = |view: &str, value: &str| {
            written.rows(&format!(
                "SELECT name, function, {value} FROM {view} JOIN processes USING (pid) WHERE event = 'CPU_CYCLES'
                 ORDER BY 1, 2"
            ))
        };
        assert_eq!(
            by_name("pc_events", "count"),
            ["shell f 10", "shell main 10", "tool f 30000", "tool g 30000", "tool main 30000"]
        );
        assert_eq!(
            by_name("function_profile", "inclusive"),
            ["shell f 10", "shell main 20", "tool f 60000", "tool g 30000", "tool main 90000"]
        );
        let own = "SELECT pid FROM samples WHERE event = 'CPU_CYCLES' GROUP BY pid HAVING sum(count) = 30";
        assert_eq!(written.rows(own).len(), 3000);
    }
    let few = processes(8, |_| "tool".into(), LIMITS);
    assert_eq!(few.number("SELECT count(DISTINCT pid) FROM pc_events"), 9);
    let unlike = processes(3000, |pid| format!("tool{pid}"), LIMITS);
    assert!(unlike.number("SELECT count(DISTINCT pid) FROM pc_events") < 300);
    assert_eq!(unlike.number("SELECT sum(count) FROM pc_events WHERE event = 'CPU_CYCLES'"), 90_020);
}

#[test]
fn a_filter_gives_a_whole_pool_or_says_why_there_is_no_profile() {
    let written = processes(20, |_| "tool".into(), LIMITS);
    let analysis = |typed: &str| {
        let pids = Some(resolve_process(written.database.connection(), typed).unwrap());
        Analysis::new(&written.database, Scope { pids, ..Scope::default() }).unwrap()
    };
    let report = |typed| analysis(typed).report(&Library::stock(), Event::CPU_CYCLES, 10).unwrap();
    for pool in [report("tool"), report("1000000000")] {
        let in_functions: u64 = pool.functions.iter().map(|function| function.own.cycles()).sum();
        assert_eq!((pool.measures.tally.cycles(), in_functions), (600, 600));
    }
    let one = report("5");
    assert_eq!((one.measures.tally.cycles(), one.functions.len()), (30, 0));
    assert!(one.missing_profile.unwrap().contains("--process 1000000000"));
    assert!(analysis("5").functions(Event::CPU_CYCLES).is_err());
}

#[test]
fn a_function_that_is_rewritten_takes_no_more_memory() {
    let db = rusqlite::Connection::open_in_memory().unwrap();
    crate::schema::FILES.iter().for_each(|file| db.execute_batch(file).unwrap());
    let mut recorder =
        Recorder::new(&db, &WriterOptions::default(), MemoryLimits { profile_bytes: 4096, ..LIMITS }).unwrap();
    let mut batch = Batch { records: vec![context(0, 0)], notes: Vec::new() };
    for version in 0..10_000 {
        batch.records.extend((version % 100 == 0).then_some(Record::ForgetPatterns));
        batch.records.extend([pattern(version % 100, 0x1000, version, Exit::Jump), pass(version % 100)]);
    }
    recorder.consume(&mut batch).unwrap();
    let set_down = db.prepare("SELECT 1 FROM _pc_counts").unwrap().exists([]).unwrap();
    assert!(!set_down, "the profile outgrew 4 KiB");
}

#[test]
fn one_instruction_may_touch_any_number_of_mappings() {
    let mut batch = Batch { records: vec![pattern(0, 0x1000, 0, Exit::Jump), context(0, 0)], notes: Vec::new() };
    for start in (1..=2000).chain(1..=2000).map(|page| page << 16) {
        let name = format!("[mmap {start:#x}]");
        batch.note(Note::MapData { pid: None, start, end: start + 4096, name });
        batch.records.push(Record::DataAddress { index: 0, address: VirtualAddress(start) });
        batch
            .records
            .extend([Record::Charge(Charge { index: 0, cost: Cost::Cycles(Cause::LoadDram), amount: 7 }), pass(0)]);
    }
    let sql = "SELECT count(*), cycles FROM data_stalls GROUP BY cycles ORDER BY cycles";
    assert_eq!(profile(&batch, LIMITS).rows(sql), ["256 14".into(), format!("1 {}", 14 * (2000 - 256))]);
}
