//! The rows that spans name by a character, each read when it is first met.

use super::overlap;
use crate::counts::{BusClock, Counts, Id, json_numbers};
use anyhow::{Context, Result};
use pmusim_model::Event;
use pmusim_model::record::BusKind;
use rusqlite::Connection;
use rustc_hash::FxHashMap;
use std::collections::hash_map::Entry;
use std::ops::Range;
use std::sync::Arc;

const MAX_EDITIONS: usize = 4;
/// Pieces that first ran together are numbered together, so their outlines are read this many at a time.
const OUTLINE_BLOCK: usize = 128;

pub struct Step {
    instruction: u8,
    at: i32,
    /// `None` if it lasts to the end of the piece.
    cycles: Option<u32>,
    pub cause: Option<Id>,
    /// What counts in each of its cycles, BUS_CYCLES aside.
    pub events: Arc<[(Id, u64)]>,
}

pub struct Shape {
    pub function: usize,
    pc: u64,
    steps: Vec<Arc<Step>>,
}

pub struct Piece {
    pub shape: Arc<Shape>,
    pub cycles: u64,
    /// Everything but BUS_CYCLES.
    sums: Vec<(Id, u64)>,
    /// `None` if BUS_CYCLES was not recorded.
    bus_clock: Option<BusClock>,
}

impl Piece {
    /// The cycles in which it can count something, if it starts at `start`.
    #[inline]
    pub fn reach(&self, start: u64) -> Range<u64> {
        start.saturating_sub(1)..start + self.cycles
    }

    #[inline]
    pub fn lies_in(&self, start: u64, cycles: &Range<u64>) -> bool {
        start > cycles.start && start + self.cycles <= cycles.end
    }

    /// Adds what it counts in `cycles`.
    #[inline]
    pub fn add(&self, start: u64, cycles: &Range<u64>, counts: &mut Counts) {
        if self.lies_in(start, cycles) {
            self.sums.iter().for_each(|&(id, count)| counts.add(id, count));
            counts.add(Event::BUS_CYCLES, self.bus_clock.map_or(0, |clock| clock.ticks(start, self.cycles)));
        } else if !overlap(&self.reach(start), cycles).is_empty() {
            self.add_steps(start, cycles, |_, id, count| counts.add(id, count));
        }
    }

    /// Each step with its pc, its first cycle and its length.
    #[inline]
    pub fn steps(&self, start: u64) -> impl Iterator<Item = (&Step, u64, u64, u64)> {
        self.shape.steps.iter().map(move |step| {
            let pc = self.shape.pc.wrapping_add(4 * u64::from(step.instruction));
            let length = step.cycles.map_or(self.cycles.saturating_add_signed(-i64::from(step.at)), u64::from);
            (&**step, pc, start.saturating_add_signed(step.at.into()), length)
        })
    }

    /// Like [`Piece::add`], with the pc of each count.
    pub fn add_steps(&self, start: u64, cycles: &Range<u64>, mut add: impl FnMut(u64, Id, u64)) {
        for (step, pc, first, length) in self.steps(start) {
            let part = overlap(&(first..first + length.max(1)), cycles);
            if part.is_empty() {
                continue;
            }
            let times = part.end - part.start;
            step.events.iter().for_each(|&(id, count)| add(pc, id, count * times));
            if let Some(cause) = step.cause.filter(|_| length > 0) {
                add(pc, cause, times);
                self.bus_clock
                    .iter()
                    .for_each(|clock| add(pc, Event::BUS_CYCLES.into(), clock.ticks(part.start, times)));
            }
        }
    }
}

/// As much of a piece as it takes to pass over it.
#[derive(Clone, Copy)]
pub struct Outline {
    pub function: u32,
    pub cycles: u32,
}

#[derive(Clone)]
pub struct Transfer {
    pub function: usize,
    pub pc: u64,
    pub kind: BusKind,
    pub bytes: u8,
    pub delay: i64,
    pub cycles: u64,
    pub region: u64,
    pub unit: u64,
    pub first: u64,
}

