//! A count of everything, and its form in the database.

use pmusim_model::record::{BusKind, Cost};
use pmusim_model::{Cause, Event};
use std::fmt::Write;
use std::ops::{AddAssign, Index};

/// A sum over bus transactions, each counted in the cycle in which it starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BusMeasure {
    Transactions,
    ReadBytes,
    WriteBytes,
    /// Cycles from start to end.
    Latency,
}

impl BusMeasure {
    pub const ALL: [BusMeasure; 4] =
        [BusMeasure::Transactions, BusMeasure::ReadBytes, BusMeasure::WriteBytes, BusMeasure::Latency];

    pub const fn name(self) -> &'static str {
        match self {
            BusMeasure::Transactions => "bus_transactions",
            BusMeasure::ReadBytes => "bus_read_bytes",
            BusMeasure::WriteBytes => "bus_write_bytes",
            BusMeasure::Latency => "bus_latency",
        }
    }
}

/// The place of a cause, event or bus measure in [`Counts`], and its id in a database that this version writes.
/// Causes come first, in the order in which an instruction's cycles pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id(pub(crate) u8);

pub(crate) const IDS: usize = Cause::COUNT + Event::COUNT + BusMeasure::ALL.len();

impl Id {
    pub(crate) fn cause(self) -> Option<Cause> {
        Cause::ALL.get(usize::from(self.0)).copied()
    }

    pub(crate) fn event(self) -> Option<Event> {
        Event::ALL.get(usize::from(self.0).checked_sub(Cause::COUNT)?).copied()
    }
}

impl From<Cause> for Id {
    fn from(cause: Cause) -> Id {
        Id(cause as u8)
    }
}

impl From<Event> for Id {
    fn from(event: Event) -> Id {
        Id(Cause::COUNT as u8 + event as u8)
    }
}

impl From<BusMeasure> for Id {
    fn from(measure: BusMeasure) -> Id {
        Id((Cause::COUNT + Event::COUNT) as u8 + measure as u8)
    }
}

impl From<Cost> for Id {
    #[inline]
    fn from(cost: Cost) -> Id {
        match cost {
            Cost::Cycles(cause) => cause.into(),
            Cost::Event(event) => event.into(),
        }
    }
}

/// Index it with a [`Cause`], an [`Event`] or a [`BusMeasure`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Counts([u64; IDS]);

impl Default for Counts {
    fn default() -> Counts {
        Counts([0; IDS])
    }
}

impl<Key: Into<Id>> Index<Key> for Counts {
    type Output = u64;

    fn index(&self, key: Key) -> &u64 {
        &self.0[usize::from(key.into().0)]
    }
}

impl AddAssign<&Counts> for Counts {
    fn add_assign(&mut self, other: &Counts) {
        for (sum, count) in self.0.iter_mut().zip(&other.0) {
            *sum = sum.wrapping_add(*count);
        }
    }
}

impl Counts {
    /// The cycles in which the clock ran, even if CPU_CYCLES was not recorded.
    pub fn awake_cycles(&self) -> u64 {
        Cause::ALL.iter().filter(|cause| cause.is_awake()).map(|&cause| self[cause]).sum()
    }

    #[inline]
    pub(crate) fn add(&mut self, key: impl Into<Id>, amount: u64) {
        let count = &mut self.0[usize::from(key.into().0)];
        *count = count.wrapping_add(amount);
    }

    pub(crate) fn add_transaction(&mut self, kind: BusKind, bytes: u64, cycles: u64) {
        self.add(BusMeasure::Transactions, 1);
        self.add(if kind.is_write() { BusMeasure::WriteBytes } else { BusMeasure::ReadBytes }, bytes);
        self.add(BusMeasure::Latency, cycles);
    }

    pub(crate) fn nonzero(&self) -> impl Iterator<Item = (Id, u64)> {
        self.0.iter().enumerate().filter(|(_, count)| **count != 0).map(|(id, &count)| (Id(id as u8), count))
    }

    /// The text of a `counts` column.
    pub(crate) fn encode(&self) -> String {
        json_array(self.nonzero().map(|(id, count)| count << 8 | u64::from(id.0)))
    }
}

pub(crate) fn json_array(numbers: impl Iterator<Item = u64>) -> String {
    let mut text = String::from("[");
    for number in numbers {
        let separator = if text.len() > 1 { "," } else { "" };
        write!(text, "{separator}{number}").expect("a String takes any text");
    }
    text + "]"
}

pub(crate) fn json_numbers(array: &str) -> impl Iterator<Item = u64> {
    let mut bytes = array.bytes();
    // A long range has millions of these, and `split` with `parse` takes several times as long.
    std::iter::from_fn(move || {
        let mut number = u64::from(bytes.find(u8::is_ascii_digit)? - b'0');
        for digit in bytes.by_ref().take_while(u8::is_ascii_digit) {
            number = number.wrapping_mul(10).wrapping_add(u64::from(digit - b'0'));
        }
        Some(number)
    })
}

/// The events that a database keeps.
#[derive(Clone)]
pub(crate) struct Selection {
    left_out: Vec<Id>,
}

impl Selection {
    pub fn new(kept: &[Event]) -> Selection {
        Selection { left_out: Event::ALL.iter().filter(|event| !kept.contains(event)).map(|&e| e.into()).collect() }
    }

    pub fn keeps(&self, event: impl Into<Id>) -> bool {
        !self.left_out.contains(&event.into())
    }

    /// What to store for `charged`: with the events that its cycles imply, and without those left out.
    /// BUS_CYCLES depends on when the cycles were, so `charged` has it already.
    pub fn complete(&self, charged: &Counts) -> Counts {
        let mut counts = charged.clone();
        for &cause in Cause::ALL.iter().filter(|&&cause| charged[cause] != 0 && cause.is_awake()) {
            counts.add(Event::CPU_CYCLES, charged[cause]);
            cause.events().iter().for_each(|&event| counts.add(event, charged[cause]));
        }
        self.left_out.iter().for_each(|id| counts.0[usize::from(id.0)] = 0);
        counts
    }
}

/// The bus clock, which ticks in each cycle whose number is a multiple of the divider.
#[derive(Clone, Copy)]
pub(crate) struct BusClock {
    pub divider: u64,
}

impl BusClock {
    /// The ticks in all cycles before this one.
    #[inline]
    pub fn ticks_before(self, cycle: u64) -> u64 {
        match self.divider.is_power_of_two() {
            true => (cycle + self.divider - 1) >> self.divider.trailing_zeros(),
            false => cycle.div_ceil(self.divider),
        }
    }

    #[inline]
    pub fn ticks(self, start: u64, cycles: u64) -> u64 {
        self.ticks_before(start + cycles) - self.ticks_before(start)
    }

    /// The cycles from this one to the next tick.
    #[inline]
    pub fn wait(self, cycle: u64) -> u64 {
        self.ticks_before(cycle) * self.divider - cycle
    }
}
