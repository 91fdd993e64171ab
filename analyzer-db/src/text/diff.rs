//! What `diff` prints.

use super::labels::function_name;
use super::numbers::decimal;
use super::table::{TextTable, section};
use crate::analysis::{Change, Diff};
use crate::measures::cost_named;
use pmusim_model::{Cause, CostId};
use pmusim_notation::{escape, relative_change, thousands};
use std::io::{Result, Write};
use std::path::Path;

/// `settings` are those that differ, each with its two values. With at most `limit` functions.
/// What did not change is left out.
pub fn diff(out: &mut dyn Write, diff: &Diff, paths: [&Path; 2], settings: &[[String; 3]], limit: usize) -> Result<()> {
    let mut sides = TextTable::new(&["<", "<", "<"]);
    for ((label, path), run) in ["before", "after"].into_iter().zip(paths).zip(&diff.runs) {
        let what = format!("{} on {} {}", run.program, run.board, run.ending());
        sides.row(&[label.into(), path.display().to_string(), what]);
    }
    write!(out, "{sides}")?;
    let mut differences = TextTable::new(&["<", ">before", ">after"]);
    settings.iter().for_each(|setting| differences.row(setting));
    section(out, "Settings that differ", &differences)?;
    let sections = [
        ("Events".into(), counts(&diff.events, usize::MAX)),
        ("Cycle stack".into(), counts(&diff.causes, usize::MAX)),
        ("Metrics".into(), metrics(&diff.metrics)),
        (format!("Functions by their own {}", diff.event), counts(&diff.functions, limit)),
    ];
    if sections.iter().all(|(_, table)| table.is_empty()) {
        return writeln!(out, "\nEvery count is the same.");
    }
    for (title, table) in &sections {
        section(out, title, table)?;
    }
    writeln!(out, "\n{}", escape(&verdict(diff)))
}

fn change_cell(change: &Change) -> String {
    match (change.before, change.after) {
        (Some(before), Some(after)) => relative_change(before, after),
        (None, _) => "new".into(),
        (_, None) => "gone".into(),
    }
}

fn counts(changes: &[Change], limit: usize) -> TextTable {
    let mut table = TextTable::new(&[">before", ">after", ">difference", ">", "<"]);
    let count = |value: Option<f64>| value.map_or("-".into(), |value| thousands(value as u64));
    for change in changes.iter().filter(|change| change.difference() != 0.0).take(limit) {
        let sign = if change.difference() < 0.0 { '-' } else { '+' };
        let difference = format!("{sign}{}", thousands(change.difference().abs() as u64));
        table.row(&[
            count(change.before),
            count(change.after),
            difference,
            change_cell(change),
            function_name(&change.name),
        ]);
    }
    table
}

fn metrics(changes: &[Change]) -> TextTable {
    let mut table = TextTable::new(&[">before", ">after", ">", "<"]);
    let is_notable = |change: &&Change| {
        let size = change.before.unwrap_or(0.0).abs().max(change.after.unwrap_or(0.0).abs());
        decimal(change.before) != decimal(change.after) && size >= 0.01 && change.difference().abs() >= size / 1000.0
    };
    for change in changes.iter().filter(is_notable) {
        table.row(&[decimal(change.before), decimal(change.after), change_cell(change), change.name.clone()]);
    }
    table
}

fn verdict(diff: &Diff) -> String {
    let [before, after] = diff.measures.each_ref().map(|measures| measures.tally.cycles() as f64);
    if before == after {
        return "Both take the same number of cycles.".into();
    }
    let factor = match before.max(after) / before.min(after) {
        factor if factor >= 1.1 && factor.is_finite() => {
            format!(", {factor:.2} times as {}", if after < before { "fast" } else { "slow" })
        }
        _ => String::new(),
    };
    let is_awake = |name: &str| cost_named(name).and_then(CostId::cause).is_some_and(Cause::is_awake);
    let cause = diff.causes.iter().find(|change| is_awake(&change.name));
    let cause = cause.map_or(String::new(), |change| format!(" The largest change is in {}.", change.name));
    format!("Cycles: {}{factor}.{cause}", relative_change(before, after))
}
