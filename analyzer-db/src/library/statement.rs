//! Running a definition: checking that it only reads, and giving its parameters their values.

use super::{Definition, fold};
use crate::analysis::{Measures, Scope, recorded_event, resolve_function};
use crate::text::escape;
use anyhow::{Context, Result, anyhow, bail, ensure};
use indexmap::IndexMap;
use pmusim_model::Event;
use pmusim_notation::suggestion;
use rusqlite::types::{Value, ValueRef};
use rusqlite::{Connection, Statement};
use serde::Serialize;

/// Values for a definition's own parameters, as typed.
pub type Arguments = IndexMap<String, String>;

/// Each parameter that carries part of the scope, with the option that sets it.
const FILTERS: [(&str, &str); 5] =
    [("core", "--core"), ("el", "--el"), ("pids", "--process"), ("from", "--from"), ("until", "--until")];

enum Binding {
    Given(Value),
    /// A place in [`FILTERS`].
    Filter(usize),
    /// One of [`Measures::names`].
    Measure(&'static str),
}

/// The first rows of a result.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Rows {
    pub columns: Vec<String>,
    pub rows: Vec<Vec<serde_json::Value>>,
    pub has_more: bool,
}

/// A definition that is ready to run, for any number of scopes.
pub struct Prepared<'db> {
    statement: Statement<'db>,
    bindings: Vec<Binding>,
    title: String,
}

