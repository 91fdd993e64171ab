//! The form of a `.sql` file: statements, each under a header of `-- key: value` comments.

use super::{Definition, DefinitionKind, fold, is_word_character};
use anyhow::{Context, Result, bail, ensure};
use pmusim_notation::suggestion;
use std::path::Path;

const OPENING_KEYS: [&str; 2] = ["query", "metric"];
const OTHER_KEYS: [&str; 3] = ["description", "unit", "parameter"];

/// A file with no header is one query, named after the file.
pub(crate) fn parse(path: &Path, text: &str) -> Result<Vec<Definition>> {
    let mut definitions = Vec::new();
    for (number, line) in (1..).zip(text.lines().flat_map(|line| line.trim_end_matches('\r').split('\r'))) {
        let origin = format!("{}:{number}", path.display());
        read_line(&mut definitions, path, &origin, line).context(origin)?;
    }
    ensure!(!definitions.is_empty(), "{} holds no SQL: see `pmusim query --help` for a plug-in's form", path.display());
    for definition in &mut definitions {
        definition.sql.truncate(definition.sql.trim_end().len());
        let Definition { origin, kind, name, sql, .. } = definition;
        ensure!(!sql.is_empty(), "{origin}: {} {name} has no SQL under its header", kind.name());
    }
    Ok(definitions)
}

/// For a file of `queries/`.
pub(crate) fn parse_stock(file: &str, text: &str) -> Vec<Definition> {
    parse(Path::new(file), text).expect("the stock files are well formed")
}

fn read_line(definitions: &mut Vec<Definition>, path: &Path, origin: &str, line: &str) -> Result<()> {
    let start =
        |kind: DefinitionKind, name: String| Definition { kind, name, origin: origin.into(), ..Definition::default() };
    let comment = line.trim().strip_prefix("--");
    let header = definitions.last_mut().filter(|definition| definition.sql.is_empty());
    match (comment.and_then(key_and_value), header) {
        (Some((key, value)), _) if OPENING_KEYS.contains(&key.as_str()) => {
            let kind = if key == "query" { DefinitionKind::Query } else { DefinitionKind::Metric };
            definitions.push(start(kind, checked_name(&key, value)?));
        }
        (Some((key, value)), Some(definition)) => set(definition, &key, value)?,
        (Some((key, _)), None) if OTHER_KEYS.contains(&key.as_str()) => {
            bail!("`{key}` must come between a `-- query: NAME` or `-- metric: NAME` line and its SQL")
        }
        (Some((key, _)), None) if OPENING_KEYS.iter().any(|known| strsim::osa_distance(&key, known) == 1) => {
            bail!("unknown key `{key}`{}", suggestion(&key, OPENING_KEYS))
        }
        (None, Some(_)) if comment.is_some() || line.trim().is_empty() => {}
        _ => {
            if definitions.is_empty() && comment.is_none() && !line.trim().is_empty() {
                let stem = fold(&path.file_stem().unwrap_or_default().to_string_lossy());
                definitions.push(start(DefinitionKind::Query, stem.replace(|c| !is_word_character(c), "_")));
            }
            if let Some(definition) = definitions.last_mut() {
                definition.sql.extend([line.trim_end(), "\n"]);
            }
        }
    }
    Ok(())
}

fn key_and_value(comment: &str) -> Option<(String, &str)> {
    let (key, value) = comment.split_once(':')?;
    let key = fold(key);
    (!key.is_empty() && key.chars().all(is_word_character) && !value.starts_with("//")).then_some((key, value.trim()))
}

fn checked_name(key: &str, value: &str) -> Result<String> {
    let name = fold(value);
    ensure!(
        !name.is_empty() && name.chars().all(is_word_character),
        "`{key}` needs a name of letters, digits and underscores, not {value:?}"
    );
    Ok(name)
}

fn set(definition: &mut Definition, key: &str, value: &str) -> Result<()> {
    match key {
        "description" if definition.description.is_empty() => definition.description = value.into(),
        "description" => definition.description.extend([" ", value]),
        "unit" => definition.unit = value.into(),
        "parameter" => {
            let (name, default) = value.split_once('=').map_or((value, None), |(name, default)| (name, Some(default)));
            let name = checked_name(key, name.trim_start_matches(':'))?;
            let is_metric = definition.kind == DefinitionKind::Metric;
            ensure!(default.is_some() || !is_metric, "a metric's parameter needs a default: `{name} = VALUE`");
            definition.parameters.insert(name, default.map(|text| text.trim().trim_matches(['\'', '"']).into()));
        }
        _ => bail!("unknown key `{key}`{}", suggestion(key, OPENING_KEYS.iter().chain(&OTHER_KEYS))),
    }
    Ok(())
}
