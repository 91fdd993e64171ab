//! The paths by which functions were reached, with the counts of each.

use super::sparse::NodeCounts;
use crate::counts::encode;
use crate::write::catalog::{FunctionId, WhoId};
use crate::write::insert::{Bulk, row, sql};
use crate::write::recent::Recent;
use crate::write::selection::Selection;
use crate::write::store::Store;
use pmusim_model::Totals;
use rustc_hash::FxHashMap;

pub type CallNodeId = u32;

/// Once a bounded tree has so many nodes, a new path keeps only so many of its outermost callers.
const PRUNING: [(usize, u32); 5] = [(80_000, 0), (62_000, 1), (58_000, 2), (54_000, 4), (50_000, 8)];
const MAX_DEPTH: u32 = 250;
const MAX_SHORTCUTS: usize = 400_000;

pub struct CallNode {
    pub parent: Option<CallNodeId>,
    pub function: FunctionId,
    pub who: WhoId,
    depth: u32,
    /// How many different functions the path from the root holds.
    pub distinct: u32,
    pub calls: u64,
}

/// Its key has one more than each id.
#[derive(Clone, Copy, Default)]
#[repr(align(16))]
struct RecentChild {
    key: [u32; 3],
    node: CallNodeId,
}

#[derive(Default)]
pub struct CallTree<Counts = Totals> {
    pub nodes: Vec<CallNode>,
    /// Each node's own.
    pub counts: Vec<Counts>,
    children: FxHashMap<(Option<CallNodeId>, FunctionId, WhoId), CallNodeId>,
    recent: Recent<RecentChild>,
    /// Entries of `children` that lead elsewhere than to a child, because of recursion or pruning.
    shortcuts: usize,
    is_bounded: bool,
}

impl<Counts: NodeCounts> CallTree<Counts> {
    pub fn bounded() -> Self {
        CallTree { is_bounded: true, ..CallTree::default() }
    }

    #[inline(always)]
    pub fn child(&mut self, parent: Option<CallNodeId>, function: FunctionId, who: WhoId) -> CallNodeId {
        let key = [parent.map_or(0, |parent| parent + 1), function + 1, who + 1];
        let slot = key[0].wrapping_add(key[1].wrapping_mul(0x9e5)).wrapping_add(key[2] << 8) as usize;
        match self.recent[slot] {
            recent if recent.key == key => recent.node,
            _ => self.find_child(slot, key, (parent, function, who)),
        }
    }

    #[inline(never)]
    fn find_child(&mut self, slot: usize, key: [u32; 3], child: (Option<CallNodeId>, FunctionId, WhoId)) -> CallNodeId {
        let node = self.children.get(&child).copied().unwrap_or_else(|| self.place(child.0, child.1, child.2));
        self.recent.replace(slot, RecentChild { key, node });
        node
    }

    fn path(&self, from: Option<CallNodeId>) -> impl Iterator<Item = (CallNodeId, &CallNode)> {
        std::iter::successors(from, |&id| self.nodes[id as usize].parent).map(|id| (id, &self.nodes[id as usize]))
    }

    #[cold]
    fn place(&mut self, parent: Option<CallNodeId>, function: FunctionId, who: WhoId) -> CallNodeId {
        let caller = parent.map(|id| &self.nodes[id as usize]);
        let (depth, distinct) = caller.map_or((0, 0), |caller| (caller.depth + 1, caller.distinct));
        // An ancestor with the same caller and the same functions on its path gives the same inclusive counts.
        let folded = self.path(parent).take_while(|(_, node)| node.distinct == distinct).find(|(_, node)| {
            let its_caller = node.parent.map(|id| self.nodes[id as usize].function);
            (node.function, node.who, its_caller) == (function, who, caller.map(|caller| caller.function))
        });
        let max_depth = PRUNING
            .iter()
            .find(|(nodes, _)| self.is_bounded && self.nodes.len() >= *nodes)
            .map_or(MAX_DEPTH, |rule| rule.1);
        let node = if let Some((ancestor, _)) = folded {
            self.shortcuts += 1;
            ancestor
        } else if depth > max_depth {
            self.shortcuts += 1;
            let outer = self.path(parent).find(|(_, node)| node.depth < max_depth).map(|(id, _)| id);
            self.child(outer, function, who)
        } else {
            let distinct = distinct + u32::from(self.path(parent).all(|(_, node)| node.function != function));
            self.nodes.push(CallNode { parent, function, who, depth, distinct, calls: 0 });
            self.counts.push(Counts::default());
            (self.nodes.len() - 1) as CallNodeId
        };
        if self.shortcuts > MAX_SHORTCUTS {
            self.children.retain(|&(parent, ..), node| self.nodes[*node as usize].parent == parent);
            self.shortcuts = 0;
        }
        self.children.insert((parent, function, who), node);
        node
    }

    /// Gives each node to its `who`'s holder, joining paths that become alike. Returns where each node went.
    pub fn reassign(&mut self, holders: &[WhoId]) -> Vec<CallNodeId> {
        let old = std::mem::replace(self, CallTree { is_bounded: self.is_bounded, ..CallTree::default() });
        self.graft(&old, |who| holders[who as usize])
    }

    /// Adds the paths and counts of another tree. Returns where each of its nodes went.
    pub fn graft(&mut self, other: &CallTree<impl NodeCounts>, holder: impl Fn(WhoId) -> WhoId) -> Vec<CallNodeId> {
        let CallTree { nodes, counts, .. } = other;
        let mut moved: Vec<CallNodeId> = Vec::with_capacity(nodes.len());
        for (node, counts) in nodes.iter().zip(counts) {
            let parent = node.parent.map(|parent| moved[parent as usize]);
            let id = self.child(parent, node.function, holder(node.who));
            self.nodes[id as usize].calls += node.calls;
            self.counts[id as usize] += &counts.totals();
            moved.push(id);
        }
        moved
    }

    /// Each node's `who`, with its own awake cycles.
    pub fn cycles(&self) -> impl Iterator<Item = (WhoId, u64)> {
        self.nodes.iter().zip(&self.counts).map(|(node, counts)| (node.who, counts.totals().awake_cycles()))
    }

    pub fn write(&self, store: &Store, selection: &Selection) {
        let mut rows = Bulk::new(store, sql!("nodes"));
        for (id, (node, counts)) in self.nodes.iter().zip(&self.counts).enumerate() {
            let CallNode { parent, depth, who, function, calls, .. } = *node;
            let counts = encode(selection.complete(&counts.totals()).nonzero());
            rows.push(row! { id, parent, depth, who, function, calls, counts });
        }
    }
}
