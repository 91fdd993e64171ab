//! The rows that spans refer to by a character each: packed patterns, bus transfers and frames.

use crate::counts::json_array;
use crate::schema::TRANSFER_PLACES;
use crate::write::catalog::{CodeId, FunctionId};
use crate::write::insert::{Bulk, row, sql};
use crate::write::patterns::PlacedPattern;
use crate::write::selection::Selection;
use anyhow::Result;
use pmusim_model::layout::{ChargeSum, PassStep, normalise};
use pmusim_model::record::BusKind;
use pmusim_model::{Cause, CostId, Event};
use rusqlite::Connection;
use rustc_hash::FxHashMap;

/// A stall this long ends a packed pattern.
const LONG_STALL: u64 = 12;
/// A longer stall takes several.
const MAX_STALL: u64 = 1024;
/// A step has only its instruction's number, which readers multiply by this.
const STORED_INSTRUCTION_BYTES: u64 = 4;
/// Above every character.
const IDS_PER_EDITION: u64 = 1 << 21;

/// A placed pattern with one pass's own charges, up to a long stall: a row of `_pieces`.
#[derive(Clone, Copy)]
pub struct PackedPattern {
    pub character: char,
    pub cycles: u32,
}

/// A bus transaction, but for its start.
#[derive(Clone, Copy)]
pub struct TracedTransfer {
    pub code: CodeId,
    pub kind: BusKind,
    pub bytes: u8,
    pub cycles: u32,
    pub address: u64,
}

#[derive(PartialEq, Eq, Hash)]
struct StepKey {
    instruction: u8,
    at: i32,
    cycles: Option<u8>,
    cause: Option<Cause>,
    event_set: u32,
}

#[derive(PartialEq, Eq, Hash)]
struct TransferKey {
    code: CodeId,
    kind: BusKind,
    bytes: u8,
    unit_bits: u8,
    cycles: u32,
    delay: i64,
    region: u64,
}

/// What is remembered of the rows, to write none twice. Forgetting it costs only space in the file.
#[derive(Default)]
struct KnownRows {
    /// A step's cause, whether it has cycles, and its events.
    event_sets: FxHashMap<Box<[u64]>, u32>,
    steps: FxHashMap<StepKey, u32>,
    /// A function, a pc and steps, which packed patterns share if they differ only in their last stall.
    step_lists: FxHashMap<Box<[u64]>, u32>,
    packed: FxHashMap<(u32, u32), char>,
    transfers: FxHashMap<TransferKey, (char, u16)>,
    frames: FxHashMap<(FunctionId, u32), char>,
}

pub struct DictionaryWriter<'db> {
    /// What a span adds to its characters.
    pub base: u64,
    known: KnownRows,
    selection: Selection,
    bus_divider: u64,
    /// The last id of an event set, step or list of steps.
    last_id: u32,
    event_sets: Bulk<'db>,
    steps: Bulk<'db>,
    step_lists: Bulk<'db>,
    packed: Bulk<'db>,
    transfers: Bulk<'db>,
    frames: Bulk<'db>,
    key: Vec<u64>,
}

/// A character for each number, leaving out those that SQLite would not hand back: NUL, surrogates, U+FFFE and U+FFFF.
pub fn character(number: usize) -> char {
    let code = match number as u32 + 1 {
        code @ ..0xd800 => code,
        code @ ..0xf7fe => code + 0x800,
        code => code + 0x802,
    };
    char::from_u32(code).expect("an edition ends long before the characters do")
}

