//! How quickly interrupts were taken, and how long their handlers ran.

use super::Analysis;
use crate::sql::{Select, sql};
use anyhow::Result;
use rusqlite::named_params;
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
    /// Those taken on the scope's core, in its threads and in its range. An interrupt belongs to no level or process.
    pub fn interrupts(&self) -> Result<Vec<InterruptTimes>> {
        let Range { start, end } = self.cycles();
        let sql = if self.scope.has_range() { sql!("interrupts/of_range") } else { sql!("interrupts/of_run") };
        let mut rows = self.rows(sql, named_params! { ":start": start, ":end": end }, |row| {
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
        for times in &mut rows {
            let parameters =
                named_params! { ":start": start, ":end": end, ":intid": times.intid, ":latency": times.max_latency };
            let worst = self.optional_row(sql!("interrupts/with_latency"), parameters, |row| row.try_into())?;
            (times.worst_raised_cycle, times.worst_function) = worst.unwrap_or_default();
        }
        Ok(rows)
    }
}
