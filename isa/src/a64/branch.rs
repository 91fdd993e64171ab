//! Branches.

use crate::decode::{A64_BYTES, Fields, Form, Instruction};
use crate::micro::{BranchTest, Condition, MicroOp};
use crate::{Branch, Class, ExceptionKind, Reg, Stop};

#[rustfmt::skip]
pub(super) static FORMS: &[Form] = &[
    Form::new("b",          "0 00101 iiiiiiiiiiiiiiiiiiiiiiiiii", |f| {
        branch(Branch::Jump).perform(MicroOp::Branch { test: BranchTest::Always, target: f.target('i'), link: None })
    }),
    Form::new("bl",         "1 00101 iiiiiiiiiiiiiiiiiiiiiiiiii", call),
    Form::new("b.cond",     "0101010 0 iiiiiiiiiiiiiiiiiii 0 cccc", on_condition),
    Form::new("cbz/cbnz",   "x 011010 o iiiiiiiiiiiiiiiiiii ttttt", on_zero),
    Form::new("tbz/tbnz",   "b 011011 o bbbbb iiiiiiiiiiiiii ttttt", on_bit),
    Form::new("br",         "1101011 0000 11111 000000 nnnnn 00000", |f| indirect(f, Branch::IndirectJump)),
    Form::new("blr",        "1101011 0001 11111 000000 nnnnn 00000", indirect_call),
    Form::new("ret",        "1101011 0010 11111 000000 nnnnn 00000", |f| indirect(f, Branch::Return)),
    Form::new("eret",       "1101011 0100 11111 000000 11111 00000", exception_return),
    // DRPS exists only in Debug state, which a core here never enters.
];

fn branch(kind: Branch) -> Instruction {
    Instruction::new(Class::Branch).branch(kind)
}

fn return_address(f: &Fields) -> Option<u64> {
    Some(f.pc.wrapping_add(A64_BYTES.into()))
}

fn call(f: &Fields) -> Option<Instruction> {
    let (target, link) = (f.target('i'), return_address(f));
    branch(Branch::Call).d(Reg::LINK).perform(MicroOp::Branch { test: BranchTest::Always, target, link })
}

/// `operand` declares what the `test` reads.
fn conditional(f: &Fields, test: BranchTest, operand: impl FnOnce(Instruction) -> Instruction) -> Option<Instruction> {
    let target = f.target('i');
    operand(branch(Branch::Conditional { target })).perform(MicroOp::Branch { test, target, link: None })
}

fn on_condition(f: &Fields) -> Option<Instruction> {
    conditional(f, BranchTest::Flags(Condition(f.get('c') as u8)), Instruction::reads_flags)
}

fn on_zero(f: &Fields) -> Option<Instruction> {
    conditional(f, BranchTest::Register { wide: f.flag('x'), if_set: f.flag('o') }, |branch| branch.n(f.x('t')))
}

fn on_bit(f: &Fields) -> Option<Instruction> {
    conditional(f, BranchTest::Bit { bit: f.get('b') as u8, if_set: f.flag('o') }, |branch| branch.n(f.x('t')))
}

fn indirect(f: &Fields, kind: Branch) -> Option<Instruction> {
    branch(kind).n(f.x('n')).perform(MicroOp::BranchByRegister { link: None })
}

fn indirect_call(f: &Fields) -> Option<Instruction> {
    branch(Branch::IndirectCall).n(f.x('n')).d(Reg::LINK).perform(MicroOp::BranchByRegister { link: return_address(f) })
}

fn exception_return(f: &Fields) -> Option<Instruction> {
    branch(Branch::ExceptionReturn).imm(f.whole_word().into()).run(|cpu, op| match cpu.el {
        0 => cpu.raise(ExceptionKind::Undefined { word: op.imm as u32 }),
        _ => cpu.finish(Stop::ExceptionReturn),
    })
}
