//! Bitwise operations, and moves between registers.

use super::arithmetic::{constant, shifted_operands};
use super::word::{ASR, LSL, LSR, ROR, UNSHIFTED, fit, flags, ones, shift};
use crate::decode::{Fields, Form, Instruction};
use crate::interpreter::op::Op;
use crate::{Class, Cpu, Reg};

#[rustfmt::skip]
pub(super) static FORMS: &[Form] = &[
    Form::new("logical immediate",  "x oo 100100 w rrrrrr ssssss nnnnn ddddd", immediate),
    Form::new("logical shifted",    "x oo 01010 hh v mmmmm iiiiii nnnnn ddddd", shifted),
];

const AND: u32 = 0;
const ORR: u32 = 1;
const EOR: u32 = 2;
const ANDS: u32 = 3;

/// Finishes an operation whose second operand is `operand(wide, cpu, op)`.
fn logical(
    f: &Fields,
    instruction: Instruction,
    operand: impl Fn(bool, &Cpu, &Op) -> u64 + Copy + 'static,
) -> Option<Instruction> {
    let instruction = instruction.sets_flags(f.get('o') == ANDS);
    specialise!(WIDE: bool = f.flag('x') =>
    specialise!(OPERATION: u32 = f.get('o'), [AND, ORR, EOR, ANDS] => instruction.run(move |cpu, op| {
        let (a, b) = (cpu.x(op.n), operand(WIDE, cpu, op));
        let result = match OPERATION {
            ORR => a | b,
            EOR => a ^ b,
            _ => a & b,
        };
        cpu.set_x(op.d, fit(WIDE, result));
        if OPERATION == ANDS {
            cpu.nzcv = flags(WIDE, result, false, false);
        }
    })))
}

/// A rotated run of ones, repeated to fill 64 bits.
fn bitmask(n: u32, rotation: u32, length: u32) -> Option<u64> {
    let size = 1 << (n << 6 | !length & 0x3f).checked_ilog2()?;
    let (length, rotation) = (length % size + 1, rotation % size);
    (length < size).then(|| (ones(length) * (u64::MAX / ones(size))).rotate_right(rotation))
}

fn immediate(f: &Fields) -> Option<Instruction> {
    let mask = bitmask(f.get('w'), f.get('r'), f.get('s')).filter(|_| f.flag('x') || !f.flag('w'))?;
    let destination = if f.get('o') == ANDS { f.x('d') } else { f.x_or_sp('d') };
    if f.get('o') == ORR && f.x('n') == Reg::ZERO {
        return constant(destination, fit(f.flag('x'), mask));
    }
    logical(f, Instruction::new(Class::Logical).d(destination).n(f.x('n')).imm(mask), |_, _, op| op.imm)
}

fn shifted(f: &Fields) -> Option<Instruction> {
    if f.get('o') == ORR && f.x('n') == Reg::ZERO && !f.flag('i') && !f.flag('v') {
        let instruction = Instruction::new(Class::Move).d(f.x('d')).m(f.x('m'));
        return specialise!(WIDE: bool = f.flag('x') => instruction.run(|cpu, op| cpu.set_x(op.d, fit(WIDE, cpu.x(op.m)))));
    }
    let (instruction, kind) = shifted_operands(f, Class::Logical)?;
    let instruction = instruction.imm(if f.flag('v') { u64::MAX } else { 0 });
    specialise!(KIND: u32 = kind, [UNSHIFTED, LSL, LSR, ASR, ROR] =>
        logical(f, instruction, |wide, cpu, op| shift(wide, KIND, cpu.x(op.m), op.short[0].into()) ^ op.imm))
}
