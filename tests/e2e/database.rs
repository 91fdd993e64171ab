//! The database as a file, and its reference page.

use pmusim_tests::{Scratch, assert_page_is_current, repository, succeed, workload};
use std::fmt::Write;
use std::fs;
use std::process::Command;

/// A public view or table, as its comments describe it.
struct View {
    name: String,
    description: String,
    columns: Vec<(String, Option<String>)>,
}

fn schema_file(name: &str) -> String {
    fs::read_to_string(repository().join(format!("analyzer-db/schema/{name}.sql"))).unwrap()
}

fn parse(paragraph: &str) -> Option<View> {
    let (comment, statement) =
        paragraph.split_once("CREATE VIEW ").or_else(|| paragraph.split_once("CREATE TABLE "))?;
    let (name, body) =
        statement.split_once(" (").filter(|(name, _)| !name.contains(" ON ") && !name.starts_with('_'))?;
    let mut columns = Vec::new();
    for line in body.lines() {
        let (code, comment) = line.split_once(" -- ").map_or((line, None), |(code, comment)| (code, Some(comment)));
        let names = code.split(')').next()?.split(',').filter_map(|column| column.split_whitespace().next());
        columns.extend(names.map(|name| (name.to_owned(), comment.map(str::to_owned))));
        if code.contains(')') {
            break;
        }
    }
    let description = Vec::from_iter(comment.lines().filter_map(|line| line.strip_prefix("-- "))).join("\n");
    Some(View { name: name.into(), description, columns })
}

#[test]
fn the_reference_describes_every_view_and_column() {
    let database = Scratch::default().record("run.db", workload("bench/calls.elf"), "-- 0");
    pmusim_db::add_math_functions(&database.0).unwrap();
    for file in ["sweep", "mix"] {
        database.0.execute_batch(&schema_file(file).replace("CREATE ", "CREATE TEMP ")).unwrap();
    }
    let files =
        ["run", "exceptions", "metrics", "code", "profile", "threads", "trace", "sweep", "mix"].map(schema_file);
    let common = Vec::from_iter(files[0].lines().filter_map(|line| line.strip_prefix("--   ")?.split_once(": ")));

    let mut reference = String::from("\n## Common columns\n\n| Column | Meaning |\n|---|---|\n");
    common.iter().for_each(|(name, meaning)| writeln!(reference, "| `{name}` | {meaning} |").unwrap());
    let mut views = 0;
    for paragraph in files.iter().flat_map(|file| file.split("\n\n")) {
        if let Some(heading) = paragraph.strip_prefix("-- # ") {
            writeln!(reference, "\n## {heading}").unwrap();
        }
        let Some(View { name, description, columns }) = parse(paragraph) else { continue };
        assert!(!description.is_empty(), "{name} has no comment");
        let names = Vec::from_iter(columns.iter().map(|column| column.0.as_str())).join(", ");
        assert_eq!(
            names,
            database.value::<String>(&format!("SELECT group_concat(name, ', ') FROM pragma_table_info('{name}')"))
        );
        writeln!(reference, "\n### {name}\n\n`{name} ({names})`\n\n{description}").unwrap();
        if columns.iter().any(|column| column.1.is_some()) {
            reference += "\n| Column | Meaning |\n|---|---|\n";
        }
        for (column, meaning) in columns {
            match meaning {
                Some(meaning) => writeln!(reference, "| `{column}` | {meaning} |").unwrap(),
                None => assert!(common.iter().any(|known| known.0 == column), "{name}.{column} has no comment"),
            }
        }
        views += 1;
    }
    assert_eq!(
        views,
        database.value::<i64>("SELECT count(*) FROM (SELECT type, name FROM sqlite_schema UNION SELECT type, name FROM sqlite_temp_schema) \
             WHERE type <> 'index' AND name NOT GLOB '_*' AND name NOT GLOB 'sqlite_*'")
    );

    assert_page_is_current("database.md", &reference);
}

#[test]
#[ignore = "needs sqlite3"]
fn stock_sqlite_runs_the_examples_and_unpacks_the_trace() {
    let scratch = Scratch::default();
    scratch
        .run("run.db", workload("bare_metal.elf"), "--trace --from cycle:980000 --max-cycles 1020000")
        .expect_status(124);
    let sqlite = |sql: &str| succeed(Command::new("sqlite3").arg(scratch.path("run.db")).arg(format!(" {sql}")));
    let page = fs::read_to_string(repository().join("docs/database.md")).unwrap();
    for example in page.split("```sql\n").skip(1) {
        assert_ne!(sqlite(example.split("```").next().unwrap()), "", "{example}");
    }
    let sums = |view| sqlite(&format!("SELECT event, sum(count) AS n FROM {view} GROUP BY 1 HAVING n > 0"));
    assert_eq!(sums("cycle_events"), sums("totals"));
    assert_eq!(
        sqlite("SELECT kind, count(*), sum(bytes), sum(end_cycle - start_cycle) FROM bus_transactions GROUP BY 1"),
        sqlite("SELECT kind, sum(transactions), sum(bytes), sum(cycles) FROM bus_totals GROUP BY 1")
    );
}

#[test]
fn a_run_that_cannot_write_it_all_keeps_the_earlier_result() {
    let scratch = Scratch::default();
    let program = workload("bench/calls.elf");
    scratch.run("run.db", &program, "-- 0").expect_status(0);
    let earlier = fs::read(scratch.path("run.db")).unwrap();

    // A limit on the size of files stands in for a full disk.
    let mut shell = Command::new("sh");
    shell.args(["-c", "trap '' XFSZ; ulimit -f 64; exec \"$0\" run \"$1\" -o \"$2\" -- 0"]);
    let output = shell.arg(pmusim_tests::binary()).arg(program).arg(scratch.path("run.db")).output().unwrap();
    pmusim_tests::Outcome::from(output).expect_status(125).expect_stderr(&["cannot write", "earlier result is kept"]);
    assert_eq!(fs::read(scratch.path("run.db")).unwrap(), earlier);
    assert_eq!(fs::read_dir(scratch.path("")).unwrap().count(), 1);
}
