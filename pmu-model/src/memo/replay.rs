//! The hot loop: prices a pass from the memo.

use super::checklists::{Check, Checklist};
use super::{MAX_CORES, Memo, NodePlace, ProbeOutcome, Surprise, UNANNOUNCED};
use crate::core::CoreTiming;
use crate::ledger::Ledger;
use crate::memory::{AccessExtent, CoreMemory, LINE_BYTES, MemorySystem, Side};
use crate::oracle::{self, LiveOracle};
use crate::pipeline::{Oracle, ProbeKind, Variant};
use crate::predictor::Predictor;
use crate::record::Record;
use crate::{Cycles, Records, Totals};
use pmusim_isa::{Location, Retired, VirtualAddress};
use std::hint::select_unpredictable;

/// What a check finds, as far as can be told without the plain model.
struct CheckResult {
    /// The memory system has nothing to do, and causes no delay.
    hits: bool,
    /// The instruction has its usual timing.
    is_usual: bool,
}

/// Fetches, loads and stores come in no order that the host could predict, so this has no branch on the kind.
/// `code` is where the block starts.
#[inline(always)]
fn examine(check: Check, retired: &Retired, code: (VirtualAddress, Location), own: &mut CoreMemory) -> CheckResult {
    let (is_fetch, is_store) = (check.kind == ProbeKind::Fetch, check.kind == ProbeKind::Store);
    let (address, location) = retired.start_of_access(check.place);
    let address = select_unpredictable(is_fetch, code.0.offset(check.place.into()), address);
    let location = select_unpredictable(is_fetch, code.1.offset(check.place.into()), location);
    let side = if is_fetch { Side::Instruction } else { Side::Data };
    let extent = AccessExtent { address, bytes: check.bytes };
    let forwarded = (check.kind == ProbeKind::LoadAfterStore) & extent.overlaps(own.last_store);
    own.last_store.address = select_unpredictable(is_store, address, own.last_store.address);
    own.last_store.bytes = select_unpredictable(is_store, check.bytes, own.last_store.bytes);
    CheckResult {
        hits: check.kind.may_be_filtered()
            & (address.0 % LINE_BYTES + u64::from(check.bytes) <= LINE_BYTES)
            & own.filters[side].passes(address, location, is_store),
        is_usual: (address.0 as u8 & check.alignment == 0) & !forwarded,
    }
}

/// The position of the first check that finds something, and whether that [hits](CheckResult::hits) all the same.
#[inline(always)]
fn first_surprise(checks: &[Check], retired: &Retired, own: &mut CoreMemory) -> Option<(usize, bool)> {
    let code = (retired.block.pc, retired.block.location);
    for (position, &check) in checks.iter().enumerate() {
        let CheckResult { hits, is_usual } = examine(check, retired, code, own);
        if !(hits & is_usual) {
            return Some((position, hits));
        }
    }
    None
}

impl Memo {
    #[inline(always)]
    pub fn replay(
        &mut self,
        number: usize,
        core: &mut CoreTiming,
        memory: &mut MemorySystem,
        retired: &Retired,
        records: &mut Records,
    ) {
        let place = self.go_through(number, core, memory, retired, None, records);
        let node = &mut self.table.nodes[place];
        let (passes, mut pattern) = (&mut node.passes[number % MAX_CORES], node.pattern);
        *passes = passes.wrapping_add(1);
        if *passes <= 1 {
            self.note_first_or_overflowing_pass(place, number, core);
        }
        if records.enabled {
            if pattern == UNANNOUNCED {
                pattern = self.announce_node(place, retired, records);
            }
            records.buffer.push(Record::Pass { pattern, stack_pointer: retired.stack_pointer });
        }
    }

    /// Moves a core's clock on through a pass, and charges it nothing.
    pub fn rehearse(
        &mut self,
        number: usize,
        core: &mut CoreTiming,
        memory: &mut MemorySystem,
        retired: &Retired,
        discarded: &mut Totals,
    ) {
        self.go_through(number, core, memory, retired, Some(discarded), &mut Records::default());
    }

