//! Large arrays that take the host's memory only where they are written.

use bytemuck::Zeroable;
use memmap2::{MmapMut, MmapOptions};
use std::io;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;

/// A slice of zeros. Unlike the allocator's, it may be larger than the host's memory and swap together.
pub(crate) struct Zeroed<T> {
    items: NonNull<[T]>,
    _mapping: MmapMut,
}

impl<T: Zeroable> Zeroed<T> {
    pub fn new(count: usize) -> io::Result<Zeroed<T>> {
        const { assert!(align_of::<T>() <= super::PAGE_BYTES as usize) };
        let bytes = count.checked_mul(size_of::<T>()).ok_or(io::ErrorKind::OutOfMemory)?;
        let mut mapping = MmapOptions::new().len(bytes).no_reserve_swap().map_anon()?;
        let first = NonNull::new(mapping.as_mut_ptr().cast()).ok_or(io::ErrorKind::OutOfMemory)?;
        Ok(Zeroed { items: NonNull::slice_from_raw_parts(first, count), _mapping: mapping })
    }
}

#[allow(unsafe_code)]
impl<T> Deref for Zeroed<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        // SAFETY: the mapping is page-aligned, holds all the items, lives as long as `self` and is reached only
        // through it. It started as zeros, which are a valid `T`.
        unsafe { self.items.as_ref() }
    }
}

#[allow(unsafe_code)]
impl<T> DerefMut for Zeroed<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as in `deref`, and `self` is borrowed exclusively.
        unsafe { self.items.as_mut() }
    }
}
