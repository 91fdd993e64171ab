//! Branches.

use super::word::{condition_table, fit, holds};
use crate::decode::{Fields, Form, Instruction};
use crate::interpreter::op::Flow;
use crate::{Branch, Class, Cpu, ExceptionKind, Reg, Stop};

#[rustfmt::skip]
pub(super) static FORMS: &[Form] = &[
    Form::new("b",          "0 00101 iiiiiiiiiiiiiiiiiiiiiiiiii", |f| {
        branch(Branch::Jump).imm(f.target('i')).run(|cpu, op| go_if(true, cpu, op.imm))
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

fn conditional(f: &Fields) -> Instruction {
    branch(Branch::Conditional { target: f.target('i') }).imm(f.target('i'))
}

#[inline(always)]
fn go_if(taken: bool, cpu: &mut Cpu, target: u64) -> Flow {
    if !taken {
        return Flow::Next;
    }
    cpu.pc = target;
    Flow::Branch
}

fn call(f: &Fields) -> Option<Instruction> {
    branch(Branch::Call).d(Reg::LINK).imm(f.target('i')).run(|cpu, op| {
        // The PC is still that of the block.
        cpu.set_x(op.d, cpu.pc.wrapping_add(4 * u64::from(op.index) + 4));
        go_if(true, cpu, op.imm)
    })
}

fn on_condition(f: &Fields) -> Option<Instruction> {
    let table = condition_table(f.get('c')) as u32;
    conditional(f)
        .reads_flags()
        .short(0, table)
        .short(1, table >> 8)
        .run(|cpu, op| go_if(holds(u16::from_le_bytes([op.short[0], op.short[1]]).into(), cpu.nzcv), cpu, op.imm))
}

fn on_zero(f: &Fields) -> Option<Instruction> {
    let instruction = conditional(f).n(f.x('t'));
    specialise!(WIDE: bool = f.flag('x') =>
    specialise!(IF_SET: bool = f.flag('o') =>
        instruction.run(|cpu, op| go_if((fit(WIDE, cpu.x(op.n)) != 0) == IF_SET, cpu, op.imm))))
}

fn on_bit(f: &Fields) -> Option<Instruction> {
    let instruction = conditional(f).n(f.x('t')).short(0, f.get('b'));
    specialise!(IF_SET: bool = f.flag('o') => instruction.run(|cpu, op| {
        go_if((cpu.x(op.n).wrapping_shr(op.short[0].into()) & 1 != 0) == IF_SET, cpu, op.imm)
    }))
}

fn indirect(f: &Fields, kind: Branch) -> Option<Instruction> {
    branch(kind).n(f.x('n')).run(|cpu, op| go_if(true, cpu, cpu.x(op.n)))
}

fn indirect_call(f: &Fields) -> Option<Instruction> {
    branch(Branch::IndirectCall).n(f.x('n')).d(Reg::LINK).imm(f.pc.wrapping_add(4)).run(|cpu, op| {
        let target = cpu.x(op.n);
        cpu.set_x(op.d, op.imm);
        go_if(true, cpu, target)
    })
}

fn exception_return(f: &Fields) -> Option<Instruction> {
    branch(Branch::ExceptionReturn).imm(f.whole_word().into()).run(|cpu, op| match cpu.el {
        0 => cpu.raise(ExceptionKind::Undefined { word: op.imm as u32 }),
        _ => cpu.finish(Stop::ExceptionReturn),
    })
}
