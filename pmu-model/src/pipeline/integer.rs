//! Rules for integer, branch and system instructions.

use super::Variant;
use super::rule::{Path, Rule, Unit, traits};
use pmusim_isa::Class;

/// The stages in which each part of the integer pipeline takes its operands.
pub(super) const SHIFTER: u8 = 1;
pub(super) const ALU: u8 = 2;
pub(super) const WRITE_BACK: u8 = 3;

/// What a barrier costs when there is nothing to wait for. A guess.
const IDLE_BARRIER_CYCLES: u8 = 3;

const fn integer(needs: u8, ready: u8) -> Rule {
    Rule::new(needs, ready, Path::Integer)
}

/// The multiplier takes `passes` cycles over the operands. Other instructions can issue during the last.
const fn multiply(passes: u8) -> Rule {
    let rule = integer(SHIFTER, WRITE_BACK + passes).accumulating_at(WRITE_BACK);
    let rule = rule.one_per_cycle(traits::MULTIPLY).holding(Unit::Multiplier, passes);
    if passes > 1 { rule.cycles(passes - 1).first_slot() } else { rule }
}

/// `None` for the floating-point and vector classes.
pub(super) fn rule(class: Class, Variant(extra): Variant) -> Option<Rule> {
    use Class::*;
    let system = integer(ALU, WRITE_BACK + 1).alone();
    Some(match class {
        Nop | MoveImmediate => integer(ALU, ALU),
        Move | MoveKeep | AddSub | Logical => Rule { may_run_early: true, ..integer(ALU, WRITE_BACK) },
        AddSubCarry | ConditionalSelect | ConditionalCompare | CountLeading => integer(ALU, WRITE_BACK),
        ShiftImmediate | Extend | Bitfield | BitfieldInsert | Rotate | Extract | Reverse => {
            integer(SHIFTER, WRITE_BACK)
        }
        ShiftRegister => integer(SHIFTER, ALU).one_per_cycle(traits::REGISTER_SHIFT),
        Crc => integer(SHIFTER, WRITE_BACK).accumulating_at(ALU),
        Multiply32 => multiply(1),
        Multiply64 => multiply(2 + extra),
        MultiplyHigh => multiply(4),
        DivideUnsigned | DivideSigned => {
            integer(SHIFTER, 4 + extra).cycles(3 + extra).first_slot().excluding(traits::MULTIPLY)
        }
        Branch => integer(WRITE_BACK, ALU).one_per_cycle(traits::BRANCH),
        SystemRead | SystemWrite | SystemOperation | ExceptionCall | Memory => system,
        ControlWrite | InstructionBarrier => Rule { flushes: true, ..system },
        MemoryBarrier | SyncBarrier => system.cycles(IDLE_BARRIER_CYCLES),
        _ => return None,
    })
}
