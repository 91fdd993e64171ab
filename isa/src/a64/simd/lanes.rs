//! Vectors as arrays of a fixed length, which the compiler turns into the host's own vector instructions.

use crate::Vector;
use bytemuck::{Pod, Zeroable};

/// The low `bytes` bytes set.
static MASKS: [Vector; 32] = {
    let mut masks = [Vector([0xff; 16]); 32];
    let mut bytes = 0;
    while bytes < 16 {
        masks[bytes] = Vector(((1_u128 << (8 * bytes)) - 1).to_le_bytes());
        bytes += 1;
    }
    masks
};

pub(in crate::a64) trait Lane: Pod {
    /// The logarithm of its size in bytes, plus [`SIGNED`] if it is.
    const CODE: u32;
    type Array: Pod + AsRef<[Self]> + AsMut<[Self]>;
}

pub(in crate::a64) const SIGNED: u32 = 4;

pub(in crate::a64) trait Narrow: Lane {
    type Wide: Lane;
    type Half: Pod + AsRef<[Self]> + AsMut<[Self]>;
    fn widen(self) -> Self::Wide;
    fn truncate(wide: Self::Wide) -> Self;
}

pub(in crate::a64) type Wide<T> = <T as Narrow>::Wide;

macro_rules! lanes {
    ($($lane:ty $(=> $wide:ty)?),+) => {$(
        impl Lane for $lane {
            const CODE: u32 = size_of::<$lane>().ilog2() + if <$lane>::MIN == 0 { 0 } else { SIGNED };
            type Array = [$lane; 16 / size_of::<$lane>()];
        }

        $(impl Narrow for $lane {
            type Wide = $wide;
            type Half = [$lane; 8 / size_of::<$lane>()];

            #[inline(always)]
            fn widen(self) -> $wide {
                self.into()
            }

            #[inline(always)]
            fn truncate(wide: $wide) -> $lane {
                wide as $lane
            }
        })?
    )+};
}

lanes!(u8 => u16, u16 => u32, u32 => u64, u64, i8 => i16, i16 => i32, i32 => i64, i64);

#[inline(always)]
pub(in crate::a64) fn build<T: Lane>(lane: impl Fn(usize) -> T) -> Vector {
    let mut lanes = T::Array::zeroed();
    for index in 0..16 / size_of::<T>() {
        lanes.as_mut()[index] = lane(index);
    }
    Vector::from_lanes(lanes)
}

#[inline(always)]
pub(in crate::a64) fn map<T: Lane>(a: Vector, lane: impl Fn(T) -> T) -> Vector {
    let a: T::Array = a.lanes();
    build(|index| lane(a.as_ref()[index]))
}

#[inline(always)]
pub(in crate::a64) fn zip<T: Lane>(a: Vector, b: Vector, lane: impl Fn(T, T) -> T) -> Vector {
    let (a, b): (T::Array, T::Array) = (a.lanes(), b.lanes());
    build(|index| lane(a.as_ref()[index], b.as_ref()[index]))
}

/// Every lane, of any type that divides 16 bytes.
#[inline(always)]
pub(in crate::a64) fn splat<T: Pod>(value: T) -> Vector {
    let mut lanes = [0_u64; 2];
    bytemuck::cast_slice_mut(&mut lanes).fill(value);
    Vector::from_lanes(lanes)
}

/// The index wraps.
#[inline(always)]
pub(in crate::a64) fn element<T: Pod>(vector: &Vector, index: usize) -> T {
    bytemuck::pod_read_unaligned(&vector.0[index % (16 / size_of::<T>()) * size_of::<T>()..][..size_of::<T>()])
}

#[inline(always)]
pub(in crate::a64) fn set_element<T: Pod>(vector: &mut Vector, index: usize, value: T) {
    let start = index % (16 / size_of::<T>()) * size_of::<T>();
    vector.0[start..][..size_of::<T>()].copy_from_slice(bytemuck::bytes_of(&value));
}

#[inline(always)]
pub(in crate::a64) fn widen<T: Narrow>(half: T::Half) -> Vector {
    build(|index| half.as_ref()[index].widen())
}

#[inline(always)]
pub(in crate::a64) fn narrow<T: Narrow>(wide: Vector) -> u64 {
    let wide: <T::Wide as Lane>::Array = wide.lanes();
    let mut half = T::Half::zeroed();
    for index in 0..8 / size_of::<T>() {
        half.as_mut()[index] = T::truncate(wide.as_ref()[index]);
    }
    bytemuck::cast(half)
}

/// Zeros all but the low `bytes`.
#[inline(always)]
pub(in crate::a64) fn keep(vector: Vector, bytes: u8) -> Vector {
    zip(vector, MASKS[usize::from(bytes) % 32], |lane: u32, mask| lane & mask)
}

/// Whether they differ in the low `bytes`.
#[inline(always)]
pub(in crate::a64) fn differ(a: Vector, b: Vector, bytes: u8) -> bool {
    keep(zip(a, b, |a: u32, b| a ^ b), bytes) != Vector::default()
}

/// For each index, that byte of `table`, or zero past its end.
#[inline(always)]
#[allow(unsafe_code)]
pub(in crate::a64) fn look_up<const N: usize>(table: [Vector; N], indices: Vector) -> Vector {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("ssse3") {
        // SAFETY: the host has the one feature that the function needs.
        return unsafe { look_up_with_ssse3(&table, indices) };
    }
    look_up_bytewise(&table, indices)
}

#[inline(never)]
fn look_up_bytewise(table: &[Vector], indices: Vector) -> Vector {
    Vector(indices.0.map(|index| table.get(usize::from(index / 16)).map_or(0, |row| row.0[usize::from(index % 16)])))
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "ssse3")]
fn look_up_with_ssse3<const N: usize>(table: &[Vector; N], indices: Vector) -> Vector {
    use std::arch::x86_64::*;
    let (mut indices, mut found) = (indices.lanes(), _mm_setzero_si128());
    for row in table {
        // Any index above 15 gains the top bit, for which the shuffle gives zero.
        found = _mm_or_si128(found, _mm_shuffle_epi8(row.lanes(), _mm_adds_epu8(indices, _mm_set1_epi8(0x70))));
        indices = _mm_sub_epi8(indices, _mm_set1_epi8(16));
    }
    Vector::from_lanes(found)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_table_look_ups_give_zero_past_the_end() {
        let table = [0, 16, 32].map(|start| build(|index| !(start + index as u8)));
        for start in (0..=255).step_by(16) {
            let indices = build(|index| start + index as u8);
            let expected = map(indices, |index: u8| if index < 48 { !index } else { 0 });
            assert_eq!([look_up(table, indices), look_up_bytewise(&table, indices)], [expected; 2]);
        }
    }
}