impl<'db> Prepared<'db> {
    pub fn new(connection: &'db Connection, definition: &Definition, arguments: &Arguments) -> Result<Prepared<'db>> {
        let title = definition.title();
        let statement =
            connection.prepare(&definition.sql).map_err(|error| anyhow!("{title}: {}", explain(connection, error)))?;
        // SQLite calls ATTACH, BEGIN and pragmas that set a flag read-only too, but none of them has columns.
        ensure!(
            statement.readonly() && statement.column_count() > 0,
            "{title} must be a SELECT: pmusim only reads the database (to change a copy, use sqlite3)"
        );
        let names: Vec<String> = (1..=statement.parameter_count())
            .map(|index| statement.parameter_name(index).and_then(|name| name.strip_prefix([':', '@', '$'])).map(fold))
            .collect::<Option<_>>()
            .with_context(|| format!("{title}: write a parameter as :name, not as ?"))?;

        let mut given = definition.parameters.clone();
        for (name, value) in arguments {
            let name = fold(name);
            let known = if definition.name.is_empty() { names.iter().collect() } else { Vec::from_iter(given.keys()) };
            ensure!(known.contains(&&name), "{title} has no parameter {name:?}{}", suggestion(&name, known));
            given.insert(name, Some(value.clone()));
        }
        let bindings = names.iter().map(|name| binding(connection, name, &given)).collect::<Result<_>>();
        Ok(Prepared { statement, bindings: bindings.with_context(|| title.clone())?, title })
    }

    pub fn columns(&self) -> Vec<String> {
        self.statement.column_names().into_iter().map(String::from).collect()
    }

    /// Whether the `measures` given to it matter.
    pub fn uses_measures(&self) -> bool {
        self.bindings.iter().any(|binding| matches!(binding, Binding::Measure(_)))
    }

    /// Whether it reads this one of [`Measures::names`].
    pub fn uses(&self, measure: &str) -> bool {
        self.bindings.iter().any(|binding| matches!(binding, Binding::Measure(name) if *name == measure))
    }

    /// An option of `scope` that would make no difference to the result, and the parameter that would carry it.
    pub fn ignored_filter(&self, scope: &Scope) -> Option<(&'static str, &'static str)> {
        let is_used = |place| self.bindings.iter().any(|bound| matches!(bound, Binding::Filter(at) if *at == place));
        let ignored = (0..FILTERS.len()).find(|&place| filter(scope, place) != Value::Null && !is_used(place));
        ignored.filter(|_| !self.uses_measures()).map(|place| (FILTERS[place].1, FILTERS[place].0))
    }

    /// Hands each row to `take`, until that returns false.
    pub fn run(
        &mut self,
        scope: &Scope,
        measures: &Measures,
        take: &mut dyn FnMut(Vec<serde_json::Value>) -> Result<bool>,
    ) -> Result<()> {
        for (index, binding) in (1usize..).zip(&self.bindings) {
            let value = match binding {
                Binding::Given(value) => value.clone(),
                Binding::Filter(place) => filter(scope, *place),
                Binding::Measure(name) => measures.parameter(name),
            };
            self.statement.raw_bind_parameter(index, value)?;
        }
        let columns = self.statement.column_count();
        let mut rows = self.statement.raw_query();
        while let Some(row) = rows.next().map_err(|error| anyhow!("{}: {}", self.title, escape(&error.to_string())))? {
            if !take((0..columns).map(|column| cell(row.get_ref_unwrap(column))).collect())? {
                break;
            }
        }
        Ok(())
    }

    pub fn rows(&mut self, scope: &Scope, measures: &Measures, limit: usize) -> Result<Rows> {
        let mut result = Rows { columns: self.columns(), ..Rows::default() };
        self.run(scope, measures, &mut |row| {
            result.has_more = result.rows.len() == limit;
            result.rows.extend((!result.has_more).then_some(row));
            Ok(!result.has_more)
        })?;
        Ok(result)
    }

    /// A metric's number.
    pub fn value(&mut self, scope: &Scope, measures: &Measures) -> Result<Option<f64>> {
        let result = self.rows(scope, measures, 1)?;
        let cell = result.rows.first().map_or(&serde_json::Value::Null, |row| &row[0]);
        ensure!(
            result.columns.len() == 1 && !result.has_more && !cell.is_string(),
            "{} must give one number: for rows or text, make it a `-- query:`",
            self.title
        );
        Ok(cell.as_f64())
    }
}

fn binding(connection: &Connection, name: &str, given: &IndexMap<String, Option<String>>) -> Result<Binding> {
    if let Some(text) = given.get(name) {
        let text = text.as_deref().with_context(|| format!("give its parameter with --param {name}=VALUE"))?;
        return Ok(Binding::Given(match name {
            "event" => recorded_event(connection, text)?.name().to_owned().into(),
            "function" => resolve_function(connection, text)?.swap_remove(0).function.into(),
            _ => typed_value(text),
        }));
    }
    if let Some(text) = given.get("function").filter(|_| name == "functions") {
        let text = text.as_deref().context("give its parameter with --param function=VALUE")?;
        let names = resolve_function(connection, text)?.into_iter().map(|name| name.function);
        return Ok(Binding::Given(serde_json::Value::from_iter(names).to_string().into()));
    }
    if let Some(place) = FILTERS.iter().position(|(filter, _)| *filter == name) {
        return Ok(Binding::Filter(place));
    }
    let count = Measures::names().find(|count| count.eq_ignore_ascii_case(name));
    if let Some(count) = count.or_else(|| crate::event_names::parse_event(name).ok().map(Event::name)) {
        return Ok(Binding::Measure(count));
    }
    let own = given.keys().map(String::as_str).chain(FILTERS.map(|(filter, _)| filter));
    let known = own.map(String::from).chain(Measures::names().map(String::from));
    bail!("unknown parameter :{name}{}", suggestion(name, known))
}

/// A number if it reads as one, addresses in hexadecimal included.
fn typed_value(text: &str) -> Value {
    let address = text.strip_prefix("0x").and_then(|digits| u64::from_str_radix(digits, 16).ok());
    let integer = address.map(u64::cast_signed).or_else(|| text.parse().ok()).map(Value::Integer);
    let real = || text.parse().ok().filter(|real: &f64| real.is_finite()).map(Value::Real);
    integer.or_else(real).unwrap_or_else(|| text.to_owned().into())
}

fn filter(scope: &Scope, place: usize) -> Value {
    match FILTERS[place].0 {
        "core" => scope.core.into(),
        "el" => scope.el.into(),
        "pids" => scope.pids.as_ref().map(|pids| serde_json::json!(pids).to_string()).into(),
        "from" => scope.from.map(u64::cast_signed).into(),
        _ => scope.until.map(u64::cast_signed).into(),
    }
}

fn cell(value: ValueRef) -> serde_json::Value {
    match value {
        ValueRef::Null => serde_json::Value::Null,
        ValueRef::Integer(integer) => integer.into(),
        ValueRef::Real(real) => real.into(),
        ValueRef::Text(text) => String::from_utf8_lossy(text).into(),
        ValueRef::Blob(bytes) => bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>().into(),
    }
}

/// SQLite's message, with the nearest name if it is about an unknown one.
fn explain(connection: &Connection, error: rusqlite::Error) -> String {
    let message = match error {
        rusqlite::Error::SqlInputError { msg, .. } => msg,
        rusqlite::Error::MultipleStatement => "it must be a single statement".into(),
        other => other.to_string(),
    };
    let message = escape(&message);
    let selected = match message.split_once(": ") {
        Some(("no such table", typed)) => Some((typed, "s.name")),
        Some(("no such column", typed)) => Some((typed.rsplit('.').next().unwrap_or(typed), "c.name")),
        _ => None,
    };
    let Some((typed, column)) = selected else { return message };
    let sql =
        format!("SELECT {column} FROM sqlite_schema AS s, pragma_table_info(s.name) AS c WHERE s.name NOT GLOB '_*'");
    let names: Vec<String> = crate::analysis::select(connection, &sql, &[], |row| row.get(0)).unwrap_or_default();
    format!("{message}{}", suggestion(typed, names.iter().filter(|name| *name != typed)))
}
