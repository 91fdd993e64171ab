//! What `doctor` prints.

use super::labels::place;
use crate::analysis::LocatedFinding;
use pmusim_notation::{escape, thousands};
use std::io::{Result, Write};

/// Starts a further line under `where`.
const CONTINUATION: &str = "\n           ";

pub fn findings(out: &mut dyn Write, findings: &[LocatedFinding]) -> Result<()> {
    if findings.is_empty() {
        return writeln!(out, "No findings.");
    }
    write!(out, "{}", Vec::from_iter(findings.iter().map(explain)).join("\n"))
}

fn explain(finding: &LocatedFinding) -> String {
    let clean = |text: &str| escape(text.trim());
    let LocatedFinding { core, cycle, pid, function, instruction, .. } = finding;
    let mut when = format!("core {core}, cycle {}", thousands(*cycle));
    if let Some(process) = &finding.process {
        when += &format!(", process {pid} ({})", clean(process));
    }
    let mut whence = vec![match &instruction.source {
        Some(source) => format!("in {} at {}", clean(&function.name), clean(&place(source))),
        None => format!("in {} of {}", clean(&function.name), clean(&function.module)),
    }];
    whence.extend(instruction.source.as_ref().and_then(|source| source.text.as_deref()).map(clean));
    whence.push(clean(&format!("{:#x}  {}", instruction.pc, instruction.text)));
    let (whence, [code, message, advice]) =
        (whence.join(CONTINUATION), [&finding.code, &finding.message, &finding.advice].map(|text| clean(text)));
    format!("{code}\n  what   {message}\n  when   {when}\n  where  {whence}\n  fix    {advice}\n")
}
