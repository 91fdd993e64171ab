//! Decides from `--from`, `--until`, `--function`, `--warm-up` and `--fast` what is timed and what is recorded.

use super::options::RunOptions;
use super::when::When;
use crate::document::nearest;
use crate::machine::{Machine, News, Pause, Watch};
use anyhow::{Result, anyhow};

/// Linux keeps only this much of a process's name.
const PROCESS_NAME_BYTES: usize = 15;

/// A moment, and for a symbol or an address, where the modules mapped so far put it.
struct Trigger {
    when: When,
    /// Each with the process that it holds for, unless all.
    addresses: Vec<(Option<u32>, u64)>,
    /// Some module has had the symbol.
    known: bool,
}

impl Trigger {
    fn new(when: When) -> Trigger {
        Trigger { when, addresses: Vec::new(), known: false }
    }

    fn resolve(&mut self, machine: &Machine) {
        self.addresses.clear();
        match &self.when {
            When::Symbol(name) => {
                for mapped in machine.modules.iter() {
                    let placed = mapped.symbols().addresses(name).into_iter().map(|own| own.wrapping_add(mapped.bias));
                    self.addresses.extend(placed.filter(|pc| mapped.range.contains(pc)).map(|pc| (mapped.pid, pc)));
                }
                self.known |= !self.addresses.is_empty();
            }
            When::Address(address) => {
                // A position-independent program's address may be given as its disassembly shows it.
                let program = machine.modules.iter().next().map(|mapped| (mapped, address.wrapping_add(mapped.bias)));
                let placed = program.filter(|(mapped, pc)| mapped.range.contains(pc)).map_or(*address, |(_, pc)| pc);
                self.addresses.push((None, placed));
            }
            _ => {}
        }
    }

    fn unknown_symbol(&self, machine: &Machine) -> Option<anyhow::Error> {
        let When::Symbol(name) = &self.when else { return None };
        (!self.known).then(|| {
            let names: Vec<_> = machine.modules.iter().flat_map(|mapped| mapped.symbols().names()).collect();
            match nearest(name, names.iter().map(|name| name.as_ref())) {
                Some(nearest) => anyhow!("no function or label is called {name:?}; the nearest is {nearest:?}"),
                None => anyhow!("no function or label is called {name:?}: the program has no symbols; give an address"),
            }
        })
    }

    fn add_to(&self, watch: &mut Watch) {
        watch.addresses.extend(self.addresses.iter().map(|(_, address)| address));
        match self.when {
            When::Cycle(cycle) => watch.cycle = watch.cycle.min(cycle),
            When::Instruction(count) => watch.instructions = watch.instructions.min(count),
            When::Marker => watch.markers = true,
            _ => {}
        }
    }

    /// `opening` chooses between a start and an end, for the moments that have both.
    fn is_hit(&self, machine: &Machine, pause: &Pause, news: &[News], opening: bool) -> bool {
        let core = machine.core();
        match &self.when {
            When::Cycle(cycle) => machine.now() >= *cycle,
            When::Instruction(count) => machine.instructions >= *count,
            When::Marker => *pause == Pause::Marker { start: opening },
            When::Exec(wanted) => {
                news.iter().any(|news| matches!(news, News::ProcessStarted(name) if is_same_process(wanted, name)))
            }
            When::Process(wanted) => news.iter().any(|news| match news {
                News::ProcessStarted(name) => opening && is_same_process(wanted, name),
                News::ProcessExited(name) => !opening && is_same_process(wanted, name),
                News::ModulesChanged => false,
            }),
            When::Symbol(_) | When::Address(_) => {
                let here =
                    |(pid, pc): &(Option<u32>, u64)| *pc == machine.cpu().pc && pid.is_none_or(|pid| pid == core.pid);
                *pause == Pause::Address && self.addresses.iter().any(here)
            }
        }
    }
}

fn is_same_process(wanted: &str, name: &str) -> bool {
    let kept =
        |name: &str| name.rsplit('/').next().unwrap_or(name).bytes().take(PROCESS_NAME_BYTES).collect::<Vec<_>>();
    kept(wanted) == kept(name)
}

