//! Gathers the points' own databases into one.

use crate::schema::SWEEP_FILE;
use crate::{Database, Output};
use anyhow::{Context, Result};
use rusqlite::types::Value;
use rusqlite::{Connection, params, params_from_iter};
use sha2::{Digest, Sha256};
use std::path::Path;

/// The row of `sweep`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Header {
    pub file: String,
    pub definition: String,
    pub version: String,
    pub points: u32,
    pub shard: u32,
    pub shards: u32,
}

pub struct PointResult<'a> {
    pub point: u32,
    pub program: &'a str,
    pub settings: &'a [(String, String)],
    /// `None` if the point could not run.
    pub database: Option<&'a Path>,
    pub message: Option<&'a str>,
    pub comparable: bool,
}

pub struct SweepWriter {
    output: Output,
    connection: Connection,
}

impl SweepWriter {
    pub fn create(path: &Path, header: &Header) -> Result<SweepWriter> {
        let output = Output::create(path)?;
        let connection = output.connect()?;
        let Header { file, definition, version, points, shard, shards } = header;
        let started = connection.execute_batch(SWEEP_FILE).and_then(|()| {
            let row = params![file, definition, version, points, shard, shards];
            connection.execute("INSERT INTO sweep VALUES (?, ?, ?, ?, ?, ?)", row)
        });
        started.with_context(|| format!("cannot write {}", path.display()))?;
        Ok(SweepWriter { output, connection })
    }

    pub fn add(&mut self, result: &PointResult) -> Result<()> {
        let PointResult { point, program, settings, database, message, comparable } = *result;
        for (key, value) in settings {
            self.connection.execute("INSERT INTO sweep_settings VALUES (?, ?, ?)", params![point, key, value])?;
        }
        let Some(database) = database else {
            let insert =
                "INSERT INTO sweep_points (point, program, status, message, comparable) VALUES (?, ?, 'error', ?, 0)";
            return Ok(self.connection.execute(insert, params![point, program, message]).map(drop)?);
        };
        let run = Database::open(database)?;
        let summary = "SELECT ?, ?, status, exit_code, cycles, instructions, 1.0 * cycles / clock_hz, ?, ? FROM run";
        self.copy(&run, summary, params![point, program, message, comparable], "sweep_points")?;
        for (table, query) in [
            ("sweep_totals", "SELECT ?, event, sum(count) FROM totals GROUP BY event"),
            ("sweep_cycle_stack", "SELECT ?, cause, sum(cycles) FROM cycle_stack GROUP BY cause"),
            ("sweep_metrics", "SELECT ?, name, value, unit, description FROM metrics"),
        ] {
            self.copy(&run, query, [point], table)?;
        }
        Ok(())
    }

    /// Notes a host file that the points read, with a hash of its contents.
    pub fn add_input(&mut self, path: &Path, contents: &str) -> Result<()> {
        // A path may have come from `env`.
        let path = format!("{:x}", Sha256::digest(path.as_os_str().as_encoded_bytes()));
        Ok(self.connection.execute("INSERT INTO _sweep_inputs VALUES (?, ?)", [&path, contents]).map(drop)?)
    }

    /// Appends the rows of a query on another database to `table`.
    pub(super) fn copy(
        &self,
        source: &Database,
        query: &str,
        parameters: impl rusqlite::Params,
        table: &str,
    ) -> Result<()> {
        let mut select = source.connection().prepare_cached(query)?;
        let columns = select.column_count();
        let mut insert = self
            .connection
            .prepare_cached(&format!("INSERT INTO {table} VALUES ({})", vec!["?"; columns].join(", ")))?;
        let mut rows = select.query(parameters)?;
        while let Some(row) = rows.next()? {
            let values: Vec<Value> = (0..columns).map(|column| row.get(column)).collect::<Result<_, _>>()?;
            insert.execute(params_from_iter(values))?;
        }
        Ok(())
    }

    pub fn finish(self) -> Result<()> {
        let cannot_write = format!("cannot write {} (any earlier result is kept)", self.output.target().display());
        self.output.commit(self.connection).context(cannot_write)
    }
}
