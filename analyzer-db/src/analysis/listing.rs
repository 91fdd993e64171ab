//! A function's instructions, each with its source line and what it cost.

use super::Analysis;
use crate::function::NamedFunction;
use crate::measures::Tally;
use crate::sql::{Select, address, sql};
use anyhow::Result;
use rusqlite::{Row, named_params};
use serde::{Serialize, Serializer};
use std::collections::BTreeMap;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct SourceLine {
    pub file: String,
    pub line: u32,
    pub text: Option<String>,
    /// Why the database has no text of this file, in words that follow its name.
    pub missing: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct ListedInstruction {
    #[serde(serialize_with = "as_hex")]
    pub pc: u64,
    pub text: String,
    pub source: Option<SourceLine>,
    /// The inlined function that it came from.
    pub inlined: Option<String>,
    pub tally: Tally,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct FunctionListing {
    #[serde(flatten)]
    pub function: NamedFunction,
    pub tally: Tally,
    /// By address, with those that did not run.
    pub instructions: Vec<ListedInstruction>,
}

impl Analysis<'_> {
    pub fn listing(&self, function: &NamedFunction) -> Result<FunctionListing> {
        Ok(self.listings(&[function])?.swap_remove(0))
    }

    /// Several listings, for which a range of the trace is read only once.
    pub fn listings(&self, functions: &[&NamedFunction]) -> Result<Vec<FunctionListing>> {
        let tallies = self.by_instruction(functions)?;
        functions.iter().zip(tallies).map(|(function, tallies)| self.annotate(function, tallies)).collect()
    }

    fn annotate(&self, function: &NamedFunction, mut tallies: BTreeMap<u64, Tally>) -> Result<FunctionListing> {
        let mut instructions = self.rows(sql!("code/of_function"), &function.parameters(), read)?;
        instructions.sort_by_cached_key(|instruction| instruction.pc);
        let mut tally = Tally::default();
        for instruction in &mut instructions {
            instruction.tally = tallies.remove(&instruction.pc).unwrap_or_default();
            tally += &instruction.tally;
        }
        Ok(FunctionListing { function: function.clone(), tally, instructions })
    }

    /// One instruction, with an empty tally.
    pub fn instruction(&self, module: &str, pc: u64) -> Result<ListedInstruction> {
        let parameters = named_params! { ":pc": pc.cast_signed(), ":module": module };
        let found = self.optional_row(sql!("code/at_address"), parameters, read)?;
        Ok(found.unwrap_or(ListedInstruction { pc, ..ListedInstruction::default() }))
    }

    /// The paths of the files that the code came from.
    pub fn source_files(&self) -> Result<Vec<String>> {
        self.rows(sql!("code/files"), &[], |row| row.get(0))
    }
}

fn read(row: &Row) -> rusqlite::Result<ListedInstruction> {
    let (file, line): (Option<String>, Option<u32>) = (row.get(3)?, row.get(4)?);
    let (text, missing) = (row.get(5)?, row.get(6)?);
    Ok(ListedInstruction {
        pc: address(row, 0)?,
        text: row.get::<_, Option<String>>(1)?.unwrap_or_default(),
        source: file.zip(line).map(|(file, line)| SourceLine { file, line, text, missing }),
        inlined: row.get(2)?,
        tally: Tally::default(),
    })
}

/// Kernel addresses do not fit a JavaScript number.
fn as_hex<S: Serializer>(address: &u64, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&format_args!("{address:#x}"))
}
