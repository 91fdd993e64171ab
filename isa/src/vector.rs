//! The value of a 128-bit register.

use bytemuck::{Pod, must_cast, must_cast_mut, must_cast_ref, must_cast_slice, must_cast_slice_mut};
use std::{fmt, slice};

/// Given an array or an integer instead, the compiler takes it apart in general registers.
#[cfg(target_arch = "x86_64")]
type HostVector = std::arch::x86_64::__m128i;
#[cfg(not(target_arch = "x86_64"))]
type HostVector = u128;

#[derive(Clone, Copy)]
pub struct Vector(HostVector);

impl Vector {
    pub const ZERO: Vector = Vector::from_lanes(0_u128);

    /// Views it as a 16-byte array of lanes, such as `[u16; 8]`. Unlike `bytemuck::cast`, this stays free under
    /// debug assertions.
    #[inline(always)]
    pub const fn lanes<Lanes: Pod>(self) -> Lanes {
        must_cast(self.0)
    }

    #[inline(always)]
    pub const fn from_lanes<Lanes: Pod>(lanes: Lanes) -> Vector {
        Vector(must_cast(lanes))
    }

    /// One lane, of any type that divides 16 bytes. The index wraps.
    #[inline(always)]
    pub fn element<T: Pod>(&self, index: usize) -> T {
        must_cast_slice(slice::from_ref(&self.0))[index % (16 / size_of::<T>())]
    }

    #[inline(always)]
    pub fn set_element<T: Pod>(&mut self, index: usize, value: T) {
        must_cast_slice_mut(slice::from_mut(&mut self.0))[index % (16 / size_of::<T>())] = value;
    }

    #[inline(always)]
    pub fn bytes(&self) -> &[u8; 16] {
        must_cast_ref(&self.0)
    }

    #[inline(always)]
    pub fn bytes_mut(&mut self) -> &mut [u8; 16] {
        must_cast_mut(&mut self.0)
    }

    /// The first lane, with zeros above.
    #[inline(always)]
    pub fn padded<T: Pod>(value: T) -> Vector {
        let mut vector = Vector::ZERO;
        vector.set_element(0, value);
        vector
    }

    /// The low half, with zeros above.
    #[inline(always)]
    pub fn from_low(low: u64) -> Vector {
        Vector::from_lanes([low, 0])
    }

    #[inline(always)]
    pub fn low(self) -> u64 {
        self.lanes::<[u64; 2]>()[0]
    }
}

impl Default for Vector {
    #[inline(always)]
    fn default() -> Vector {
        Vector::ZERO
    }
}

impl PartialEq for Vector {
    #[inline(always)]
    fn eq(&self, other: &Vector) -> bool {
        u128::from(*self) == u128::from(*other)
    }
}

impl Eq for Vector {}

impl fmt::Debug for Vector {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:#034x}", u128::from(*self))
    }
}

impl From<u128> for Vector {
    #[inline(always)]
    fn from(value: u128) -> Vector {
        Vector::from_lanes(value.to_le_bytes())
    }
}

impl From<Vector> for u128 {
    #[inline(always)]
    fn from(vector: Vector) -> u128 {
        u128::from_le_bytes(vector.lanes())
    }
}
