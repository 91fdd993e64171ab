//! The results of [`crate::analysis`] for a terminal.

mod annotate;
mod diff;
mod library;
mod report;
mod rows;
mod sweep;
mod table;

pub use annotate::{listing, pipeline};
pub use diff::diff;
pub use library::{definition, definitions};
pub use pmusim_notation::{escape, thousands};
pub use report::{calls, data, heading, report};
pub use rows::{Format, RowWriter};
pub use sweep::sweep;
pub use table::Table;

use crate::analysis::{FunctionName, Source, Tally};
use pmusim_symbols::names::{abbreviated, plain};

/// Rounded for reading, and `-` for none.
pub fn decimal(value: Option<f64>) -> String {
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

/// `+2.50%`.
pub fn relative_change(before: f64, after: f64) -> String {
    match (before == after, before == 0.0) {
        (true, _) => "0%".into(),
        (_, true) => "from 0".into(),
        _ => format!("{:+.2}%", 100.0 * (after - before) / before.abs()),
    }
}

fn ratio(part: u64, whole: u64) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}

fn percent(part: u64, whole: u64) -> String {
    ratio(part, whole).map_or("-".into(), |share| format!("{:.1}%", 100.0 * share))
}

/// Blank for 0, so that the eye finds the rest.
fn sparse(count: u64) -> String {
    if count == 0 { String::new() } else { thousands(count) }
}

fn per_cycle(instructions: u64, cycles: u64) -> String {
    ratio(instructions, cycles).filter(|_| instructions > 0).map_or("-".into(), |ipc| format!("{ipc:.2}"))
}

fn duration(cycles: u64, clock_hz: u64) -> String {
    let seconds = ratio(cycles, clock_hz).unwrap_or(0.0);
    let units = [("s", 1.0), ("ms", 1e3), ("us", 1e6)];
    let (unit, scale) = units.into_iter().find(|(_, scale)| seconds * scale >= 1.0).unwrap_or(("ns", 1e9));
    format!("{} {unit}", decimal(Some(seconds * scale)))
}

/// Up to `limit` causes, each with its share of the tally's cycles: `load_l2 71%, load_tlb_miss 12%`.
fn main_stalls(tally: &Tally, limit: usize) -> String {
    let cycles = tally.cycles();
    let notable = tally.stalls().take(limit).filter(|(_, stalled)| stalled * 10 >= cycles);
    let shares = notable.map(|(cause, stalled)| format!("{cause} {:.0}%", 100.0 * stalled as f64 / cycles as f64));
    shares.collect::<Vec<_>>().join(", ")
}

/// At most `limit` characters.
fn shorten(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some(_) => text.chars().take(limit - 3).chain("...".chars()).collect(),
        None => text.into(),
    }
}

/// With its module if `with_module`.
fn function_label(name: &FunctionName, with_module: bool) -> String {
    let function = function_name(&name.function);
    if with_module { format!("{function}  [{}]", name.module.trim_matches(['[', ']'])) } else { function }
}

fn function_name(function: &str) -> String {
    shorten(&abbreviated(function), 120)
}

fn has_several_modules<'a>(mut names: impl Iterator<Item = &'a FunctionName>) -> bool {
    names.next().is_some_and(|first| names.any(|name| name.module != first.module))
}

/// `dir/file.c:12`.
fn place(source: &Source) -> String {
    format!("{}:{}", source.file.trim_start_matches("./"), source.line)
}

/// `file.c:12`.
fn short_place(source: &Source) -> String {
    format!("{}:{}", source.file.rsplit('/').next().unwrap_or_default(), source.line)
}

fn source_text(source: &Source) -> String {
    shorten(source.text.as_deref().unwrap_or_default().trim(), 100)
}

/// Such as `No source text: a.c has changed since the program was built.`
fn missing_source(source: &Source) -> Option<String> {
    let reason = source.missing.as_ref()?;
    Some(escape(&format!("No source text: {} {reason}.", source.file.trim_start_matches("./"))))
}

/// A command that a shell reads back as these words.
fn shell<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    let quote = |word: &str| {
        let is_plain = !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "+,-./:=@_".contains(c));
        if is_plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
    };
    words.into_iter().map(quote).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_grouped_and_rounded() {
        assert_eq!([0, 999, 1000, 123_456, 1_234_567].map(thousands), ["0", "999", "1,000", "123,456", "1,234,567"]);
        let values = [0.0, 0.0004, 0.0123, 0.456, -12.34, 1234.5];
        assert_eq!(values.map(|value| decimal(Some(value))), ["0", "<0.001", "0.012", "0.46", "-12.3", "1,235"]);
        assert_eq!(duration(1_800_000, 1_200_000_000), "1.50 ms");
    }

    #[test]
    fn nothing_that_a_terminal_obeys_gets_through() {
        assert_eq!(escape("a\x1b[2J\r\n\u{9b}\u{202e}é"), r"a\u{1b}[2J\r\n\u{9b}\u{202e}é");
    }

    #[test]
    fn a_command_quotes_what_a_shell_would_expand() {
        assert_eq!(shell(["a.db", "f(int*)", "it's $HOME", ""]), r"a.db 'f(int*)' 'it'\''s $HOME' ''");
    }
}
