//! YAML files that people write: boards and sweeps.
//!
//! A file becomes a tree of [`Node`]s that remember where they came from, so that trees can be laid
//! over one another and an error still names the right file and key.

mod decode;
mod yaml;

pub use yaml::to_yaml;

use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

const MAX_FILE_BYTES: u64 = 256 << 10;
const MAX_KEY_PARTS: usize = 8;

#[derive(Clone, Debug)]
pub struct Node {
    /// The file or option that gave this value.
    pub origin: Arc<str>,
    pub value: Value,
}

#[derive(Clone, Debug)]
pub enum Value {
    /// With its spelling: nothing, `~` or `null`.
    Empty(String),
    Text(String),
    List(Vec<Node>),
    Map(IndexMap<String, Node>),
}

impl Node {
    pub fn read(path: &Path) -> Result<Node> {
        let name = path.display().to_string();
        let mut bytes = Vec::new();
        crate::inputs::note_read(path);
        File::open(path)
            .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
            .with_context(|| format!("cannot read {name}"))?;
        ensure!(bytes.len() as u64 <= MAX_FILE_BYTES, "{name} is over the limit of {} KiB", MAX_FILE_BYTES >> 10);
        Node::parse(&String::from_utf8_lossy(&bytes), &name)
    }

    pub fn parse(text: &str, origin: &str) -> Result<Node> {
        yaml::parse(text, &origin.into())
    }

    pub fn text(text: &str, origin: &str) -> Node {
        Node { origin: origin.into(), value: Value::Text(text.to_owned()) }
    }

    /// A map of one key.
    pub fn with_key(self, key: &str) -> Node {
        Node { origin: self.origin.clone(), value: Value::Map(IndexMap::from([(key.to_owned(), self)])) }
    }

    /// Spells every key the one way, and turns `a.b: c` into `a: {b: c}`.
    pub fn normalised(self) -> Result<Node> {
        let Node { origin, value } = self;
        let value = match value {
            Value::List(items) => Value::List(items.into_iter().map(Node::normalised).collect::<Result<_>>()?),
            Value::Map(entries) => {
                let mut whole = Node { origin, value: Value::Map(IndexMap::new()) };
                for (key, node) in entries {
                    let path = canonical(&key);
                    ensure!(path.split('.').count() <= MAX_KEY_PARTS, "{}: `{key}` is not a key", node.origin);
                    let nested = path.rsplit('.').fold(node.normalised()?, Node::with_key);
                    if let Some(twice) = whole.overlay(nested) {
                        bail!("{}: `{twice}` is given twice", whole.origin);
                    }
                }
                return Ok(whole);
            }
            other => other,
        };
        Ok(Node { origin, value })
    }

    /// Maps merge, and anything else replaces. Returns a key whose value was replaced, if one was.
    pub fn overlay(&mut self, over: Node) -> Option<String> {
        match (&mut self.value, over.value) {
            (Value::Map(_), Value::Empty(_)) => None,
            (Value::Map(entries), Value::Map(news)) => {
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
                *self = Node { origin: over.origin, value };
                Some(String::new())
            }
        }
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        match &self.value {
            Value::Map(entries) => entries.get(key),
            Value::List(items) => items.get(key.parse::<usize>().ok()?),
            _ => None,
        }
    }

    pub fn remove(&mut self, key: &str) -> Option<Node> {
        match &mut self.value {
            Value::Map(entries) => entries.shift_remove(key),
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

/// A name without regard to letter case, or to whether `-`, `_` or a space joins its words.
pub fn canonical(name: &str) -> String {
    name.trim().to_lowercase().replace(['-', ' '], "_")
}

/// The choice that `name` most resembles.
pub fn nearest<'a>(name: &str, choices: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let name: String = canonical(name).chars().take(64).collect();
    let likeness = |choice: &str| strsim::jaro_winkler(&name, &canonical(choice));
    choices.into_iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
}

fn join(first: &str, second: &str) -> String {
    if first.is_empty() || second.is_empty() { format!("{first}{second}") } else { format!("{first}.{second}") }
}
