//! The limits that guard against a slower run.

use super::Diff;
use crate::event_names::parse_event;
use crate::measures::RecordedRun;
use anyhow::{Context, Result};
use pmusim_model::Event;
use pmusim_notation::units::Count;
use pmusim_notation::{escape, relative_change, thousands};
use std::fmt;
use std::str::FromStr;

/// The most that an event may grow: `CPU_CYCLES=2%` or `L2D_CACHE_REFILL=1000`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Threshold {
    pub event: Event,
    growth: Growth,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Growth {
    Percent(f64),
    Count(u64),
}

impl FromStr for Threshold {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Threshold> {
        let form = "write EVENT=PERCENT% or EVENT=COUNT, such as CPU_CYCLES=2%";
        let (event, limit) = text.split_once('=').context(form)?;
        let growth = match limit.trim().strip_suffix('%') {
            Some(percent) => percent.trim().parse().ok().filter(|value: &f64| value.is_finite()).map(Growth::Percent),
            None => limit.parse().ok().map(|Count(count)| Growth::Count(count)),
        };
        Ok(Threshold { event: parse_event(event)?, growth: growth.context(form)? })
    }
}

impl Threshold {
    fn is_exceeded(self, before: u64, after: u64) -> bool {
        match self.growth {
            Growth::Percent(percent) => (after as f64 - before as f64) * 100.0 > before as f64 * percent,
            Growth::Count(count) => after.saturating_sub(before) > count,
        }
    }
}

/// Why a guarded comparison fails.
#[derive(Clone, Debug, PartialEq)]
pub enum Breach {
    Grew {
        threshold: Threshold,
        before: u64,
        after: u64,
    },
    /// A run that crashed early would otherwise pass as faster.
    EndedDifferently([String; 2]),
    /// By its own conditions, as did the first.
    Failed,
}

impl fmt::Display for Breach {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Breach::Grew { threshold, before, after } => {
                let limit = match threshold.growth {
                    Growth::Percent(percent) => format!("{percent}%"),
                    Growth::Count(count) => thousands(count),
                };
                let change = relative_change(*before as f64, *after as f64);
                let (event, before, after) = (threshold.event, thousands(*before), thousands(*after));
                write!(formatter, "{event} went from {before} to {after} ({change}), and the limit is {limit}")
            }
            Breach::EndedDifferently([before, after]) => {
                write!(formatter, "the first run {} but the second {}", escape(before), escape(after))
            }
            Breach::Failed => write!(formatter, "both runs failed"),
        }
    }
}

impl Diff {
    pub fn breaches(&self, thresholds: &[Threshold]) -> Result<Vec<Breach>> {
        let mut breaches = Vec::new();
        let endings = self.runs.each_ref().map(RecordedRun::ending);
        if !thresholds.is_empty() && endings[0] != endings[1] {
            breaches.push(Breach::EndedDifferently(endings));
        } else if !thresholds.is_empty() && self.runs[1].status == "failed" {
            breaches.push(Breach::Failed);
        }
        for &threshold in thresholds {
            self.runs.iter().try_for_each(|run| run.require(threshold.event))?;
            let [before, after] = self.measures.each_ref().map(|measures| measures.tally.count(threshold.event));
            if threshold.is_exceeded(before, after) {
                breaches.push(Breach::Grew { threshold, before, after });
            }
        }
        Ok(breaches)
    }
}

#[cfg(test)]
mod tests {
    use super::Threshold;

    #[test]
    fn a_threshold_allows_growth_up_to_itself() {
        let exceeded = |text: &str, before, after| text.parse::<Threshold>().unwrap().is_exceeded(before, after);
        assert!(!exceeded("cycles=2%", 1000, 1020) && exceeded("cycles=2%", 1000, 1021));
        assert!(!exceeded("r11 = 1k", 5, 1005) && exceeded("r11 = 1k", 5, 1006));
        assert!(!exceeded("cycles=0%", 0, 0) && exceeded("cycles=50%", 0, 1));
        assert!(!exceeded("cycles=-10%", 100, 90) && exceeded("cycles=-10%", 100, 91));
    }

    #[test]
    fn a_bad_threshold_shows_the_form_or_the_nearest_event() {
        let error = |text: &str| text.parse::<Threshold>().unwrap_err().to_string();
        for text in ["CPU_CYCLES", "CPU_CYCLES=", "CPU_CYCLES=nan%", "CPU_CYCLES=2.5"] {
            assert!(error(text).contains("CPU_CYCLES=2%"), "{text}");
        }
        assert!(error("INST_RETIRD=2%").contains("nearest is INST_RETIRED"));
    }
}
