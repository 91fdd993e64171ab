//! Conditional selects and compares.

use super::word::{add_or_subtract, condition_table, fit, holds};
use crate::Class;
use crate::decode::{Fields, Form, Instruction};
use std::hint::select_unpredictable;

#[rustfmt::skip]
pub(super) static FORMS: &[Form] = &[
    Form::new("csel/csinc/csinv/csneg", "x v 0 11010100 mmmmm cccc 0 p nnnnn ddddd", select),
    Form::new("ccmn/ccmp",              "x o 1 11010010 mmmmm cccc k 0 nnnnn 0 ffff", compare),
];

fn select(f: &Fields) -> Option<Instruction> {
    let instruction = Instruction::new(Class::ConditionalSelect).d(f.x('d')).n(f.x('n')).m(f.x('m')).reads_flags();
    let instruction = instruction.imm(condition_table(f.get('c')));
    specialise!(WIDE: bool = f.flag('x') =>
    specialise!(INVERT: bool = f.flag('v') =>
    specialise!(INCREMENT: bool = f.flag('p') => instruction.run(|cpu, op| {
        let otherwise = if INVERT { !cpu.x(op.m) } else { cpu.x(op.m) }.wrapping_add(INCREMENT.into());
        cpu.set_x(op.d, fit(WIDE, select_unpredictable(holds(op.imm, cpu.nzcv), cpu.x(op.n), otherwise)));
    }))))
}

fn compare(f: &Fields) -> Option<Instruction> {
    let instruction = Instruction::new(Class::ConditionalCompare).n(f.x('n')).reads_flags().sets_flags(true);
    let instruction = if f.flag('k') { instruction.short(1, f.get('m')) } else { instruction.m(f.x('m')) };
    let instruction = instruction.imm(condition_table(f.get('c'))).short(0, f.get('f'));
    specialise!(WIDE: bool = f.flag('x') =>
    specialise!(SUBTRACT: bool = f.flag('o') => instruction.run(|cpu, op| {
        // Whichever of the register and the immediate is absent reads as zero.
        let (_, nzcv) = add_or_subtract(WIDE, SUBTRACT, cpu.x(op.n), cpu.x(op.m) | u64::from(op.short[1]));
        cpu.nzcv = select_unpredictable(holds(op.imm, cpu.nzcv), nzcv, op.short[0]);
    })))
}
