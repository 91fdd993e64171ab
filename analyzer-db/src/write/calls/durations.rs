//! How long each function's calls took.

use super::catalog::{Catalog, WhoId};
use super::insert::{Bulk, int};
use super::stack::Call;
use anyhow::Result;
use rusqlite::Connection;

#[derive(Clone, Default)]
struct Times {
    calls: u64,
    sum: u64,
    min: u64,
    max: u64,
    max_who: WhoId,
    max_start_cycle: u64,
    max_end_cycle: u64,
}

/// For each function, its finished calls and its unfinished ones.
#[derive(Default)]
pub struct CallTimes(Vec<[Times; 2]>);

impl CallTimes {
    #[inline]
    pub fn add(&mut self, call: &Call) {
        if !call.was_entered {
            return;
        }
        let function = call.function as usize;
        if function >= self.0.len() {
            self.0.resize(function + 1, Default::default());
        }
        let times = &mut self.0[function][usize::from(!call.is_finished)];
        let is_first = times.calls == 0;
        times.calls += 1;
        times.sum = times.sum.saturating_add(call.active_cycles);
        if is_first || call.active_cycles < times.min {
            times.min = call.active_cycles;
        }
        if is_first || call.active_cycles > times.max {
            (times.max, times.max_who) = (call.active_cycles, call.who);
            (times.max_start_cycle, times.max_end_cycle) = (call.start_cycle, call.start_cycle + call.cycles);
        }
    }

    pub fn write(&self, db: &Connection, catalog: &Catalog) -> Result<()> {
        let mut rows = Bulk::new(db, "_function_calls");
        for (function, [finished, unfinished]) in self.0.iter().enumerate() {
            let Some(times) = [finished, unfinished].into_iter().find(|times| times.calls > 0) else { continue };
            rows.push([
                int(function as u64),
                int(finished.calls + unfinished.calls),
                int(times.min),
                (times.sum as f64 / times.calls as f64).into(),
                int(times.max),
                int(times.max_start_cycle),
                int(times.max_end_cycle),
                int(catalog.owner(times.max_who).core),
                int(unfinished.calls),
            ])?;
        }
        rows.flush()
    }
}
