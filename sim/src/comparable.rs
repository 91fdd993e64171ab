//! Whether two runs measured the same thing, and how else they were set up differently.

use crate::document::{Node, Value};
use crate::run::When;
use anyhow::Result;
use indexmap::IndexMap;
use pmusim_db::analysis::{Analysis, Diff, Run};
use pmusim_db::command;
use pmusim_model::{Cause, Event};
use pmusim_notation::units::Count;

/// Format 1 counted something else under these names.
const REDEFINED_EVENTS: [Event; 3] = [Event::L1D_TLB_REFILL, Event::L1I_TLB_REFILL, Event::L1D_CACHE_WB];

/// Besides the program and its arguments, these decide what a guest does.
const GUEST_OPTIONS: [&str; 3] = ["--append", "--initrd", "--dtb"];

/// What one database says of how it was recorded.
pub struct Recording<'a> {
    name: String,
    run: &'a Run,
    sha256: String,
    version: String,
    format: i32,
    /// `None` for the program's start.
    start: Option<Start>,
    until: Option<When>,
    /// `None` in format 1.
    reached_until: Option<bool>,
}

#[derive(PartialEq)]
enum Start {
    At(When),
    /// One of format 1, which does not say where it was saved.
    Checkpoint {
        cycle: Option<u64>,
    },
}

