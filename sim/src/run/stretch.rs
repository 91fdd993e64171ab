//! Decides from `--from`, `--until`, `--function`, `--warm-up` and `--fast` what is timed and what is recorded.

use super::options::RunOptions;
use super::trigger::Trigger;
use super::when::When;
use crate::machine::{Edges, Frame, Machine, News, Pause, Watch};
use anyhow::{Result, anyhow};
use pmusim_isa::VirtualAddress;
use pmusim_model::Upkeep;

/// Timing so few instructions takes about a tenth of a second, and is exact where a warm-up is only near. So `--fast`
/// times this many after reset, and before a stretch that starts at a known count.
const TIMED_LEAD: u64 = 4_000_000;
/// It times this many after a stretch, in case the next comes soon. A warm-up would take about as long.
const TIMED_TRAIL: u64 = 1_000_000;

/// An outermost call of the chosen function that has not returned.
struct OpenCall {
    frame: Frame,
    /// The process, and where in it the call began.
    entry: (u32, VirtualAddress),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Before,
    Open,
    After,
}

pub struct Stretch {
    from: Option<Trigger>,
    until: Option<Trigger>,
    function: Option<Trigger>,
    fast: bool,
    phase: Phase,
    calls: Vec<OpenCall>,
    /// Instructions of the stretch still to be timed without being recorded.
    warm_up: u64,
    /// The machine's count of instructions at the last pause, if that was inside the stretch.
    inside_since: Option<u64>,
    /// Whether the last pause was inside the stretch, and to be recorded.
    applied: Option<(bool, bool)>,
    /// What a debugger has since asked for: to record, or not to.
    overridden: Option<bool>,
    /// What a checkpoint or a debugger needs, which may start timing at any moment.
    least_upkeep: Upkeep,
    /// Under `--fast`, instructions are timed until the machine's count reaches this.
    timed_until: u64,
    has_seen_process: bool,
    has_depended_on_time: bool,
    began: bool,
    recorded: bool,
    reached_until: bool,
}

impl Stretch {
    pub fn new(options: &RunOptions, machine: &Machine) -> Result<Stretch> {
        let mut stretch = Stretch {
            from: options.from.clone().map(Trigger::new),
            until: options.until.clone().map(Trigger::new),
            function: options.function.clone().map(When::Symbol).map(Trigger::new),
            fast: options.fast,
            phase: if options.from.is_some() { Phase::Before } else { Phase::Open },
            calls: Vec::new(),
            warm_up: options.warm_up.unwrap_or(0),
            inside_since: None,
            applied: None,
            overridden: None,
            least_upkeep: if options.save.is_some() { Upkeep::WarmForAnyBoard } else { Upkeep::Cold },
            timed_until: 0,
            has_seen_process: machine.modules.has_process(),
            has_depended_on_time: false,
            began: false,
            recorded: false,
            reached_until: false,
        };
        if !stretch.records_nothing() || options.save.is_some() {
            stretch.timed_until = TIMED_LEAD;
        }
        stretch.triggers().for_each(|trigger| trigger.resolve(machine));
        let unknown = stretch
            .triggers()
            .filter(|_| !machine.conduct().maps_code)
            .find_map(|trigger| trigger.unknown_symbol(machine));
        unknown.map_or(Ok(stretch), Err)
    }

    fn triggers(&mut self) -> impl Iterator<Item = &mut Trigger> {
        [&mut self.from, &mut self.until, &mut self.function].into_iter().flatten()
    }

    /// `--fast` alone asks for no timing at all.
    pub fn records_nothing(&self) -> bool {
        self.fast && self.from.is_none() && self.function.is_none()
    }

    pub fn reached_until(&self) -> bool {
        self.reached_until
    }

