//! Remembers what the pipeline made of each pass, so that a repeat costs one look-up.
//!
//! A *root* node times a pass from an entry state as if every access hit and every branch were predicted. Each
//! other outcome is an *edge* to a node that times the same pass with that outcome added. An outcome cannot change
//! what came before it, and all the nodes of a root probe the same instructions, so a replay that meets one
//! carries on from the same place in the new node.

mod checklists;
mod patterns;
mod replay;
mod table;

pub(crate) use patterns::PatternKey;

use crate::Totals;
use crate::core::CoreTiming;
use crate::pipeline::{self, Oracle, PipelineState, Probe, ProbeKind, Variant};
use crate::record::{PatternId, Record};
use checklists::Checklists;
use indexmap::IndexSet;
use patterns::Patterns;
use pmusim_isa::Retired;
use rustc_hash::FxBuildHasher;
use table::{MemoNode, NodeTable};

pub const MAX_CORES: usize = 4;

/// Past any of these the memo starts afresh. Together they keep it under about 100 MB.
const MAX_NODES: usize = 1 << 19;
const MAX_PROBES: usize = 1 << 21;
const MAX_CHARGES: usize = 1 << 22;
/// One pass cannot add so many that they outgrow a [`StateId`].
const MAX_STATES: usize = 60_000;

const UNANNOUNCED: PatternId = PatternId::MAX;

type MemoNodeId = u32;
/// Where a node is in the table, until the next is built.
type NodePlace = usize;
type StateId = u16;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Surprise {
    Mispredict,
    Variant,
    FetchDelay,
    Stall,
}

#[derive(Clone, Copy)]
struct ProbeOutcome {
    index: u8,
    surprise: Surprise,
    amount: u8,
}

enum Origin {
    Root { state: StateId, repeated: bool },
    Edge { parent: MemoNodeId, outcome: ProbeOutcome },
}

#[derive(Default)]
pub(crate) struct Memo {
    table: NodeTable,
    checklists: Checklists,
    /// By node, with its pattern.
    origins: Vec<(Origin, u32)>,
    /// By node, where its `probes` start.
    first_probes: Vec<u32>,
    probes: Vec<Probe>,
    states: IndexSet<PipelineState, FxBuildHasher>,
    patterns: Patterns,
    full: bool,
}

/// What a core has in the memo.
#[derive(Clone, Default)]
pub(crate) struct MemoCursor {
    /// That of its pipeline.
    state: StateId,
    /// The keys of the nodes that it has passes in.
    unsettled: Vec<u64>,
}

fn root_key(retired: &Retired, state: StateId, repeated: bool) -> u64 {
    let ending = u64::from(retired.count) << 2 | u64::from(retired.taken) << 1 | u64::from(repeated);
    u64::from(retired.block.id) << 32 | u64::from(state) << 10 | ending << 1
}

fn edge_key(node: MemoNodeId, ProbeOutcome { index, surprise, amount }: ProbeOutcome) -> u64 {
    u64::from(node) << 32 | u64::from(u32::from_le_bytes([1, index, surprise as u8, amount]))
}

/// Gives the pipeline known outcomes, and keeps its probes.
struct ScriptedOracle<'a> {
    outcomes: Vec<ProbeOutcome>,
    probes: &'a mut Vec<Probe>,
}

impl ScriptedOracle<'_> {
    fn amount(&self, index: u8, surprise: Surprise) -> u8 {
        let outcome = self.outcomes.iter().find(|outcome| outcome.index == index && outcome.surprise == surprise);
        outcome.map_or(0, |outcome| outcome.amount)
    }
}

impl Surprise {
    fn delay_of(probe: Probe) -> Surprise {
        if probe.kind == ProbeKind::Fetch { Surprise::FetchDelay } else { Surprise::Stall }
    }
}

impl Oracle for ScriptedOracle<'_> {
    fn variant(&mut self, index: u8, _: ProbeKind) -> Variant {
        Variant(self.amount(index, Surprise::Variant))
    }

    fn delay(&mut self, probe: Probe) -> u8 {
        self.probes.push(probe);
        self.amount(probe.index, Surprise::delay_of(probe))
    }

    fn mispredicted(&mut self, index: u8) -> bool {
        self.amount(index, Surprise::Mispredict) != 0
    }
}

