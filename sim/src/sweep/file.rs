//! Reads a sweep file into the words that `pmusim run` would be given.

use crate::document::{YamlNode, YamlValue};
use crate::run::RunOptions;
use anyhow::{Context, Result, bail, ensure};
use clap::{ArgAction, Args};
use indexmap::IndexMap;
use pmusim_notation::{canonical, nearest};
use std::collections::HashSet;
use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};

/// Keys of a program's own, beside the options of `run`.
const PROGRAM_KEYS: [&str; 6] = ["path", "name", "args", "files", "stdin", "weight"];
/// Options whose value is a path, relative to the sweep file.
const PATH_OPTIONS: [&str; 9] =
    ["sysroot", "initrd", "dtb", "restore", "vmlinux", "debug_dir", "bios", "load", "symbols"];
/// Every point would write the same file.
const REFUSED_OPTIONS: [&str; 1] = ["save"];
/// Each program has a copy of the shared keys.
const MAX_COMMAND_BYTES: usize = 8 << 20;

pub struct SweepFile {
    pub programs: Vec<SweepProgram>,
    /// Each setting with its values.
    pub vary: IndexMap<String, Vec<String>>,
}

pub struct SweepProgram {
    pub name: String,
    /// How much it counts in the ranking. It changes no point.
    pub weight: f64,
    pub options: RunOptions,
    /// As they would follow `pmusim run`.
    pub words: Vec<OsString>,
    /// The same as the file spells them, so that they are equal wherever it lies.
    pub spelling: Vec<String>,
    /// To be copied into each working folder: where each is, and where it goes.
    pub files: Vec<(PathBuf, PathBuf)>,
    pub stdin: Option<PathBuf>,
    /// The sweep file's.
    folder: PathBuf,
}

impl SweepProgram {
    pub fn board_named(&self, name: &str) -> String {
        board_named(&self.folder, name)
    }
}

/// A board file is relative to the sweep file.
fn board_named(folder: &Path, name: &str) -> String {
    let is_file = name.contains(['.', '/']) || folder.join(name).is_file();
    if is_file { folder.join(name).to_string_lossy().into_owned() } else { name.into() }
}

type Map = IndexMap<String, YamlNode>;

pub fn read(path: &Path) -> Result<SweepFile> {
    let tree = YamlNode::read(path)?;
    interpret(&tree, path.parent().unwrap_or(Path::new(""))).with_context(|| path.display().to_string())
}

fn interpret(tree: &YamlNode, folder: &Path) -> Result<SweepFile> {
    let mut shared = map(tree).context("a sweep file has `programs:` and `vary:`")?;
    let (programs, vary) = (shared.shift_remove("programs"), shared.shift_remove("vary"));
    check_keys(&shared, &["programs", "vary", "args", "files", "stdin", "weight"])?;
    shared.get("weight").map(weight).transpose().context("weight")?;
    let programs = programs.map(|programs| items(&programs)).filter(|programs| !programs.is_empty());
    let (mut entries, mut names, mut bytes) = (Vec::new(), HashSet::new(), 0);
    for (number, program) in (1..).zip(programs.context("the key `programs` is missing or empty")?) {
        let mut entry = entry(&program, &shared, folder).with_context(|| format!("programs: entry {number}"))?;
        while !names.insert(entry.name.clone()) {
            entry.name += &format!(" #{number}");
        }
        let files = entry.files.iter().map(|(source, _)| source.as_os_str());
        bytes += entry.words.iter().map(OsString::as_os_str).chain(files).map(|word| word.len() + 8).sum::<usize>();
        bytes += entry.name.len();
        ensure!(bytes <= MAX_COMMAND_BYTES, "the programs' options are over {} MiB in all", MAX_COMMAND_BYTES >> 20);
        entries.push(entry);
    }
    let mut settings = IndexMap::new();
    if let Some(vary) = vary.filter(|vary| !matches!(vary.value, YamlValue::Empty(_))) {
        flatten("", &vary, &mut settings).context("vary")?;
    }
    Ok(SweepFile { programs: entries, vary: settings })
}

