//! What a run does to the files around its target.

use crate::{Database, RunInfo, Writer, WriterOptions};
use std::fs;
use std::path::Path;
use tempfile::TempDir;

fn create(path: &Path) -> anyhow::Result<Writer> {
    Writer::create(path, WriterOptions::default())
}

fn finish(writer: Writer, program: &str) -> anyhow::Result<()> {
    writer.finish(RunInfo { program: program.into(), recorded: vec![Default::default()], ..RunInfo::default() })
}

fn program(path: &Path) -> String {
    Database::open(path).unwrap().connection().query_row("SELECT program FROM run", [], |row| row.get(0)).unwrap()
}

fn names(folder: &TempDir) -> Vec<String> {
    let mut names =
        Vec::from_iter(fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()));
    names.sort();
    names
}

fn error<T>(result: anyhow::Result<T>) -> String {
    format!("{:#}", result.err().expect("an error"))
}

#[test]
fn the_previous_result_becomes_old_and_an_abandoned_run_changes_nothing() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("a b?.db");
    for name in ["first", "second", "third"] {
        finish(create(&path).unwrap(), name).unwrap();
    }
    drop(create(&path).unwrap());
    assert_eq!(names(&folder), ["a b?.db", "a b?.db.old"]);
    assert_eq!([program(&path), program(&folder.path().join("a b?.db.old"))], ["third", "second"]);
}

#[test]
fn no_other_file_is_replaced() {
    let folder = TempDir::new().unwrap();
    let path = |name| folder.path().join(name);
    fs::write(path("notes"), "mine").unwrap();
    rusqlite::Connection::open(path("other.db")).unwrap().execute_batch("CREATE TABLE t (a)").unwrap();
    finish(create(&path("run.db")).unwrap(), "first").unwrap();
    fs::write(path("run.db.old"), "mine").unwrap();
    for target in [path("notes"), path("other.db"), path("run.db")] {
        assert!(error(create(&target)).contains("is not a pmusim database"), "{target:?}");
    }
    assert!(error(create(folder.path())).contains("is a folder"));
    let late = create(&path("late")).unwrap();
    fs::write(path("late"), "mine").unwrap();
    assert!(error(finish(late, "late")).contains("is not a pmusim database"));
    assert!(error(create(&path("missing/run.db"))).contains("cannot write"));
    for name in ["notes", "run.db.old", "late"] {
        assert_eq!(fs::read(path(name)).unwrap(), b"mine");
    }
}

#[test]
fn a_second_run_with_the_same_output_is_refused() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("run.db");
    let first = create(&path).unwrap();
    assert!(error(create(&path)).contains("another pmusim is writing"));
    finish(first, "first").unwrap();
    assert_eq!(program(&path), "first");
}

#[test]
fn a_run_that_recorded_nothing_has_every_view() {
    let written = super::trace(&[]);
    for view in written.rows("SELECT name FROM sqlite_schema WHERE type = 'view'") {
        written.rows(&format!("SELECT * FROM {view}"));
    }
    assert_eq!(written.rows("SELECT cycles, instructions FROM run"), ["0 0"]);
    assert!(written.database.range(0..u64::MAX, |_| true).unwrap().series(10).unwrap().is_empty());
}

#[test]
fn opening_says_what_is_wrong() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("run.db");
    assert!(error(Database::open(&path)).contains("does not exist"));
    finish(create(&path).unwrap(), "first").unwrap();
    assert!(error(Database::open(&path).unwrap().require_trace("this")).contains("--trace"));
    let whole = fs::read(&path).unwrap();
    rusqlite::Connection::open(&path).unwrap().execute_batch("PRAGMA user_version = 99").unwrap();
    assert!(error(Database::open(&path)).contains("upgrade pmusim"));
    fs::write(&path, &whole[..whole.len() / 2]).unwrap();
    assert!(error(Database::open(&path)).contains("damaged"));
    fs::write(&path, "text").unwrap();
    assert!(error(Database::open(&path)).contains("not a pmusim database"));
}
