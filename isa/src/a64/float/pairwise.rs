//! Sums and extremes of neighbouring lanes.

use super::{apply, floats, size, store};
use crate::Class;
use crate::a64::simd::permute::pairs;
use crate::decode::{Fields, Form, Instruction};
use crate::fp::host::{LaneOperation, MinMax, Sum};

#[rustfmt::skip]
pub(in crate::a64) static FORMS: &[Form] = &[
    Form::new("faddp",                      "0 q 1 0 1110 0z 1 mmmmm 11010 1 nnnnn ddddd", add),
    Form::new("faddp (scalar)",             "0 1 1 S 1110 0z 11000 01101 10 nnnnn ddddd", add),
    Form::new("fmaxp/fminp",                "0 q 1 0 1110 oz 1 mmmmm 11110 1 nnnnn ddddd", extreme::<false>),
    Form::new("fmaxp/fminp (scalar)",       "0 1 1 S 1110 oz 11000 01111 10 nnnnn ddddd", extreme::<false>),
    Form::new("fmaxnmp/fminnmp",            "0 q 1 0 1110 oz 1 mmmmm 11000 1 nnnnn ddddd", extreme::<true>),
    Form::new("fmaxnmp/fminnmp (scalar)",   "0 1 1 S 1110 oz 11000 01100 10 nnnnn ddddd", extreme::<true>),
    Form::new("fmaxv/fminv",                "0 1 1 0 1110 o0 11000 01111 10 nnnnn ddddd", across::<false>),
    Form::new("fmaxnmv/fminnmv",            "0 1 1 0 1110 o0 11000 01100 10 nnnnn ddddd", across::<true>),
];

fn pairwise<O: LaneOperation + 'static>(f: &Fields, class: Class) -> Option<Instruction> {
    let instruction =
        if f.is_scalar() { f.unary(class, size(f))?.quad(f.flag('z')) } else { f.binary(class, size(f))? };
    for_arrangement!(f, [F; N] => instruction.run(|cpu, op| {
        let (even, odd) = if N == 1 {
            ([cpu.lane(op.n, 0); N], [cpu.lane(op.n, 1); N])
        } else {
            let (even, odd) = pairs::<F>(cpu, op);
            (floats(even), floats(odd))
        };
        let result = apply::<O, F, N>(cpu, even, odd);
        store(cpu, op, result);
    }))
}

fn add(f: &Fields) -> Option<Instruction> {
    pairwise::<Sum>(f, Class::FloatAdd)
}

fn extreme<const NUMBER: bool>(f: &Fields) -> Option<Instruction> {
    let class = if f.is_scalar() { Class::FloatMinMaxAcross } else { Class::FloatMinMax };
    specialise!(MAXIMUM: bool = !f.flag('o') => pairwise::<MinMax<MAXIMUM, NUMBER>>(f, class))
}

fn across<const NUMBER: bool>(f: &Fields) -> Option<Instruction> {
    let instruction = f.unary(Class::FloatMinMaxAcross, 2)?.quad(true);
    specialise!(MAXIMUM: bool = !f.flag('o') => instruction.run(|cpu, op| {
        let [a, b, c, d] = cpu.v(op.n).lanes::<[f32; 4]>();
        let [low, high] = apply::<MinMax<MAXIMUM, NUMBER>, f32, 2>(cpu, [a, c], [b, d]);
        let result = apply::<MinMax<MAXIMUM, NUMBER>, f32, 1>(cpu, [low], [high]);
        store(cpu, op, result);
    }))
}
