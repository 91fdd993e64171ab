//! Each export, and the Python example, in the hands of a real reader.

use super::{output, row, short_run};
use pmusim_tests::{Database, repository, succeed};
use serde_json::Value;
use std::process::Command;

fn inclusive(database: &Database, function: &str, event: &str) -> i64 {
    database
        .value(&format!("SELECT inclusive FROM function_events WHERE function = '{function}' AND event = '{event}'"))
}

#[test]
fn folded_stacks_and_perf_csv_add_up_to_the_totals() {
    let (scratch, database) = short_run("");
    let folded = output(&scratch, "export a.db --format folded -e cache-misses");
    let counts = folded.lines().map(|line| line.rsplit(' ').next().unwrap().parse::<i64>().unwrap());
    assert_eq!(counts.sum::<i64>(), database.total("L1D_CACHE_REFILL"));
    assert_eq!(row(&folded, "main;matmul ")[1], database.in_function("matmul", "L1D_CACHE_REFILL").to_string());

    let csv = output(&scratch, "export a.db --format perf-csv");
    assert_eq!(csv.lines().count(), database.rows("SELECT * FROM totals").len());
    for line in csv.lines() {
        let [count, "", event, _, "100.00", _, _] = Vec::from_iter(line.split(','))[..] else { panic!("{line}") };
        assert_eq!(count, database.total(&event.to_uppercase()).to_string());
    }
}

#[test]
#[ignore = "needs valgrind's callgrind_annotate"]
fn callgrind_annotate_finds_the_same_costs() {
    let (scratch, database) = short_run("");
    output(&scratch, "export a.db --format callgrind -o callgrind.out");
    let read = |option: &str| {
        let mut reader = Command::new("callgrind_annotate");
        reader.current_dir(repository()).args(["--show=L1D_CACHE_REFILL", "--threshold=100", option]);
        let result = reader.arg(scratch.path("callgrind.out")).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&result.stderr), "");
        String::from_utf8(result.stdout).unwrap()
    };
    let own = read("--auto=yes");
    assert_eq!(row(&own, "PROGRAM TOTALS")[0], database.total("L1D_CACHE_REFILL").to_string());
    assert_eq!(row(&own, ":matmul ")[0], database.in_function("matmul", "L1D_CACHE_REFILL").to_string());
    let on_line: i64 = database.value(
        "SELECT sum(count) FROM pc_events JOIN instructions USING (module, pc) JOIN sources AS s USING (file, line)
         WHERE event = 'L1D_CACHE_REFILL' AND s.text LIKE '%sum += matrix_a%'",
    );
    assert_eq!(row(&own, "sum += matrix_a")[0], on_line.to_string());
    assert_eq!(
        row(&read("--inclusive=yes"), ":main ")[0],
        inclusive(&database, "main", "L1D_CACHE_REFILL").to_string()
    );
}

#[test]
#[ignore = "needs flamegraph.pl from libdevel-nytprof-perl"]
fn a_flame_graph_has_each_functions_inclusive_cycles() {
    let (scratch, database) = short_run("");
    output(&scratch, "export a.db --format folded -o stacks");
    let svg =
        succeed(Command::new("perl").arg("/usr/share/perl5/Devel/NYTProf/flamegraph.pl").arg(scratch.path("stacks")));
    for function in ["main", "matmul"] {
        let title = format!("<title>{function} ({} samples", inclusive(&database, function, "CPU_CYCLES"));
        assert!(svg.replace(',', "").contains(&title), "no {title} in {svg}");
    }
}

#[test]
#[ignore = "needs Python with the packages of .ci/requirements.txt"]
fn perfettos_own_definitions_read_the_trace() {
    let (scratch, database) = short_run("--trace --set clock=1GHz");
    output(&scratch, "export a.db --format perfetto -o trace");
    let reader = repository().join("tests/e2e/analyzer/read_perfetto.py");
    let trace: Value =
        serde_json::from_str(&succeed(Command::new("python3").arg(reader).arg(scratch.path("trace")))).unwrap();

    let slices = trace["slices"].as_array().unwrap();
    assert_eq!(slices.len(), database.rows("SELECT * FROM calls").len());
    let path = |slice: &Value| slice["path"].to_string();
    let matmul = slices.iter().find(|slice| path(slice).ends_with(r#""main","matmul"]"#)).unwrap();
    assert_eq!(
        matmul["nanoseconds"],
        database.value::<i64>("SELECT end_cycle - start_cycle FROM calls WHERE function = 'matmul'")
    );

    let points: Vec<(f64, f64)> = serde_json::from_value(trace["counters"]["INST_RETIRED"].clone()).unwrap();
    let area: f64 = points.windows(2).map(|pair| (pair[1].0 - pair[0].0) * pair[0].1 / 1000.0).sum();
    assert_eq!(area.round() as i64, database.total("INST_RETIRED"));
}

#[test]
#[ignore = "needs Python"]
fn the_python_example_finds_the_function_that_misses() {
    let (scratch, database) = short_run("");
    let script = repository().join("docs/examples/misses_by_function.py");
    let text = succeed(Command::new("python3").arg(script).arg(scratch.path("a.db")));
    assert!(text.lines().nth(1).unwrap().ends_with(" matmul"), "{text}");
    assert_eq!(row(&text, " matmul")[0], database.in_function("matmul", "L1D_CACHE_REFILL").to_string());
}
