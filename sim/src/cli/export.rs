//! `pmusim export`.

use super::options::{Filters, print};
use super::tell;
use anyhow::{Context, Result, ensure};
use pmusim_db::analysis::Analysis;
use pmusim_db::{Database, export};
use pmusim_model::Event;
use std::fs::{File, Permissions};
use std::io::{self, BufWriter, IsTerminal, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

/// Write a run in the format of another tool
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  pmusim export bare_metal.db --format perfetto -o bare_metal.pftrace
  pmusim export bare_metal.db --format callgrind -o callgrind.out
  pmusim export bare_metal.db --format folded -e L1D_CACHE_REFILL | flamegraph.pl > misses.svg")]
pub struct Export {
    /// A database that `pmusim run` wrote
    #[arg(value_name = "DB")]
    database: PathBuf,
    #[arg(long, value_enum, ignore_case = true, help = "What to write")]
    format: Format,
    /// The file to write [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The events to write [default: cycles for folded, all for perf-csv, otherwise the usual ones]
    #[arg(short, long, value_name = "LIST", value_delimiter = ',', alias = "event")]
    events: Vec<Event>,
    #[command(flatten)]
    filters: Filters,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    /// A timeline of counters, interrupts and calls for the Perfetto UI
    Perfetto,
    /// A profile by instruction and line for KCachegrind and callgrind_annotate
    Callgrind,
    /// Call stacks for flame graph tools
    Folded,
    /// The totals, as `perf stat -x,` prints them
    PerfCsv,
}

impl Export {
    pub fn execute(self) -> Result<ExitCode> {
        let database = Database::open(&self.database)?;
        let analysis = self.filters.apply(&database)?;
        match self.output.as_deref().filter(|path| *path != Path::new("-")) {
            Some(path) => self.save(path, &analysis)?,
            None => {
                let is_readable = self.format != Format::Perfetto || !io::stdout().is_terminal();
                ensure!(is_readable, "a Perfetto trace is not text: name a file with -o");
                print(|out| self.write(out, &analysis))?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }

    /// Replaces `path` only once the export is complete.
    fn save(&self, path: &Path, analysis: &Analysis) -> Result<()> {
        let cannot_write = || format!("cannot write {}", path.display());
        let fill = |file: &File| {
            let mut out = BufWriter::new(file);
            self.write(&mut out, analysis)?;
            out.flush().with_context(cannot_write)
        };
        if path.exists() && !path.is_file() {
            return fill(&File::options().write(true).open(path).with_context(cannot_write)?);
        }
        ensure!(Database::open(path).is_err(), "{} is a pmusim database: choose another name with -o", path.display());
        let target = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        let partial = tempfile::Builder::new()
            .prefix(".pmusim-")
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(target.parent().unwrap_or(&target))
            .map_err(|error| io::Error::from(error.kind()))
            .with_context(cannot_write)?;
        fill(partial.as_file())?;
        partial.persist(&target).map(drop).with_context(cannot_write)
    }

    fn write(&self, out: &mut dyn Write, analysis: &Analysis) -> Result<()> {
        match self.format {
            Format::Perfetto => {
                export::perfetto(out, analysis, &self.events).map(|note| note.into_iter().for_each(tell))
            }
            Format::Callgrind => export::callgrind(out, analysis, &self.events),
            Format::Folded => export::folded(out, analysis, &self.events),
            Format::PerfCsv => export::perf_csv(out, analysis, &self.events),
        }
    }
}
