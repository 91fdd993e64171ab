use super::{output, row, short_run};
use pmusim_tests::{Scratch, repository, workload};
use serde_json::Value;
use std::process::Stdio;

fn json(scratch: &Scratch, arguments: &str) -> Vec<Value> {
    serde_json::from_str(&output(scratch, &format!("query a.db --format JSON {arguments}"))).unwrap()
}

#[test]
fn every_named_query_runs() {
    let (scratch, database) = short_run("--trace");
    let list = output(&scratch, "query --list");
    let names = Vec::from_iter(list.lines().filter_map(|line| line.strip_prefix("  ")?.split(' ').next()));
    assert!(names.len() > 30, "{list}");
    for name in names {
        let needs_function = row(&list, &format!("  {name} ")).contains(&"function=?".into());
        let rows = json(&scratch, &format!("{name} {}", if needs_function { "--param function=matmul" } else { "" }));
        assert_eq!(rows.is_empty(), name == "slowest_interrupts", "{name}");
    }
    let top = &json(&scratch, "top_functions --param event=cache-misses")[0];
    assert_eq!(
        (&top["function"], &top["self"]),
        (&"matmul".into(), &database.in_function("matmul", "L1D_CACHE_REFILL").into())
    );
    let ipc = database.total("INST_RETIRED") as f64 / database.total("CPU_CYCLES") as f64;
    assert_eq!(database.value::<f64>("SELECT value FROM metrics WHERE name = 'ipc'"), ipc);
}

#[test]
fn a_shown_definition_works_as_a_plug_in() {
    let (scratch, _) = short_run("");
    scratch.write("mine.sql", output(&scratch, "query --show top_lines").replace("top_lines", "mine"));
    assert_eq!(json(&scratch, "mine --plugin mine.sql"), json(&scratch, "top_lines"));
}

#[test]
fn the_example_plug_ins_show_in_query_and_report() {
    let (scratch, database) = short_run("");
    for name in ["metrics.sql", "missing_loads.sql"] {
        std::fs::copy(repository().join("docs/examples").join(name), scratch.path(name)).unwrap();
    }
    let waited = database.total("LD_DEP_STALL") + database.total("ST_DEP_STALL");
    let expected = 100.0 * waited as f64 / database.total("CPU_CYCLES") as f64;
    let value = json(&scratch, "memory_bound --plugin metrics.sql")[0]["value"].as_f64().unwrap();
    assert!((value - expected).abs() < 1e-9, "{value} is not {expected}");
    assert_eq!(json(&scratch, "missing_loads --plugin missing_loads.sql")[0]["function"], "matmul");

    let report = output(&scratch, "report a.db --plugin metrics.sql --plugin missing_loads.sql");
    assert!(row(&report, "memory_bound").contains(&format!("{expected:.1}")), "{report}");
    assert!(report.contains("\nmissing_loads: The instructions"), "{report}");
}

#[test]
fn the_report_has_the_numbers_that_sql_gives() {
    let (scratch, database) = short_run("--trace");
    let has = |text: &str, part: &str, sql: &str| {
        assert!(row(text, part).contains(&database.value::<i64>(sql).to_string()), "{sql}\n{text}");
    };
    let report = output(&scratch, "report a.db");
    has(&report, " load_l2 ", "SELECT sum(cycles) FROM cycle_stack WHERE cause = 'load_l2'");
    has(&report, "  matmul", "SELECT self FROM function_events WHERE function = 'matmul' AND event = 'CPU_CYCLES'");

    let range = output(&scratch, "report a.db --from cycle:600k --until 601,000 -e L1D_CACHE_REFILL");
    let window = "span_start BETWEEN 600000 - span_bound AND 601000 AND cycle BETWEEN 600000 AND 600999";
    has(
        &range,
        "  matmul",
        &format!("SELECT sum(count) FROM cycle_events WHERE event = 'L1D_CACHE_REFILL' AND {window}"),
    );

    let data = output(&scratch, "report a.db --data");
    has(
        &data,
        "matrix_b",
        "SELECT sum(count) FROM data_events WHERE object = 'matrix_b' AND event = 'L1D_CACHE_REFILL'",
    );

    let (pc, misses) = ("printf('%x:', pc)", "FROM pc_events WHERE event = 'L1D_CACHE_REFILL' ORDER BY count DESC");
    let load: String = database.value(&format!("SELECT {pc} {misses}"));
    has(&output(&scratch, "annotate a.db matmul"), &load, &format!("SELECT count {misses}"));
}

