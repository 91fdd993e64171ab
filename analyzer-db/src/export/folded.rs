//! Folded stacks, which flame graph tools read: `outer;inner COUNT`.

use super::call_tree::{CallTreeNode, call_tree};
use super::chosen_or;
use crate::analysis::Analysis;
use anyhow::{Result, ensure};
use pmusim_model::Event;
use pmusim_notation::escape;
use std::collections::BTreeMap;
use std::io::Write;

pub fn folded(out: &mut dyn Write, analysis: &Analysis, events: &[Event]) -> Result<()> {
    ensure!(events.len() <= 1, "folded stacks hold one event: give one --event");
    let event = chosen_or(analysis, events, &[Event::CPU_CYCLES])?.first().copied().unwrap_or(Event::CPU_CYCLES);
    let nodes = call_tree(analysis, &[event])?;
    let processes = analysis.process_names()?;
    let has_user_code = nodes.values().any(|node| node.el == 0);
    let frame = |name: &str| escape(name).replace(';', ":");
    let mut stacks: BTreeMap<String, u64> = BTreeMap::new();
    for leaf in nodes.values().filter(|node| node.counts[0] > 0) {
        let path = std::iter::successors(Some(leaf), |node: &&CallTreeNode| nodes.get(&node.parent?)).take(nodes.len());
        // `_[k]` is how perf's own scripts mark kernel frames.
        let mut frames: Vec<String> = path
            .map(|node| frame(&node.function.name) + if has_user_code && node.el > 0 { "_[k]" } else { "" })
            .collect();
        frames.extend(processes.get(&leaf.pid).map(|name| frame(name)));
        frames.reverse();
        *stacks.entry(frames.join(";")).or_default() += leaf.counts[0];
    }
    Ok(stacks.iter().try_for_each(|(stack, count)| writeln!(out, "{stack} {count}"))?)
}
