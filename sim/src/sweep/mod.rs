//! Runs every combination of some programs and board settings.
//!
//! Each point runs in a folder of its own, where it leaves an ordinary database and then a receipt.
//! A sweep that was killed finds the receipts, and runs only the rest, and any point whose inputs have changed.

mod file;
mod folder;
mod plan;

pub use plan::Plan;

use crate::boot::read_file;
use crate::inputs::{self, Inputs};
use crate::machine::Surroundings;
use crate::run::{self, Destination, Listener, Outcome, RunOptions, When};
use anyhow::{Context, Result, bail};
use folder::PointsFolder;
use plan::PlannedPoint;
use pmusim_db::sweep::{PointResult, SweepHeader, SweepWriter};
use pmusim_db::{Ending, output};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{BufWriter, ErrorKind};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

const DATABASE: &str = "run.db";
const RECEIPT: &str = "receipt.json";
/// The guest's working folder, inside the point's.
const GUEST_FOLDER: &str = "work";

/// The Kth of N equal runs of consecutive points, from 1.
#[derive(Clone, Copy, Debug)]
pub struct Shard {
    pub number: u32,
    pub count: u32,
}

impl Shard {
    const WHOLE: Shard = Shard { number: 1, count: 1 };

    fn of(self, points: &[PlannedPoint]) -> &[PlannedPoint] {
        let edge = |number: u32| (points.len() as u64 * u64::from(number)).div_ceil(self.count.into()) as usize;
        &points[edge(self.number - 1)..edge(self.number)]
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Shard, &'static str> {
        let parse = |(number, count): (&str, &str)| {
            Some(Shard { number: number.trim().parse().ok()?, count: count.trim().parse().ok()? })
        };
        let shard = text.split_once('/').and_then(parse).filter(|shard| (1..=shard.count).contains(&shard.number));
        shard.ok_or("expected K/N with K from 1 to N, such as 2/8")
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Receipt {
    fingerprint: String,
    inputs: Inputs,
    /// It has a database.
    ran: bool,
    /// It ran, and the guest passed, or if it need not, exited with 0, halted or met a limit that the file set.
    pub sound: bool,
    /// It is sound, and recorded the whole of its stretch.
    pub comparable: bool,
    pub message: Option<String>,
    /// What `run` would have printed.
    pub notices: Vec<String>,
}

impl Listener for Vec<String> {
    fn notice(&mut self, message: &str) {
        self.push(message.into());
    }
}

pub fn default_output(file: &Path, shard: Option<Shard>) -> PathBuf {
    let mut name = file.file_stem().unwrap_or_default().to_owned();
    name.push(shard.map_or(".db".into(), |Shard { number, count }| format!("-{number}-of-{count}.db")));
    name.into()
}

pub struct Sweep<'a> {
    plan: &'a Plan,
    pub points: &'a [PlannedPoint],
    pub folder: PointsFolder,
    writer: SweepWriter,
}

impl<'a> Sweep<'a> {
    /// Claims the output and the folder beside it.
    pub fn prepare(plan: &'a Plan, file: &Path, shard: Option<Shard>, output: &Path) -> Result<Sweep<'a>> {
        let Shard { number, count } = shard.unwrap_or(Shard::WHOLE);
        let header = SweepHeader {
            file: file.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            definition: plan.definition(),
            version: env!("CARGO_PKG_VERSION").into(),
            points: plan.points.len() as u32,
            shard: number,
            shards: count,
        };
        let writer = SweepWriter::create(output, &header)?;
        // There is no folder beside a pipe or a device.
        let beside = if output::is_stream(output) { &default_output(file, shard) } else { output };
        let folder = PointsFolder::claim(beside.with_added_extension("points"))?;
        Ok(Sweep { plan, points: shard.unwrap_or(Shard::WHOLE).of(&plan.points), folder, writer })
    }

    /// Runs the points that have no receipt, and writes the database. Gives `None` if it was interrupted.
    /// `done` hears of each point, and whether an earlier sweep had finished it.
    pub fn run(
        mut self,
        interrupted: &Arc<AtomicBool>,
        done: &(dyn Fn(u32, &Receipt, bool) + Sync),
    ) -> Result<Option<Vec<Receipt>>> {
        let (plan, root) = (self.plan, &self.folder);
        let folder = |point: &PlannedPoint| root.of_point(point.number);
        let versions: Mutex<BTreeMap<PathBuf, Versions>> = Mutex::default();
        let finish = |point: &PlannedPoint| {
            let earlier = earlier_receipt(point, &folder(point));
            let resumed = earlier.is_some();
            let mut receipt = earlier.or_else(|| run_point(plan, point, root, interrupted))?;
            for (path, hash, is_written) in std::mem::take(&mut receipt.inputs).into_files() {
                let mut versions = versions.lock().unwrap_or_else(PoisonError::into_inner);
                let seen = versions.entry(path).or_default();
                seen.hashes.insert(hash);
                seen.is_written |= is_written;
            }
            done(point.number, &receipt, resumed);
            Some(receipt)
        };
        let receipts: Option<Vec<Receipt>> = self.points.par_iter().with_max_len(1).map(finish).collect();
        let Some(receipts) = receipts else { return Ok(None) };
        for (path, seen) in versions.into_inner().unwrap_or_else(PoisonError::into_inner) {
            self.writer.add_input(&path, &seen.only(&path)?)?;
        }
        for program in &plan.programs {
            self.writer.add_program(&program.name, program.weight)?;
        }
        for (point, receipt) in self.points.iter().zip(&receipts) {
            let database = folder(point).join(DATABASE);
            self.writer.add(&PointResult {
                point: point.number,
                program: &plan.programs[point.program].name,
                settings: &point.settings,
                database: receipt.ran.then_some(&database),
                message: receipt.message.as_deref(),
                comparable: receipt.comparable,
            })?;
        }
        self.writer.finish()?;
        // Receipts are for finishing this sweep. The next starts afresh.
        self.points.iter().for_each(|point| drop(fs::remove_file(folder(point).join(RECEIPT))));
        Ok(Some(receipts))
    }
}

/// What the points found in one host file.
#[derive(Default)]
struct Versions {
    hashes: BTreeSet<String>,
    is_written: bool,
}

impl Versions {
    fn only(mut self, path: &Path) -> Result<String> {
        let name = path.display();
        match self.hashes.pop_first().filter(|_| self.hashes.is_empty()) {
            Some(hash) => Ok(hash),
            None if self.is_written => {
                bail!("the points read and change {name}, so they did not start alike; name it by a relative path")
            }
            None => bail!("{name} changed while the sweep ran; the same command runs again the points that it affects"),
        }
    }
}

fn earlier_receipt(point: &PlannedPoint, folder: &Path) -> Option<Receipt> {
    let receipt: Receipt = serde_json::from_slice(&fs::read(folder.join(RECEIPT)).ok()?).ok()?;
    let is_current = receipt.fingerprint == point.fingerprint && receipt.inputs.are_unchanged();
    (is_current && pmusim_db::Database::open(folder.join(DATABASE)).is_ok()).then_some(receipt)
}

/// Gives `None` if it was interrupted.
fn run_point(plan: &Plan, point: &PlannedPoint, root: &PointsFolder, interrupted: &Arc<AtomicBool>) -> Option<Receipt> {
    if interrupted.load(Ordering::Relaxed) {
        return None;
    }
    let (folder, mut notices) = (root.of_point(point.number), Vec::new());
    let (outcome, inputs) = Inputs::of(&root.canonical, || execute(plan, point, &folder, interrupted, &mut notices));
    let receipt = Receipt { fingerprint: point.fingerprint.clone(), inputs, notices, ..Receipt::default() };
    let outcome = match outcome {
        Ok(Outcome { ending: Ending::Interrupted, .. }) => return None,
        Ok(outcome) => outcome,
        // With no receipt on disk it is tried again, since the cause may have been a full disk.
        Err(error) => return Some(Receipt { message: Some(format!("{error:#}")), ..receipt }),
    };
    let (ending, status) = (&outcome.ending, outcome.ending.exit_code(0));
    let options = &plan.programs[point.program].options;
    let sound = status == 0 || matches!(ending, Ending::Limit(_)) && !options.must_pass();
    let flaw = match sound {
        true => shortfall(&outcome, options),
        false => Some(ending.explanation().unwrap_or_else(|| format!("exited with {status}"))),
    };
    let (comparable, message) = (flaw.is_none(), flaw.or(ending.explanation()));
    let receipt = Receipt { ran: true, sound, comparable, message, ..receipt };
    // A receipt that is lost or cut short only means that the point runs again.
    let _ = serde_json::to_vec(&receipt).map(|json| fs::write(folder.join(RECEIPT), json));
    Some(receipt)
}

/// Why a point that did not fail has still not measured the same work as any other.
fn shortfall(outcome: &Outcome, options: &RunOptions) -> Option<String> {
    let may_pass_by_time = options.pass_at.iter().any(|moment| matches!(moment, When::Cycle(_)));
    match (&outcome.ending, &options.until) {
        (Ending::Limit(_), _) if !outcome.reached_until => outcome.ending.explanation(),
        (Ending::Passed(_), _) if may_pass_by_time && !outcome.reached_until => outcome.ending.explanation(),
        (_, Some(until @ When::Cycle(_))) if outcome.reached_until => Some(format!("cut at the limit {until}")),
        _ => (outcome.recorded.cycles == 0).then(|| "recorded nothing".into()),
    }
}

fn execute(
    plan: &Plan,
    point: &PlannedPoint,
    folder: &Path,
    interrupted: &Arc<AtomicBool>,
    listener: &mut dyn Listener,
) -> Result<Outcome> {
    let (entry, work) = (&plan.programs[point.program], folder.join(GUEST_FOLDER));
    let prepare = || {
        for stale in [fs::remove_file(folder.join(RECEIPT)), fs::remove_dir_all(&work)] {
            stale.or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })?;
        }
        fs::create_dir_all(&work)?;
        for (source, name) in &entry.files {
            inputs::copy(source, &work.join(name))?;
        }
        std::io::Result::Ok([File::create(folder.join("stdout"))?, File::create(folder.join("stderr"))?])
    };
    let [output, errors] = prepare().with_context(|| format!("cannot prepare {}", folder.display()))?;
    let outside = Surroundings {
        input: Some(entry.stdin.as_deref().map(read_file).transpose()?.unwrap_or_default()),
        output: Box::new(BufWriter::new(output)),
        errors: Box::new(errors),
        folder: work,
        shares_checkpoint: true,
        interrupted: interrupted.clone(),
        lookout: Default::default(),
    };
    let varied = point.settings.iter().map(|(key, value)| match key.as_str() {
        "board" => format!("--board={}", entry.board_named(value)),
        _ => format!("--set={key}={value}"),
    });
    let words = entry.words.iter().map(|word| word.to_string_lossy().into_owned());
    let command = ["pmusim".into(), "run".into()].into_iter().chain(varied).chain(words).collect();
    let destination = Destination { path: &folder.join(DATABASE), command };
    run::execute(&plan::options(entry, &point.settings), outside, Some(destination), listener)
}