    /// What could next change the state.
    pub fn add_to(&self, watch: &mut Watch, machine: &Machine) {
        let timing_changes = [Some(self.timed_until), self.lead_start()].into_iter().flatten().filter(|_| self.fast);
        watch.instructions =
            timing_changes.filter(|&count| count > machine.engine.instructions()).fold(watch.instructions, u64::min);
        watch.time_dependence = !self.has_depended_on_time && self.follows_time(machine);
        watch.frames.clear();
        let awaited = match self.phase {
            Phase::Before => [&self.from, &None],
            Phase::Open => [&self.until, &self.function],
            Phase::After => return,
        };
        awaited.into_iter().flatten().for_each(|trigger| trigger.add_to(watch));
        watch.addresses.extend(self.calls.iter().map(|call| call.frame.return_address));
        watch.frames.extend(self.calls.iter().map(|call| call.frame.clone()));
        if self.inside_since.is_some() && self.warm_up > 0 {
            watch.instructions = watch.instructions.min(machine.engine.instructions().saturating_add(self.warm_up));
        }
    }

    /// Follows a pause, and switches the machine's timing and recording if the state has changed.
    pub fn update(&mut self, machine: &mut Machine, pause: &Pause, news: &[News]) {
        if news.contains(&News::ModulesChanged) {
            self.has_seen_process = self.has_seen_process || machine.modules.has_process();
            self.triggers().for_each(|trigger| trigger.resolve(machine));
            // A call ends with its module.
            let entries = self.function.iter().flat_map(|function| &function.addresses);
            let is_mapped = |(pid, pc)| entries.clone().any(|entry| [(None, pc), (Some(pid), pc)].contains(entry));
            self.calls.retain(|call| is_mapped(call.entry));
        }
        self.calls.retain(|call| !news.contains(&News::ProgramEnded(call.entry.0)));
        self.warm_up =
            self.warm_up.saturating_sub(self.inside_since.map_or(0, |since| machine.engine.instructions() - since));
        let is_hit = |trigger: &Option<Trigger>, opening: bool| {
            trigger.as_ref().is_some_and(|trigger| trigger.is_hit(machine, pause, news, opening))
        };
        let was_open = self.phase == Phase::Open;
        if self.phase == Phase::Before && is_hit(&self.from, true) {
            self.phase = Phase::Open;
        }
        // The same symbol as both ends means one trip round to it again.
        let ends_at_address = self.until.as_ref().is_some_and(|until| !until.addresses.is_empty());
        let just_opened_here = !was_open && ends_at_address;
        if self.phase == Phase::Open && !just_opened_here && is_hit(&self.until, false) {
            self.phase = if self.is_between_markers() { Phase::Before } else { Phase::After };
            self.reached_until = true;
            self.calls.clear();
        }
        let at_entry = self.phase == Phase::Open && is_hit(&self.function, true);
        self.follow_calls(machine, pause, at_entry);
        let inside =
            self.phase == Phase::Open && !self.records_nothing() && (self.function.is_none() || !self.calls.is_empty());
        let recording = inside && self.warm_up == 0;
        self.inside_since = inside.then_some(machine.engine.instructions());
        let before = self.applied.replace((inside, recording));
        if before != Some((inside, recording)) {
            self.overridden = None;
            if before.is_some_and(|(was_inside, _)| was_inside && !inside) {
                self.timed_until = self.timed_until.max(machine.engine.instructions() + TIMED_TRAIL);
            }
        }
        let (inside, recording) = self.overridden.map_or((inside, recording), |wanted| (wanted, wanted));
        self.apply(machine, inside, recording, at_entry);
    }

    /// For a debugger, which may then [`Stretch::set_recording`].
    pub fn expect_debugger(&mut self, machine: &mut Machine) {
        self.least_upkeep = self.least_upkeep.max(Upkeep::Warm);
        self.set_upkeep(machine);
    }

    /// For a debugger. It holds until the stretch next starts or ends.
    pub fn set_recording(&mut self, machine: &mut Machine, recording: bool) {
        self.overridden = Some(recording);
        self.apply(machine, recording, recording, false);
    }

    fn is_between_markers(&self) -> bool {
        [&self.from, &self.until].iter().all(|end| end.as_ref().is_some_and(|end| end.when == When::Marker))
    }

    /// The count of instructions from which `--fast` times the way to the stretch, if that is known.
    fn lead_start(&self) -> Option<u64> {
        let ends = [&self.from, &self.until].map(|end| end.as_ref().map(|end| &end.when));
        match ends {
            _ if self.phase == Phase::After || self.records_nothing() => None,
            // Only timing can tell where a cycle falls.
            [Some(When::Cycle(_)), _] | [_, Some(When::Cycle(_))] => Some(0),
            [Some(When::Instruction(count)), _] if self.phase == Phase::Before => {
                Some(count.saturating_sub(TIMED_LEAD))
            }
            _ => None,
        }
    }

