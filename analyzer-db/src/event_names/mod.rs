//! Events as users name them.

mod other_cores;
mod other_names;

pub use other_cores::advice_for_number;

use pmusim_model::Event;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum UnknownEvent {
    #[error("no event is called {name:?}; the nearest is {nearest} (`pmusim events` lists them all)")]
    Name { name: String, nearest: &'static str },
    #[error("the Cortex-A53 has no event {name:?}; {advice}")]
    Foreign { name: String, advice: String },
    #[error("{name:?} has perf's modifiers; give {event} alone, and narrow the report with --el")]
    Modified { name: String, event: Event },
    #[error("the Cortex-A53 has no event {code:#04x}; {}", advice_for_number(*code))]
    Code { code: u16 },
}

fn fold(spelling: &str) -> String {
    spelling.trim().to_ascii_lowercase().replace('-', "_")
}

/// Takes a name or an alias in any letter case, or a number as `0x08` or as perf's `r08`. Either may be wrapped as perf
/// and simpleperf do it: `armv8_pmuv3/inst_retired/`, `armv8_pmuv3/event=0x08/` or `raw-inst-retired`.
pub fn parse_event(text: &str) -> Result<Event, UnknownEvent> {
    let folded = fold(text);
    let in_pmu = folded.strip_suffix('/').and_then(|rest| rest.split_once('/')).map(|(_, inner)| inner);
    let wanted = in_pmu.or(folded.strip_prefix("raw_")).unwrap_or(&folded);
    let number = in_pmu.and_then(|inner| inner.strip_prefix("event=").or(inner.strip_prefix("config=")));
    let digits = number.unwrap_or(wanted).strip_prefix("0x").or_else(|| wanted.strip_prefix('r'));
    let code = digits.and_then(|digits| u16::from_str_radix(digits, 16).ok()).or_else(|| number?.parse().ok());
    if let Some(code) = code {
        return Event::from_code(code).ok_or(UnknownEvent::Code { code });
    }
    let mut events = Event::ALL.iter().copied();
    events.find(|event| event.spellings().any(|spelling| fold(spelling) == wanted)).ok_or_else(|| unknown(text, wanted))
}

fn unknown(text: &str, wanted: &str) -> UnknownEvent {
    let name = text.to_owned();
    if let Some((plain, modifiers)) = text.split_once(':')
        && modifiers.chars().all(|letter| "ukhIGHpPSDWe".contains(letter))
    {
        return parse_event(plain).map_or_else(|error| error, |event| UnknownEvent::Modified { name, event });
    }
    let spellings = Event::ALL.iter().copied().flat_map(Event::spellings);
    let nearest = pmusim_notation::nearest(text, spellings).unwrap_or_default();
    let whole = fold(nearest);
    let lacks_a_letter = (0..whole.len()).any(|place| [&whole[..place], &whole[place + 1..]].concat() == wanted);
    match other_names::advice_for_name(wanted).filter(|_| !lacks_a_letter) {
        Some(advice) => UnknownEvent::Foreign { name, advice },
        None => UnknownEvent::Name { name, nearest },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_names_its_own_event() {
        for &event in Event::ALL {
            for spelling in event.spellings() {
                assert_eq!(parse_event(spelling), Ok(event));
                assert_eq!(parse_event(&spelling.to_lowercase()), Ok(event));
            }
            if let Some(code) = event.code() {
                for number in
                    [format!("{code:#04x}"), format!("0X{code:X}"), format!("r{code:02x}"), format!("R{code:04X}")]
                {
                    assert_eq!(parse_event(&number), Ok(event));
                }
            }
        }
    }

    #[test]
    fn a_misspelt_name_gets_the_nearest() {
        let error = |text: &str| parse_event(text).unwrap_err().to_string();
        assert!(error("L1D_CACHE_REFIL").contains("nearest is L1D_CACHE_REFILL "));
        assert!(error("cylces").contains("nearest is cycles "));
        assert!(error("").contains("no event is called \"\""));
    }

    #[test]
    fn the_wrappings_of_perf_and_simpleperf_are_taken_off() {
        for text in ["raw-inst-retired", "armv8_pmuv3/inst_retired/", "armv8_cortex_a53/event=8/", "cpu/config=0x08/"] {
            assert_eq!(parse_event(text), Ok(Event::INST_RETIRED), "{text}");
        }
        assert!(parse_event("cycles:upp").unwrap_err().to_string().contains("give CPU_CYCLES alone"));
    }

    #[test]
    fn a_name_of_perf_or_another_core_gets_a_substitute() {
        for (name, substitute) in [
            ("BR_RETIRED", "use BR_PRED or"),
            ("br_mis_pred_retired", "use BR_MIS_PRED"),
            ("LLC-load-misses", "use L2D_CACHE_REFILL"),
            ("LLC-loads:u", "use L2D_CACHE"),
            ("raw-l3d-cache-refill-rd", "use L2D_CACHE_REFILL"),
            ("L1D_CACHE_REFILL_WR", "use L1D_CACHE_REFILL"),
            ("dTLB-store-misses", "use L1D_TLB_REFILL"),
            ("stalled-cycles-backend", "LD_DEP_STALL or ST_DEP_STALL"),
            ("STALL_FRONTEND", "IC_DEP_STALL or IUTLB_DEP_STALL"),
            ("INST_SPEC", "use INST_RETIRED"),
            ("page-faults", "use EXC_TAKEN"),
            ("context-switches", "--waits`"),
            ("SVE_INST_SPEC", "this core lacks"),
        ] {
            let error = parse_event(name).unwrap_err().to_string();
            assert!(error.ends_with(substitute) || substitute.ends_with("or") && error.contains(substitute), "{error}");
        }
    }

    #[test]
    fn another_cores_number_gets_its_counterpart() {
        let error = parse_event("r1b").unwrap_err().to_string();
        assert!(error.contains("INST_SPEC") && error.contains("0x08 (INST_RETIRED)"), "{error}");
    }
}
