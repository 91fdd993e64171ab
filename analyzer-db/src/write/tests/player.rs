//! Takes a script to a writer as the model would: it counts every leg, and shows only those that it must.

use super::script::{ScriptedExtras, ScriptedLeg, ScriptedPattern, Step};
use crate::{Note, Writer};
use indexmap::IndexMap;
use pmusim_model::record::{DataUse, Exit, Extras, Leg, Progress, Who};
use pmusim_model::{Cycle, Cycles, PatternId, Patterns, PipelineCounts, VirtualAddress};
use std::collections::{HashMap, HashSet};

const STEPS_BETWEEN_TENDINGS: usize = 101;
/// One more `who` has the oldest census settled.
const MAX_CENSUSES: usize = 16;

/// The legs of one `who`, by pattern and phase of the bus clock.
type Census = IndexMap<(PatternId, u64), CensusCell>;

#[derive(Default)]
struct CensusCell {
    legs: u64,
    /// Those that lead here may go unseen. One that leads elsewhere has a branch to a register.
    repeats_to: Option<u64>,
}

struct Player<'a> {
    writer: &'a mut Writer,
    patterns: Patterns,
    ids: HashMap<&'a ScriptedPattern, PatternId>,
    indirect: HashSet<&'a ScriptedPattern>,
    censuses: IndexMap<Who, Census>,
    /// For each core.
    counts: Vec<PipelineCounts>,
    who: Who,
    cycle: Cycle,
    stack_pointer: u64,
    /// The cycle from which the sink wants to see legs; `None` while the core rests.
    wanted_from: Option<Cycle>,
}

/// Leaves the writer ready to finish.
pub fn play(script: &[Step], writer: &mut Writer) {
    let mut player = Player {
        counts: vec![PipelineCounts::default(); writer.options.cores],
        writer,
        patterns: Patterns::default(),
        ids: HashMap::new(),
        indirect: indirect_patterns(script),
        censuses: IndexMap::new(),
        who: Who::default(),
        cycle: Cycle(0),
        stack_pointer: 0,
        wanted_from: None,
    };
    for (number, step) in script.iter().enumerate() {
        player.take(step, &script[number + 1..]);
        if (number + 1) % STEPS_BETWEEN_TENDINGS == 0 {
            player.rest();
            player.writer.tend().unwrap();
        }
    }
    player.rest();
    player.settle(None);
    player.writer.tend().unwrap();
}

fn extras(scripted: &ScriptedExtras, stack_pointer: u64) -> Extras {
    let data = scripted.address.map(|address| DataUse { address: VirtualAddress(address), stack_pointer });
    let mut extras = Extras { transactions: scripted.transactions.clone(), data, ..Extras::default() };
    for &(id, amount) in &scripted.charges {
        match id.cause() {
            Some(cause) => extras.stall(cause, Cycles(amount)),
            None => extras.count(id.event().unwrap(), amount),
        }
    }
    extras
}

/// Those that lead to more than one place.
fn indirect_patterns(script: &[Step]) -> HashSet<&ScriptedPattern> {
    let legs =
        Vec::from_iter(script.iter().filter_map(|step| if let Step::Leg(leg) = step { Some(&**leg) } else { None }));
    let mut targets = HashMap::new();
    let varies = |&(place, leg): &(usize, &ScriptedLeg)| {
        let target = legs.get(place + 1).map_or(leg.pattern.end_pc(), |next| next.pattern.pc);
        leg.pattern.exit == Exit::Jump && *targets.entry(leg.pattern.clone()).or_insert(target) != target
    };
    legs.iter().copied().enumerate().filter(varies).map(|(_, leg)| &leg.pattern).collect()
}

impl<'a> Player<'a> {
    fn take(&mut self, step: &'a Step, later: &[Step]) {
        if !matches!(step, Step::Leg(_)) {
            self.rest();
        }
        match *step {
            Step::Leg(ref leg) => {
                let next = later.iter().find_map(|step| if let Step::Leg(next) = step { Some(next) } else { None });
                self.run(leg, next.map_or(leg.pattern.end_pc(), |next| next.pattern.pc));
            }
            Step::Switch(who, cycle) => {
                (self.who, self.cycle) = (who, Cycle(cycle));
                self.resume();
            }
            Step::Idle(cause, cycles) => {
                self.writer.idle(self.who, cause, self.cycle, Cycles(cycles));
                self.cycle += Cycles(cycles);
            }
            Step::Pause => self.writer.pause(None),
            Step::ForgetPatterns => {
                self.settle(None);
                self.writer.sink().forget_patterns();
                (self.patterns, self.ids) = Default::default();
            }
            Step::Note(ref note) => {
                // No script maps data over code.
                if let Note::MapModule { pid, .. } | Note::Unmap { pid, .. } = **note {
                    self.settle(pid);
                }
                self.writer.note(Note::clone(note));
            }
        }
    }

