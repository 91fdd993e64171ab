//! Counts as text, in the manner of `perf stat`.

use indicatif::HumanCount;
use pmusim_model::{Cause, Event, Totals};
use std::fmt;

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
