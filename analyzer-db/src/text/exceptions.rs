//! The report's sections on why interrupts waited, on those that were lost or never taken, and on other exceptions.

use super::labels::{function_name, short_place};
use super::numbers::{decimal, percent, sparse};
use super::table::{TextTable, section};
use crate::HoldReason;
use crate::analysis::{ExceptionReport, InterruptDelay, LocatedInstruction, PendingInterrupt};
use pmusim_notation::thousands;
use std::io::{Result, Write};

pub(super) fn exceptions(out: &mut dyn Write, report: &ExceptionReport) -> Result<()> {
    let mut table = TextTable::new(&[">intid", ">share", ">cycles", ">longest", "<reason", "<the longest began"]);
    for delays in report.delays.chunk_by(|first, second| first.intid == second.intid) {
        let latency = delays.iter().map(|delay| delay.cycles).sum();
        for delay @ InterruptDelay { intid, cycles, max_cycles, .. } in delays {
            let share = percent(*cycles, latency);
            table.row(&[
                intid.to_string(),
                share,
                thousands(*cycles),
                thousands(*max_cycles),
                reason(delay),
                start(delay),
            ]);
        }
    }
    section(out, "Why interrupts waited", &table)?;

    let mut table = TextTable::new(&[">intid", ">pulses lost", ">most in a row"]);
    for lost in &report.lost_pulses {
        table.row(&[lost.intid.to_string(), thousands(lost.pulses), thousands(lost.max_pulses)]);
    }
    section(out, "Interrupts that came again before they were served", &table)?;

    let mut table =
        TextTable::new(&[">intid", ">core", ">for cycles", ">further pulses lost", "<main reason", "<which began"]);
    for PendingInterrupt { core, lost_pulses, delay } in &report.pending {
        let [intid, cycles] = [delay.intid.to_string(), thousands(delay.cycles)];
        table.row(&[intid, core.to_string(), cycles, sparse(*lost_pulses), reason(delay), start(delay)]);
    }
    section(out, "Interrupts still pending when the recording ended", &table)?;

    let mut table = TextTable::new(&[">taken", ">mean handler", ">worst handler", "<kind", "<where"]);
    for times in &report.synchronous {
        table.row(&[
            thousands(times.count),
            decimal(times.mean_handler_cycles),
            times.max_handler_cycles.map_or("-".into(), thousands),
            times.kind.clone(),
            times.at.as_ref().map(whereabouts).unwrap_or_default(),
        ]);
    }
    let more = match report.unlisted_synchronous {
        0 => String::new(),
        more => format!(" ({} more are in the view exceptions)", thousands(more as u64)),
    };
    section(out, &format!("Synchronous exceptions, in cycles{more}"), &table)
}

fn reason(delay: &InterruptDelay) -> String {
    match (delay.behind, HoldReason::named(&delay.reason)) {
        (Some(intid), _) if intid == delay.intid => "behind its own handler".into(),
        (Some(intid), _) => format!("behind the handler of {intid}"),
        (None, reason) => reason.map_or(delay.reason.clone(), |reason| reason.description().into()),
    }
}

fn start(delay: &InterruptDelay) -> String {
    match &delay.began_at {
        Some(at) => whereabouts(at),
        None if delay.reason == HoldReason::Entry.name() => String::new(),
        None => "at reset".into(),
    }
}

fn whereabouts(LocatedInstruction { function, instruction }: &LocatedInstruction) -> String {
    let place = instruction.source.as_ref().map_or(format!("{:#x}", instruction.pc), short_place);
    format!("in {} at {place}", function_name(&function.name))
}