    /// Moves a core on to the end of a pass, and returns the node that has timed it. Only the extras are charged.
    #[inline(always)]
    fn go_through(
        &mut self,
        number: usize,
        CoreTiming { cycle, totals, predictor, cursor, .. }: &mut CoreTiming,
        memory: &mut MemorySystem,
        retired: &Retired,
        other_totals: Option<&mut Totals>,
        records: &mut Records,
    ) -> NodePlace {
        let totals = other_totals.unwrap_or(totals);
        let repeated = predictor.repeats(retired);
        let root = self.root(retired, cursor.state, repeated);
        let checklist = self.checklists.all[self.table.nodes[root].checklist as usize];
        let mut place = self.predict(root, checklist, predictor, retired);

        let mut passed = 0;
        loop {
            // An outcome can bring a later load nearer to a store, or part the two, and so change its kind.
            let checklist = self.checklists.all[self.table.nodes[place].checklist as usize];
            let checks = &self.checklists.checks[checklist.first_check as usize..][passed..checklist.checks.into()];
            let own = &mut memory.cores[number];
            let Some((more, hits)) = first_surprise(checks, retired, own) else { break };
            let check = checks[more];
            if check.kind != ProbeKind::Fetch {
                place = self.vary(place, check, retired, own.last_store);
            }
            if !hits && check.kind != ProbeKind::Operands {
                let port = memory.port(number, Ledger::new(totals, records), retired);
                let mut live = LiveOracle { retired, port, predictor, start: *cycle };
                place = self.probe(place, passed + more, &mut live);
                *cycle = live.start;
            }
            passed += more + 1;
        }

        let node = &self.table.nodes[place];
        *cycle += Cycles(node.cycles.into());
        cursor.state = node.exit_state;
        place
    }

    #[inline(always)]
    fn predict(
        &mut self,
        mut place: NodePlace,
        checklist: Checklist,
        predictor: &mut Predictor,
        retired: &Retired,
    ) -> NodePlace {
        let (mut conditionals, last) = (checklist.conditionals, retired.last());
        let mispredict = |index| ProbeOutcome { index, surprise: Surprise::Mispredict, amount: 1 };
        while conditionals != 0 {
            let index = conditionals.trailing_zeros() as u8;
            conditionals &= conditionals - 1;
            if predictor.conditional(retired.pc_at(index), retired.taken & (index == last)) {
                place = self.follow(place, mispredict(index), retired);
            }
        }
        if predictor.unconditional(checklist.target_source, retired) {
            place = self.follow(place, mispredict(last), retired);
        }
        place
    }

    /// Follows the edge for an instruction's operands or alignment, if they are unusual.
    #[inline]
    fn vary(
        &mut self,
        place: NodePlace,
        Check { kind, place: index, .. }: Check,
        retired: &Retired,
        last_store: AccessExtent,
    ) -> NodePlace {
        match oracle::variant(retired, index, kind, last_store) {
            Variant(0) => place,
            Variant(amount) => self.follow(place, ProbeOutcome { index, surprise: Surprise::Variant, amount }, retired),
        }
    }

    /// Puts a probe to the plain model, and follows the edge for its answer.
    #[inline(never)]
    fn probe(&mut self, place: NodePlace, position: usize, live: &mut LiveOracle) -> NodePlace {
        let probe = self.probes[self.first_probes[self.table.nodes[place].id as usize] as usize + position];
        match live.delay(probe).min(probe.horizon) {
            0 => place,
            amount => self.follow(
                place,
                ProbeOutcome { index: probe.index, surprise: Surprise::delay_of(probe), amount },
                live.retired,
            ),
        }
    }

    #[cold]
    fn announce_node(&mut self, place: NodePlace, retired: &Retired, records: &mut Records) -> u32 {
        let node = &mut self.table.nodes[place];
        node.pattern = self.patterns.announce(self.origins[node.id as usize].1, Some(retired), &mut records.buffer);
        node.pattern
    }

    #[cold]
    fn note_first_or_overflowing_pass(&mut self, place: NodePlace, number: usize, core: &mut CoreTiming) {
        let node = &mut self.table.nodes[place];
        if std::mem::replace(&mut node.passes[number], 1) == 0 {
            let id = node.id;
            self.add_passes(id, u16::MAX, &mut core.totals);
        } else {
            core.cursor.unsettled.push(node.key);
        }
    }
}