impl Memo {
    pub fn state(&self, cursor: &MemoCursor) -> &PipelineState {
        &self.states[cursor.state as usize]
    }

    pub fn set_state(&mut self, cursor: &mut MemoCursor, state: PipelineState) {
        cursor.state = self.intern(state);
    }

    fn intern(&mut self, state: PipelineState) -> StateId {
        self.states.insert_full(state).0 as StateId
    }

    #[inline(always)]
    fn root(&mut self, retired: &Retired, state: StateId, repeated: bool) -> NodePlace {
        let key = root_key(retired, state, repeated);
        self.table.find(key).unwrap_or_else(|_| self.build(key, Origin::Root { state, repeated }, retired))
    }

    #[inline]
    fn follow(&mut self, from: NodePlace, outcome: ProbeOutcome, retired: &Retired) -> NodePlace {
        let parent = self.table.nodes[from].id;
        let key = edge_key(parent, outcome);
        self.table.find(key).unwrap_or_else(|_| self.build(key, Origin::Edge { parent, outcome }, retired))
    }

    #[cold]
    fn build(&mut self, key: u64, origin: Origin, retired: &Retired) -> NodePlace {
        let (mut outcomes, mut step) = (Vec::new(), &origin);
        let (entry, repeated) = loop {
            match *step {
                Origin::Root { state, repeated } => break (state, repeated),
                Origin::Edge { parent, outcome } => {
                    outcomes.push(outcome);
                    step = &self.origins[parent as usize].0;
                }
            }
        };
        let (mut state, first_probe) = (self.states[entry as usize].clone(), self.probes.len());
        let timing =
            pipeline::time(&mut state, retired, repeated, &mut ScriptedOracle { outcomes, probes: &mut self.probes });
        let node = MemoNode {
            key,
            id: self.origins.len() as MemoNodeId,
            pattern: UNANNOUNCED,
            checklist: self.checklists.intern(retired, &self.probes[first_probe..]),
            exit_state: self.intern(state),
            cycles: timing.cycles,
            passes: [0; MAX_CORES],
        };
        let interned = self.intern_pattern(PatternKey::of_pass(retired, timing.charges));
        self.origins.push((origin, interned));
        self.first_probes.push(first_probe as u32);
        self.table.insert(node)
    }

    fn intern_pattern(&mut self, key: PatternKey) -> u32 {
        self.full = self.origins.len() >= MAX_NODES
            || self.probes.len() >= MAX_PROBES
            || self.patterns.charges >= MAX_CHARGES
            || self.states.len() >= MAX_STATES;
        self.patterns.intern(key)
    }

    /// Announces a pattern that belongs to no node.
    pub fn announce(&mut self, key: PatternKey, retired: Option<&Retired>, records: &mut Vec<Record>) -> PatternId {
        let interned = self.intern_pattern(key);
        self.patterns.announce(interned, retired, records)
    }

    fn add_passes(&self, node: MemoNodeId, passes: u16, totals: &mut Totals) {
        for charge in self.patterns.charges(self.origins[node as usize].1) {
            totals.add(charge.cost, u64::from(charge.amount) * u64::from(passes));
        }
    }

    /// Adds what a core has run since it was last settled.
    pub fn add_unsettled(&self, number: usize, core: &mut CoreTiming) {
        for place in core.cursor.unsettled.iter().flat_map(|&key| self.table.find(key)) {
            self.add_passes(self.table.nodes[place].id, self.table.nodes[place].passes[number], &mut core.totals);
        }
    }

    pub fn settle(&mut self, number: usize, core: &mut CoreTiming) {
        self.add_unsettled(number, core);
        for key in core.cursor.unsettled.drain(..) {
            self.table.find(key).into_iter().for_each(|place| self.table.nodes[place].passes[number] = 0);
        }
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.full
    }

    /// Settles the cores, and forgets all but their present states.
    pub fn clear(&mut self, cores: &mut [CoreTiming]) {
        cores.iter_mut().enumerate().for_each(|(number, core)| self.settle(number, core));
        let old = std::mem::take(self);
        for CoreTiming { cursor, .. } in cores {
            self.set_state(cursor, old.state(cursor).clone());
        }
        self.patterns = old.patterns;
        self.patterns.clear();
    }
}
