//! The Callgrind format, which KCachegrind and callgrind_annotate read.

use super::call_tree::call_tree;
use super::{USUAL_EVENTS, chosen_or};
use crate::analysis::Analysis;
use crate::function::NamedFunction;
use crate::sql::{Select, address, json_list, sql};
use anyhow::Result;
use indexmap::{IndexMap, IndexSet};
use pmusim_model::Event;
use pmusim_notation::escape;
use rusqlite::named_params;
use std::collections::BTreeMap;
use std::io::Write;

/// The format's own name for a file that is not known.
const NO_FILE: &str = "???";

/// All the calls from one function to another.
struct CallEdge {
    calls: u64,
    inclusive: Vec<u64>,
}

/// A name is spelt once, after its number. That also keeps one that starts with `(` from being taken for a number.
#[derive(Default)]
struct NameNumbers(IndexSet<String>);

impl NameNumbers {
    fn refer(&mut self, name: &str) -> String {
        match self.0.insert_full(name.into()) {
            (index, true) => format!("({}) {}", index + 1, escape(name)),
            (index, false) => format!("({})", index + 1),
        }
    }
}

#[derive(Default)]
struct CountedInstruction {
    pc: u64,
    file: Option<String>,
    /// 0 if it is not known.
    line: u32,
    text: String,
    executed: u64,
    /// Of each event asked for.
    counts: Vec<u64>,
}

#[derive(Clone, Default)]
struct FunctionStart {
    file: Option<String>,
    position: String,
}

pub fn callgrind(out: &mut dyn Write, analysis: &Analysis, events: &[Event]) -> Result<()> {
    let events = chosen_or(analysis, events, &USUAL_EVENTS)?;
    let edges = edges(analysis, &events)?;
    let totals = analysis.measures()?.tally;
    writeln!(out, "# callgrind format\nversion: 1\ncreator: pmusim\ncmd: {}", escape(&analysis.run().program))?;
    writeln!(out, "positions: instr line")?;
    writeln!(out, "events: {}", Vec::from_iter(events.iter().map(|event| event.name())).join(" "))?;
    writeln!(out, "summary:{}", numbers(&Vec::from_iter(events.iter().map(|&event| totals.count(event)))))?;

    let starts = starts(analysis)?;
    let (mut modules, mut files, mut functions) =
        (NameNumbers::default(), NameNumbers::default(), NameNumbers::default());
    for (function, start) in &starts {
        let instructions = instructions(analysis, function, &events)?;
        let home = start.file.as_deref().unwrap_or(NO_FILE);
        writeln!(
            out,
            "\nob={}\nfl={}\nfn={}",
            modules.refer(&function.module),
            files.refer(home),
            functions.refer(&function.name)
        )?;
        let sites = call_sites(&instructions, home);
        for (callee, edge) in edges.get(function).into_iter().flatten() {
            let target = starts.get(callee).cloned().unwrap_or_default();
            let file = files.refer(target.file.as_deref().unwrap_or(NO_FILE));
            writeln!(out, "cob={}\ncfi={file}\ncfn={}", modules.refer(&callee.module), functions.refer(&callee.name))?;
            let site = sites.get(&*callee.name).map_or(start.position.clone(), |site| position(site));
            writeln!(out, "calls={} {}\n{site}{}", edge.calls.max(1), target.position, numbers(&edge.inclusive))?;
        }
        let mut current = home;
        for instruction in instructions.iter().filter(|instruction| instruction.counts.iter().any(|&count| count > 0)) {
            let file = instruction.file.as_deref().unwrap_or(home);
            if std::mem::replace(&mut current, file) != file {
                writeln!(out, "{}={}", if file == home { "fe" } else { "fi" }, files.refer(file))?;
            }
            writeln!(out, "{}{}", position(instruction), numbers(&instruction.counts))?;
        }
    }
    Ok(())
}

