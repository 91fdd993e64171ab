//! Accounts for the legs that it is shown: those that change function, that have extras, or that reach a window's end.
//! The others stay in one function and one window, so the running counts tell all that the samples need of them.

use super::{CurrentContext, Recorder};
use crate::write::calls::{Arrival, ResumePoint};
use pmusim_model::layout::{ChargeSum, normalise, steps};
use pmusim_model::record::{Exit, Extras, Leg, Progress, Who};
use pmusim_model::{Cycle, Cycles, Event, Pattern, PipelineCounts, VirtualAddress};
use std::ops::Range;

impl Recorder {
    #[inline]
    pub fn resume(&mut self, who: Who, cycle: Cycle, counts: &PipelineCounts) {
        self.switch(who, cycle);
        let context = &mut self.context;
        (context.instructions, context.flushed, context.flushed_cycle) = (counts.instructions(), *counts, cycle);
        (context.arrives_at, context.has_fallen_through) = (Some(VirtualAddress::default()), false);
    }

    /// Returns whether it lay in one function, and has led to the same.
    #[inline]
    pub fn leg(&mut self, leg: &Leg) -> bool {
        let Progress { cycle: end, counts, stack_pointer } = leg.end;
        self.begin_leg(leg, counts.instructions());
        let is_in_one_function = self.context.place.holds(leg.last_pc);
        if is_in_one_function & self.sampler.holds(self.context.core, leg.start, end) {
            self.add_whole(leg);
        } else {
            self.add_in_parts(leg);
        }
        self.end_leg(leg.exit, ResumePoint { pc: leg.end_pc, stack_pointer }, end);
        let context = &mut self.context;
        context.is_followed &= matches!(leg.exit, Exit::FallThrough | Exit::Jump);
        let stays = context.is_followed & context.place.holds(leg.next_pc);
        context.arrives_at = (!stays).then_some(leg.next_pc);
        if !stays | (end >= context.flushed_cycle + PipelineCounts::REACH) {
            self.flush(counts, end);
        }
        stays & is_in_one_function
    }

    /// The same for one that is known to do so, and to lie in the window. Of the running counts it needs only the
    /// instructions that have been `counted`.
    #[inline]
    pub fn staying_leg(&mut self, leg: &Leg, counted: u16) {
        self.begin_leg(leg, counted);
        self.add_whole(leg);
        self.end_leg(leg.exit, ResumePoint { pc: leg.end_pc, stack_pointer: leg.end.stack_pointer }, leg.end.cycle);
    }

    #[inline(always)]
    fn begin_leg(&mut self, leg: &Leg, counted: u16) {
        let since_shown = counted.wrapping_sub(std::mem::replace(&mut self.context.instructions, counted));
        self.context.has_fallen_through = leg.exit == Exit::FallThrough;
        if let Some(expected) = self.context.arrives_at.take() {
            self.arrive(if since_shown > leg.instructions.into() { expected } else { leg.pc });
        }
    }

    #[inline]
    pub fn rest(&mut self, Progress { cycle, counts, stack_pointer }: Progress) {
        if counts.instructions() != self.context.instructions {
            self.context.arrives_at.take().into_iter().for_each(|pc| self.arrive(pc));
            self.end_leg(Exit::Jump, ResumePoint { stack_pointer, ..ResumePoint::UNKNOWN }, cycle);
        } else if self.context.has_fallen_through {
            // A leg that a surprise has ended may not have known it.
            self.calls.stack(self.context.thread).after.stack_pointer = stack_pointer;
        }
        self.flush(counts, cycle);
    }

    pub fn census(&mut self, who: Who, pattern: Pattern, phase: u64, legs: u64, rank: u64) {
        let who = self.catalog.who_id(who);
        self.instructions += legs * pattern.words.len() as u64;
        self.profile.add_census(who, pattern, phase, legs, rank, &mut self.catalog);
    }

    pub fn forget_patterns(&mut self) {
        self.sampler.trace.iter_mut().for_each(|trace| trace.forget_patterns());
    }

    /// The core has gone on at `pc`, after the last leg that was shown. All before that has been flushed.
    #[inline]
    fn arrive(&mut self, pc: VirtualAddress) {
        if !self.context.is_known | self.calls.is_due_to_hand_over() {
            self.prepare();
        }
        let context = &mut self.context;
        let place = self.catalog.place(context.given.pid, pc);
        if std::mem::replace(&mut context.place, place).function != place.function || !context.is_followed {
            let arrival =
                Arrival { pc, function: place.function, starts: place.starts, who: context.who, cycle: context.cycle };
            context.node = self.calls.follow(context.thread, &arrival, &mut self.catalog);
            context.is_followed = true;
            self.settle_ended_calls();
        }
    }

    #[inline(never)]
    fn prepare(&mut self) {
        if self.calls.is_due_to_hand_over() {
            self.hand_over_calls();
        }
        if !self.context.is_known {
            if let Some(cycle) = self.calls.stale_since() {
                self.close_threads(|stack| stack.end_cycle <= cycle);
            }
            let context = &mut self.context;
            (context.thread, context.who) = (self.calls.thread(context.given), self.catalog.who_id(context.given));
            context.is_known = true;
            self.sampler
                .trace
                .iter_mut()
                .for_each(|trace| trace.resume(context.given.core, context.who, context.cycle));
        }
    }

