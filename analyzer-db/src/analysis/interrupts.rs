//! How quickly interrupts were taken, and how long their handlers ran.

use super::{Analysis, Scope};
use anyhow::Result;
use serde::Serialize;
use std::ops::Range;

/// One interrupt number. Latency is from pending to taken, and the handler runs from taken to its return.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct InterruptTimes {
    pub intid: u32,
    pub count: u64,
    pub min_latency: u64,
    pub mean_latency: f64,
    pub max_latency: u64,
    /// When the one that waited longest was raised, and the function that it interrupted.
    pub worst_raised_cycle: u64,
    pub worst_function: String,
    /// `None` if no handler returned.
    pub mean_handler_cycles: Option<f64>,
    pub max_handler_cycles: Option<u64>,
}

impl Analysis<'_> {
    /// Those taken on the scope's core and in its range. An interrupt belongs to no level or process.
    pub fn interrupts(&self) -> Result<Vec<InterruptTimes>> {
        let Range { start, end } = self.cycles();
        let core = Scope { core: self.scope.core, ..Scope::default() }.who();
        let taken = format!(
            "WITH taken AS (
               SELECT *, taken_cycle - raised_cycle AS latency, return_cycle - taken_cycle AS handler FROM interrupts
               WHERE {core} AND taken_cycle >= {start} AND taken_cycle < {end}
             )"
        );
        let sql = match self.scope.has_range() {
            true => format!(
                "{taken} SELECT intid, count(*), avg(handler), max(handler), min(latency), avg(latency), max(latency)
                 FROM taken GROUP BY intid ORDER BY 2 DESC, intid"
            ),
            false => format!(
                "SELECT intid, sum(taken), total(total_handler_cycles) / sum(returned), max(max_handler_cycles),
                        min(min_latency), total(total_latency) / sum(taken), max(max_latency)
                 FROM interrupt_totals WHERE {core} GROUP BY intid ORDER BY 2 DESC, intid"
            ),
        };
        let mut rows = self.select(&sql, &[], |row| {
            Ok(InterruptTimes {
                intid: row.get(0)?,
                count: row.get(1)?,
                mean_handler_cycles: row.get(2)?,
                max_handler_cycles: row.get(3)?,
                min_latency: row.get(4)?,
                mean_latency: row.get(5)?,
                max_latency: row.get(6)?,
                worst_raised_cycle: 0,
                worst_function: String::new(),
            })
        })?;
        let sql = format!("{taken} SELECT raised_cycle, function FROM taken WHERE intid = ? AND latency = ? LIMIT 1");
        for times in &mut rows {
            let worst = self.select(&sql, &[&times.intid, &times.max_latency], |row| row.try_into())?;
            (times.worst_raised_cycle, times.worst_function) = worst.into_iter().next().unwrap_or_default();
        }
        Ok(rows)
    }
}
