//! What `pmusim run` prints at the end, in the manner of `perf stat`.

use crate::board::Calibration;
use crate::run::{Outcome, RunOptions};
use indicatif::HumanCount;
use pmusim_model::{Cause, Event, Totals};
use std::fmt::{self, Display, Formatter};
use std::path::Path;
use std::time::Duration;

/// Shown unless `--events` chooses.
const HEADLINES: &[Event] = &[
    Event::CPU_CYCLES,
    Event::INST_RETIRED,
    Event::BR_PRED,
    Event::BR_MIS_PRED,
    Event::L1I_CACHE_REFILL,
    Event::L1I_TLB_REFILL,
    Event::L1D_CACHE,
    Event::L1D_CACHE_REFILL,
    Event::L1D_TLB_REFILL,
    Event::L2D_CACHE,
    Event::L2D_CACHE_REFILL,
    Event::BUS_ACCESS,
];
const LARGEST_CAUSES: usize = 5;

pub struct Summary<'a> {
    pub options: &'a RunOptions,
    pub outcome: &'a Outcome,
    pub database: &'a Path,
    pub elapsed: Duration,
}

/// The event of which this one is usefully a share, and what that counts.
fn whole(event: Event) -> Option<(Event, &'static str)> {
    Some(match event {
        Event::BR_MIS_PRED => (Event::BR_PRED, "branches"),
        Event::L1I_CACHE_REFILL | Event::L1I_TLB_REFILL => (Event::L1I_CACHE, "fetches"),
        Event::L1D_CACHE_REFILL => (Event::L1D_CACHE, "L1D accesses"),
        Event::L1D_TLB_REFILL => (Event::MEM_ACCESS, "data accesses"),
        Event::L2D_CACHE_REFILL => (Event::L2D_CACHE, "L2 accesses"),
        _ if Cause::ALL.iter().any(|cause| cause.events().contains(&event)) => (Event::CPU_CYCLES, "cycles"),
        _ => return None,
    })
}

fn comment(event: Event, totals: &Totals) -> Option<String> {
    let per = |whole: Event| (totals[whole] > 0).then(|| totals[event] as f64 / totals[whole] as f64);
    match (event, whole(event)) {
        (Event::INST_RETIRED, _) => Some(format!("{:7.2}  instructions per cycle", per(Event::CPU_CYCLES)?)),
        (_, Some((whole, name))) => Some(format!("{:7.2}% of {name}", 100.0 * per(whole)?)),
        _ => None,
    }
}

/// The counts and the largest causes of cycles.
pub fn write_counts(output: &mut dyn fmt::Write, events: &[Event], totals: &Totals) -> fmt::Result {
    for &event in if events.is_empty() { HEADLINES } else { events } {
        let comment = comment(event, totals).map(|text| format!("# {text}")).unwrap_or_default();
        writeln!(
            output,
            "{}",
            format!("{:>18}  {event:<24} {comment}", HumanCount(totals[event]).to_string()).trim_end()
        )?;
    }
    let mut causes: Vec<_> = Cause::ALL.iter().filter(|cause| cause.is_awake() && totals[**cause] > 0).collect();
    causes.sort_by_key(|&&cause| std::cmp::Reverse(totals[cause]));
    let share = |&&cause: &&Cause| {
        format!("{} {:.0}%", cause.name(), 100.0 * totals[cause] as f64 / totals[Event::CPU_CYCLES] as f64)
    };
    let shares: Vec<_> = causes.iter().take(LARGEST_CAUSES).map(share).collect();
    if shares.is_empty() { Ok(()) } else { writeln!(output, "\n  Cycles went to: {}", shares.join(", ")) }
}

impl Display for Summary<'_> {
    fn fmt(&self, output: &mut Formatter) -> fmt::Result {
        let Outcome { board, recorded, instructions, findings, .. } = self.outcome;
        let cores = if board.cores == 1 { "1 core".into() } else { format!("{} cores", board.cores) };
        let estimate =
            if board.calibration == Calibration::Estimate { "; its memory timing is an estimate" } else { "" };
        let program = self.options.program.display();
        writeln!(output, "\n Counts for '{program}' on {} ({cores} at {}{estimate}):\n", board.name, board.clock)?;
        match recorded.cycles {
            0 if self.options.fast => {
                writeln!(output, "  Nothing was timed: --fast times only what --from or --function names.")?
            }
            0 => writeln!(output, "  Nothing was recorded.")?,
            _ => write_counts(output, &self.options.events, &recorded.all_cores())?,
        }
        let (seconds, elapsed) = (recorded.cycles as f64 / board.clock.0 as f64, self.elapsed.as_secs_f64());
        writeln!(output, "\n{seconds:>18.9}  seconds of simulated time recorded")?;
        let rate = *instructions as f64 / 1e6 / elapsed;
        writeln!(
            output,
            "{elapsed:>18.3}  seconds to run {} instructions ({rate:.1} million a second)",
            HumanCount(*instructions)
        )?;
        let database = self.database.to_string_lossy();
        let database = shlex::try_quote(&database).unwrap_or_default();
        writeln!(output, "\n Wrote {database}; next, try `pmusim report {database}`.")?;
        for finding in findings {
            writeln!(output, "\n warning [{}]: {}\n   {}", finding.code, finding.message, finding.advice)?;
        }
        writeln!(output)
    }
}
