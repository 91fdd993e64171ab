//! Numbers, rounded for reading.

use pmusim_notation::thousands;

/// Rounded for reading, and `-` for none.
pub(super) fn decimal(value: Option<f64>) -> String {
    match value {
        None => "-".into(),
        Some(value) if value < 0.0 => format!("-{}", decimal(Some(-value))).replace("-<", ">-"),
        Some(value) if value >= 1e18 => format!("{value:.2e}"),
        Some(value) if value >= 100.0 || value == 0.0 => thousands(value.round() as u64),
        Some(value) if value >= 10.0 => format!("{value:.1}"),
        Some(value) if value >= 0.1 => format!("{value:.2}"),
        Some(value) if value >= 0.001 => format!("{value:.3}"),
        Some(_) => "<0.001".into(),
    }
}

pub(super) fn ratio(part: u64, whole: u64) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}

pub(super) fn percent(part: u64, whole: u64) -> String {
    ratio(part, whole).map_or("-".into(), |share| format!("{:.1}%", 100.0 * share))
}

/// Blank for 0, so that the eye finds the rest.
pub(super) fn sparse(count: u64) -> String {
    if count == 0 { String::new() } else { thousands(count) }
}

pub(super) fn per_cycle(instructions: u64, cycles: u64) -> String {
    ratio(instructions, cycles).filter(|_| instructions > 0).map_or("-".into(), |ipc| format!("{ipc:.2}"))
}

pub(super) fn duration(cycles: u64, clock_hz: u64) -> String {
    let seconds = ratio(cycles, clock_hz).unwrap_or(0.0);
    let units = [("s", 1.0), ("ms", 1e3), ("us", 1e6)];
    let (unit, scale) = units.into_iter().find(|(_, scale)| seconds * scale >= 1.0).unwrap_or(("ns", 1e9));
    format!("{} {unit}", decimal(Some(seconds * scale)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_rounded() {
        let values = [0.0, 0.0004, 0.0123, 0.456, -12.34, 1234.5];
        assert_eq!(values.map(|value| decimal(Some(value))), ["0", "<0.001", "0.012", "0.46", "-12.3", "1,235"]);
        assert_eq!(duration(1_800_000, 1_200_000_000), "1.50 ms");
    }
}
