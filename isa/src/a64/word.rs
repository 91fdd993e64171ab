//! Arithmetic on W and X registers. `wide` is a constant wherever speed matters.

pub(super) const LSL: u32 = 0;
pub(super) const LSR: u32 = 1;
pub(super) const ASR: u32 = 2;
pub(super) const ROR: u32 = 3;
/// Stands for any shift by zero.
pub(super) const UNSHIFTED: u32 = 4;

#[inline(always)]
pub(super) const fn width(wide: bool) -> u32 {
    if wide { 64 } else { 32 }
}

#[inline(always)]
pub(super) fn fit(wide: bool, value: u64) -> u64 {
    if wide { value } else { u64::from(value as u32) }
}

#[inline(always)]
pub(super) fn signed(wide: bool, value: u64) -> i64 {
    if wide { value as i64 } else { i64::from(value as i32) }
}

/// The low `count` bits, for a count of 1 to 64.
pub(super) fn ones(count: u32) -> u64 {
    u64::MAX >> (64 - count)
}

/// The amount is taken modulo the width. Bits above the width are left unspecified.
#[inline(always)]
pub(super) fn shift(wide: bool, kind: u32, value: u64, amount: u32) -> u64 {
    let amount = amount % width(wide);
    match kind {
        LSL => value << amount,
        LSR => fit(wide, value) >> amount,
        ASR => (signed(wide, value) >> amount) as u64,
        ROR if wide => value.rotate_right(amount),
        ROR => (value as u32).rotate_right(amount).into(),
        _ => value,
    }
}

/// `option` runs through UXTB, UXTH, UXTW, UXTX, SXTB, SXTH, SXTW and SXTX.
#[inline(always)]
pub(super) fn extend(option: u32, value: u64) -> u64 {
    let unused = 64 - (8 << (option & 3));
    if option & 4 != 0 { ((value << unused) as i64 >> unused) as u64 } else { value << unused >> unused }
}

#[inline(always)]
pub(super) fn flags(wide: bool, result: u64, carry: bool, overflow: bool) -> u8 {
    let result = signed(wide, result);
    u8::from(result < 0) << 3 | u8::from(result == 0) << 2 | u8::from(carry) << 1 | u8::from(overflow)
}

/// The result and its NZCV.
#[inline(always)]
pub(super) fn add_or_subtract(wide: bool, subtract: bool, a: u64, b: u64) -> (u64, u8) {
    let (a, b) = (fit(wide, a), fit(wide, b));
    let result = fit(wide, if subtract { a.wrapping_sub(b) } else { a.wrapping_add(b) });
    let (carry, same_sign) = if subtract { (a >= b, a ^ b) } else { (result < a, !(a ^ b)) };
    (result, flags(wide, result, carry, signed(wide, same_sign & (a ^ result)) < 0))
}

/// A condition code, as one bit for each value of NZCV under which it holds.
pub(super) fn condition_table(code: u32) -> u64 {
    let holds_for = |nzcv: &u64| {
        let [n, z, c, v] = [8, 4, 2, 1].map(|bit| nzcv & bit != 0);
        let base = [z, c, n, v, c && !z, n == v, n == v && !z, true][code as usize >> 1];
        base != (code & 1 == 1 && code != 15)
    };
    (0..16).filter(holds_for).map(|nzcv| 1 << nzcv).sum()
}

/// Looks `nzcv` up in a [`condition_table`] in the low 16 bits of `table`.
#[inline(always)]
pub(super) fn holds(table: u64, nzcv: u8) -> bool {
    table.wrapping_shr(nzcv.into()) & 1 != 0
}
