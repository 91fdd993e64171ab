//! The layout of a number, and taking it apart.

use super::real::Real;
use super::{Env, fpcr, fpsr};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FloatFormat {
    /// Only conversions take it in ARMv8.0.
    Half,
    Single,
    Double,
}

impl FloatFormat {
    pub const fn bits(self) -> u32 {
        16 << self as u32
    }

    pub(super) const fn fraction_bits(self) -> u32 {
        match self {
            FloatFormat::Half => 10,
            FloatFormat::Single => 23,
            FloatFormat::Double => 52,
        }
    }

    /// The exponent field of infinities and NaNs.
    pub(super) const fn top_exponent(self) -> u64 {
        (self.sign_bit() - 1) >> self.fraction_bits()
    }

    pub(super) const fn bias(self) -> i32 {
        self.top_exponent() as i32 / 2
    }

    pub const fn sign_bit(self) -> u64 {
        1 << (self.bits() - 1)
    }

    const fn quiet_bit(self) -> u64 {
        1 << (self.fraction_bits() - 1)
    }

    pub(super) const fn is_negative(self, bits: u64) -> bool {
        bits & self.sign_bit() != 0
    }

    pub(super) const fn exponent(self, bits: u64) -> u64 {
        (bits >> self.fraction_bits()) & self.top_exponent()
    }

    pub(super) const fn fraction(self, bits: u64) -> u64 {
        bits & ((1 << self.fraction_bits()) - 1)
    }

    pub(super) const fn pack(self, negative: bool, exponent: u64, fraction: u64) -> u64 {
        self.zero(negative) | exponent << self.fraction_bits() | fraction
    }

    pub(super) const fn zero(self, negative: bool) -> u64 {
        if negative { self.sign_bit() } else { 0 }
    }

    pub(super) const fn two(self, negative: bool) -> u64 {
        self.pack(negative, self.bias() as u64 + 1, 0)
    }

    pub(super) const fn infinity(self, negative: bool) -> u64 {
        self.pack(negative, self.top_exponent(), 0)
    }

    pub(super) const fn largest(self, negative: bool) -> u64 {
        self.infinity(negative) - 1
    }

    pub(super) const fn default_nan(self) -> u64 {
        self.infinity(false) | self.quiet_bit()
    }

    /// `VFPExpandImm`: a sign, three bits of exponent and four of fraction.
    pub const fn expand_immediate(self, imm8: u32) -> u64 {
        let exponent = self.bias() - 3 + ((imm8 >> 4 & 7) ^ 4) as i32;
        self.pack(imm8 & 0x80 != 0, exponent as u64, (imm8 as u64 & 15) << (self.fraction_bits() - 4))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum FloatKind {
    Zero,
    /// Finite and not zero.
    Number,
    Infinity,
    QuietNan,
    SignallingNan,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct UnpackedFloat {
    pub kind: FloatKind,
    pub negative: bool,
    /// What was unpacked, or the zero that it was flushed to.
    pub bits: u64,
    /// Meaningful for zeros and numbers.
    pub value: Real,
}

impl UnpackedFloat {
    pub fn is_nan(&self) -> bool {
        matches!(self.kind, FloatKind::QuietNan | FloatKind::SignallingNan)
    }
}

impl Env {
    #[inline]
    pub(super) fn unpack(&mut self, format: FloatFormat, mut bits: u64) -> UnpackedFloat {
        let negative = format.is_negative(bits);
        let exponent = format.exponent(bits);
        let mut mantissa = format.fraction(bits);
        let kind = if exponent == 0 {
            if mantissa != 0 && self.flushes(format) {
                self.raise(fpsr::INPUT_DENORMAL);
                (bits, mantissa) = (format.zero(negative), 0);
            }
            if mantissa == 0 { FloatKind::Zero } else { FloatKind::Number }
        } else if exponent != format.top_exponent() || self.is_alternative(format) {
            mantissa |= 1 << format.fraction_bits();
            FloatKind::Number
        } else if mantissa == 0 {
            FloatKind::Infinity
        } else if mantissa & format.quiet_bit() != 0 {
            FloatKind::QuietNan
        } else {
            FloatKind::SignallingNan
        };
        let exponent = exponent.max(1) as i32 - format.bias() - format.fraction_bits() as i32;
        UnpackedFloat { kind, negative, bits, value: Real { negative, mantissa: mantissa.into(), exponent } }
    }

    /// The result if any operand is a NaN: the first signalling one made quiet, or else the first quiet one.
    #[inline]
    pub(super) fn propagate_nan(&mut self, format: FloatFormat, operands: &[UnpackedFloat]) -> Option<u64> {
        let first = |kind| operands.iter().find(|operand| operand.kind == kind);
        let nan =
            first(FloatKind::SignallingNan).inspect(|_| self.raise(fpsr::INVALID)).or(first(FloatKind::QuietNan))?;
        Some(if self.controls(fpcr::DEFAULT_NAN) { format.default_nan() } else { nan.bits | format.quiet_bit() })
    }

    pub(super) fn invalid(&mut self, format: FloatFormat) -> u64 {
        self.raise(fpsr::INVALID);
        format.default_nan()
    }
}
