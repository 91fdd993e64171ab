//! A run in the formats of other tools.

mod callgrind;
mod folded;
mod perf_csv;
mod perfetto;

pub use callgrind::callgrind;
pub use folded::folded;
pub use perf_csv::perf_csv;
pub use perfetto::perfetto;

use crate::analysis::{Analysis, FunctionName};
use anyhow::{Result, ensure};
use pmusim_model::Event;
use std::collections::BTreeMap;

/// A node of `call_tree`.
struct Node {
    parent: Option<u64>,
    name: FunctionName,
    el: u8,
    pid: u32,
    calls: u64,
    /// Its own count of each event asked for; zeros if it is outside the scope.
    counts: Vec<u64>,
}

/// A parent comes before its children.
fn call_tree(analysis: &Analysis, events: &[Event]) -> Result<BTreeMap<u64, Node>> {
    ensure!(
        !analysis.scope().has_range(),
        "call stacks are kept for the whole run only: give --from and --until to `pmusim run`, or export to perfetto"
    );
    analysis.require_profile()?;
    for &event in events {
        ensure!(analysis.run().records(event), "{event} was not recorded: choose one that was with --event");
    }
    let mut nodes = BTreeMap::new();
    let sql =
        format!("SELECT node, parent, module, function, el, pid, calls, {} FROM call_tree", analysis.scope().who());
    analysis.each(&sql, &[], &mut |row| {
        let (parent, name, el, pid) = (row.get(1)?, FunctionName::read(row, 2)?, row.get(4)?, row.get(5)?);
        let calls = if row.get(7)? { row.get(6)? } else { 0 };
        nodes.insert(row.get(0)?, Node { parent, name, el, pid, calls, counts: vec![0; events.len()] });
        Ok(())
    })?;
    let sql = format!(
        "SELECT node, event, count FROM call_tree_events WHERE node IN (SELECT node FROM call_tree WHERE {})",
        analysis.scope().who()
    );
    analysis.each(&sql, &[], &mut |row| {
        let name = row.get_ref(1)?.as_str()?;
        if let Some(place) = events.iter().position(|event| event.name() == name)
            && let Some(node) = nodes.get_mut(&row.get(0)?)
        {
            node.counts[place] = row.get(2)?;
        }
        Ok(())
    })?;
    Ok(nodes)
}

/// `chosen`, or if that is empty, those of `defaults` that were recorded.
fn chosen_or(analysis: &Analysis, chosen: &[Event], defaults: &[Event]) -> Result<Vec<Event>> {
    let run = analysis.run();
    chosen.iter().try_for_each(|&event| run.require(event))?;
    let recorded = |events: &[Event]| Vec::from_iter(events.iter().copied().filter(|&event| run.records(event)));
    let choices = [
        indexmap::IndexSet::<Event>::from_iter(chosen.iter().copied()).into_iter().collect(),
        recorded(defaults),
        recorded(Event::ALL),
    ];
    Ok(choices.into_iter().find(|events| !events.is_empty()).unwrap_or_default())
}

/// What a profile has unless the user chooses.
const USUAL_EVENTS: [Event; 9] = [
    Event::CPU_CYCLES,
    Event::INST_RETIRED,
    Event::L1I_CACHE_REFILL,
    Event::L1D_CACHE_REFILL,
    Event::L2D_CACHE_REFILL,
    Event::L1D_TLB_REFILL,
    Event::BR_MIS_PRED,
    Event::BUS_ACCESS_RD,
    Event::BUS_ACCESS_WR,
];
