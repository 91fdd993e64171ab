//! What `report` prints.

use super::*;
use crate::analysis::{Analysis, Calls, CostlyLine, DataObject, Measures, Part, Report};
use crate::schema::FIRST_POOL;
use pmusim_model::Event;
use pmusim_notation::units::Frequency;
use std::io::{Result, Write};
use std::path::Path;

const BAR_WIDTH: f64 = 20.0;
/// Causes with less than this share of the cycles are summed in one row.
const SMALLEST_CAUSE: f64 = 0.0005;
const PROCESSES_SHOWN: usize = 10;

/// What ran, which part of it this is about, and that part's size.
pub fn heading(out: &mut dyn Write, analysis: &Analysis, measures: &Measures) -> Result<()> {
    let (run, scope) = (analysis.run(), analysis.scope());
    let cores = if run.cores == 1 { "1 core".into() } else { format!("{} cores", run.cores) };
    let what = format!("{} on {} ({cores} at {}) {}", run.program, run.board, Frequency(run.clock_hz), run.ending());
    writeln!(out, "{}", escape(&what))?;
    let filters = [
        scope.core.map(|core| format!("core {core}")),
        scope.el.map(|el| format!("EL{el}")),
        scope.pids.as_deref().map(processes),
        scope.has_range().then(|| format!("cycles {} until {}", analysis.cycles().start, analysis.cycles().end)),
    ];
    if filters.iter().any(Option::is_some) {
        writeln!(out, "Only {}", Vec::from_iter(filters.into_iter().flatten()).join(", "))?;
    }
    let cycles = measures.tally.cycles();
    write!(out, "{} cycles in {}", thousands(cycles), duration(measures.elapsed_cycles, run.clock_hz))?;
    match measures.tally.find(Event::INST_RETIRED.name()) {
        Some(count) => writeln!(out, ", {} instructions, {} per cycle", thousands(count), per_cycle(count, cycles)),
        None => writeln!(out),
    }
}

fn processes(pids: &[u32]) -> String {
    let pids = Vec::from_iter(pids.iter().filter(|&&pid| pid < FIRST_POOL).map(u32::to_string));
    match pids.split_at_checked(PROCESSES_SHOWN).filter(|(_, rest)| !rest.is_empty()) {
        Some((shown, rest)) => format!("pid {} or {} more", shown.join(" or "), thousands(rest.len() as u64)),
        None => format!("pid {}", pids.join(" or ")),
    }
}

pub fn report(out: &mut dyn Write, report: &Report, database: &Path) -> Result<()> {
    if report.cycle_stack.is_empty() {
        return writeln!(out, "\nNothing was recorded here.");
    }
    section(out, "Cycle stack", &cycle_stack(report))?;
    section(out, "Metrics", &metrics(report))?;
    let cycles = report.measures.tally.cycles();
    if report.cores.len() > 1 {
        section(out, "Cores", &parts(&report.cores, "core", cycles))?;
    }
    let levels = |part: &Part| part.cycles.iter().filter(|cycles| **cycles > 0).count();
    if report.processes.len() > 1 {
        section(out, "Processes", &parts(&report.processes, "pid", cycles))?;
    } else if report.processes.iter().any(|part| levels(part) > 1) {
        section(out, "Exception levels", &parts(&report.processes, "pid", cycles))?;
    }
    section(out, "Interrupts, in cycles", &interrupts(report))?;
    section(out, &format!("Functions by {}", report.event), &functions(report))?;
    if let Some(reason) = &report.missing_profile {
        writeln!(out, "\nNo functions: {reason}.")?;
    }
    for plugin in &report.plugins {
        let scope = if plugin.follows_scope { "" } else { " (not filtered)" };
        let title = format!("{}{scope}: {}", plugin.name, plugin.description);
        writeln!(out, "\n{}", escape(title.trim_end_matches([':', ' '])))?;
        match &plugin.skipped {
            Some(reason) => writeln!(out, "  Not run: {}.", escape(reason))?,
            None => write!(out, "{:2}", rows::table(&plugin.result.columns, &plugin.result.rows))?,
        }
        if plugin.result.has_more {
            writeln!(out, "  ... (`pmusim query` gives the rest)")?;
        }
    }
    let database = database.to_string_lossy();
    let mut findings = Table::new(&["<", "<"]);
    for finding in &report.findings {
        findings.row(&[finding.code.clone(), finding.message.clone()]);
    }
    section(out, &format!("Findings (`{}` explains them)", shell(["pmusim", "doctor", &database])), &findings)?;
    costly_lines(out, &report.costly_lines, cycles, &database)
}

pub(super) fn section(out: &mut dyn Write, title: &str, table: &Table) -> Result<()> {
    if table.is_empty() { Ok(()) } else { write!(out, "\n{}\n{table:2}", escape(title)) }
}

