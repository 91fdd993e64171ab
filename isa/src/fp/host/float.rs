//! The host's two floating-point types, and what can be told from their values.

use crate::fp::FloatFormat;
use bytemuck::Pod;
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
    const FORMAT: FloatFormat;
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
            const FORMAT: FloatFormat = FloatFormat::$format;
            const ZERO: Self = 0.0;
            const SMALLEST_NORMAL: Self = $float::MIN_POSITIVE;
            const LARGEST: Self = $float::MAX;

            #[inline(always)]
            fn from_raw(bits: u64) -> Self {
                $float::from_bits(bits as $bits)
            }

            #[inline(always)]
            fn raw(self) -> u64 {
                self.to_bits().into()
            }

            #[inline(always)]
            fn abs(self) -> Self {
                $float::abs(self)
            }

            #[inline(always)]
            fn sqrt(self) -> Self {
                $float::sqrt(self)
            }

            #[inline(always)]
            fn mul_add(self, factor: Self, addend: Self) -> Self {
                $float::mul_add(self, factor, addend)
            }

            #[inline(always)]
            fn from_integer(value: i64) -> Self {
                value as $float
            }

            #[inline(always)]
            fn to_integer(self) -> i64 {
                self as i64
            }

            #[inline(always)]
            fn from_double(value: f64) -> Self {
                value as $float
            }

            #[inline(always)]
            fn to_double(self) -> f64 {
                self.into()
            }
        }
    };
}

float!(f32, u32, Single);
float!(f64, u64, Double);

// These use `&` and `|` where `&&` and `||` would keep the compiler from testing all lanes at once.

#[inline]
pub(super) fn is_finite<F: Float>(a: F) -> bool {
    a.abs() <= F::LARGEST
}

/// Finite, and not tiny even before it was rounded.
#[inline]
pub(super) fn is_well_inside<F: Float>(a: F) -> bool {
    (a.abs() > F::SMALLEST_NORMAL) & is_finite(a)
}

#[inline]
pub(super) fn is_subnormal<F: Float>(a: F) -> bool {
    (a.abs() < F::SMALLEST_NORMAL) & (a != F::ZERO)
}

#[inline]
pub(super) fn is_ordered<F: Float>(a: F, b: F) -> bool {
    (a <= b) | (a > b)
}

/// Taking the larger addend from a rounded sum is itself exact, so it gives the other only if nothing was lost.
#[inline]
pub(super) fn is_exact_sum<F: Float>(a: F, b: F, sum: F) -> bool {
    (sum - a == b) & (sum - b == a)
}

/// A factor is zero or a power of two, or they have so few bits that the product fits, given that it is in range.
#[inline]
pub(super) fn is_exact_product<F: Float>(a: F, b: F) -> bool {
    let spare = |factor: F| factor.raw().trailing_zeros().min(F::FORMAT.fraction_bits());
    let all = F::FORMAT.fraction_bits();
    spare(a) == all || spare(b) == all || spare(a) + spare(b) > all
}
