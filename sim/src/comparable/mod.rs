//! Whether two runs measured the same thing.

mod settings;

pub use settings::differences;

use crate::run::When;
use pmusim_db::analysis::{Analysis, Diff};
use pmusim_db::command;
use pmusim_db::measures::RecordedRun;
use pmusim_model::{Cause, Event};
use pmusim_notation::units::Count;
use std::collections::BTreeSet;

/// Format 1 counted something else under these names.
const REDEFINED_EVENTS: [Event; 3] = [Event::L1D_TLB_REFILL, Event::L1I_TLB_REFILL, Event::L1D_CACHE_WB];

/// Besides the program and its arguments, these decide what a guest does.
const GUEST_OPTIONS: [&str; 5] = ["--append", "--initrd", "--dtb", "--bios", "--load"];

/// What one database says of how it was recorded.
pub struct RunSetup<'a> {
    name: String,
    run: &'a RecordedRun,
    /// `None` for the program's start.
    start: Option<StretchStart>,
    until: Option<When>,
    pass_at: Vec<When>,
}

#[derive(PartialEq)]
enum StretchStart {
    At(When),
    /// One of format 1, which does not say where it was saved.
    Checkpoint {
        cycle: Option<u64>,
    },
}

impl<'a> RunSetup<'a> {
    pub fn of(analysis: &'a Analysis) -> RunSetup<'a> {
        let run = analysis.run();
        let moment = |text: Option<&str>| text.and_then(|text| text.parse().ok());
        let start = moment(command::value(&run.command, "--from").or(run.restored_at.as_deref())).map(StretchStart::At);
        let cycle = (!command::has(&run.command, "--function")).then_some(run.start_cycle);
        RunSetup {
            name: analysis.database().path().display().to_string(),
            run,
            start: start.or(command::has(&run.command, "--restore").then_some(StretchStart::Checkpoint { cycle })),
            until: moment(command::value(&run.command, "--until")),
            pass_at: command::values(&run.command, "--pass-at").filter_map(|text| text.parse().ok()).collect(),
        }
    }

    fn has(&self, option: &str) -> bool {
        command::has(&self.run.command, option)
    }

    fn value(&self, option: &str) -> Option<&str> {
        command::value(&self.run.command, option)
    }

    fn values(&self, option: &str) -> Vec<&str> {
        command::values(&self.run.command, option).collect()
    }

    /// In one order, however they were given.
    fn pass_conditions(&self) -> BTreeSet<String> {
        let texts = self.values("--pass-on").into_iter().map(|text| format!("--pass-on {text:?}"));
        self.pass_at.iter().map(|moment| format!("--pass-at {moment}")).chain(texts).collect()
    }

    /// The same words for the same part of a program.
    fn stretch(&self) -> String {
        let start = match &self.start {
            None => "from the start".into(),
            Some(StretchStart::At(When::Exec(name))) => format!("from process:{name}"),
            Some(StretchStart::At(when)) => format!("from {when}"),
            Some(StretchStart::Checkpoint { cycle: Some(cycle) }) => format!("from a checkpoint at cycle {cycle}"),
            Some(StretchStart::Checkpoint { cycle: None }) => "from a checkpoint".into(),
        };
        let end = match &self.until {
            // Markers repeat, so the recording lasts until the end with no harm.
            Some(until) if self.run.reached_until != Some(false) || self.repeats() => format!("until {until}"),
            _ if self.run.status == "passed" => {
                format!("until {}", Vec::from_iter(self.pass_conditions()).join(" or "))
            }
            _ => "until the end".into(),
        };
        let function = self.value("--function").map(|name| format!("the calls of {} ", name.trim()));
        let warm_up = self.value("--warm-up").and_then(|count| count.parse().ok()).filter(|Count(count)| *count > 0);
        let warm_up = warm_up.map(|count: Count| format!(", after a warm-up of {count}"));
        format!("{}{start} {end}{}", function.unwrap_or_default(), warm_up.unwrap_or_default())
    }

    fn repeats(&self) -> bool {
        self.start == Some(StretchStart::At(When::Marker)) && self.until == Some(When::Marker)
    }

    /// Why it is no measure of a whole stretch.
    fn flaw(&self) -> Option<String> {
        let was_saved = self.has("--save") && !self.has("--max-cycles") && !self.has("--max-instructions");
        let is_whole = match self.run.status.as_str() {
            "passed" => true,
            _ if !self.pass_conditions().is_empty() => false,
            "exited" | "halted" => true,
            "limit" => self.run.reached_until.unwrap_or(was_saved),
            "interrupted" => self.run.reached_until == Some(true),
            _ => false,
        };
        let by_debugger = self.has("--fast") && !self.has("--from") && !self.has("--function");
        match () {
            () if self.run.cycles == 0 => Some(format!("{} recorded nothing", self.name)),
            () if by_debugger => Some(format!("{} holds a stretch that was chosen in gdb", self.name)),
            () => (!is_whole).then(|| format!("{} {}, so its counts are not whole", self.name, self.run.ending())),
        }
    }

    fn edges(&self) -> impl Iterator<Item = &When> {
        let start = if let Some(StretchStart::At(when)) = &self.start { Some(when) } else { None };
        let until = self.until.as_ref().filter(|_| self.run.reached_until != Some(false));
        start.into_iter().chain(until).chain(self.pass_at.iter().filter(move |_| until.is_none()))
    }
}

/// Why a change in the counts of `events` would say nothing of the program or the board.
pub fn obstacle(sides: &[RunSetup; 2], diff: &Diff, events: &[Event]) -> Option<String> {
    let [before, after] = sides;
    if let Some(flaw) = sides.iter().find_map(RunSetup::flaw) {
        return Some(flaw);
    }
    if let Some((side, _)) = sides.iter().zip(&diff.measures).find(|(_, measures)| measures.tally.cycles() == 0) {
        return Some(format!("nothing ran in the part of {} that the filters keep", side.name));
    }
    let stretches = sides.each_ref().map(RunSetup::stretch);
    if stretches[0] != stretches[1] {
        return Some(format!(
            "{} recorded {}, but {} recorded {}",
            before.name, stretches[0], after.name, stretches[1]
        ));
    }
    let work = |side: &'_ RunSetup| (side.run.sha256.clone(), command::guest_arguments(&side.run.command).to_vec());
    let is_same_work =
        work(before) == work(after) && GUEST_OPTIONS.iter().all(|option| before.values(option) == after.values(option));
    let moves = |edge: &&When| match edge {
        When::Instruction(_) => !is_same_work,
        When::Cycle(_) => !is_same_work || before.run.config != after.run.config,
        _ => false,
    };
    if let Some(edge) = before.edges().find(moves) {
        return Some(format!("{edge} is not the same place in both runs; name a function or a marker instead"));
    }
    let old = sides.iter().find(|side| side.run.format == 1 && before.run.format != after.run.format)?;
    let has_kernel_time = diff.measures.iter().any(|measures| measures.tally.cycles_of(Cause::Kernel) > 0);
    if has_kernel_time && events.iter().any(|event| matches!(event, Event::CPU_CYCLES | Event::BUS_CYCLES)) {
        return Some(format!("system calls took no time when {} was recorded; compare with --el 0", old.name));
    }
    let redefined = events.iter().find(|event| REDEFINED_EVENTS.contains(event))?;
    Some(format!("{redefined} counted something else when {} was recorded", old.name))
}
