//! One function's annotated code.

use super::request::Request;
use crate::Database;
use crate::analysis::{Analysis, Listing, resolve_function};
use crate::library::Library;
use crate::schema::CONTEXT_LINES;
use anyhow::{Result, ensure};
use indexmap::IndexMap;
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Serialize)]
struct Code {
    listing: Listing,
    /// Over the whole run.
    calls: Option<Calls>,
    files: Vec<SourceFile>,
}

#[derive(Serialize)]
struct Calls {
    count: u64,
    least: u64,
    mean: f64,
    most: u64,
    longest: (u64, u64),
}

#[derive(Serialize)]
struct SourceFile {
    path: String,
    /// Why its lines have no text.
    missing: Option<String>,
    lines: Vec<(u32, String)>,
}

pub fn answer(database: &Database, _: &Library, request: &Request) -> Result<String> {
    let (analysis, typed) = (request.analysis(database)?, request.function());
    // An address that a user wrote may name the function as the command line does.
    let named = resolve_function(database.connection(), &typed.function).unwrap_or_default();
    let name = named.into_iter().find(|name| name.module == typed.module).unwrap_or(typed);
    let listing = analysis.listing(&name)?;
    ensure!(!listing.instructions.is_empty(), "no code of {:?} in {:?} was recorded", name.function, name.module);
    let sql = "SELECT calls, min_cycles, mean_cycles, max_cycles, max_start_cycle, max_end_cycle FROM function_calls
               WHERE module = ? AND function = ? AND max_cycles IS NOT NULL";
    let mut calls = analysis.select(sql, &[&name.module, &name.function], |row| {
        let (count, least, mean, most, start, end) = row.try_into()?;
        Ok(Calls { count, least, mean, most, longest: (start, end) })
    })?;
    let files = source_files(&analysis, &listing)?;
    Ok(serde_json::to_string(&Code { listing, calls: calls.pop(), files })?)
}

fn source_files(analysis: &Analysis, listing: &Listing) -> Result<Vec<SourceFile>> {
    let mut used: IndexMap<(&str, &Option<String>), BTreeSet<u32>> = IndexMap::new();
    for source in listing.instructions.iter().filter_map(|instruction| instruction.source.as_ref()) {
        used.entry((&source.file, &source.missing)).or_default().insert(source.line);
    }
    let sql = "SELECT line, text FROM sources WHERE file = ?1 AND line BETWEEN ?2 - ?3 AND ?2 + ?3";
    let mut files = Vec::new();
    for ((path, missing), numbers) in used {
        let mut lines: BTreeMap<u32, String> = numbers.iter().map(|&number| (number, String::new())).collect();
        for number in numbers {
            lines
                .extend(analysis.select(sql, &[&path, &number, &CONTEXT_LINES], |row| <(u32, String)>::try_from(row))?);
        }
        files.push(SourceFile { path: path.into(), missing: missing.clone(), lines: lines.into_iter().collect() });
    }
    Ok(files)
}
