//! Four rounds, or four words of the message schedule, of SHA-1 and SHA-256 (FIPS 180-4).

use super::instruction;
use crate::decode::{Fields, Form, Instruction};
use crate::{Class, Role, Vector};
use std::array::from_fn;

#[rustfmt::skip]
pub(in crate::a64) static FORMS: &[Form] = &[
    Form::new("sha1c",      "01011110 000 mmmmm 0 000 00 nnnnn ddddd", |f| sha1_rounds(f, choose)),
    Form::new("sha1p",      "01011110 000 mmmmm 0 001 00 nnnnn ddddd", |f| sha1_rounds(f, |x, y, z| x ^ y ^ z)),
    Form::new("sha1m",      "01011110 000 mmmmm 0 010 00 nnnnn ddddd", |f| sha1_rounds(f, majority)),
    Form::new("sha1su0",    "01011110 000 mmmmm 0 011 00 nnnnn ddddd", |f| {
        update(ternary(f, Class::Sha1Schedule0)?, |d, n, m| from_fn(|i| d[i] ^ [d[2], d[3], n[0], n[1]][i] ^ m[i]))
    }),
    Form::new("sha256h",    "01011110 000 mmmmm 0 100 00 nnnnn ddddd", |f| {
        update(ternary(f, Class::Sha256Rounds)?, |d, n, m| sha256_rounds(d, n, m).0)
    }),
    Form::new("sha256h2",   "01011110 000 mmmmm 0 101 00 nnnnn ddddd", |f| {
        update(ternary(f, Class::Sha256Rounds)?, |d, n, m| sha256_rounds(n, d, m).1)
    }),
    Form::new("sha256su1",  "01011110 000 mmmmm 0 110 00 nnnnn ddddd", |f| {
        update(ternary(f, Class::Sha256Schedule1)?, sha256_schedule1)
    }),
    Form::new("sha1h",      "01011110 00 10100 00000 10 nnnnn ddddd", |f| {
        update(instruction(f, Class::Sha1Rotate)?.quad(false), |_, n, _| [n[0].rotate_left(30), 0, 0, 0])
    }),
    Form::new("sha1su1",    "01011110 00 10100 00001 10 nnnnn ddddd", |f| {
        update(binary(f, Class::Sha1Schedule1)?, |d, n, _| sha1_schedule1(d, n))
    }),
    Form::new("sha256su0",  "01011110 00 10100 00010 10 nnnnn ddddd", |f| {
        update(binary(f, Class::Sha256Schedule0)?, |d, n, _| sha256_schedule0(d, n))
    }),
];

type Words = [u32; 4];

fn binary(f: &Fields, class: Class) -> Option<Instruction> {
    Some(instruction(f, class)?.reads(f.v('d'), Role::Plain))
}

fn ternary(f: &Fields, class: Class) -> Option<Instruction> {
    Some(binary(f, class)?.m(f.v('m')))
}

fn update(
    instruction: Instruction,
    result: impl Fn(Words, Words, Words) -> Words + Copy + 'static,
) -> Option<Instruction> {
    instruction.run(move |cpu, op| {
        cpu.set_v(op.d, Vector::from_lanes(result(cpu.v(op.d).lanes(), cpu.v(op.n).lanes(), cpu.v(op.m).lanes())));
    })
}

fn sum<const N: usize>(terms: [u32; N]) -> u32 {
    terms.into_iter().fold(0, u32::wrapping_add)
}

fn choose(x: u32, y: u32, z: u32) -> u32 {
    x & y | !x & z
}

fn majority(x: u32, y: u32, z: u32) -> u32 {
    x & y | (x | y) & z
}

fn sha1_rounds(f: &Fields, mix: impl Fn(u32, u32, u32) -> u32 + Copy + 'static) -> Option<Instruction> {
    update(ternary(f, Class::Sha1Rounds)?, move |[mut a, mut b, mut c, mut d], [mut e, ..], schedule| {
        for word in schedule {
            (a, b, c, d, e) = (sum([a.rotate_left(5), mix(b, c, d), e, word]), a, b.rotate_left(30), c, d);
        }
        [a, b, c, d]
    })
}

fn sha1_schedule1(d: Words, n: Words) -> Words {
    let next = |partial: u32, earlier: u32| (partial ^ earlier).rotate_left(1);
    let first = next(d[0], n[1]);
    [first, next(d[1], n[2]), next(d[2], n[3]), next(d[3], first)]
}

#[inline(always)]
fn sha256_rounds(mut abcd: Words, mut efgh: Words, schedule: Words) -> (Words, Words) {
    let sigma = |x: u32, [i, j, k]: [u32; 3]| x.rotate_right(i) ^ x.rotate_right(j) ^ x.rotate_right(k);
    for word in schedule {
        let ([a, b, c, d], [e, f, g, h]) = (abcd, efgh);
        let shared = sum([h, sigma(e, [6, 11, 25]), choose(e, f, g), word]);
        abcd = [sum([shared, sigma(a, [2, 13, 22]), majority(a, b, c)]), a, b, c];
        efgh = [sum([shared, d]), e, f, g];
    }
    (abcd, efgh)
}

fn sha256_schedule0(d: Words, n: Words) -> Words {
    let later = [d[1], d[2], d[3], n[0]];
    from_fn(|i| sum([d[i], later[i].rotate_right(7) ^ later[i].rotate_right(18) ^ later[i] >> 3]))
}

fn sha256_schedule1(d: Words, n: Words, m: Words) -> Words {
    let sigma = |x: u32| x.rotate_right(17) ^ x.rotate_right(19) ^ x >> 10;
    let (first, second) = (sum([d[0], n[1], sigma(m[2])]), sum([d[1], n[2], sigma(m[3])]));
    [first, second, sum([d[2], n[3], sigma(first)]), sum([d[3], m[0], sigma(second)])]
}
