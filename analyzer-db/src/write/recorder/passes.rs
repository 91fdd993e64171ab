//! Accounts for one pass, which is where the writer spends nearly all its time.

use super::{CurrentContext, Recorder};
use crate::write::calls::{Arrival, ResumePoint};
use crate::write::data::NO_OBJECT;
use crate::write::patterns::{PlacedId, PlacedPattern, Placement};
use crate::write::pending::PendingTransaction;
use crate::write::trace::TracedTransfer;
use anyhow::Result;
use pmusim_model::layout::{ChargeSum, steps};
use pmusim_model::record::{Exit, PatternId};
use pmusim_model::{Cycles, Event, VirtualAddress};

impl Recorder<'_> {
    #[inline]
    pub(super) fn pass(&mut self, pattern: PatternId, stack_pointer: u64) -> Result<()> {
        let mut id = match self.patterns.recent(self.context.placement, pattern) {
            Some(id) => id,
            None => self.place(pattern)?,
        };
        let mut rest = None;
        loop {
            let PlacedPattern { continues, instructions, .. } = *self.profile.get(id);
            if !self.pending.is_empty() {
                rest = continues.then(|| self.pending.split_off(instructions));
                self.pending.arrange(instructions.saturating_sub(1));
            }
            self.pass_in_function(id, stack_pointer)?;
            self.pending.clear();
            if !continues {
                return Ok(());
            }
            if let Some(rest) = rest.take() {
                self.pending = rest;
            }
            id += 1;
        }
    }

    fn place(&mut self, pattern: PatternId) -> Result<PlacedId> {
        if self.context.placement == Placement::UNKNOWN {
            if let Some(cycle) = self.calls.stale_since() {
                self.close_threads(|stack| stack.end_cycle <= cycle)?;
            }
            let context = &mut self.context;
            (context.thread, context.who) = (self.calls.thread(context.given), self.catalog.who_id(context.given));
            context.placement = self.patterns.placement(context.given.pid, context.who);
        }
        let CurrentContext { placement, who, .. } = self.context;
        self.patterns.find(pattern, (placement, who), &mut self.profile, &mut self.catalog)
    }

    #[inline]
    fn pass_in_function(&mut self, id: PlacedId, stack_pointer: u64) -> Result<()> {
        if self.context.function != Some(self.profile.get(id).function) {
            self.follow_calls(id, stack_pointer)?;
        }
        if !self.pending.is_empty() {
            self.count_pending(id, stack_pointer)?;
        }
        let CurrentContext { core, who, thread, node, cycle: start, .. } = self.context;
        let (placed, extras) = (self.profile.get(id), &self.pending.extras[..]);
        let stall: u64 = extras.iter().map(ChargeSum::cycles).sum();
        let cycles = placed.cycles + stall;
        let end = start + Cycles(cycles);

        if let Some(totals) = self.sampler.row(core, node, start.0, end.0) {
            self.profile.add_to(placed, totals);
            extras.iter().for_each(|extra| totals.add(extra.id, extra.amount));
            totals.add(Event::BUS_CYCLES, self.bus_clock.ticks(start, Cycles(cycles)));
        } else {
            let charges = self.profile.charges(placed, extras);
            self.sampler.add_steps(core, node, start.0, &steps(&charges, placed.instructions), self.calls.tree())?;
        }

        self.calls.stack(thread).end_pass(placed.exit, ResumePoint { pc: placed.end_pc(), stack_pointer }, cycles, end);
        if !matches!(placed.exit, Exit::FallThrough | Exit::Jump) {
            self.context.function = None;
        }
        self.instructions += u64::from(placed.instructions);
        self.context.cycle = end;
        self.profile.count(id, start, extras, stall);
        self.trace.as_mut().map_or(Ok(()), |trace| trace.pass(core, who, start.0, &self.profile, id, extras))
    }

    fn follow_calls(&mut self, id: PlacedId, stack_pointer: u64) -> Result<()> {
        let (&PlacedPattern { pc, function, starts, .. }, context) = (self.profile.get(id), &mut self.context);
        let arrival = Arrival { pc, function, starts, who: context.who, cycle: context.cycle };
        context.node = self.calls.follow(context.thread, &arrival, stack_pointer, &mut self.catalog);
        context.function = Some(function);
        self.settle_ended_calls()
    }

    /// Gives the pending charges and bus transactions to their instructions.
    fn count_pending(&mut self, id: PlacedId, stack_pointer: u64) -> Result<()> {
        let CurrentContext { core, who, cycle, .. } = self.context;
        let mut last = (None, NO_OBJECT);
        for (&extra, &address) in self.pending.extras.iter().zip(&self.pending.data) {
            if address != last.0 {
                let code = self.profile.code(id, extra.index);
                let find =
                    |VirtualAddress(address)| self.objects.object(code, who, address, stack_pointer, &self.catalog);
                last = (address, address.map_or(NO_OBJECT, find));
            }
            self.profile.count_extra(id, extra, last.1);
        }
        for &PendingTransaction { index, kind, bytes, cycles, start_cycle, address } in &self.pending.transactions {
            self.sums.add_transaction(who, kind, bytes, cycles);
            if let (Some(trace), Some(summaries)) = (&mut self.trace, &mut self.sampler.summaries) {
                let transfer = TracedTransfer { code: self.profile.code(id, index), kind, bytes, cycles, address };
                trace.transfer(core, who, cycle.0, start_cycle.0, transfer)?;
                summaries.of_all(start_cycle.0, who)?.add_transaction(kind, bytes.into(), cycles.into());
            }
        }
        Ok(())
    }
}
