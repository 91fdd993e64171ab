//! What the simulator's thread passes to the recorder's, and how that takes it in.

use crate::Note;
use crate::write::catalog::CodePlace;
use crate::write::recorder::Recorder;
use pmusim_model::record::{Allocation, Extras, Leg, LineTouch, Progress, Record, Tray, Who, claim_ahead};
use pmusim_model::{Cause, Cycle, Cycles, MAX_CORES, PatternId, Patterns, PipelineCounts, VirtualAddress};

pub struct RelayedLeg {
    pub id: PatternId,
    pub next_pc: VirtualAddress,
    pub stack_pointer: u64,
    pub start: Cycle,
    pub end: Cycle,
    /// Of its first instruction and its last. They are attached to the tray.
    pub has_extras: [bool; 2],
    /// The relay would like to know the function, if the leg stays in one.
    pub asks: bool,
}

pub enum Entry {
    /// These three have counts.
    Leg(RelayedLeg),
    Resume(Who, VirtualAddress, Cycle),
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
    /// So many of the batch's touches.
    Touched(usize),
    Allocated(Allocation),
    Pause(Option<u8>),
    Note(Box<Note>),
    LimitMemory,
}

/// What a process has around an address of code.
#[derive(Clone, Copy, Default)]
pub struct KnownFunction {
    pub pid: u32,
    pub pc: VirtualAddress,
    pub place: CodePlace,
}

pub struct Batch {
    /// Each comes after the tray's records up to a place.
    pub entries: Vec<(u32, Entry)>,
    /// `None` while the model has it.
    pub tray: Option<Box<Tray>>,
    counts: Vec<PipelineCounts>,
    pub touches: Vec<LineTouch>,
    pub new_patterns: Patterns,
    /// The answers. These hold for the `epoch` in which the batch was begun.
    pub functions: Vec<KnownFunction>,
    pub epoch: u64,
    /// Each core's window, and all its later ones, start and end at multiples of this.
    pub window_cycles: [u64; MAX_CORES],
}

impl Batch {
    pub fn new() -> Batch {
        let (entries, counts, touches, new_patterns, functions, epoch, window_cycles) = Default::default();
        Batch { entries, tray: Some(Box::default()), counts, touches, new_patterns, functions, epoch, window_cycles }
    }

    #[inline(always)]
    pub fn add_counts(&mut self, counts: &PipelineCounts) {
        claim_ahead(self.counts.as_ptr_range().end);
        self.counts.push(*counts);
    }

    #[inline(always)]
    pub fn tray(&mut self) -> &mut Tray {
        self.tray.as_mut().expect("the model has given it back")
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

    /// Leaves nothing in it but the answers. Its last entry comes after all its records.
    pub fn consume(&mut self, batch: &mut Batch) {
        let BatchReader { recorder, patterns, pid, extras: [before, after] } = self;
        patterns.append(&mut batch.new_patterns);
        let mut all_counts = batch.counts.iter();
        let mut next_counts = || all_counts.next().expect("the entry came with counts");
        let mut touches = &batch.touches[..];
        let mut tray = batch.tray.as_ref().expect("the model has given it back").reader();
        for (end, entry) in batch.entries.drain(..) {
            while let Some(record) = tray.next(end, after) {
                match record {
                    Record::Briefs(ids) => recorder.brief_legs(ids, patterns),
                    Record::Ending(id, ending) => recorder.ending(id, ending, patterns),
                    Record::Miss(site) => recorder.miss(site, after),
                }
            }
            match entry {
                Entry::Leg(RelayedLeg { id, next_pc, stack_pointer, start, end, has_extras, asks }) => {
                    let mut unpack = |room, has_any| if has_any { tray.attached(room) } else { Extras::NONE };
                    let (before, after) = (unpack(before, has_extras[0]), unpack(after, has_extras[1]));
                    let (pattern, end) =
                        (patterns.get(id), Progress { cycle: end, counts: next_counts(), stack_pointer });
                    let stays_in = recorder.leg(&Leg { patterns, pattern, next_pc, start, end, before, after });
                    if let Some(place) = stays_in.filter(|_| asks) {
                        batch.functions.push(KnownFunction { pid: *pid, pc: pattern.pc, place });
                    }
                }
                Entry::Resume(who, pc, cycle) => {
                    *pid = who.pid;
                    recorder.resume(who, pc, cycle, next_counts());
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
                Entry::Touched(count) => {
                    recorder.touched(touches.split_off(..count).expect("the entry came with them"))
                }
                Entry::Allocated(allocation) => recorder.allocated(allocation),
                Entry::Pause(core) => recorder.pause(core),
                Entry::Note(note) => recorder.note(*note),
                Entry::LimitMemory => recorder.limit_memory(),
            }
        }
        recorder.list_new_code();
        batch.window_cycles = std::array::from_fn(|core| recorder.window_cycles(core));
        batch.tray().clear();
        batch.counts.clear();
        batch.touches.clear();
    }
}
