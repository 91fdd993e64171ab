use super::*;
use pmusim_model::Event;
use proptest::prelude::*;

const PLUGIN: &str = "\
-- My own.

-- metric: loads_per_store
-- unit: loads
-- description: Loads for
-- description: each store.
SELECT :LD_RETIRED / :ST_RETIRED;

-- query: some
-- parameter: least = 3
-- See https://example.org/why
SELECT n -- note: a comment
FROM numbers WHERE n >= :least;
";

fn library(text: &str) -> Result<Library> {
    let mut library = Library::stock();
    library.add(Path::new("My Plug-in.sql"), text)?;
    Ok(library)
}

fn error<T>(result: Result<T>) -> String {
    format!("{:#}", result.err().expect("an error"))
}

fn numbers() -> Connection {
    let connection = Connection::open_in_memory().unwrap();
    connection.execute_batch("CREATE TABLE numbers (n); INSERT INTO numbers VALUES (2), (3), (16)").unwrap();
    connection
}

fn run(definition: &Definition, arguments: &[(&str, &str)]) -> Result<serde_json::Value> {
    let arguments = arguments.iter().map(|&(name, value)| (name.into(), value.into())).collect();
    let rows =
        PreparedQuery::new(&numbers(), definition, &arguments)?.rows(&Scope::default(), &Measures::default(), 10)?;
    Ok(serde_json::json!(rows.rows.concat()))
}

#[test]
fn every_stock_definition_is_described() {
    let headers = STOCK.iter().map(|(_, text)| text.matches("-- query:").count() + text.matches("-- metric:").count());
    assert_eq!(Library::stock().definitions().count(), headers.sum::<usize>(), "two have one name");
    for definition in Library::stock().definitions() {
        assert!(definition.description.ends_with('.'), "{}", definition.name);
        assert_eq!(definition.unit.is_empty(), definition.kind == DefinitionKind::Query, "{}", definition.name);
    }
}

#[test]
fn a_plug_in_reads_the_same_however_it_was_saved() {
    let clean = library(PLUGIN).unwrap();
    assert_eq!(clean.find("Loads-Per-Store").unwrap().description, "Loads for each store.");
    let shouted =
        PLUGIN.replace("-- metric: loads_per_store", "  --METRIC :\tLoads_Per_Store ").replace("unit", "Unit");
    for text in [format!("\u{feff}{PLUGIN}"), PLUGIN.replace('\n', "\r\n"), PLUGIN.replace('\n', "\r"), shouted] {
        assert_eq!(library(&decode_text(text.as_bytes())).unwrap().0, clean.0, "{text:?}");
    }
}

#[test]
fn plain_sql_is_a_query_named_after_its_file() {
    let library = library("-- Just this.\nSELECT 7;").unwrap();
    assert_eq!(run(library.find("my_plug_in").unwrap(), &[]).unwrap(), serde_json::json!([7]));
}

#[test]
fn a_mistake_names_the_file_the_line_and_the_nearest_choice() {
    for (text, message) in [
        ("-- metric: a\n-- unti: %\nSELECT 1", ":2: unknown key `unti`; the nearest is unit"),
        ("-- metirc: a\nSELECT 1", ":1: unknown key `metirc`; the nearest is metric"),
        ("-- unit: %\n-- metric: a\nSELECT 1", ":1: `unit` must come between"),
        ("-- query: two words\nSELECT 1", ":1: `query` needs a name"),
        ("-- query: a\n\n-- query: b\nSELECT 1", ":1: query a has no SQL"),
        ("\n-- metric: IPC\nSELECT 1", ":2: the stock library already has the name ipc"),
        ("-- metric: a\n-- parameter: b\nSELECT :b", ":2: a metric's parameter needs a default"),
        ("", " holds no SQL"),
    ] {
        let error = error(library(text));
        assert!(error.starts_with(&format!("My Plug-in.sql{message}")), "{error}");
    }
    for (sql, ending) in [
        ("SELECT :INST_RETIRD", "the nearest is INST_RETIRED"),
        ("SELECT n FROM numbres", "the nearest is numbers"),
        ("SELECT nn FROM numbers", "the nearest is n"),
    ] {
        let error = error(run(library(&format!("-- query: q\n{sql}")).unwrap().find("q").unwrap(), &[]));
        assert!(error.starts_with("My Plug-in.sql:1: query q: ") && error.ends_with(ending), "{error}");
    }
}

#[test]
fn an_argument_is_a_value_and_never_sql() {
    let library = library(PLUGIN).unwrap();
    let some = library.find("some").unwrap();
    assert_eq!(run(some, &[]).unwrap(), serde_json::json!([3, 16]));
    assert_eq!(run(some, &[("LEAST", "0x10")]).unwrap(), serde_json::json!([16]));
    assert_eq!(run(some, &[("least", "0 OR 1")]).unwrap(), serde_json::json!([]));
    assert!(error(run(some, &[("lest", "1")])).ends_with("the nearest is least"));
}

#[test]
fn a_metric_divides_exactly_and_is_empty_without_its_events() {
    let (connection, library) = (numbers(), library(PLUGIN).unwrap());
    let mut metric =
        PreparedQuery::new(&connection, library.find("loads_per_store").unwrap(), &ParameterValues::new()).unwrap();
    let mut measures = Measures::default();
    measures.tally.add(Event::LD_RETIRED, 3);
    assert_eq!(metric.value(&Scope::default(), &measures).unwrap(), None);
    measures.tally.add(Event::ST_RETIRED, 2);
    assert_eq!(metric.value(&Scope::default(), &measures).unwrap(), Some(1.5));
}

#[test]
fn only_one_select_runs() {
    let folder = tempfile::tempdir().unwrap();
    let other = folder.path().join("other.db");
    let other = other.display();
    for sql in [
        "DELETE FROM numbers RETURNING n".into(),
        "CREATE TEMP TABLE t (a)".into(),
        "PRAGMA user_version = 9".into(),
        "SELECT 1; DELETE FROM numbers".into(),
        format!("ATTACH '{other}' AS other"),
        format!("VACUUM INTO '{other}'"),
    ] {
        let error = error(run(&Definition::unnamed(&sql), &[]));
        assert!(error.contains("must be a"), "{sql}: {error}");
    }
    assert!(
        error(run(&Definition::unnamed(&format!("SELECT load_extension('{other}')")), &[])).contains("not authorized")
    );
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(5), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_text_gives_definitions_or_an_error_that_names_the_file(
        text in r"(-- ?(query|metric|unit|parameter|\PC{0,3}) ?: ?\PC{0,4}=?|SELECT 1;|\r|\n|\n|\PC){0,12}"
    ) {
        match parse(Path::new("a.sql"), &text) {
            Ok(definitions) => prop_assert!(definitions.iter().all(|one| !one.name.is_empty() && !one.sql.is_empty())),
            Err(error) => prop_assert!(error.to_string().starts_with("a.sql")),
        }
    }
}
