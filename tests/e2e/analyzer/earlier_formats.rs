//! Events and causes have other ids in a database of format 1. Its own views, read by plain SQLite, say what is right.

use super::{number, output, row};
use pmusim_tests::{Database, Scratch, repository, workload};
use rusqlite::types::Value;

fn format_1() -> (Scratch, Database) {
    let scratch = Scratch::default();
    std::fs::copy(repository().join("tests/formats/1/stretches.db"), scratch.path("old.db")).unwrap();
    let database = scratch.open("old.db");
    (scratch, database)
}

#[test]
fn every_event_and_cause_keeps_its_count_in_the_profile_and_the_trace() {
    let (scratch, old) = format_1();
    let new = scratch.record("new.db", workload("system/stretches.elf"), "");
    let id = "SELECT id FROM _events WHERE name = 'INST_RETIRED'";
    assert_ne!(old.rows(id), new.rows(id), "the test needs ids that differ");

    let counts = old.rows("SELECT event, count FROM totals UNION ALL SELECT cause, cycles FROM cycle_stack");
    let checks = counts.iter().map(|row| match &row[..] {
        [Value::Text(name), Value::Integer(count)] => format!("iif(:{name} = {count}, '', '{name} ')"),
        _ => panic!("{row:?}"),
    });
    let wrong = format!("SELECT {} AS wrong", Vec::from_iter(checks).join(" || "));
    for filter in ["", "--el 1", "--from 0"] {
        let text = output(&scratch, &format!("query old.db \"{wrong}\" --format json {filter}"));
        assert!(text.replace(' ', "").contains(r#""wrong":"""#), "{filter}: {text}");
    }
    let [whole, range] =
        ["", "--from 0"].map(|filter| output(&scratch, &format!("annotate old.db recurse -e r03,r05,r10 {filter}")));
    assert_eq!(whole, range);
}

#[test]
fn metrics_keep_their_values_and_newer_views_are_there() {
    let (scratch, old) = format_1();
    for name in ["ipc", "dtlb_mpki", "main_tlb_miss_rate", "bus_read_bandwidth"] {
        let stored = old.value::<f64>(&format!("SELECT value FROM metrics WHERE name = '{name}'"));
        assert!((number(&scratch, &format!("old.db {name}")).unwrap() - stored).abs() < 1e-9, "{name}");
    }
    let new = scratch.record("new.db", workload("system/stretches.elf"), "");
    for view in new.rows("SELECT name FROM sqlite_schema WHERE type = 'view'") {
        let Value::Text(view) = &view[0] else { panic!("{view:?}") };
        output(&scratch, &format!("query old.db 'SELECT * FROM {view} LIMIT 1'"));
    }
    let recorded = number(&scratch, "old.db 'SELECT sum(cycles) AS value FROM recorded_periods'");
    assert_eq!(recorded, Some(old.value("SELECT cycles FROM run")));
    let stored = repository().join("tests/formats/1/stretches.db");
    assert!(std::fs::read(scratch.path("old.db")).unwrap() == std::fs::read(stored).unwrap());
}

#[test]
fn a_diff_across_formats_compares_like_with_like() {
    let (scratch, old) = format_1();
    let new = scratch.record("new.db", workload("system/stretches.elf"), "--trace");
    assert!(old.total("L1D_TLB_REFILL") > old.total("L1D_TLB_WALK") && new.total("L1D_TLB_REFILL") > 0);
    let text = output(&scratch, "diff old.db new.db");
    assert_eq!(row(&text, "INST_RETIRED")[0], old.total("INST_RETIRED").to_string(), "{text}");
    let shown = |event: &str| text.contains(event).then(|| row(&text, event)[..2].to_vec());
    assert_eq!(shown("L1D_TLB_REFILL"), shown("L1D_TLB_WALK"), "{text}");
    assert_eq!(shown("L1D_CACHE_WB"), None, "{text}");
}
