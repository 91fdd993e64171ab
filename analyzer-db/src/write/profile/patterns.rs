//! Sums what the pipeline has charged each instruction.

use super::{Owner, RareSums};
use crate::write::catalog::{CodeId, WhoId};
use crate::write::data::NO_OBJECT;
use pmusim_model::{CostId, Event, PipelineCounts, Totals};
use rustc_hash::FxHashMap;

const BUS_CYCLES_LANE: usize = PipelineCounts::costs().len();

/// Two lines of the host's cache.
#[repr(align(64))]
pub struct PatternRow {
    pub code: CodeId,
    pub who: WhoId,
    lanes: [u32; BUS_CYCLES_LANE + 1],
}

impl PatternRow {
    /// `id` is a cost of the pipeline, or BUS_CYCLES.
    #[inline(always)]
    pub fn add(&mut self, id: CostId, amount: u64, rare: &mut RareSums) {
        let lane = &mut self.lanes[PipelineCounts::lane(id).min(BUS_CYCLES_LANE)];
        match u32::try_from(u64::from(*lane) + amount) {
            Ok(sum) => *lane = sum,
            Err(_) => rare.add(self.code, Owner { who: self.who, object: NO_OBJECT }, id, amount),
        }
    }

    pub fn add_to(&self, totals: &mut Totals) {
        PipelineCounts::costs().iter().zip(self.lanes).for_each(|(&id, sum)| totals.add(id, sum.into()));
        totals.add(Event::BUS_CYCLES, self.lanes[BUS_CYCLES_LANE].into());
    }
}

#[derive(Default)]
pub struct PatternSums {
    pub rows: Vec<PatternRow>,
    /// For each instruction, one more than the place of the row that it used last; 0 if it has none.
    latest: Vec<u32>,
    /// The rows of the instructions that have several.
    shared: FxHashMap<(CodeId, WhoId), u32>,
}

impl PatternSums {
    #[inline(always)]
    pub fn row(&mut self, code: CodeId, who: WhoId) -> &mut PatternRow {
        let latest = self.latest.get(code as usize).and_then(|row| row.checked_sub(1));
        let row =
            latest.filter(|&row| self.rows[row as usize].who == who).unwrap_or_else(|| self.find(code, who, latest));
        &mut self.rows[row as usize]
    }

    fn find(&mut self, code: CodeId, who: WhoId, latest: Option<u32>) -> u32 {
        let new = self.rows.len() as u32;
        let row = latest.map_or(new, |latest| {
            self.shared.insert((code, self.rows[latest as usize].who), latest);
            *self.shared.entry((code, who)).or_insert(new)
        });
        if row == new {
            self.rows.push(PatternRow { code, who, lanes: [0; _] });
        }
        self.latest.resize(self.latest.len().max(code as usize + 1), 0);
        self.latest[code as usize] = row + 1;
        row
    }

    pub fn size(&self) -> usize {
        size_of_val(&self.rows[..]) + 16 * self.shared.capacity()
    }
}