    /// Moves the thread on to the `end` of a leg, over any that went unseen before it.
    #[inline(always)]
    fn end_leg(&mut self, exit: Exit, after: ResumePoint, end: Cycle) {
        let Cycles(cycles) = end - std::mem::replace(&mut self.context.cycle, end);
        self.calls.stack(self.context.thread).end_leg(exit, after, cycles, end);
    }

    /// Gives the current node what the pipeline has counted up to `cycle`.
    #[inline(always)]
    fn flush(&mut self, counts: &PipelineCounts, cycle: Cycle) {
        let CurrentContext { core, node, flushed, flushed_cycle, .. } = &mut self.context;
        if (cycle > *flushed_cycle) | (counts.instructions() != flushed.instructions()) {
            let row = self.sampler.row(*core, *node, self.calls.tree());
            row.pipeline.add(&counts.since(flushed));
            row.bus_cycles += self.bus_clock.ticks(*flushed_cycle, cycle - *flushed_cycle);
        }
        (*flushed, *flushed_cycle) = (*counts, cycle);
    }

    /// Of a leg in one function and one window.
    #[inline(always)]
    fn add_whole(&mut self, leg: &Leg) {
        if !leg.before.is_empty() {
            self.add_extras(leg.pc, leg.before, leg.start, 0, true);
        }
        if !leg.after.is_empty() {
            self.add_extras(
                leg.last_pc,
                leg.after,
                leg.end.cycle - leg.after.cycles,
                leg.instructions.saturating_sub(1),
                true,
            );
        }
        if let Some(trace) = &mut self.sampler.trace {
            trace.whole_leg(leg, &self.context.place);
        }
    }

    /// Gives those of the instruction at `pc`, whose cycles begin at `start`, to all that wants them, and if `sampled`, to
    /// the current row. `index` counts from the start of the leg's part.
    #[inline(never)]
    fn add_extras(&mut self, pc: VirtualAddress, extras: &Extras, start: Cycle, index: u8, sampled: bool) {
        let CurrentContext { core, who, node, .. } = self.context;
        let code = self.profile.add_extras(who, pc, extras, start, &mut self.catalog);
        if sampled {
            let row = self.sampler.row(core, node, self.calls.tree());
            row.extras.add(&extras.common);
            extras.rare.iter().for_each(|&(id, amount)| row.totals.add(id, amount));
        }
        extras.transactions.iter().for_each(|transaction| self.sums.add_transaction(who, transaction));
        self.sampler.trace.iter_mut().for_each(|trace| trace.extras(code, index, extras));
    }

    /// Cuts a leg where it passes from one function into another, and from one window into the next.
    #[inline(never)]
    fn add_in_parts(&mut self, leg: &Leg) {
        let (pattern, length) = (leg.pattern(), leg.instructions.max(1));
        self.flush(&leg.end.counts.since(&PipelineCounts::of(pattern.charges)), leg.start);
        let (mut first, mut now) = (0, leg.start);
        loop {
            let end =
                (first + 1..length).find(|&index| !self.context.place.holds(pattern.pc_at(index))).unwrap_or(length);
            now = self.add_part(leg, pattern, first..end, now);
            if end == length {
                break;
            }
            self.end_leg(
                Exit::FallThrough,
                ResumePoint { pc: pattern.pc_at(end), stack_pointer: leg.end.stack_pointer },
                now,
            );
            self.arrive(pattern.pc_at(end));
            first = end;
        }
        (self.context.flushed, self.context.flushed_cycle) = (*leg.end.counts, leg.end.cycle);
    }

    /// Returns the cycle after it.
    fn add_part(&mut self, leg: &Leg, pattern: Pattern, indices: Range<u8>, start: Cycle) -> Cycle {
        let mut charges = std::mem::take(&mut self.charges);
        let own = pattern.charges.iter().filter(|charge| indices.contains(&charge.index));
        charges.extend(own.map(|&charge| ChargeSum { index: charge.index - indices.start, ..charge.into() }));
        for ((index, extras), began) in leg.extras().into_iter().zip([leg.start, leg.end.cycle - leg.after.cycles]) {
            if indices.contains(&index) && !extras.is_empty() {
                let (pc, index) = (pattern.pc_at(index), index - indices.start);
                self.add_extras(pc, extras, began, index, false);
                charges.extend(extras.charges().map(|(id, amount)| ChargeSum { index, id, amount }));
            }
        }
        let CurrentContext { core, node, .. } = self.context;
        let cycles = Cycles(charges.iter().map(ChargeSum::cycles).sum());
        if self.sampler.holds(core, start, start + cycles) {
            let totals = &mut self.sampler.row(core, node, self.calls.tree()).totals;
            charges.iter().for_each(|charge| totals.add(charge.id, charge.amount));
            totals.add(Event::BUS_CYCLES, self.bus_clock.ticks(start, cycles));
        } else {
            normalise(&mut charges);
            let instructions = leg.instructions.min(indices.len() as u8);
            self.sampler.add_steps(core, node, start, &steps(&charges, instructions), self.calls.tree());
        }
        self.sampler.trace.iter_mut().for_each(|trace| trace.part_of_leg(leg, indices.clone(), &self.context.place));
        charges.clear();
        self.charges = charges;
        start + cycles
    }
}
