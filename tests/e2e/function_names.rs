//! Every command means the same functions by a name.

use pmusim_tests::{Scratch, repository, succeed};
use std::process::Command;

fn build(scratch: &Scratch, name: &str, flags: &[&str]) {
    let mut gcc = Command::new("aarch64-linux-gnu-gcc");
    gcc.args(["-nostdlib", "-static", "-o"]).arg(scratch.path(name)).args(flags);
    succeed(gcc.arg(repository().join("tests/guests/profiles/clones.S")));
}

#[test]
#[ignore = "needs the cross compiler"]
fn a_name_takes_in_its_clones_and_instances_but_no_namesake() {
    let scratch = Scratch::default();
    build(&scratch, "clones", &[]);
    scratch.record("whole.db", "clones", "--mode linux --trace");
    for (name, functions, instructions) in [
        ("scale", 2, 4 + 8),
        ("scale.constprop.0", 1, 4),
        ("ns::scale", 1, 16),
        ("label", 1, 32),
        ("label[abi:cxx11]", 1, 32),
        ("ns::sum", 2, 64 + 128),
        ("ns::sum<long>", 1, 128),
        ("sum(const int *, int)", 1, 64),
        ("_ZN2ns3sumIiEET_PKS1_i", 1, 64),
    ] {
        let calls = scratch.record("a.db", "clones", &format!("--mode linux --function '{name}'"));
        assert_eq!(calls.total("INST_RETIRED"), instructions, "{name}");
        // The functions run in the order of their lengths, and the first that fits starts the stretch.
        let rest = scratch.record("a.db", "clones", &format!("--mode linux --from '{name}'"));
        let shortest = "SELECT min(n) FROM (SELECT sum(count) AS n FROM pc_events \
            WHERE event = 'INST_RETIRED' AND function <> '_start' GROUP BY function)";
        assert_eq!(rest.value::<i64>(shortest), 1 << instructions.trailing_zeros(), "{name}");

        let output = |command: String| scratch.pmusim(&command).expect_status(0).stdout;
        assert_eq!(output(format!("annotate whole.db '{name}'")).matches("of all)").count(), functions, "{name}");
        assert_eq!(
            output(format!("report whole.db --calls --function '{name}'")).matches("pmusim run").count(),
            functions
        );
        let callers = output(format!("query whole.db callers --format csv --param 'function={name}'"));
        assert_eq!(callers, format!("calls,module,function\n{functions},clones,_start\n"), "{name}");
    }
}

#[test]
#[ignore = "needs the cross compiler"]
fn a_cold_piece_belongs_to_its_function_and_starts_no_call() {
    let scratch = Scratch::default();
    build(&scratch, "clones", &[]);
    assert_eq!(scratch.record("a.db", "clones", "--mode linux --function other").total("INST_RETIRED"), 1 + 2);
    assert!(scratch.pmusim("annotate a.db other").expect_status(0).stdout.contains("other.cold"));
    // The second entry would end this stretch.
    scratch
        .run("b.db", "clones", "--mode linux --from other --until other")
        .expect_stderr(&["without reaching --until"]);
}

#[test]
#[ignore = "needs the cross compiler"]
fn diff_follows_a_function_whose_clones_have_changed() {
    let scratch = Scratch::default();
    for (name, flags) in [("before", &[][..]), ("after", &["-Dconstprop=isra", "-Dnop=nop;nop"])] {
        build(&scratch, name, flags);
        scratch.record(&format!("{name}.db"), name, "--mode linux");
    }
    let diff = scratch.pmusim("diff before.db after.db --event INST_RETIRED").expect_status(0).stdout;
    let rows = Vec::from_iter(diff.lines().filter(|line| line.contains("scale") && !line.contains("ns::")));
    let has = |cell: &str| rows[0].split_whitespace().any(|word| word == cell);
    assert!(rows.len() == 1 && has("scale") && has("12") && has("22"), "{diff}");
}
