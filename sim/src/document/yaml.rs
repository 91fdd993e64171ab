//! The one place that names the YAML library.
//!
//! The library tells what kind a value is, or gives a scalar as it was typed, but not both at once. So it reads the
//! text twice, and `0x10` and `1.10` reach a guest unchanged.

use super::{YamlNode, YamlValue};
use anyhow::{Result, anyhow, ensure};
use indexmap::IndexMap;
use serde::Serialize;
use serde::de::{self, DeserializeSeed, Deserializer, EnumAccess, MapAccess, SeqAccess, Visitor};
use std::cell::Cell;
use std::fmt;
use std::sync::Arc;

/// The library takes quadratic time over unclosed brackets before it refuses them.
const MAX_OPEN_BRACKETS: usize = 1000;
/// An alias is a copy, so a small file can stand for a huge one.
const MAX_EXPANDED_BYTES: usize = 1 << 20;

pub(super) fn parse(text: &str, origin: &Arc<str>) -> Result<YamlNode> {
    let open = text.matches(['[', '{']).count().saturating_sub(text.matches([']', '}']).count());
    ensure!(open <= MAX_OPEN_BRACKETS, "{origin} is not valid YAML: {open} brackets are never closed");
    let advice = if text.contains(['\t', '\u{a0}']) { "; use plain spaces, not tabs or no-break ones" } else { "" };
    let document = || serde_yaml::Deserializer::from_str(text);
    let budget = Budget::new(text);
    let shape = Survey(&budget).deserialize(document());
    let tree = shape.and_then(|shape| match shape {
        // A file with nothing in it has no scalar to ask for.
        YamlShape::Empty => Ok(YamlNode { origin: origin.clone(), value: YamlValue::Empty(String::new()) }),
        _ => Builder { shape: &shape, origin, budget: &budget }.deserialize(document()),
    });
    ensure!(
        !budget.is_spent(),
        "with its aliases written out, {origin} is over the limit of {} MiB",
        MAX_EXPANDED_BYTES >> 20
    );
    tree.map_err(|error| anyhow!("{origin} is not valid YAML: {error}{advice}"))
}

/// What is left of [`MAX_EXPANDED_BYTES`].
struct Budget {
    left: Cell<Option<usize>>,
    /// A [`Survey`] is not told how long a number was, so it takes each for the longest that the text could hold.
    number_cost: usize,
}

impl Budget {
    fn new(text: &str) -> Budget {
        let longest = text.split(|c: char| !c.is_ascii_hexdigit() && !"._".contains(c)).map(str::len).max();
        // Both passes pay.
        Budget { left: Some(2 * MAX_EXPANDED_BYTES).into(), number_cost: longest.unwrap_or_default() / 64 }
    }

    /// Pays for one value of `bytes`.
    fn spend<E: de::Error>(&self, bytes: usize) -> Result<(), E> {
        self.left.set(self.left.get().and_then(|left| left.checked_sub(bytes + 2)));
        if self.is_spent() { Err(E::custom("too large")) } else { Ok(()) }
    }

    fn is_spent(&self) -> bool {
        self.left.get().is_none()
    }
}

enum YamlShape {
    Empty,
    Integer(i128),
    Text,
    List(Vec<YamlShape>),
    Map(Vec<(YamlShape, YamlShape)>),
}

/// The first pass, which finds out what each value is.
#[derive(Clone, Copy)]
struct Survey<'a>(&'a Budget);

impl Survey<'_> {
    fn number<E: de::Error>(self, shape: YamlShape) -> Result<YamlShape, E> {
        self.0.spend(self.0.number_cost).map(|()| shape)
    }
}