fn cycle_stack(report: &Report) -> Table {
    let awake = report.measures.tally.cycles();
    let share = |cycles| ratio(cycles, awake).unwrap_or(0.0);
    let mut table = Table::new(&[">", "<", ">", "<", "<"]);
    let mut add = |cycles, cause: &str, description: &str| {
        let bar = "#".repeat((share(cycles) * BAR_WIDTH).round() as usize);
        table.row(&[percent(cycles, awake), bar, thousands(cycles), cause.into(), description.into()]);
    };
    let (running, idle): (Vec<_>, Vec<_>) = report.cycle_stack.iter().partition(|cause| cause.awake);
    let large = running.partition_point(|cause| share(cause.cycles) >= SMALLEST_CAUSE);
    let (shown, rest) = running.split_at(if large + 1 == running.len() { running.len() } else { large });
    shown.iter().for_each(|cause| add(cause.cycles, &cause.cause, cause.description));
    if !rest.is_empty() {
        let description = format!("{} more causes, which the query cycle_stack lists", rest.len());
        add(rest.iter().map(|cause| cause.cycles).sum(), "...", &description);
    }
    for cause in idle {
        table.row(&[thousands(cause.cycles), cause.cause.clone(), cause.description.into()]);
    }
    table
}

fn metrics(report: &Report) -> Table {
    let mut table = Table::new(&["<", ">", "<", "<", ">", "<"]);
    for pair in report.metrics.chunks(2) {
        let mut cells = vec![String::new(); 6];
        for (metric, cells) in pair.iter().zip(cells.chunks_mut(3)) {
            let scope = if metric.follows_scope { "" } else { " (not filtered)" };
            cells.clone_from_slice(&[metric.name.clone(), decimal(metric.value), format!("{}{scope}  ", metric.unit)]);
        }
        if pair.iter().any(|metric| metric.value.is_some()) {
            table.row(&cells);
        }
    }
    table
}

fn parts(parts: &[Part], id: &str, cycles: u64) -> Table {
    let headings =
        [">share", ">cycles", ">IPC", ">user", ">kernel", ">EL2", ">EL3", ">asleep", &format!(">{id}"), "<name"];
    let uses_level = |el: usize| parts.iter().any(|part| part.cycles[el] > 0);
    let is_split = (0..4).filter(|&el| uses_level(el)).count() > 1;
    let mut table = Table::new(&headings);
    for part in parts.iter().take(PROCESSES_SHOWN) {
        let own = part.awake_cycles();
        let mut cells = vec![percent(own, cycles), thousands(own), per_cycle(part.instructions, own)];
        cells.extend(
            (0..4).map(|el| if is_split && uses_level(el) { percent(part.cycles[el], own) } else { String::new() }),
        );
        let idle = if id == "core" { part.idle_cycles } else { 0 };
        let has_id = parts.len() > 1 || !part.name.is_empty();
        cells.extend([sparse(idle), if has_id { part.id.to_string() } else { String::new() }, part.name.clone()]);
        table.row(&cells);
    }
    if let Some(rest) = parts.get(PROCESSES_SHOWN..).filter(|rest| !rest.is_empty()) {
        let own = rest.iter().map(Part::awake_cycles).sum();
        let mut cells = vec![percent(own, cycles), thousands(own)];
        cells.resize(headings.len() - 1, String::new());
        cells.push(format!("{} more, which the query by_process lists", rest.len()));
        table.row(&cells);
    }
    table
}

fn interrupts(report: &Report) -> Table {
    let mut table = Table::new(&[
        ">intid",
        ">taken",
        ">least latency",
        ">mean latency",
        ">worst latency",
        ">mean handler",
        ">worst handler",
        "<the longest wait",
    ]);
    for times in &report.interrupts {
        table.row(&[
            times.intid.to_string(),
            thousands(times.count),
            thousands(times.min_latency),
            decimal(Some(times.mean_latency)),
            thousands(times.max_latency),
            decimal(times.mean_handler_cycles),
            times.max_handler_cycles.map_or("-".into(), thousands),
            format!("from cycle {}, ending in {}", times.worst_raised_cycle, function_name(&times.worst_function)),
        ]);
    }
    table
}

fn functions(report: &Report) -> Table {
    let total = report.measures.tally.count(report.event);
    let with_module = has_several_modules(report.functions.iter().map(|function| &function.name));
    let mut table = Table::new(&[
        ">self",
        if report.event == Event::CPU_CYCLES { ">cycles" } else { ">count" },
        ">inclusive",
        ">IPC",
        "<main stall",
        "<function",
    ]);
    for function in &report.functions {
        let own = &function.own;
        table.row(&[
            percent(own.count(report.event), total),
            thousands(own.count(report.event)),
            function.inclusive.as_ref().map(|all| percent(all.count(report.event), total)).unwrap_or_default(),
            per_cycle(own.count(Event::INST_RETIRED), own.cycles()),
            main_stalls(own, 1),
            function_label(&function.name, with_module),
        ]);
    }
    table
}