#[derive(Default)]
struct Edition {
    event_sets: FxHashMap<u64, Arc<[(Id, u64)]>>,
    steps: FxHashMap<u64, Arc<Step>>,
    shapes: FxHashMap<u64, Arc<Shape>>,
    /// By character.
    pieces: Vec<Option<Arc<Piece>>>,
    outlines: Vec<Option<Outline>>,
    transfers: FxHashMap<char, Transfer>,
    frames: FxHashMap<char, (usize, u32)>,
}

pub struct Dictionary {
    ids: Vec<Option<Id>>,
    pub bus_clock: Option<BusClock>,
    /// By base.
    editions: FxHashMap<u64, Edition>,
}

impl Dictionary {
    pub fn new(ids: Vec<Option<Id>>, bus_clock: Option<BusClock>) -> Dictionary {
        Dictionary { ids, bus_clock, editions: FxHashMap::default() }
    }

    /// `None` for something that this version does not know.
    #[inline]
    pub fn id(&self, stored: u8) -> Option<Id> {
        self.ids[usize::from(stored)]
    }

    pub fn edition<'a>(&'a mut self, db: &'a Connection, base: u64) -> Lookup<'a> {
        if self.editions.len() >= MAX_EDITIONS && !self.editions.contains_key(&base) {
            self.editions.clear();
        }
        Lookup { db, base, ids: &self.ids, bus_clock: self.bus_clock, known: self.editions.entry(base).or_default() }
    }
}

/// The dictionary, as the spans with one `base` see it.
pub struct Lookup<'a> {
    db: &'a Connection,
    pub base: u64,
    ids: &'a [Option<Id>],
    bus_clock: Option<BusClock>,
    known: &'a mut Edition,
}

