//! How two runs were set up differently.

use super::{GUEST_OPTIONS, RunSetup};
use crate::document::{YamlNode, YamlValue};
use indexmap::IndexMap;
use pmusim_db::command;

impl RunSetup<'_> {
    /// Every setting of the board by its key, and whatever else bears on the counts.
    fn settings(&self) -> IndexMap<String, String> {
        let mut settings = IndexMap::new();
        if let Ok(board) = YamlNode::parse(&self.run.config, &self.name) {
            flatten("", &board, &mut settings);
        }
        settings.retain(|key, _| !["name", "description", "calibration"].contains(&key.as_str()));
        for option in ["--fast", "--cold", "--caches-on"] {
            settings.insert(option.into(), self.has(option).to_string());
        }
        for option in GUEST_OPTIONS.into_iter().chain(["--symbols", "--pass-at", "--pass-on", "--fail-at", "--fail-on"])
        {
            let values = self.values(option);
            settings.insert(option.into(), if values.is_empty() { ABSENT.into() } else { values.join(", ") });
        }
        let arguments = shlex::try_join(command::guest_arguments(&self.run.command).iter().map(String::as_str));
        settings.insert("arguments".into(), arguments.ok().filter(|line| !line.is_empty()).unwrap_or(ABSENT.into()));
        settings.insert("pmusim".into(), format!("{} (format {})", self.run.version, self.run.format));
        settings
    }
}

const ABSENT: &str = "-";

fn flatten(key: &str, node: &YamlNode, settings: &mut IndexMap<String, String>) {
    let inner = |name: &str| if key.is_empty() { name.into() } else { format!("{key}.{name}") };
    match &node.value {
        YamlValue::Empty(_) => {}
        YamlValue::Text(text) => drop(settings.insert(key.into(), text.clone())),
        YamlValue::List(items) => {
            (0..).zip(items).for_each(|(at, item)| flatten(&inner(&format!("{at}")), item, settings))
        }
        YamlValue::Map(entries) => entries.iter().for_each(|(name, item)| flatten(&inner(name), item, settings)),
    }
}

/// Each setting that differs, with its two values.
pub fn differences(sides: &[RunSetup; 2]) -> Vec<[String; 3]> {
    let [before, after] = sides.each_ref().map(RunSetup::settings);
    let keys = before.keys().chain(after.keys().filter(|key| !before.contains_key(*key)));
    let value = |settings: &IndexMap<String, String>, key: &str| settings.get(key).map_or(ABSENT.into(), String::clone);
    let rows = keys.map(|key| [key.clone(), value(&before, key), value(&after, key)]);
    rows.filter(|[_, before, after]| before != after).collect()
}
