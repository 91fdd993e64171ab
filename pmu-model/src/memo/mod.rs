//! Remembers what the pipeline made of each leg, as an automaton whose steps are chained together.
//!
//! A *node* is a place in a block with the pipeline's state there. From it, instructions run as if every access hit
//! and no branch were taken or mispredicted. The first that does otherwise ends the leg: a *transition* holds the
//! leg's timing, and leads to the node after it. A node has a *link* for each way out, which is 0 until it is first used.

mod build;
mod plan;

pub use plan::{BranchLink, Check, FORWARDING_REACH, checks_of, link};

use crate::pipeline::{PipelineCounts, PipelineState, Probe, SmallCounts, Timing, Variant};
use crate::record::Exit;
use crate::tray::LegOutline;
use crate::{Charge, PatternId, Patterns, VirtualAddress};
use indexmap::IndexSet;
use plan::Plan;
use pmusim_isa::{Block, Branch};
use rustc_hash::{FxBuildHasher, FxHashMap};

/// Past this the memo starts afresh.
const MAX_BYTES: usize = 80 << 20;

pub const RECENT_NODES: usize = 1 << 13;
/// The slot of a recent node is its block's id, plus so many times its state's.
pub const SLOTS_PER_STATE: u32 = 0x9e5;

/// Where its words start. Node 0 belongs to no block.
pub(crate) type NodeId = u32;
/// That of its pattern too. Transition 0 stands for none.
pub(crate) type TransitionId = PatternId;
type StateId = u32;

/// All that a leg which goes unseen needs, in one line of the host's cache.
#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
pub(crate) struct Transition {
    /// Zeros if it is large.
    pub counts: SmallCounts,
    pub outline: LegOutline,
    /// After the end of a pass, this is only the node that came next the last time, or 0.
    pub next: NodeId,
    pub state: StateId,
}

/// A node at the start of a block.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub(crate) struct RecentNode {
    pub block: u32,
    pub state: StateId,
    pub node: NodeId,
}

/// What has happened to the last instruction of a leg.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct Outcome {
    pub variant: u8,
    pub stall: u8,
    /// With whether it was also the last one taken.
    pub taken: Option<bool>,
    pub mispredicted: bool,
}

/// What a node knows of one of its checks.
#[derive(Clone, Copy)]
#[repr(align(32))]
pub(crate) struct Site {
    /// `None` if the instruction came with the fetch before.
    pub probe: Option<Probe>,
    variant: Variant,
    /// The same check's site for another variant, or 0.
    other: u32,
    /// Where the commonest delays lead: one that reaches the horizon, then 0 and up. For a fetch they are nodes.
    outcomes: [u32; 5],
}

#[derive(Default)]
pub(crate) struct Memo {
    pub nodes: Vec<u32>,
    pub transitions: Vec<Transition>,
    pub patterns: Patterns,
    sites: Vec<Site>,
    /// By block.
    plans: Vec<Plan>,
    /// Those of every plan.
    pub checks: Vec<Check>,
    states: IndexSet<PipelineState, FxBuildHasher>,
    /// By block, state, index and fetch delay.
    nodes_by_key: FxHashMap<u64, NodeId>,
    /// Some of those at the start of a block, by block and state: a look here takes one line of the host's cache.
    pub recent_nodes: Vec<RecentNode>,
    /// The transitions that have no link: by node, end and outcome, and whether they end their pass.
    unlinked: FxHashMap<(NodeId, u8, Outcome, bool), TransitionId>,
    /// Those that belong to no node.
    loose: FxHashMap<LooseKey, TransitionId>,
    prefix: build::Prefix,
    max_transitions: usize,
    full: bool,
}

#[derive(PartialEq, Eq, Hash)]
struct LooseKey {
    pc: VirtualAddress,
    /// The block and the index in it.
    instruction: Option<(u32, u8)>,
    charges: Box<[Charge]>,
    exit: Exit,
    state: StateId,
}

/// The words at the start of a node.
pub mod header {
    pub const BLOCK: usize = 0;
    /// The index of its first instruction, [`FOLLOWS_STORE`], and in the next byte that instruction's fetch delay.
    pub const START: usize = 1;
    pub(super) const STATE: usize = 2;
    pub(super) const WORDS: usize = 3;
    /// A load that comes at once could be too soon for the last store's bytes.
    pub const FOLLOWS_STORE: u8 = 0x80;
}

