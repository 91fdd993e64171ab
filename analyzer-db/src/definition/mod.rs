//! A named query or metric. The stock ones in `queries/` and users' plug-ins have the same form.

mod parse;

pub(crate) use parse::{parse, parse_stock};

use indexmap::IndexMap;
use serde::Serialize;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum DefinitionKind {
    /// Gives rows.
    #[default]
    Query,
    /// Gives one number.
    Metric,
}

impl DefinitionKind {
    pub const fn name(self) -> &'static str {
        match self {
            DefinitionKind::Query => "query",
            DefinitionKind::Metric => "metric",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Definition {
    pub kind: DefinitionKind,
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

pub(crate) fn is_word_character(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// Names mean the same in any letter case, and with `-` for `_`.
pub(crate) fn fold(name: &str) -> String {
    name.trim().to_lowercase().replace('-', "_")
}
