//! Unrounded results, and rounding them.

use super::{Env, FloatFormat, fpsr};
use std::cmp::Ordering;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    TiesToEven,
    Up,
    Down,
    TowardZero,
    TiesAway,
    /// Truncates, then sets the last bit if anything was lost, so that a second rounding does no harm.
    ToOdd,
}

impl Rounding {
    /// The two-bit encoding of FPCR and of the conversion instructions.
    #[inline]
    pub const fn decode(bits: u32) -> Rounding {
        [Rounding::TiesToEven, Rounding::Up, Rounding::Down, Rounding::TowardZero][bits as usize & 3]
    }

    /// Whether a truncated magnitude goes up by one, given how what it lost compares with a half.
    #[inline]
    pub(super) fn increments(self, negative: bool, odd: bool, inexact: bool, against_half: Ordering) -> bool {
        match self {
            Rounding::TiesToEven => against_half.is_gt() | (against_half.is_eq() & odd),
            Rounding::TiesAway => against_half.is_ge(),
            Rounding::Up => inexact & !negative,
            Rounding::Down => inexact & negative,
            Rounding::TowardZero => false,
            Rounding::ToOdd => inexact & !odd,
        }
    }

    /// Whether a result too large for its format becomes infinity rather than the largest number.
    pub(super) fn overflows_to_infinity(self, negative: bool) -> bool {
        match self {
            Rounding::TiesToEven | Rounding::TiesAway => true,
            Rounding::Up => !negative,
            Rounding::Down => negative,
            Rounding::TowardZero | Rounding::ToOdd => false,
        }
    }
}

/// `mantissa` × 2^`exponent`. An operation that loses bits sets the lowest one, far below where rounding cuts.
#[derive(Clone, Copy, Debug)]
pub(super) struct Real {
    pub negative: bool,
    pub mantissa: u128,
    pub exponent: i32,
}

impl Real {
    pub const fn integer(negative: bool, mantissa: u128) -> Real {
        Real { negative, mantissa, exponent: 0 }
    }

    pub const fn is_zero(self) -> bool {
        self.mantissa == 0
    }

    /// Times 2^`power`.
    pub const fn scaled(self, power: i32) -> Real {
        Real { exponent: self.exponent + power, ..self }
    }

    /// The exponent of the leading bit.
    pub const fn magnitude(self) -> i32 {
        self.exponent + 127 - self.mantissa.leading_zeros() as i32
    }

    /// The same non-zero value with its leading bit moved up to bit `top`.
    pub const fn normalised(self, top: u32) -> Real {
        let shift = self.mantissa.leading_zeros() - (127 - top);
        Real { mantissa: self.mantissa << shift, exponent: self.exponent - shift as i32, ..self }
    }

    pub fn plus(self, other: Real) -> Real {
        if self.is_zero() || other.is_zero() {
            return if other.is_zero() { self } else { other };
        }
        let (a, b) = (self.normalised(125), other.normalised(125));
        let (large, small) = if (a.exponent, a.mantissa) >= (b.exponent, b.mantissa) { (a, b) } else { (b, a) };
        let shift = (large.exponent - small.exponent).min(127) as u32;
        let aligned = small.mantissa >> shift | u128::from(small.mantissa.trailing_zeros() < shift);
        let mantissa = if a.negative == b.negative { large.mantissa + aligned } else { large.mantissa - aligned };
        Real { mantissa, ..large }
    }

    pub fn times(self, other: Real) -> Real {
        Real {
            negative: self.negative != other.negative,
            mantissa: self.mantissa * other.mantissa,
            exponent: self.exponent + other.exponent,
        }
    }

    pub fn over(self, divisor: Real) -> Real {
        let dividend = self.normalised(125);
        let quotient = dividend.mantissa / divisor.mantissa;
        Real {
            negative: self.negative != divisor.negative,
            mantissa: quotient | u128::from(quotient * divisor.mantissa != dividend.mantissa),
            exponent: dividend.exponent - divisor.exponent,
        }
    }

    pub fn root(self) -> Real {
        let even = self.normalised(124 + (self.magnitude() & 1) as u32);
        let root = even.mantissa.isqrt();
        Real { mantissa: root | u128::from(root * root != even.mantissa), exponent: even.exponent / 2, ..self }
    }

    /// The magnitude rounded to a whole number of 2^`unit`, and whether that lost anything. It must fit.
    #[inline]
    pub fn in_units(self, unit: i32, rounding: Rounding) -> (u128, bool) {
        const HALF: u128 = 1 << 127;
        let (whole, lost) = match unit - self.exponent {
            shift @ ..=0 => return (self.mantissa << -shift, false),
            shift @ 1..128 => (self.mantissa >> shift, self.mantissa << (128 - shift)),
            // No mantissa reaches bit 127, so this is less than half a unit.
            _ => (0, u128::from(!self.is_zero())),
        };
        let increment = rounding.increments(self.negative, whole & 1 == 1, lost != 0, lost.cmp(&HALF));
        (whole + u128::from(increment), lost != 0)
    }
}

impl Env {
    /// Rounds as FPCR says.
    pub(super) fn round(&mut self, format: FloatFormat, value: Real) -> u64 {
        self.round_as(format, value, self.rounding())
    }

    /// `FPRound`. Unlike x86, Arm decides that a result is tiny before rounding it.
    pub(super) fn round_as(&mut self, format: FloatFormat, value: Real, rounding: Rounding) -> u64 {
        let zero = format.zero(value.negative);
        if value.is_zero() {
            return zero;
        }
        let lowest_normal = 1 - format.bias();
        let tiny = value.magnitude() < lowest_normal;
        if tiny && self.flushes(format) {
            self.raise(fpsr::UNDERFLOW);
            return zero;
        }
        let exponent = value.magnitude().max(lowest_normal);
        let (mantissa, inexact) = value.in_units(exponent - format.fraction_bits() as i32, rounding);
        // The mantissa's leading one, and any carry from rounding, add to the exponent field.
        let magnitude = (((exponent - lowest_normal) as u64) << format.fraction_bits()) + mantissa as u64;
        if self.is_alternative(format) {
            if magnitude >= format.sign_bit() {
                self.raise(fpsr::INVALID);
                return zero | (format.sign_bit() - 1);
            }
        } else if magnitude >= format.infinity(false) {
            return self.overflow(format, value.negative, rounding);
        }
        if inexact {
            self.raise(if tiny { fpsr::INEXACT | fpsr::UNDERFLOW } else { fpsr::INEXACT });
        }
        zero | magnitude
    }

    pub(super) fn overflow(&mut self, format: FloatFormat, negative: bool, rounding: Rounding) -> u64 {
        self.raise(fpsr::OVERFLOW | fpsr::INEXACT);
        if rounding.overflows_to_infinity(negative) { format.infinity(negative) } else { format.largest(negative) }
    }
}
