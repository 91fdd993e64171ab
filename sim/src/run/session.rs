//! Drives a machine through its stretch, its limits and its ending, and completes its outputs.

use super::conditions::Conditions;
use super::stretch::Stretch;
use super::{Destination, Listener, Outcome, RunOptions, When, start};
use crate::checkpoint::Saver;
use crate::devices::Lookout;
use crate::machine::{Identity, Machine, News, Pause, Surroundings, Watch};
use anyhow::{Context, Result, anyhow, bail, ensure};
use pmusim_db::Note;
use pmusim_db::command::without_env_values;
use pmusim_db::{Ending, RunInfo, Writer, output};
use pmusim_isa::VirtualAddress;
use pmusim_jit::Eagerness;
use pmusim_model::{Cycle, Cycles};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

pub struct Session<'run> {
    pub machine: Machine,
    options: &'run RunOptions,
    program: Identity,
    stretch: Stretch,
    conditions: Conditions<'run>,
    /// Where to stop.
    limits: Milestone,
    /// Where this run began, which after a restore is not at reset.
    origin: Milestone,
    watch: Watch,
    /// For the database, if there is one.
    command: Vec<String>,
    saver: Option<Saver>,
    /// What the last pause brought.
    news: Vec<News>,
    listener: &'run mut dyn Listener,
    interrupted: Arc<AtomicBool>,
}

/// By the machine's count of instructions, and by its clock.
#[derive(Clone, Copy)]
struct Milestone {
    instructions: u64,
    cycle: Cycle,
}

pub enum SessionStep {
    Paused(Pause),
    Over(Ending),
}