    fn resume(&mut self) {
        let who = self.who.without_thread();
        if !self.censuses.contains_key(&who) && self.censuses.len() == MAX_CENSUSES {
            self.settle_census(0);
        }
        self.censuses.entry(who).or_default();
        let counts = &self.counts[usize::from(who.core)];
        self.writer.sink().resume(self.who, Progress { cycle: self.cycle, counts, stack_pointer: 0 });
        self.wanted_from = Some(Cycle::RESET);
    }

    fn rest(&mut self) {
        if self.wanted_from.take().is_some() {
            let counts = &self.counts[usize::from(self.who.core)];
            self.writer.sink().rest(Progress { cycle: self.cycle, counts, stack_pointer: self.stack_pointer });
        }
    }

    /// The script goes on at `following`. A core rests around the entry to an exception, and whenever it is diverted.
    fn run(&mut self, leg: &'a ScriptedLeg, following: u64) {
        let pattern = &leg.pattern;
        let is_entry = pattern.words.is_empty();
        let next_pc = if is_entry || pattern.exit == Exit::FallThrough { pattern.end_pc() } else { following };
        if is_entry {
            self.rest();
        }
        if self.wanted_from.is_none() {
            self.resume();
        }
        self.commit(leg, next_pc);
        if is_entry || next_pc != following {
            self.rest();
        }
    }

    fn commit(&mut self, leg: &'a ScriptedLeg, next_pc: u64) {
        let ScriptedLeg { ref pattern, ref before, ref after, stack_pointer } = *leg;
        let (id, start) = (self.id_of(pattern), self.cycle);
        let counts = &mut self.counts[usize::from(self.who.core)];
        counts.add(&PipelineCounts::of(&pattern.charges));
        (self.cycle, self.stack_pointer) = (start + Cycles(leg.cycles()), stack_pointer);

        let phase = (start.0 + before.cycles()) % u64::from(self.writer.options.bus_divider);
        let cell = self.censuses[&self.who.without_thread()].entry((id, phase)).or_default();
        cell.legs += 1;
        let has_extras = !(before.charges.is_empty() && after.charges.is_empty());
        if cell.repeats_to == Some(next_pc) && !has_extras && Some(self.cycle) < self.wanted_from {
            return;
        }
        let interest = self.writer.sink().leg(&Leg {
            id,
            patterns: &self.patterns,
            pc: VirtualAddress(pattern.pc),
            last_pc: VirtualAddress(pattern.pc_at(pattern.last_index())),
            end_pc: VirtualAddress(pattern.end_pc()),
            instructions: pattern.words.len() as u8,
            exit: pattern.exit,
            next_pc: VirtualAddress(next_pc),
            is_indirect: self.indirect.contains(pattern),
            repeats: cell.repeats_to == Some(next_pc) && !self.indirect.contains(pattern),
            start,
            end: Progress { cycle: self.cycle, counts, stack_pointer },
            before: &extras(before, stack_pointer),
            after: &extras(after, stack_pointer),
        });
        self.wanted_from = Some(interest.from);
        if interest.lets_repeat && matches!(pattern.exit, Exit::FallThrough | Exit::Jump) {
            cell.repeats_to = Some(next_pc);
        }
    }

    fn id_of(&mut self, pattern: &'a ScriptedPattern) -> PatternId {
        *self.ids.entry(pattern).or_insert_with(|| {
            let text = self.patterns.add_text(&pattern.words, |index| pattern.pc_at(index) - pattern.pc);
            let indices = 0..pattern.words.len() as u8;
            self.patterns.add(VirtualAddress(pattern.pc), text, indices, &pattern.charges, pattern.exit)
        })
    }

    /// Hands on the censuses of one process, or of all.
    fn settle(&mut self, pid: Option<u32>) {
        while let Some(index) = self.censuses.keys().position(|who| pid.is_none_or(|pid| pid == who.pid)) {
            self.settle_census(index);
        }
    }

    fn settle_census(&mut self, index: usize) {
        let (who, census) = self.censuses.shift_remove_index(index).unwrap();
        for ((id, phase), cell) in census {
            self.writer.sink().census(who, self.patterns.get(id), phase, cell.legs, 0);
        }
    }
}
