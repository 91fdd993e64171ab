//! Patterns as one `who` runs them, and the profile by instruction that they add up to.
//!
//! A run that brings no charges of its own costs one increment here. The multiplying is left for the end.

use super::catalog::{Catalog, CodeId, FunctionId, WhoId};
use super::data::{NO_OBJECT, ObjectId};
use super::extras::{Chain, Extras};
use super::insert::{Bulk, int};
use super::layout::{Item, normalise};
use crate::counts::{BusClock, Counts, Id, Selection};
use anyhow::{Context, Result};
use indexmap::IndexSet;
use pmusim_model::Event;
use pmusim_model::record::{Charge, Exit, Pattern, PatternId, Record};
use pmusim_symbols::Kind;
use rusqlite::Connection;
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

pub type SiteId = u32;

const MAX_SUMS: usize = 22;
/// So many shapes outlast their patterns.
const MAX_KEPT_SHAPES: usize = 1 << 16;
/// Runs that start fewer cycles than this before a tick of the bus clock are counted by that number.
const BUS_PHASES: usize = 3;

/// The part of a pattern that lies in one function: nearly always all of it.
///
/// A large program's sites overflow the host's caches, so all that a plain run needs is in these two lines.
#[repr(align(128))]
pub struct Site {
    /// The virtual address.
    pub pc: u64,
    /// The module's own address.
    pub module_pc: u64,
    pub cycles: u64,
    pub function: FunctionId,
    pub starts: Option<Kind>,
    pub exit: Exit,
    pub instructions: u8,
    /// Whether the next site holds more of the same pattern.
    pub continues: bool,
    who: WhoId,
    first_slot: u32,
    items: Range<u32>,
    /// Its items, summed over its instructions; none if they do not fit.
    sums: [(Id, u8); MAX_SUMS],
    sum_count: u8,
    /// Its runs with no stall beyond the pattern, by how long they started before a tick of the bus clock.
    phased_runs: [u64; BUS_PHASES],
    other_runs: u64,
}

impl Site {
    /// The entry to an exception has no instruction, but a place for its charges all the same.
    fn slots(&self) -> Range<usize> {
        self.first_slot as usize..self.first_slot as usize + usize::from(self.instructions.max(1))
    }
}

/// One instruction of a site.
struct Slot {
    code: CodeId,
    cycles: u64,
    extras: Chain,
    /// In the site's `other_runs`.
    bus_cycles: u64,
}

/// All of a pattern but its instructions, so that code which is rewritten again and again makes no new sites.
#[derive(PartialEq, Eq, Hash)]
struct Shape {
    pc: u64,
    instructions: usize,
    charges: Vec<Charge>,
    exit: Exit,
}

/// Stands for one `who` for as long as its code stays where it is.
pub type View = u64;

const NOT_RECENT: (View, SiteId) = (View::MAX, 0);

pub struct Sites {
    bus_clock: BusClock,
    /// Each pattern's place in `shapes`, and its instructions.
    patterns: Vec<Option<(u32, Vec<u32>)>>,
    shapes: IndexSet<Shape, FxBuildHasher>,
    /// The site that each pattern had when it last ran.
    recent: Vec<(View, SiteId)>,
    /// By view and shape.
    known: FxHashMap<(View, u32), SiteId>,
    /// By pid.
    views: FxHashMap<u32, FxHashMap<WhoId, View>>,
    /// Those that have rows in the database.
    drained: BTreeSet<WhoId>,
    last_view: View,
    sites: Vec<Site>,
    slots: Vec<Slot>,
    items: Vec<Item>,
    extras: Extras,
}

fn span(range: &Range<u32>) -> Range<usize> {
    range.start as usize..range.end as usize
}

impl Sites {
    pub fn new(bus_clock: BusClock) -> Sites {
        Sites {
            bus_clock,
            patterns: Vec::new(),
            shapes: IndexSet::default(),
            recent: Vec::new(),
            known: FxHashMap::default(),
            views: FxHashMap::default(),
            drained: BTreeSet::new(),
            last_view: 0,
            sites: Vec::new(),
            slots: Vec::new(),
            items: Vec::new(),
            extras: Extras::default(),
        }
    }

