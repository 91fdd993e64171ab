//! Every point of a sweep, each checked before any runs.

use super::file::{self, SweepFile, SweepProgram};
use crate::boot::read_file;
use crate::checkpoint;
use crate::machine::{SavedBoard, Surroundings};
use crate::run::{RunOptions, Session, board_for};
use anyhow::{Context, Result, anyhow};
use pmusim_model::Config;
use rayon::prelude::*;
use sha2::{Digest, Sha256};
use std::collections::HashSet;
use std::io;
use std::path::Path;

const MAX_POINTS: usize = 100_000;

pub struct Plan {
    pub programs: Vec<SweepProgram>,
    pub points: Vec<PlannedPoint>,
}

pub struct PlannedPoint {
    pub number: u32,
    /// An index into [`Plan::programs`].
    pub program: usize,
    pub settings: Vec<(String, String)>,
    /// Equal where the result would be, if the host files that the guest reads are too.
    pub fingerprint: String,
}

impl Plan {
    pub fn read(path: &Path) -> Result<Plan> {
        let SweepFile { programs, vary } = file::read(path)?;
        let name = path.display();
        let count = vary.values().try_fold(programs.len(), |count, values| count.checked_mul(values.len()));
        let count = count.filter(|&count| count <= MAX_POINTS);
        let combinations = count
            .with_context(|| format!("{name} has over {MAX_POINTS} points, which is the limit; split it"))?
            / programs.len();
        let settings_of = |mut combination: usize| {
            let mut pick = |values: &[String]| {
                let value = values[combination % values.len()].clone();
                combination /= values.len();
                value
            };
            let mut settings: Vec<_> = vary.iter().rev().map(|(key, values)| (key.clone(), pick(values))).collect();
            settings.reverse();
            settings
        };
        let mut points = Vec::new();
        for (program, entry) in programs.iter().enumerate() {
            let in_program = || format!("{name}: program {}", entry.name);
            let inputs = hash_inputs(entry).with_context(in_program)?;
            let saved_board = |path: &Path| checkpoint::open(path).map(|opened| SavedBoard::of(&opened.state, path));
            let saved = entry.options.restore.as_deref().map(saved_board).transpose().with_context(in_program)?;
            let check = |combination: usize| {
                let settings = settings_of(combination);
                let board = board_for(&options(entry, &settings), saved.as_ref())
                    .map_err(|error| blame(&error, path, &settings))?;
                let fingerprint = format!("{:x}", inputs.clone().chain_update(board.to_yaml()).finalize());
                Ok(PlannedPoint {
                    number: (program * combinations + combination + 1) as u32,
                    program,
                    settings,
                    fingerprint,
                })
            };
            // Collected whole, so that the error is the first point's however the threads ran.
            let checked: Vec<Result<PlannedPoint>> = (0..combinations).into_par_iter().map(check).collect();
            points.extend(checked.into_iter().collect::<Result<Vec<_>>>()?);
            // Whether a program loads depends on the board, though not on its timing.
            let mut tried = HashSet::new();
            for settings in (0..combinations).map(settings_of) {
                if tried.insert(settings.iter().filter(|(key, _)| !is_timing(key)).cloned().collect::<Vec<_>>()) {
                    let silent = Surroundings::with_output(Box::new(io::sink()), Box::new(io::sink()));
                    let silent = Surroundings { input: Some(Vec::new()), ..silent };
                    Session::start(&options(entry, &settings), silent, None, &mut ()).with_context(in_program)?;
                }
            }
        }
        Ok(Plan { programs, points })
    }

    /// A hash of the whole sweep.
    pub fn definition(&self) -> String {
        format!(
            "{:x}",
            self.points.iter().fold(Sha256::new(), |hash, point| hash.chain_update(&point.fingerprint)).finalize()
        )
    }
}

fn is_timing(key: &str) -> bool {
    let section = key.split('.').next().unwrap_or(key);
    Config::KEYS.contains(&section) || ["clock", "quantum"].contains(&section) || key.ends_with("_latency")
}

/// The options of one point. `board` may be varied like any of a board's keys.
pub fn options(entry: &SweepProgram, settings: &[(String, String)]) -> RunOptions {
    let mut options = entry.options.clone();
    for (key, value) in settings {
        match key.as_str() {
            "board" => options.board = Some(entry.board_named(value)),
            "cores" => {
                options.cores = None;
                options.set.push((key.clone(), value.clone()));
            }
            _ => options.set.push((key.clone(), value.clone())),
        }
    }
    options
}

/// Board errors speak of `--set`; the user wrote these values in the sweep file.
fn blame(error: &anyhow::Error, path: &Path, settings: &[(String, String)]) -> anyhow::Error {
    let reword = |text: String, (key, value): &(String, String)| {
        text.replace(&format!("--set {key}={value}"), &format!("vary: {key}={value}"))
    };
    anyhow!("{}: {}", path.display(), settings.iter().fold(format!("{error:#}"), reword).replace("--set ", "set: "))
}

/// The program's options, and the files that they name.
fn hash_inputs(entry: &SweepProgram) -> Result<Sha256> {
    let mut hash =
        Sha256::new_with_prefix(serde_json::to_vec(&(env!("CARGO_PKG_VERSION"), &entry.name, &entry.spelling))?);
    let options = &entry.options;
    let named = options.guest_files().chain(&options.restore).chain(&entry.stdin);
    for path in named.chain(entry.files.iter().map(|(source, _)| source)) {
        hash.update(Sha256::digest(read_file(path)?));
    }
    Ok(hash)
}
