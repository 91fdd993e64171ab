//! A moment of an option such as `--from` or `--function`, as the machine can watch for it.

use super::when::When;
use crate::machine::{Machine, News, Pause, Watch};
use anyhow::anyhow;
use pmusim_isa::VirtualAddress;
use pmusim_model::Cycle;
use pmusim_notation::nearest;

/// Linux keeps only this much of a process's name.
const PROCESS_NAME_BYTES: usize = 15;

/// A moment, and for a symbol or an address, where the modules mapped so far put it.
pub struct Trigger {
    pub when: When,
    /// Each with the process that it holds for, unless all.
    pub addresses: Vec<(Option<u32>, VirtualAddress)>,
    /// Some module has had the symbol or the address.
    known: bool,
    sees_inlined_calls: bool,
}

impl Trigger {
    pub fn new(when: When) -> Trigger {
        Trigger { when, addresses: Vec::new(), known: false, sees_inlined_calls: false }
    }

    /// For a condition, which a function meets even where it has been inlined.
    pub fn with_inlined_calls(when: When) -> Trigger {
        Trigger { sees_inlined_calls: true, ..Trigger::new(when) }
    }

    pub fn resolve(&mut self, machine: &Machine) {
        self.addresses.clear();
        match &self.when {
            When::Symbol(name) => {
                self.addresses = match self.sees_inlined_calls {
                    true => machine.modules.addresses_with_inlined(name),
                    false => machine.modules.addresses(name),
                };
                self.known |= !self.addresses.is_empty();
            }
            When::Address(address) => {
                self.addresses
                    .extend(machine.modules.places_of(*address).into_iter().map(|pc| (None, VirtualAddress(pc))));
                let is_loaded = |pc| machine.modules.iter().any(|mapped| mapped.range.contains(pc));
                self.known = self.known || self.addresses.iter().any(|(_, pc)| is_loaded(&pc.0));
            }
            _ => {}
        }
    }

    pub fn unknown_symbol(&self, machine: &Machine) -> Option<anyhow::Error> {
        let When::Symbol(name) = &self.when else { return None };
        (!self.known).then(|| {
            if let Some(reason) = self.untraced_inlining(machine) {
                return anyhow!(reason);
            }
            let names: Vec<_> = machine.modules.iter().flat_map(|mapped| mapped.symbols().names()).collect();
            match nearest(name, names.iter().map(|name| name.as_ref())) {
                Some(nearest) => anyhow!("no function or label is called {name:?}; the nearest is {nearest:?}"),
                None => anyhow!("no function or label is called {name:?}: the program has no symbols; give an address"),
            }
        })
    }

    /// Why calls of the function may go unseen, if they may.
    pub fn untraced_inlining(&self, machine: &Machine) -> Option<String> {
        let When::Symbol(name) = &self.when else { return None };
        (self.sees_inlined_calls && machine.modules.is_inlined_without_trace(name)).then(|| {
            format!("the compiler has inlined {name:?} without recording where; give it __attribute__((noinline))")
        })
    }

    /// Whether it is an address that no file has covered.
    pub fn is_stray_address(&self) -> bool {
        matches!(self.when, When::Address(_)) && !self.known
    }

    pub fn add_to(&self, watch: &mut Watch) {
        watch.addresses.extend(self.addresses.iter().map(|&(_, address)| address));
        match self.when {
            When::Cycle(cycle) => watch.cycle = watch.cycle.min(Cycle(cycle)),
            When::Instruction(count) => watch.instructions = watch.instructions.min(count),
            When::Marker => watch.markers = true,
            _ => {}
        }
    }

    /// `opening` chooses between a start and an end, for the moments that have both.
    pub fn is_hit(&self, machine: &Machine, pause: &Pause, news: &[News], opening: bool) -> bool {
        match &self.when {
            When::Cycle(cycle) => machine.now() >= Cycle(*cycle),
            When::Instruction(count) => machine.engine.instructions() >= *count,
            When::Marker => *pause == Pause::Marker { start: opening },
            When::Exec(wanted) => {
                news.iter().any(|news| matches!(news, News::ProcessStarted(name) if is_same_process(wanted, name)))
            }
            When::Process(wanted) => news.iter().any(|news| match news {
                News::ProcessStarted(name) => opening && is_same_process(wanted, name),
                News::ProcessExited(name) => !opening && is_same_process(wanted, name),
                News::ModulesChanged | News::ProgramEnded(_) => false,
            }),
            When::Symbol(_) | When::Address(_) => *pause == Pause::Address && self.is_next(machine),
        }
    }

    /// Whether the current core's next instruction is at one of the addresses.
    pub fn is_next(&self, machine: &Machine) -> bool {
        let (next, current) = (machine.cpu().next_pc(), machine.core().pid);
        self.addresses.iter().any(|(pid, pc)| *pc == next && pid.is_none_or(|pid| pid == current))
    }
}

fn is_same_process(wanted: &str, name: &str) -> bool {
    let kept =
        |name: &str| name.rsplit('/').next().unwrap_or(name).bytes().take(PROCESS_NAME_BYTES).collect::<Vec<_>>();
    kept(wanted) == kept(name)
}
