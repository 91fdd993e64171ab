//! What the tracks show of a range of cycles, in no more detail than the screen has room for.

use super::request::Request;
use super::{flame, instructions};
use crate::analysis::{Analysis, Measures, Run, Scope};
use crate::library::{Arguments, Definition, Kind, Library, Prepared};
use crate::range::{Bin, Stretch, Who};
use crate::schema::SUMMARY_LEVELS;
use crate::{BusMeasure, Counts, Database};
use anyhow::{Result, ensure};
use pmusim_model::{Cause, Event};
use serde::Serialize;
use std::collections::BTreeMap;
use std::ops::Range;
use std::time::{Duration, Instant};

const DEFAULT_WIDTH: u32 = 1000;
const MAX_BINS: u64 = 1024;
/// A longer range takes its bins from the summaries, even if that makes them a few pixels wide.
const MAX_DECODED_CYCLES: u64 = 1 << 20;
const MAX_TRANSACTIONS: usize = 3000;
/// Beyond this, a transaction is narrower than a pixel.
const MAX_TRANSACTION_CYCLES: u64 = 1 << 17;
const MAX_STEP_CYCLES: u64 = 1500;
/// For a plug-in metric that reads tables again in each bin.
const METRIC_PATIENCE: Duration = Duration::from_secs(2);

/// Each array that is not a list of things has a value for each bin.
#[derive(Default, Serialize)]
struct Timeline<'a> {
    starts: Vec<u64>,
    ends: Vec<u64>,
    /// Cycles.
    recorded: Vec<u64>,
    /// Where nothing was recorded, for a pixel or more.
    gaps: Vec<(u64, u64)>,
    stack: Vec<(&'static str, Vec<u64>)>,
    activity: Vec<Activity>,
    series: Vec<Series<'a>>,
    bus: Option<Bus>,
    calls: Option<flame::Chart>,
    instructions: Option<instructions::Steps>,
}

/// When one core ran one process at one level.
#[derive(Serialize)]
struct Activity {
    core: u8,
    el: u8,
    pid: u32,
    /// A bin's number and its awake cycles, for those that have any.
    cycles: Vec<(usize, u64)>,
}

#[derive(Serialize)]
struct Series<'a> {
    name: &'a str,
    values: Vec<Option<f64>>,
    error: Option<String>,
}

#[derive(Serialize)]
struct Bus {
    read_bytes: Vec<u64>,
    write_bytes: Vec<u64>,
    transactions: Option<Vec<Transaction>>,
}

#[derive(Serialize)]
struct Transaction {
    core: u8,
    start: u64,
    end: u64,
    kind: &'static str,
    address: String,
    bytes: u8,
    module: String,
    function: String,
    pc: String,
}

pub fn answer(database: &Database, library: &Library, request: &Request) -> Result<String> {
    let analysis = Analysis::new(database, request.who())?;
    let (run, scope) = (analysis.run(), analysis.scope());
    let includes = |core, el, pid| scope.includes(core, el, pid);
    let cycles = request.cycles(run);
    let length = cycles.end - cycles.start;
    let pixels = u64::from(request.width.unwrap_or(DEFAULT_WIDTH)).clamp(1, MAX_BINS);
    let period = length.div_ceil(pixels).next_power_of_two();

    let bins = if run.trace {
        let width = if length > MAX_DECODED_CYCLES { period.max(1 << SUMMARY_LEVELS[0]) } else { period };
        let whole_bins = cycles.start / width..cycles.end.div_ceil(width);
        let stretch = database.stretch(whole_bins.start * width..whole_bins.end * width, includes)?;
        stretch.bins(whole_bins.count())?
    } else {
        database.samples(&cycles, &includes)?
    };
    let totals: Vec<(Range<u64>, Counts)> = bins.iter().map(|bin| (bin.cycles.clone(), bin.totals())).collect();
    let stack = Cause::ALL.iter().filter(|cause| cause.is_awake());
    let stack = stack.map(|&cause| (cause.name(), Vec::from_iter(totals.iter().map(|(_, counts)| counts[cause]))));
    let series = request.series.split(',').filter(|name| !name.is_empty()).map(|name| {
        match series(&analysis, library, name, &totals) {
            Ok(values) => Series { name, values, error: None },
            Err(error) => Series { name, values: Vec::new(), error: Some(format!("{error:#}")) },
        }
    });
    let mut timeline = Timeline {
        starts: bins.iter().map(|bin| bin.cycles.start).collect(),
        ends: bins.iter().map(|bin| bin.cycles.end).collect(),
        recorded: bins.iter().map(|bin| database.recorded_cycles(&bin.cycles)).collect::<Result<_>>()?,
        gaps: database.gaps(&cycles, length / pixels)?.into_iter().map(|gap| (gap.start, gap.end)).collect(),
        stack: stack.filter(|(_, cycles)| cycles.iter().any(|&cycles| cycles > 0)).collect(),
        activity: activity(&bins),
        series: series.collect(),
        ..Timeline::default()
    };
    if run.trace && !request.counts_only {
        let stretch = database.stretch(cycles, includes)?;
        timeline.bus = Some(bus(&stretch, length, &totals)?);
        let mut awake: BTreeMap<u32, u64> = BTreeMap::new();
        for activity in &timeline.activity {
            *awake.entry(activity.pid).or_default() += activity.cycles.iter().map(|(_, cycles)| cycles).sum::<u64>();
        }
        timeline.calls = Some(flame::Chart::new(stretch.calls_every(period)?, period, &awake));
        timeline.instructions =
            (length <= MAX_STEP_CYCLES).then(|| instructions::steps(&analysis, &stretch)).transpose()?;
    }
    Ok(serde_json::to_string(&timeline)?)
}