    pub fn define(&mut self, id: PatternId, pattern: Pattern) {
        let index = id as usize;
        if index >= self.patterns.len() {
            self.patterns.resize(index + 1, None);
            self.recent.resize(index + 1, NOT_RECENT);
        }
        let Pattern { pc, words, charges, exit } = pattern;
        let (shape, _) = self.shapes.insert_full(Shape { pc, instructions: words.len(), charges, exit });
        self.patterns[index] = Some((shape as u32, words));
    }

    pub fn forget_patterns(&mut self) {
        self.patterns.clear();
        self.recent.clear();
        if self.shapes.len() > MAX_KEPT_SHAPES {
            self.shapes.clear();
            self.known.clear();
        }
    }

    pub fn view(&mut self, pid: u32, who: WhoId) -> View {
        *self.views.entry(pid).or_default().entry(who).or_insert_with(|| {
            self.last_view += 1;
            self.last_view
        })
    }

    /// The code of process `pid`, or of all, has moved.
    pub fn forget_views(&mut self, pid: Option<u32>) {
        match pid {
            Some(pid) => drop(self.views.remove(&pid)),
            None => self.views.clear(),
        }
    }

    /// The site that this pattern ran as last, if that was in this view.
    #[inline]
    pub fn recent(&self, view: View, pattern: PatternId) -> Option<SiteId> {
        self.recent.get(pattern as usize).filter(|recent| recent.0 == view).map(|recent| recent.1)
    }

    pub fn find(&mut self, view: View, who: WhoId, id: PatternId, catalog: &mut Catalog) -> Result<SiteId> {
        let pattern = self.patterns.get(id as usize).and_then(Option::as_ref);
        let (shape, words) = pattern.with_context(|| format!("pattern {id} ran before it was defined"))?;
        let new = self.sites.len() as SiteId;
        let site = *self.known.entry((view, *shape)).or_insert(new);
        if site == new {
            let Shape { pc, ref charges, exit, .. } = self.shapes[*shape as usize];
            self.split(&Pattern { pc, words: words.clone(), charges: charges.clone(), exit }, who, catalog);
        }
        self.recent[id as usize] = (view, site);
        Ok(site)
    }

    /// Adds a site for each function that the pattern passes through.
    fn split(&mut self, pattern: &Pattern, who: WhoId, catalog: &mut Catalog) {
        let (module, module_pc) = catalog.locate(catalog.owner(who).pid, pattern.pc);
        let address = |base: u64, index: usize| base.wrapping_add(4 * index as u64);
        let length = pattern.words.len().max(1);
        let place = |index| catalog.code((module, address(module_pc, index)), pattern.words.get(index).copied());
        let code: Vec<_> = (0..length).map(place).collect();
        let mut all = Vec::from_iter(pattern.charges.iter().map(|charge| Item {
            index: charge.index.min((length - 1) as u8),
            id: charge.cost.into(),
            amount: charge.amount.into(),
        }));
        normalise(&mut all);

        let mut first = 0;
        for part in code.chunk_by(|a, b| a.1.function == b.1.function) {
            let (first_slot, first_item) = (self.slots.len(), self.items.len());
            self.slots.extend(part.iter().map(|&(code, _)| Slot {
                code,
                cycles: 0,
                extras: Chain::default(),
                bus_cycles: 0,
            }));
            let (mut cycles, mut sum) = (0, Counts::default());
            for item in all.iter().filter(|item| (first..first + part.len()).contains(&item.index.into())) {
                let index = item.index - first as u8;
                self.items.push(Item { index, ..*item });
                self.slots[first_slot + usize::from(index)].cycles += item.cycles();
                cycles += item.cycles();
                sum.add(item.id, item.amount);
            }
            let (mut sums, mut fits) = ([(Id(0), 0); MAX_SUMS], true);
            for (place, (id, amount)) in sum.nonzero().enumerate() {
                match (sums.get_mut(place), u8::try_from(amount)) {
                    (Some(entry), Ok(amount)) => *entry = (id, amount),
                    _ => fits = false,
                }
            }
            let continues = first + part.len() < length;
            self.sites.push(Site {
                pc: address(pattern.pc, first),
                module_pc: address(module_pc, first),
                cycles,
                function: part[0].1.function,
                starts: part[0].1.starts,
                exit: if continues { Exit::FallThrough } else { pattern.exit },
                instructions: part.len().min(pattern.words.len()) as u8,
                continues,
                who,
                first_slot: first_slot as u32,
                items: first_item as u32..self.items.len() as u32,
                sums,
                sum_count: if fits { sum.nonzero().count() as u8 } else { 0 },
                phased_runs: [0; BUS_PHASES],
                other_runs: 0,
            });
            first += part.len();
        }
    }

