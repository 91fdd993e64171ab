//! Sums, products, quotients, roots and extremes.

use super::{apply, floats, lane_format, lanewise, size, store};
use crate::decode::{Fields, Form, Instruction};
use crate::fp::host::{self, Difference, MinMax, MultiplyAdd, Product, Quotient, Root, Sum};
use crate::{Class, Role};
use std::ops::Neg;

#[rustfmt::skip]
pub(in crate::a64) static FORMS: &[Form] = &[
    Form::new("fadd/fsub",              "0 0 0 S 1110 0z 1 mmmmm 001o 10 nnnnn ddddd", add),
    Form::new("fadd/fsub (vector)",     "0 q 0 0 1110 oz 1 mmmmm 11010 1 nnnnn ddddd", add),
    Form::new("fabd",                   "0 q 1 s 1110 1z 1 mmmmm 11010 1 nnnnn ddddd", distance),
    Form::new("fmul",                   "0 0 0 S 1110 0z 1 mmmmm 0000 10 nnnnn ddddd", multiply),
    Form::new("fmul (vector)",          "0 q 1 0 1110 0z 1 mmmmm 11011 1 nnnnn ddddd", multiply),
    Form::new("fmul (element)",         "0 q 0 s 1111 1z kkkkkk 1001 h 0 nnnnn ddddd", multiply),
    Form::new("fnmul",                  "0 0 0 S 1110 0z 1 mmmmm 1000 10 nnnnn ddddd", multiply_negated),
    Form::new("fmulx",                  "0 q 0 s 1110 0z 1 mmmmm 11011 1 nnnnn ddddd", multiply_extended),
    Form::new("fmulx (element)",        "0 q 1 s 1111 1z kkkkkk 1001 h 0 nnnnn ddddd", multiply_extended),
    Form::new("fmadd family",           "0 0 0 S 1111 0z x mmmmm o aaaaa nnnnn ddddd", multiply_add),
    Form::new("fmla/fmls",              "0 q 0 0 1110 oz 1 mmmmm 11001 1 nnnnn ddddd", multiply_accumulate),
    Form::new("fmla/fmls (element)",    "0 q 0 s 1111 1z kkkkkk 0o01 h 0 nnnnn ddddd", multiply_accumulate),
    Form::new("fdiv",                   "0 0 0 S 1110 0z 1 mmmmm 0001 10 nnnnn ddddd", divide),
    Form::new("fdiv (vector)",          "0 q 1 0 1110 0z 1 mmmmm 11111 1 nnnnn ddddd", divide),
    Form::new("fsqrt",                  "0 0 0 S 1110 0z 1 000011 10000 nnnnn ddddd", root),
    Form::new("fsqrt (vector)",         "0 q 1 0 1110 1z 10000 11111 10 nnnnn ddddd", root),
    Form::new("fmax/fmin",              "0 0 0 S 1110 0z 1 mmmmm 010o 10 nnnnn ddddd", extreme::<false>),
    Form::new("fmax/fmin (vector)",     "0 q 0 0 1110 oz 1 mmmmm 11110 1 nnnnn ddddd", extreme::<false>),
    Form::new("fmaxnm/fminnm",          "0 0 0 S 1110 0z 1 mmmmm 011o 10 nnnnn ddddd", extreme::<true>),
    Form::new("fmaxnm/fminnm (vector)", "0 q 0 0 1110 oz 1 mmmmm 11000 1 nnnnn ddddd", extreme::<true>),
];

fn add(f: &Fields) -> Option<Instruction> {
    let instruction = f.binary(Class::FloatAdd, size(f))?;
    if f.flag('o') { lanewise::<Difference>(f, instruction) } else { lanewise::<Sum>(f, instruction) }
}

fn distance(f: &Fields) -> Option<Instruction> {
    let instruction = f.binary(Class::FloatAdd, size(f))?;
    for_arrangement!(f, [F; N] => instruction.run(|cpu, op| {
        let difference = apply::<Difference, F, N>(cpu, floats(cpu.v(op.n)), floats(cpu.v(op.m)));
        store(cpu, op, difference.map(F::abs));
    }))
}

fn multiply(f: &Fields) -> Option<Instruction> {
    let instruction = f.binary(Class::FloatMultiply, size(f))?;
    for_arrangement!(f, [F; N] => instruction.run(|cpu, op| {
        let product = apply::<Product, F, N>(cpu, floats(cpu.v(op.n)), floats(cpu.second::<F>(op)));
        store(cpu, op, product);
    }))
}

fn multiply_negated(f: &Fields) -> Option<Instruction> {
    let instruction = f.binary(Class::FloatMultiply, size(f))?;
    for_precision!(f, F => instruction.run(|cpu, op| {
        let [product] = apply::<Product, F, 1>(cpu, floats(cpu.v(op.n)), floats(cpu.v(op.m)));
        store(cpu, op, [-product]);
    }))
}

fn multiply_extended(f: &Fields) -> Option<Instruction> {
    f.binary(Class::FloatMultiply, size(f))?.each(size(f), |env, op, n, m| env.multiply_extended(lane_format(op), n, m))
}

fn multiply_add(f: &Fields) -> Option<Instruction> {
    let instruction = f.unary(Class::FloatMultiplyAdd, size(f))?.m(f.v('m')).a_as(f.v('a'), Role::Accumulator);
    for_precision!(f, F =>
    specialise!(NEGATE_ADDEND: bool = f.flag('x') =>
    specialise!(NEGATE_PRODUCT: bool = f.flag('o') != f.flag('x') => instruction.run(|cpu, op| {
        let [n, m, a]: [F; 3] = [cpu.lane(op.n, 0), cpu.lane(op.m, 0), cpu.lane(op.a, 0)];
        let (n, a) = (if NEGATE_PRODUCT { -n } else { n }, if NEGATE_ADDEND { -a } else { a });
        let result = host::apply::<MultiplyAdd, F, 1>(&mut cpu.fp, [n], [m], [a]);
        store(cpu, op, result);
    }))))
}

fn multiply_accumulate(f: &Fields) -> Option<Instruction> {
    let instruction = f.binary(Class::FloatMultiplyAdd, size(f))?.accumulates(f, true);
    for_arrangement!(f, [F; N] =>
    specialise!(SUBTRACT: bool = f.flag('o') => instruction.run(|cpu, op| {
        let (n, m, a) = (floats(cpu.v(op.n)), floats(cpu.second::<F>(op)), floats(cpu.v(op.a)));
        let result = host::apply::<MultiplyAdd, F, N>(&mut cpu.fp, if SUBTRACT { n.map(F::neg) } else { n }, m, a);
        store(cpu, op, result);
    })))
}

fn divide(f: &Fields) -> Option<Instruction> {
    let class = if f.flag('z') { Class::FloatDivideDouble } else { Class::FloatDivideSingle };
    lanewise::<Quotient>(f, f.binary(class, size(f))?)
}

fn root(f: &Fields) -> Option<Instruction> {
    let instruction = f.unary(if f.flag('z') { Class::FloatRootDouble } else { Class::FloatRootSingle }, size(f))?;
    for_arrangement!(f, [F; N] => instruction.run(|cpu, op| {
        let root = apply::<Root, F, N>(cpu, floats(cpu.v(op.n)), [0.0; N]);
        store(cpu, op, root);
    }))
}

fn extreme<const NUMBER: bool>(f: &Fields) -> Option<Instruction> {
    let instruction = f.binary(Class::FloatMinMax, size(f))?;
    specialise!(MAXIMUM: bool = !f.flag('o') => lanewise::<MinMax<MAXIMUM, NUMBER>>(f, instruction))
}
