//! RAM that nothing has written. Sound code reads such RAM too, when it copies a structure or sets a bit field.

use super::stamp::{Stamp, WordState, Writer};
use super::{CheckedAccess, Checker, HazardKind, around, restamp, stamp_of};
use crate::inspect::jump_target;
use crate::{A64_BYTES, Branch, Class, Cpu, Descriptor, PAGE_BYTES, Reg, Role, VirtualAddress, describe};
use std::cell::Cell;

const FRAME_POINTER: Reg = Reg::general(29);
/// How many instructions after a load are looked at.
const REACH: usize = 24;

impl Checker<'_> {
    #[inline(always)]
    pub(super) fn may_be_unwritten(self, access: CheckedAccess, words: &[Cell<u32>]) -> bool {
        !access.write
            && words.iter().all(|word| stamp_of(word).state() == WordState::Unwritten)
            && !self.has_a_value(access.location.address())
            && !self.shadow.excused.borrow().contains(&access.stamp.writer())
    }

    /// Flash, which takes no stores, holds what it held before.
    fn has_a_value(self, address: u64) -> bool {
        self.shadow.zero_filled.borrow().iter().any(|range| range.contains(&address)) || !self.ram.serves(address, true)
    }

    /// Each load is judged once.
    pub(super) fn judge_unwritten(self, access: CheckedAccess, is_used: impl FnOnce() -> bool) {
        self.shadow.excused.borrow_mut().insert(access.stamp.writer());
        if is_used() {
            self.report(HazardKind::Unwritten, access.location.address(), Writer::default());
        }
    }

    /// What a load has read counts as written from now on, and so does all of its page that a loader has filled.
    #[cold]
    pub(super) fn accept_unwritten(self, access: CheckedAccess) {
        let accept =
            |stamp: Stamp| if stamp.state() == WordState::Unwritten { stamp.with(WordState::Uncopied) } else { stamp };
        let page = around(access.location.address(), PAGE_BYTES);
        self.ram.mark_written(page.start);
        restamp(self.words(access.addresses()), accept);
        for filled in self.shadow.zero_filled.borrow().iter().filter(|range| range.contains(&access.location.address()))
        {
            restamp(self.words(filled.start.max(page.start)..filled.end.min(page.end)), accept);
        }
    }
}

/// Whether it moves bits about, as code does to keep the parts of a word that it does not set.
fn only_moves_bits(instruction: &Descriptor) -> bool {
    use Class::*;
    let moves = matches!(instruction.class, Move | Logical | LogicalImmediate | Bitfield | BitfieldInsert | Extend)
        || matches!(instruction.class, ShiftImmediate | Extract | Rotate | Reverse | MoveKeep);
    moves && !instruction.writes.contains(&Reg::FLAGS)
}

impl Cpu {
    /// Whether the code after the load that has this stamp plainly computes with its value, decides by it or passes it on.
    /// A local variable is as unpredictable in an emulator as on a board, so it does not count.
    pub(crate) fn uses_value_of(&self, checker: Checker, load: Stamp) -> bool {
        let read = |pc: VirtualAddress| self.word_at(pc).ok().and_then(|word| Some((word, describe(word, pc.0)?)));
        let Some((mut pc, (_, load))) = checker.address_of(load.writer()).and_then(|pc| Some((pc, read(pc)?))) else {
            return false;
        };
        if load.reads.iter().any(|source| source.role == Role::Base && [Reg::SP, FRAME_POINTER].contains(&source.reg)) {
            return false;
        }
        let mut holders = load.writes.to_vec();
        pc = pc.offset(A64_BYTES.into());
        for _ in 0..REACH {
            let Some((word, next)) = read(pc) else { break };
            let mut uses = next.reads.iter().filter(|source| holders.contains(&source.reg)).peekable();
            let is_read = uses.peek().is_some();
            // A compiler loads what it may turn out not to need.
            if is_read && matches!(next.class, Class::ConditionalSelect | Class::ConditionalCompare) {
                break;
            }
            if is_read && !only_moves_bits(&next) {
                return uses.any(|source| source.role != Role::StoreData);
            }
            holders.retain(|reg| !next.writes.contains(reg));
            holders.extend(next.writes.iter().filter(|_| is_read));
            let passes_on = |registers: usize| holders.iter().any(|reg| reg.index() < registers);
            pc = match (next.branch, jump_target(pc.0, word)) {
                (None, _) => pc.offset(A64_BYTES.into()),
                (Some(Branch::Jump), Some(target)) => VirtualAddress(target),
                (Some(Branch::Call | Branch::IndirectCall), _) => return passes_on(8),
                (Some(Branch::Return), _) => return passes_on(1),
                _ => break,
            };
        }
        false
    }
}