    /// Reads the sites that these records will run, so that the host's cache misses overlap.
    pub fn warm(&self, records: &[Record]) {
        let mut sum = 0u64;
        for record in records {
            if let Record::Pass { pattern, .. } = record
                && let Some(site) =
                    self.recent.get(*pattern as usize).and_then(|recent| self.sites.get(recent.1 as usize))
            {
                sum ^= site.cycles ^ u64::from(site.sum_count);
            }
        }
        std::hint::black_box(sum);
    }

    #[inline]
    pub fn get(&self, site: SiteId) -> &Site {
        &self.sites[site as usize]
    }

    #[inline]
    pub fn add_to(&self, site: &Site, counts: &mut Counts) {
        site.sums[..site.sum_count.into()].iter().for_each(|&(id, amount)| counts.add(id, amount.into()));
        if site.sum_count == 0 {
            self.items[span(&site.items)].iter().for_each(|item| counts.add(item.id, item.amount));
        }
    }

    /// The pattern's items and a run's own, normalised.
    pub fn items(&self, site: &Site, extras: &[Item]) -> Vec<Item> {
        let mut items = [&self.items[span(&site.items)], extras].concat();
        normalise(&mut items);
        items
    }

    #[inline]
    pub fn code(&self, site: &Site, index: u8) -> CodeId {
        self.slots[site.first_slot as usize + usize::from(index)].code
    }

    /// Counts a run from cycle `start`. `stall` is the sum of the cycles in `extras`.
    #[inline]
    pub fn count(&mut self, id: SiteId, start: u64, extras: &[Item], stall: u64) {
        let site = &mut self.sites[id as usize];
        if let Some(runs) = site.phased_runs.get_mut(self.bus_clock.wait(start) as usize).filter(|_| stall == 0) {
            *runs += 1;
            return;
        }
        site.other_runs += 1;
        let (mut now, mut ticks, mut next) = (start, self.bus_clock.ticks_before(start), 0);
        for (index, slot) in self.slots[site.slots()].iter_mut().enumerate() {
            now += slot.cycles;
            while let Some(item) = extras.get(next).filter(|item| usize::from(item.index) == index) {
                now += item.cycles();
                next += 1;
            }
            let ticks_after = self.bus_clock.ticks_before(now);
            slot.bus_cycles += ticks_after - ticks;
            ticks = ticks_after;
        }
    }

    #[inline]
    pub fn count_extra(&mut self, id: SiteId, item: Item, object: ObjectId) {
        let slot = self.sites[id as usize].first_slot + u32::from(item.index);
        self.extras.add(slot, &mut self.slots[slot as usize].extras, object, item.id, item.amount);
    }

    /// Roughly, the bytes that [`Sites::drain`] frees.
    pub fn size(&self) -> usize {
        size_of_val(&self.sites[..])
            + size_of_val(&self.items[..])
            + 2 * size_of_val(&self.slots[..])
            + self.extras.size()
    }

