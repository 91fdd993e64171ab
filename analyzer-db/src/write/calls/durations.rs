//! How long each function's calls took.

use super::stack::EndedCall;
use crate::write::catalog::{Catalog, WhoId};
use crate::write::insert::{Bulk, row, sql};
use crate::write::store::Store;
use pmusim_model::{Cycle, Cycles};

#[derive(Clone, Default)]
struct DurationSums {
    calls: u64,
    sum: u64,
    min: u64,
    max: u64,
    max_who: WhoId,
    max_start_cycle: Cycle,
    max_end_cycle: Cycle,
}

/// For each function, its finished calls and its unfinished ones.
#[derive(Default)]
pub struct CallDurations(Vec<[DurationSums; 2]>);

impl CallDurations {
    #[inline]
    pub fn add(&mut self, call: &EndedCall) {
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
            (times.max_start_cycle, times.max_end_cycle) = (call.start_cycle, call.start_cycle + Cycles(call.cycles));
        }
    }

    pub fn write(&self, store: &Store, catalog: &Catalog) {
        let mut rows = Bulk::new(store, sql!("function_calls"));
        for (function, [finished, unfinished]) in self.0.iter().enumerate() {
            let Some(times) = [finished, unfinished].into_iter().find(|times| times.calls > 0) else { continue };
            rows.push(row! {
                function,
                calls: finished.calls + unfinished.calls,
                min_cycles: times.min,
                mean_cycles: times.sum as f64 / times.calls as f64,
                max_cycles: times.max,
                max_start_cycle: times.max_start_cycle,
                max_end_cycle: times.max_end_cycle,
                max_core: catalog.who(times.max_who).core,
                unfinished: unfinished.calls,
            });
        }
    }
}
