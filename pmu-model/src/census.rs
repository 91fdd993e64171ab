//! How often each `who` has run each pattern, by the phase of the bus clock. The counts stay here until they are settled.

use crate::record::{Sink, Who};
use crate::{BusClock, Cycle, PatternId, Patterns};

/// Set in a cell whose legs may go unseen. The other bits count them.
pub(crate) const UNSEEN: u32 = 1 << 31;
/// A count is handed on from here, long before it could be taken for [`UNSEEN`]. It is a power of two, at which
/// compiled code leaves no leg in a tray.
const LARGE: u32 = 1 << 30;
const MAX_CENSUSES: usize = 24;
const MAX_PATTERNS: usize = 400_000;
const MAX_CELLS: usize = 16 << 20;
/// More than are made between two looks at whether the memo is full.
const SPARE_PATTERNS: usize = 1024;

pub(crate) struct Census {
    /// `None` for all that is not recorded.
    who: Option<Who>,
    /// By pattern, then phase. The host commits memory only to those that are used.
    pub cells: Vec<u32>,
    /// The cells that are not 0, in the order of their first legs, each with the `last_use` at that leg.
    used: Vec<(u32, u64)>,
    divider: u64,
    last_use: u64,
}

impl Census {
    /// That of a leg whose pattern's cycles begin at `start`.
    #[inline(always)]
    pub fn cell(&self, pattern: PatternId, Cycle(start): Cycle) -> usize {
        let phase = if self.divider.is_power_of_two() { start & (self.divider - 1) } else { start % self.divider };
        (u64::from(pattern) * self.divider + phase) as usize
    }

    /// Looks after a cell that has just counted a leg.
    #[inline(always)]
    pub fn tend(&mut self, cell: usize, lets_repeat: bool, patterns: &Patterns, sink: &mut dyn Sink) {
        let value = self.cells[cell];
        if value == 1 {
            self.used.push((cell as u32, self.last_use));
        } else if value == 0 || value & !UNSEEN >= LARGE {
            let legs = if value == 0 { UNSEEN } else { value & !UNSEEN };
            self.hand_on(cell, legs - 1, self.last_use, patterns, sink);
            self.cells[cell] = 1;
        }
        // Compiled code finds the phase with a mask.
        if lets_repeat && self.divider.is_power_of_two() {
            self.cells[cell] |= UNSEEN;
        }
    }

    #[cold]
    fn hand_on(&self, cell: usize, legs: u32, rank: u64, patterns: &Patterns, sink: &mut dyn Sink) {
        let (id, phase) = (cell as u64 / self.divider, cell as u64 % self.divider);
        let pattern = patterns.get(id as PatternId);
        if let Some(who) = self.who.filter(|_| !pattern.is_empty()) {
            sink.census(who, pattern, phase, legs.into(), rank);
        }
    }

    fn settle(&mut self, patterns: &Patterns, sink: &mut dyn Sink) {
        for &(cell, rank) in &self.used {
            let legs = std::mem::take(&mut self.cells[cell as usize]) & !UNSEEN;
            self.hand_on(cell as usize, legs, rank, patterns, sink);
        }
        self.used.clear();
    }
}

pub(crate) struct Censuses {
    all: Vec<Census>,
    divider: u64,
    uses: u64,
}

impl Censuses {
    pub fn new(BusClock { divider }: BusClock) -> Censuses {
        Censuses { all: Vec::new(), divider, uses: 0 }
    }

    /// So many can be counted.
    pub fn max_patterns(&self) -> usize {
        MAX_PATTERNS.min(MAX_CELLS / self.divider as usize)
    }

    #[inline]
    pub fn of(&mut self, who: Option<Who>, patterns: &Patterns, sink: &mut dyn Sink) -> &mut Census {
        let who = who.map(Who::without_thread);
        let place =
            self.all.iter().position(|census| census.who == who).unwrap_or_else(|| self.add(who, patterns, sink));
        self.uses += 1;
        self.all[place].last_use = self.uses;
        &mut self.all[place]
    }

    #[cold]
    fn add(&mut self, who: Option<Who>, patterns: &Patterns, sink: &mut dyn Sink) -> usize {
        let spare =
            (0..self.all.len()).min_by_key(|&place| (!self.all[place].used.is_empty(), self.all[place].last_use));
        let Some(place) = spare.filter(|&place| self.all.len() == MAX_CENSUSES || self.all[place].used.is_empty())
        else {
            let cells = vec![0; (self.max_patterns() + SPARE_PATTERNS) * self.divider as usize];
            self.all.push(Census { who, cells, used: Vec::new(), divider: self.divider, last_use: 0 });
            return self.all.len() - 1;
        };
        self.all[place].settle(patterns, sink);
        self.all[place].who = who;
        place
    }

    /// Hands on the counts of one process, or of all.
    pub fn settle(&mut self, pid: Option<u32>, patterns: &Patterns, sink: &mut dyn Sink) {
        let is_chosen = |census: &&mut Census| pid.is_none() || census.who.map(|who| who.pid) == pid;
        self.all.iter_mut().filter(is_chosen).for_each(|census| census.settle(patterns, sink));
    }
}
