//! Why interrupts waited, what they lost, and the synchronous exceptions.

use super::{Analysis, ListedInstruction};
use crate::function::NamedFunction;
use crate::sql::{Select, address, sql};
use anyhow::Result;
use rusqlite::{Row, named_params};
use serde::Serialize;
use std::ops::Range;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct ExceptionReport {
    pub delays: Vec<InterruptDelay>,
    /// The rest are of the whole run, and empty for a range.
    pub lost_pulses: Vec<LostPulses>,
    pub pending: Vec<PendingInterrupt>,
    /// The most frequent, and how many more there are.
    pub synchronous: Vec<ExceptionTimes>,
    pub unlisted_synchronous: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct LocatedInstruction {
    #[serde(flatten)]
    pub function: NamedFunction,
    pub instruction: ListedInstruction,
}

/// All that one interrupt number waited for one reason.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct InterruptDelay {
    pub intid: u32,
    pub reason: String,
    pub cycles: u64,
    /// The longest part, the interrupt that it was behind, and what began it.
    pub max_cycles: u64,
    pub behind: Option<u32>,
    pub began_at: Option<LocatedInstruction>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct LostPulses {
    pub intid: u32,
    pub pulses: u64,
    pub max_pulses: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct PendingInterrupt {
    pub core: u8,
    pub lost_pulses: u64,
    /// The cycles of the whole wait, with the reason of its longest part.
    #[serde(flatten)]
    pub delay: InterruptDelay,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ExceptionTimes {
    pub kind: String,
    pub count: u64,
    /// `None` if no handler returned.
    pub mean_handler_cycles: Option<f64>,
    pub max_handler_cycles: Option<u64>,
    pub at: Option<LocatedInstruction>,
}

impl Analysis<'_> {
    /// For the scope's core and threads, with the first `limit` synchronous exceptions.
    pub fn exceptions(&self, limit: usize) -> Result<ExceptionReport> {
        let (Range { start, end }, mut report) = (self.cycles(), ExceptionReport::default());
        let has_range = self.scope.has_range();
        let sql = if has_range { sql!("interrupts/delays_of_range") } else { sql!("interrupts/delays_of_run") };
        self.each_row(sql, named_params! { ":start": start, ":end": end }, &mut |row| {
            report.delays.push(self.read_delay(row)?);
            Ok(())
        })?;
        if has_range {
            return Ok(report);
        }
        // What was never taken belongs to no thread.
        if self.scope.tids.is_none() {
            report.lost_pulses = self.rows(sql!("interrupts/lost"), &[], |row| {
                Ok(LostPulses { intid: row.get(0)?, pulses: row.get(1)?, max_pulses: row.get(2)? })
            })?;
            self.each_row(sql!("interrupts/pending"), &[], &mut |row| {
                let (core, lost_pulses) = (row.get(8)?, row.get(9)?);
                report.pending.push(PendingInterrupt { core, lost_pulses, delay: self.read_delay(row)? });
                Ok(())
            })?;
        }
        self.each_row(sql!("interrupts/exceptions"), &[], &mut |row| {
            if report.synchronous.len() == limit {
                report.unlisted_synchronous += 1;
                return Ok(());
            }
            report.synchronous.push(ExceptionTimes {
                kind: row.get(0)?,
                count: row.get(1)?,
                mean_handler_cycles: row.get(2)?,
                max_handler_cycles: row.get(3)?,
                at: self.read_instruction(row, 4)?,
            });
            Ok(())
        })?;
        Ok(report)
    }

    fn read_delay(&self, row: &Row) -> Result<InterruptDelay> {
        Ok(InterruptDelay {
            intid: row.get(0)?,
            reason: row.get(1)?,
            cycles: row.get(2)?,
            max_cycles: row.get(3)?,
            behind: row.get(4)?,
            began_at: self.read_instruction(row, 5)?,
        })
    }

    /// From the columns `module`, `function` and `pc`, starting at `first`.
    fn read_instruction(&self, row: &Row, first: usize) -> Result<Option<LocatedInstruction>> {
        if row.get::<_, Option<String>>(first)?.is_none() {
            return Ok(None);
        }
        let function = NamedFunction::read(row, first)?;
        let instruction = self.instruction(&function.module, address(row, first + 2)?)?;
        Ok(Some(LocatedInstruction { function, instruction }))
    }
}
