//! Where the model and compiled code leave what a sink wants to know of the usual legs, with no call of the sink.
//!
//! Every leg that is mentioned here ends before the cycle from which the sink wants them all, and is of a pattern that the
//! sink has been shown.

use crate::record::{CommonCounts, DataUse, Exit, Extras, Transaction};
use crate::{CostId, Cycle, Cycles, PatternId, PipelineCounts, VirtualAddress};

pub(crate) const RECORDS: usize = 16 << 10;
pub(crate) const ENDINGS: usize = 1 << 10;
pub(crate) const MISSES: usize = 2 << 10;
/// What a tray that is full can still take: the two extras of a leg, or one and the leg.
const SPARE: usize = 2;

/// The low bits of a record. The others may hold a pattern's id.
pub mod kind {
    pub const BITS: u32 = 2;
    pub const BRIEF: u32 = 0;
    pub const ENDING: u32 = 1;
    pub const MISS: u32 = 2;
}

/// A leg's last instruction, and how control leaves it.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Departure {
    pub pc: VirtualAddress,
    /// From there to where it leads, unless that `is_in_register`.
    pub offset: i32,
    pub bytes: u8,
    pub exit: Exit,
    pub is_in_register: bool,
}

/// The end of a leg that may change function.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct LegEnding {
    pub counts: PipelineCounts,
    pub departure: Departure,
    pub cycle: Cycle,
    pub stack_pointer: u64,
    /// It matters only if it was in a register.
    pub target: VirtualAddress,
}

impl LegEnding {
    #[inline(always)]
    pub fn next_pc(&self) -> VirtualAddress {
        let Departure { pc, offset, is_in_register, .. } = self.departure;
        std::hint::select_unpredictable(is_in_register, self.target, pc.offset(i64::from(offset) as u64))
    }
}

/// The instruction that some extras belong to.
#[derive(Clone, Copy, Default)]
pub struct MissSite {
    pub pc: VirtualAddress,
    /// In its leg.
    pub index: u8,
    /// The cycles from a tick of the bus clock to the first of the extras.
    pub phase: u8,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct PackedExtras {
    pub common: CommonCounts,
    pub data: DataUse,
    pub pc: VirtualAddress,
    /// Unless it `has_more`.
    pub cycles: u16,
    pub index: u8,
    pub phase: u8,
    pub has_data: bool,
    pub has_more: bool,
}

/// What does not fit in that.
struct MoreExtras {
    cycles: Cycles,
    rare: usize,
    transactions: usize,
}

pub enum Record<'reader, 'a> {
    /// Legs that the sink has asked to be [told of briefly](crate::record::Repeats::Brief).
    Briefs(Briefs<'reader, 'a>),
    Ending(PatternId, &'a LegEnding),
    /// The extras of the next leg's first instruction. Or those of its last, if the sink has let it repeat.
    Miss(MissSite),
}

#[repr(C)]
pub struct Tray {
    pub(crate) record_count: u32,
    pub(crate) ending_count: u32,
    pub(crate) miss_count: u32,
    more: Vec<MoreExtras>,
    rare: Vec<(CostId, u64)>,
    transactions: Vec<Transaction>,
    pub(crate) records: [u32; RECORDS + SPARE],
    pub(crate) endings: [LegEnding; ENDINGS],
    pub(crate) misses: [PackedExtras; MISSES + SPARE],
}

/// How far ahead of its stores a writer [claims](claim_ahead) lines.
pub const CLAIM_BYTES: usize = 512;

/// Asks the host for the line that a list will soon grow into, from its `end`. The reader's thread had it last, and where
/// the host's cores are far apart, each store that had to wait for its line would take 200 ns.
#[inline(always)]
#[allow(unsafe_code, unused_variables)]
pub fn claim_ahead<T>(end: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch changes nothing and never faults, whatever its address.
    unsafe {
        std::arch::asm!("prefetchw [{} + {}]", in(reg) end.addr(), const CLAIM_BYTES, options(nomem, nostack, preserves_flags));
    }
}

impl Default for Tray {
    fn default() -> Tray {
        let (record_count, ending_count, miss_count, more, rare, transactions) = Default::default();
        let (records, endings, misses) = ([0; _], [LegEnding::default(); _], [PackedExtras::default(); _]);
        Tray { record_count, ending_count, miss_count, more, rare, transactions, records, endings, misses }
    }
}

impl Tray {
    /// The place of the next record.
    #[inline]
    pub fn end(&self) -> u32 {
        self.record_count
    }

    #[inline(always)]
    pub fn has_room(&self) -> bool {
        (self.record_count as usize) < RECORDS
            && (self.ending_count as usize) < ENDINGS
            && (self.miss_count as usize) < MISSES
    }

    pub fn clear(&mut self) {
        (self.record_count, self.ending_count, self.miss_count) = (0, 0, 0);
        self.more.clear();
        self.rare.clear();
        self.transactions.clear();
    }

    #[inline(always)]
    fn add(&mut self, kind: u32, id: PatternId) {
        claim_ahead(&self.records[self.record_count as usize]);
        self.records[self.record_count as usize] = id << kind::BITS | kind;
        self.record_count += 1;
    }

    #[inline(always)]
    pub fn add_brief(&mut self, id: PatternId) {
        self.add(kind::BRIEF, id);
    }

