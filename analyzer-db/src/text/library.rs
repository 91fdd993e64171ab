//! The named queries and metrics, described.

use super::table::TextTable;
use crate::definition::{Definition, DefinitionKind};
use crate::library::Library;
use pmusim_notation::escape;
use std::io::{self, Write};

/// What `query --list` prints.
pub fn definitions(out: &mut dyn Write, library: &Library) -> io::Result<()> {
    for (kind, headings) in [
        (DefinitionKind::Query, ["<Queries", "<parameters", "<"]),
        (DefinitionKind::Metric, ["<Metrics", "<unit", "<"]),
    ] {
        let mut table = TextTable::new(&headings);
        for definition in library.definitions().filter(|definition| definition.kind == kind) {
            let detail = if kind == DefinitionKind::Metric { definition.unit.clone() } else { parameters(definition) };
            let origin = if definition.is_plugin { format!(" ({})", definition.origin) } else { String::new() };
            let needs = if definition.reads_trace() { " Needs --trace." } else { "" };
            table.row(&[
                format!("  {}", definition.name),
                detail,
                format!("{}{needs}{origin}", definition.description),
            ]);
        }
        write!(out, "{}{table}", if kind == DefinitionKind::Metric { "\n" } else { "" })?;
    }
    Ok(())
}

fn parameters(definition: &Definition) -> String {
    let each =
        definition.parameters.iter().map(|(name, default)| format!("{name}={}", default.as_deref().unwrap_or("?")));
    each.collect::<Vec<_>>().join(" ")
}

/// In the form of a plug-in.
pub fn definition(out: &mut dyn Write, definition: &Definition) -> io::Result<()> {
    let mut header = vec![
        (definition.kind.name(), definition.name.clone()),
        ("unit", definition.unit.clone()),
        ("description", definition.description.clone()),
    ];
    header.extend(definition.parameters.iter().map(|(name, default)| {
        ("parameter", default.as_ref().map_or(name.clone(), |default| format!("{name} = {default}")))
    }));
    for (key, value) in header.iter().filter(|(_, value)| !value.is_empty()) {
        writeln!(out, "-- {key}: {}", escape(value))?;
    }
    definition.sql.lines().try_for_each(|line| writeln!(out, "{}", escape(line)))
}
