//! `pmusim run`.

use super::progress::Progress;
use super::summary::Summary;
use super::{catch_signals, command_line, tell, write_to_stderr};
use crate::gdb;
use crate::machine::Surroundings;
use crate::run::{Destination, RunOptions, Session};
use anyhow::Result;
use pmusim_db::output::INTERRUPTED;
use std::io;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::atomic::Ordering;
use std::time::Instant;

/// Run a program, count every PMU event and write a database
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  pmusim run --trace workloads/bare_metal.elf
  pmusim run --board rpi3 --function deflate ./program -- input.txt
  pmusim run Image --initrd initrd.cpio --cores 4 --fast --from process:gzip --until process:gzip
  pmusim run --bios u-boot.bin --pass-on '=> ' --max-cycles 5G

Exit status: the guest's (0 if it halted); 0 if it passed and 1 if it failed, by --pass-at and the like;
123 at an unhandled fault; 124 at a limit; 125 for pmusim's own errors; 128+N when signal N ends pmusim or the guest.")]
pub struct RunCommand {
    /// The database to write [default: PROGRAM's stem + .db, in the current folder]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    options: RunOptions,
    /// Wait for gdb on this port of 127.0.0.1; 0 picks a free one
    #[arg(long, value_name = "PORT", help_heading = "Stopping")]
    gdb: Option<u16>,
}

impl RunCommand {
    pub fn execute(self) -> Result<ExitCode> {
        let path = self.output.unwrap_or_else(|| {
            let mut name = self.options.subject().file_stem().unwrap_or_default().to_owned();
            name.push(".db");
            name.into()
        });
        let mut progress = Progress::new(&self.options);
        let outside = Surroundings::with_output(progress.guarding(io::stdout()), progress.guarding(io::stderr()));
        let outside = Surroundings { interrupted: INTERRUPTED.clone(), ..outside };
        let signal = catch_signals()?;
        let destination = Destination { path: &path, command: command_line() };
        let started = Instant::now();
        let outcome =
            Session::start(&self.options, outside, Some(destination), &mut progress).and_then(|mut session| {
                let debugged = self.gdb.map(|port| gdb::serve(&mut session, port)).transpose()?.flatten();
                let ending = debugged.map_or_else(|| session.run_to_end(), Ok)?;
                session.finish(ending)
            });
        progress.hide();
        let outcome = outcome?;
        let summary =
            Summary { options: &self.options, outcome: &outcome, database: &path, elapsed: started.elapsed() };
        write_to_stderr(&summary.to_string());
        outcome.ending.explanation().into_iter().for_each(tell);
        Ok(outcome.ending.exit_code(signal.load(Ordering::Relaxed) as u8).into())
    }
}