    #[inline(always)]
    pub fn add_ending(&mut self, id: PatternId, ending: LegEnding) {
        let place = &mut self.endings[self.ending_count as usize];
        claim_ahead(place);
        claim_ahead(&place.departure);
        *place = ending;
        self.ending_count += 1;
        self.add(kind::ENDING, id);
    }

    #[inline(always)]
    pub fn add_miss(&mut self, site: MissSite, extras: &Extras, data: Option<DataUse>) {
        self.pack(site, extras, data);
        self.add(kind::MISS, 0);
    }

    /// Keeps extras with no record, for whoever reads it to [ask for](TrayReader::attached) in their turn.
    #[inline]
    pub fn attach(&mut self, extras: &Extras) {
        self.pack(MissSite::default(), extras, extras.data);
    }

    #[inline(always)]
    fn pack(&mut self, MissSite { pc, index, phase }: MissSite, extras: &Extras, data: Option<DataUse>) {
        let (common, cycles, has_more) = (extras.common, extras.cycles.0 as u16, !extras.is_common());
        let (data, has_data) = (data.unwrap_or_default(), data.is_some());
        claim_ahead(&self.misses[self.miss_count as usize]);
        self.misses[self.miss_count as usize] =
            PackedExtras { common, data, pc, cycles, index, phase, has_data, has_more };
        self.miss_count += 1;
        if has_more {
            self.pack_more(extras);
        }
    }

    #[inline(never)]
    fn pack_more(&mut self, Extras { cycles, rare, transactions, .. }: &Extras) {
        claim_ahead(self.more.as_ptr_range().end);
        claim_ahead(self.transactions.as_ptr_range().end);
        self.more.push(MoreExtras { cycles: *cycles, rare: rare.len(), transactions: transactions.len() });
        self.rare.extend_from_slice(rare);
        self.transactions.extend_from_slice(transactions);
    }

    /// Undoes the last record, which is a miss with nothing rare. `extras` are empty.
    pub(crate) fn take_back(&mut self, extras: &mut Extras) {
        (self.record_count, self.miss_count) = (self.record_count - 1, self.miss_count - 1);
        let PackedExtras { common, cycles, .. } = self.misses[self.miss_count as usize];
        (extras.common, extras.cycles, extras.data) = (common, Cycles(cycles.into()), None);
    }

    pub fn reader(&self) -> TrayReader<'_> {
        let Tray { more, rare, transactions, records, endings, misses, .. } = self;
        TrayReader {
            records,
            place: 0,
            endings: endings.iter(),
            misses: misses.iter(),
            more: more.iter(),
            rare,
            transactions,
        }
    }
}

pub struct Briefs<'reader, 'a> {
    records: &'a [u32],
    place: &'reader mut usize,
}

impl Iterator for Briefs<'_, '_> {
    type Item = PatternId;

    #[inline(always)]
    fn next(&mut self) -> Option<PatternId> {
        let record = *self.records.get(*self.place).filter(|&record| record % (1 << kind::BITS) == kind::BRIEF)?;
        *self.place += 1;
        Some(record >> kind::BITS)
    }
}

pub struct TrayReader<'a> {
    records: &'a [u32],
    place: usize,
    endings: std::slice::Iter<'a, LegEnding>,
    misses: std::slice::Iter<'a, PackedExtras>,
    more: std::slice::Iter<'a, MoreExtras>,
    rare: &'a [(CostId, u64)],
    transactions: &'a [Transaction],
}

impl<'a> TrayReader<'a> {
    /// The next record, if it lies before `end`. That of a miss fills `extras`.
    #[inline(always)]
    pub fn next(&mut self, end: u32, extras: &mut Extras) -> Option<Record<'_, 'a>> {
        let records = &self.records[..end as usize];
        let record = *records.get(self.place)?;
        if record % (1 << kind::BITS) == kind::BRIEF {
            return Some(Record::Briefs(Briefs { records, place: &mut self.place }));
        }
        self.place += 1;
        Some(match record % (1 << kind::BITS) {
            kind::ENDING => Record::Ending(record >> kind::BITS, self.endings.next()?),
            _ => Record::Miss(self.extras(extras)),
        })
    }

    #[inline]
    pub fn attached<'room>(&mut self, room: &'room mut Extras) -> &'room Extras {
        self.extras(room);
        room
    }

    #[inline(always)]
    fn extras(&mut self, extras: &mut Extras) -> MissSite {
        let &PackedExtras { common, data, pc, cycles, index, phase, has_data, has_more } =
            self.misses.next().expect("they were packed");
        extras.clear();
        (extras.common, extras.cycles, extras.data) = (common, Cycles(cycles.into()), has_data.then_some(data));
        if has_more {
            self.unpack_more(extras);
        }
        MissSite { pc, index, phase }
    }

    #[inline(always)]
    fn unpack_more(&mut self, extras: &mut Extras) {
        let &MoreExtras { cycles, rare, transactions } = self.more.next().expect("they were packed");
        extras.cycles = cycles;
        extras.rare.extend_from_slice(self.rare.split_off(..rare).unwrap_or_default());
        extras.transactions.extend_from_slice(self.transactions.split_off(..transactions).unwrap_or_default());
    }
}