    /// Adds everything counted so far to the database, under each `who`'s holder, and forgets the sites.
    pub fn drain(&mut self, db: &Connection, selection: &Selection, holders: &[WhoId]) -> Result<()> {
        self.move_rows(db, holders)?;
        self.settle_bus_cycles();
        let mut places = Vec::with_capacity(self.slots.len());
        for (id, site) in self.sites.iter().enumerate() {
            let slots = self.slots[site.slots()].iter().enumerate();
            let who = holders[site.who as usize];
            self.drained.insert(who);
            places.extend(slots.map(|(index, slot)| (slot.code, who, id as SiteId, index as u8)));
        }
        places.sort_unstable();

        let (mut pc_rows, mut data_rows) = (Bulk::adding(db, "_pc_counts"), Bulk::adding(db, "_data_counts"));
        for same in places.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)) {
            let (code, who, ..) = same[0];
            let (mut counts, mut by_object) = (Counts::default(), BTreeMap::<ObjectId, Box<Counts>>::new());
            for &(.., id, index) in same {
                let site = self.get(id);
                let runs = site.other_runs + site.phased_runs.iter().sum::<u64>();
                let items = self.items[span(&site.items)].iter().filter(|item| item.index == index);
                items.for_each(|item| counts.add(item.id, item.amount * runs));
                let slot = &self.slots[site.slots()][usize::from(index)];
                counts.add(Event::BUS_CYCLES, slot.bus_cycles);
                for (object, id, amount) in self.extras.get(slot.extras) {
                    counts.add(id, amount);
                    if object != NO_OBJECT {
                        by_object.entry(object).or_default().add(id, amount);
                    }
                }
            }
            for (id, count) in selection.complete(&counts).nonzero() {
                pc_rows.push([int(code), int(who), int(id.0), int(count)])?;
            }
            for (object, counts) in by_object {
                for (id, count) in selection.complete(&counts).nonzero() {
                    data_rows.push([int(code), int(who), int(object), int(id.0), int(count)])?;
                }
            }
        }
        self.recent.fill(NOT_RECENT);
        self.known.clear();
        self.sites.clear();
        self.slots.clear();
        self.items.clear();
        self.extras = Extras::default();
        pc_rows.flush()?;
        data_rows.flush()
    }

    /// Adds the rows of each `who` that has joined a pool since they were written to those of the pool.
    fn move_rows(&mut self, db: &Connection, holders: &[WhoId]) -> Result<()> {
        let moved = Vec::from_iter(self.drained.extract_if(.., |&who| holders[who as usize] != who));
        if moved.is_empty() {
            return Ok(());
        }
        self.drained.extend(moved.iter().map(|&who| holders[who as usize]));
        let cases = String::from_iter(moved.iter().map(|&who| format!(" WHEN {who} THEN {}", holders[who as usize])));
        let is_moved = format!("who IN ({})", Vec::from_iter(moved.iter().map(WhoId::to_string)).join(", "));
        for (table, key) in [("_pc_counts", "id"), ("_data_counts", "object, id")] {
            db.execute_batch(&format!(
                "INSERT OR FAIL INTO {table} SELECT code, CASE who{cases} END, {key}, count FROM {table} WHERE {is_moved}
                 ON CONFLICT DO UPDATE SET count = count + excluded.count;
                 DELETE FROM {table} WHERE {is_moved}"
            ))?;
        }
        Ok(())
    }

    /// Gives each instruction the bus clock's ticks in the phased runs.
    fn settle_bus_cycles(&mut self) {
        let divider = self.bus_clock.divider;
        for site in &self.sites {
            for (wait, runs) in (0..divider).zip(site.phased_runs).filter(|(_, runs)| *runs > 0) {
                let mut now = divider - wait;
                for slot in &mut self.slots[site.slots()] {
                    slot.bus_cycles += runs * self.bus_clock.ticks(now, slot.cycles);
                    now += slot.cycles;
                }
            }
        }
    }
}
