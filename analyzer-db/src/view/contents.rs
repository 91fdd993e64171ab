//! What the page needs to know first: what the database holds.

use super::request::Request;
use super::timeline::is_plottable;
use crate::Database;
use crate::analysis::{Analysis, Scope, select};
use crate::library::{Arguments, Kind, Library, Prepared};
use crate::sweep::Comparison;
use anyhow::Result;
use pmusim_model::{Cause, Event};
use serde_json::{Value, json};
use std::collections::BTreeMap;

/// Finds a damaged database or a faulty plug-in while the user still looks at the terminal.
pub fn check(database: &Database, library: &Library) -> Result<()> {
    answer(database, library, &Request::default())?;
    if database.has_view("run")? {
        let plugins = library.definitions().filter(|definition| definition.is_plugin);
        for plugin in plugins.filter(|plugin| plugin.parameters.values().all(Option::is_some)) {
            Prepared::new(database.connection(), plugin, &Arguments::new())?;
        }
    }
    Ok(())
}

pub fn answer(database: &Database, library: &Library, _: &Request) -> Result<String> {
    let causes = Cause::ALL
        .iter()
        .map(|cause| json!({ "name": cause.name(), "description": cause.description(), "awake": cause.is_awake() }));
    let file = database.path().file_name().unwrap_or_default().to_string_lossy();
    let (key, value) = match database.has_view("run")? {
        true => ("run", run(database, library)?),
        false => ("sweep", sweep(database)?),
    };
    Ok(json!({ "file": file, "causes": Vec::from_iter(causes), key: value }).to_string())
}

fn run(database: &Database, library: &Library) -> Result<Value> {
    let analysis = Analysis::new(database, Scope::default())?;
    let run = analysis.run();
    let events = Event::ALL.iter().filter(|&&event| run.records(event));
    // An earlier release may have counted something else under the same name.
    let described = analysis.select("SELECT name, description FROM events", &[], |row| row.try_into())?;
    let described = BTreeMap::<String, String>::from_iter(described);
    let events = events.map(|event| json!({ "name": event.name(), "description": described.get(event.name()) }));
    let definitions =
        library.definitions().filter(|definition| definition.is_plugin || definition.kind == Kind::Metric);
    let definitions = definitions.map(|definition| {
        json!({
            "kind": definition.kind,
            "name": definition.name,
            "description": definition.description,
            "unit": definition.unit,
            "is_plugin": definition.is_plugin,
            "is_plottable": is_plottable(database, run, definition),
        })
    });
    Ok(json!({
        "program": run.program,
        "board": run.board,
        "ending": run.ending(),
        "start_cycle": run.start_cycle,
        "end_cycle": run.end_cycle,
        "cycles": run.cycles,
        "clock_hz": run.clock_hz,
        "cores": run.cores,
        "trace": run.trace,
        "events": Vec::from_iter(events),
        "definitions": Vec::from_iter(definitions),
        "processes": analysis.parts()?.1,
        "findings": analysis.select("SELECT code, cycle, message, advice FROM findings ORDER BY cycle", &[], |row| {
            let (code, cycle, message, advice): (String, u64, String, String) = row.try_into()?;
            Ok(json!({ "code": code, "cycle": cycle, "message": message, "advice": advice }))
        })?,
    }))
}

/// The comparison that `report` prints, and by point, the figures of each one that ran to a proper end.
fn sweep(database: &Database) -> Result<Value> {
    let comparison = Comparison::of(database)?;
    let points = comparison.programs.iter().flat_map(|program| &program.points);
    let mut figures: BTreeMap<u32, Value> = points
        .filter(|point| point.time().is_some())
        .map(|point| (point.point, json!({ "events": {}, "causes": {}, "metrics": {} })))
        .collect();
    for (part, sql) in [
        ("events", "SELECT point, event, count FROM sweep_totals"),
        ("causes", "SELECT point, cause, cycles FROM sweep_cycle_stack"),
        ("metrics", "SELECT point, name, value FROM sweep_metrics"),
    ] {
        let rows: Vec<(u32, String, Option<f64>)> = select(database.connection(), sql, &[], |row| row.try_into())?;
        for (point, name, value) in rows {
            figures.entry(point).and_modify(|figures| figures[part][name] = value.into());
        }
    }
    Ok(json!({ "keys": comparison.keys, "programs": comparison.programs, "figures": figures }))
}