fn map(node: &YamlNode) -> Result<Map> {
    let YamlValue::Map(entries) = &node.value else { bail!("expected `key: value` lines") };
    let mut canonical_keys = Map::new();
    for (key, value) in entries {
        ensure!(canonical_keys.insert(canonical(key), value.clone()).is_none(), "the key `{key}` is given twice");
    }
    Ok(canonical_keys)
}

/// One value stands for a list of one.
fn items(node: &YamlNode) -> Vec<YamlNode> {
    match &node.value {
        YamlValue::Empty(_) => Vec::new(),
        YamlValue::List(items) => items.clone(),
        _ => vec![node.clone()],
    }
}

/// A value as it was typed, even `null`.
fn typed(node: &YamlNode) -> Result<String> {
    let (YamlValue::Text(text) | YamlValue::Empty(text)) = &node.value else {
        bail!("expected a value or a list of values")
    };
    Ok(text.clone())
}

fn texts(node: &YamlNode) -> Result<Vec<String>> {
    items(node).iter().map(typed).collect()
}

fn one_text(node: &YamlNode) -> Result<String> {
    let [text] = texts(node)?.try_into().ok().context("expected one value")?;
    Ok(text)
}

fn weight(node: &YamlNode) -> Result<f64> {
    const EXPECTED: &str = "a finite number above 0, such as 3 or 0.25";
    let YamlValue::Text(text) = &node.value else { bail!("expected {EXPECTED}") };
    match text.trim().parse::<f64>() {
        Ok(weight) if weight > 0.0 && weight.is_finite() => Ok(weight),
        Ok(0.0) => bail!("`{text}` is not {EXPECTED}; to leave a program out, remove it"),
        _ => bail!("`{text}` is not {EXPECTED}"),
    }
}

/// Turns nested maps into dotted keys.
fn flatten(prefix: &str, node: &YamlNode, settings: &mut IndexMap<String, Vec<String>>) -> Result<()> {
    for (key, value) in map(node)? {
        let key = format!("{prefix}{key}");
        if matches!(value.value, YamlValue::Map(_)) {
            flatten(&format!("{key}."), &value, settings)?;
            continue;
        }
        let values = texts(&value).context(key.clone())?;
        ensure!(!values.is_empty(), "`{key}` has no values");
        let repeated = values.iter().collect::<indexmap::IndexSet<_>>().len() < values.len();
        ensure!(!repeated, "`{key}` has the same value twice");
        ensure!(settings.insert(key.clone(), values).is_none(), "the key `{key}` is given twice");
    }
    Ok(())
}

/// Each option that a sweep may give, by its canonical key: its flag, and whether it takes a value.
fn run_options() -> IndexMap<String, (String, bool)> {
    let command = RunOptions::augment_args(clap::Command::new("run"));
    let shown = command.get_arguments().filter(|argument| !argument.is_hide_set());
    let named =
        shown.filter_map(|argument| Some((argument.get_long()?, !matches!(argument.get_action(), ArgAction::SetTrue))));
    let allowed = named.filter(|(long, _)| !REFUSED_OPTIONS.contains(long));
    allowed.map(|(long, takes_value)| (canonical(long), (format!("--{long}"), takes_value))).collect()
}

fn check_keys(keys: &Map, own: &[&str]) -> Result<()> {
    let options = run_options();
    let valid = || own.iter().copied().chain(options.keys().map(String::as_str));
    match keys.keys().find(|key| valid().all(|valid| valid != *key)) {
        Some(key) => bail!("there is no key `{key}`; the nearest is `{}`", nearest(key, valid()).unwrap_or_default()),
        None => Ok(()),
    }
}

