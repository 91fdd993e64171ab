//! What `report --calls` prints.

use super::labels::{function_label, has_several_modules, shell, shorten};
use super::table::{TextTable, section};
use crate::analysis::CallRanking;
use pmusim_notation::thousands;
use pmusim_symbols::names::plain;
use std::io::{Result, Write};

pub fn calls(out: &mut dyn Write, calls: &CallRanking) -> Result<()> {
    if calls.functions.is_empty() {
        return writeln!(out, "\nNo call began here.");
    }
    let with_module = has_several_modules(calls.functions.iter().map(|times| &times.function));
    let mut table = TextTable::new(&[">calls", ">least", ">mean", ">worst", ">worst began at", "<function"]);
    let mut commands = TextTable::new(&["<", "<"]);
    for times in &calls.functions {
        let state = if times.unfinished { "  (had not returned)" } else { "" };
        table.row(&[
            thousands(times.calls),
            thousands(times.min_cycles),
            thousands(times.mean_cycles.round() as u64),
            thousands(times.max_cycles),
            times.max_start_cycle.to_string(),
            format!("{}{state}", function_label(&times.function, with_module)),
        ]);
        commands.row(&[shorten(&plain(&times.function.name), 30), shell(times.command.iter().map(String::as_str))]);
    }
    section(
        out,
        "Cycles in a call, without interrupts, other tasks and sleep; the worst is the worst observed",
        &table,
    )?;
    if calls.left_out > 0 {
        writeln!(out, "  ... and {} more functions: see --top and --function.", thousands(calls.left_out as u64))?;
    }
    if !calls.follows_scope {
        writeln!(out, "  These functions ran in the part chosen, but their figures cover all their calls.")?;
    }
    section(out, "To trace the worst call", &commands)?;
    if calls.functions.iter().any(|times| crate::command::has(&times.command, "--env")) {
        writeln!(out, "  Give each --env its value again: a database does not keep them.")?;
    }
    Ok(())
}
