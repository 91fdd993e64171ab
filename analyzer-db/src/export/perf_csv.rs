//! The totals as `perf stat -x,` prints them: count, unit, event, nanoseconds, percent counted, metric, its unit.

use super::chosen_or;
use crate::analysis::Analysis;
use anyhow::Result;
use pmusim_model::Event;
use std::io::Write;

pub fn perf_csv(out: &mut dyn Write, analysis: &Analysis, events: &[Event]) -> Result<()> {
    let measures = analysis.measures()?;
    let (cycles, clock_hz) = (measures.tally.cycles(), measures.clock_hz.max(1));
    let nanoseconds = u128::from(cycles) * 1_000_000_000 / u128::from(clock_hz);
    for event in chosen_or(analysis, events, Event::ALL)? {
        let count = measures.tally.count(event);
        let metric = match event {
            _ if cycles == 0 => ",".into(),
            Event::CPU_CYCLES => format!("{:.3},GHz", clock_hz as f64 / 1e9),
            Event::INST_RETIRED => format!("{:.2},insn per cycle", count as f64 / cycles as f64),
            _ => format!("{:.3},M/sec", count as f64 / cycles as f64 * clock_hz as f64 / 1e6),
        };
        writeln!(out, "{count},,{},{nanoseconds},100.00,{metric}", event.name().to_lowercase())?;
    }
    Ok(())
}