impl<'run> Session<'run> {
    /// Finds every error that can be found before the first instruction runs.
    pub fn start(
        options: &'run RunOptions,
        outside: Surroundings,
        destination: Option<Destination>,
        listener: &'run mut dyn Listener,
    ) -> Result<Session<'run>> {
        options.check()?;
        let interrupted = outside.interrupted.clone();
        let lookout = Lookout::new(options.texts());
        let (mut machine, program) = start::start(options, Surroundings { lookout: lookout.clone(), ..outside })?;
        machine.find_tasks()?;
        let stretch = Stretch::new(options, &machine)?;
        let conditions = Conditions::new(options, lookout.clone(), &machine)?;
        if options.debug_plain_model {
            machine.engine.use_plain_model();
        }
        if !options.debug_no_jit {
            machine
                .engine
                .use_jit(&machine.board, if options.debug_eager_jit { Eagerness::AtOnce } else { Eagerness::WhenHot });
        }
        if let Some((save, destination)) = options.save.as_ref().zip(destination.as_ref()) {
            ensure!(
                !output::overlap(save, destination.path),
                "{} cannot hold both the checkpoint and a database; change --save or -o",
                save.display()
            );
        }
        let saver = options.save.as_deref().map(Saver::create).transpose()?;
        let create = |Destination { path, .. }: &Destination| {
            let (cores, bus_divider) = (machine.board.cores, machine.board.timing.bus.divider);
            let (trace, events, sources) = (options.trace, options.chosen_events(), !options.no_sources);
            let container = options.restore.as_ref().or(options.initrd.as_ref());
            let built_by = container.and_then(|file| file.metadata().ok()?.modified().ok());
            let kept = pmusim_db::WriterOptions { trace, events, cores, bus_divider, sources, built_by };
            Writer::create(path, kept)
        };
        let writer = destination.as_ref().map(create).transpose()?;
        for written in options.save.as_deref().into_iter().chain(destination.as_ref().map(|to| to.path)) {
            if let Some(read) = options.guest_files().find(|read| output::overlap(read, written)) {
                bail!(
                    "this run reads {}, so it will not write {}: choose another name",
                    read.display(),
                    written.display()
                );
            }
        }
        let names_blocks = writer.is_some() || saver.is_some();
        machine.engine.transcript().open(writer, listener.wants_log());
        if names_blocks {
            machine.engine.watch_allocators(saver.is_some());
        }
        listener.started(&machine.board);
        let origin = Milestone { instructions: machine.engine.instructions(), cycle: machine.now() };
        let limits = Milestone {
            instructions: origin.instructions.saturating_add(options.max_instructions.unwrap_or(u64::MAX)),
            cycle: origin.cycle.saturating_add(Cycles(options.max_cycles.unwrap_or(u64::MAX))),
        };
        let watch = Watch { single_step: options.debug_single_step, lookout, ..Watch::default() };
        let mut session = Session {
            machine,
            options,
            program,
            stretch,
            conditions,
            limits,
            origin,
            watch,
            command: destination.map(|destination| destination.command).unwrap_or_default(),
            saver,
            news: Vec::new(),
            listener,
            interrupted,
        };
        session.follow(&Pause::Periodic);
        Ok(session)
    }

    pub fn is_interrupted(&self) -> bool {
        self.interrupted.load(Ordering::Relaxed)
    }

    /// For another thread to watch.
    pub fn interruption(&self) -> Arc<AtomicBool> {
        self.interrupted.clone()
    }

    pub fn notify(&mut self, message: &str) {
        self.listener.notice(message);
    }

    /// For a debugger. It holds until the stretch next starts or ends.
    pub fn set_recording(&mut self, recording: bool) {
        self.stretch.set_recording(&mut self.machine, recording);
    }

    pub fn expect_debugger(&mut self) {
        self.stretch.expect_debugger(&mut self.machine);
    }

    fn follow(&mut self, pause: &Pause) {
        self.news = std::mem::take(&mut self.machine.news);
        self.stretch.update(&mut self.machine, pause, &self.news);
        self.conditions.update(&self.machine, pause, &self.news);
    }

    /// Runs to the next pause, which comes at any of `breakpoints` too, or after just `one_instruction`.
    pub fn step(&mut self, breakpoints: &[u64], one_instruction: bool) -> Result<SessionStep> {
        if let Some(ending) = self.reason_to_stop() {
            return Ok(SessionStep::Over(ending));
        }
        self.hand_over()?;
        let watch = &mut self.watch;
        (watch.instructions, watch.cycle, watch.markers) = (self.limits.instructions, self.limits.cycle, false);
        if one_instruction {
            watch.instructions = self.machine.engine.instructions() + 1;
        }
        watch.addresses.clear();
        watch.addresses.extend(breakpoints.iter().copied().map(VirtualAddress));
        self.stretch.add_to(watch, &self.machine);
        self.conditions.add_to(watch);
        watch.addresses.sort_unstable();
        let pause = self.machine.run(watch);
        self.follow(&pause);
        if pause == Pause::Periodic {
            let cycles = self.machine.now().since(self.origin.cycle).0;
            if !self.machine.devices.console().is_attended() {
                self.listener.progress(self.machine.engine.instructions() - self.origin.instructions, cycles);
            }
        }
        Ok(match pause {
            // The signal has cut short any wait for input or for room to write, so this is not the guest's own end.
            Pause::Ended(_) if self.is_interrupted() => SessionStep::Over(Ending::Interrupted),
            Pause::Ended(ending) => SessionStep::Over(self.conditions.judge(ending)),
            pause => SessionStep::Paused(pause),
        })
    }

    fn reason_to_stop(&self) -> Option<Ending> {
        match () {
            () if self.machine.has_ended() => None,
            () if let Some(ending) = self.conditions.met() => Some(ending),
            () if self.saver.is_some() && self.stretch.reached_until() => Some(Ending::Saved),
            () if self.is_interrupted() => Some(Ending::Interrupted),
            () if self.machine.engine.instructions() >= self.limits.instructions => {
                Some(Ending::Limit("--max-instructions"))
            }
            () if self.machine.now() >= self.limits.cycle => Some(Ending::Limit("--max-cycles")),
            () => None,
        }
    }

    pub fn run_to_end(&mut self) -> Result<Ending> {
        loop {
            if let SessionStep::Over(ending) = self.step(&[], false)? {
                return Ok(ending);
            }
        }
    }

    /// Passes on warnings and the log, and fails if the database has.
    fn hand_over(&mut self) -> Result<()> {
        self.machine.warnings.extend(self.machine.modules.take_warnings());
        self.machine.warnings.drain(..).for_each(|warning| self.listener.notice(&format!("warning: {warning}")));
        let transcript = self.machine.engine.transcript();
        transcript.take_log().into_iter().for_each(|logged| self.listener.log(logged));
        transcript.writer().as_mut().map_or(Ok(()), Writer::tend)
    }

    /// Completes the database and the checkpoint.
    pub fn finish(mut self, mut ending: Ending) -> Result<Outcome> {
        if let Err(error) = self.machine.shut_down() {
            if self.is_interrupted() {
                ending = Ending::Interrupted;
            }
            self.machine.warnings.push(format!("some of the guest's output was lost: {error}"));
        }
        // The last of the guest's output may only now have come out.
        let ending = self.conditions.judge(ending);
        let ran_out = matches!(ending, Ending::Exited(_) | Ending::Halted(_) | Ending::Passed(_));
        let (never_ended, mut late_error) = (self.stretch.never_ended(&self.machine), None);
        match (self.stretch.never_began(&self.machine), never_ended) {
            (Some(error), _) if ran_out && !matches!(ending, Ending::Passed(_)) => return Err(error),
            (Some(error), _) => self.machine.warnings.push(format!("nothing was recorded: {error}")),
            (None, Some(error)) if ran_out && self.saver.is_some() => {
                late_error = Some(error.context("nothing was saved"))
            }
            (None, None) if ran_out && self.saver.is_some() => {
                late_error = Some(anyhow!("nothing was saved: the run ended at --until"))
            }
            (None, error) => self.machine.warnings.extend(error.map(|error| error.to_string())),
        }
        match self.conditions.unknown_symbol(&self.machine) {
            Some(error) if ran_out || matches!(ending, Ending::Failed(_)) && self.conditions.met().is_none() => {
                late_error = Some(error)
            }
            error => self.machine.warnings.extend(error.map(|error| format!("{error:#}"))),
        }
        self.machine.warnings.extend(self.conditions.stray_addresses());
        if matches!(ending, Ending::Halted(_)) {
            late_error = late_error.or_else(|| self.conditions.untraced_failure(&self.machine));
        }
        if let Some(function) = self.stretch.unreturned() {
            self.machine.warnings.push(format!("the run ended inside a call of {function}"));
        }
        self.machine.take_stock(&ending);
        let findings = self.machine.findings();
        findings.iter().for_each(|finding| self.machine.note(Note::Finding(finding.clone())));
        self.hand_over()?;
        let repeats = [&self.options.from, &self.options.until] == [&Some(When::Marker); 2] && ending != Ending::Saved;
        let outcome = Outcome {
            program: self.program.clone(),
            board: self.machine.board.clone(),
            recorded: self.machine.recorded(),
            instructions: self.machine.engine.instructions() - self.origin.instructions,
            ending,
            reached_until: self.stretch.reached_until() && !repeats,
            findings,
        };
        // The database's last steps need memory too.
        self.machine.engine.forget_blocks();
        if let Some(writer) = self.machine.engine.transcript().writer().take() {
            writer.finish(run_info(&outcome, std::mem::take(&mut self.command)))?;
            // The listing of the code may only now have looked for its debug files.
            self.hand_over()?;
        }
        if let Some(saver) = self.saver.filter(|_| outcome.ending == Ending::Saved) {
            let started = self
                .news
                .into_iter()
                .filter_map(|news| if let News::ProcessStarted(name) = news { Some(name) } else { None });
            let program = Identity { saved_at: self.options.until.as_ref().map(When::to_string), ..self.program };
            self.machine
                .save(program, started.collect(), saver)
                .context("the database is whole, but there is no checkpoint")?;
            let path = self.options.save.clone().unwrap_or_default();
            self.listener.notice(&format!("saved {0}; go on from it with --restore {0}", path.display()));
        }
        late_error.map_or(Ok(outcome), Err)
    }
}

fn run_info(outcome: &Outcome, command: Vec<String>) -> RunInfo {
    RunInfo {
        program: outcome.program.path.clone(),
        sha256: outcome.program.sha256.clone(),
        board: outcome.board.name.clone(),
        config: outcome.board.to_yaml(),
        version: env!("CARGO_PKG_VERSION").into(),
        ending: outcome.ending.clone(),
        clock_hz: outcome.board.clock.0,
        command: without_env_values(command),
        restored_at: outcome.program.saved_at.clone(),
        reached_until: outcome.reached_until,
        masters: outcome.board.timing.master_streams(outcome.board.clock.0),
        recorded: outcome.recorded.cores.clone(),
    }
}
