//! Which file's code lies where, for naming addresses and finding symbols.

use pmusim_db::Note;
use pmusim_symbols::Module;
use pmusim_symbols::SymbolTable;
use pmusim_symbols::names::{Fit, best_fitting};
use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

/// The entries of a function at a module's own addresses, with how well they fit its name.
type Entries = Rc<[(Fit, u64)]>;

/// Shared by every mapping of a module.
#[derive(Default)]
struct Symbols {
    table: OnceCell<SymbolTable>,
    /// A run asks for the same few names whenever a mapping changes.
    found: RefCell<BTreeMap<String, Entries>>,
}

/// A mapping, or what is left of one in a single piece.
#[derive(Clone)]
pub struct Mapped {
    /// `None` if every process has it.
    pub pid: Option<u32>,
    pub range: Range<u64>,
    pub bias: u64,
    pub module: Arc<Module>,
    symbols: Rc<Symbols>,
}

impl Mapped {
    pub fn symbols(&self) -> &SymbolTable {
        self.symbols.table.get_or_init(|| SymbolTable::new(&self.module))
    }

    fn entries(&self, name: &str) -> Entries {
        let mut found = self.symbols.found.borrow_mut();
        let look_up = || {
            let Some(fit) = self.symbols().fit(name) else { return Entries::default() };
            self.symbols().addresses(name).into_iter().map(|address| (fit, address)).collect()
        };
        found.entry(name.into()).or_insert_with(look_up).clone()
    }
}

/// The number of the note that made a mapping, and where a piece of it starts.
type Key = (u64, u64);

#[derive(Default)]
pub struct Modules {
    all: BTreeMap<Key, Mapped>,
    /// By process and start. No two of one process overlap.
    by_place: BTreeMap<(Option<u32>, u64), Key>,
    by_module: BTreeMap<*const Module, BTreeSet<Key>>,
    notes: u64,
}

impl Modules {
    /// Follows a note, and says whether it changed anything. As in the database, a mapping replaces what it covers.
    pub(super) fn update(&mut self, note: &Note) -> bool {
        let (Note::MapModule { pid, start, end, .. }
        | Note::MapData { pid, start, end, .. }
        | Note::Unmap { pid, start, end }) = *note
        else {
            return false;
        };
        if start >= end {
            return false;
        }
        let Note::MapModule { bias, module, .. } = note else { return self.cut(pid, start..end) };
        let twin = self.by_module.get(&Arc::as_ptr(module)).and_then(BTreeSet::first);
        let symbols = twin.map(|key| self.all[key].symbols.clone()).unwrap_or_default();
        self.cut(pid, start..end);
        self.notes += 1;
        self.insert(self.notes, Mapped { pid, range: start..end, bias: *bias, module: module.clone(), symbols });
        true
    }

    fn insert(&mut self, note: u64, mapped: Mapped) {
        let key = (note, mapped.range.start);
        self.by_place.insert((mapped.pid, mapped.range.start), key);
        self.by_module.entry(Arc::as_ptr(&mapped.module)).or_default().insert(key);
        self.all.insert(key, mapped);
    }

    fn remove(&mut self, key: Key) -> Option<Mapped> {
        let mapped = self.all.remove(&key)?;
        self.by_place.remove(&(mapped.pid, mapped.range.start));
        let twins = self.by_module.get_mut(&Arc::as_ptr(&mapped.module))?;
        twins.remove(&key);
        if twins.is_empty() {
            self.by_module.remove(&Arc::as_ptr(&mapped.module));
        }
        Some(mapped)
    }

    /// The highest of a process's mappings that reach into `first..=last`.
    fn overlapping(&self, pid: Option<u32>, first: u64, last: u64) -> Option<Key> {
        let (_, key) = self.by_place.range((pid, 0)..=(pid, last)).next_back()?;
        (self.all[key].range.end > first).then_some(*key)
    }

    /// Says whether there was anything in `range`, which is not empty.
    fn cut(&mut self, pid: Option<u32>, range: Range<u64>) -> bool {
        let mut changed = false;
        while let Some(key) = self.overlapping(pid, range.start, range.end - 1)
            && let Some(whole) = self.remove(key)
        {
            for rest in [whole.range.start..range.start, range.end..whole.range.end] {
                if !rest.is_empty() {
                    self.insert(key.0, Mapped { range: rest, ..whole.clone() });
                }
            }
            changed = true;
        }
        changed
    }

