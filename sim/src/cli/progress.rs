//! The progress bar of `pmusim run`.

use super::{can_draw, erase, tell};
use crate::run::{Listener, RunOptions};
use indicatif::{HumanCount, ProgressBar, ProgressStyle};
use pmusim_db::output::InterruptibleWriter;
use std::io::{self, IsTerminal, LineWriter, Write};
use std::os::fd::AsFd;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// The progress bar waits for this much silence from the guest, so that it never breaks into its output.
const QUIET_TIME: Duration = Duration::from_millis(400);

/// A bar on standard error, if that is a terminal.
pub struct Progress {
    screen: Option<Arc<Mutex<Screen>>>,
    max_instructions: Option<u64>,
    max_cycles: Option<u64>,
    started: Instant,
}

struct Screen {
    bar: Option<ProgressBar>,
    /// When the guest last finished a line; `None` while one is unfinished.
    quiet_since: Option<Instant>,
}

/// The guest's output, which takes the bar off the screen first.
struct Guarded<W> {
    output: W,
    screen: Option<Arc<Mutex<Screen>>>,
}

impl<W: Write> Write for Guarded<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if let Some(mut screen) = self.screen.as_ref().and_then(|screen| screen.lock().ok()) {
            screen.bar.take().inspect(erase);
            screen.quiet_since = bytes.ends_with(b"\n").then(Instant::now);
        }
        self.output.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.output.flush()
    }
}

impl Progress {
    pub fn new(options: &RunOptions) -> Progress {
        let started = Instant::now();
        let screen =
            io::stderr().is_terminal().then(|| Arc::new(Screen { bar: None, quiet_since: Some(started) }.into()));
        let (max_instructions, max_cycles) = (options.max_instructions, options.max_cycles);
        Progress { screen, max_instructions, max_cycles, started }
    }

    pub fn guarding(&self, output: impl AsFd + IsTerminal + Send + 'static) -> Box<dyn Write + Send> {
        let screen = self.screen.clone().filter(|_| output.is_terminal());
        Box::new(Guarded { screen, output: LineWriter::new(InterruptibleWriter::new(output)) })
    }

    pub fn hide(&self) {
        if let Some(mut screen) = self.screen.as_ref().and_then(|screen| screen.lock().ok()) {
            screen.bar.take().inspect(erase);
        }
    }
}

impl Listener for Progress {
    fn progress(&mut self, instructions: u64, cycle: u64) {
        let Some(mut screen) = self.screen.as_ref().and_then(|screen| screen.lock().ok()) else { return };
        if screen.quiet_since.is_none_or(|since| since.elapsed() < QUIET_TIME) || !can_draw() {
            return;
        }
        let goal =
            self.max_instructions.map(|limit| (instructions, limit)).or(self.max_cycles.map(|limit| (cycle, limit)));
        let bar = screen.bar.get_or_insert_with(|| {
            let template = if goal.is_some() { "{bar:30} {percent}%  {msg}" } else { "{spinner} {msg}" };
            let style = ProgressStyle::with_template(template).expect("the template is valid");
            ProgressBar::new(goal.map_or(u64::MAX, |(_, limit)| limit)).with_style(style)
        });
        let rate = instructions as f64 / 1e6 / self.started.elapsed().as_secs_f64();
        bar.set_message(format!(
            "{} instructions, {} cycles, {rate:.0} M/s",
            HumanCount(instructions),
            HumanCount(cycle)
        ));
        bar.set_position(goal.map_or(instructions, |(done, _)| done));
    }

    fn notice(&mut self, message: &str) {
        self.hide();
        tell(message);
    }
}
