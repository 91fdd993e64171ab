//! The paths by which functions were reached, with the counts of each, in bounded space.

use super::catalog::{FunctionId, WhoId};
use super::insert::{Bulk, int};
use crate::counts::{Counts, Selection};
use anyhow::Result;
use rusqlite::Connection;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

pub type NodeId = u32;

/// Once the tree has so many nodes, a new path keeps only so many of its outermost callers.
const PRUNING: [(usize, u32); 5] = [(80_000, 0), (62_000, 1), (58_000, 2), (54_000, 4), (50_000, 8)];
const MAX_DEPTH: u32 = 250;
const MAX_SHORTCUTS: usize = 400_000;

pub struct Node {
    parent: Option<NodeId>,
    pub function: FunctionId,
    pub who: WhoId,
    depth: u32,
    /// How many different functions the path from the root holds.
    distinct: u32,
    pub calls: u64,
}

#[derive(Default)]
pub struct CallTree {
    pub nodes: Vec<Node>,
    /// Each node's own.
    pub counts: Vec<Counts>,
    children: FxHashMap<(Option<NodeId>, FunctionId, WhoId), NodeId>,
    /// Entries of `children` that lead elsewhere than to a child, because of recursion or pruning.
    shortcuts: usize,
}

impl CallTree {
    #[inline]
    pub fn child(&mut self, parent: Option<NodeId>, function: FunctionId, who: WhoId) -> NodeId {
        match self.children.get(&(parent, function, who)) {
            Some(&node) => node,
            None => self.place(parent, function, who),
        }
    }

    fn path(&self, from: Option<NodeId>) -> impl Iterator<Item = (NodeId, &Node)> {
        std::iter::successors(from, |&id| self.nodes[id as usize].parent).map(|id| (id, &self.nodes[id as usize]))
    }

    #[cold]
    fn place(&mut self, parent: Option<NodeId>, function: FunctionId, who: WhoId) -> NodeId {
        let caller = parent.map(|id| &self.nodes[id as usize]);
        let (depth, distinct) = caller.map_or((0, 0), |caller| (caller.depth + 1, caller.distinct));
        // An ancestor with the same caller and the same functions on its path gives the same inclusive counts.
        let folded = self.path(parent).take_while(|(_, node)| node.distinct == distinct).find(|(_, node)| {
            let its_caller = node.parent.map(|id| self.nodes[id as usize].function);
            (node.function, node.who, its_caller) == (function, who, caller.map(|caller| caller.function))
        });
        let max_depth = PRUNING.iter().find(|(nodes, _)| self.nodes.len() >= *nodes).map_or(MAX_DEPTH, |rule| rule.1);
        let node = if let Some((ancestor, _)) = folded {
            self.shortcuts += 1;
            ancestor
        } else if depth > max_depth {
            self.shortcuts += 1;
            let outer = self.path(parent).find(|(_, node)| node.depth < max_depth).map(|(id, _)| id);
            self.child(outer, function, who)
        } else {
            let distinct = distinct + u32::from(self.path(parent).all(|(_, node)| node.function != function));
            self.nodes.push(Node { parent, function, who, depth, distinct, calls: 0 });
            self.counts.push(Counts::default());
            (self.nodes.len() - 1) as NodeId
        };
        if self.shortcuts > MAX_SHORTCUTS {
            self.children.retain(|&(parent, ..), node| self.nodes[*node as usize].parent == parent);
            self.shortcuts = 0;
        }
        self.children.insert((parent, function, who), node);
        node
    }

    /// Gives each node to its `who`'s holder, joining paths that become alike. Returns where each node went.
    pub fn reassign(&mut self, holders: &[WhoId]) -> Vec<NodeId> {
        let CallTree { nodes, counts, .. } = std::mem::take(self);
        let mut moved: Vec<NodeId> = Vec::with_capacity(nodes.len());
        for (node, counts) in nodes.iter().zip(&counts) {
            let parent = node.parent.map(|parent| moved[parent as usize]);
            let id = self.child(parent, node.function, holders[node.who as usize]);
            self.nodes[id as usize].calls += node.calls;
            self.counts[id as usize] += counts;
            moved.push(id);
        }
        moved
    }

    /// Writes the tree and the profile by function.
    pub fn write(&self, db: &Connection, selection: &Selection) -> Result<()> {
        let mut rows = Bulk::new(db, "_nodes");
        for (id, (node, counts)) in self.nodes.iter().zip(&self.counts).enumerate() {
            let place = [int(id as u64), node.parent.into(), int(node.depth), int(node.who), int(node.function)];
            rows.push(place.into_iter().chain([int(node.calls), selection.complete(counts).encode().into()]))?;
        }
        rows.flush()?;
        let mut rows = Bulk::new(db, "_function_counts");
        for ((function, who), profile) in self.by_function() {
            let own = selection.complete(&profile.own);
            for (id, inclusive) in selection.complete(&profile.inclusive).nonzero() {
                rows.push([int(function), int(id.0), int(who), int(own[id]), int(inclusive)])?;
            }
        }
        rows.flush()
    }

    fn by_function(&self) -> BTreeMap<(FunctionId, WhoId), Box<Profile>> {
        let mut profiles: BTreeMap<_, Box<Profile>> = BTreeMap::new();
        // Children come after their parents, so going backwards finishes each subtree before its root.
        let mut subtrees: Vec<FxHashMap<WhoId, Box<Counts>>> = vec![FxHashMap::default(); self.nodes.len()];
        for (node, own) in self.nodes.iter().zip(&self.counts).rev() {
            let mut subtree = subtrees.pop().unwrap_or_default();
            **subtree.entry(node.who).or_default() += own;
            profiles.entry((node.function, node.who)).or_default().own += own;
            let is_outermost = node.parent.is_none_or(|parent| self.nodes[parent as usize].distinct < node.distinct);
            for (who, counts) in subtree {
                if is_outermost {
                    profiles.entry((node.function, who)).or_default().inclusive += &counts;
                }
                if let Some(parent) = node.parent {
                    subtrees[parent as usize].entry(who).and_modify(|sum| **sum += &counts).or_insert(counts);
                }
            }
        }
        profiles
    }
}

#[derive(Default)]
struct Profile {
    own: Counts,
    inclusive: Counts,
}
