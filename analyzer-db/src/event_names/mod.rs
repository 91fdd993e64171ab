//! Events as users name them.

mod other_cores;

pub use other_cores::advice_for_number;

use pmusim_model::Event;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum UnknownEvent {
    #[error("no event is called {name:?}; the nearest is {nearest} (`pmusim events` lists them all)")]
    Name { name: String, nearest: &'static str },
    #[error("the Cortex-A53 has no event {code:#04x}; {}", advice_for_number(*code))]
    Code { code: u16 },
}

/// Takes a name or an alias in any letter case, or a number as `0x08` or as perf's `r08`.
pub fn parse_event(text: &str) -> Result<Event, UnknownEvent> {
    let fold = |spelling: &str| spelling.trim().to_ascii_lowercase().replace('-', "_");
    let wanted = fold(text);
    let digits = wanted.strip_prefix("0x").or_else(|| wanted.strip_prefix('r'));
    if let Some(code) = digits.and_then(|digits| u16::from_str_radix(digits, 16).ok()) {
        return Event::from_code(code).ok_or(UnknownEvent::Code { code });
    }
    let events = Event::ALL.iter().copied();
    events.clone().find(|event| event.spellings().any(|spelling| fold(spelling) == wanted)).ok_or_else(|| {
        let nearest = pmusim_notation::nearest(text, events.flat_map(Event::spellings)).unwrap_or_default();
        UnknownEvent::Name { name: text.to_owned(), nearest }
    })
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
    fn another_cores_number_gets_its_counterpart() {
        let error = parse_event("r1b").unwrap_err().to_string();
        assert!(error.contains("INST_SPEC") && error.contains("0x08 (INST_RETIRED)"), "{error}");
    }
}