    fn may_come(&self) -> bool {
        !self.records_nothing() && self.phase != Phase::After
    }

    /// Whether `--fast` must time the way to the stretch once the guest depends on time, for it to do there what it
    /// would in a timed run. A kernel always does, but its own boot is spared.
    fn follows_time(&self, machine: &Machine) -> bool {
        let conduct = machine.conduct();
        let is_booting = conduct.maps_code && !conduct.is_user_program && !self.has_seen_process;
        self.fast && self.may_come() && !is_booting
    }

    /// Has the model stay warm for as long as timing may have to start.
    fn set_upkeep(&self, machine: &mut Machine) {
        let upkeep = if self.may_come() { Upkeep::Warm } else { Upkeep::Cold };
        machine.engine.set_upkeep(upkeep.max(self.least_upkeep), &machine.board.timing);
    }

    fn apply(&mut self, machine: &mut Machine, inside: bool, recording: bool, at_entry: bool) {
        let count = machine.engine.instructions();
        self.has_depended_on_time |= self.follows_time(machine) && machine.depends_on_time();
        let is_near = count < self.timed_until || self.lead_start().is_some_and(|start| count >= start);
        machine.set_timing(inside || !self.fast || is_near || self.has_depended_on_time && self.may_come());
        self.set_upkeep(machine);
        if !recording {
            machine.stop_recording();
        } else if at_entry || !machine.is_recording() {
            let repeats = self.function.is_some() || self.is_between_markers();
            machine.start_recording(if repeats { Edges::ByClock } else { Edges::Together });
        }
        self.began |= inside;
        self.recorded |= recording;
    }

    fn follow_calls(&mut self, machine: &mut Machine, pause: &Pause, at_entry: bool) {
        let (task, pc, stack_pointer) = (machine.core().task(), machine.cpu().next_pc(), machine.cpu().sp());
        match *pause {
            Pause::Address => {
                self.calls.retain(|call| (call.frame.return_address, call.frame.stack_pointer) != (pc, stack_pointer))
            }
            Pause::Frame { by_jump } => {
                self.calls.retain_mut(|call| call.frame.task != task || !call.frame.follow(machine.cpu(), by_jump))
            }
            _ => {}
        }
        if at_entry {
            // A call whose frame lies below this one has been left unnoticed.
            self.calls.retain(|call| call.frame.task != task || call.frame.stack_pointer >= stack_pointer);
            if self.calls.iter().all(|call| call.frame.task != task) {
                self.calls.push(OpenCall { entry: (machine.core().pid, pc), frame: Frame::enter(machine.core_mut()) });
            }
        }
    }

    /// Why nothing was recorded, if something should have been.
    pub fn never_began(&self, machine: &Machine) -> Option<anyhow::Error> {
        if self.recorded || self.records_nothing() {
            return None;
        }
        if self.began {
            return Some(anyhow!("the stretch ended {} instructions before its --warm-up did", self.warm_up));
        }
        let (option, awaited) = match self.phase {
            Phase::Before if !self.reached_until => ("--from", self.from.as_ref()),
            _ => ("--function", self.function.as_ref()),
        };
        let Some(awaited) = awaited else { return Some(anyhow!("--until comes no later than the stretch's start")) };
        let unreached = || anyhow!("the program ended without reaching {option} {}", awaited.when);
        Some(awaited.unknown_symbol(machine).unwrap_or_else(unreached))
    }

    /// The function of `--function`, if a call of it is still in progress.
    pub fn unreturned(&self) -> Option<&When> {
        self.function.as_ref().filter(|_| !self.calls.is_empty()).map(|function| &function.when)
    }

    /// Why the stretch ran to the end of the program, if it was not meant to.
    pub fn never_ended(&self, machine: &Machine) -> Option<anyhow::Error> {
        let until = self.until.as_ref().filter(|_| !self.reached_until)?;
        Some(
            until
                .unknown_symbol(machine)
                .unwrap_or_else(|| anyhow!("the run ended without reaching --until {}", until.when)),
        )
    }
}
