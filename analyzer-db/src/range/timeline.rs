//! What a range counted, laid out along the time axis.

use super::TraceRange;
use super::cycles::overlap;
use super::sums::with_whos;
use crate::counts::TotalsWithBus;
use anyhow::Result;
use pmusim_model::record::Who;
use std::collections::BTreeMap;
use std::ops::Range;

/// What was counted in some cycles.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Bin {
    pub cycles: Range<u64>,
    pub by_who: BTreeMap<Who, TotalsWithBus>,
}

impl Bin {
    pub fn totals(&self) -> TotalsWithBus {
        let mut totals = TotalsWithBus::default();
        self.by_who.values().for_each(|counts| totals += counts);
        totals
    }
}

impl TraceRange<'_> {
    /// [`TraceRange::by_who`] over time. The bins are aligned and a power of two wide, but for the first and the last,
    /// which end with the range or the run.
    pub fn bins(&self, max_bins: usize) -> Result<Vec<Bin>> {
        let extent = self.reader.borrow().extent.clone();
        let (cycles, whos) = (overlap(&self.cycles, &extent), self.reader.borrow().whos.len());
        if cycles.is_empty() || whos == 0 {
            return Ok(Vec::new());
        }
        let numbers = |shift: u32| cycles.start >> shift..((cycles.end - 1) >> shift) + 1;
        let shift = (0..63).find(|&shift| numbers(shift).count() <= max_bins).unwrap_or(63);
        let mut sums = vec![None; numbers(shift).count() * whos];
        let place = |who, cycle: u64| ((cycle >> shift) - (cycles.start >> shift)) as usize * whos + who;
        self.sum(&cycles, shift, &mut sums, place)?;
        let reader = self.reader.borrow();
        let bins = numbers(shift).zip(sums.chunks(whos)).map(|(bin, sums)| Bin {
            cycles: overlap(&(bin << shift..(bin + 1) << shift), &cycles),
            by_who: with_whos(&reader.whos, sums),
        });
        Ok(bins.collect())
    }

    /// The totals of each of [`TraceRange::bins`].
    pub fn series(&self, max_bins: usize) -> Result<Vec<(Range<u64>, TotalsWithBus)>> {
        Ok(self.bins(max_bins)?.iter().map(|bin| (bin.cycles.clone(), bin.totals())).collect())
    }
}
