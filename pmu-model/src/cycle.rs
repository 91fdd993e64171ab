//! Moments and lengths of time on the cluster's clock.

use serde::{Deserialize, Serialize};
use std::iter::Sum;
use std::ops::{Add, AddAssign, Mul, Sub, SubAssign};

/// The number of a cycle, from 0 at reset.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Cycle(pub u64);

/// So many cycles.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Cycles(pub u64);

/// How far one clock is ahead of another, or if negative, behind it.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Lead(pub i64);

impl Lead {
    pub fn between(ahead: Cycle, behind: Cycle) -> Lead {
        Lead(ahead.0.wrapping_sub(behind.0) as i64)
    }

    /// What the first clock shows when the second shows `cycle`.
    #[inline]
    pub fn added_to(self, Cycle(cycle): Cycle) -> Cycle {
        Cycle(cycle.saturating_add_signed(self.0))
    }

    #[inline]
    pub fn taken_from(self, Cycle(cycle): Cycle) -> Cycle {
        Cycle(cycle.saturating_sub_signed(self.0))
    }

    pub fn take_from(self, cycle: &mut Cycle) {
        *cycle = self.taken_from(*cycle);
    }
}

impl Cycle {
    pub const RESET: Cycle = Cycle(0);
    pub const NEVER: Cycle = Cycle(u64::MAX);

    /// Zero if `earlier` is not earlier.
    #[inline]
    pub fn since(self, earlier: Cycle) -> Cycles {
        Cycles(self.0.saturating_sub(earlier.0))
    }

    #[inline]
    pub fn saturating_add(self, cycles: Cycles) -> Cycle {
        Cycle(self.0.saturating_add(cycles.0))
    }

    #[inline]
    pub fn saturating_sub(self, cycles: Cycles) -> Cycle {
        Cycle(self.0.saturating_sub(cycles.0))
    }
}

impl Cycles {
    pub const ZERO: Cycles = Cycles(0);
    pub const ONE: Cycles = Cycles(1);

    /// The pipeline cannot tell any longer wait from the longest that this gives.
    #[inline]
    pub(crate) fn at_most_a_byte(self) -> u8 {
        u8::try_from(self.0).unwrap_or(u8::MAX)
    }

    #[inline]
    pub fn saturating_sub(self, other: Cycles) -> Cycles {
        Cycles(self.0.saturating_sub(other.0))
    }
}

macro_rules! arithmetic {
    ($($left:ident $operator:tt $right:ident = $result:ident by $trait:ident::$method:ident;)*) => {$(
        impl $trait<$right> for $left {
            type Output = $result;

            #[inline]
            fn $method(self, other: $right) -> $result {
                $result(self.0 $operator other.0)
            }
        }
    )*};
}

arithmetic! {
    Cycle + Cycles = Cycle by Add::add;
    Cycle - Cycles = Cycle by Sub::sub;
    Cycle - Cycle = Cycles by Sub::sub;
    Cycles + Cycles = Cycles by Add::add;
    Cycles - Cycles = Cycles by Sub::sub;
}

impl AddAssign<Cycles> for Cycle {
    #[inline]
    fn add_assign(&mut self, cycles: Cycles) {
        self.0 += cycles.0;
    }
}

impl AddAssign for Cycles {
    #[inline]
    fn add_assign(&mut self, other: Cycles) {
        self.0 += other.0;
    }
}

impl SubAssign for Cycles {
    #[inline]
    fn sub_assign(&mut self, other: Cycles) {
        self.0 -= other.0;
    }
}

impl Mul<u64> for Cycles {
    type Output = Cycles;

    #[inline]
    fn mul(self, factor: u64) -> Cycles {
        Cycles(self.0 * factor)
    }
}

impl Sum for Cycles {
    fn sum<I: Iterator<Item = Cycles>>(all: I) -> Cycles {
        all.fold(Cycles::ZERO, Add::add)
    }
}
