//! `pmusim run`.

use super::progress::Progress;
use super::summary::Summary;
use super::tell;
use crate::machine::Surroundings;
use crate::run::{self, Destination, RunOptions};
use anyhow::Result;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

/// Run a program, count every PMU event and write a database
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  pmusim run --trace workloads/bare_metal.elf
  pmusim run --board rpi3 --function deflate ./program -- input.txt
  pmusim run Image --initrd initrd.cpio --cores 4 --fast --from process:gzip --until process:gzip

Exit status: the guest's (0 if it halted); 123 at an unhandled fault; 124 at a limit;
125 for pmusim's own errors; 128+N when signal N ends pmusim or the guest.")]
pub struct Run {
    /// The database to write [default: PROGRAM's stem + .db, in the current folder]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    options: RunOptions,
}

impl Run {
    pub fn execute(self) -> Result<ExitCode> {
        let path = self.output.unwrap_or_else(|| {
            let mut name = self.options.program.file_stem().unwrap_or_default().to_owned();
            name.push(".db");
            name.into()
        });
        let mut progress = Progress::new(&self.options);
        let outside = Surroundings::with_output(progress.guarding(io::stdout()), progress.guarding(io::stderr()));
        let signal = Arc::new(AtomicUsize::new(0));
        for number in [SIGINT, SIGTERM, SIGHUP] {
            // A second signal ends the process at once, in case the first found it waiting for input.
            signal_hook::flag::register_conditional_shutdown(number, 128 + number, outside.interrupted.clone())?;
            signal_hook::flag::register_usize(number, signal.clone(), number as usize)?;
            signal_hook::flag::register(number, outside.interrupted.clone())?;
        }
        let words = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
        let destination = Destination { path: &path, command: ["pmusim".into()].into_iter().chain(words).collect() };
        let started = Instant::now();
        let outcome = run::execute(&self.options, outside, Some(destination), &mut progress);
        progress.hide();
        let outcome = outcome?;
        let summary =
            Summary { options: &self.options, outcome: &outcome, database: &path, elapsed: started.elapsed() };
        let _ = io::stderr().write_all(summary.to_string().as_bytes());
        outcome.ending.explanation().into_iter().for_each(tell);
        Ok(outcome.ending.exit_code(signal.load(Ordering::Relaxed) as u8).into())
    }
}
