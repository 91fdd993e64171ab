//! The rows that spans refer to by a character each: pieces of code, bus transfers and frames.

use super::catalog::{CodeId, FunctionId};
use super::insert::{Bulk, int};
use super::layout::{Item, Step};
use super::sites::Site;
use crate::counts::{Id, Selection, json_array};
use crate::schema::TRANSFER_PLACES;
use anyhow::Result;
use pmusim_model::record::BusKind;
use pmusim_model::{Cause, Event};
use rusqlite::Connection;
use rustc_hash::FxHashMap;

/// A stall this long ends a piece.
const LONG_STALL: u64 = 12;
/// A longer stall takes several pieces.
const MAX_STALL: u64 = 1024;
/// Above every character.
const IDS_PER_EDITION: u64 = 1 << 21;

#[derive(Clone, Copy)]
pub struct Piece {
    pub character: char,
    pub cycles: u32,
}

/// A bus transaction, but for its start.
#[derive(Clone, Copy)]
pub struct Transfer {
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
struct Edition {
    /// A step's cause, whether it has cycles, and its events.
    event_sets: FxHashMap<Box<[u64]>, u32>,
    steps: FxHashMap<StepKey, u32>,
    /// A function, a pc and steps.
    shapes: FxHashMap<Box<[u64]>, u32>,
    pieces: FxHashMap<(u32, u32), char>,
    transfers: FxHashMap<TransferKey, (char, u16)>,
    frames: FxHashMap<(FunctionId, u32), char>,
}

pub struct Dictionary<'db> {
    /// What a span adds to its characters.
    pub base: u64,
    known: Edition,
    selection: Selection,
    bus_divider: u64,
    /// The last id of an event set, step or shape.
    last_id: u32,
    event_sets: Bulk<'db>,
    steps: Bulk<'db>,
    shapes: Bulk<'db>,
    pieces: Bulk<'db>,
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

impl<'db> Dictionary<'db> {
    pub fn new(db: &'db Connection, selection: Selection, bus_divider: u64) -> Dictionary<'db> {
        Dictionary {
            base: 0,
            known: Edition::default(),
            selection,
            bus_divider,
            last_id: 0,
            event_sets: Bulk::new(db, "_event_sets"),
            steps: Bulk::new(db, "_steps"),
            shapes: Bulk::new(db, "_shapes"),
            pieces: Bulk::new(db, "_pieces"),
            transfers: Bulk::new(db, "_transfers"),
            frames: Bulk::new(db, "_frames"),
            key: Vec::new(),
        }
    }

    pub fn entries(&self) -> usize {
        let known = &self.known;
        known.steps.len() + known.shapes.len() + known.pieces.len() + known.transfers.len() + known.frames.len()
    }

    /// Starts afresh. No span may be open.
    pub fn next_edition(&mut self) {
        self.known = Edition::default();
        self.base += IDS_PER_EDITION;
    }

    /// Cuts a run of `site` into pieces.
    pub fn pieces(&mut self, site: &Site, steps: &[Step], pieces: &mut Vec<Piece>) -> Result<()> {
        let mut shape = Vec::with_capacity(steps.len() + 2);
        let (mut start, mut first) = (0, 0);
        for (position, step) in steps.iter().enumerate() {
            let event_set = self.event_set(step)?;
            let (mut at, end) = (step.at, step.at + step.cycles as i64);
            loop {
                if shape.is_empty() {
                    first = step.index;
                    shape.extend([site.function.into(), site.module_pc.wrapping_add(4 * u64::from(first))]);
                }
                let is_long = step.cycles >= LONG_STALL;
                let (instruction, cycles) = (step.index - first, (!is_long).then_some(step.cycles as u8));
                let key = StepKey { instruction, at: (at - start) as i32, cycles, cause: step.cause, event_set };
                shape.push(self.step(key)?.into());
                at = if step.cycles == 0 { at + 1 } else { end.min(at + MAX_STALL as i64) };
                if is_long || position + 1 == steps.len() {
                    pieces.push(self.piece(&shape, (at - start) as u32)?);
                    shape.clear();
                    start = at;
                }
                if at >= end {
                    break;
                }
            }
        }
        Ok(())
    }

    fn event_set(&mut self, step: &Step) -> Result<u32> {
        let cause = step.cause.filter(|cause| step.cycles > 0 && cause.is_awake());
        self.key.clear();
        self.key.push(cause.map_or(u64::MAX, |cause| cause as u64));
        self.key.extend(step.events.iter().map(|item| item.amount << 8 | u64::from(item.id.0)));
        if let Some(&id) = self.known.event_sets.get(&self.key[..]) {
            return Ok(id);
        }
        self.last_id += 1;
        self.known.event_sets.insert(self.key[..].into(), self.last_id);
        let implied =
            cause.iter().flat_map(|cause| cause.events().iter().chain(&[Event::CPU_CYCLES, Event::BUS_CYCLES]));
        let mut events: Vec<Item> =
            implied.map(|&event| Item { index: step.index, id: event.into(), amount: 1 }).collect();
        events.extend(step.events);
        super::layout::normalise(&mut events);
        for item in events.iter().filter(|item| self.selection.keeps(item.id)) {
            let period = if item.id == Event::BUS_CYCLES.into() { self.bus_divider } else { 1 };
            self.event_sets.push([int(self.last_id), int(item.id.0), int(item.amount), int(period)])?;
        }
        Ok(self.last_id)
    }

    fn step(&mut self, key: StepKey) -> Result<u32> {
        if let Some(&id) = self.known.steps.get(&key) {
            return Ok(id);
        }
        self.last_id += 1;
        let cause = key.cause.map(|cause| Id::from(cause).0).into();
        self.steps.push([
            int(self.last_id),
            int(key.instruction),
            key.at.into(),
            key.cycles.into(),
            cause,
            int(key.event_set),
        ])?;
        self.known.steps.insert(key, self.last_id);
        Ok(self.last_id)
    }

    fn piece(&mut self, shape: &[u64], cycles: u32) -> Result<Piece> {
        let shape = match self.known.shapes.get(shape) {
            Some(&id) => id,
            None => {
                self.last_id += 1;
                let steps = json_array(shape[2..].iter().copied());
                self.shapes.push([int(self.last_id), int(shape[0]), int(shape[1]), steps.into()])?;
                self.known.shapes.insert(shape.into(), self.last_id);
                self.last_id
            }
        };
        let new = character(self.known.pieces.len());
        let character = *self.known.pieces.entry((shape, cycles)).or_insert(new);
        if character == new {
            self.pieces.push([int(self.base + u64::from(new)), int(shape), int(cycles)])?;
        }
        Ok(Piece { character, cycles })
    }

    /// The two characters of a transaction that starts `delay` cycles after the one before.
    pub fn transfer(&mut self, transfer: Transfer, delay: i64) -> Result<[char; 2]> {
        let Transfer { code, kind, bytes, cycles, address } = transfer;
        let unit_bits = address.trailing_zeros().min(u32::from(bytes).next_power_of_two().ilog2()) as u8;
        let place = (address >> unit_bits) % TRANSFER_PLACES;
        let region = address - (place << unit_bits);
        let new = character(self.known.transfers.len());
        let key = TransferKey { code, kind, bytes, unit_bits, cycles, delay, region };
        let (name, first) = *self.known.transfers.entry(key).or_insert((new, place as u16));
        if name == new {
            let what =
                [int(self.base + u64::from(new)), int(code), int(kind as u8), int(bytes), delay.into(), int(cycles)];
            self.transfers.push(what.into_iter().chain([int(region), int(1u64 << unit_bits), int(first)]))?;
        }
        Ok([name, character((place.wrapping_sub(first.into()) % TRANSFER_PLACES) as usize)])
    }

    pub fn frame(&mut self, function: FunctionId, depth: u32) -> Result<char> {
        let new = character(self.known.frames.len());
        let name = *self.known.frames.entry((function, depth)).or_insert(new);
        if name == new {
            self.frames.push([int(self.base + u64::from(new)), int(function), int(depth)])?;
        }
        Ok(name)
    }

    pub fn flush(&mut self) -> Result<()> {
        [
            &mut self.event_sets,
            &mut self.steps,
            &mut self.shapes,
            &mut self.pieces,
            &mut self.transfers,
            &mut self.frames,
        ]
        .into_iter()
        .try_for_each(Bulk::flush)
    }
}
