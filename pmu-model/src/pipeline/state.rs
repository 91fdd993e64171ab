//! Everything that the pipeline remembers. Time 0 is the last cycle that has been charged, so the next
//! instruction issues at 0 if it pairs, and otherwise at 1 or later.

use super::access::{FORWARDING_DELAY, base_ready};
use super::integer::{ALU, SHIFTER, WRITE_BACK};
use super::rule::{Adder, Path, Rule, SlowUnit, Traits, traits};
use super::vector::MULTIPLY_STAGES;
use super::{FetchQueue, Variant};
use crate::Cause;
use crate::control::Control;
use arrayvec::ArrayVec;
use enum_map::EnumMap;
use pmusim_isa::{AccessKind, Class, Descriptor, Reg, Role, SourceRegister};
use serde::{Deserialize, Serialize};

/// A result on its way to a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct PendingResult {
    reg: u8,
    ready: u8,
    path: Path,
}

/// What is left of the last cycle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct SecondSlot {
    excludes: Traits,
    /// The vector registers written from the first slot, which the second may not name.
    vectors: u32,
}

impl SecondSlot {
    const TAKEN: SecondSlot = SecondSlot { excludes: Traits::MAX, vectors: 0 };

    fn holds(self, reg: Reg) -> bool {
        self.vectors & vector_bit(reg) != 0
    }
}

