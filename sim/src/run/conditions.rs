//! Decides from `--pass-at`, `--pass-on`, `--fail-at` and `--fail-on` whether a run has passed or failed.

use super::trigger::Trigger;
use super::{RunOptions, When};
use crate::devices::Lookout;
use crate::machine::{Machine, News, Pause, Watch};
use anyhow::{Result, anyhow, bail};
use pmusim_db::Ending;

pub struct Conditions<'run> {
    /// Those that fail the run, which come first, and those that pass it.
    sides: [Side<'run>; 2],
    lookout: Lookout,
}

struct Side<'run> {
    /// `pass` or `fail`, as in the options.
    verb: &'static str,
    ending: fn(String) -> Ending,
    moments: Vec<Trigger>,
    texts: &'run [String],
    /// In words, once one of the moments has come.
    reached: Option<String>,
}

impl<'run> Conditions<'run> {
    /// The `lookout` reads what the guest prints.
    pub fn new(options: &'run RunOptions, lookout: Lookout, machine: &Machine) -> Result<Conditions<'run>> {
        let side = |verb, ending, moments: &[_], texts| Side {
            verb,
            ending,
            moments: moments.iter().cloned().map(Trigger::with_inlined_calls).collect(),
            texts,
            reached: None,
        };
        let sides = [
            side("fail", Ending::Failed as fn(_) -> _, &options.fail_at, &options.fail_on[..]),
            side("pass", Ending::Passed, &options.pass_at, &options.pass_on[..]),
        ];
        for Side { verb, moments, .. } in sides.iter().filter(|_| !machine.conduct().maps_code) {
            if let Some(moment) = moments.iter().find(|moment| matches!(moment.when, When::Process(_) | When::Exec(_)))
            {
                bail!("--{verb}-at {}: only a Linux program or kernel has processes", moment.when);
            }
        }
        let mut conditions = Conditions { sides, lookout };
        conditions.resolve(machine);
        let unknown = (!machine.conduct().maps_code).then(|| conditions.unknown_symbol(machine)).flatten();
        unknown.map_or(Ok(conditions), Err)
    }

    fn resolve(&mut self, machine: &Machine) {
        self.sides.iter_mut().flat_map(|side| &mut side.moments).for_each(|moment| moment.resolve(machine));
    }

    /// A condition that names nothing could never be met, and must not look as if it had been watched.
    pub fn unknown_symbol(&self, machine: &Machine) -> Option<anyhow::Error> {
        self.sides.iter().find_map(|Side { verb, moments, .. }| {
            Some(moments.iter().find_map(|moment| moment.unknown_symbol(machine))?.context(format!("--{verb}-at")))
        })
    }

    /// A warning for each address that was not reached and may hold no code. A guest can put code anywhere.
    pub fn stray_addresses(&self) -> impl Iterator<Item = String> {
        self.sides.iter().filter(|side| side.reached.is_none()).flat_map(|Side { verb, moments, .. }| {
            let stray = moments.iter().filter(|moment| moment.is_stray_address());
            stray.map(move |moment| format!("--{verb}-at {}: no file is known to have code there", moment.when))
        })
    }

    /// A guest that has halted may be in the inlined loop of a failing function, and must not seem to have passed.
    pub fn untraced_failure(&self, machine: &Machine) -> Option<anyhow::Error> {
        let [failing, _] = &self.sides;
        let reason = failing.moments.iter().find_map(|moment| moment.untraced_inlining(machine))?;
        Some(anyhow!("--fail-at may have missed a call: {reason}"))
    }

    pub fn add_to(&self, watch: &mut Watch) {
        self.sides.iter().flat_map(|side| &side.moments).for_each(|moment| moment.add_to(watch));
    }

    pub fn update(&mut self, machine: &Machine, pause: &Pause, news: &[News]) {
        if news.contains(&News::ModulesChanged) {
            self.resolve(machine);
        }
        for Side { verb, moments, reached, .. } in &mut self.sides {
            if let Some(moment) = moments.iter().find(|moment| moment.is_hit(machine, pause, news, false)) {
                reached.get_or_insert(format!("reached --{verb}-at {}", moment.when));
            }
        }
        // A pause has one reason, so a pass at a count would hide a failure at the address that comes with it.
        if let [failing, Side { reached: Some(_), .. }] = &mut self.sides
            && machine.core().is_running()
            && !machine.has_ended()
            && let Some(moment) = failing.moments.iter().find(|moment| moment.is_next(machine))
        {
            failing.reached.get_or_insert(format!("reached --fail-at {}", moment.when));
        }
    }

    /// The first count at which the run is to fail.
    fn deadline(&self) -> Option<&When> {
        let [failing, _] = &self.sides;
        failing
            .moments
            .iter()
            .map(|moment| &moment.when)
            .find(|when| matches!(when, When::Cycle(_) | When::Instruction(_)))
    }

    /// The ending, once a condition has been met.
    pub fn met(&self) -> Option<Ending> {
        self.sides.iter().find_map(|Side { verb, ending, texts, reached, .. }| {
            let printed = self.lookout.seen().find(|seen| texts.iter().any(|text| text == seen));
            reached.clone().or(printed.map(|text| format!("the guest printed --{verb}-on {text:?}"))).map(ending)
        })
    }

    /// What becomes of the way in which the run would otherwise end.
    pub fn judge(&self, ending: Ending) -> Ending {
        let how = match &ending {
            // A process may meet a condition by the very exit or fault with which it fails.
            Ending::Exited(1..) | Ending::Fault(_) | Ending::Killed { .. } | Ending::Interrupted => return ending,
            _ if let Some(met) = self.met() => return met,
            // A board would stay there until then.
            Ending::Halted(reason) if let Some(deadline) = self.deadline() => {
                return Ending::Failed(format!("the guest halted, {reason}, which counts as --fail-at {deadline}"));
            }
            Ending::Exited(0) => "exited".into(),
            Ending::Halted(reason) => format!("halted, {reason},"),
            _ => return ending,
        };
        let [_, Side { moments, texts, .. }] = &self.sides;
        let moments = moments.iter().map(|moment| format!("--pass-at {}", moment.when));
        let awaited = Vec::from_iter(moments.chain(texts.iter().map(|text| format!("--pass-on {text:?}"))));
        if awaited.is_empty() {
            ending
        } else {
            Ending::Failed(format!("the guest {how} before {}", awaited.join(" or ")))
        }
    }
}
