//! Bitfields, shifts, reversals, bit counts and checksums.

use super::word::{ASR, LSL, LSR, ROR, fit, ones, shift, signed, width};
use crate::decode::{Fields, Form, Instruction};
use crate::{Class, Role};

#[rustfmt::skip]
pub(super) static FORMS: &[Form] = &[
    Form::new("sbfm",           "x 00 100110 w rrrrrr ssssss nnnnn ddddd", signed_field),
    Form::new("bfm",            "x 01 100110 w rrrrrr ssssss nnnnn ddddd", insert_field),
    Form::new("ubfm",           "x 10 100110 w rrrrrr ssssss nnnnn ddddd", unsigned_field),
    Form::new("extr",           "x 00 100111 w 0 mmmmm ssssss nnnnn ddddd", extract),
    Form::new("shift register", "x 0 0 11010110 mmmmm 0010 hh nnnnn ddddd", shift_register),
    Form::new("rbit/rev",       "x 1 0 11010110 00000 0000 oo nnnnn ddddd", reverse),
    Form::new("clz",            "x 1 0 11010110 00000 000100 nnnnn ddddd", |f| {
        unary(f, Class::CountLeading, |wide, value| (fit(wide, value).leading_zeros() - (64 - width(wide))).into())
    }),
    Form::new("cls",            "x 1 0 11010110 00000 000101 nnnnn ddddd", |f| unary(f, Class::CountLeading, leading_sign_bits)),
    Form::new("crc32",          "x 0 0 11010110 mmmmm 010 c ss nnnnn ddddd", checksum),
];

/// `length` bits that move from position `from` to position `to`, one of which is 0.
struct Field {
    from: u32,
    to: u32,
    length: u32,
    width: u32,
}

impl Field {
    fn decode(f: &Fields) -> Option<Field> {
        let (rotation, top, width) = (f.get('r'), f.get('s'), width(f.flag('x')));
        if f.flag('x') != f.flag('w') || rotation >= width || top >= width {
            return None;
        }
        Some(match top >= rotation {
            true => Field { from: rotation, to: 0, length: top - rotation + 1, width },
            false => Field { from: 0, to: width - rotation, length: top + 1, width },
        })
    }

    fn class(&self, signed: bool) -> Class {
        match (self.from, self.to, self.length) {
            (from, 0, length) if from + length == self.width => Class::ShiftImmediate,
            (0, to, length) if to + length == self.width && !signed => Class::ShiftImmediate,
            (0, 0, 8 | 16 | 32) => Class::Extend,
            _ => Class::Bitfield,
        }
    }

    /// Declares it as a 64-bit rotation in `short[0]` and a mask in `imm`.
    fn rotate_and_mask(&self, instruction: Instruction) -> Instruction {
        instruction.short(0, (64 + self.from - self.to) % 64).imm(ones(self.length) << self.to)
    }
}

fn unsigned_field(f: &Fields) -> Option<Instruction> {
    let field = Field::decode(f)?;
    let instruction = field.rotate_and_mask(Instruction::new(field.class(false)).d(f.x('d')).n(f.x('n')));
    instruction.run(|cpu, op| cpu.set_x(op.d, cpu.x(op.n).rotate_right(op.short[0].into()) & op.imm))
}

fn insert_field(f: &Fields) -> Option<Instruction> {
    let instruction = Instruction::new(Class::BitfieldInsert).d_as(f.x('d'), Role::Merged).n(f.x('n'));
    let instruction = Field::decode(f)?.rotate_and_mask(instruction);
    specialise!(WIDE: bool = f.flag('x') => instruction.run(|cpu, op| {
        cpu.set_x(op.d, fit(WIDE, cpu.x(op.d) & !op.imm | cpu.x(op.n).rotate_right(op.short[0].into()) & op.imm));
    }))
}

fn signed_field(f: &Fields) -> Option<Instruction> {
    let field = Field::decode(f)?;
    let instruction = Instruction::new(field.class(true)).d(f.x('d')).n(f.x('n'));
    let instruction = instruction.short(0, 64 - field.from - field.length).short(1, 64 - field.length - field.to);
    instruction.imm(ones(field.width) & u64::MAX << field.to).run(|cpu, op| {
        let at_top = cpu.x(op.n).wrapping_shl(op.short[0].into()) as i64;
        cpu.set_x(op.d, at_top.wrapping_shr(op.short[1].into()) as u64 & op.imm);
    })
}