/// The values of one option: a map gives `KEY=VALUE`s.
fn option_values(key: &str, node: &YamlNode) -> Result<Vec<String>> {
    let YamlValue::Map(entries) = &node.value else { return texts(node) };
    if key == "env" {
        let variable =
            |(name, value): (&String, &YamlNode)| Ok(format!("{name}={}", typed(value).or(one_text(value))?));
        return entries.iter().map(variable).collect();
    }
    let mut settings = IndexMap::new();
    flatten("", node, &mut settings)?;
    let pair = |(key, values): (String, Vec<String>)| match &values[..] {
        [value] => Ok(format!("{key}={value}")),
        _ => bail!("`{key}` takes one value here; several belong under `vary`"),
    };
    settings.into_iter().map(pair).collect()
}

fn entry(node: &YamlNode, shared: &Map, folder: &Path) -> Result<SweepProgram> {
    let own =
        if matches!(node.value, YamlValue::Text(_)) { Map::from([("path".into(), node.clone())]) } else { map(node)? };
    check_keys(&own, &PROGRAM_KEYS)?;
    let get = |key: &str| own.get(key).or(shared.get(key));
    let single = |key: &str| get(key).map(one_text).transpose().context(key.to_owned());
    let (mut words, mut spelling) = (Vec::<OsString>::new(), Vec::new());
    for (key, (flag, takes_value)) in run_options() {
        // A program adds to the shared `set` and `env`, and replaces anything else.
        let inherited = shared.get(&key).filter(|_| own.contains_key(&key) && matches!(key.as_str(), "set" | "env"));
        for node in inherited.into_iter().chain(get(&key)) {
            if !takes_value {
                let given = node.decode::<bool>(&[]).ok().with_context(|| format!("{key}: expected true or false"))?;
                words.extend(given.then(|| OsString::from(&flag)));
                spelling.extend(given.then(|| flag.clone()));
                continue;
            }
            for value in option_values(&key, node).context(key.clone())? {
                let mut word = OsString::from(format!("{flag}="));
                match key.as_str() {
                    "board" => word.push(board_named(folder, &value)),
                    key if PATH_OPTIONS.contains(&key) => word.push(folder.join(&value)),
                    _ => word.push(&value),
                }
                words.push(word);
                spelling.push(format!("{flag}={value}"));
            }
        }
    }
    let path = single("path")?;
    ensure!(path.is_some() || get("restore").or(get("bios")).is_some(), "the key `path` is missing");
    let arguments = match get("args") {
        Some(YamlNode { value: YamlValue::Text(line), .. }) => {
            shlex::split(line).context("args: a quotation mark is not closed")?
        }
        other => other.map(texts).transpose().context("args")?.unwrap_or_default(),
    };
    words.extend(
        path.iter().map(|path| Path::new(if path.starts_with('-') { "." } else { "" }).join(folder).join(path).into()),
    );
    words.push("--".into());
    words.extend(arguments.iter().map(OsString::from));
    spelling.extend(path.iter().chain(&arguments).cloned());
    let options = RunOptions::parse(&words)?;
    let rewarm = options.restore.is_some() && !options.cold;
    let options = RunOptions { called: path.clone().map(OsString::from), rewarm, ..options };

    let stays_inside =
        |name: &Path| name.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    let mut files: Vec<PathBuf> =
        arguments.iter().map(PathBuf::from).filter(|name| name.is_relative() && folder.join(name).is_file()).collect();
    files.extend(get("files").map(texts).transpose().context("files")?.into_iter().flatten().map(PathBuf::from));
    if let Some(name) = files.iter().find(|name| !stays_inside(name)) {
        bail!(
            "{} lies outside the sweep file's folder, so no working folder can hold a copy; pass its absolute path in `args`",
            name.display()
        );
    }
    let described = path.or(single("bios")?).into_iter().chain(arguments).collect::<Vec<_>>().join(" ");
    Ok(SweepProgram {
        name: single("name")?
            .or(Some(described).filter(|text| !text.is_empty()))
            .or(single("restore")?)
            .unwrap_or_default(),
        weight: get("weight").map_or(Ok(1.0), weight).context("weight")?,
        files: files.into_iter().map(|name| (folder.join(&name), name)).collect(),
        stdin: single("stdin")?.map(|name| folder.join(name)),
        folder: folder.to_owned(),
        options,
        words,
        spelling,
    })
}
