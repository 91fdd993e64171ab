//! Named queries and metrics: the stock ones in `queries/`, and users' plug-ins, which have the same form.

mod parse;
mod statement;
#[cfg(test)]
mod tests;

pub use statement::{Arguments, Prepared, Rows};

use crate::analysis::{Measures, Run, Scope};
use anyhow::{Context, Result, anyhow, bail, ensure};
use indexmap::IndexMap;
use pmusim_notation::suggestion;
use rusqlite::Connection;
use serde::Serialize;
use std::fs::File;
use std::io::Read;
use std::path::Path;

const STOCK: [(&str, &str); 4] = [
    ("profile.sql", include_str!("../../queries/profile.sql")),
    ("system.sql", include_str!("../../queries/system.sql")),
    ("trace.sql", include_str!("../../queries/trace.sql")),
    ("metrics.sql", include_str!("../../queries/metrics.sql")),
];
const MAX_PLUGIN_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// Gives rows.
    #[default]
    Query,
    /// Gives one number.
    Metric,
}

impl Kind {
    pub const fn name(self) -> &'static str {
        match self {
            Kind::Query => "query",
            Kind::Metric => "metric",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Definition {
    pub kind: Kind,
    /// In lower case; empty for SQL from the command line.
    pub name: String,
    pub description: String,
    pub unit: String,
    /// Its own parameters, each with its default.
    pub parameters: IndexMap<String, Option<String>>,
    pub sql: String,
    /// The file and line at which it starts.
    pub origin: String,
    pub is_plugin: bool,
}

impl Definition {
    /// A statement that a user typed.
    pub fn unnamed(sql: &str) -> Definition {
        Definition { sql: sql.into(), ..Definition::default() }
    }

    /// What a message calls it.
    pub fn title(&self) -> String {
        match (self.name.is_empty(), self.is_plugin) {
            (true, _) => "the query".into(),
            (false, false) => format!("{} {}", self.kind.name(), self.name),
            (false, true) => format!("{}: {} {}", self.origin, self.kind.name(), self.name),
        }
    }

    /// Whether it reads a view that is empty without `--trace`.
    pub fn reads_trace(&self) -> bool {
        self.reads(&["cycle_events", "pipeline", "bus_transactions", "calls", "idle_periods"])
    }

    /// Whether it reads any of these views.
    pub(crate) fn reads(&self, views: &[&str]) -> bool {
        let sql = self.sql.to_lowercase();
        let words: Vec<&str> = sql.split(|c: char| !is_word_character(c)).filter(|word| !word.is_empty()).collect();
        words.windows(2).any(|pair| matches!(pair[0], "from" | "join") && views.contains(&pair[1]))
    }
}

fn is_word_character(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// Names mean the same in any letter case, and with `-` for `_`.
fn fold(name: &str) -> String {
    name.trim().to_lowercase().replace('-', "_")
}

/// A metric's value: `None` if it divides by zero or needs an event that was not recorded.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Metric {
    pub name: String,
    pub value: Option<f64>,
    pub unit: String,
    pub description: String,
    /// False for a plug-in that reads the database without regard to the scope.
    pub follows_scope: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Library(IndexMap<String, Definition>);

impl Library {
    pub fn stock() -> Library {
        let parse = |(file, text)| parse::definitions(Path::new(file), text).expect("the stock files are well formed");
        Library(STOCK.into_iter().flat_map(parse).map(|definition| (definition.name.clone(), definition)).collect())
    }

    /// The stock definitions, then those of each file.
    pub fn with_plugins(files: &[impl AsRef<Path>]) -> Result<Library> {
        let mut library = Library::stock();
        for path in files.iter().map(AsRef::as_ref) {
            let mut bytes = Vec::new();
            File::open(path)
                .and_then(|file| file.take(MAX_PLUGIN_BYTES + 1).read_to_end(&mut bytes))
                .with_context(|| format!("cannot read the plug-in {}", path.display()))?;
            ensure!(
                bytes.len() as u64 <= MAX_PLUGIN_BYTES && !bytes.contains(&0),
                "{} is not a plug-in: give a .sql file of at most 1 MiB, saved as UTF-8",
                path.display()
            );
            library.add(path, &String::from_utf8_lossy(&bytes))?;
        }
        Ok(library)
    }

    fn add(&mut self, path: &Path, text: &str) -> Result<()> {
        for definition in parse::definitions(path, text)? {
            let definition = Definition { is_plugin: true, ..definition };
            match self.0.get(&definition.name) {
                Some(earlier) if *earlier != definition => {
                    let owner = if earlier.is_plugin { &earlier.origin } else { "the stock library" };
                    bail!("{}: {owner} already has the name {}: choose another", definition.origin, definition.name)
                }
                _ => self.0.insert(definition.name.clone(), definition),
            };
        }
        Ok(())
    }

    pub fn definitions(&self) -> impl Iterator<Item = &Definition> {
        self.0.values()
    }

    pub fn find(&self, name: &str) -> Result<&Definition> {
        self.0.get(&fold(name)).ok_or_else(|| {
            let nearest = suggestion(name, self.0.keys());
            anyhow!("no query or metric is called {name:?}{nearest} (`pmusim query --list` lists them all)")
        })
    }

    /// A definition if `text` is one word, and otherwise SQL.
    pub fn name_or_sql(&self, text: &str) -> Result<Definition> {
        let is_name = fold(text).chars().all(is_word_character);
        Ok(if is_name { self.find(text)?.clone() } else { Definition::unnamed(text) })
    }

    /// Every metric, for the `measures` of `scope`.
    pub fn metrics(&self, connection: &Connection, scope: &Scope, measures: &Measures) -> Result<Vec<Metric>> {
        let metrics = self.definitions().filter(|definition| definition.kind == Kind::Metric);
        let evaluate = |definition: &Definition| {
            let mut prepared = Prepared::new(connection, definition, &Arguments::new())?;
            Ok(Metric {
                name: definition.name.clone(),
                value: prepared.value(scope, measures)?,
                unit: definition.unit.clone(),
                description: definition.description.clone(),
                follows_scope: prepared.ignored_filter(scope).is_none(),
            })
        };
        metrics.map(evaluate).collect()
    }
}

/// Stores the stock metrics of the whole run in a database that is otherwise complete.
pub(crate) fn fill_metrics(connection: &Connection) -> Result<()> {
    let (run, scope) = (Run::read(connection)?, Scope::default());
    for metric in Library::stock().metrics(connection, &scope, &Measures::read(connection, &run, &scope)?)? {
        let row = (metric.name, metric.value, metric.unit, metric.description);
        connection.execute("INSERT INTO metrics VALUES (?, ?, ?, ?)", row)?;
    }
    Ok(())
}
