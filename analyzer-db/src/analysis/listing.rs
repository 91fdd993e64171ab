//! A function's instructions, each with its source line and what it cost.

use super::{Analysis, FunctionName, Tally, address, as_hex};
use anyhow::Result;
use rusqlite::Row;
use serde::Serialize;
use std::collections::BTreeMap;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Source {
    pub file: String,
    pub line: u32,
    pub text: Option<String>,
    /// Why the database has no text of this file, in words that follow its name.
    pub missing: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Instruction {
    #[serde(serialize_with = "as_hex")]
    pub pc: u64,
    pub text: String,
    pub source: Option<Source>,
    /// The inlined function that it came from.
    pub inlined: Option<String>,
    pub tally: Tally,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Listing {
    #[serde(flatten)]
    pub name: FunctionName,
    pub tally: Tally,
    /// By address, with those that did not run.
    pub instructions: Vec<Instruction>,
}

// An outer join would make SQLite copy the whole of `sources` first.
const INSTRUCTIONS: &str =
    "SELECT pc, text, file, line, (SELECT s.text FROM sources AS s WHERE s.file = i.file AND s.line = i.line), inlined,
            (SELECT m.reason FROM missing_sources AS m WHERE m.file = i.file)
     FROM instructions AS i";

impl Analysis<'_> {
    pub fn listing(&self, name: &FunctionName) -> Result<Listing> {
        Ok(self.listings(&[name])?.swap_remove(0))
    }

    /// Several listings, for which a range of the trace is read only once.
    pub fn listings(&self, names: &[&FunctionName]) -> Result<Vec<Listing>> {
        names.iter().zip(self.by_instruction(names)?).map(|(name, tallies)| self.annotate(name, tallies)).collect()
    }

    fn annotate(&self, name: &FunctionName, mut tallies: BTreeMap<u64, Tally>) -> Result<Listing> {
        let sql = format!("{INSTRUCTIONS} WHERE i.module = ? AND i.function = ?");
        let mut instructions = self.select(&sql, &[&name.module, &name.function], read)?;
        instructions.sort_by_key(|instruction| instruction.pc);
        let mut tally = Tally::default();
        for instruction in &mut instructions {
            instruction.tally = tallies.remove(&instruction.pc).unwrap_or_default();
            tally += &instruction.tally;
        }
        Ok(Listing { name: name.clone(), tally, instructions })
    }

    /// One instruction, with an empty tally.
    pub fn instruction(&self, module: &str, pc: u64) -> Result<Instruction> {
        let sql = format!("{INSTRUCTIONS} WHERE i.pc = ? AND i.module = ?");
        let found = self.select(&sql, &[&pc.cast_signed(), &module], read)?.pop();
        Ok(found.unwrap_or(Instruction { pc, ..Instruction::default() }))
    }
}

fn read(row: &Row) -> rusqlite::Result<Instruction> {
    let (file, line, text): (Option<String>, Option<u32>, _) = (row.get(2)?, row.get(3)?, row.get(4)?);
    let missing = row.get(6)?;
    Ok(Instruction {
        pc: address(row, 0)?,
        text: row.get::<_, Option<String>>(1)?.unwrap_or_default(),
        source: file.zip(line).map(|(file, line)| Source { file, line, text, missing }),
        inlined: row.get(5)?,
        tally: Tally::default(),
    })
}
