//! Turns a tree into typed settings. Names match in any letter case, and errors say where and what to write.

use super::{YamlNode, YamlValue, join};
use pmusim_notation::units::Count;
use pmusim_notation::{canonical, nearest};
use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{self, DeserializeOwned, IntoDeserializer, Visitor};
use std::fmt;

impl YamlNode {
    /// `other_keys` are top-level keys that someone else decodes.
    pub fn decode<T: DeserializeOwned>(&self, other_keys: &[&str]) -> anyhow::Result<T> {
        Ok(T::deserialize(Decoder { node: self, path: String::new(), other_keys })?)
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{}{message}", place.as_deref().unwrap_or_default())]
struct DecodeError {
    place: Option<String>,
    message: String,
}

impl de::Error for DecodeError {
    fn custom<T: fmt::Display>(message: T) -> DecodeError {
        DecodeError { place: None, message: message.to_string() }
    }

    fn missing_field(field: &'static str) -> DecodeError {
        DecodeError::custom(format!("the key `{field}` is missing"))
    }

    fn duplicate_field(field: &'static str) -> DecodeError {
        DecodeError::custom(format!("the key `{field}` is given twice"))
    }
}

struct Decoder<'a> {
    node: &'a YamlNode,
    path: String,
    other_keys: &'a [&'a str],
}

impl<'a> Decoder<'a> {
    fn child(&self, key: &str, node: &'a YamlNode) -> Decoder<'a> {
        Decoder { node, path: join(&self.path, key), other_keys: &[] }
    }

    /// The innermost value to hear of an error is the one to blame.
    fn locate<T>(&self, result: Result<T, DecodeError>) -> Result<T, DecodeError> {
        result.map_err(|mut error| {
            let separator = if self.path.is_empty() { "" } else { ": " };
            error.place.get_or_insert_with(|| format!("{}: {}{separator}", self.node.origin, self.path));
            error
        })
    }

    fn refuse<T>(&self, message: impl fmt::Display) -> Result<T, DecodeError> {
        self.locate(Err(de::Error::custom(message)))
    }

    fn text(&self) -> Result<&'a str, DecodeError> {
        match &self.node.value {
            YamlValue::Text(text) => Ok(text),
            YamlValue::Empty(_) => self.refuse("has no value"),
            _ => self.refuse("takes a single value, not a list or further keys"),
        }
    }

    fn entries(&self, example: &str) -> Result<Vec<(&'a str, &'a YamlNode)>, DecodeError> {
        match &self.node.value {
            YamlValue::Map(entries) => Ok(entries.iter().map(|(key, node)| (key.as_str(), node)).collect()),
            YamlValue::Empty(_) => Ok(Vec::new()),
            _ => self.refuse(format!("takes keys, as in `{}: ...`", join(&self.path, example))),
        }
    }
}

/// `none` takes away what a parent file gave.
fn is_none(node: &YamlNode) -> bool {
    matches!(&node.value, YamlValue::Text(text) if canonical(text) == "none")
}

fn find(name: &str, choices: &[&'static str]) -> Option<&'static str> {
    choices.iter().copied().find(|choice| canonical(choice) == canonical(name))
}

impl<'de> IntoDeserializer<'de, DecodeError> for Decoder<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'de> de::Deserializer<'de> for Decoder<'_> {
    type Error = DecodeError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, DecodeError> {
        match &self.node.value {
            YamlValue::List(_) => self.deserialize_seq(visitor),
            YamlValue::Map(_) => self.deserialize_map(visitor),
            _ => self.locate(visitor.visit_str(self.text()?)),
        }
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, DecodeError> {
        self.locate(visitor.visit_str(if matches!(self.node.value, YamlValue::Empty(_)) { "" } else { self.text()? }))
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, DecodeError> {
        match canonical(self.text()?).as_str() {
            "true" | "yes" | "on" | "1" => visitor.visit_bool(true),
            "false" | "no" | "off" | "0" => visitor.visit_bool(false),
            other => self.refuse(format!("`{other}` is neither true nor false")),
        }
    }

    fn deserialize_u64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, DecodeError> {
        let Count(number) = self.text()?.parse().or_else(|error| self.refuse(error))?;
        visitor.visit_u64(number).or_else(|_: DecodeError| self.refuse(format!("{number} is too large")))
    }

    fn deserialize_u32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, DecodeError> {
        self.deserialize_u64(visitor)
    }

    fn deserialize_u16<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, DecodeError> {
        self.deserialize_u64(visitor)
    }

    fn deserialize_u8<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, DecodeError> {
        self.deserialize_u64(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, DecodeError> {
        let absent = matches!(self.node.value, YamlValue::Empty(_)) || is_none(self.node);
        if absent { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, DecodeError> {
        visitor.visit_newtype_struct(self)
    }

    /// A lone value stands for a list of one.
    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, DecodeError> {
        let items = match &self.node.value {
            YamlValue::List(items) => items,
            YamlValue::Empty(_) => &[][..],
            _ if is_none(self.node) => &[],
            _ => std::slice::from_ref(self.node),
        };
        let items = items.iter().enumerate().map(|(index, node)| self.child(&index.to_string(), node));
        self.locate(visitor.visit_seq(SeqDeserializer::new(items)))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, DecodeError> {
        let entries = self.entries("NAME")?.into_iter().filter(|(_, node)| !is_none(node));
        let entries = entries.map(|(key, node)| (key, self.child(key, node)));
        self.locate(visitor.visit_map(MapDeserializer::new(entries)))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, DecodeError> {
        let mut known = Vec::new();
        for (key, node) in self.entries(fields.first().unwrap_or(&"KEY"))? {
            match find(key, fields) {
                Some(field) => known.push((field, self.child(field, node))),
                None if self.other_keys.contains(&key) => {}
                None => {
                    let near = nearest(key, fields.iter().chain(self.other_keys).copied()).unwrap_or_default();
                    let advice = format!("unknown key; the nearest is `{}`", join(&self.path, near));
                    return self.child(key, node).refuse(advice);
                }
            }
        }
        self.locate(visitor.visit_map(MapDeserializer::new(known.into_iter())))
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, DecodeError> {
        let text = self.text()?;
        let Some(variant) = find(text, variants) else {
            let near = nearest(text, variants.iter().copied()).unwrap_or_default();
            return self.refuse(format!("`{text}` is not one of {}; the nearest is `{near}`", variants.join(", ")));
        };
        visitor.visit_enum(variant.into_deserializer())
    }

    serde::forward_to_deserialize_any! {
        i8 i16 i32 i64 f32 f64 char str bytes byte_buf unit unit_struct tuple tuple_struct identifier ignored_any
    }
}