fn activity(bins: &[Bin]) -> Vec<Activity> {
    let mut by_who: BTreeMap<Who, Vec<(usize, u64)>> = BTreeMap::new();
    for (number, bin) in bins.iter().enumerate() {
        for (who, counts) in bin.by_who.iter().filter(|(_, counts)| counts.awake_cycles() > 0) {
            by_who.entry(*who).or_default().push((number, counts.awake_cycles()));
        }
    }
    by_who.into_iter().map(|(Who { core, el, pid }, cycles)| Activity { core, el, pid, cycles }).collect()
}

/// Whether it is a metric that can be had for a part of this run.
pub fn is_plottable(database: &Database, run: &Run, definition: &Definition) -> bool {
    let Ok(prepared) = Prepared::new(database.connection(), definition, &Arguments::new()) else { return false };
    let follows_range = prepared.ignored_filter(&Scope { from: Some(0), ..Scope::default() }).is_none();
    let needs_trace = definition.reads_trace() || BusMeasure::ALL.iter().any(|measure| prepared.uses(measure.name()));
    definition.kind == Kind::Metric && follows_range && (run.trace || !needs_trace)
}

/// An event's count or a metric's value in each bin.
fn series(
    analysis: &Analysis,
    library: &Library,
    name: &str,
    bins: &[(Range<u64>, Counts)],
) -> Result<Vec<Option<f64>>> {
    let (database, run) = (analysis.database(), analysis.run());
    if let Some(&event) = Event::ALL.iter().find(|event| event.name() == name) {
        run.require(event)?;
        let count = |counts: &Counts| if event == Event::CPU_CYCLES { counts.awake_cycles() } else { counts[event] };
        return Ok(bins.iter().map(|(_, counts)| Some(count(counts) as f64)).collect());
    }
    let definition = library.find(name)?;
    ensure!(is_plottable(database, run, definition), "{name} has no value for a part of this run");
    let mut metric = Prepared::new(database.connection(), definition, &Arguments::new())?;
    let started = Instant::now();
    let value = |(cycles, counts): &(Range<u64>, Counts)| {
        ensure!(
            !definition.is_plugin || started.elapsed() < METRIC_PATIENCE,
            "{name} is too slow to plot: write it with counts such as :INST_RETIRED, not with tables"
        );
        let scope = Scope { from: Some(cycles.start), until: Some(cycles.end), ..analysis.scope().clone() };
        metric.value(&scope, &Measures::of_stretch(run, &scope, counts, database.recorded_cycles(cycles)?))
    };
    bins.iter().map(value).collect()
}

fn bus(stretch: &Stretch, length: u64, bins: &[(Range<u64>, Counts)]) -> Result<Bus> {
    let column = |measure: BusMeasure| bins.iter().map(|(_, counts)| counts[measure]).collect();
    let transactions = if length <= MAX_TRANSACTION_CYCLES { stretch.transactions(MAX_TRANSACTIONS)? } else { None };
    let transactions = transactions.map(|transactions| {
        Vec::from_iter(transactions.into_iter().map(|transaction| Transaction {
            core: transaction.who.core,
            start: transaction.cycles.start,
            end: transaction.cycles.end,
            kind: transaction.kind.name(),
            address: format!("{:#x}", transaction.address),
            bytes: transaction.bytes,
            module: transaction.function.module.clone(),
            function: transaction.function.name.clone(),
            pc: format!("{:#x}", transaction.pc),
        }))
    });
    Ok(Bus { read_bytes: column(BusMeasure::ReadBytes), write_bytes: column(BusMeasure::WriteBytes), transactions })
}
