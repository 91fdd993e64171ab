//! An open-addressed map that holds the nodes themselves, so that a look-up touches one line of the host's cache.

use super::{MAX_CORES, MemoNodeId, StateId};
use crate::record::PatternId;

const FIRST_CAPACITY: usize = 1 << 10;

/// What a replay needs of a node.
#[derive(Clone, Copy, Default)]
#[repr(align(32))]
pub(super) struct MemoNode {
    /// 0 in an empty place.
    pub key: u64,
    pub id: MemoNodeId,
    pub pattern: PatternId,
    pub checklist: u32,
    pub exit_state: StateId,
    pub cycles: u16,
    /// By core, since the last time that they were added to its totals.
    pub passes: [u16; MAX_CORES],
}

pub(super) struct NodeTable {
    /// A power of two of them, at most half in use. A node's place changes when another is inserted.
    pub nodes: Vec<MemoNode>,
    /// Takes a hash down to a place.
    shift: u32,
    used: usize,
}

impl Default for NodeTable {
    fn default() -> NodeTable {
        NodeTable {
            nodes: vec![MemoNode::default(); FIRST_CAPACITY],
            shift: u64::BITS - FIRST_CAPACITY.ilog2(),
            used: 0,
        }
    }
}

impl NodeTable {
    /// Where `key` is, or else where it would go.
    #[inline(always)]
    pub fn find(&self, key: u64) -> Result<usize, usize> {
        const GOLDEN_RATIO: u64 = 0x9E37_79B9_7F4A_7C15;
        let mut place = ((key ^ key >> 29).wrapping_mul(GOLDEN_RATIO) >> self.shift) as usize;
        loop {
            match self.nodes[place].key {
                held if held == key => return Ok(place),
                0 => return Err(place),
                _ => place = (place + 1) & (self.nodes.len() - 1),
            }
        }
    }

    pub fn insert(&mut self, node: MemoNode) -> usize {
        self.used += 1;
        if 2 * self.used > self.nodes.len() {
            let larger = vec![MemoNode::default(); 2 * self.nodes.len()];
            self.shift -= 1;
            for node in std::mem::replace(&mut self.nodes, larger).into_iter().filter(|node| node.key != 0) {
                self.put(node);
            }
        }
        self.put(node)
    }

    fn put(&mut self, node: MemoNode) -> usize {
        let (Ok(place) | Err(place)) = self.find(node.key);
        self.nodes[place] = node;
        place
    }
}
