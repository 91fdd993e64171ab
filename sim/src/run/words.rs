//! Options as the words that would follow `pmusim run`. A sweep file holds such words, and a database keeps them.

use super::RunOptions;
use clap::{Args, FromArgMatches, ValueEnum};
use std::ffi::{OsStr, OsString};

impl RunOptions {
    pub(crate) fn parse(words: &[OsString]) -> anyhow::Result<RunOptions> {
        let command = RunOptions::augment_args(clap::Command::new("run")).no_binary_name(true).disable_help_flag(true);
        let parsed = command.try_get_matches_from(words).and_then(|matches| RunOptions::from_arg_matches(&matches));
        parsed.map_err(|error| {
            let text = error.to_string();
            let cause = text
                .lines()
                .map(str::trim)
                .take_while(|line| !line.starts_with("Usage:"))
                .filter(|line| !line.is_empty());
            anyhow::anyhow!("{}", cause.collect::<Vec<_>>().join(" ").trim_start_matches("error: "))
        })
    }

    /// Those before any `--`, from which [`RunOptions::parse`] gives the same options but for the guest's arguments.
    pub(crate) fn words(&self) -> Vec<OsString> {
        let RunOptions {
            program,
            called: _,
            arguments: _,
            trace,
            events,
            no_sources,
            debug_dir,
            symbols,
            from,
            until,
            function,
            fast,
            warm_up,
            board,
            set,
            cores,
            bios,
            load,
            caches_on,
            mode,
            sysroot,
            env,
            initrd,
            append,
            dtb,
            vmlinux,
            pass_at,
            fail_at,
            pass_on,
            fail_on,
            max_cycles,
            max_instructions,
            save,
            restore,
            cold,
            rewarm: _,
            inheritance: _,
            debug_single_step,
            debug_plain_model,
            debug_no_jit,
            debug_eager_jit,
        } = self;
        let mut words = Vec::from_iter(program.iter().map(OsString::from));
        let flags = [
            ("--trace", trace),
            ("--no-sources", no_sources),
            ("--fast", fast),
            ("--caches-on", caches_on),
            ("--cold", cold),
            ("--debug-single-step", debug_single_step),
            ("--debug-plain-model", debug_plain_model),
            ("--debug-no-jit", debug_no_jit),
            ("--debug-eager-jit", debug_eager_jit),
        ];
        words.extend(flags.into_iter().filter(|(_, is_set)| **is_set).map(|(flag, _)| flag.into()));
        let mut add =
            |option: &str, value: &dyn AsRef<OsStr>| words.push([option.as_ref(), value.as_ref()].join("=".as_ref()));
        for (option, path) in [
            ("--bios", bios),
            ("--sysroot", sysroot),
            ("--initrd", initrd),
            ("--dtb", dtb),
            ("--vmlinux", vmlinux),
            ("--save", save),
            ("--restore", restore),
        ] {
            path.iter().for_each(|path| add(option, path));
        }
        for (option, text) in [("--function", function), ("--board", board), ("--append", append)] {
            text.iter().for_each(|text| add(option, text));
        }
        for (option, count) in
            [("--warm-up", warm_up), ("--max-cycles", max_cycles), ("--max-instructions", max_instructions)]
        {
            count.iter().for_each(|count| add(option, &count.to_string()));
        }
        for (option, moment) in [("--from", from), ("--until", until)] {
            moment.iter().for_each(|moment| add(option, &moment.to_string()));
        }
        for (option, pairs) in [("--set", set), ("--env", env)] {
            pairs.iter().for_each(|(key, value)| add(option, &format!("{key}={value}")));
        }
        for (option, files) in [("--load", load), ("--symbols", symbols)] {
            files.iter().for_each(|file| add(option, &file.word()));
        }
        for (option, moments) in [("--pass-at", pass_at), ("--fail-at", fail_at)] {
            moments.iter().for_each(|moment| add(option, &moment.to_string()));
        }
        for (option, texts) in [("--pass-on", pass_on), ("--fail-on", fail_on)] {
            texts.iter().for_each(|text| add(option, text));
        }
        debug_dir.iter().for_each(|folder| add("--debug-dir", folder));
        events.iter().for_each(|event| add("--events", &event.name()));
        cores.iter().for_each(|cores| add("--cores", &cores.to_string()));
        mode.iter().flat_map(ValueEnum::to_possible_value).for_each(|mode| add("--mode", &mode.get_name()));
        words
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_option_comes_back_from_its_words() {
        let line = "a.elf --trace --events cycles,r03 --no-sources --from main --until inst:1M --function f --fast --warm-up 1e3 \
            --board rpi3 --set l2.size=1MiB --set seed=2 --cores 2 --caches-on --mode linux --sysroot s --env A=b=c --initrd i \
            --append '-x y' --dtb d --vmlinux v --max-cycles 5 --max-instructions 6 --save o --restore r --cold \
            --bios b --load l --load m@0x10 --symbols s --symbols s@-16 --pass-at f --pass-at inst:5 --fail-at g \
            --pass-on 'a b' --fail-on '--- FAIL' --fail-on x=y \
            --debug-dir e --debug-dir f --debug-single-step --debug-plain-model";
        let lines = ["--debug-no-jit", "--debug-eager-jit"].map(|exclusive| format!("{line} {exclusive}"));
        for name in RunOptions::augment_args(clap::Command::new("run")).get_arguments().filter_map(clap::Arg::get_long)
        {
            assert!(lines.iter().any(|line| line.contains(&format!("--{name}"))), "--{name} is not tried");
        }
        for line in lines {
            let words = Vec::from_iter(shlex::split(&line).unwrap().into_iter().map(OsString::from));
            let options = RunOptions::parse(&words).unwrap();
            assert_eq!(RunOptions::parse(&options.words()).unwrap(), options);
        }
    }
}