#[test]
fn the_pipeline_accounts_for_every_cycle() {
    let (scratch, _) = short_run("--trace");
    let text = output(&scratch, "annotate a.db --pipeline --from 600000 --until 605000");
    let mut next = None;
    for words in text.split("\nCycles").next().unwrap().lines().map(|line| Vec::from_iter(line.split_whitespace())) {
        let (cycle, cycles): (u64, u64) = match words[..] {
            [cycle, "issue", ..] => (cycle.parse().unwrap(), 1),
            [cycle, "wait", cycles, ..] => (cycle.parse().unwrap(), cycles.trim_end_matches(':').parse().unwrap()),
            _ => continue,
        };
        assert!(next.map_or(cycle <= 600_000, |next| next == cycle), "at {cycle}:\n{text}");
        next = Some(cycle + cycles);
    }
    assert!(next >= Some(605_000) && text.contains("+ paired") && text.contains("L1D miss"), "{text}");
}

#[test]
fn the_command_for_a_worst_call_records_just_that_call() {
    let scratch = Scratch::default();
    let database = scratch.record("a.db", workload("bench/calls.elf"), "--set seed=3 -- 1");
    let busiest = "FROM function_calls ORDER BY calls DESC";
    let function: String = database.value(&format!("SELECT function {busiest}"));
    let report = output(&scratch, &format!("report a.db --calls --function {function}"));
    output(&scratch, report.rsplit_once("  pmusim ").unwrap().1);
    let worst = scratch.open("worst.db");
    scratch.record("traced.db", workload("bench/calls.elf"), "--trace --set seed=3 -- 1");
    let from_trace = output(&scratch, &format!("report traced.db --calls --function {function} --from 0"));
    assert_eq!(row(&from_trace, &function)[..4], row(&report, &function)[..4]);
    assert_eq!(
        worst.rows("SELECT cycles, trace FROM run"),
        database.rows(&format!("SELECT max_cycles, 1 {busiest} LIMIT 1"))
    );
}

#[test]
fn diff_fails_only_above_the_limit() {
    let (scratch, before) = short_run("--until inst:500k");
    scratch
        .run("slow.db", workload("matmul_naive.elf"), "--until inst:500k --max-instructions 500k --set l2.latency=20")
        .expect_status(124);
    let growth = scratch.open("slow.db").total("CPU_CYCLES") - before.total("CPU_CYCLES");
    assert!(output(&scratch, "diff a.db a.db --fail-above cycles=0%").contains("Every count is the same"));
    output(&scratch, "diff slow.db a.db --fail-above CPU_CYCLES=2%");
    output(&scratch, &format!("diff a.db slow.db --fail-above CPU_CYCLES={growth} --fail-above INST_RETIRED=1%"));
    scratch.pmusim(&format!("diff a.db slow.db --fail-above CPU_CYCLES={}", growth - 1)).expect_status(1);

    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut unread = scratch.command("diff a.db slow.db --fail-above CPU_CYCLES=2%");
    assert_eq!(unread.stdout(writer).stderr(Stdio::null()).status().unwrap().code(), Some(1));

    scratch.record("done.db", workload("bench/calls.elf"), "-- 1");
    scratch
        .pmusim("diff done.db a.db --fail-above CPU_CYCLES=1000%")
        .expect_status(1)
        .expect_stderr(&["stopped at a limit"]);
}

#[test]
fn a_mistake_gets_one_line_that_says_what_to_do() {
    let (scratch, database) = short_run("--events instructions,cache-misses");
    let cycles: i64 = database.value("SELECT cycles FROM run");
    assert_eq!(row(&output(&scratch, "report a.db"), " cycles in ")[0], cycles.to_string());
    scratch.write("notes.txt", "text");
    let bytes = std::fs::read(scratch.path("a.db")).unwrap();
    for (arguments, part) in [
        ("report notes.txt", "not a pmusim database"),
        ("report a.db --from 1000", "with --trace"),
        ("report a.db --core 1", "no core 1"),
        ("report a.db --process gzip", "no process"),
        ("report a.db -e branch-misses", "BR_MIS_PRED was not recorded"),
        ("report a.db --plugin none.sql", "none.sql"),
        ("annotate a.db matmull", "the nearest is matmul"),
        ("annotate a.db matmul --pipeline", "with --trace"),
        ("query a.db top_function", "the nearest is top_functions"),
        ("query a.db events_by_cycle", "with --trace"),
        ("query a.db callers", "--param function=VALUE"),
        ("query a.db top_lines --param event=L1D_REFILL", "use L1D_CACHE_REFILL"),
        ("query a.db 'SELECT * FROM total'", "the nearest is totals"),
        ("query a.db 'SELECT * FROM totals' --el 0", "--el would change nothing"),
        ("query a.db 'DROP TABLE metrics'", "must be a SELECT"),
        ("diff a.db a.db --fail-above BR_MIS_PRED=1%", "was not recorded"),
        ("export a.db --format folded -o a.db", "is a pmusim database"),
        ("export a.db --format folded -o no/such/folder", "cannot write"),
    ] {
        let outcome = scratch.pmusim(arguments).expect_status(2).expect_stderr(&[part]);
        assert_eq!((outcome.stderr.lines().count(), outcome.stdout.as_str()), (1, ""), "{arguments}");
    }
    assert!(std::fs::read(scratch.path("a.db")).unwrap() == bytes);
}
