//! Two runs side by side, and the limits that guard against a slower one.

use super::{Analysis, Measures, Run};
use crate::library::Library;
use anyhow::{Context, Result};
use indexmap::IndexMap;
use pmusim_model::Event;
use pmusim_notation::units::Count;
use pmusim_symbols::names::original;
use serde::Serialize;
use std::fmt;
use std::str::FromStr;

/// A value is `None` in a run that lacks it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Change {
    pub name: String,
    pub before: Option<f64>,
    pub after: Option<f64>,
}

impl Change {
    pub fn difference(&self) -> f64 {
        self.after.unwrap_or(0.0) - self.before.unwrap_or(0.0)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Diff {
    pub runs: [Run; 2],
    pub measures: [Measures; 2],
    /// The events that both recorded: cycles, instructions, then the catalog's order.
    pub events: Vec<Change>,
    /// The largest difference first, here and in `functions`.
    pub causes: Vec<Change>,
    pub metrics: Vec<Change>,
    /// What `functions` compares: each one's own count.
    pub event: Event,
    /// Matched by name alone, since a rebuilt program may be a file of another name, and have other clones.
    pub functions: Vec<Change>,
}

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
        Ok(Threshold { event: crate::event_names::parse_event(event)?, growth: growth.context(form)? })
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
}

impl fmt::Display for Breach {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        use crate::text::{escape, relative_change, thousands};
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
        }
    }
}

impl Diff {
    pub fn new(sides: [&Analysis; 2], library: &Library, event: Event) -> Result<Diff> {
        let sides = [&sides[0].beside(sides[1]), &sides[1].beside(sides[0])];
        let measures = [sides[0].measures()?, sides[1].measures()?];
        let mut tables: [IndexMap<String, [Option<f64>; 2]>; 4] = Default::default();
        for (side, (analysis, measures)) in sides.iter().zip(&measures).enumerate() {
            let [events, causes, metrics, functions] = &mut tables;
            for name in &analysis.run.events {
                events.entry(name.clone()).or_default()[side] = measures.tally.find(name).map(|count| count as f64);
            }
            for (name, &cycles) in &measures.tally.causes {
                causes.entry(name.clone()).or_insert([Some(0.0); 2])[side] = Some(cycles as f64);
            }
            for metric in library.metrics(analysis.database.connection(), &analysis.scope, measures)? {
                metrics.entry(metric.name).or_default()[side] = metric.value;
            }
            let path = analysis.database.path().display();
            for function in analysis.functions(event).with_context(|| path.to_string())? {
                let sum =
                    functions.entry(original(&function.name.function).into()).or_default()[side].get_or_insert(0.0);
                *sum += function.own.count(event) as f64;
            }
        }
        let [mut events, mut causes, metrics, mut functions] = tables.map(|table| {
            Vec::from_iter(table.into_iter().map(|(name, [before, after])| Change { name, before, after }))
        });
        events.retain(|change| change.before.is_some() && change.after.is_some());
        events.sort_by_key(|change| [Event::CPU_CYCLES, Event::INST_RETIRED].map(|first| first.name() != change.name));
        for changes in [&mut causes, &mut functions] {
            changes.sort_by(|a, b| b.difference().abs().total_cmp(&a.difference().abs()));
        }
        Ok(Diff {
            runs: sides.map(|analysis| analysis.run.clone()),
            measures,
            events,
            causes,
            metrics,
            event,
            functions,
        })
    }

    pub fn breaches(&self, thresholds: &[Threshold]) -> Result<Vec<Breach>> {
        let mut breaches = Vec::new();
        let endings = self.runs.each_ref().map(Run::ending);
        if !thresholds.is_empty() && endings[0] != endings[1] {
            breaches.push(Breach::EndedDifferently(endings));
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
