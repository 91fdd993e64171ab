//! The command that runs a program again, to look at its worst call.

use std::ops::Range;
use std::path::Path;

/// The `original` command, which wrote `database`, changed to trace `cycles` into `worst.db`.
pub(super) fn tracing_command(original: &[String], database: &Path, cycles: Range<u64>) -> Vec<String> {
    let own = original.get(2..).unwrap_or_default();
    let (options, guest) = own.split_at(own.iter().position(|word| word == "--").unwrap_or(own.len()));
    // With --fast, the recorded stretch decides what is timed, so another stretch would have other cycle numbers.
    let keeps_stretch = options.iter().any(|word| word == "--fast");
    let dropped: &[&str] = match keeps_stretch {
        true => &["-o", "--output"],
        false => &["-o", "--output", "--from", "--until", "--function", "--warm-up", "--save"],
    };
    let output = if database.ends_with("worst.db") { "worst2.db" } else { "worst.db" };
    let mut command = Vec::from(["pmusim", "run", "--trace", "-o", output].map(String::from));
    if !keeps_stretch {
        let cycle = |cycle: u64| format!("cycle:{cycle}");
        command.extend(["--from".into(), cycle(cycles.start), "--until".into(), cycle(cycles.end)]);
    }
    let mut words = options.iter();
    while let Some(word) = words.next() {
        let has_value_attached = dropped.contains(&word.split('=').next().unwrap_or(word)) || word.starts_with("-o");
        if dropped.contains(&word.as_str()) {
            words.next();
        } else if !has_value_attached && word != "--trace" {
            command.push(word.clone());
        }
    }
    command.extend_from_slice(guest);
    command
}

#[cfg(test)]
mod tests {
    use super::*;

    fn command(original: &str) -> String {
        let original = Vec::from_iter(original.split(' ').map(String::from));
        tracing_command(&original, Path::new("a.db"), 5..9).join(" ")
    }

    #[test]
    fn the_command_replaces_the_output_and_stretch_and_keeps_the_rest() {
        assert_eq!(
            command("bin/pmusim run -oa.db --from=main --board rpi3 --function f --trace x.elf -- -o --from 3"),
            "pmusim run --trace -o worst.db --from cycle:5 --until cycle:9 --board rpi3 x.elf -- -o --from 3"
        );
    }

    #[test]
    fn a_fast_run_keeps_its_stretch() {
        assert_eq!(
            command("pmusim run --fast --from f --output a.db x.elf"),
            "pmusim run --trace -o worst.db --fast --from f x.elf"
        );
    }
}