impl Memo {
    pub fn new(max_transitions: usize) -> Memo {
        let mut memo = Memo { max_transitions, nodes: vec![u32::MAX, 0, 0], ..Memo::default() };
        memo.recent_nodes = vec![RecentNode { block: u32::MAX, state: 0, node: 0 }; RECENT_NODES];
        let no_text = memo.patterns.add_text(&[], |_| 0);
        memo.patterns.add(VirtualAddress(0), no_text, 0..0, &[], Exit::FallThrough);
        memo.transitions.push(Transition::default());
        memo.sites.push(Site { probe: None, variant: Variant(0), other: 0, outcomes: [0; 5] });
        memo
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.full
    }

    fn note_growth(&mut self) {
        let arrays = size_of_val(&self.nodes[..]) + size_of_val(&self.transitions[..]) + size_of_val(&self.sites[..]);
        let maps = size_of::<PipelineState>() * self.states.len()
            + 32 * (self.nodes_by_key.len() + self.unlinked.len())
            + 128 * self.loose.len();
        self.full =
            self.transitions.len() >= self.max_transitions || arrays + maps + self.patterns.bytes() >= MAX_BYTES;
    }

    /// That of the pipeline after a transition.
    pub fn state_after(&self, via: TransitionId) -> &PipelineState {
        &self.states[self.transitions[via as usize].state as usize]
    }

    /// A transition of no length, after which the pipeline is in this state.
    pub fn rest_in(&mut self, state: PipelineState) -> TransitionId {
        self.loose(VirtualAddress(0), None, &Timing::default(), Exit::FallThrough, state)
    }

    #[inline(always)]
    pub fn start_of(&self, node: NodeId) -> u8 {
        self.nodes[node as usize + header::START] as u8 & !header::FOLLOWS_STORE
    }

    /// The node at an instruction of the block that follows a pass.
    #[inline(always)]
    pub fn enter(&mut self, via: TransitionId, block: &Block, index: u8) -> NodeId {
        let Transition { next, state, .. } = self.transitions[via as usize];
        if index == 0 && self.nodes[next as usize + header::BLOCK] == block.id {
            return next;
        }
        if index > 0 {
            return self.node(block, index, state, 0);
        }
        let node = self.first_node(block, state);
        self.transitions[via as usize].next = node;
        node
    }

    #[inline(always)]
    fn first_node(&mut self, block: &Block, state: StateId) -> NodeId {
        let slot = block.id.wrapping_add(state.wrapping_mul(SLOTS_PER_STATE)) as usize % RECENT_NODES;
        if (self.recent_nodes[slot].block, self.recent_nodes[slot].state) != (block.id, state) {
            self.recent_nodes[slot] = RecentNode { block: block.id, state, node: self.node(block, 0, state, 0) };
        }
        self.recent_nodes[slot].node
    }

    /// The same as [`Memo::enter`] at a block's start, where compiled code has found no recent node.
    pub fn enter_afar(&mut self, via: TransitionId, block: &Block) -> NodeId {
        self.first_node(block, self.transitions[via as usize].state)
    }

    #[inline(never)]
    fn node(&mut self, block: &Block, index: u8, state: StateId, fetch_delay: u8) -> NodeId {
        let key = u64::from(block.id) << 40 | u64::from(state) << 16 | u64::from(fetch_delay) << 8 | u64::from(index);
        match self.nodes_by_key.get(&key) {
            Some(&node) => node,
            None => self.add_node(key, block, index, state, fetch_delay),
        }
    }

    /// Where the checks of a block that has a node start. The last has an index beyond any instruction.
    #[inline(always)]
    pub fn first_check(&self, block: &Block) -> usize {
        self.plans[block.id as usize].first_check as usize
    }

    /// The first link of a branch.
    #[inline(always)]
    pub fn links_of_branch(&self, block: &Block, index: u8) -> u16 {
        link::of_branch(self.plans[block.id as usize].branches, index)
    }

    /// The transition behind a `link`, which is made if need be. It ends before instruction `end`.
    #[inline(always)]
    pub fn follow(
        &mut self,
        node: NodeId,
        link: u16,
        block: &Block,
        end: u8,
        outcome: Outcome,
        leaves: bool,
    ) -> TransitionId {
        let place = node as usize + usize::from(link);
        if self.nodes[place] == 0 {
            self.nodes[place] = self.add_transition(node, block, end, outcome, leaves);
        }
        self.nodes[place]
    }

