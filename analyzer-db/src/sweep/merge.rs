//! Joins the shards of a sweep.

use super::{Header, SweepWriter, points_query};
use crate::Database;
use crate::analysis::select;
use anyhow::{Context, Result, bail, ensure};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// Beside `sweep_points`.
const TABLES: [&str; 4] = ["sweep_settings", "sweep_totals", "sweep_cycle_stack", "sweep_metrics"];
const MOST_NAMED: usize = 20;

fn header(path: &Path) -> Result<Header> {
    let database = Database::open(path)?;
    ensure!(
        database.has_view("sweep")?,
        "{} is from a single run; merge takes what `pmusim sweep --shard` writes",
        path.display()
    );
    let query = "SELECT file, definition, version, points, shard, shards FROM sweep";
    let row = database.connection().query_row(query, [], |row| row.try_into());
    let (file, definition, version, points, shard, shards) =
        row.with_context(|| format!("{} is damaged", path.display()))?;
    Ok(Header { file, definition, version, points, shard, shards })
}

/// Refuses shards whose points found different contents in one file.
fn check_inputs(shards: &[PathBuf]) -> Result<()> {
    let mut first_seen: BTreeMap<String, (String, &Path)> = BTreeMap::new();
    for path in shards {
        let shard = Database::open(path)?;
        if !shard.has_view("_sweep_inputs")? {
            continue;
        }
        let query = "SELECT path, contents FROM _sweep_inputs";
        for (input, contents) in select(shard.connection(), query, &[], |row| <(String, String)>::try_from(row))? {
            let (expected, other) = first_seen.entry(input).or_insert((contents.clone(), path));
            let (name, other) = (path.display(), other.display());
            ensure!(
                *expected == contents,
                "{name} and {other} read different versions of an input or a library; run the older shard again"
            );
        }
    }
    Ok(())
}

/// Writes the whole sweep, which must be all there, and gives its number of points.
pub fn merge(shards: &[PathBuf], output: &Path) -> Result<u32> {
    let first_path = shards.first().context("name the shards to merge")?;
    let (first, first_name) = (header(first_path)?, first_path.display());
    let mut by_number = BTreeMap::new();
    for path in shards {
        let (Header { definition, version, shard, shards, .. }, name) = (header(path)?, path.display());
        ensure!(version == first.version, "{name} is from pmusim {version}, and {first_name} from {}", first.version);
        ensure!(
            definition == first.definition,
            "{name} is from another sweep than {first_name}: the sweep file, a board or a program differs"
        );
        ensure!(
            shards == first.shards,
            "{name} is shard {shard}/{shards}, but {first_name} is {}/{}",
            first.shard,
            first.shards
        );
        if let Some(other) = by_number.insert(shard, path) {
            bail!("{} and {name} are both shard {shard}/{shards}", other.display());
        }
    }
    let mut missing = (1..=first.shards).filter(|shard| !by_number.contains_key(shard));
    let named: Vec<_> = missing.by_ref().take(MOST_NAMED).map(|shard| format!("{shard}/{}", first.shards)).collect();
    let more = if missing.next().is_some() { " and more" } else { "" };
    ensure!(
        named.is_empty(),
        "missing shards: {}{more}; run each with `pmusim sweep {} --shard K/N`",
        named.join(", "),
        first.file
    );

    check_inputs(shards)?;

    let writer = SweepWriter::create(output, &Header { shard: 1, shards: 1, ..first.clone() })?;
    // A shard is a run of consecutive points, so this gives the rows in a whole sweep's order.
    for path in by_number.values() {
        let shard = Database::open(path)?;
        let queries = TABLES.map(|table| (table, format!("SELECT * FROM {table} ORDER BY rowid")));
        for (table, query) in [("sweep_points", points_query(&shard).into())].into_iter().chain(queries) {
            let copied = writer.copy(&shard, &query, [], table);
            copied.with_context(|| format!("cannot merge {}", path.display()))?;
        }
    }
    writer.finish()?;
    Ok(first.points)
}
