//! Multiplication and division.

use super::word::{fit, signed};
use crate::decode::{Fields, Form, Instruction};
use crate::{Class, Role};

#[rustfmt::skip]
pub(super) static FORMS: &[Form] = &[
    Form::new("madd/msub",      "x 00 11011 0 00 mmmmm o aaaaa nnnnn ddddd", multiply_add),
    Form::new("multiply long",  "1 00 11011 u 01 mmmmm o aaaaa nnnnn ddddd", multiply_long),
    Form::new("multiply high",  "1 00 11011 u 10 mmmmm 0 ----- nnnnn ddddd", multiply_high),
    Form::new("udiv/sdiv",      "x 0 0 11010110 mmmmm 00001 s nnnnn ddddd", divide),
];

fn binary(f: &Fields, class: Class) -> Instruction {
    Instruction::new(class).d(f.x('d')).n(f.x('n')).m(f.x('m'))
}

#[inline(always)]
fn accumulate(subtract: bool, accumulator: u64, product: u64) -> u64 {
    if subtract { accumulator.wrapping_sub(product) } else { accumulator.wrapping_add(product) }
}

fn multiply_add(f: &Fields) -> Option<Instruction> {
    let class = if f.flag('x') { Class::Multiply64 } else { Class::Multiply32 };
    let instruction = binary(f, class).a_as(f.x('a'), Role::Accumulator);
    specialise!(WIDE: bool = f.flag('x') =>
    specialise!(SUBTRACT: bool = f.flag('o') => instruction.run(|cpu, op| {
        let (n, m) = (cpu.x(op.n), cpu.x(op.m));
        if WIDE {
            cpu.journal.note_operands(op.index, n, m);
        }
        cpu.set_x(op.d, fit(WIDE, accumulate(SUBTRACT, cpu.x(op.a), n.wrapping_mul(m))));
    })))
}

#[inline(always)]
fn widen(wide: bool, unsigned: bool, value: u64) -> u64 {
    if unsigned { fit(wide, value) } else { signed(wide, value) as u64 }
}

fn multiply_long(f: &Fields) -> Option<Instruction> {
    let instruction = binary(f, Class::Multiply32).a_as(f.x('a'), Role::Accumulator);
    specialise!(UNSIGNED: bool = f.flag('u') =>
    specialise!(SUBTRACT: bool = f.flag('o') => instruction.run(|cpu, op| {
        let product = widen(false, UNSIGNED, cpu.x(op.n)).wrapping_mul(widen(false, UNSIGNED, cpu.x(op.m)));
        cpu.set_x(op.d, accumulate(SUBTRACT, cpu.x(op.a), product));
    })))
}

fn multiply_high(f: &Fields) -> Option<Instruction> {
    specialise!(UNSIGNED: bool = f.flag('u') => binary(f, Class::MultiplyHigh).run(|cpu, op| {
        let (n, m) = (cpu.x(op.n), cpu.x(op.m));
        cpu.journal.note_operands(op.index, n, m);
        let product = match UNSIGNED {
            true => u128::from(n) * u128::from(m),
            false => (i128::from(n as i64) * i128::from(m as i64)) as u128,
        };
        cpu.set_x(op.d, (product >> 64) as u64);
    }))
}

fn divide(f: &Fields) -> Option<Instruction> {
    let instruction = binary(f, if f.flag('s') { Class::DivideSigned } else { Class::DivideUnsigned });
    specialise!(WIDE: bool = f.flag('x') =>
    specialise!(UNSIGNED: bool = !f.flag('s') => instruction.run(|cpu, op| {
        let (n, m) = (widen(WIDE, UNSIGNED, cpu.x(op.n)), widen(WIDE, UNSIGNED, cpu.x(op.m)));
        cpu.journal.note_operands(op.index, n, m);
        let quotient = match m {
            0 => 0,
            _ if UNSIGNED => n / m,
            _ => (n as i64).wrapping_div(m as i64) as u64,
        };
        cpu.set_x(op.d, fit(WIDE, quotient));
    })))
}
