//! Remembers what the pipeline made of each run, so that a repeat costs one look-up.
//!
//! A *root* node times a run from an entry state as if every access hit and every branch were predicted. Each
//! other outcome is an *edge* to a node that times the same run with that outcome added. An outcome cannot change
//! what came before it, and all the nodes of a root probe the same instructions, so a replay that meets one
//! carries on from the same place in the new node.

mod patterns;
mod replay;
mod shapes;
mod table;

use crate::Totals;
use crate::pipeline::{self, Oracle, Probe, ProbeKind, State, Variant};
use crate::record::{Charge, Exit, PatternId, Record};
use crate::run::Run;
use indexmap::IndexSet;
use patterns::{Patterns, Sketch};
use rustc_hash::FxBuildHasher;
use shapes::Shapes;
use table::{Node, Table};

pub(crate) const MAX_CORES: usize = 4;

/// Past any of these the memo starts afresh. Together they keep it under about 100 MB.
const MAX_NODES: usize = 1 << 19;
const MAX_PROBES: usize = 1 << 21;
const MAX_CHARGES: usize = 1 << 22;
/// One run cannot add so many that they outgrow a [`StateId`].
const MAX_STATES: usize = 60_000;

const UNANNOUNCED: PatternId = PatternId::MAX;

type NodeId = u32;
/// Where a node is in the table, until the next is built.
type Place = usize;
type StateId = u16;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Surprise {
    Mispredict,
    Variant,
    FetchDelay,
    Stall,
}

#[derive(Clone, Copy)]
struct Outcome {
    index: u8,
    surprise: Surprise,
    amount: u8,
}

enum Origin {
    Root { state: StateId, repeated: bool },
    Edge { parent: NodeId, outcome: Outcome },
}

#[derive(Default)]
pub(crate) struct Memo {
    table: Table,
    shapes: Shapes,
    /// By node, with its sketch.
    origins: Vec<(Origin, u32)>,
    /// By node, where its `probes` start.
    first_probes: Vec<u32>,
    probes: Vec<Probe>,
    states: IndexSet<State, FxBuildHasher>,
    patterns: Patterns,
    /// The state that each core's pipeline is in.
    current: [StateId; MAX_CORES],
    /// For each core, the keys of the nodes that it has runs in.
    unsettled: [Vec<u64>; MAX_CORES],
    full: bool,
}

fn root_key(run: &Run, state: StateId, repeated: bool) -> u64 {
    let ending = (run.descriptors.len() as u64) << 2 | u64::from(run.taken) << 1 | u64::from(repeated);
    u64::from(run.block) << 32 | u64::from(state) << 10 | ending << 1
}

fn edge_key(node: NodeId, Outcome { index, surprise, amount }: Outcome) -> u64 {
    u64::from(node) << 32 | u64::from(u32::from_le_bytes([1, index, surprise as u8, amount]))
}

/// Gives the pipeline known outcomes, and keeps its probes.
struct Script<'a> {
    outcomes: Vec<Outcome>,
    probes: &'a mut Vec<Probe>,
}

impl Script<'_> {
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

impl Oracle for Script<'_> {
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
    pub fn state(&self, core: usize) -> &State {
        &self.states[self.current[core] as usize]
    }

    pub fn set_state(&mut self, core: usize, state: State) {
        self.current[core] = self.intern(state);
    }

    fn intern(&mut self, state: State) -> StateId {
        self.states.insert_full(state).0 as StateId
    }

    #[inline(always)]
    fn root(&mut self, run: &Run, state: StateId, repeated: bool) -> Place {
        let key = root_key(run, state, repeated);
        self.table.find(key).unwrap_or_else(|_| self.build(key, Origin::Root { state, repeated }, run))
    }

    #[inline]
    fn follow(&mut self, from: Place, outcome: Outcome, run: &Run) -> Place {
        let parent = self.table.nodes[from].id;
        let key = edge_key(parent, outcome);
        self.table.find(key).unwrap_or_else(|_| self.build(key, Origin::Edge { parent, outcome }, run))
    }

    #[cold]
    fn build(&mut self, key: u64, origin: Origin, run: &Run) -> Place {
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
        let timing = pipeline::time(&mut state, run, repeated, &mut Script { outcomes, probes: &mut self.probes });
        let node = Node {
            key,
            id: self.origins.len() as NodeId,
            pattern: UNANNOUNCED,
            shape: self.shapes.intern(run, &self.probes[first_probe..]),
            exit_state: self.intern(state),
            cycles: timing.cycles,
            runs: [0; MAX_CORES],
        };
        let sketch = self.sketch(run.block, run.pc, run.exit(), timing.charges);
        self.origins.push((origin, sketch));
        self.first_probes.push(first_probe as u32);
        self.table.insert(node)
    }

    fn sketch(&mut self, block: u32, pc: u64, exit: Exit, charges: Vec<Charge>) -> u32 {
        self.full = self.origins.len() >= MAX_NODES
            || self.probes.len() >= MAX_PROBES
            || self.patterns.charges >= MAX_CHARGES
            || self.states.len() >= MAX_STATES;
        self.patterns.intern(Sketch { block, pc, exit, charges: charges.into() })
    }

    /// Announces a pattern that belongs to no node.
    pub fn announce(
        &mut self,
        run: Option<&Run>,
        pc: u64,
        exit: Exit,
        charges: Vec<Charge>,
        records: &mut Vec<Record>,
    ) -> PatternId {
        let sketch = self.sketch(run.map_or(u32::MAX, |run| run.block), pc, exit, charges);
        self.patterns.announce(sketch, run.map_or(&[], |run| run.words), records)
    }

    fn add_runs(&self, node: NodeId, runs: u16, totals: &mut Totals) {
        for charge in self.patterns.charges(self.origins[node as usize].1) {
            totals.add(charge.cost, u64::from(charge.amount) * u64::from(runs));
        }
    }

    /// Adds what a core has run since it was last settled.
    pub fn add_unsettled(&self, core: usize, totals: &mut Totals) {
        for place in self.unsettled[core].iter().flat_map(|&key| self.table.find(key)) {
            self.add_runs(self.table.nodes[place].id, self.table.nodes[place].runs[core], totals);
        }
    }

    pub fn settle(&mut self, core: usize, totals: &mut Totals) {
        self.add_unsettled(core, totals);
        for key in self.unsettled[core].drain(..) {
            self.table.find(key).into_iter().for_each(|place| self.table.nodes[place].runs[core] = 0);
        }
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.full
    }

    /// Forgets all but the cores' present states. Every core must have been settled.
    pub fn clear(&mut self) {
        let old = std::mem::take(self);
        self.current = old.current.map(|state| self.intern(old.states[state as usize].clone()));
        self.patterns = old.patterns;
        self.patterns.clear();
    }
}
