//! Without a trace, ten times the run makes about as many rows, and the sums stay exact.

use super::script::{ScriptedExtras, ScriptedLeg, ScriptedPattern, Step};
use super::{LIMITS, MemoryLimits, Writer, WriterOptions, Written, map, play, write};
use crate::analysis::Analysis;
use crate::library::Library;
use crate::lookup::resolve_process;
use crate::{Note, Scope};
use pmusim_model::record::{Exit, Who};
use pmusim_model::{Cause, Cycle, Event, VirtualAddress};
use tempfile::TempDir;

fn profile(script: &[Step], limits: MemoryLimits) -> Written {
    write(script, WriterOptions::default(), limits)
}

fn switch(pid: u32, cycle: u64) -> Step {
    Step::Switch(Who { core: 0, el: 0, pid, thread: pid }, cycle)
}

/// One instruction of ten cycles.
fn leg(pc: u64, exit: Exit) -> ScriptedLeg {
    ScriptedLeg::of(ScriptedPattern::single(pc, Cause::Fetch, 10, exit))
}

impl Written {
    fn number(&self, sql: &str) -> u64 {
        self.rows(sql)[0].parse().unwrap()
    }
}

#[test]
fn interrupts_keep_exact_figures_and_their_worst_cases_in_few_rows() {
    let mut script = vec![map(None, "program", 0, 0x100, &["f", "g"]), switch(0, 0)];
    for number in 0..100_000 {
        let (latency, pc) = if number == 77_777 { (900, 0x1100) } else { (10 + number % 2, 0x1000) };
        let (raised_cycle, handler) = (2000 * number, if number == 88_888 { 700 } else { 50 });
        let (taken_cycle, return_cycle) = (raised_cycle + latency, Some(Cycle(raised_cycle + latency + handler)));
        let interrupt = Note::Interrupt {
            core: 0,
            intid: 27,
            raised_cycle: Cycle(raised_cycle),
            taken_cycle: Cycle(taken_cycle),
            return_cycle,
            pc: VirtualAddress(pc),
            thread: 0,
            parts: vec![(
                crate::Hold::new(crate::HoldReason::Daif, Some(VirtualAddress(pc))),
                pmusim_model::Cycles(latency),
            )],
        };
        script.push(interrupt.into());
    }
    script.push(Step::Idle(Cause::Sleep, 200_000_000));
    let written = profile(&script, LIMITS);
    assert!(written.number("SELECT count(*) FROM interrupts") <= 10_200);
    assert!(written.number("SELECT count(*) FROM interrupt_delays") <= 10_200);
    assert_eq!(written.number("SELECT cycles FROM interrupt_delays WHERE function = 'g'"), 900);
    assert_eq!(written.number("SELECT sum(cycles) FROM interrupt_delay_totals"), 1_050_000 + 900 - 11);
    assert_eq!(written.number("SELECT max(return_cycle - taken_cycle) FROM interrupts"), 700);

    let times = Analysis::new(&written.database, Scope::default()).unwrap().interrupts().unwrap().remove(0);
    assert_eq!((times.count, times.min_latency, times.max_latency), (100_000, 10, 900));
    assert_eq!(times.mean_latency, (1_050_000.0 + 900.0 - 11.0) / 100_000.0);
    assert_eq!((times.mean_handler_cycles, times.max_handler_cycles), (Some(5_000_650.0 / 100_000.0), Some(700)));
    assert_eq!((times.worst_raised_cycle, times.worst_function.as_str()), (2000 * 77_777, "g"));
}

#[test]
fn many_stretches_take_few_rows_and_each_sample_knows_its_recorded_cycles() {
    let (mut script, jump) = (Vec::new(), || leg(0x1000, Exit::Jump).into());
    for stretch in 0..100_000 {
        script.extend([switch(0, 1 + 77 * stretch), jump(), jump(), Step::Pause]);
    }
    let written = profile(&script, LIMITS);
    assert!(written.number("SELECT count(*) FROM recorded_periods") < 5000);
    assert_eq!(written.number("SELECT sum(cycles) FROM recorded_periods"), 2_000_000);
    for sample in written.database.sampled_bins(&(0..u64::MAX >> 1), |_| true).unwrap() {
        assert_eq!(written.database.recorded_cycles(&sample.cycles).unwrap(), sample.totals().awake_cycles());
    }
}

/// Process 1 waits in `main` while each of the others goes from `main` to `f` to `g`, in 10 cycles each.
fn processes(count: u32, name: impl Fn(u32) -> String, limits: MemoryLimits) -> Written {
    let [main, f, g] = [0x1000, 0x1100, 0x1200].map(|pc| Step::from(leg(pc, Exit::Call)));
    let mut script = vec![map(None, "program", 0, 0x100, &["main", "f", "g"])];
    script.extend([Note::Process { pid: 1, name: "shell".into() }.into(), switch(1, 0), main.clone()]);
    for pid in 2..2 + count {
        script.extend([Note::Process { pid, name: name(pid) }.into(), switch(pid, 10 + 30 * u64::from(pid - 2))]);
        script.extend([main.clone(), f.clone(), g.clone(), Note::ProcessEnded { pid }.into()]);
    }
    script.extend([switch(1, 10 + 30 * u64::from(count)), f]);
    profile(&script, limits)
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

/// Whether the profile outgrows 4 KiB, when each of 10,000 different instructions runs where `pc_of` puts it.
fn is_set_down(pc_of: fn(u32) -> u64) -> bool {
    let mut script = vec![switch(0, 0)];
    for version in 0..10_000 {
        let mut rewritten = leg(pc_of(version), Exit::Jump);
        rewritten.pattern.words = vec![version];
        script.extend((version % 100 == 0).then_some(Step::ForgetPatterns));
        script.push(rewritten.into());
    }
    let (folder, limits) = (TempDir::new().unwrap(), MemoryLimits { profile_bytes: 4096, ..LIMITS });
    let mut writer = Writer::with_limits(&folder.path().join("test.db"), WriterOptions::default(), limits).unwrap();
    play(&script, &mut writer);
    // To finish would set it down in any case.
    drop(writer.relay.end().unwrap());
    let db = writer.thread.unwrap().join().unwrap();
    db.prepare("SELECT 1 FROM _pc_counts").unwrap().exists([]).unwrap()
}

#[test]
fn a_function_that_is_rewritten_takes_no_more_memory() {
    assert!(!is_set_down(|_| 0x1000));
    assert!(is_set_down(|version| 0x1000 + 4 * u64::from(version)));
}

#[test]
fn one_instruction_may_touch_any_number_of_mappings() {
    let mut script = vec![switch(0, 0)];
    for start in (1..=2000).chain(1..=2000).map(|page| page << 16) {
        let name = format!("[mmap {start:#x}]");
        let load = ScriptedLeg { after: ScriptedExtras::of(Cause::LoadDram, 7).at(start), ..leg(0x1000, Exit::Jump) };
        script.extend([Note::MapData { pid: None, start, end: start + 4096, name }.into(), Step::from(load)]);
    }
    let sql = "SELECT count(*), cycles FROM data_stalls GROUP BY cycles ORDER BY cycles";
    assert_eq!(profile(&script, LIMITS).rows(sql), ["256 14".into(), format!("1 {}", 14 * (2000 - 256))]);
}
