//! What the simulator's thread passes to the recorder's, and how that takes it in.

use crate::Note;
use crate::write::recorder::Recorder;
use pmusim_model::record::{CommonCounts, DataUse, Exit, Extras, Leg, Progress, Transaction, Tray, Who};
use pmusim_model::{Cause, CostId, Cycle, Cycles, PatternId, Patterns, PipelineCounts, VirtualAddress};

pub struct RelayedLeg {
    pub pc: VirtualAddress,
    pub next_pc: VirtualAddress,
    pub stack_pointer: u64,
    pub start: Cycle,
    pub end: Cycle,
    pub id: PatternId,
    /// The core's running count of instructions.
    pub counted: u16,
    /// From `pc` to its end, and to its last instruction.
    pub bytes: u16,
    pub last_offset: u8,
    pub instructions: u8,
    pub exit: Exit,
    pub is_indirect: bool,
    /// Only one that is known to stay in its function and its window can do without.
    pub has_counts: bool,
    /// Of its first instruction and its last.
    pub has_extras: [bool; 2],
}

pub struct RelayedExtras {
    common: CommonCounts,
    cycles: Cycles,
    data: DataUse,
    has_data: bool,
    rare: u16,
    transactions: u16,
}

pub enum Entry {
    Leg(RelayedLeg),
    /// These two have counts.
    Resume(Who, Cycle),
    Rest {
        cycle: Cycle,
        stack_pointer: u64,
    },
    Census {
        who: Who,
        id: PatternId,
        phase: u64,
        legs: u64,
        rank: u64,
    },
    /// No pattern may follow it in its batch.
    ForgetPatterns,
    Idle {
        who: Who,
        cause: Cause,
        start: Cycle,
        cycles: Cycles,
    },
    Pause(Option<u8>),
    Note(Box<Note>),
    LimitMemory,
}

/// The entries take from each of the other lists in turn.
#[derive(Default)]
pub struct Batch {
    /// Each comes after the tray's legs up to a place.
    pub entries: Vec<(u32, Entry)>,
    pub tray: Tray,
    pub counts: Vec<PipelineCounts>,
    extras: Vec<RelayedExtras>,
    rare: Vec<(CostId, u64)>,
    transactions: Vec<Transaction>,
    pub new_patterns: Patterns,
    /// The answer: patterns that stay in one function, each in one process. It holds for the `epoch` in which the batch
    /// was begun.
    pub staying: Vec<(PatternId, u32)>,
    pub epoch: u64,
}

impl Batch {
    #[inline(always)]
    pub fn add_extras(&mut self, extras: &Extras) {
        let &Extras { common, cycles, data, ref rare, ref transactions, .. } = extras;
        if !rare.is_empty() || !transactions.is_empty() {
            self.rare.extend_from_slice(rare);
            self.transactions.extend_from_slice(transactions);
        }
        let (rare, transactions) = (rare.len() as u16, transactions.len() as u16);
        let (data, has_data) = (data.unwrap_or_default(), data.is_some());
        self.extras.push(RelayedExtras { common, cycles, data, has_data, rare, transactions });
    }
}

pub struct BatchReader {
    pub recorder: Box<Recorder>,
    patterns: Patterns,
    pid: u32,
    /// Room for those of a leg.
    extras: [Extras; 2],
}

impl BatchReader {
    pub fn new(recorder: Box<Recorder>) -> BatchReader {
        BatchReader { recorder, patterns: Patterns::default(), pid: 0, extras: Default::default() }
    }

    /// Leaves nothing in it but the answer.
    pub fn consume(&mut self, batch: &mut Batch) {
        let BatchReader { recorder, patterns, pid, extras: room } = self;
        patterns.append(&mut batch.new_patterns);
        let (mut all_counts, mut all_extras) = (batch.counts.iter(), batch.extras.iter());
        let (mut rare, mut transactions) = (batch.rare.iter(), batch.transactions.iter());
        let mut next_counts = || all_counts.next().expect("the entry came with counts");
        let no_counts = &PipelineCounts::default();
        let mut trayed = 0;
        for (end, entry) in batch.entries.drain(..) {
            for place in std::mem::replace(&mut trayed, end)..end {
                recorder.leg(&batch.tray.leg(place, patterns));
            }
            match entry {
                Entry::Leg(relayed) => {
                    let mut unpack = |extras: &mut Extras| {
                        let packed = all_extras.next().expect("the leg came with extras");
                        (extras.common, extras.cycles, extras.is_charged) = (packed.common, packed.cycles, true);
                        extras.data = packed.has_data.then_some(packed.data);
                        extras.rare.clear();
                        extras.transactions.clear();
                        if packed.rare | packed.transactions != 0 {
                            extras.rare.extend(rare.by_ref().take(packed.rare.into()));
                            extras.transactions.extend(transactions.by_ref().take(packed.transactions.into()));
                        }
                    };
                    let [before, after] = room;
                    if relayed.has_extras[0] {
                        unpack(before);
                    }
                    if relayed.has_extras[1] {
                        unpack(after);
                    }
                    let RelayedLeg { pc, next_pc, stack_pointer, start, id, instructions, exit, is_indirect, .. } =
                        relayed;
                    let counts = if relayed.has_counts { next_counts() } else { no_counts };
                    let leg = Leg {
                        id,
                        patterns,
                        pc,
                        last_pc: pc.offset(relayed.last_offset.into()),
                        end_pc: pc.offset(relayed.bytes.into()),
                        instructions,
                        exit,
                        next_pc,
                        is_indirect,
                        repeats: false,
                        start,
                        end: Progress { cycle: relayed.end, counts, stack_pointer },
                        before: if relayed.has_extras[0] { before } else { Extras::NONE },
                        after: if relayed.has_extras[1] { after } else { Extras::NONE },
                    };
                    if !relayed.has_counts {
                        recorder.staying_leg(&leg, relayed.counted);
                    } else if recorder.leg(&leg) && !is_indirect {
                        batch.staying.push((id, *pid));
                    }
                }
                Entry::Resume(who, cycle) => {
                    *pid = who.pid;
                    recorder.resume(who, cycle, next_counts());
                }
                Entry::Rest { cycle, stack_pointer } => {
                    recorder.rest(Progress { cycle, counts: next_counts(), stack_pointer })
                }
                Entry::Census { who, id, phase, legs, rank } => {
                    recorder.census(who, patterns.get(id), phase, legs, rank)
                }
                Entry::ForgetPatterns => {
                    *patterns = Patterns::default();
                    recorder.forget_patterns();
                }
                Entry::Idle { who, cause, start, cycles } => recorder.idle(who, cause, start, cycles),
                Entry::Pause(core) => recorder.pause(core),
                Entry::Note(note) => recorder.note(*note),
                Entry::LimitMemory => recorder.limit_memory(),
            }
        }
        batch.tray.clear();
        batch.counts.clear();
        batch.extras.clear();
        batch.rare.clear();
        batch.transactions.clear();
    }
}
