//! `pmusim doctor`.

use anyhow::{Result, ensure};
use pmusim_db::Database;
use pmusim_db::text::{escape, thousands};
use rusqlite::Row;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

const FINDINGS: &str = "
    SELECT f.*, s.text AS source, i.text AS instruction, p.name AS process
    FROM findings AS f
    LEFT JOIN sources AS s ON s.file = f.file AND s.line = f.line
    LEFT JOIN instructions AS i ON i.module = f.module AND i.pc = f.pc
    LEFT JOIN processes AS p ON p.pid = f.pid AND f.pid != 0
    ORDER BY f.cycle";

/// Explain why a guest's counters trapped, froze or misled it
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  pmusim run workloads/doctor/counter-not-enabled.elf
  pmusim doctor counter-not-enabled.db

Exit status: 0 with no findings, 1 with any, 2 on an error.")]
pub struct Doctor {
    /// A database from `pmusim run`
    #[arg(value_name = "DB")]
    database: PathBuf,
}

fn explain(row: &Row) -> rusqlite::Result<String> {
    let text = |column: &str| row.get::<_, Option<String>>(column).map(|text| text.map(|text| escape(text.trim())));
    let required = |column: &str| text(column).map(Option::unwrap_or_default);
    let number = |column: &str| row.get::<_, i64>(column).map(i64::cast_unsigned);

    let mut when = format!("core {}, cycle {}", number("core")?, thousands(number("cycle")?));
    if let Some(process) = text("process")? {
        when += &format!(", process {} ({process})", number("pid")?);
    }
    let mut place = match text("file")? {
        Some(file) => format!("in {} at {}:{}", required("function")?, file.trim_start_matches("./"), number("line")?),
        None => format!("in {} of {}", required("function")?, required("module")?),
    };
    if let Some(source) = text("source")? {
        place += &format!("\n           {source}");
    }
    place += format!("\n           {:#x}  {}", number("pc")?, required("instruction")?).trim_end();
    let (code, message, advice) = (required("code")?, required("message")?, required("advice")?);
    Ok(format!("{code}\n  what   {message}\n  when   {when}\n  where  {place}\n  fix    {advice}\n"))
}

impl Doctor {
    pub fn execute(self) -> Result<ExitCode> {
        let database = Database::open(&self.database)?;
        let name = self.database.display();
        ensure!(database.has_view("findings")?, "{name} holds a sweep: run one of its points with `pmusim run`");
        let mut statement = database.connection().prepare(FINDINGS)?;
        let findings: Vec<String> = statement.query_map([], explain)?.collect::<Result<_, _>>()?;
        if findings.is_empty() {
            writeln!(io::stdout(), "No findings.")?;
            return Ok(ExitCode::SUCCESS);
        }
        // A reader that stops early must not turn the verdict into a pass.
        match write!(io::stdout(), "{}", findings.join("\n")) {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
            _ => Ok(ExitCode::FAILURE),
        }
    }
}
