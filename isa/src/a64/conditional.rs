//! Conditional selects and compares.

use crate::Class;
use crate::decode::{Fields, Form, Instruction};
use crate::micro::{Condition, MicroOp};

#[rustfmt::skip]
pub(super) static FORMS: &[Form] = &[
    Form::new("csel/csinc/csinv/csneg", "x v 0 11010100 mmmmm cccc 0 p nnnnn ddddd", select),
    Form::new("ccmn/ccmp",              "x o 1 11010010 mmmmm cccc k 0 nnnnn 0 ffff", compare),
];

fn select(f: &Fields) -> Option<Instruction> {
    let instruction = Instruction::new(Class::ConditionalSelect).d(f.x('d')).n(f.x('n')).m(f.x('m')).reads_flags();
    let (wide, condition) = (f.flag('x'), Condition(f.get('c') as u8));
    instruction.perform(MicroOp::Select { wide, condition, inverts: f.flag('v'), increments: f.flag('p') })
}

fn compare(f: &Fields) -> Option<Instruction> {
    let instruction = Instruction::new(Class::ConditionalCompare).n(f.x('n')).reads_flags().sets_flags(true);
    let immediate = f.flag('k').then(|| f.get('m') as u8);
    let instruction = if immediate.is_some() { instruction } else { instruction.m(f.x('m')) };
    let (wide, condition, otherwise) = (f.flag('x'), Condition(f.get('c') as u8), f.get('f') as u8);
    instruction.perform(MicroOp::CompareIf { wide, condition, subtracts: f.flag('o'), immediate, otherwise })
}
