//! What the doctor found, and where in the program.

use super::{Analysis, ListedInstruction};
use crate::function::NamedFunction;
use crate::sql::{Select, address, sql};
use anyhow::Result;
use serde::Serialize;

/// A row of `findings`.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct LocatedFinding {
    pub code: String,
    pub message: String,
    pub advice: String,
    pub core: u8,
    pub cycle: u64,
    pub pid: u32,
    /// The process's name.
    pub process: Option<String>,
    #[serde(flatten)]
    pub function: NamedFunction,
    pub instruction: ListedInstruction,
    /// What wrote the memory that the instruction used.
    pub write: Option<(NamedFunction, ListedInstruction)>,
}

impl Analysis<'_> {
    /// Those of the whole run, in order of time.
    pub fn findings(&self) -> Result<Vec<LocatedFinding>> {
        let mut findings = Vec::new();
        self.each_row(sql!("run/findings"), &[], &mut |row| {
            let function = NamedFunction::read(row, 7)?;
            let write = match row.get::<_, Option<i64>>(12)? {
                Some(_) => {
                    let writer = NamedFunction::read(row, 10)?;
                    let instruction = self.instruction(&writer.module, address(row, 12)?)?;
                    Some((writer, instruction))
                }
                None => None,
            };
            findings.push(LocatedFinding {
                code: row.get(0)?,
                message: row.get(1)?,
                advice: row.get(2)?,
                core: row.get(3)?,
                cycle: row.get(4)?,
                pid: row.get(5)?,
                process: row.get(6)?,
                instruction: self.instruction(&function.module, address(row, 9)?)?,
                function,
                write,
            });
            Ok(())
        })?;
        Ok(findings)
    }
}
