//! Running counts. A stretch of a run is one snapshot minus another.

use crate::record::Cost;
use crate::{Cause, Event};
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::ops::{AddAssign, Index, IndexMut, Sub};

const LENGTH: usize = Event::COUNT + Cause::COUNT;

/// A count for each [`Event`], and cycles for each [`Cause`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Totals([u64; LENGTH]);

impl Totals {
    /// Of every cause.
    pub fn cycles(&self) -> u64 {
        Cause::ALL.iter().map(|&cause| self[cause]).sum()
    }

    /// Adds a charge as it stands, without the cycle events that it implies.
    #[inline]
    pub fn add(&mut self, cost: Cost, amount: u64) {
        match cost {
            Cost::Cycles(cause) => self[cause] += amount,
            Cost::Event(event) => self[event] += amount,
        }
    }
}

impl Default for Totals {
    fn default() -> Totals {
        Totals([0; LENGTH])
    }
}

impl Index<Event> for Totals {
    type Output = u64;

    #[inline]
    fn index(&self, event: Event) -> &u64 {
        &self.0[event as usize]
    }
}

impl IndexMut<Event> for Totals {
    #[inline]
    fn index_mut(&mut self, event: Event) -> &mut u64 {
        &mut self.0[event as usize]
    }
}

impl Index<Cause> for Totals {
    type Output = u64;

    #[inline]
    fn index(&self, cause: Cause) -> &u64 {
        &self.0[Event::COUNT + cause as usize]
    }
}

impl IndexMut<Cause> for Totals {
    #[inline]
    fn index_mut(&mut self, cause: Cause) -> &mut u64 {
        &mut self.0[Event::COUNT + cause as usize]
    }
}

impl AddAssign<&Totals> for Totals {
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

impl Serialize for Totals {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0[..].serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Totals {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Totals, D::Error> {
        let counts = Vec::deserialize(deserializer)?.try_into();
        counts.map(Totals).map_err(|_| D::Error::custom("the counts are for another set of events"))
    }
}
