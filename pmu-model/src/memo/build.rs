//! Makes the parts of the automaton, by running the pipeline with known outcomes.

use super::{Check, Memo, NodeId, Outcome, Site, StateId, TransitionId, header};
use crate::control::Control;
use crate::pipeline::{self, Oracle, PipelineState, Probe, ProbeKind, Timing, Variant};
use crate::record::Exit;
use pmusim_isa::{Block, Branch};

/// The latest node's instructions that have been timed with no surprise. A pass through new code asks for longer and
/// longer legs, so the pipeline goes on from here.
pub(super) struct Prefix {
    node: NodeId,
    state: PipelineState,
    timing: Timing,
}

impl Default for Prefix {
    fn default() -> Prefix {
        Prefix { node: 0, state: PipelineState::new(Control::RESET), timing: Timing::default() }
    }
}

/// Gives the pipeline known outcomes, and keeps its probes.
#[derive(Default)]
struct Script {
    fetch_delay: u8,
    outcome: Outcome,
    fetch: Option<Probe>,
    own: Option<Probe>,
}

impl Oracle for Script {
    fn variant(&mut self, _: ProbeKind) -> Variant {
        Variant(self.outcome.variant)
    }

    fn delay(&mut self, probe: Probe) -> u8 {
        let (kept, delay) = match probe.kind {
            ProbeKind::Fetch => (&mut self.fetch, self.fetch_delay),
            _ => (&mut self.own, self.outcome.stall),
        };
        *kept = Some(probe);
        delay
    }

    fn taken(&mut self) -> Option<bool> {
        self.outcome.taken
    }

    fn mispredicted(&mut self) -> bool {
        self.outcome.mispredicted
    }
}

impl Exit {
    pub(crate) fn by(taken: Option<Branch>) -> Exit {
        match taken {
            None => Exit::FallThrough,
            Some(Branch::Conditional { .. } | Branch::Jump | Branch::IndirectJump) => Exit::Jump,
            Some(Branch::Call | Branch::IndirectCall) => Exit::Call,
            Some(Branch::Return) => Exit::Return,
            Some(Branch::ExceptionReturn) => Exit::ExceptionReturn,
        }
    }
}

impl Memo {
    #[cold]
    pub(super) fn add_node(&mut self, key: u64, block: &Block, index: u8, state: StateId, fetch_delay: u8) -> NodeId {
        let (node, words) = (self.nodes.len(), self.plan(block).words);
        let flags = if self.states[state as usize].follows_store() { header::FOLLOWS_STORE } else { 0 };
        self.nodes.resize(node + usize::from(words), 0);
        self.nodes[node + header::BLOCK] = block.id;
        self.nodes[node + header::START] = u32::from_le_bytes([index | flags, fetch_delay, 0, 0]);
        self.nodes[node + header::STATE] = state;
        self.nodes_by_key.insert(key, node as NodeId);
        self.note_growth();
        node as NodeId
    }

    fn script(&self, node: NodeId, index: u8, outcome: Outcome) -> Script {
        let fetch_delay = (self.nodes[node as usize + header::START] >> u8::BITS) as u8;
        Script { fetch_delay: if index == self.start_of(node) { fetch_delay } else { 0 }, outcome, ..Script::default() }
    }

    /// Makes the prefix that of `node`, up to instruction `end`.
    fn reach(&mut self, node: NodeId, block: &Block, end: u8) {
        let start = self.start_of(node);
        if self.prefix.node != node || start + self.prefix.timing.instructions > end {
            let prefix = &mut self.prefix;
            prefix.state.clone_from(&self.states[self.nodes[node as usize + header::STATE] as usize]);
            (prefix.node, prefix.timing.instructions, prefix.timing.cycles) = (node, 0, 0);
            prefix.timing.charges.clear();
        }
        for index in start + self.prefix.timing.instructions..end {
            let script = &mut self.script(node, index, Outcome::default());
            pipeline::time(&mut self.prefix.state, &mut self.prefix.timing, block, index, script);
        }
    }

    /// Times a leg that ends before instruction `end`, and shows it to `keep`.
    fn time<T>(
        &mut self,
        (node, block): (NodeId, &Block),
        end: u8,
        outcome: Outcome,
        keep: impl FnOnce(&mut Memo, PipelineState, &Timing, Script) -> T,
    ) -> T {
        let last = end.checked_sub(1).filter(|&last| last >= self.start_of(node));
        self.reach(node, block, last.unwrap_or(end));
        let (mut state, mut timing) = (self.prefix.state.clone(), std::mem::take(&mut self.prefix.timing));
        let (before, mut script) = (
            (timing.instructions, timing.cycles, timing.charges.len()),
            self.script(node, last.unwrap_or(end), outcome),
        );
        last.into_iter().for_each(|last| pipeline::time(&mut state, &mut timing, block, last, &mut script));
        let kept = keep(self, state, &timing, script);
        timing.charges.truncate(before.2);
        self.prefix.timing = Timing { instructions: before.0, cycles: before.1, ..timing };
        kept
    }

    /// Unless it `leaves` the block, the pass goes on at `end`.
    #[cold]
    pub(super) fn add_transition(
        &mut self,
        node: NodeId,
        block: &Block,
        end: u8,
        outcome: Outcome,
        leaves: bool,
    ) -> TransitionId {
        let start = self.start_of(node);
        let exit = Exit::by(outcome.taken.and_then(|_| block.descriptors()[usize::from(end) - 1].branch));
        self.time((node, block), end, outcome, |memo, state, timing, _| {
            let state = memo.intern(state);
            let transition = memo.push(block.pc_at(start), Some((block, start)), timing, exit, state);
            if !leaves {
                memo.transitions[transition as usize].next = memo.node(block, end, state, 0);
            }
            transition
        })
    }

    #[cold]
    pub(super) fn add_site(&mut self, node: NodeId, check: Check, block: &Block, variant: Variant) -> u32 {
        let outcome = Outcome { variant: variant.0, ..Outcome::default() };
        let probe = self.time((node, block), check.index + 1, outcome, |_, _, _, script| {
            if check.kind == ProbeKind::Fetch { script.fetch } else { script.own }
        });
        let id = self.sites.len() as u32;
        let other = std::mem::replace(&mut self.nodes[node as usize + usize::from(check.link)], id);
        self.sites.push(Site { probe, variant, other, outcomes: [0; 5] });
        id
    }
}
