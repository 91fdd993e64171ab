//! Patterns as one `who` runs them, and the profile by instruction that they add up to.
//!
//! A run that brings no charges of its own costs one increment here. The multiplying is left for the end.

use super::catalog::{Catalog, CodeId, FunctionId, WhoId};
use super::insert::{Bulk, int};
use super::layout::{Item, normalise};
use crate::counts::{BusClock, Counts, Id, Selection};
use crate::symbols::Kind;
use anyhow::{Context, Result};
use pmusim_model::Event;
use pmusim_model::record::{Exit, Pattern, PatternId};
use rusqlite::Connection;
use rustc_hash::FxHashMap;
use std::ops::Range;

pub type SiteId = u32;

/// The part of a pattern that lies in one function: nearly always all of it.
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
    sums: Range<u32>,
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
    /// In those runs that stalled beyond the pattern.
    bus_cycles: u64,
}

/// Stands for one `who` for as long as its code stays where it is.
pub type View = u64;

const NOT_RECENT: (View, SiteId) = (View::MAX, 0);

pub struct Sites {
    bus_clock: BusClock,
    patterns: Vec<Option<Box<Pattern>>>,
    /// The site that each pattern had when it last ran.
    recent: Vec<(View, SiteId)>,
    known: FxHashMap<(View, PatternId), SiteId>,
    views: FxHashMap<WhoId, View>,
    last_view: View,
    sites: Vec<Site>,
    slots: Vec<Slot>,
    items: Vec<Item>,
    /// A site's items, summed over its instructions.
    sums: Vec<(Id, u64)>,
    /// For each site, its unstalled runs by how long they started before a tick of the bus clock, then its other runs.
    runs: Vec<u64>,
    extras: FxHashMap<(CodeId, WhoId, Id), u64>,
}

fn span(range: &Range<u32>) -> Range<usize> {
    range.start as usize..range.end as usize
}

impl Sites {
    pub fn new(bus_clock: BusClock) -> Sites {
        Sites {
            bus_clock,
            patterns: Vec::new(),
            recent: Vec::new(),
            known: FxHashMap::default(),
            views: FxHashMap::default(),
            last_view: 0,
            sites: Vec::new(),
            slots: Vec::new(),
            items: Vec::new(),
            sums: Vec::new(),
            runs: Vec::new(),
            extras: FxHashMap::default(),
        }
    }

    pub fn define(&mut self, id: PatternId, pattern: Box<Pattern>) {
        let index = id as usize;
        if index >= self.patterns.len() {
            self.patterns.resize(index + 1, None);
            self.recent.resize(index + 1, NOT_RECENT);
        }
        self.patterns[index] = Some(pattern);
    }

    pub fn forget_patterns(&mut self) {
        self.patterns.clear();
        self.recent.clear();
        self.known.clear();
    }

    pub fn view(&mut self, who: WhoId) -> View {
        *self.views.entry(who).or_insert_with(|| {
            self.last_view += 1;
            self.last_view
        })
    }

    /// The code of process `pid`, or of all, has moved.
    pub fn forget_views(&mut self, pid: Option<u32>, catalog: &Catalog) {
        self.views.retain(|&who, _| pid.is_some_and(|pid| catalog.owner(who).pid != pid));
    }

    /// The site that this pattern ran as last, if that was in this view.
    #[inline]
    pub fn recent(&self, view: View, pattern: PatternId) -> Option<SiteId> {
        self.recent.get(pattern as usize).filter(|recent| recent.0 == view).map(|recent| recent.1)
    }