impl<'de> DeserializeSeed<'de> for Survey<'_> {
    type Value = YamlShape;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<YamlShape, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Survey<'_> {
    type Value = YamlShape;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a value")
    }

    fn visit_none<E: de::Error>(self) -> Result<YamlShape, E> {
        self.visit_unit()
    }

    fn visit_unit<E: de::Error>(self) -> Result<YamlShape, E> {
        self.0.spend(0).map(|()| YamlShape::Empty)
    }

    fn visit_bool<E: de::Error>(self, _: bool) -> Result<YamlShape, E> {
        self.visit_str("")
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<YamlShape, E> {
        self.number(YamlShape::Integer(number.into()))
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<YamlShape, E> {
        self.number(YamlShape::Integer(number.into()))
    }

    fn visit_i128<E: de::Error>(self, _: i128) -> Result<YamlShape, E> {
        self.number(YamlShape::Text)
    }

    fn visit_u128<E: de::Error>(self, _: u128) -> Result<YamlShape, E> {
        self.number(YamlShape::Text)
    }

    fn visit_f64<E: de::Error>(self, _: f64) -> Result<YamlShape, E> {
        self.number(YamlShape::Text)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<YamlShape, E> {
        self.0.spend(text.len()).map(|()| YamlShape::Text)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<YamlShape, A::Error> {
        self.0.spend(0)?;
        std::iter::from_fn(|| items.next_element_seed(self).transpose()).collect::<Result<_, _>>().map(YamlShape::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<YamlShape, A::Error> {
        self.0.spend(0)?;
        let entries = std::iter::from_fn(|| entries.next_entry_seed(self, self).transpose());
        entries.collect::<Result<_, _>>().map(YamlShape::Map)
    }

    fn visit_enum<A: EnumAccess<'de>>(self, tagged: A) -> Result<YamlShape, A::Error> {
        let (tag, _): (String, _) = tagged.variant()?;
        Err(de::Error::custom(format!("the tag !{tag} has no meaning here")))
    }
}

/// The second pass, which asks for every scalar as text.
#[derive(Clone, Copy)]
struct Builder<'a> {
    shape: &'a YamlShape,
    origin: &'a Arc<str>,
    budget: &'a Budget,
}

impl<'de> DeserializeSeed<'de> for Builder<'_> {
    type Value = YamlNode;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<YamlNode, D::Error> {
        let value = match self.shape {
            YamlShape::List(_) | YamlShape::Map(_) => deserializer.deserialize_any(self)?,
            _ => deserializer.deserialize_str(self)?,
        };
        Ok(YamlNode { origin: self.origin.clone(), value })
    }
}

impl<'de> Visitor<'de> for Builder<'_> {
    type Value = YamlValue;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a value")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<YamlValue, E> {
        self.budget.spend(text.len())?;
        Ok(if matches!(self.shape, YamlShape::Empty) {
            YamlValue::Empty(text.into())
        } else {
            YamlValue::Text(text.into())
        })
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<YamlValue, A::Error> {
        let shapes = if let YamlShape::List(shapes) = self.shape { &shapes[..] } else { &[] };
        let items = shapes.iter().filter_map(|shape| items.next_element_seed(Builder { shape, ..self }).transpose());
        items.collect::<Result<_, _>>().map(YamlValue::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<YamlValue, A::Error> {
        let shapes = if let YamlShape::Map(shapes) = self.shape { &shapes[..] } else { &[] };
        let mut entries = IndexMap::new();
        for (key_shape, shape) in shapes {
            let entry = access.next_entry_seed(Builder { shape: key_shape, ..self }, Builder { shape, ..self })?;
            let Some((key, node)) = entry else { break };
            let key = match (key_shape, key.value) {
                // `0x10` and `16` are one key.
                (YamlShape::Integer(number), _) => number.to_string(),
                (_, YamlValue::Text(key) | YamlValue::Empty(key)) if !key.is_empty() => key,
                _ => return Err(de::Error::custom("a key must be plain text")),
            };
            if entries.insert(key.clone(), node).is_some() {
                return Err(de::Error::custom(format!("the key `{key}` is given twice")));
            }
        }
        merge(entries).map(YamlValue::Map).ok_or_else(|| de::Error::custom("`<<` takes a map, or a list of maps"))
    }
}

/// Adds what the maps under `<<` have, and `entries` lacks.
fn merge(mut entries: IndexMap<String, YamlNode>) -> Option<IndexMap<String, YamlNode>> {
    let parents = match entries.shift_remove("<<") {
        Some(YamlNode { value: YamlValue::List(parents), .. }) => parents,
        parent => Vec::from_iter(parent),
    };
    for parent in parents {
        let YamlValue::Map(inherited) = parent.value else { return None };
        for (key, node) in inherited {
            entries.entry(key).or_insert(node);
        }
    }
    Some(entries)
}

/// Panics on what YAML cannot hold, which plain structs never are.
pub fn to_yaml(value: &impl Serialize) -> String {
    serde_yaml::to_string(value).expect("plain data")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// In flow style, with each scalar in quotation marks.
    fn reprint(node: &YamlNode) -> String {
        let join = |parts: Vec<String>| parts.join(" ");
        match &node.value {
            YamlValue::Empty(spelling) => format!("<{spelling}>"),
            YamlValue::Text(text) => format!("'{text}'"),
            YamlValue::List(items) => format!("[{}]", join(items.iter().map(reprint).collect())),
            YamlValue::Map(map) => {
                format!("{{{}}}", join(map.iter().map(|(key, node)| format!("{key}:{}", reprint(node))).collect()))
            }
        }
    }

    fn read(text: &str) -> String {
        parse(text, &"test".into()).map_or_else(|error| error.to_string(), |node| reprint(&node))
    }

    #[test]
    fn scalars_stay_as_they_were_typed() {
        let typed = ["0x10", "1.10", "1e6", "True", "+1", "-0", "0o17", ".inf", "007", "99999999999999999999999"];
        assert_eq!(read(&format!("[{}]", typed.join(", "))), format!("['{}']", typed.join("' '")));
        assert_eq!(read("{a: , b: NULL, c: 'null', 0x10: ~, 1.10: x}"), "{a:<> b:<NULL> c:'null' 16:<~> 1.10:'x'}");
        assert_eq!(read("# nothing"), "<>");
    }

    #[test]
    fn aliases_and_merges_work() {
        let text = "a: &a {x: 0x1, y: 2}\nb: &b {<<: *a, y: 3}\nc: {<<: [*b, {x: 4, z: 5}]}";
        assert_eq!(read(text), "{a:{x:'0x1' y:'2'} b:{y:'3' x:'0x1'} c:{y:'3' x:'0x1' z:'5'}}");
    }

    #[test]
    fn aliases_that_multiply_are_refused() {
        let list = format!("[{}]", "x,".repeat(20_000));
        for anchored in [list, "x".repeat(100_000), format!("1.{}", "0".repeat(100_000))] {
            let error = read(&format!("a: &a {anchored}\nb: [{}]", "*a,".repeat(40_000)));
            assert!(error.contains("over the limit of 1 MiB"), "{error:.100}");
        }
        assert!(read("&a [*a]").contains("recursion limit"));
    }

    #[test]
    fn what_has_no_meaning_is_refused() {
        for (text, cause) in
            [("{a: 1, a: 2}", "`a` is given twice"), ("a: !x 1", "!x"), ("{[a]: 1}", "plain text"), ("<<: 1", "a map")]
        {
            assert!(read(text).contains(cause), "{}", read(text));
        }
    }
}
