//! The host's FPU, wherever it provably gives Arm's result and flags.
//!
//! Rust's arithmetic is IEEE 754 rounded to nearest, as Arm's is by default. The two differ only in NaNs, and in
//! flags, which we cannot read cheaply. So a host result stands when it shows that no flag but Inexact can be
//! due, and Inexact is either set already (it is sticky, and soon set in most programs) or provably not due.

use super::{Env, Extremum, Fixed, Format, Rounding, fpcr, fpsr};
use bytemuck::Pod;
use std::array::from_fn;
use std::cmp::Ordering;
use std::ops::{Add, Div, Mul, Neg, Sub};

pub trait Float:
    Pod
    + PartialOrd
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
{
    const FORMAT: Format;
    const ZERO: Self;
    const SMALLEST_NORMAL: Self;
    const LARGEST: Self;
    /// Takes the low bits.
    fn from_raw(bits: u64) -> Self;
    fn raw(self) -> u64;
    fn abs(self) -> Self;
    fn sqrt(self) -> Self;
    fn mul_add(self, factor: Self, addend: Self) -> Self;
    fn from_integer(value: i64) -> Self;
    /// Truncates and saturates.
    fn to_integer(self) -> i64;
    fn from_double(value: f64) -> Self;
    fn to_double(self) -> f64;
}

macro_rules! float {
    ($float:ident, $bits:ty, $format:ident) => {
        impl Float for $float {
            const FORMAT: Format = Format::$format;
            const ZERO: Self = 0.0;
            const SMALLEST_NORMAL: Self = $float::MIN_POSITIVE;
            const LARGEST: Self = $float::MAX;

            fn from_raw(bits: u64) -> Self {
                $float::from_bits(bits as $bits)
            }

            fn raw(self) -> u64 {
                self.to_bits().into()
            }

            fn abs(self) -> Self {
                $float::abs(self)
            }

            fn sqrt(self) -> Self {
                $float::sqrt(self)
            }

            #[inline(always)]
            fn mul_add(self, factor: Self, addend: Self) -> Self {
                $float::mul_add(self, factor, addend)
            }

            fn from_integer(value: i64) -> Self {
                value as $float
            }

            fn to_integer(self) -> i64 {
                self as i64
            }

            fn from_double(value: f64) -> Self {
                value as $float
            }

            fn to_double(self) -> f64 {
                self.into()
            }
        }
    };
}

float!(f32, u32, Single);
float!(f64, u64, Double);

// These use `&` and `|` where `&&` and `||` would keep the compiler from testing all lanes at once.

fn is_finite<F: Float>(a: F) -> bool {
    a.abs() <= F::LARGEST
}

/// Finite, and not tiny even before it was rounded.
fn is_well_inside<F: Float>(a: F) -> bool {
    (a.abs() > F::SMALLEST_NORMAL) & is_finite(a)
}

fn is_subnormal<F: Float>(a: F) -> bool {
    (a.abs() < F::SMALLEST_NORMAL) & (a != F::ZERO)
}

fn is_ordered<F: Float>(a: F, b: F) -> bool {
    (a <= b) | (a > b)
}

/// Taking the larger addend from a rounded sum is itself exact, so it gives the other only if nothing was lost.
fn is_exact_sum<F: Float>(a: F, b: F, sum: F) -> bool {
    (sum - a == b) & (sum - b == a)
}

/// The factors have so few significant bits that the product fits, given that it is in range.
fn is_exact_product<F: Float>(a: F, b: F) -> bool {
    let spare = |factor: F| factor.raw().trailing_zeros().min(F::FORMAT.fraction_bits());
    a == F::ZERO || b == F::ZERO || spare(a) + spare(b) > F::FORMAT.fraction_bits()
}

/// One lane of an instruction. An operation ignores the operands that it has no use for.
pub trait Operation {
    /// Whether the rounding mode and the Inexact flag concern it.
    const ROUNDS: bool = true;

    /// The definition.
    fn exact(env: &mut Env, format: Format, a: u64, b: u64, c: u64) -> u64;

    fn host<F: Float>(a: F, b: F, c: F) -> F;

    #[inline(always)]
    fn host_lanes<F: Float, const N: usize>(a: [F; N], b: [F; N], c: [F; N]) -> [F; N] {
        from_fn(|lane| Self::host(a[lane], b[lane], c[lane]))
    }

    /// With FPCR at its default, the host's `result` is right, and no flag but Inexact can be due.
    fn is_ordinary<F: Float>(a: F, b: F, result: F) -> bool;

    /// An ordinary `result` certainly lost nothing.
    fn is_exact<F: Float>(_a: F, _b: F, _c: F, _result: F) -> bool {
        !Self::ROUNDS
    }
}

