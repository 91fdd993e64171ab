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
