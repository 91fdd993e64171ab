//! The one vector of counts. What a part of a run counted is one snapshot minus another.

use crate::{Cause, Event};
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::ops::{AddAssign, Index, IndexMut, Sub};

/// A cause or an event in one byte, which is its place in [`Totals`]. Causes come first, in the order in which they pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CostId(pub u8);

impl CostId {
    pub const COUNT: usize = Cause::COUNT + Event::COUNT;

    pub const fn of_cause(cause: Cause) -> CostId {
        CostId(cause as u8)
    }

    pub const fn of_event(event: Event) -> CostId {
        CostId(Cause::COUNT as u8 + event as u8)
    }

    pub fn all() -> impl Iterator<Item = CostId> {
        (0..CostId::COUNT as u8).map(CostId)
    }

    #[inline]
    pub fn is_cause(self) -> bool {
        usize::from(self.0) < Cause::COUNT
    }

    #[inline]
    pub fn cause(self) -> Option<Cause> {
        Cause::ALL.get(usize::from(self.0)).copied()
    }

    #[inline]
    pub fn event(self) -> Option<Event> {
        Event::ALL.get(usize::from(self.0).checked_sub(Cause::COUNT)?).copied()
    }

    pub fn name(self) -> &'static str {
        self.cause().map(Cause::name).or(self.event().map(Event::name)).unwrap_or_default()
    }
}

impl From<Cause> for CostId {
    #[inline]
    fn from(cause: Cause) -> CostId {
        CostId::of_cause(cause)
    }
}

impl From<Event> for CostId {
    #[inline]
    fn from(event: Event) -> CostId {
        CostId::of_event(event)
    }
}

/// Cycles for each [`Cause`], and a count for each [`Event`]. Index it with either, or with a [`CostId`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Totals([u64; CostId::COUNT]);

impl Totals {
    /// Of every cause.
    pub fn cycles(&self) -> u64 {
        Cause::ALL.iter().map(|&cause| self[cause]).sum()
    }

    /// The cycles in which the clock ran, whether or not CPU_CYCLES has been filled in.
    pub fn awake_cycles(&self) -> u64 {
        Cause::ALL.iter().filter(|cause| cause.is_awake()).map(|&cause| self[cause]).sum()
    }

    /// Adds a charge as it stands, without the events that cycles imply.
    #[inline]
    pub fn add(&mut self, cost: impl Into<CostId>, amount: u64) {
        let count = &mut self[cost];
        *count = count.wrapping_add(amount);
    }

    #[inline]
    pub fn nonzero(&self) -> impl Iterator<Item = (CostId, u64)> {
        // Most are zero, in no order that the host could predict.
        let mut places = self.0.iter().rfold(0_u128, |places, &count| places << 1 | u128::from(count != 0));
        std::iter::from_fn(move || {
            let place = places.trailing_zeros() as usize;
            places &= places.wrapping_sub(1);
            Some((CostId(place as u8), *self.0.get(place)?))
        })
    }
}

impl Default for Totals {
    #[inline]
    fn default() -> Totals {
        Totals([0; CostId::COUNT])
    }
}

impl<Key: Into<CostId>> Index<Key> for Totals {
    type Output = u64;

    #[inline]
    fn index(&self, key: Key) -> &u64 {
        &self.0[usize::from(key.into().0)]
    }
}

impl<Key: Into<CostId>> IndexMut<Key> for Totals {
    #[inline]
    fn index_mut(&mut self, key: Key) -> &mut u64 {
        &mut self.0[usize::from(key.into().0)]
    }
}

impl AddAssign<&Totals> for Totals {
    #[inline]
    fn add_assign(&mut self, other: &Totals) {
        self.0.iter_mut().zip(&other.0).for_each(|(sum, count)| *sum = sum.wrapping_add(*count));
    }
}

impl Sub for &Totals {
    type Output = Totals;

    fn sub(self, earlier: &Totals) -> Totals {
        Totals(std::array::from_fn(|index| self.0[index].wrapping_sub(earlier.0[index])))
    }
}

/// Checkpoints have the events first.
impl Serialize for Totals {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut counts = self.0;
        counts.rotate_left(Cause::COUNT);
        counts[..].serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Totals {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Totals, D::Error> {
        let counts = Vec::deserialize(deserializer)?.try_into();
        let mut totals = Totals(counts.map_err(|_| D::Error::custom("the counts are for another set of events"))?);
        totals.0.rotate_right(Cause::COUNT);
        Ok(totals)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stored_form_has_the_events_and_then_the_causes() {
        let mut totals = Totals::default();
        (totals[Event::ALL[0]], totals[Cause::ALL[0]]) = (5, 7);
        let bytes = postcard::to_stdvec(&totals).unwrap();
        let stored: Vec<u64> = postcard::from_bytes(&bytes).unwrap();
        assert_eq!((stored[0], stored[Event::COUNT]), (5, 7));
        assert_eq!(postcard::from_bytes(&bytes), Ok(totals));
    }
}
