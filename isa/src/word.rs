//! Arithmetic on W and X registers. `wide` is a constant wherever speed matters.

use crate::micro::{Condition, Shift};

#[inline(always)]
pub(crate) const fn width(wide: bool) -> u32 {
    if wide { 64 } else { 32 }
}

#[inline(always)]
pub(crate) fn fit(wide: bool, value: u64) -> u64 {
    if wide { value } else { u64::from(value as u32) }
}

#[inline(always)]
pub(crate) fn signed(wide: bool, value: u64) -> i64 {
    if wide { value as i64 } else { i64::from(value as i32) }
}

/// The low `count` bits, for a count of 1 to 64.
pub(crate) fn ones(count: u32) -> u64 {
    u64::MAX >> (64 - count)
}

/// The amount is taken modulo the width. Bits above the width are left unspecified.
#[inline(always)]
pub(crate) fn shift(wide: bool, kind: Shift, value: u64, amount: u32) -> u64 {
    let amount = amount % width(wide);
    match kind {
        Shift::Left => value << amount,
        Shift::Right => fit(wide, value) >> amount,
        Shift::RightSigned => (signed(wide, value) >> amount) as u64,
        Shift::RotateRight if wide => value.rotate_right(amount),
        Shift::RotateRight => (value as u32).rotate_right(amount).into(),
    }
}

/// The low 1, 2, 4 or 8 `bytes` of a value.
#[inline(always)]
pub(crate) fn extend(bytes: u8, signed: bool, value: u64) -> u64 {
    let unused = 64 - 8 * u32::from(bytes);
    let at_top = value.wrapping_shl(unused);
    if signed { (at_top as i64).wrapping_shr(unused) as u64 } else { at_top.wrapping_shr(unused) }
}

#[inline(always)]
pub(crate) fn flags(wide: bool, result: u64, carry: bool, overflow: bool) -> u8 {
    let result = signed(wide, result);
    u8::from(result < 0) << 3 | u8::from(result == 0) << 2 | u8::from(carry) << 1 | u8::from(overflow)
}

/// The result and its NZCV.
#[inline(always)]
pub(crate) fn add_or_subtract(wide: bool, subtract: bool, a: u64, b: u64) -> (u64, u8) {
    let (a, b) = (fit(wide, a), fit(wide, b));
    let result = fit(wide, if subtract { a.wrapping_sub(b) } else { a.wrapping_add(b) });
    let (carry, same_sign) = if subtract { (a >= b, a ^ b) } else { (result < a, !(a ^ b)) };
    (result, flags(wide, result, carry, signed(wide, same_sign & (a ^ result)) < 0))
}

pub(crate) const fn condition_holds(code: usize, nzcv: usize) -> bool {
    let (n, z, c, v) = (nzcv & 8 != 0, nzcv & 4 != 0, nzcv & 2 != 0, nzcv & 1 != 0);
    [z, c, n, v, c && !z, n == v, n == v && !z, true][code >> 1] != (code & 1 == 1 && code != 15)
}

/// The [`Condition::table`] of a field.
pub(crate) fn condition_table(code: u32) -> u64 {
    Condition(code as u8).table().into()
}

/// Looks `nzcv` up in a [`condition_table`] in the low 16 bits of `table`.
#[inline(always)]
pub(crate) fn holds(table: u64, nzcv: u8) -> bool {
    table.wrapping_shr(nzcv.into()) & 1 != 0
}
