//! What `doctor` prints.

use super::labels::place;
use crate::analysis::{ListedInstruction, LocatedFinding};
use crate::function::NamedFunction;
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

fn clean(text: &str) -> String {
    escape(text.trim())
}

fn explain(finding: &LocatedFinding) -> String {
    let LocatedFinding { core, cycle, pid, function, instruction, .. } = finding;
    let mut when = format!("core {core}, cycle {}", thousands(*cycle));
    if let Some(process) = &finding.process {
        when += &format!(", process {pid} ({})", clean(process));
    }
    let write = finding.write.as_ref().map(|(function, store)| format!("  write  {}\n", whence(function, store)));
    let (whence, write) = (whence(function, instruction), write.unwrap_or_default());
    let [code, message, advice] = [&finding.code, &finding.message, &finding.advice].map(|text| clean(text));
    format!("{code}\n  what   {message}\n  when   {when}\n  where  {whence}\n{write}  fix    {advice}\n")
}

fn whence(function: &NamedFunction, instruction: &ListedInstruction) -> String {
    let mut whence = vec![match &instruction.source {
        Some(source) => format!("in {} at {}", clean(&function.name), clean(&place(source))),
        None => format!("in {} of {}", clean(&function.name), clean(&function.module)),
    }];
    whence.extend(instruction.source.as_ref().and_then(|source| source.text.as_deref()).map(clean));
    whence.push(clean(&format!("{:#x}  {}", instruction.pc, instruction.text)));
    whence.join(CONTINUATION)
}
