//! Holds the crate to the order of layers that `lib.rs` states.

use std::collections::BTreeMap;
use std::path::Path;

const LIB: &str = include_str!("lib.rs");

/// The text of each file in one of the crate's folders, by its path from there.
pub fn files_under(folder: &str) -> BTreeMap<String, String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder);
    let (mut files, mut pending) = (BTreeMap::new(), vec![root.clone()]);
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
        } else if path.extension().is_some_and(|extension| extension == "rs" || extension == "sql") {
            let name = path.strip_prefix(&root).unwrap().display().to_string();
            files.insert(name, std::fs::read_to_string(path).unwrap());
        }
    }
    files
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// The modules in the first column of the table, from the top.
fn order() -> Vec<&'static str> {
    LIB.lines().filter_map(|line| words(line.strip_prefix("//! | `")?).next()).collect()
}

/// The module that `crate::NAME` is, or that `lib.rs` takes it from.
fn module_of(name: &str) -> &str {
    let mut exports = LIB.split("pub use ").skip(1).filter_map(|rest| rest.split(';').next());
    let export = exports.find(|export| words(export).skip(1).any(|word| word == name));
    export.and_then(|export| words(export).next()).unwrap_or(name)
}

/// The first name of each path in what follows `crate::`, such as `a::b` or `{A, b::{C, D}}`.
fn first_names(paths: &str) -> Vec<&str> {
    let mut names = Vec::new();
    let mut depth = 0;
    for (at, character) in paths.char_indices() {
        depth += i32::from(character == '{') - i32::from(character == '}');
        if at == 0 || (character == ',' && depth == 1 && !paths[at + 1..].trim_start().starts_with('}')) {
            names.extend(words(&paths[at..]).next());
        }
        if depth == 0 {
            break;
        }
    }
    names
}

/// The modules that a file under `src` uses and may not. Its tests may use any.
fn forbidden_uses(path: &str, text: &str) -> Vec<String> {
    let own = words(path).next().unwrap();
    let order = order();
    let place = order.iter().position(|module| *module == own).unwrap_or_else(|| panic!("lib.rs must list {own}"));
    let code = text.split("\nmod tests {").next().unwrap();
    let code = String::from_iter(code.split_inclusive('\n').filter(|line| !line.trim_start().starts_with("//")));
    let to_root = "super::".repeat(path.trim_end_matches("/mod.rs").split('/').count());
    let code = code.replace(&to_root, "crate::");
    let used = code.split("crate::").skip(1).flat_map(first_names).map(module_of);
    used.filter(|module| !order[..=place].contains(module)).map(String::from).collect()
}

#[test]
fn no_module_uses_a_higher_layer() {
    let mut files = files_under("src");
    files.retain(|path, _| !path.contains("tests") && !["lib.rs", "layers.rs"].contains(&path.as_str()));
    for (path, text) in &files {
        assert_eq!(forbidden_uses(path, text), [""; 0], "{path} may use only what lib.rs lists before it");
    }
    for module in order() {
        assert!(files.keys().any(|path| words(path).next() == Some(module)), "there is no module {module}");
    }
}

#[test]
fn a_use_of_a_higher_layer_is_found_however_it_is_spelt() {
    for (path, code, forbidden) in [
        ("write/mod.rs", "crate::library::Library::stock();", "library"),
        ("write/trace.rs", "use super::super::analysis::Report;", "analysis"),
        ("write/mod.rs", "use super::text::report;", "text"),
        ("range/mod.rs", "use crate::Database;", "database"),
        (
            "library/mod.rs",
            "use crate::{\n    schema::{FILES, INDEXES},\n    analysis::Diff,\n};\nfn f() {}",
            "analysis",
        ),
        ("analysis/diff.rs", "use super::Analysis;\nuse crate::{library, text};", "text"),
    ] {
        assert_eq!(forbidden_uses(path, code), [forbidden], "{path}: {code}");
    }
}