/// Applies an operation to each lane.
#[inline(always)]
pub fn apply<O: Operation, F: Float, const N: usize>(env: &mut Env, a: [F; N], b: [F; N], c: [F; N]) -> [F; N] {
    let result = O::host_lanes(a, b, c);
    let ordinary = (0..N).fold(true, |all, lane| all & O::is_ordinary(a[lane], b[lane], result[lane]));
    let settled = !O::ROUNDS || (!env.controls(fpcr::ROUNDING) & (env.fpsr & fpsr::INEXACT != 0));
    if ordinary & settled & !env.controls(fpcr::FLUSH_TO_ZERO) {
        result
    } else {
        std::hint::cold_path();
        from_fn(|lane| check::<O, F>(env, a[lane], b[lane], c[lane], result[lane]))
    }
}

#[inline(never)]
fn check<O: Operation, F: Float>(env: &mut Env, a: F, b: F, c: F, result: F) -> F {
    let stands = O::is_ordinary(a, b, result)
        && !env.controls(fpcr::ROUNDING)
        && !(env.controls(fpcr::FLUSH_TO_ZERO) && [a, b, c, result].into_iter().any(is_subnormal))
        && (env.fpsr & fpsr::INEXACT != 0 || O::is_exact(a, b, c, result));
    if stands { result } else { F::from_raw(O::exact(env, F::FORMAT, a.raw(), b.raw(), c.raw())) }
}

pub struct Sum;

impl Operation for Sum {
    fn exact(env: &mut Env, format: Format, a: u64, b: u64, _: u64) -> u64 {
        env.add(format, a, b)
    }

    fn host<F: Float>(a: F, b: F, _: F) -> F {
        a + b
    }

    /// A tiny sum is always exact, so it cannot underflow.
    fn is_ordinary<F: Float>(_: F, _: F, result: F) -> bool {
        is_finite(result)
    }

    fn is_exact<F: Float>(a: F, b: F, _: F, result: F) -> bool {
        is_exact_sum(a, b, result)
    }
}

pub struct Difference;

impl Operation for Difference {
    fn exact(env: &mut Env, format: Format, a: u64, b: u64, _: u64) -> u64 {
        env.subtract(format, a, b)
    }

    fn host<F: Float>(a: F, b: F, _: F) -> F {
        a - b
    }

    fn is_ordinary<F: Float>(_: F, _: F, result: F) -> bool {
        is_finite(result)
    }

    fn is_exact<F: Float>(a: F, b: F, _: F, result: F) -> bool {
        is_exact_sum(a, -b, result)
    }
}

pub struct Product;

impl Operation for Product {
    fn exact(env: &mut Env, format: Format, a: u64, b: u64, _: u64) -> u64 {
        env.multiply(format, a, b)
    }

    fn host<F: Float>(a: F, b: F, _: F) -> F {
        a * b
    }

    fn is_ordinary<F: Float>(a: F, b: F, result: F) -> bool {
        ((result.abs() > F::SMALLEST_NORMAL) | (a == F::ZERO) | (b == F::ZERO)) & is_finite(result)
    }

    fn is_exact<F: Float>(a: F, b: F, _: F, _: F) -> bool {
        is_exact_product(a, b)
    }
}

/// `a` × `b` + `c`, rounded once.
pub struct MultiplyAdd;

impl Operation for MultiplyAdd {
    fn exact(env: &mut Env, format: Format, a: u64, b: u64, c: u64) -> u64 {
        env.multiply_add(format, a, b, c)
    }

    #[inline(always)]
    fn host<F: Float>(a: F, b: F, c: F) -> F {
        a.mul_add(b, c)
    }

    /// A portable x86-64 build may not assume the instruction, and would call the C library for each lane.
    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    #[allow(unsafe_code)]
    fn host_lanes<F: Float, const N: usize>(a: [F; N], b: [F; N], c: [F; N]) -> [F; N] {
        #[target_feature(enable = "fma")]
        fn fused<F: Float, const N: usize>(a: [F; N], b: [F; N], mut c: [F; N]) -> [F; N] {
            for lane in 0..N {
                c[lane] = a[lane].mul_add(b[lane], c[lane]);
            }
            c
        }

        if is_x86_feature_detected!("fma") {
            // SAFETY: the host has the one feature that `fused` needs.
            unsafe { fused(a, b, c) }
        } else {
            std::hint::cold_path();
            from_fn(|lane| Self::host(a[lane], b[lane], c[lane]))
        }
    }

    fn is_ordinary<F: Float>(a: F, b: F, result: F) -> bool {
        Product::is_ordinary(a, b, result)
    }