fn starts(analysis: &Analysis) -> Result<IndexMap<NamedFunction, FunctionStart>> {
    let rows = analysis.rows(sql!("export/function_starts"), &[], |row| {
        let position = format!("{:#x} {}", row.get::<_, i64>(3)?, row.get::<_, u32>(4)?);
        Ok((NamedFunction::read(row, 0)?, FunctionStart { file: row.get(2)?, position }))
    })?;
    Ok(rows.into_iter().collect())
}

fn edges(analysis: &Analysis, events: &[Event]) -> Result<BTreeMap<NamedFunction, BTreeMap<NamedFunction, CallEdge>>> {
    let mut nodes = call_tree(analysis, events)?;
    let mut edges: BTreeMap<NamedFunction, BTreeMap<NamedFunction, CallEdge>> = BTreeMap::new();
    // Children go first, so each node's counts are inclusive by the time that it is taken.
    while let Some((_, node)) = nodes.pop_last() {
        let Some(parent) = node.parent.and_then(|parent| nodes.get_mut(&parent)) else { continue };
        if node.counts.iter().any(|&count| count > 0) {
            let edge = edges.entry(parent.function.clone()).or_default().entry(node.function);
            let edge = edge.or_insert_with(|| CallEdge { calls: 0, inclusive: vec![0; events.len()] });
            edge.calls += node.calls;
            for sums in [&mut edge.inclusive, &mut parent.counts] {
                sums.iter_mut().zip(&node.counts).for_each(|(sum, count)| *sum += count);
            }
        }
    }
    Ok(edges)
}

/// Those of a function that counted anything, by address.
fn instructions(analysis: &Analysis, function: &NamedFunction, events: &[Event]) -> Result<Vec<CountedInstruction>> {
    let names = json_list(events.iter().chain(&[Event::INST_RETIRED]).map(|event| event.name()));
    let parameters = named_params! { ":module": function.module, ":function": function.name, ":events": names };
    let mut by_pc: BTreeMap<u64, CountedInstruction> = BTreeMap::new();
    analysis.each_row(sql!("export/instruction_events"), parameters, &mut |row| {
        let (pc, name, count): (_, _, u64) = (address(row, 0)?, row.get_ref(1)?.as_str()?, row.get(2)?);
        let new = || CountedInstruction { pc, counts: vec![0; events.len()], ..CountedInstruction::default() };
        let instruction = by_pc.entry(pc).or_insert_with(new);
        if let Some(place) = events.iter().position(|event| event.name() == name) {
            instruction.counts[place] += count;
        }
        if name == Event::INST_RETIRED.name() {
            instruction.executed += count;
        }
        Ok(())
    })?;
    analysis.each_row(sql!("export/instruction_lines"), &function.parameters(), &mut |row| {
        if let Some(instruction) = by_pc.get_mut(&address(row, 0)?) {
            (instruction.file, instruction.line, instruction.text) = (row.get(1)?, row.get(2)?, row.get(3)?);
        }
        Ok(())
    })?;
    Ok(by_pc.into_values().collect())
}

/// The call tree does not say where a call was made, so this is the busiest direct branch to each callee.
fn call_sites<'a>(caller: &'a [CountedInstruction], file: &str) -> BTreeMap<&'a str, &'a CountedInstruction> {
    let at_home = caller.iter().filter(|site| site.file.as_ref().is_none_or(|own| own == file));
    let target = |site: &'a CountedInstruction| Some((site.text.split_once(" <")?.1.strip_suffix('>')?, site));
    let mut sites = Vec::from_iter(at_home.filter_map(target));
    sites.sort_by_key(|(_, site)| site.executed);
    let mut busiest = BTreeMap::new();
    busiest.extend(sites);
    busiest
}

fn position(instruction: &CountedInstruction) -> String {
    format!("{:#x} {}", instruction.pc, instruction.line)
}

fn numbers(counts: &[u64]) -> String {
    counts.iter().map(|count| format!(" {count}")).collect()
}
