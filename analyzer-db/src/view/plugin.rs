//! The rows of a plug-in query.

use super::request::PageRequest;
use crate::database::Database;
use crate::library::Library;
use anyhow::{Context, Result};

const MAX_QUERY_ROWS: usize = 500;

pub fn answer(database: &Database, library: &Library, request: &PageRequest) -> Result<String> {
    let analysis = request.analysis(database)?;
    let definition = library.find(&request.name).ok().filter(|definition| definition.is_plugin);
    let definition = definition.with_context(|| format!("no plug-in is called {:?}", request.name))?;
    Ok(serde_json::to_string(&analysis.plugin_result(definition, &analysis.measures()?, MAX_QUERY_ROWS)?)?)
}
