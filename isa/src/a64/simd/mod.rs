//! Advanced SIMD on integers.
//!
//! The patterns here and in [`float`](super::float) share their letters: `q` picks 128 bits or the upper half, `z` is
//! the element size and `u` usually means unsigned. Bit 28 picks the scalar form; it is spelt `s` where that form
//! takes any size, and `w` where it takes only 64 bits. `k` and `h` name one element of the second source.

/// Evaluates `body` with `NAME` the lane type whose [`Lane::CODE`](lanes::Lane::CODE) is `code`. Any other is reserved.
macro_rules! for_lanes {
    ($name:ident = $code:expr, [$($lane:ty),+] => $body:expr) => {
        match $code {
            $(code if code == <$lane as $crate::a64::simd::lanes::Lane>::CODE => {
                type $name = $lane;
                $body
            })+
            _ => None,
        }
    };
}

pub(super) mod arithmetic;
pub(super) mod arrangement;
pub(super) mod bitwise;
pub(super) mod compare;
pub(super) mod copy;
pub(super) mod lanes;
pub(super) mod multiply;
pub(super) mod narrow;
pub(super) mod permute;
pub(super) mod reduce;
pub(super) mod saturating;
pub(super) mod shift;
pub(super) mod widen;
