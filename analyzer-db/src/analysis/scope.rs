//! The part of a run that a question is about.

use super::select;
use anyhow::{Result, bail};
use pmusim_notation::suggestion;
use rusqlite::Connection;
use serde::{Deserialize, Serialize};

/// Each field that is set narrows it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Scope {
    pub core: Option<u8>,
    pub el: Option<u8>,
    pub pids: Option<Vec<u32>>,
    /// The first cycle.
    pub from: Option<u64>,
    /// The cycle after the last.
    pub until: Option<u64>,
}

impl Scope {
    pub fn has_range(&self) -> bool {
        self.from.is_some() || self.until.is_some()
    }

    /// Whether it picks code out of a core's time, by level or process.
    pub fn picks_code(&self) -> bool {
        self.el.is_some() || self.pids.is_some()
    }

    pub fn includes(&self, core: u8, el: u8, pid: u32) -> bool {
        self.core.is_none_or(|wanted| wanted == core)
            && self.el.is_none_or(|wanted| wanted == el)
            && self.pids.as_ref().is_none_or(|wanted| wanted.contains(&pid))
    }

    /// An SQL condition on `core`, `el` and `pid`. It holds only numbers.
    pub(crate) fn who(&self) -> String {
        let core = self.core.map(|core| format!("core = {core}"));
        let el = self.el.map(|el| format!("el = {el}"));
        let pids = self.pids.as_ref().map(|pids| pids.iter().map(u32::to_string).collect::<Vec<_>>().join(", "));
        let parts = [Some("TRUE".into()), core, el, pids.map(|pids| format!("pid IN ({pids})"))];
        parts.into_iter().flatten().collect::<Vec<_>>().join(" AND ")
    }
}

/// The process with this pid, or else all those with this name.
pub fn resolve_process(connection: &Connection, typed: &str) -> Result<Vec<u32>> {
    let sql = "SELECT pid, name FROM processes
               UNION SELECT pid, '' FROM cycle_stack WHERE pid NOT IN (SELECT pid FROM processes)";
    let processes: Vec<(u32, String)> = select(connection, sql, &[], |row| row.try_into())?;
    if let Some((pid, _)) = processes.iter().find(|(pid, _)| typed.parse() == Ok(*pid)) {
        return with_members(connection, vec![*pid]);
    }
    // Linux keeps the first 15 bytes of a name.
    let is_named = |name: &str| name == typed || (name.len() == 15 && typed.starts_with(name));
    let pids: Vec<u32> = processes.iter().filter(|(_, name)| is_named(name)).map(|(pid, _)| *pid).collect();
    if pids.is_empty() {
        let names = processes.iter().map(|(_, name)| name).filter(|name| !name.is_empty());
        bail!(
            "no process has the name or pid {typed:?}{} (`pmusim query DB by_process` lists them)",
            suggestion(typed, names)
        );
    }
    with_members(connection, pids)
}

/// Adds the processes of each pool among `pids`.
fn with_members(connection: &Connection, pids: Vec<u32>) -> Result<Vec<u32>> {
    let sql = "SELECT value FROM json_each(?1)
               UNION SELECT pid FROM pooled_processes WHERE pool IN (SELECT value FROM json_each(?1))";
    select(connection, sql, &[&serde_json::to_string(&pids)?], |row| row.get(0))
}