    fn is_exact<F: Float>(a: F, b: F, c: F, result: F) -> bool {
        Product::is_ordinary(a, b, a * b) && is_exact_product(a, b) && is_exact_sum(a * b, c, result)
    }
}

/// `frecps`, or with `ROOT`, `frsqrts`.
pub struct Step<const ROOT: bool>;

impl<const ROOT: bool> Operation for Step<ROOT> {
    fn exact(env: &mut Env, format: Format, a: u64, b: u64, _: u64) -> u64 {
        if ROOT { env.root_step(format, a, b) } else { env.reciprocal_step(format, a, b) }
    }

    fn host<F: Float>(a: F, b: F, c: F) -> F {
        Self::host_lanes([a], [b], [c])[0]
    }

    #[inline(always)]
    fn host_lanes<F: Float, const N: usize>(a: [F; N], b: [F; N], _: [F; N]) -> [F; N] {
        let (constant, scale) = if ROOT { (3.0, 0.5) } else { (2.0, 1.0) };
        let fused = MultiplyAdd::host_lanes(a.map(F::neg), b, [F::from_double(constant); N]);
        fused.map(|lane| lane * F::from_double(scale))
    }

    /// The constant's last bit is so large that what is left of it cannot be tiny.
    fn is_ordinary<F: Float>(_: F, _: F, result: F) -> bool {
        is_finite(result)
    }
}

pub struct Quotient;

impl Operation for Quotient {
    fn exact(env: &mut Env, format: Format, a: u64, b: u64, _: u64) -> u64 {
        env.divide(format, a, b)
    }

    fn host<F: Float>(a: F, b: F, _: F) -> F {
        a / b
    }

    fn is_ordinary<F: Float>(a: F, _: F, result: F) -> bool {
        ((result.abs() > F::SMALLEST_NORMAL) | (a == F::ZERO)) & is_finite(result)
    }

    fn is_exact<F: Float>(a: F, b: F, _: F, result: F) -> bool {
        a == F::ZERO || (is_well_inside(a) && is_exact_product(result, b) && result * b == a)
    }
}

pub struct Root;

impl Operation for Root {
    fn exact(env: &mut Env, format: Format, a: u64, _: u64, _: u64) -> u64 {
        env.square_root(format, a)
    }

    fn host<F: Float>(a: F, _: F, _: F) -> F {
        a.sqrt()
    }

    fn is_ordinary<F: Float>(_: F, _: F, result: F) -> bool {
        is_finite(result)
    }
}

/// `fmin` and `fmax`, or with `NUMBER`, `fminnm` and `fmaxnm`.
pub struct MinMax<const MAXIMUM: bool, const NUMBER: bool>;

impl<const MAXIMUM: bool, const NUMBER: bool> Operation for MinMax<MAXIMUM, NUMBER> {
    const ROUNDS: bool = false;

    fn exact(env: &mut Env, format: Format, a: u64, b: u64, _: u64) -> u64 {
        let which = if MAXIMUM { Extremum::Maximum } else { Extremum::Minimum };
        if NUMBER { env.extremum_number(format, which, a, b) } else { env.extremum(format, which, a, b) }
    }

    /// The two orders disagree only on zeros, where combining the signs picks the right one.
    fn host<F: Float>(a: F, b: F, _: F) -> F {
        let larger = |x: F, y: F| if x > y { x } else { y }.raw();
        let smaller = |x: F, y: F| if x < y { x } else { y }.raw();
        F::from_raw(if MAXIMUM { larger(a, b) & larger(b, a) } else { smaller(a, b) | smaller(b, a) })
    }

    fn is_ordinary<F: Float>(a: F, b: F, _: F) -> bool {
        is_ordered(a, b)
    }
}

/// All ones if `a` is greater than `b` or equal to it, as far as the parameters allow each.
pub struct Mask<const GREATER: bool, const EQUAL: bool>;

impl<const GREATER: bool, const EQUAL: bool> Operation for Mask<GREATER, EQUAL> {
    const ROUNDS: bool = false;

    fn exact(env: &mut Env, format: Format, a: u64, b: u64, _: u64) -> u64 {
        match env.compare(format, a, b, GREATER) {
            Some(Ordering::Greater) if GREATER => u64::MAX,
            Some(Ordering::Equal) if EQUAL => u64::MAX,
            _ => 0,
        }
    }

    fn host<F: Float>(a: F, b: F, _: F) -> F {
        F::from_raw(if (GREATER & (a > b)) | (EQUAL & (a == b)) { u64::MAX } else { 0 })
    }

    fn is_ordinary<F: Float>(a: F, b: F, _: F) -> bool {
        is_ordered(a, b)
    }
}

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
