//! The hot loop: prices a run from the memo.

use super::{MAX_CORES, Memo, NodeId, Outcome, Surprise, UNANNOUNCED};
use crate::core::Core;
use crate::ledger::Ledger;
use crate::memory::{Extent, LINE_BYTES, Memory, Private, Side};
use crate::oracle::Live;
use crate::pipeline::{Oracle, Probe, ProbeKind, Variant};
use crate::predictor::Predictor;
use crate::record::Record;
use crate::run::Run;
use crate::{Records, Totals};

/// Whether a probe meets no surprise and leaves the memory system as it was.
#[inline(always)]
fn passes(probe: Probe, run: &Run, own: &mut Private) -> bool {
    if probe.kind == ProbeKind::Fetch {
        return own.filters[Side::Instruction as usize].passes(
            run.pc_at(probe.index),
            run.location_at(probe.index),
            false,
        );
    }
    let seen = run.observation(probe.index);
    let extent = Extent { address: seen.address, bytes: probe.bytes };
    match probe.kind {
        ProbeKind::Load | ProbeKind::Store => {}
        ProbeKind::LoadAfterStore if !extent.overlaps(own.last_store) => {}
        _ => return false,
    }
    let is_store = probe.kind == ProbeKind::Store;
    if is_store {
        own.last_store = extent;
    }
    (seen.address as u8 & probe.alignment == 0)
        & (seen.address % LINE_BYTES + u64::from(probe.bytes) <= LINE_BYTES)
        & own.filters[Side::Data as usize].passes(seen.address, seen.location, is_store)
}

impl Memo {
    #[inline(always)]
    pub fn replay(&mut self, number: usize, core: &mut Core, memory: &mut Memory, run: &Run, records: &mut Records) {
        let repeated = run.taken && core.predictor.repeats(run.pc_at(run.last()));
        let root = self.root(run, self.current[number % MAX_CORES], repeated);
        let mut id = self.predict(root, &mut core.predictor, run);

        let mut passed = 0;
        loop {
            let (node, own) = (&self.nodes[id as usize], &mut memory.cores[number]);
            let probes = &self.probes[node.first_probe as usize..][passed..node.probes.into()];
            let Some(more) = probes.iter().position(|&probe| !passes(probe, run, own)) else { break };
            let port = memory.port(number, Ledger::new(&mut core.totals, records), run.walk);
            let mut live = Live { run, port, predictor: &mut core.predictor, start: core.cycle };
            id = self.probe(id, passed + more, &mut live);
            core.cycle = live.start;
            passed += more + 1;
        }

        let node = &mut self.nodes[id as usize];
        core.cycle += u64::from(node.cycles);
        self.current[number % MAX_CORES] = node.exit_state;
        let (runs, mut pattern) = (&mut node.runs[number % MAX_CORES], node.pattern);
        *runs = runs.wrapping_add(1);
        if *runs <= 1 {
            self.note_first_or_overflowing_run(id, number, &mut core.totals);
        }
        if records.enabled {
            if pattern == UNANNOUNCED {
                pattern = self.patterns.announce(self.origins[id as usize].1, run.words, &mut records.buffer);
                self.nodes[id as usize].pattern = pattern;
            }
            records.buffer.push(Record::Run { pattern, stack_pointer: run.stack_pointer });
        }
    }

    #[inline(always)]
    fn predict(&mut self, mut id: NodeId, predictor: &mut Predictor, run: &Run) -> NodeId {
        let node = &self.nodes[id as usize];
        let (mut conditionals, transfer, last) = (node.conditionals, node.transfer, run.last());
        let mispredict = |index| Outcome { index, surprise: Surprise::Mispredict, amount: 1 };
        while conditionals != 0 {
            let index = conditionals.trailing_zeros() as u8;
            conditionals &= conditionals - 1;
            if predictor.conditional(run.pc_at(index), run.taken & (index == last)) {
                id = self.follow(id, mispredict(index), run);
            }
        }
        if predictor.unconditional(transfer, run.pc_at(last), run.next_pc) {
            id = self.follow(id, mispredict(last), run);
        }
        id
    }

    fn probe_of(&self, id: NodeId, place: usize) -> Probe {
        self.probes[self.nodes[id as usize].first_probe as usize + place]
    }

    /// Puts a probe to the plain model, and follows the edges for its answers.
    #[inline(never)]
    fn probe(&mut self, mut id: NodeId, place: usize, live: &mut Live) -> NodeId {
        let mut probe = self.probe_of(id, place);
        let index = probe.index;
        if probe.kind != ProbeKind::Fetch {
            let Variant(amount) = live.variant(index, probe.kind);
            if amount != 0 {
                id = self.follow(id, Outcome { index, surprise: Surprise::Variant, amount }, live.run);
                probe = self.probe_of(id, place);
            }
        }
        match live.delay(probe).min(probe.horizon) {
            0 => id,
            amount => self.follow(id, Outcome { index, surprise: Surprise::delay_of(probe), amount }, live.run),
        }
    }

    #[cold]
    fn note_first_or_overflowing_run(&mut self, id: NodeId, core: usize, totals: &mut Totals) {
        if std::mem::replace(&mut self.nodes[id as usize].runs[core], 1) == 0 {
            self.add_runs(id, u16::MAX, totals);
        } else {
            self.unsettled[core].push(id);
        }
    }
}
