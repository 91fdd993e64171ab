//! Runs every combination of some programs and board settings.
//!
//! Each point runs in a folder of its own, where it leaves an ordinary database and then a receipt.
//! A sweep that was killed finds the receipts, and runs only the rest.

mod file;
mod plan;

pub use plan::Plan;

use crate::boot::read_file;
use crate::machine::Surroundings;
use crate::run::{self, Destination, Ending, Listener};
use anyhow::{Context, Result};
use plan::Point;
use pmusim_db::sweep::{Header, PointResult, SweepWriter};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use std::fs::{self, File};
use std::io::{BufWriter, ErrorKind};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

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
    pub const WHOLE: Shard = Shard { number: 1, count: 1 };

    fn of(self, points: &[Point]) -> &[Point] {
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

#[derive(Serialize, Deserialize)]
pub struct Receipt {
    fingerprint: String,
    /// It has a database.
    ran: bool,
    /// It ran, and the guest exited with 0, halted or met a limit that the file set.
    pub sound: bool,
    pub message: Option<String>,
    /// What `run` would have printed.
    pub notices: Vec<String>,
}

impl Listener for Vec<String> {
    fn notice(&mut self, message: &str) {
        self.push(message.into());
    }
}

pub struct Sweep<'a> {
    plan: &'a Plan,
    pub points: &'a [Point],
    pub folder: PathBuf,
    writer: SweepWriter,
}

impl<'a> Sweep<'a> {
    /// Claims the output, so that no other sweep uses its folders.
    pub fn prepare(plan: &'a Plan, file: &Path, shard: Shard, output: &Path) -> Result<Sweep<'a>> {
        let header = Header {
            file: file.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            definition: plan.definition(),
            version: env!("CARGO_PKG_VERSION").into(),
            points: plan.points.len() as u32,
            shard: shard.number,
            shards: shard.count,
        };
        let writer = SweepWriter::create(output, &header)?;
        let mut folder = output.as_os_str().to_owned();
        folder.push(".points");
        Ok(Sweep { plan, points: shard.of(&plan.points), folder: folder.into(), writer })
    }

    /// Runs the points that have no receipt, and writes the database. Gives `None` if it was interrupted.
    /// `done` hears of each point, and whether an earlier sweep had finished it.
    pub fn run(
        mut self,
        interrupted: &Arc<AtomicBool>,
        done: &(dyn Fn(u32, &Receipt, bool) + Sync),
    ) -> Result<Option<Vec<Receipt>>> {
        let (plan, root) = (self.plan, &self.folder);
        let folder = |point: &Point| root.join(format!("{:06}", point.number));
        let finish = |point: &Point| {
            let earlier = earlier_receipt(point, &folder(point));
            let resumed = earlier.is_some();
            let receipt = earlier.or_else(|| run_point(plan, point, &folder(point), interrupted))?;
            done(point.number, &receipt, resumed);
            Some(receipt)
        };
        let receipts: Option<Vec<Receipt>> = self.points.par_iter().with_max_len(1).map(finish).collect();
        let Some(receipts) = receipts else { return Ok(None) };
        for (point, receipt) in self.points.iter().zip(&receipts) {
            let database = folder(point).join(DATABASE);
            self.writer.add(&PointResult {
                point: point.number,
                program: &plan.programs[point.program].name,
                settings: &point.settings,
                database: receipt.ran.then_some(&database),
                message: receipt.message.as_deref(),
            })?;
        }
        self.writer.finish()?;
        // The next sweep starts afresh, since a fingerprint does not cover every file that a guest may read.
        self.points.iter().for_each(|point| drop(fs::remove_file(folder(point).join(RECEIPT))));
        Ok(Some(receipts))
    }
}

fn earlier_receipt(point: &Point, folder: &Path) -> Option<Receipt> {
    let receipt: Receipt = serde_json::from_slice(&fs::read(folder.join(RECEIPT)).ok()?).ok()?;
    (receipt.fingerprint == point.fingerprint && pmusim_db::Database::open(folder.join(DATABASE)).is_ok())
        .then_some(receipt)
}

/// Gives `None` if it was interrupted.
fn run_point(plan: &Plan, point: &Point, folder: &Path, interrupted: &Arc<AtomicBool>) -> Option<Receipt> {
    if interrupted.load(Ordering::Relaxed) {
        return None;
    }
    let (fingerprint, mut notices) = (point.fingerprint.clone(), Vec::new());
    let receipt = match execute(plan, point, folder, interrupted, &mut notices) {
        Ok(Ending::Interrupted) => return None,
        Ok(ending) => {
            let sound = ending.exit_code(0) == 0 || matches!(ending, Ending::Limit(_));
            let message =
                ending.explanation().or_else(|| (!sound).then(|| format!("exited with {}", ending.exit_code(0))));
            Receipt { fingerprint, ran: true, sound, message, notices }
        }
        // With no receipt on disk it is tried again, since the cause may have been a full disk.
        Err(error) => {
            return Some(Receipt {
                fingerprint,
                ran: false,
                sound: false,
                message: Some(format!("{error:#}")),
                notices,
            });
        }
    };
    // A receipt that is lost or cut short only means that the point runs again.
    let _ = serde_json::to_vec(&receipt).map(|json| fs::write(folder.join(RECEIPT), json));
    Some(receipt)
}

fn execute(
    plan: &Plan,
    point: &Point,
    folder: &Path,
    interrupted: &Arc<AtomicBool>,
    listener: &mut dyn Listener,
) -> Result<Ending> {
    let (entry, work) = (&plan.programs[point.program], folder.join(GUEST_FOLDER));
    let prepare = || {
        for stale in [fs::remove_file(folder.join(RECEIPT)), fs::remove_dir_all(&work)] {
            stale.or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })?;
        }
        fs::create_dir_all(&work)?;
        for (source, name) in &entry.files {
            fs::create_dir_all(work.join(name).parent().unwrap_or(&work))?;
            fs::copy(source, work.join(name))?;
        }
        std::io::Result::Ok([File::create(folder.join("stdout"))?, File::create(folder.join("stderr"))?])
    };
    let [output, errors] = prepare().with_context(|| format!("cannot prepare {}", folder.display()))?;
    let outside = Surroundings {
        input: Some(entry.stdin.as_deref().map(read_file).transpose()?.unwrap_or_default()),
        output: Box::new(BufWriter::new(output)),
        errors: Box::new(errors),
        folder: work,
        interrupted: interrupted.clone(),
    };
    let varied = point.settings.iter().map(|(key, value)| match key.as_str() {
        "board" => format!("--board={}", entry.board_named(value)),
        _ => format!("--set={key}={value}"),
    });
    let words = entry.words.iter().map(|word| word.to_string_lossy().into_owned());
    let command = ["pmusim".into(), "run".into()].into_iter().chain(varied).chain(words).collect();
    let destination = Destination { path: &folder.join(DATABASE), command, one_core: true };
    Ok(run::execute(&plan::options(entry, &point.settings), outside, Some(destination), listener)?.ending)
}
