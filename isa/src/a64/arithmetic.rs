//! Addition and subtraction, PC-relative addresses and wide moves.

use super::word::{ASR, LSL, LSR, ROR, UNSHIFTED, add_or_subtract, extend, fit, flags, shift, signed, width};
use crate::decode::{Fields, Form, Instruction};
use crate::interpreter::op::Op;
use crate::{Class, Cpu, Reg, Role};

#[rustfmt::skip]
pub(super) static FORMS: &[Form] = &[
    Form::new("adr",                "p ll 10000 iiiiiiiiiiiiiiiiiii ddddd", pc_relative),
    Form::new("add/sub immediate",  "x o s 100010 h iiiiiiiiiiii nnnnn ddddd", immediate),
    Form::new("add/sub shifted",    "x o s 01011 hh 0 mmmmm iiiiii nnnnn ddddd", shifted),
    Form::new("add/sub extended",   "x o s 01011 00 1 mmmmm eee iii nnnnn ddddd", extended),
    Form::new("adc/sbc",            "x o s 11010000 mmmmm 000000 nnnnn ddddd", with_carry),
    Form::new("movn/movz",          "x z 0 100101 hh iiiiiiiiiiiiiiii ddddd", move_wide),
    Form::new("movk",               "x 1 1 100101 hh iiiiiiiiiiiiiiii ddddd", move_keep),
];

pub(super) fn constant(destination: Reg, value: u64) -> Option<Instruction> {
    Instruction::new(Class::MoveImmediate).d(destination).imm(value).run(|cpu, op| cpu.set_x(op.d, op.imm))
}

/// What an `adr` or an `adrp` gives.
pub(crate) fn relative_address(f: &Fields) -> u64 {
    let offset = f.signed('i') << 2 | i64::from(f.get('l'));
    let (origin, offset) = if f.flag('p') { (f.pc & !0xfff, offset << 12) } else { (f.pc, offset) };
    origin.wrapping_add_signed(offset)
}

fn pc_relative(f: &Fields) -> Option<Instruction> {
    constant(f.x('d'), relative_address(f))
}

/// Finishes an addition or subtraction whose second operand is `operand(wide, cpu, op)`.
fn add_sub(
    f: &Fields,
    instruction: Instruction,
    operand: impl Fn(bool, &Cpu, &Op) -> u64 + Copy + 'static,
) -> Option<Instruction> {
    let instruction = instruction.sets_flags(f.flag('s'));
    specialise!(WIDE: bool = f.flag('x') =>
    specialise!(SUBTRACT: bool = f.flag('o') =>
    specialise!(SET_FLAGS: bool = f.flag('s') => instruction.run(move |cpu, op| {
        let (result, nzcv) = add_or_subtract(WIDE, SUBTRACT, cpu.x(op.n), operand(WIDE, cpu, op));
        cpu.set_x(op.d, result);
        if SET_FLAGS {
            cpu.nzcv = nzcv;
        }
    }))))
}

/// The forms that may name the stack pointer.
fn on_stack_pointer(f: &Fields) -> Instruction {
    Instruction::new(Class::AddSub).d(if f.flag('s') { f.x('d') } else { f.x_or_sp('d') }).n(f.x_or_sp('n'))
}

fn immediate(f: &Fields) -> Option<Instruction> {
    add_sub(f, on_stack_pointer(f).imm(u64::from(f.get('i')) << (12 * f.get('h'))), |_, _, op| op.imm)
}

/// Declares the operands of a shifted-register form, and gives the kind of shift.
pub(super) fn shifted_operands(f: &Fields, class: Class) -> Option<(Instruction, u32)> {
    let amount = f.get('i');
    let (kind, role) = if amount == 0 { (UNSHIFTED, Role::Plain) } else { (f.get('h'), Role::Shifted) };
    let instruction = Instruction::new(class).d(f.x('d')).n(f.x('n')).m_as(f.x('m'), role).short(0, amount);
    (amount < width(f.flag('x'))).then_some((instruction, kind))
}

fn shifted(f: &Fields) -> Option<Instruction> {
    let (instruction, kind) = shifted_operands(f, Class::AddSub).filter(|_| f.get('h') != ROR)?;
    specialise!(KIND: u32 = kind, [UNSHIFTED, LSL, LSR, ASR] =>
        add_sub(f, instruction, |wide, cpu, op| shift(wide, KIND, cpu.x(op.m), op.short[0].into())))
}

fn extended(f: &Fields) -> Option<Instruction> {
    let (option, amount) = (f.get('e'), f.get('i'));
    if amount > 4 {
        return None;
    }
    let role = match (8 << (option & 3) >= width(f.flag('x')), amount) {
        (true, 0) => Role::Plain,
        (true, _) => Role::Shifted,
        (false, _) => Role::Extended,
    };
    let instruction = on_stack_pointer(f).m_as(f.x('m'), role).short(0, amount).short(1, option & 3);
    specialise!(SIGN: u32 = option & 4, [0, 4] => add_sub(f, instruction, |_, cpu, op| {
        extend(SIGN | u32::from(op.short[1] & 3), cpu.x(op.m)).wrapping_shl(op.short[0].into())
    }))
}

fn with_carry(f: &Fields) -> Option<Instruction> {
    let instruction = Instruction::new(Class::AddSubCarry).d(f.x('d')).n(f.x('n')).m(f.x('m')).reads_flags();
    let instruction = instruction.sets_flags(f.flag('s')).imm(if f.flag('o') { u64::MAX } else { 0 });
    specialise!(WIDE: bool = f.flag('x') =>
    specialise!(SET_FLAGS: bool = f.flag('s') => instruction.run(|cpu, op| {
        let (a, b) = (fit(WIDE, cpu.x(op.n)), fit(WIDE, cpu.x(op.m) ^ op.imm));
        let sum = u128::from(a) + u128::from(b) + u128::from(cpu.nzcv >> 1 & 1);
        let result = fit(WIDE, sum as u64);
        cpu.set_x(op.d, result);
        if SET_FLAGS {
            cpu.nzcv = flags(WIDE, result, sum >> width(WIDE) != 0, signed(WIDE, !(a ^ b) & (a ^ result)) < 0);
        }
    })))
}

fn halfword_position(f: &Fields) -> Option<u32> {
    Some(16 * f.get('h')).filter(|&position| position < width(f.flag('x')))
}

fn move_wide(f: &Fields) -> Option<Instruction> {
    let value = u64::from(f.get('i')) << halfword_position(f)?;
    constant(f.x('d'), fit(f.flag('x'), if f.flag('z') { value } else { !value }))
}

fn move_keep(f: &Fields) -> Option<Instruction> {
    let position = halfword_position(f)?;
    let instruction = Instruction::new(Class::MoveKeep).d_as(f.x('d'), Role::Merged).short(0, position);
    let instruction = instruction.imm(u64::from(f.get('i')) << position);
    specialise!(WIDE: bool = f.flag('x') => instruction.run(|cpu, op| {
        cpu.set_x(op.d, fit(WIDE, cpu.x(op.d) & !0xffff_u64.wrapping_shl(op.short[0].into()) | op.imm));
    }))
}
