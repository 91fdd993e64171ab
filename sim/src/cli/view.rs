//! `pmusim view`.

use super::options::{Plugins, print};
use super::tell;
use anyhow::Result;
use pmusim_db::view::Viewer;
use std::path::PathBuf;
use std::process::ExitCode;

/// Explore a run's timeline, or plot a sweep, in a browser
#[derive(clap::Args)]
#[command(after_help = "\
It prints the address to open, and serves it to you alone, on this machine, until Ctrl-C.

Examples:
  pmusim view bare_metal.db
  pmusim view bare_metal.db --port 8053 --plugin my_metrics.sql")]
pub struct ViewCommand {
    /// A database that `pmusim run` or `pmusim sweep` wrote
    #[arg(value_name = "DB")]
    database: PathBuf,
    /// Listen on this port of 127.0.0.1 [default: a free one]
    #[arg(short, long, value_name = "N")]
    port: Option<u16>,
    #[command(flatten)]
    plugins: Plugins,
}

impl ViewCommand {
    pub fn execute(self) -> Result<ExitCode> {
        let viewer = Viewer::bind(&self.database, self.plugins.library()?, self.port.unwrap_or(0))?;
        print(|out| Ok(writeln!(out, "{}", viewer.url()?)?))?;
        tell("open that address in a browser; Ctrl-C stops the viewer");
        viewer.serve()?;
        Ok(ExitCode::SUCCESS)
    }
}
