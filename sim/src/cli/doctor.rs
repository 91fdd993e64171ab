//! `pmusim doctor`.

use super::is_closed_pipe;
use super::options::print;
use anyhow::{Result, ensure};
use pmusim_db::analysis::Analysis;
use pmusim_db::{Database, Scope, text};
use std::path::PathBuf;
use std::process::ExitCode;

/// Explain what a guest did that would fail on a board, or that misled its counters
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  pmusim run workloads/doctor/counter-not-enabled.elf
  pmusim doctor counter-not-enabled.db

Exit status: 0 with no findings, 1 with any, 2 on an error.")]
pub struct DoctorCommand {
    /// A database from `pmusim run`
    #[arg(value_name = "DB")]
    database: PathBuf,
}

impl DoctorCommand {
    pub fn execute(self) -> Result<ExitCode> {
        let database = Database::open(&self.database)?;
        let name = self.database.display();
        ensure!(database.has_view("findings")?, "{name} holds a sweep: run one of its points with `pmusim run`");
        let findings = Analysis::new(&database, Scope::default())?.findings()?;
        match print(|out| Ok(text::findings(out, &findings)?)) {
            // A reader that stops early must not turn the verdict into a pass.
            Err(error) if is_closed_pipe(&error) => {}
            other => other?,
        }
        Ok(if findings.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}