    pub fn find(&mut self, view: View, who: WhoId, id: PatternId, catalog: &mut Catalog) -> Result<SiteId> {
        let site = match self.known.get(&(view, id)) {
            Some(&site) => site,
            None => {
                let site = self.sites.len() as SiteId;
                let pattern = self.patterns.get_mut(id as usize).and_then(Option::take);
                let pattern = pattern.with_context(|| format!("pattern {id} ran before it was defined"))?;
                self.split(&pattern, who, catalog);
                self.patterns[id as usize] = Some(pattern);
                self.known.insert((view, id), site);
                site
            }
        };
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
            let (first_slot, first_item, first_sum) = (self.slots.len(), self.items.len(), self.sums.len());
            self.slots.extend(part.iter().map(|&(code, _)| Slot { code, cycles: 0, bus_cycles: 0 }));
            let mut cycles = 0;
            for item in all.iter().filter(|item| (first..first + part.len()).contains(&item.index.into())) {
                let index = item.index - first as u8;
                self.items.push(Item { index, ..*item });
                self.slots[first_slot + usize::from(index)].cycles += item.cycles();
                cycles += item.cycles();
                match self.sums[first_sum..].iter_mut().find(|sum| sum.0 == item.id) {
                    Some(sum) => sum.1 += item.amount,
                    None => self.sums.push((item.id, item.amount)),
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
                sums: first_sum as u32..self.sums.len() as u32,
            });
            first += part.len();
        }
        self.runs.resize(self.sites.len() * self.runs_per_site(), 0);
    }

    #[inline]
    fn runs_per_site(&self) -> usize {
        self.bus_clock.divider as usize + 1
    }

    #[inline]
    pub fn get(&self, site: SiteId) -> &Site {
        &self.sites[site as usize]
    }

    #[inline]
    pub fn sums(&self, site: &Site) -> &[(Id, u64)] {
        &self.sums[span(&site.sums)]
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
        let column = if stall == 0 { self.bus_clock.wait(start) } else { self.bus_clock.divider };
        let index = id as usize * self.runs_per_site() + column as usize;
        self.runs[index] += 1;
        if !extras.is_empty() {
            self.count_extras(id, start, extras, stall);
        }
    }

    fn count_extras(&mut self, id: SiteId, start: u64, extras: &[Item], stall: u64) {
        let site = &self.sites[id as usize];
        let slots = &mut self.slots[site.slots()];
        for item in extras {
            *self.extras.entry((slots[usize::from(item.index)].code, site.who, item.id)).or_default() += item.amount;
        }
        if stall > 0 {
            let (mut now, mut ticks) = (start, self.bus_clock.ticks_before(start));
            let mut extras = extras.iter().peekable();
            for (index, slot) in slots.iter_mut().enumerate() {
                now += slot.cycles;
                while let Some(item) = extras.next_if(|item| usize::from(item.index) == index) {
                    now += item.cycles();
                }
                let ticks_after = self.bus_clock.ticks_before(now);
                slot.bus_cycles += ticks_after - ticks;
                ticks = ticks_after;
            }
        }
    }

    /// Roughly, the bytes that [`Sites::drain`] frees.
    pub fn size(&self) -> usize {
        128 * self.sites.len()
            + 16 * (self.items.len() + self.sums.len())
            + 40 * (self.slots.len() + self.extras.len())
            + 8 * self.runs.len()
    }

    /// Adds everything counted so far to the database, and forgets the sites.
    pub fn drain(&mut self, db: &Connection, selection: &Selection) -> Result<()> {
        self.settle_bus_cycles();
        let mut places = Vec::with_capacity(self.slots.len());
        for (id, site) in self.sites.iter().enumerate() {
            let slots = self.slots[site.slots()].iter().enumerate();
            places.extend(slots.map(|(index, slot)| (slot.code, site.who, id as SiteId, index as u8)));
        }
        places.sort_unstable();
        let mut extras: Vec<_> = self.extras.drain().collect();
        extras.sort_unstable();
        let mut extras = extras.into_iter().peekable();

        let mut rows = Bulk::adding(db, "_pc_counts");
        for same in places.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)) {
            let (code, who, ..) = same[0];
            let mut counts = Counts::default();
            for &(.., id, index) in same {
                let site = self.get(id);
                let runs: u64 = self.runs[id as usize * self.runs_per_site()..][..self.runs_per_site()].iter().sum();
                let items = self.items[span(&site.items)].iter().filter(|item| item.index == index);
                items.for_each(|item| counts.add(item.id, item.amount * runs));
                counts.add(Event::BUS_CYCLES, self.slots[site.slots()][usize::from(index)].bus_cycles);
            }
            while let Some(((.., id), amount)) = extras.next_if(|(key, _)| (key.0, key.1) == (code, who)) {
                counts.add(id, amount);
            }
            for (id, count) in selection.complete(&counts).nonzero() {
                rows.push([int(code), int(who), int(id.0), int(count)])?;
            }
        }
        self.recent.fill(NOT_RECENT);
        self.known.clear();
        self.sites.clear();
        self.slots.clear();
        self.items.clear();
        self.sums.clear();
        self.runs.clear();
        rows.flush()
    }

    /// Gives each instruction the bus clock's ticks in the unstalled runs.
    fn settle_bus_cycles(&mut self) {
        let divider = self.bus_clock.divider;
        for (site, runs) in self.sites.iter().zip(self.runs.chunks(divider as usize + 1)) {
            for (wait, &runs) in (0..divider).zip(runs).filter(|(_, runs)| **runs > 0) {
                let mut now = divider - wait;
                for slot in &mut self.slots[site.slots()] {
                    slot.bus_cycles += runs * self.bus_clock.ticks(now, slot.cycles);
                    now += slot.cycles;
                }
            }
        }
    }
}