impl<'a> Recording<'a> {
    pub fn of(analysis: &'a Analysis) -> Result<Recording<'a>> {
        let (run, connection) = (analysis.run(), analysis.database().connection());
        let (sha256, version, restored_at, reached_until) = connection.query_row("SELECT * FROM run", [], |row| {
            let restored_at = row.get::<_, String>("restored_at").ok();
            Ok((row.get("sha256")?, row.get("version")?, restored_at, row.get("reached_until").ok()))
        })?;
        let moment = |text: Option<&str>| text.and_then(|text| text.parse().ok());
        let start = moment(command::value(&run.command, "--from").or(restored_at.as_deref())).map(Start::At);
        let cycle = (!command::has(&run.command, "--function")).then_some(run.start_cycle);
        Ok(Recording {
            name: analysis.database().path().display().to_string(),
            run,
            sha256,
            version,
            format: connection.query_row("PRAGMA main.user_version", [], |row| row.get(0))?,
            start: start.or(command::has(&run.command, "--restore").then_some(Start::Checkpoint { cycle })),
            until: moment(command::value(&run.command, "--until")),
            reached_until,
        })
    }

    fn has(&self, option: &str) -> bool {
        command::has(&self.run.command, option)
    }

    fn value(&self, option: &str) -> Option<&str> {
        command::value(&self.run.command, option)
    }

    /// The same words for the same part of a program.
    fn stretch(&self) -> String {
        let start = match &self.start {
            None => "from the start".into(),
            Some(Start::At(When::Exec(name))) => format!("from process:{name}"),
            Some(Start::At(when)) => format!("from {when}"),
            Some(Start::Checkpoint { cycle: Some(cycle) }) => format!("from a checkpoint at cycle {cycle}"),
            Some(Start::Checkpoint { cycle: None }) => "from a checkpoint".into(),
        };
        let end = match &self.until {
            // Markers repeat, so the recording lasts until the end with no harm.
            Some(until) if self.reached_until != Some(false) || self.repeats() => format!("until {until}"),
            _ => "until the end".into(),
        };
        let function = self.value("--function").map(|name| format!("the calls of {} ", name.trim()));
        let warm_up = self.value("--warm-up").and_then(|count| count.parse().ok()).filter(|Count(count)| *count > 0);
        let warm_up = warm_up.map(|count: Count| format!(", after a warm-up of {count}"));
        format!("{}{start} {end}{}", function.unwrap_or_default(), warm_up.unwrap_or_default())
    }

    fn repeats(&self) -> bool {
        self.start == Some(Start::At(When::Marker)) && self.until == Some(When::Marker)
    }

    /// Why it is no measure of a whole stretch.
    fn flaw(&self) -> Option<String> {
        let was_saved = self.has("--save") && !self.has("--max-cycles") && !self.has("--max-instructions");
        let is_whole = match self.run.status.as_str() {
            "exited" | "halted" => true,
            "limit" => self.reached_until.unwrap_or(was_saved),
            "interrupted" => self.reached_until == Some(true),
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
        let start = if let Some(Start::At(when)) = &self.start { Some(when) } else { None };
        start.into_iter().chain(self.until.as_ref().filter(|_| self.reached_until != Some(false)))
    }

    /// Every setting of the board by its key, and whatever else bears on the counts.
    fn settings(&self) -> IndexMap<String, String> {
        let mut settings = IndexMap::new();
        if let Ok(board) = Node::parse(&self.run.config, &self.name) {
            flatten("", &board, &mut settings);
        }
        settings.retain(|key, _| !["name", "description", "calibration"].contains(&key.as_str()));
        for option in ["--fast", "--cold", "--caches-on"] {
            settings.insert(option.into(), self.has(option).to_string());
        }
        settings.extend(GUEST_OPTIONS.map(|option| (option.into(), self.value(option).unwrap_or(ABSENT).into())));
        let arguments = shlex::try_join(command::guest_arguments(&self.run.command).iter().map(String::as_str));
        settings.insert("arguments".into(), arguments.ok().filter(|line| !line.is_empty()).unwrap_or(ABSENT.into()));
        settings.insert("pmusim".into(), format!("{} (format {})", self.version, self.format));
        settings
    }
}

const ABSENT: &str = "-";

fn flatten(key: &str, node: &Node, settings: &mut IndexMap<String, String>) {
    let inner = |name: &str| if key.is_empty() { name.into() } else { format!("{key}.{name}") };
    match &node.value {
        Value::Empty(_) => {}
        Value::Text(text) => drop(settings.insert(key.into(), text.clone())),
        Value::List(items) => (0..).zip(items).for_each(|(at, item)| flatten(&inner(&format!("{at}")), item, settings)),
        Value::Map(entries) => entries.iter().for_each(|(name, item)| flatten(&inner(name), item, settings)),
    }
}

/// Each setting that differs, with its two values.
pub fn differences(sides: &[Recording; 2]) -> Vec<[String; 3]> {
    let [before, after] = sides.each_ref().map(Recording::settings);
    let keys = before.keys().chain(after.keys().filter(|key| !before.contains_key(*key)));
    let value = |settings: &IndexMap<String, String>, key: &str| settings.get(key).map_or(ABSENT.into(), String::clone);
    let rows = keys.map(|key| [key.clone(), value(&before, key), value(&after, key)]);
    rows.filter(|[_, before, after]| before != after).collect()
}

/// Why a change in the counts of `events` would say nothing of the program or the board.
pub fn obstacle(sides: &[Recording; 2], diff: &Diff, events: &[Event]) -> Option<String> {
    let [before, after] = sides;
    if let Some(flaw) = sides.iter().find_map(Recording::flaw) {
        return Some(flaw);
    }
    if let Some((side, _)) = sides.iter().zip(&diff.measures).find(|(_, measures)| measures.tally.cycles() == 0) {
        return Some(format!("nothing ran in the part of {} that the filters keep", side.name));
    }
    let stretches = sides.each_ref().map(Recording::stretch);
    if stretches[0] != stretches[1] {
        return Some(format!(
            "{} recorded {}, but {} recorded {}",
            before.name, stretches[0], after.name, stretches[1]
        ));
    }
    let work = |side: &'_ Recording| (side.sha256.clone(), command::guest_arguments(&side.run.command).to_vec());
    let is_same_work =
        work(before) == work(after) && GUEST_OPTIONS.iter().all(|option| before.value(option) == after.value(option));
    let moves = |edge: &&When| match edge {
        When::Instruction(_) => !is_same_work,
        When::Cycle(_) => !is_same_work || before.run.config != after.run.config,
        _ => false,
    };
    if let Some(edge) = before.edges().find(moves) {
        return Some(format!("{edge} is not the same place in both runs; name a function or a marker instead"));
    }
    let old = sides.iter().find(|side| side.format == 1 && before.format != after.format)?;
    let has_kernel_time =
        diff.measures.iter().any(|measures| measures.tally.find(Cause::Kernel.name()).is_some_and(|cycles| cycles > 0));
    if has_kernel_time && events.iter().any(|event| matches!(event, Event::CPU_CYCLES | Event::BUS_CYCLES)) {
        return Some(format!("system calls took no time when {} was recorded; compare with --el 0", old.name));
    }
    let redefined = events.iter().find(|event| REDEFINED_EVENTS.contains(event))?;
    Some(format!("{redefined} counted something else when {} was recorded", old.name))
}
