//! Finds a board's file, lays it over those that it extends, and applies `--set`.

use super::Board;
use crate::document::{YamlNode, YamlValue, to_yaml};
use anyhow::{Context, Result, anyhow, bail, ensure};
use pmusim_model::Config;
use pmusim_notation::{canonical, nearest};
use std::path::Path;

macro_rules! built_in {
    ($($name:literal),*) => {
        &[$(($name, include_str!(concat!("../../boards/", $name, ".yaml")))),*]
    };
}

const BUILT_IN: &[(&str, &str)] =
    built_in!["virt", "rpi3", "rpi3bplus", "odroid-c2", "rk3399", "pine64", "imx8m", "zynqmp"];

const BUILT_IN_ORIGIN: &str = "board ";
const MAX_ANCESTORS: usize = 16;

impl Board {
    pub const DEFAULT: &str = "virt";

    /// A built-in board or a file, with `overrides` such as `("l2.size", "1MiB")`.
    pub fn load(name_or_file: &str, overrides: &[(String, String)]) -> Result<Board> {
        resolve(find(name_or_file, Path::new(""), 0)?, overrides)
    }

    /// The reverse of [`Board::to_yaml`].
    pub fn from_yaml(text: &str, origin: &str, overrides: &[(String, String)]) -> Result<Board> {
        resolve(YamlNode::parse(text, origin)?.normalised()?, overrides)
    }

    pub fn built_in() -> impl Iterator<Item = Board> {
        BUILT_IN.iter().map(|(name, _)| Board::load(name, &[]).expect("the built-in boards are valid"))
    }

    /// Every setting, as a board file that needs no other.
    pub fn to_yaml(&self) -> String {
        to_yaml(self) + &to_yaml(&self.timing)
    }
}

/// The tree of a board and of all that it extends. A relative path starts from `folder`.
fn find(name_or_file: &str, folder: &Path, depth: usize) -> Result<YamlNode> {
    let path = folder.join(name_or_file);
    let built_in = BUILT_IN.iter().find(|(name, _)| canonical(name) == canonical(name_or_file));
    let (name, tree) = match built_in {
        Some((name, text)) => ((*name).into(), YamlNode::parse(text, &format!("{BUILT_IN_ORIGIN}{name}"))?),
        None if path.exists() || name_or_file.contains(['.', '/']) => {
            (path.file_stem().unwrap_or_default().to_string_lossy(), YamlNode::read(&path)?)
        }
        None => {
            let near = nearest(name_or_file, BUILT_IN.iter().map(|(name, _)| *name)).unwrap_or_default();
            bail!("there is no board `{name_or_file}`; the nearest is `{near}`, and `pmusim boards` lists them all");
        }
    };
    let mut tree = tree.normalised()?;
    let origin = tree.origin.clone();
    ensure!(matches!(tree.value, YamlValue::Map(_)), "{origin} is not a board file; one starts with `extends: virt`");
    ensure!(depth <= MAX_ANCESTORS, "{origin}: extends: the board extends itself, or over {MAX_ANCESTORS} others");
    let parent = match tree.remove("extends") {
        Some(parent) => Some(parent.decode::<String>(&[]).map_err(|_| anyhow!("{origin}: extends: takes one board"))?),
        None if tree.get("entry").is_none() || tree.get("memory").is_none() => Some(Board::DEFAULT.to_owned()),
        None => None,
    };
    let mut whole = YamlNode { origin: origin.clone(), value: YamlValue::Map(Default::default()) };
    if let Some(parent) = parent {
        let found = find(&parent, path.parent().unwrap_or(folder), depth + 1);
        whole = if depth == 0 { found.with_context(|| format!("{origin}: extends"))? } else { found? };
        whole.remove("description");
    }
    whole.overlay(YamlNode::text(&name, &origin).with_key("name"));
    whole.overlay(tree);
    Ok(whole)
}

fn resolve(mut tree: YamlNode, overrides: &[(String, String)]) -> Result<Board> {
    for (key, value) in overrides {
        let origin = format!("--set {key}={value}");
        let structured = value.trim_start().starts_with(['[', '{']);
        let node = if structured { YamlNode::parse(value, &origin)? } else { YamlNode::text(value, &origin) };
        tree.overlay(node.with_key(key).normalised()?);
    }
    let mut board: Board = tree.decode(&[Config::KEYS, &["extends"]].concat())?;
    ensure!(tree.get("extends").is_none(), "{}: only a file extends a board; use --board", tree.origin_of("extends"));
    let mut timing = tree.clone();
    if let YamlValue::Map(entries) = &mut timing.value {
        entries.retain(|key, _| Config::KEYS.contains(&key.as_str()));
    }
    board.timing = timing.decode(&[])?;
    board.drop_covered_flash(|name| {
        let is_built_in = |key| tree.origin_of(&format!("flash.{name}.{key}")).starts_with(BUILT_IN_ORIGIN);
        is_built_in("base") && is_built_in("size")
    });
    board.remove_what_gives_way();
    board.devices.values_mut().for_each(super::Device::place_redistributors);
    board.fill_in_latencies();
    board.check().map_err(|flaw| anyhow!("{}: {} {}", tree.origin_of(&flaw.key), flaw.key, flaw.message))?;
    Ok(board)
}
