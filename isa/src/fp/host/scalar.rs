//! Comparisons and conversions, whose flags are cheap to work out exactly.

use super::float::{Float, is_ordered, is_subnormal, is_well_inside};
use crate::fp::{Env, Fixed, Rounding, fpcr, fpsr};
use std::cmp::Ordering;

/// [`Env::compare`].
#[inline(always)]
pub fn compare<F: Float>(env: &mut Env, a: F, b: F, signalling: bool) -> Option<Ordering> {
    if is_ordered(a, b) && !env.controls(fpcr::FLUSH_TO_ZERO) {
        Some((i8::from(a > b) - i8::from(a < b)).cmp(&0))
    } else {
        env.compare(F::FORMAT, a.raw(), b.raw(), signalling)
    }
}

/// [`Env::convert`] between single and double precision, rounded as FPCR says.
#[inline(always)]
pub fn convert<F: Float, T: Float>(env: &mut Env, a: F) -> T {
    let result = T::from_double(a.to_double());
    if !env.controls(fpcr::ROUNDING) && ((is_well_inside(a) && is_well_inside(result)) || a.raw() == 0) {
        env.raise(if result.to_double() == a.to_double() { 0 } else { fpsr::INEXACT });
        result
    } else {
        T::from_raw(env.convert(F::FORMAT, T::FORMAT, a.raw(), env.rounding()))
    }
}

/// [`Env::float_to_fixed`].
#[inline(always)]
pub fn float_to_fixed<F: Float>(env: &mut Env, a: F, to: Fixed, rounding: Rounding) -> u64 {
    let truncated = a.to_integer();
    let whole = F::from_integer(truncated);
    let in_range = a.abs() < F::from_integer(1 << 62) && truncated.unsigned_abs() <= to.limit(truncated < 0);
    if in_range && to.fraction_bits == 0 && !is_subnormal(a) && (rounding == Rounding::TowardZero || whole == a) {
        env.raise(if whole == a { 0 } else { fpsr::INEXACT });
        truncated as u64 & to.mask()
    } else {
        env.float_to_fixed(F::FORMAT, a.raw(), to, rounding)
    }
}

/// [`Env::fixed_to_float`].
#[inline(always)]
pub fn fixed_to_float<F: Float>(env: &mut Env, from: Fixed, a: u64) -> F {
    let value = from.value(a);
    if from.fraction_bits == 0 && value.unsigned_abs() < 1 << 62 && !env.controls(fpcr::ROUNDING) {
        let result = F::from_integer(value as i64);
        env.raise(if result.to_integer() == value as i64 { 0 } else { fpsr::INEXACT });
        result
    } else {
        F::from_raw(env.fixed_to_float(from, a, F::FORMAT))
    }
}

/// [`Env::round_to_integral`].
#[inline(always)]
pub fn round_to_integral<F: Float>(env: &mut Env, a: F, rounding: Rounding, signal_inexact: bool) -> F {
    let (size, sign) = (a.abs(), a.raw() & F::FORMAT.sign_bit());
    let may_have_fraction = size < F::from_integer(1 << F::FORMAT.fraction_bits());
    if !may_have_fraction || is_subnormal(a) {
        return F::from_raw(env.round_to_integral(F::FORMAT, a.raw(), rounding, signal_inexact));
    }
    let whole = size.to_integer();
    let (rest, half) = (size - F::from_integer(whole), F::from_double(0.5));
    let increment = rounding.increments(
        sign != 0,
        whole & 1 == 1,
        rest != F::ZERO,
        rest.partial_cmp(&half).unwrap_or(Ordering::Less),
    );
    env.raise(if signal_inexact && rest != F::ZERO { fpsr::INEXACT } else { 0 });
    F::from_raw(F::from_integer(whole + i64::from(increment)).raw() | sign)
}
