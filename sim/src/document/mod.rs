//! YAML files that people write: boards and sweeps.
//!
//! A file becomes a tree of [`YamlNode`]s that remember where they came from, so that trees can be laid
//! over one another and an error still names the right file and key.

mod decode;
mod yaml;

pub use yaml::to_yaml;

use pmusim_notation::canonical;

use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexMap;
use pmusim_notation::decode_text;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

const MAX_FILE_BYTES: u64 = 256 << 10;
const MAX_KEY_PARTS: usize = 8;

#[derive(Clone, Debug)]
pub struct YamlNode {
    /// The file or option that gave this value.
    pub origin: Arc<str>,
    pub value: YamlValue,
}

#[derive(Clone, Debug)]
pub enum YamlValue {
    /// With its spelling: nothing, `~` or `null`.
    Empty(String),
    Text(String),
    List(Vec<YamlNode>),
    Map(IndexMap<String, YamlNode>),
}

impl YamlNode {
    pub fn read(path: &Path) -> Result<YamlNode> {
        let name = path.display().to_string();
        let mut bytes = Vec::new();
        crate::inputs::note_read(path);
        File::open(path)
            .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
            .with_context(|| format!("cannot read {name}"))?;
        ensure!(bytes.len() as u64 <= MAX_FILE_BYTES, "{name} is over the limit of {} KiB", MAX_FILE_BYTES >> 10);
        YamlNode::parse(&decode_text(&bytes), &name)
    }

    pub fn parse(text: &str, origin: &str) -> Result<YamlNode> {
        yaml::parse(text, &origin.into())
    }

    pub fn text(text: &str, origin: &str) -> YamlNode {
        YamlNode { origin: origin.into(), value: YamlValue::Text(text.to_owned()) }
    }

    /// A map of one key.
    pub fn with_key(self, key: &str) -> YamlNode {
        YamlNode { origin: self.origin.clone(), value: YamlValue::Map(IndexMap::from([(key.to_owned(), self)])) }
    }

    /// Spells every key the one way, and turns `a.b: c` into `a: {b: c}`.
    pub fn normalised(self) -> Result<YamlNode> {
        let YamlNode { origin, value } = self;
        let value = match value {
            YamlValue::List(items) => {
                YamlValue::List(items.into_iter().map(YamlNode::normalised).collect::<Result<_>>()?)
            }
            YamlValue::Map(entries) => {
                let mut whole = YamlNode { origin, value: YamlValue::Map(IndexMap::new()) };
                for (key, node) in entries {
                    let path = canonical(&key);
                    ensure!(path.split('.').count() <= MAX_KEY_PARTS, "{}: `{key}` is not a key", node.origin);
                    let nested = path.rsplit('.').fold(node.normalised()?, YamlNode::with_key);
                    if let Some(twice) = whole.overlay(nested) {
                        bail!("{}: `{twice}` is given twice", whole.origin);
                    }
                }
                return Ok(whole);
            }
            other => other,
        };
        Ok(YamlNode { origin, value })
    }

    /// Maps merge, and anything else replaces. Returns a key whose value was replaced, if one was.
    pub fn overlay(&mut self, over: YamlNode) -> Option<String> {
        match (&mut self.value, over.value) {
            (YamlValue::Map(_), YamlValue::Empty(_)) => None,
            (YamlValue::Map(entries), YamlValue::Map(news)) => {
                self.origin = over.origin;
                let mut replaced = None;
                for (key, node) in news {
                    match entries.get_mut(&key) {
                        Some(old) => replaced = old.overlay(node).map(|rest| join(&key, &rest)).or(replaced),
                        None => drop(entries.insert(key, node)),
                    }
                }
                replaced
            }
            (_, value) => {
                *self = YamlNode { origin: over.origin, value };
                Some(String::new())
            }
        }
    }

    pub fn get(&self, key: &str) -> Option<&YamlNode> {
        match &self.value {
            YamlValue::Map(entries) => entries.get(key),
            YamlValue::List(items) => items.get(key.parse::<usize>().ok()?),
            _ => None,
        }
    }

    pub fn remove(&mut self, key: &str) -> Option<YamlNode> {
        match &mut self.value {
            YamlValue::Map(entries) => entries.shift_remove(key),
            _ => None,
        }
    }

    /// Where the value at a dotted path came from, or else the nearest map that should hold it.
    pub fn origin_of(&self, path: &str) -> &str {
        let mut node = self;
        for key in path.split('.') {
            match node.get(key) {
                Some(inner) => node = inner,
                None => break,
            }
        }
        &node.origin
    }
}

fn join(first: &str, second: &str) -> String {
    if first.is_empty() || second.is_empty() { format!("{first}{second}") } else { format!("{first}.{second}") }
}
