//! gdb's `monitor` commands.

use super::Debugger;
use crate::run::write_counts;
use anyhow::Result;
use gdbstub::output;
use gdbstub::target::ext::monitor_cmd::{ConsoleOutput, MonitorCmd};
use pmusim_db::event_names::parse_event;
use pmusim_model::Event;

const HELP: &str = "\
monitor record on|off      start or stop recording
monitor counts [EVENT...]  the counts recorded so far; `all` for every event
monitor cycle              the current core's cycle, and the instructions run since reset
";

impl Debugger<'_, '_> {
    fn obey(&mut self, words: &[&str]) -> Result<String> {
        let machine = &mut self.session.machine;
        Ok(match words {
            ["record", state @ ("on" | "off")] => {
                self.session.set_recording(*state == "on");
                format!("recording is {state}\n")
            }
            ["record"] => format!("recording is {}\n", if machine.is_recording() { "on" } else { "off" }),
            ["counts", names @ ..] => {
                let events: Vec<Event> = match names {
                    ["all"] => Event::ALL.to_vec(),
                    _ => names.iter().map(|name| parse_event(name)).collect::<Result<_, _>>()?,
                };
                let mut text = String::new();
                write_counts(&mut text, &events, &machine.recorded().all_cores())?;
                text
            }
            ["cycle"] => format!("cycle {}, {} instructions\n", machine.now().0, machine.engine.instructions()),
            _ => HELP.into(),
        })
    }
}

impl MonitorCmd for Debugger<'_, '_> {
    fn handle_monitor_cmd(&mut self, command: &[u8], mut console: ConsoleOutput<'_>) -> Result<()> {
        let command = String::from_utf8_lossy(command).to_lowercase();
        let answer = self.obey(&command.split_whitespace().collect::<Vec<_>>());
        output!(console, "{}", answer.unwrap_or_else(|error| format!("{error}\n")));
        Ok(())
    }
}
