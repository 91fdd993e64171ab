//! Integer comparisons, which give a mask in each lane.

use crate::Class;
use crate::decode::{Fields, Form, Instruction};

#[rustfmt::skip]
pub(in crate::a64) static FORMS: &[Form] = &[
    Form::new("cmgt/cmge/cmhi/cmhs",    "0 q u w 1110 zz 1 mmmmm 0011e 1 nnnnn ddddd", greater),
    Form::new("cmtst/cmeq",             "0 q e w 1110 zz 1 mmmmm 10001 1 nnnnn ddddd", equal),
    Form::new("compare with zero",      "0 q e w 1110 zz 10000 010oo 10 nnnnn ddddd", with_zero),
];

fn greater(f: &Fields) -> Option<Instruction> {
    let instruction = f.binary(Class::VectorCompare, f.get('z'))?;
    for_lanes!(T = f.lane_type(f.get('z')), [u8, u16, u32, u64, i8, i16, i32, i64] => match f.flag('e') {
        false => instruction.zip(|n: T, m| T::from(n > m).wrapping_neg()),
        true => instruction.zip(|n: T, m| T::from(n >= m).wrapping_neg()),
    })
}

fn equal(f: &Fields) -> Option<Instruction> {
    let instruction = f.binary(if f.flag('e') { Class::VectorCompare } else { Class::VectorTest }, f.get('z'))?;
    for_lanes!(T = f.get('z'), [u8, u16, u32, u64] => match f.flag('e') {
        false => instruction.zip(|n: T, m| T::from(n & m != 0).wrapping_neg()),
        true => instruction.zip(|n: T, m| T::from(n == m).wrapping_neg()),
    })
}

fn with_zero(f: &Fields) -> Option<Instruction> {
    let instruction = f.unary(Class::VectorCompare, f.get('z'))?;
    for_lanes!(T = f.lane_type(f.get('z')), [i8, i16, i32, i64] => match (f.get('o'), f.flag('e')) {
        (0, false) => instruction.map(|n: T| -T::from(n > 0)),
        (0, true) => instruction.map(|n: T| -T::from(n >= 0)),
        (1, false) => instruction.map(|n: T| -T::from(n == 0)),
        (1, true) => instruction.map(|n: T| -T::from(n <= 0)),
        (2, false) => instruction.map(|n: T| -T::from(n < 0)),
        _ => None,
    })
}