/// An outermost call of the chosen function that has not returned.
struct Call {
    return_address: u64,
    stack_pointer: u64,
    /// The thread, or on bare metal the core.
    caller: (u32, usize),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Window {
    Before,
    Open,
    After,
}

pub struct Stretch {
    from: Option<Trigger>,
    until: Option<Trigger>,
    function: Option<Trigger>,
    fast: bool,
    window: Window,
    calls: Vec<Call>,
    /// Instructions of the stretch still to be timed without being recorded.
    warm_up: u64,
    /// The machine's count of instructions at the last pause, if that was inside the stretch.
    inside_since: Option<u64>,
    /// Whether the machine was last told to time, and to record.
    applied: Option<(bool, bool)>,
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
            window: if options.from.is_some() { Window::Before } else { Window::Open },
            calls: Vec::new(),
            warm_up: options.warm_up.map_or(0, |count| count.0),
            inside_since: None,
            applied: None,
            began: false,
            recorded: false,
            reached_until: false,
        };
        stretch.triggers().for_each(|trigger| trigger.resolve(machine));
        let unknown =
            stretch.triggers().filter(|_| !machine.may_map_more()).find_map(|trigger| trigger.unknown_symbol(machine));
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
        let awaited = match self.window {
            Window::Before => [&self.from, &None],
            Window::Open => [&self.until, &self.function],
            Window::After => return,
        };
        awaited.into_iter().flatten().for_each(|trigger| trigger.add_to(watch));
        watch.addresses.extend(self.calls.iter().map(|call| call.return_address));
        if self.inside_since.is_some() && self.warm_up > 0 {
            watch.instructions = watch.instructions.min(machine.instructions.saturating_add(self.warm_up));
        }
    }

    /// Follows a pause, and switches the machine's timing and recording if the state has changed.
    pub fn update(&mut self, machine: &mut Machine, pause: &Pause, news: &[News]) {
        if news.contains(&News::ModulesChanged) {
            self.triggers().for_each(|trigger| trigger.resolve(machine));
        }
        self.warm_up = self.warm_up.saturating_sub(self.inside_since.map_or(0, |since| machine.instructions - since));
        let is_hit = |trigger: &Option<Trigger>, opening: bool| {
            trigger.as_ref().is_some_and(|trigger| trigger.is_hit(machine, pause, news, opening))
        };
        let was_open = self.window == Window::Open;
        if self.window == Window::Before && is_hit(&self.from, true) {
            self.window = Window::Open;
        }
        // The same symbol as both ends means one trip round to it again.
        let ends_at_address = self.until.as_ref().is_some_and(|until| !until.addresses.is_empty());
        let just_opened_here = !was_open && ends_at_address;
        if self.window == Window::Open && !just_opened_here && is_hit(&self.until, false) {
            let repeats = self.from.as_ref().is_some_and(|from| from.when == When::Marker)
                && matches!(pause, Pause::Marker { .. });
            self.window = if repeats { Window::Before } else { Window::After };
            self.reached_until = true;
            self.calls.clear();
        }
        if self.window == Window::Open && *pause == Pause::Address {
            self.follow_calls(machine, is_hit(&self.function, true));
        }
        let inside = self.window == Window::Open
            && !self.records_nothing()
            && (self.function.is_none() || !self.calls.is_empty());
        let recording = inside && self.warm_up == 0;
        self.inside_since = inside.then_some(machine.instructions);
        // Between changes, a debugger may have its own way.
        if self.applied.replace((inside, recording)) != Some((inside, recording)) {
            self.apply(machine, inside, recording);
        }
    }

    pub fn apply(&mut self, machine: &mut Machine, inside: bool, recording: bool) {
        machine.set_timing(inside || !self.fast);
        if recording {
            machine.start_recording()
        } else {
            machine.stop_recording()
        }
        self.began |= inside;
        self.recorded |= recording;
    }

    fn follow_calls(&mut self, machine: &Machine, at_entry: bool) {
        let (core, cpu) = (machine.core(), machine.cpu());
        let caller = (core.thread, if core.thread == 0 { machine.turn.core } else { 0 });
        self.calls.retain(|call| (call.return_address, call.stack_pointer) != (cpu.pc, cpu.sp()));
        if at_entry {
            // A call whose frame lies below this one was left by `longjmp` or an exception.
            self.calls.retain(|call| call.caller != caller || call.stack_pointer >= cpu.sp());
            if self.calls.iter().all(|call| call.caller != caller) {
                self.calls.push(Call { return_address: cpu.x(30), stack_pointer: cpu.sp(), caller });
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
        let (option, awaited) = match self.window {
            Window::Before if !self.reached_until => ("--from", self.from.as_ref()),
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
