//! A range, cycle by cycle.

use super::TraceRange;
use super::cycles::overlap;
use crate::function::NamedFunction;
use anyhow::Result;
use pmusim_model::record::Who;
use pmusim_model::{Cause, Event};
use std::ops::Range;
use std::sync::Arc;

/// A row of `pipeline`, with what it counts in each of its cycles.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TracedStep {
    pub who: Who,
    /// Empty for an instruction that issued in the same cycle as the one before.
    pub cycles: Range<u64>,
    pub function: Arc<NamedFunction>,
    pub pc: u64,
    pub cause: Cause,
    pub events: Vec<(Event, u64)>,
}

impl TraceRange<'_> {
    /// What each instruction waited for and when it issued; each core's in program order.
    pub fn steps(&self) -> Result<Vec<TracedStep>> {
        let (db, mut reader) = self.open();
        let mut rows = Vec::new();
        reader.spans(db, &self.cycles, &self.chosen, |span, dictionary| {
            span.pieces(dictionary, |piece, start| {
                if overlap(&piece.reach(start), &self.cycles).is_empty() {
                    return;
                }
                for (step, pc, first, length) in piece.steps(start) {
                    let is_inside = !overlap(&(first..first + length.max(1)), &self.cycles).is_empty();
                    if let Some(cause) = step.cause.and_then(|id| id.cause()).filter(|_| is_inside) {
                        let events = step.events.iter().filter_map(|&(id, count)| Some((id.event()?, count)));
                        rows.push((span.who, first..first + length, piece.shape.function, pc, cause, events.collect()));
                    }
                }
            })
        })?;
        let steps = rows.into_iter().map(|(who, cycles, function, pc, cause, events)| {
            Ok(TracedStep { who: reader.whos[who], cycles, function: reader.function(function)?, pc, cause, events })
        });
        steps.collect()
    }
}
