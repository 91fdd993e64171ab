//! The value of a 128-bit register.

use bytemuck::Pod;

/// Aligned bytes rather than a `u128`, so that the host keeps it in its own vector registers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C, align(16))]
pub struct Vector(pub [u8; 16]);

impl Vector {
    /// Views it as a 16-byte array of lanes, such as `[u16; 8]`.
    #[inline(always)]
    pub fn lanes<Lanes: Pod>(self) -> Lanes {
        bytemuck::cast(self.0)
    }

    #[inline(always)]
    pub fn from_lanes<Lanes: Pod>(lanes: Lanes) -> Vector {
        Vector(bytemuck::cast(lanes))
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

impl From<u128> for Vector {
    #[inline(always)]
    fn from(value: u128) -> Vector {
        Vector(value.to_le_bytes())
    }
}

impl From<Vector> for u128 {
    #[inline(always)]
    fn from(vector: Vector) -> u128 {
        u128::from_le_bytes(vector.0)
    }
}
