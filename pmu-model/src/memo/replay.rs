//! The hot loop: prices a run from the memo.

use super::shapes::{Check, Shape};
use super::{MAX_CORES, Memo, Outcome, Place, Surprise, UNANNOUNCED};
use crate::core::Core;
use crate::ledger::Ledger;
use crate::memory::{Extent, LINE_BYTES, Memory, Private, Side};
use crate::oracle::{self, Live};
use crate::pipeline::{Oracle, ProbeKind, Variant};
use crate::predictor::Predictor;
use crate::record::Record;
use crate::run::Run;
use crate::{Records, Totals};
use std::hint::select_unpredictable;

/// What a check finds, as far as can be told without the plain model.
struct Finding {
    /// The memory system has nothing to do, and causes no delay.
    hits: bool,
    /// The instruction has its usual timing.
    is_usual: bool,
}

/// Fetches, loads and stores come in no order that the host could predict, so this has no branch on the kind.
#[inline(always)]
fn examine(check: Check, run: &Run, own: &mut Private) -> Finding {
    let (is_fetch, is_store) = (check.kind == ProbeKind::Fetch, check.kind == ProbeKind::Store);
    let seen = run.observation(check.index);
    let address = select_unpredictable(is_fetch, run.pc_at(check.index), seen.address);
    let location = select_unpredictable(is_fetch, run.location_at(check.index), seen.location);
    let side = if is_fetch { Side::Instruction } else { Side::Data };
    let extent = Extent { address, bytes: check.bytes };
    let forwarded = (check.kind == ProbeKind::LoadAfterStore) & extent.overlaps(own.last_store);
    own.last_store.address = select_unpredictable(is_store, address, own.last_store.address);
    own.last_store.bytes = select_unpredictable(is_store, check.bytes, own.last_store.bytes);
    Finding {
        hits: check.kind.may_be_filtered()
            & (address % LINE_BYTES + u64::from(check.bytes) <= LINE_BYTES)
            & own.filters[side as usize].passes(address, location, is_store),
        is_usual: (address as u8 & check.alignment == 0) & !forwarded,
    }
}

impl Memo {
    #[inline(always)]
    pub fn replay(&mut self, number: usize, core: &mut Core, memory: &mut Memory, run: &Run, records: &mut Records) {
        let repeated = run.taken && core.predictor.repeats(run.pc_at(run.last()));
        let root = self.root(run, self.current[number % MAX_CORES], repeated);
        let shape = self.shapes.all[self.table.nodes[root].shape as usize];
        let mut place = self.predict(root, shape, &mut core.predictor, run);

        let mut passed = 0;
        loop {
            // An outcome can bring a later load nearer to a store, or part the two, and so change its kind.
            let shape = self.shapes.all[self.table.nodes[place].shape as usize];
            let checks = &self.shapes.checks[shape.first_check as usize..][passed..shape.checks.into()];
            let (own, mut hits) = (&mut memory.cores[number], false);
            let surprising = checks.iter().position(|&check| {
                let finding = examine(check, run, own);
                hits = finding.hits;
                !(finding.hits & finding.is_usual)
            });
            let Some(more) = surprising else { break };
            let check = checks[more];
            if check.kind != ProbeKind::Fetch {
                place = self.vary(place, check, run, own.last_store);
            }
            if !hits && check.kind != ProbeKind::Operands {
                let port = memory.port(number, Ledger::new(&mut core.totals, records), run.walk);
                let mut live = Live { run, port, predictor: &mut core.predictor, start: core.cycle };
                place = self.probe(place, passed + more, &mut live);
                core.cycle = live.start;
            }
            passed += more + 1;
        }

        let node = &mut self.table.nodes[place];
        core.cycle += u64::from(node.cycles);
        self.current[number % MAX_CORES] = node.exit_state;
        let (runs, mut pattern) = (&mut node.runs[number % MAX_CORES], node.pattern);
        *runs = runs.wrapping_add(1);
        if *runs <= 1 {
            self.note_first_or_overflowing_run(place, number, &mut core.totals);
        }
        if records.enabled {
            if pattern == UNANNOUNCED {
                pattern = self.announce_node(place, run, records);
            }
            records.buffer.push(Record::Pass { pattern, stack_pointer: run.stack_pointer });
        }
    }

    #[inline(always)]
    fn predict(&mut self, mut place: Place, shape: Shape, predictor: &mut Predictor, run: &Run) -> Place {
        let (mut conditionals, last) = (shape.conditionals, run.last());
        let mispredict = |index| Outcome { index, surprise: Surprise::Mispredict, amount: 1 };
        while conditionals != 0 {
            let index = conditionals.trailing_zeros() as u8;
            conditionals &= conditionals - 1;
            if predictor.conditional(run.pc_at(index), run.taken & (index == last)) {
                place = self.follow(place, mispredict(index), run);
            }
        }
        if predictor.unconditional(shape.transfer, run.pc_at(last), run.next_pc) {
            place = self.follow(place, mispredict(last), run);
        }
        place
    }

    /// Follows the edge for an instruction's operands or alignment, if they are unusual.
    #[inline]
    fn vary(&mut self, place: Place, Check { kind, index, .. }: Check, run: &Run, last_store: Extent) -> Place {
        match oracle::variant(run, index, kind, last_store) {
            Variant(0) => place,
            Variant(amount) => self.follow(place, Outcome { index, surprise: Surprise::Variant, amount }, run),
        }
    }

    /// Puts a probe to the plain model, and follows the edge for its answer.
    #[inline(never)]
    fn probe(&mut self, place: Place, position: usize, live: &mut Live) -> Place {
        let probe = self.probes[self.first_probes[self.table.nodes[place].id as usize] as usize + position];
        match live.delay(probe).min(probe.horizon) {
            0 => place,
            amount => self.follow(
                place,
                Outcome { index: probe.index, surprise: Surprise::delay_of(probe), amount },
                live.run,
            ),
        }
    }

    #[cold]
    fn announce_node(&mut self, place: Place, run: &Run, records: &mut Records) -> u32 {
        let node = &mut self.table.nodes[place];
        node.pattern = self.patterns.announce(self.origins[node.id as usize].1, run.words, &mut records.buffer);
        node.pattern
    }

    #[cold]
    fn note_first_or_overflowing_run(&mut self, place: Place, core: usize, totals: &mut Totals) {
        let node = &mut self.table.nodes[place];
        if std::mem::replace(&mut node.runs[core], 1) == 0 {
            let id = node.id;
            self.add_runs(id, u16::MAX, totals);
        } else {
            self.unsettled[core].push(node.key);
        }
    }
}
