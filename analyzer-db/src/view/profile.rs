//! Sums over a range of cycles: what the side panel shows.

use super::request::Request;
use super::timeline::is_plottable;
use crate::Database;
use crate::analysis::{Analysis, Measures, Scope, Tally};
use crate::library::{Library, Metric};
use crate::range::{Bin, Who};
use anyhow::{Context, Result};
use pmusim_model::Event;
use pmusim_symbols::names::Pattern;
use serde::Serialize;
use serde_json::json;
use std::collections::BTreeMap;
use std::ops::Range;

const MAX_FUNCTIONS: usize = 200;
const MAX_QUERY_ROWS: usize = 500;

/// What a range counted, or without a trace, the samples that it touches.
struct Sums {
    cycles: Range<u64>,
    measures: Measures,
    metrics: Vec<Metric>,
    shares: Vec<Share>,
}

#[derive(Serialize)]
struct Share {
    core: u8,
    el: u8,
    pid: u32,
    cycles: u64,
    instructions: u64,
}

fn shares(by_who: &BTreeMap<Who, Tally>) -> Vec<Share> {
    let shares = by_who.iter().map(|(&Who { core, el, pid }, tally)| Share {
        core,
        el,
        pid,
        cycles: tally.cycles(),
        instructions: tally.count(Event::INST_RETIRED),
    });
    shares.filter(|share| share.cycles > 0).collect()
}

fn exact_sums(analysis: &Analysis, library: &Library) -> Result<Sums> {
    let measures = analysis.measures()?;
    let metrics = library.metrics(analysis.database().connection(), analysis.scope(), &measures)?;
    Ok(Sums { cycles: analysis.cycles(), measures, metrics, shares: shares(&analysis.by_who()?) })
}

fn sampled_sums(analysis: &Analysis, library: &Library, cycles: Range<u64>) -> Result<Sums> {
    let (database, run) = (analysis.database(), analysis.run());
    let mut sum = Bin { cycles: cycles.clone(), by_who: BTreeMap::new() };
    for sample in database.samples(&cycles, &|core, el, pid| analysis.scope().includes(core, el, pid))? {
        sum.cycles = sum.cycles.start.min(sample.cycles.start)..sum.cycles.end.max(sample.cycles.end);
        for (who, counts) in &sample.by_who {
            *sum.by_who.entry(*who).or_default() += counts;
        }
    }
    let scope = Scope { from: Some(sum.cycles.start), until: Some(sum.cycles.end), ..analysis.scope().clone() };
    let measures = Measures::of_stretch(run, &scope, &sum.totals(), database.recorded_cycles(&sum.cycles)?);
    let mut metrics = library.metrics(database.connection(), &scope, &measures)?;
    metrics.retain(|metric| library.find(&metric.name).is_ok_and(|found| is_plottable(database, run, found)));
    let by_who = sum.by_who.iter().map(|(who, counts)| (*who, counts.into())).collect();
    Ok(Sums { cycles: sum.cycles, measures, metrics, shares: shares(&by_who) })
}

pub fn answer(database: &Database, library: &Library, request: &Request) -> Result<String> {
    let analysis = request.analysis(database)?;
    let cycles = request.cycles(analysis.run());
    let is_exact = cycles == analysis.cycles();
    let sums = if is_exact { exact_sums(&analysis, library)? } else { sampled_sums(&analysis, library, cycles)? };

    let event = request.event.as_deref().map_or(Ok(Event::CPU_CYCLES), crate::event_names::parse_event)?;
    let missing = analysis.missing_profile()?;
    let mut functions = if missing.is_some() { Vec::new() } else { analysis.functions(event)? };
    let total: u64 = functions.iter().map(|cost| cost.own.count(event)).sum();
    let search = request.search.to_lowercase();
    let pattern = Pattern::new(&request.search);
    let is_sought = |name: &str| name.to_lowercase().contains(&search) || pattern.fit(name).is_some();
    functions.retain(|cost| is_sought(&cost.name.function));
    functions.retain(|cost| cost.inclusive.as_ref().unwrap_or(&cost.own).count(event) > 0);
    let rows = functions.iter().take(MAX_FUNCTIONS).map(|cost| {
        json!({
            "module": cost.name.module,
            "function": cost.name.function,
            "count": cost.own.count(event),
            "inclusive": cost.inclusive.as_ref().map(|tally| tally.count(event)),
            "instructions": cost.own.count(Event::INST_RETIRED),
            "causes": cost.own.causes,
        })
    });
    let answer = json!({
        "from": sums.cycles.start,
        "until": sums.cycles.end,
        "elapsed_cycles": sums.measures.elapsed_cycles,
        "tally": sums.measures.tally,
        "metrics": sums.metrics,
        "shares": sums.shares,
        "functions": {
            "event": event.name(),
            "follow_range": is_exact,
            "missing": missing,
            "total": total,
            "rows": Vec::from_iter(rows),
            "hidden": functions.len().saturating_sub(MAX_FUNCTIONS),
        },
    });
    Ok(answer.to_string())
}

pub fn query(database: &Database, library: &Library, request: &Request) -> Result<String> {
    let analysis = request.analysis(database)?;
    let definition = library.find(&request.name).ok().filter(|definition| definition.is_plugin);
    let definition = definition.with_context(|| format!("no plug-in is called {:?}", request.name))?;
    Ok(serde_json::to_string(&analysis.plugin_result(definition, &analysis.measures()?, MAX_QUERY_ROWS)?)?)
}
