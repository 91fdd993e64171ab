//! Estimates of reciprocals and reciprocal roots, and the steps that refine them.

use super::{lane_format, lanewise, size};
use crate::Class;
use crate::decode::{Fields, Form, Instruction};
use crate::fp::host::NewtonStep;
use crate::fp::{unsigned_reciprocal_estimate, unsigned_root_estimate};

#[rustfmt::skip]
pub(in crate::a64) static FORMS: &[Form] = &[
    Form::new("frecpe/frsqrte",     "0 q r s 1110 1z 10000 11101 10 nnnnn ddddd", estimate),
    Form::new("urecpe/ursqrte",     "0 q r 0 1110 10 10000 11100 10 nnnnn ddddd", estimate_unsigned),
    Form::new("frecpx",             "0 1 0 S 1110 1z 10000 11111 10 nnnnn ddddd", exponent),
    Form::new("frecps/frsqrts",     "0 q 0 s 1110 rz 1 mmmmm 11111 1 nnnnn ddddd", step),
];

fn estimate(f: &Fields) -> Option<Instruction> {
    let instruction = f.unary(Class::FloatEstimate, size(f))?;
    match f.flag('r') {
        false => instruction.each(size(f), |env, op, n, _| env.reciprocal_estimate(lane_format(op), n)),
        true => instruction.each(size(f), |env, op, n, _| env.root_estimate(lane_format(op), n)),
    }
}

fn estimate_unsigned(f: &Fields) -> Option<Instruction> {
    let instruction = f.unary(Class::VectorMultiply, 2)?;
    match f.flag('r') {
        false => instruction.each(2, |_, _, n, _| unsigned_reciprocal_estimate(n as u32).into()),
        true => instruction.each(2, |_, _, n, _| unsigned_root_estimate(n as u32).into()),
    }
}

fn exponent(f: &Fields) -> Option<Instruction> {
    f.unary(Class::FloatEstimate, size(f))?.each(size(f), |env, op, n, _| env.reciprocal_exponent(lane_format(op), n))
}

fn step(f: &Fields) -> Option<Instruction> {
    let instruction = f.binary(Class::FloatStep, size(f))?;
    specialise!(ROOT: bool = f.flag('r') => lanewise::<NewtonStep<ROOT>>(f, instruction))
}
