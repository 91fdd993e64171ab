//! The one place that names the YAML library.

use super::{Node, Value};
use anyhow::{Result, anyhow, bail, ensure};
use indexmap::IndexMap;
use serde::Serialize;
use serde_yaml::Value as Yaml;
use std::sync::Arc;

/// The library takes quadratic time over unclosed brackets before it refuses them.
const MAX_OPEN_BRACKETS: usize = 1000;

pub(super) fn parse(text: &str, origin: &Arc<str>) -> Result<Node> {
    let open = text.matches(['[', '{']).count().saturating_sub(text.matches([']', '}']).count());
    ensure!(open <= MAX_OPEN_BRACKETS, "{open} brackets are never closed");
    let advice = if text.contains(['\t', '\u{a0}']) { "; use plain spaces, not tabs or no-break ones" } else { "" };
    let mut yaml: Yaml =
        serde_yaml::from_str(text.trim_start_matches('\u{feff}')).map_err(|error| anyhow!("{error}{advice}"))?;
    yaml.apply_merge()?;
    convert(yaml, origin)
}

fn convert(yaml: Yaml, origin: &Arc<str>) -> Result<Node> {
    let value = match yaml {
        Yaml::Null => Value::Empty,
        Yaml::Bool(flag) => Value::Text(flag.to_string()),
        Yaml::Number(number) => Value::Text(number.to_string()),
        Yaml::String(text) => Value::Text(text),
        Yaml::Tagged(tagged) => bail!("the tag {} has no meaning here", tagged.tag),
        Yaml::Sequence(items) => {
            Value::List(items.into_iter().map(|item| convert(item, origin)).collect::<Result<_>>()?)
        }
        Yaml::Mapping(mapping) => {
            let mut entries = IndexMap::new();
            for (key, value) in mapping {
                let Value::Text(key) = convert(key, origin)?.value else { bail!("a key must be plain text") };
                entries.insert(key, convert(value, origin)?);
            }
            Value::Map(entries)
        }
    };
    Ok(Node { origin: origin.clone(), value })
}

/// Panics on what YAML cannot hold, which plain structs never are.
pub fn to_yaml(value: &impl Serialize) -> String {
    serde_yaml::to_string(value).expect("plain data")
}
