//! One function's annotated code.

use super::request::PageRequest;
use crate::analysis::{Analysis, FunctionListing};
use crate::database::Database;
use crate::library::Library;
use crate::lookup::resolve_function;
use crate::schema::CONTEXT_LINES;
use crate::sql::{Select, sql};
use anyhow::{Result, ensure};
use indexmap::IndexMap;
use rusqlite::named_params;
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Serialize)]
struct CodeAnswer {
    listing: FunctionListing,
    /// Over the whole run.
    calls: Option<CallFigures>,
    files: Vec<SourceExcerpt>,
}

#[derive(Serialize)]
struct CallFigures {
    count: u64,
    least: u64,
    mean: f64,
    most: u64,
    longest: (u64, u64),
}

#[derive(Serialize)]
struct SourceExcerpt {
    path: String,
    /// Why its lines have no text.
    missing: Option<String>,
    lines: Vec<(u32, String)>,
}

pub fn answer(database: &Database, _: &Library, request: &PageRequest) -> Result<String> {
    let (analysis, typed) = (request.analysis(database)?, request.function());
    // An address that a user wrote may name the function as the command line does.
    let named = resolve_function(database.connection(), &typed.name).unwrap_or_default();
    let function = named.into_iter().find(|function| function.module == typed.module).unwrap_or(typed);
    let listing = analysis.listing(&function)?;
    ensure!(!listing.instructions.is_empty(), "no code of {:?} in {:?} was recorded", function.name, function.module);
    let calls = analysis.calls_of(&function)?.map(|times| CallFigures {
        count: times.calls,
        least: times.min_cycles,
        mean: times.mean_cycles,
        most: times.max_cycles,
        longest: (times.max_start_cycle, times.max_end_cycle),
    });
    let files = excerpts(&analysis, &listing)?;
    Ok(serde_json::to_string(&CodeAnswer { listing, calls, files })?)
}

fn excerpts(analysis: &Analysis, listing: &FunctionListing) -> Result<Vec<SourceExcerpt>> {
    let mut used: IndexMap<(&str, &Option<String>), BTreeSet<u32>> = IndexMap::new();
    for source in listing.instructions.iter().filter_map(|instruction| instruction.source.as_ref()) {
        used.entry((&source.file, &source.missing)).or_default().insert(source.line);
    }
    let mut files = Vec::new();
    for ((path, missing), numbers) in used {
        let mut lines: BTreeMap<u32, String> = numbers.iter().map(|&number| (number, String::new())).collect();
        for number in numbers {
            let parameters = named_params! { ":file": path, ":line": number, ":context": CONTEXT_LINES };
            lines.extend(analysis.rows(sql!("code/lines_around"), parameters, |row| <(u32, String)>::try_from(row))?);
        }
        files.push(SourceExcerpt { path: path.into(), missing: missing.clone(), lines: lines.into_iter().collect() });
    }
    Ok(files)
}