    /// In the order in which they were mapped.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Mapped> {
        self.all.values()
    }

    /// Where calls of the functions that a user means by `name` start, each with the process that it holds for,
    /// unless all. A whole name in one module leaves out the namesakes in all the others.
    pub fn addresses(&self, name: &str) -> Vec<(Option<u32>, u64)> {
        let mut found = Vec::new();
        for keys in self.by_module.values() {
            let entries = keys.first().map(|key| self.all[key].entries(name)).unwrap_or_default();
            for &(fit, own) in entries.iter() {
                let placed =
                    keys.iter().map(|key| &self.all[key]).map(|mapped| (mapped, own.wrapping_add(mapped.bias)));
                let present = placed.filter(|(mapped, pc)| mapped.range.contains(pc));
                found.extend(present.map(|(mapped, pc)| (fit, (mapped.pid, pc))));
            }
        }
        let mut best = best_fitting(found);
        best.sort_unstable();
        best.dedup();
        best
    }

    /// Such as `PC 0x40200010 in main+0x10 (main.c:12)`.
    pub fn describe(&self, pid: u32, pc: u64) -> String {
        let holder = [Some(pid), None].into_iter().find_map(|owner| self.overlapping(owner, pc, pc));
        let place = holder.map(|key| &self.all[&key]).and_then(|mapped| {
            let address = pc.wrapping_sub(mapped.bias);
            let file = mapped.module.path.rsplit('/').next().filter(|_| mapped.bias != 0);
            mapped.symbols().describe(address).or_else(|| Some(format!("{}+{address:#x}", file?)))
        });
        match place {
            Some(place) => format!("PC {pc:#x} in {place}"),
            None => format!("PC {pc:#x}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fuzzing::SEEDED;
    use proptest::prelude::*;

    fn module(symbols: &[(u64, &str)]) -> Arc<Module> {
        let symbols = symbols.iter().map(|&(address, name)| (address, name.into())).collect();
        Arc::new(Module { path: "file".into(), bytes: Arc::default(), symbols })
    }

    fn map(pid: u32, start: u64, module: &Arc<Module>) -> Note {
        Note::MapModule { pid: Some(pid), start, end: start + 0x300, bias: start, module: module.clone() }
    }

    #[test]
    fn a_partial_unmapping_takes_only_its_own_functions() {
        let mut modules = Modules::default();
        modules.update(&map(1, 0x1000, &module(&[(0, "low"), (0x100, "middle"), (0x200, "high")])));
        assert!(!modules.update(&Note::Unmap { pid: Some(2), start: 0, end: u64::MAX }));
        assert!(modules.update(&Note::Unmap { pid: Some(1), start: 0x1100, end: 0x1200 }));
        let found = ["low", "middle", "high"].map(|name| modules.addresses(name));
        assert_eq!(found, [vec![(Some(1), 0x1000)], vec![], vec![(Some(1), 0x1200)]]);
        assert_eq!([0x1104, 0x1204].map(|pc| modules.describe(1, pc)), ["PC 0x1104", "PC 0x1204 in high+0x4"]);
    }

    #[test]
    fn a_whole_name_in_one_module_hides_a_namesake_in_another() {
        let mut modules = Modules::default();
        modules.update(&map(1, 0x1000, &module(&[(0, "_ZN4File4readEv")])));
        assert_eq!(modules.addresses("read"), [(Some(1), 0x1000)]);
        modules.update(&map(1, 0x2000, &module(&[(0, "read")])));
        assert_eq!(modules.addresses("read"), [(Some(1), 0x2000)]);
    }

    #[test]
    fn processes_share_one_table_and_leave_nothing_behind() {
        let (mut modules, library) = (Modules::default(), module(&[(0, "work")]));
        (0..10_000).for_each(|pid| assert!(modules.update(&map(pid, 0x1000, &library))));
        assert_eq!(modules.addresses("work").len(), 10_000);
        assert_eq!(modules.iter().next().map(|mapped| Rc::strong_count(&mapped.symbols)), Some(10_000));
        (0..10_000).for_each(|pid| assert!(modules.update(&Note::Unmap { pid: Some(pid), start: 0, end: u64::MAX })));
        assert_eq!(modules.all.len() + modules.by_place.len() + modules.by_module.len(), 0);
    }

    proptest! {
        #![proptest_config(SEEDED.clone())]

        #[test]
        fn each_address_has_what_was_last_put_there(notes in prop::collection::vec((0..2u32, 0..16u64, 0..16u64, any::<bool>()), 12)) {
            let (mut modules, mut expected, module) = (Modules::default(), BTreeMap::new(), module(&[]));
            for (bias, (process, start, end, maps)) in (0..).zip(notes) {
                let (pid, module) = (Some(process), module.clone());
                modules.update(&if maps { Note::MapModule { pid, start, end, bias, module } } else { Note::Unmap { pid, start, end } });
                expected.extend((start..end).map(|address| ((pid, address), maps.then_some(bias))));
            }
            prop_assert!(modules.iter().is_sorted_by_key(|mapped| mapped.bias));
            let places = modules.iter().flat_map(|mapped| mapped.range.clone().map(|at| ((mapped.pid, at), Some(mapped.bias))));
            let mut places = Vec::from_iter(places);
            places.sort_unstable();
            prop_assert_eq!(places, Vec::from_iter(expected.into_iter().filter(|(_, bias)| bias.is_some())));
        }
    }
}