fn vector_bit(reg: Reg) -> u32 {
    u32::from(reg.is_vector()) << (reg.index() % 32)
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct PipelineState {
    pub(super) queue: FetchQueue,
    /// In order of register.
    pending: ArrayVec<PendingResult, { Reg::COUNT }>,
    slot: SecondSlot,
    /// When each [`SlowUnit`] is free.
    units: EnumMap<SlowUnit, u8>,
    /// For each half of the floating-point adder, a bit for each time at which a multiply-add will take it.
    adder: [u8; 2],
    /// When the bytes of the latest store can be loaded.
    forwarding: u8,
    /// Instructions with any of these traits never pair.
    issue_alone: Traits,
}

/// When an instruction issued, and what it waited for.
pub(super) struct Issue {
    pub paired: bool,
    pub fetch_wait: u8,
    pub interlock: (Cause, u8),
}

impl PipelineState {
    /// An empty pipeline, about to fetch.
    pub fn new(control: Control) -> PipelineState {
        let mut state = PipelineState {
            queue: FetchQueue::EMPTY,
            pending: ArrayVec::new(),
            slot: SecondSlot::TAKEN,
            units: EnumMap::default(),
            adder: [0; 2],
            forwarding: 0,
            issue_alone: 0,
        };
        state.set_control(control);
        state
    }

    pub fn set_control(&mut self, control: Control) {
        self.queue.throttles = control.throttles_fetch();
        self.issue_alone = match () {
            () if control.all_issue_alone() => traits::ANY,
            () if control.vectors_issue_alone() => traits::VECTOR,
            () => 0,
        };
    }

    fn pending(&self, reg: Reg) -> Option<&PendingResult> {
        self.pending.iter().find(|pending| usize::from(pending.reg) == reg.index())
    }

    fn produce(&mut self, reg: Reg, ready: u8, path: Path) {
        let pending = PendingResult { reg: reg.index() as u8, ready, path };
        match self.pending.binary_search_by_key(&pending.reg, |other| other.reg) {
            Ok(place) => self.pending[place] = pending,
            Err(place) => self.pending.insert(place, pending),
        }
    }

    /// Moves time 0 on, leaving the front end to the caller.
    pub(super) fn drain(&mut self, cycles: u8) {
        if cycles == 0 {
            return;
        }
        self.pending.retain(|pending| {
            pending.ready = pending.ready.saturating_sub(cycles);
            pending.ready > 0
        });
        self.slot = SecondSlot::TAKEN;
        self.units = self.units.map(|_, free| free.saturating_sub(cycles));
        self.adder = self.adder.map(|times| times.checked_shr(cycles.into()).unwrap_or(0));
        self.forwarding = self.forwarding.saturating_sub(cycles);
    }

    /// Draining for longer than this changes nothing more.
    pub(super) fn drain_horizon(&self) -> u8 {
        let results = self.pending.iter().map(|pending| pending.ready);
        let adder = (u8::BITS - self.adder[0].leading_zeros()) as u8;
        results.chain(self.units.into_values()).chain([adder, self.forwarding]).fold(1, u8::max)
    }

    /// A miss in Wr freezes every stage. Only fetch and the divider carry on.
    pub(super) fn stall(&mut self, cycles: u8) {
        self.queue.fill(cycles);
        let divider = &mut self.units[SlowUnit::FloatDivider];
        *divider = divider.saturating_sub(cycles);
        self.pending.retain(|pending| {
            if pending.path == Path::Quotient {
                pending.ready = pending.ready.saturating_sub(cycles);
            }
            pending.ready > 0
        });
    }

    /// A longer stall than this changes nothing more.
    pub(super) fn stall_horizon(&self) -> u8 {
        let quotients = self.pending.iter().filter(|pending| pending.path == Path::Quotient);
        let divider = self.units[SlowUnit::FloatDivider];
        quotients.map(|pending| pending.ready).fold(self.queue.room().max(divider), u8::max)
    }

    /// Whether a load could come too soon for the latest store's bytes. At most one instruction lies between such a pair.
    pub fn follows_store(&self) -> bool {
        self.forwarding > 1
    }

    /// Forgets what no later instruction can notice, so that more states are equal.
    pub fn normalise(&mut self) {
        let soonest = u8::from(self.slot == SecondSlot::TAKEN);
        let flags = Reg::FLAGS.index() as u8;
        self.pending.retain(|pending| pending.ready > soonest + if pending.reg == flags { ALU } else { 0 });
        self.units = self.units.map(|_, free| if free > soonest { free } else { 0 });
        self.adder = self.adder.map(|times| times & !soonest);
        if !self.follows_store() {
            self.forwarding = 0;
        }
    }

    /// Issues an instruction as soon as it can, and moves time 0 to its last cycle.
    pub(super) fn issue(&mut self, descriptor: &Descriptor, rule: &Rule, variant: Variant) -> Issue {
        let fetched = self.queue.arrival();
        if fetched == 0 && self.fuses(descriptor) {
            self.produce(descriptor.writes[0], rule.ready, rule.path);
            self.slot = SecondSlot::TAKEN;
            return Issue { paired: true, fetch_wait: 0, interlock: (Cause::Dependency, 0) };
        }
        let unhindered = fetched.max(u8::from(!self.may_pair(descriptor, rule)));
        let (time, cause) = self.interlock(descriptor, rule, variant, unhindered);
        self.occupy(descriptor, rule, time);

        let advance = time + rule.cycles - 1;
        self.drain(advance);
        self.queue.fill(advance);
        let leaves_slot = advance > 0 && rule.excludes & traits::ANY == 0 && rule.is & self.issue_alone == 0;
        let vectors = descriptor.writes.iter().fold(0, |bits, &reg| bits | vector_bit(reg));
        self.slot = if leaves_slot {
            SecondSlot { excludes: rule.excludes | self.issue_alone, vectors }
        } else {
            SecondSlot::TAKEN
        };
        Issue {
            paired: time == 0,
            fetch_wait: fetched.saturating_sub(1),
            interlock: (cause, time.saturating_sub(fetched.max(1))),
        }
    }

    /// An AES round and the mix of its result, in place, act as one instruction.
    fn fuses(&self, descriptor: &Descriptor) -> bool {
        let (&[source], &[result]) = (&descriptor.reads[..], &descriptor.writes[..]) else { return false };
        matches!(descriptor.class, Class::AesMix | Class::AesInverseMix)
            && source.reg == result
            && self.slot.holds(result)
            && self.pending(result).is_some_and(|pending| pending.path == Path::AesRound)
    }

    fn may_pair(&self, descriptor: &Descriptor, rule: &Rule) -> bool {
        let mut named = descriptor.reads.iter().map(|source| &source.reg).chain(&descriptor.writes);
        self.slot.excludes & rule.is == 0 && !named.any(|&reg| self.slot.holds(reg))
    }

    /// The first time from `unhindered` on at which its operands and units allow it to issue, and the last to do so.
    fn interlock(&self, descriptor: &Descriptor, rule: &Rule, variant: Variant, unhindered: u8) -> (u8, Cause) {
        let mut latest = (unhindered, Cause::Dependency);
        let mut wait = |time: u8, cause: Cause| {
            if time > latest.0 {
                latest = (time, cause);
            }
        };
        let mut beat = 0;
        for source in &descriptor.reads {
            if let Some(&PendingResult { ready, path, .. }) = self.pending(source.reg) {
                let later = if source.role == Role::StoreData { beat } else { 0 };
                wait(ready.saturating_sub(rule.need(source.reg, source.role, path) + later), blame(source.role, path));
            }
            beat += if source.role == Role::StoreData { rule.step } else { 0 };
        }
        for overwritten in descriptor.writes.iter().filter_map(|&reg| self.pending(reg)) {
            if overwritten.path == Path::Quotient {
                wait(overwritten.ready.saturating_sub(rule.ready), Cause::SimdDependency);
            }
        }
        if let Some((unit, _)) = rule.unit {
            wait(self.units[unit], blame(Role::Plain, rule.path));
        }
        if variant.has(Variant::FORWARDED) {
            wait(self.forwarding, Cause::LoadUse);
        }
        let adder_taken = match rule.adder {
            Adder::AtIssue(2) => self.adder[0],
            Adder::AtIssue(_) | Adder::Avoids => self.adder[1],
            Adder::Unused | Adder::AfterMultiply(_) => 0,
        };
        match adder_taken.checked_shr(latest.0.into()).unwrap_or(0).trailing_ones() as u8 {
            0 => latest,
            cycles => (latest.0 + cycles, Cause::SimdDependency),
        }
    }

    /// Books the results and units of an instruction that issues at `time`.
    fn occupy(&mut self, descriptor: &Descriptor, rule: &Rule, time: u8) {
        let early = rule.may_run_early
            && descriptor.reads.iter().all(|source| {
                let in_time = self.pending(source.reg).is_none_or(|pending| pending.ready <= time + SHIFTER);
                in_time && !matches!(source.role, Role::Shifted | Role::Extended)
            });
        for (later_results, &reg) in (0..).zip(descriptor.writes.iter().rev()) {
            let ready = match () {
                () if reg == Reg::FLAGS => rule.ready.max(WRITE_BACK),
                () => rule.ready - u8::from(early) - later_results * rule.step,
            };
            let merges = descriptor.reads.contains(&SourceRegister { reg, role: Role::Merged });
            let rest_ready = self.pending(reg).filter(|_| merges).map_or(0, |pending| pending.ready);
            self.produce(reg, rest_ready.max(time + ready), rule.path);
        }
        if let Some(base) = descriptor.writeback {
            self.produce(base, time + rule.cycles - 1 + base_ready(descriptor), Path::Integer);
        }
        if let Some((unit, cycles)) = rule.unit {
            self.units[unit] = time + cycles;
        }
        if descriptor.access.is_some_and(|access| access.kind == AccessKind::Store) {
            self.forwarding = time + rule.cycles - 1 + FORWARDING_DELAY;
        }
    }

    /// Books the adder for a multiply-add that has just issued.
    pub(super) fn book_adder(&mut self, halves: u8) {
        let turn = 1 << MULTIPLY_STAGES;
        if halves == 2 || self.adder[0] & turn != 0 {
            self.adder[1] |= turn;
        }
        self.adder[0] |= turn;
    }
}

fn blame(role: Role, path: Path) -> Cause {
    match (role, path) {
        (Role::Base | Role::Index | Role::Increment, _) => Cause::AddressDependency,
        (_, Path::Integer) => Cause::Dependency,
        (_, Path::Load | Path::Pointer) => Cause::LoadUse,
        _ => Cause::SimdDependency,
    }
}
