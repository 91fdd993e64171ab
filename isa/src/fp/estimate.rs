//! Eight-bit estimates of reciprocals and reciprocal square roots, which the architecture fixes to the bit.

use super::format::FloatKind;
use super::{Env, FloatFormat, fpsr};

/// For `a`/512 in [1/2, 1), the reciprocal in 256ths.
fn reciprocal(a: u64) -> u64 {
    ((1 << 19) / (a * 2 + 1)).div_ceil(2)
}

/// For `a`/512 in [1/4, 1), the reciprocal square root in 256ths.
fn reciprocal_root(a: u64) -> u64 {
    let midpoint = if a < 256 { a * 2 + 1 } else { (a | 1) * 2 };
    (((1 << 28) - 1) / midpoint).isqrt().div_ceil(2)
}

pub fn unsigned_reciprocal_estimate(a: u32) -> u32 {
    if a >> 31 == 0 { u32::MAX } else { (reciprocal(u64::from(a >> 23)) as u32) << 23 }
}

pub fn unsigned_root_estimate(a: u32) -> u32 {
    if a >> 30 == 0 { u32::MAX } else { (reciprocal_root(u64::from(a >> 23)) as u32) << 23 }
}

/// Packs `estimate`/256 × 2^`exponent`, which is exact even where it is subnormal.
fn pack(format: FloatFormat, negative: bool, estimate: u64, exponent: i32) -> u64 {
    let mantissa = estimate << (format.fraction_bits() - 8);
    match exponent + format.bias() {
        biased @ 1.. => format.pack(negative, biased as u64, format.fraction(mantissa)),
        biased => format.pack(negative, 0, mantissa >> (1 - biased)),
    }
}

impl Env {
    pub fn reciprocal_estimate(&mut self, format: FloatFormat, a: u64) -> u64 {
        let a = self.unpack(format, a);
        let exponent = -1 - a.value.magnitude();
        self.propagate_nan(format, &[a]).unwrap_or_else(|| match a.kind {
            FloatKind::Infinity => format.zero(a.negative),
            FloatKind::Zero => {
                self.raise(fpsr::DIVIDE_BY_ZERO);
                format.infinity(a.negative)
            }
            _ if exponent > format.bias() => self.overflow(format, a.negative, self.rounding()),
            _ if exponent <= -format.bias() && self.flushes(format) => {
                self.raise(fpsr::UNDERFLOW);
                format.zero(a.negative)
            }
            _ => pack(format, a.negative, reciprocal(a.value.normalised(63).mantissa as u64 >> 55), exponent),
        })
    }

    pub fn root_estimate(&mut self, format: FloatFormat, a: u64) -> u64 {
        let a = self.unpack(format, a);
        self.propagate_nan(format, &[a]).unwrap_or_else(|| match a.kind {
            FloatKind::Zero => {
                self.raise(fpsr::DIVIDE_BY_ZERO);
                format.infinity(a.negative)
            }
            _ if a.negative => self.invalid(format),
            FloatKind::Infinity => 0,
            _ => {
                let magnitude = a.value.magnitude();
                let scaled = a.value.normalised(63).mantissa as u64 >> (56 - (magnitude & 1));
                pack(format, false, reciprocal_root(scaled), -1 - (magnitude >> 1))
            }
        })
    }

    /// `FPRecpX`: a power of two that scales `a` to near one.
    pub fn reciprocal_exponent(&mut self, format: FloatFormat, a: u64) -> u64 {
        let a = self.unpack(format, a);
        let exponent = format.top_exponent() - format.exponent(a.bits).max(1);
        self.propagate_nan(format, &[a]).unwrap_or(format.pack(a.negative, exponent, 0))
    }
}