fn extract(f: &Fields) -> Option<Instruction> {
    if f.flag('x') != f.flag('w') || f.get('s') >= width(f.flag('x')) {
        return None;
    }
    let rotates = f.x('n') == f.x('m');
    let instruction = Instruction::new(if rotates { Class::Rotate } else { Class::Extract }).d(f.x('d')).n(f.x('n'));
    let instruction = instruction.short(0, f.get('s'));
    specialise!(WIDE: bool = f.flag('x') => match rotates {
        true => instruction.run(|cpu, op| cpu.set_x(op.d, shift(WIDE, ROR, cpu.x(op.n), op.short[0].into()))),
        false => instruction.m(f.x('m')).run(|cpu, op| {
            let joined = u128::from(cpu.x(op.n)) << width(WIDE) | u128::from(fit(WIDE, cpu.x(op.m)));
            cpu.set_x(op.d, fit(WIDE, (joined >> (op.short[0] % 64)) as u64));
        }),
    })
}

fn shift_register(f: &Fields) -> Option<Instruction> {
    let instruction = Instruction::new(Class::ShiftRegister).d(f.x('d')).n(f.x('n')).m(f.x('m'));
    specialise!(WIDE: bool = f.flag('x') =>
    specialise!(KIND: u32 = f.get('h'), [LSL, LSR, ASR, ROR] => instruction.run(|cpu, op| {
        cpu.set_x(op.d, fit(WIDE, shift(WIDE, KIND, cpu.x(op.n), cpu.x(op.m) as u32)));
    })))
}

fn unary(f: &Fields, class: Class, operation: impl Fn(bool, u64) -> u64 + Copy + 'static) -> Option<Instruction> {
    let instruction = Instruction::new(class).d(f.x('d')).n(f.x('n'));
    specialise!(WIDE: bool = f.flag('x') =>
        instruction.run(move |cpu, op| cpu.set_x(op.d, fit(WIDE, operation(WIDE, cpu.x(op.n))))))
}

fn reverse(f: &Fields) -> Option<Instruction> {
    const EVEN_BYTES: u64 = 0x00ff_00ff_00ff_00ff;
    match f.get('o') {
        0 => unary(f, Class::Reverse, |wide, value| value.reverse_bits() >> (64 - width(wide))),
        1 => unary(f, Class::Reverse, |_, value| (value & EVEN_BYTES) << 8 | value >> 8 & EVEN_BYTES),
        2 => unary(f, Class::Reverse, |_, value| value.swap_bytes().rotate_right(32)),
        _ if f.flag('x') => unary(f, Class::Reverse, |_, value| value.swap_bytes()),
        _ => None,
    }
}

fn leading_sign_bits(wide: bool, value: u64) -> u64 {
    let value = signed(wide, value);
    ((value ^ value >> 63).leading_zeros() - (64 - width(wide)) - 1).into()
}

/// The remainder of each byte, for the reflected polynomials of CRC-32 and CRC-32C.
static REMAINDERS: [[u32; 256]; 2] = [remainders(0xedb8_8320), remainders(0x82f6_3b78)];

const fn remainders(polynomial: u32) -> [u32; 256] {
    let (mut table, mut step) = ([0; 256], 0);
    while step < 256 * 8 {
        let value = if step % 8 == 0 { step as u32 / 8 } else { table[step / 8] };
        table[step / 8] = value >> 1 ^ if value & 1 != 0 { polynomial } else { 0 };
        step += 1;
    }
    table
}

fn checksum(f: &Fields) -> Option<Instruction> {
    if f.flag('x') != (f.get('s') == 3) {
        return None;
    }
    let instruction = Instruction::new(Class::Crc).d(f.x('d')).n_as(f.x('n'), Role::Accumulator).m(f.x('m'));
    instruction.short(0, 1 << f.get('s')).short(1, f.get('c')).run(|cpu, op| {
        let table = &REMAINDERS[usize::from(op.short[1] & 1)];
        let bytes = cpu.x(op.m).to_le_bytes().into_iter().take(op.short[0].into());
        let crc = bytes.fold(cpu.x(op.n) as u32, |crc, byte| crc >> 8 ^ table[usize::from(crc as u8 ^ byte)]);
        cpu.set_x(op.d, crc.into());
    })
}