impl<'db> DictionaryWriter<'db> {
    pub fn new(db: &'db Connection, selection: Selection, bus_divider: u64) -> DictionaryWriter<'db> {
        DictionaryWriter {
            base: 0,
            known: KnownRows::default(),
            selection,
            bus_divider,
            last_id: 0,
            event_sets: Bulk::new(db, sql!("event_sets")),
            steps: Bulk::new(db, sql!("steps")),
            step_lists: Bulk::new(db, sql!("shapes")),
            packed: Bulk::new(db, sql!("pieces")),
            transfers: Bulk::new(db, sql!("transfers")),
            frames: Bulk::new(db, sql!("frames")),
            key: Vec::new(),
        }
    }

    pub fn entries(&self) -> usize {
        let known = &self.known;
        known.steps.len() + known.step_lists.len() + known.packed.len() + known.transfers.len() + known.frames.len()
    }

    /// Starts afresh. No span may be open.
    pub fn next_edition(&mut self) {
        self.known = KnownRows::default();
        self.base += IDS_PER_EDITION;
    }

    /// Packs a pass of `placed`.
    pub fn pack(&mut self, placed: &PlacedPattern, steps: &[PassStep], packed: &mut Vec<PackedPattern>) -> Result<()> {
        let mut step_list = Vec::with_capacity(steps.len() + 2);
        let (mut start, mut first) = (0, 0);
        for (position, step) in steps.iter().enumerate() {
            let event_set = self.event_set(step)?;
            let (mut at, end) = (step.at, step.at + step.cycles as i64);
            loop {
                if step_list.is_empty() {
                    first = step.index;
                    let offset = STORED_INSTRUCTION_BYTES * u64::from(first);
                    step_list.extend([placed.function.into(), placed.module_pc.wrapping_add(offset)]);
                }
                let is_long = step.cycles >= LONG_STALL;
                let (instruction, cycles) = (step.index - first, (!is_long).then_some(step.cycles as u8));
                let key = StepKey { instruction, at: (at - start) as i32, cycles, cause: step.cause, event_set };
                step_list.push(self.step(key)?.into());
                at = if step.cycles == 0 { at + 1 } else { end.min(at + MAX_STALL as i64) };
                if is_long || position + 1 == steps.len() {
                    packed.push(self.packed_pattern(&step_list, (at - start) as u32)?);
                    step_list.clear();
                    start = at;
                }
                if at >= end {
                    break;
                }
            }
        }
        Ok(())
    }

    fn event_set(&mut self, step: &PassStep) -> Result<u32> {
        let cause = step.cause.filter(|cause| step.cycles > 0 && cause.is_awake());
        self.key.clear();
        self.key.push(cause.map_or(u64::MAX, |cause| cause as u64));
        self.key.extend(step.events.iter().map(|event| event.amount << 8 | u64::from(event.id.0)));
        if let Some(&id) = self.known.event_sets.get(&self.key[..]) {
            return Ok(id);
        }
        self.last_id += 1;
        self.known.event_sets.insert(self.key[..].into(), self.last_id);
        let implied = cause.iter().flat_map(|cause| cause.implied_events().chain([Event::BUS_CYCLES]));
        let mut events =
            Vec::from_iter(implied.map(|event| ChargeSum { index: step.index, id: event.into(), amount: 1 }));
        events.extend(step.events);
        normalise(&mut events);
        for event in events.iter().filter(|event| self.selection.keeps(event.id)) {
            let period = if event.id == Event::BUS_CYCLES.into() { self.bus_divider } else { 1 };
            self.event_sets.push(row! { id: self.last_id, event: event.id.0, count: event.amount, period })?;
        }
        Ok(self.last_id)
    }

    fn step(&mut self, key: StepKey) -> Result<u32> {
        if let Some(&id) = self.known.steps.get(&key) {
            return Ok(id);
        }
        self.last_id += 1;
        let StepKey { instruction, at, cycles, event_set, .. } = key;
        let cause = key.cause.map(|cause| CostId::from(cause).0);
        self.steps.push(row! { id: self.last_id, instruction, at, cycles, cause, event_set })?;
        self.known.steps.insert(key, self.last_id);
        Ok(self.last_id)
    }

    fn packed_pattern(&mut self, step_list: &[u64], cycles: u32) -> Result<PackedPattern> {
        let step_list = match self.known.step_lists.get(step_list) {
            Some(&id) => id,
            None => {
                self.last_id += 1;
                let steps = json_array(step_list[2..].iter().copied());
                self.step_lists.push(row! { id: self.last_id, function: step_list[0], pc: step_list[1], steps })?;
                self.known.step_lists.insert(step_list.into(), self.last_id);
                self.last_id
            }
        };
        let new = character(self.known.packed.len());
        let character = *self.known.packed.entry((step_list, cycles)).or_insert(new);
        if character == new {
            self.packed.push(row! { id: self.base + u64::from(new), shape: step_list, cycles })?;
        }
        Ok(PackedPattern { character, cycles })
    }

    /// The two characters of a transaction that starts `delay` cycles after the one before.
    pub fn transfer(&mut self, transfer: TracedTransfer, delay: i64) -> Result<[char; 2]> {
        let TracedTransfer { code, kind, bytes, cycles, address } = transfer;
        let unit_bits = address.trailing_zeros().min(u32::from(bytes).next_power_of_two().ilog2()) as u8;
        let place = (address >> unit_bits) % TRANSFER_PLACES;
        let region = address - (place << unit_bits);
        let new = character(self.known.transfers.len());
        let key = TransferKey { code, kind, bytes, unit_bits, cycles, delay, region };
        let (name, first) = *self.known.transfers.entry(key).or_insert((new, place as u16));
        if name == new {
            let (id, unit) = (self.base + u64::from(new), 1u64 << unit_bits);
            self.transfers.push(row! { id, code, kind: kind as u8, bytes, delay, cycles, region, unit, first })?;
        }
        Ok([name, character((place.wrapping_sub(first.into()) % TRANSFER_PLACES) as usize)])
    }

    pub fn frame(&mut self, function: FunctionId, depth: u32) -> Result<char> {
        let new = character(self.known.frames.len());
        let name = *self.known.frames.entry((function, depth)).or_insert(new);
        if name == new {
            self.frames.push(row! { id: self.base + u64::from(new), function, depth })?;
        }
        Ok(name)
    }

    pub fn flush(&mut self) -> Result<()> {
        [
            &mut self.event_sets,
            &mut self.steps,
            &mut self.step_lists,
            &mut self.packed,
            &mut self.transfers,
            &mut self.frames,
        ]
        .into_iter()
        .try_for_each(Bulk::flush)
    }
}