impl Lookup<'_> {
    #[inline]
    pub fn piece(&mut self, character: char) -> Result<&Arc<Piece>> {
        let index = character as usize;
        if self.known.pieces.get(index).is_none_or(Option::is_none) {
            self.read_piece(character)?;
        }
        self.known.pieces[index].as_ref().context("a piece of the trace is missing")
    }

    #[cold]
    fn read_piece(&mut self, character: char) -> Result<()> {
        let mut statement = self.db.prepare_cached("SELECT shape, cycles FROM _pieces WHERE id = ?")?;
        let (shape, cycles): (_, u32) =
            statement.query_row([self.base + u64::from(character)], |row| row.try_into())?;
        let mut piece = Piece { shape: self.shape(shape)?, cycles: cycles.into(), sums: Vec::new(), bus_clock: None };
        let mut sums = Counts::default();
        piece.add_steps(1, &(0..u64::MAX), |_, id, count| sums.add(id, count));
        (piece.sums, piece.bus_clock) = (sums.nonzero().collect(), self.bus_clock);
        let index = character as usize;
        self.known.pieces.resize(self.known.pieces.len().max(index + 1), None);
        self.known.pieces[index] = Some(Arc::new(piece));
        Ok(())
    }

    #[inline(always)]
    pub fn outline(&mut self, character: char) -> Result<Outline> {
        match self.known.outlines.get(character as usize) {
            Some(&Some(outline)) => Ok(outline),
            _ => self.read_outlines(character as usize),
        }
    }

    #[cold]
    fn read_outlines(&mut self, wanted: usize) -> Result<Outline> {
        let mut statement = self.db.prepare_cached(
            "SELECT p.id - ?1, s.function, p.cycles FROM _pieces AS p CROSS JOIN _shapes AS s ON s.id = p.shape
             WHERE p.id >= ?1 + ?2 AND p.id < ?1 + ?3",
        )?;
        let (first, outlines) = (wanted - wanted % OUTLINE_BLOCK, &mut self.known.outlines);
        outlines.resize(outlines.len().max(first + OUTLINE_BLOCK), None);
        for row in statement.query_map((self.base, first, first + OUTLINE_BLOCK), |row| row.try_into())? {
            let (index, function, cycles): (usize, _, _) = row?;
            outlines[index] = Some(Outline { function, cycles });
        }
        outlines[wanted].context("a piece of the trace is missing")
    }

    fn shape(&mut self, id: u64) -> Result<Arc<Shape>> {
        if let Some(shape) = self.known.shapes.get(&id) {
            return Ok(shape.clone());
        }
        let mut statement = self.db.prepare_cached("SELECT function, pc, steps FROM _shapes WHERE id = ?")?;
        let (function, pc, steps): (_, i64, String) = statement.query_row([id], |row| row.try_into())?;
        let steps = json_numbers(&steps).map(|step| self.step(step)).collect::<Result<_>>()?;
        Ok(self.known.shapes.entry(id).or_insert(Arc::new(Shape { function, pc: pc as u64, steps })).clone())
    }

    fn step(&mut self, id: u64) -> Result<Arc<Step>> {
        if let Some(step) = self.known.steps.get(&id) {
            return Ok(step.clone());
        }
        let sql = "SELECT instruction, at, cycles, cause, event_set FROM _steps WHERE id = ?";
        let (instruction, at, cycles, cause, event_set): (_, _, _, Option<u8>, _) =
            self.db.prepare_cached(sql)?.query_row([id], |row| row.try_into())?;
        let cause = cause.and_then(|cause| self.ids[usize::from(cause)]);
        let step = Step { instruction, at, cycles, cause, events: self.event_set(event_set)? };
        Ok(self.known.steps.entry(id).or_insert(Arc::new(step)).clone())
    }

    fn event_set(&mut self, id: u64) -> Result<Arc<[(Id, u64)]>> {
        if let Some(events) = self.known.event_sets.get(&id) {
            return Ok(events.clone());
        }
        let mut events = Vec::new();
        let mut statement = self.db.prepare_cached("SELECT event, count FROM _event_sets WHERE id = ?")?;
        for row in statement.query_map([id], |row| row.try_into())? {
            let (event, count): (u8, u64) = row?;
            events.extend(
                self.ids[usize::from(event)].filter(|&id| id != Event::BUS_CYCLES.into()).map(|id| (id, count)),
            );
        }
        Ok(self.known.event_sets.entry(id).or_insert(events.into()).clone())
    }

    pub fn transfer(&mut self, character: char) -> Result<&Transfer> {
        let vacant = match self.known.transfers.entry(character) {
            Entry::Occupied(known) => return Ok(known.into_mut()),
            Entry::Vacant(vacant) => vacant,
        };
        let mut statement = self.db.prepare_cached(
            "SELECT c.function, c.pc, k.name, t.bytes, t.delay, t.cycles, t.region, t.unit, t.first
             FROM _transfers AS t JOIN _code AS c ON c.id = t.code JOIN _bus_kinds AS k ON k.id = t.kind WHERE t.id = ?",
        )?;
        let (function, pc, kind, bytes, delay, cycles, region, unit, first): (
            _,
            i64,
            String,
            _,
            _,
            u32,
            i64,
            u32,
            u32,
        ) = statement.query_row([self.base + u64::from(character)], |row| row.try_into())?;
        let kind =
            *BusKind::ALL.iter().find(|known| known.name() == kind).context("upgrade pmusim to read this trace")?;
        let (pc, region, cycles, unit, first) = (pc as u64, region as u64, cycles.into(), unit.into(), first.into());
        Ok(vacant.insert(Transfer { function, pc, kind, bytes, delay, cycles, region, unit, first }))
    }

    /// A function and a depth.
    pub fn frame(&mut self, character: char) -> Result<&(usize, u32)> {
        Ok(match self.known.frames.entry(character) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(vacant) => {
                let mut statement = self.db.prepare_cached("SELECT function, depth FROM _frames WHERE id = ?")?;
                vacant.insert(statement.query_row([self.base + u64::from(character)], |row| row.try_into())?)
            }
        })
    }
}