    /// The same for one that has no link.
    #[inline(never)]
    pub fn find(&mut self, node: NodeId, block: &Block, end: u8, outcome: Outcome, leaves: bool) -> TransitionId {
        if let Some(&known) = self.unlinked.get(&(node, end, outcome, leaves)) {
            return known;
        }
        let transition = self.add_transition(node, block, end, outcome, leaves);
        self.unlinked.insert((node, end, outcome, leaves), transition);
        transition
    }

    /// A fetch has one only at the node's own first instruction.
    #[inline(always)]
    pub fn site(&mut self, node: NodeId, check: Check, block: &Block, variant: Variant) -> (u32, Option<Probe>) {
        let mut id = self.nodes[node as usize + usize::from(check.link)];
        while id != 0 && self.sites[id as usize].variant != variant {
            id = self.sites[id as usize].other;
        }
        if id == 0 {
            id = self.add_site(node, check, block, variant);
        }
        (id, self.sites[id as usize].probe)
    }

    /// Where a `delay` at a site leads, which `make` finds the first time.
    #[inline(always)]
    fn after(&mut self, site: u32, probe: Probe, delay: u8, make: impl FnOnce(&mut Memo, u8) -> u32) -> u32 {
        let place = if delay >= probe.horizon { 0 } else { usize::from(delay) + 1 };
        if let Some(&known @ 1..) = self.sites[site as usize].outcomes.get(place) {
            return known;
        }
        let made = make(self, delay.min(probe.horizon));
        self.sites[site as usize].outcomes.get_mut(place).into_iter().for_each(|known| *known = made);
        made
    }

    /// The transition that ends with an instruction which has stalled, or has had an unusual variant.
    #[inline(always)]
    pub fn after_stall(
        &mut self,
        node: NodeId,
        (site, probe): (u32, Probe),
        block: &Block,
        index: u8,
        stall: u8,
    ) -> TransitionId {
        self.after(site, probe, stall, |memo, stall| {
            let outcome = Outcome { variant: memo.sites[site as usize].variant.0, stall, ..Outcome::default() };
            memo.find(node, block, index + 1, outcome, false)
        })
    }

    /// The node that is like this one, but whose first fetch is late.
    #[inline]
    pub fn after_fetch(&mut self, node: NodeId, (site, probe): (u32, Probe), block: &Block, delay: u8) -> NodeId {
        self.after(site, probe, delay, |memo, delay| {
            memo.node(block, memo.start_of(node), memo.nodes[node as usize + header::STATE], delay)
        })
    }

    /// A transition that belongs to no node, for one `instruction` of a block or for none.
    pub fn loose(
        &mut self,
        pc: VirtualAddress,
        instruction: Option<(&Block, u8)>,
        timing: &Timing,
        exit: Exit,
        state: PipelineState,
    ) -> TransitionId {
        let (state, charges) = (self.intern(state), timing.charges[..].into());
        let key =
            LooseKey { pc, instruction: instruction.map(|(block, index)| (block.id, index)), charges, exit, state };
        if let Some(&known) = self.loose.get(&key) {
            return known;
        }
        let transition = self.push(pc, instruction, timing, exit, state);
        self.loose.insert(key, transition);
        transition
    }

    fn intern(&mut self, mut state: PipelineState) -> StateId {
        state.normalise();
        self.states.insert_full(state).0 as StateId
    }

    /// Adds a transition and its pattern, which has the instructions from `first` on.
    fn push(
        &mut self,
        pc: VirtualAddress,
        first: Option<(&Block, u8)>,
        timing: &Timing,
        exit: Exit,
        state: StateId,
    ) -> TransitionId {
        let Timing { instructions, cycles, ref charges } = *timing;
        let small = PipelineCounts::of(charges).small();
        let mut outline =
            LegOutline { pc, cycles, instructions, exit, is_large: small.is_none(), ..Default::default() };
        let (mut text, mut indices) = (Default::default(), 0..0);
        if let Some((block, first)) = first {
            (text, indices) = (self.plan(block).text, first..first + instructions);
            outline.bytes = (block.offset_of(indices.end) - block.offset_of(first)) as u16;
            if let Some(last) = indices.clone().next_back() {
                outline.last_offset = (block.offset_of(last) - block.offset_of(first)) as u8;
                let branch = block.descriptors()[usize::from(last)].branch;
                outline.is_indirect = exit == Exit::ExceptionReturn || branch.is_some_and(Branch::is_by_register);
            }
        }
        self.transitions.push(Transition { counts: small.unwrap_or_default(), outline, next: 0, state });
        self.note_growth();
        self.patterns.add(pc, text, indices, charges, exit)
    }
}