fn costly_lines(out: &mut dyn Write, lines: &[CostlyLine], cycles: u64, database: &str) -> Result<()> {
    let Some(first) = lines.first() else { return Ok(()) };
    writeln!(out, "\nLargest costs")?;
    let (mut advised, mut explained) = (Vec::new(), Vec::new());
    for (rank, line) in (1..).zip(lines) {
        let function = function_label(&line.name, line.source.is_none());
        let whence = line.source.as_ref().map_or(String::new(), |source| format!("{}, in ", place(source)));
        writeln!(out, "  {rank}. {} of the cycles: {}", percent(line.cycles, cycles), escape(&(whence + &function)))?;
        if let Some(text) = line.source.as_ref().map(source_text).filter(|text| !text.is_empty()) {
            writeln!(out, "       | {}", escape(&text))?;
        }
        if let Some(note) = line.source.as_ref().and_then(missing_source).filter(|note| !explained.contains(note)) {
            writeln!(out, "       {note}")?;
            explained.push(note);
        }
        for cost in &line.costs {
            let is_one_place =
                line.source.is_none() && cost.instruction.tally.find(&cost.cause).unwrap_or(0) * 4 >= cost.cycles;
            let at = if is_one_place {
                format!(", most at {:#x} `{}`", cost.instruction.pc, cost.instruction.text)
            } else {
                String::new()
            };
            writeln!(out, "     {:>6} {}", percent(cost.cycles, cycles), escape(&format!("{}{at}", cost.summary)))?;
            if !advised.contains(&cost.advice) && (cost.cause != "issue" || line.costs.len() == 1) {
                advised.push(cost.advice);
                writeln!(out, "            {}", cost.advice)?;
            }
        }
    }
    writeln!(out, "\nNext: {}", escape(&shell(["pmusim", "annotate", database, &plain(&first.name.function)])))
}

/// What `report --data` prints. `cycles` is the scope's.
pub fn data(out: &mut dyn Write, objects: &[DataObject], event: Event, cycles: u64) -> Result<()> {
    if objects.is_empty() {
        return writeln!(out, "\nNo data missed a cache or a TLB.");
    }
    let mut events =
        vec![Event::L1D_CACHE_REFILL, Event::L2D_CACHE_REFILL, Event::L1D_TLB_REFILL, Event::L1D_MICRO_TLB_MISS];
    events.extend((event != Event::CPU_CYCLES && !events.contains(&event)).then_some(event));
    let mut headings = vec![">share".into(), ">cycles waited".into()];
    headings.extend(events.iter().map(|&event| format!(">{}", annotate::column_name(event))));
    headings.extend(["<main stall".into(), "<object, and where it is accessed".into()]);
    let mut table = Table::new(&headings);
    let mut add = |tally: &Tally, label: String| {
        let mut cells = vec![percent(tally.cycles(), cycles), thousands(tally.cycles())];
        cells.extend(events.iter().map(|&event| sparse(tally.count(event))));
        cells.extend([main_stalls(tally, 1), label]);
        table.row(&cells);
    };
    for object in objects {
        add(&object.tally, shorten(&object.object, 100));
        let matters = |part: &Tally| part.count(event) * 100 >= object.tally.count(event);
        for access in object.accesses.iter().filter(|access| matters(&access.instruction.tally)) {
            let instruction = &access.instruction;
            let whence = instruction.source.as_ref().map_or(format!("{:#x}", instruction.pc), short_place);
            add(&instruction.tally, format!("  {whence} in {}: {}", plain(&access.name.function), instruction.text));
        }
    }
    section(out, "Data", &table)
}

/// What `report --calls` prints.
pub fn calls(out: &mut dyn Write, calls: &Calls) -> Result<()> {
    if calls.functions.is_empty() {
        return writeln!(out, "\nNo call began here.");
    }
    let with_module = has_several_modules(calls.functions.iter().map(|times| &times.name));
    let mut table = Table::new(&[">calls", ">least", ">mean", ">worst", ">worst began at", "<function"]);
    let mut commands = Table::new(&["<", "<"]);
    for times in &calls.functions {
        let state = if times.unfinished { "  (had not returned)" } else { "" };
        table.row(&[
            thousands(times.calls),
            thousands(times.min_cycles),
            thousands(times.mean_cycles.round() as u64),
            thousands(times.max_cycles),
            times.max_start_cycle.to_string(),
            format!("{}{state}", function_label(&times.name, with_module)),
        ]);
        commands.row(&[shorten(&plain(&times.name.function), 30), shell(times.command.iter().map(String::as_str))]);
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
