//! Which file's code lies where, for naming addresses and finding symbols.

use pmusim_db::Note;
use pmusim_isa::VirtualAddress;
use pmusim_symbols::names::{Fit, best_fitting};
use pmusim_symbols::{AddressMap, DebugSearch, Module, ModuleDwarf, Symbol, SymbolTable};
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

/// Rises with each note that maps a module.
type MappingNumber = u64;

/// The entries of a function at a module's own addresses, with how well they fit its name.
type FunctionEntries = Rc<[(Fit, u64)]>;

/// An address, with the process that it holds for, unless all.
type Place = (Option<u32>, VirtualAddress);

fn in_order(mut places: Vec<Place>) -> Vec<Place> {
    places.sort_unstable();
    places.dedup();
    places
}

/// What one note mapped.
struct ModuleMapping {
    pid: Option<u32>,
    range: Range<u64>,
    bias: u64,
    module: Arc<Module>,
    /// Of `range`, which later notes may have covered in part.
    bytes_left: u64,
}

/// What all mappings of a module share.
#[derive(Default)]
struct ModuleInUse {
    mappings: BTreeSet<MappingNumber>,
    /// A run asks for the same few names whenever a mapping changes.
    found: RefCell<BTreeMap<String, FunctionEntries>>,
    inlined: RefCell<BTreeMap<String, FunctionEntries>>,
}

/// A mapping, or what is left of one in a single piece.
#[derive(Clone, Copy)]
pub struct Mapped<'modules> {
    pub range: &'modules Range<u64>,
    pub bias: u64,
    pub module: &'modules Module,
    flat_base: u64,
}

impl<'modules> Mapped<'modules> {
    pub fn symbols(&self) -> &'modules SymbolTable {
        self.module.table(self.flat_base)
    }
}

/// One of a module's own addresses, and the symbol that covers it.
pub struct Within<'modules> {
    pub symbol: &'modules Symbol,
    pub address: u64,
}

#[derive(Default)]
pub struct Modules {
    /// The notes of the files that the user has given, as opposed to those that a kernel has mapped.
    pub given: Vec<Note>,
    map: AddressMap<MappingNumber>,
    mappings: BTreeMap<MappingNumber, ModuleMapping>,
    in_use: BTreeMap<*const Module, ModuleInUse>,
    debug_search: Option<Arc<DebugSearch>>,
}

impl Modules {
    /// For the modules that are mapped, and all to come. Call it before any symbol is looked up.
    pub fn use_debug_search(&mut self, search: DebugSearch) {
        let search = self.debug_search.insert(Arc::new(search));
        self.mappings.values().for_each(|mapping| mapping.module.use_debug_search(search));
    }

    /// A line for each debug file that has been skipped since the last time.
    pub fn take_warnings(&self) -> Vec<String> {
        let skipped = self.debug_search.iter().flat_map(|search| search.take_skipped());
        skipped.map(|file| pmusim_notation::escape(&file.to_string())).collect()
    }

    /// Follows a note, and says whether it changed anything.
    pub(super) fn update(&mut self, note: &Note) -> bool {
        let Some((pid, range)) = note.addresses().filter(|(_, range)| !range.is_empty()) else { return false };
        let mut added = None;
        if let Note::MapModule { bias, module, .. } = note {
            self.debug_search.iter().for_each(|search| module.use_debug_search(search));
            let (number, bytes_left) = (self.map.version(), range.end - range.start);
            let mapping = ModuleMapping { pid, range: range.clone(), bias: *bias, module: module.clone(), bytes_left };
            self.mappings.insert(number, mapping);
            self.in_use.entry(Arc::as_ptr(module)).or_default().mappings.insert(number);
            added = Some(number);
        }
        let displaced = self.map.replace(pid, range, added);
        displaced.iter().for_each(|(range, number)| self.shrink(*number, range.end - range.start));
        added.is_some() || !displaced.is_empty()
    }

    /// Forgets a mapping with its last byte, and a module with its last mapping.
    fn shrink(&mut self, number: MappingNumber, bytes: u64) {
        let Some(mapping) = self.mappings.get_mut(&number) else { return };
        mapping.bytes_left -= bytes;
        if mapping.bytes_left == 0 {
            let module = Arc::as_ptr(&mapping.module);
            self.mappings.remove(&number);
            let mappings = &mut self.in_use.entry(module).or_default().mappings;
            mappings.remove(&number);
            if mappings.is_empty() {
                self.in_use.remove(&module);
            }
        }
    }

    fn mapped<'modules>(&'modules self, number: MappingNumber, range: &'modules Range<u64>) -> Mapped<'modules> {
        let ModuleMapping { range: whole, bias, module, .. } = &self.mappings[&number];
        Mapped { range, bias: *bias, module, flat_base: whole.start.wrapping_sub(*bias) }
    }

    /// In the order in which they were mapped.
    pub fn iter(&self) -> impl Iterator<Item = Mapped<'_>> {
        self.mappings.iter().flat_map(move |(&number, mapping)| {
            let pieces = self.map.overlapping(mapping.pid, mapping.range.clone());
            pieces.filter(move |(_, holder)| **holder == number).map(move |(range, _)| self.mapped(number, range))
        })
    }

    /// Where the instruction runs that a disassembly shows at `address`.
    pub fn places_of(&self, address: u64) -> Vec<u64> {
        let placed = |range: &Range<u64>, bias: u64| Some(address.wrapping_add(bias)).filter(|pc| range.contains(pc));
        if self.given.is_empty() {
            // The first is the program, which may be position-independent.
            return vec![self.iter().next().and_then(|program| placed(program.range, program.bias)).unwrap_or(address)];
        }
        let copies = self.given.iter().filter_map(|note| match note {
            Note::MapModule { start, end, bias, .. } => placed(&(*start..*end), *bias),
            _ => None,
        });
        copies.chain([address]).collect()
    }

    /// Whether any code is mapped in a process. Number 0 is a kernel's own start.
    pub fn has_process(&self) -> bool {
        self.mappings.values().any(|mapping| mapping.pid.is_some_and(|pid| pid != 0))
    }

    fn entries(&self, module: &ModuleInUse, name: &str) -> FunctionEntries {
        let look_up = || {
            let first = *module.mappings.first()?;
            let symbols = self.mapped(first, &self.mappings[&first].range).symbols();
            let fit = symbols.fit(name)?;
            Some(symbols.addresses(name).into_iter().map(|address| (fit, address)).collect())
        };
        module.found.borrow_mut().entry(name.into()).or_insert_with(|| look_up().unwrap_or_default()).clone()
    }

    fn dwarf(&self, module: &ModuleInUse) -> Option<&Arc<ModuleDwarf>> {
        self.mappings[module.mappings.first()?].module.dwarf()
    }

    fn inlined_entries(&self, module: &ModuleInUse, name: &str) -> FunctionEntries {
        let look_up = || Some(self.dwarf(module)?.inlined_calls(name).into());
        module.inlined.borrow_mut().entry(name.into()).or_insert_with(|| look_up().unwrap_or_default()).clone()
    }

    /// Where calls of the functions that a user means by `name` start. A whole name in one module leaves
    /// out the namesakes in all the others.
    pub fn addresses(&self, name: &str) -> Vec<Place> {
        in_order(best_fitting(self.places(|module| self.entries(module, name))))
    }

    /// The same, and where the calls start that have been inlined. Those hide no function that has a symbol.
    pub fn addresses_with_inlined(&self, name: &str) -> Vec<Place> {
        let called = self.places(|module| self.entries(module, name));
        let mut inlined = self.places(|module| self.inlined_entries(module, name));
        if let Some(best) = called.iter().map(|(fit, _)| *fit).max() {
            inlined = inlined.into_iter().map(|(fit, place)| (fit.min(best), place)).collect();
        }
        in_order(best_fitting(called.into_iter().chain(inlined)))
    }

    pub fn is_inlined_without_trace(&self, name: &str) -> bool {
        let mut dwarfs = self.in_use.values().filter_map(|module| self.dwarf(module));
        dwarfs.any(|dwarf| dwarf.is_inlined_without_trace(name))
    }

    /// Where each module's `entries` are mapped.
    fn places(&self, entries: impl Fn(&ModuleInUse) -> FunctionEntries) -> Vec<(Fit, Place)> {
        let mut found = Vec::new();
        for module in self.in_use.values() {
            for &(fit, own) in entries(module).iter() {
                for number in &module.mappings {
                    let ModuleMapping { pid, bias, .. } = self.mappings[number];
                    let pc = own.wrapping_add(bias);
                    if self.map.get(pid, pc).is_some_and(|(_, holder)| holder == number) {
                        found.push((fit, (pid, VirtualAddress(pc))));
                    }
                }
            }
        }
        found
    }

    /// How a run ends may depend on it, so no debug file has a say.
    pub fn symbol_at(&self, pid: u32, VirtualAddress(pc): VirtualAddress) -> Option<Within<'_>> {
        let (range, &number) = self.map.find(pid, pc)?;
        let mapped = self.mapped(number, range);
        let address = pc.wrapping_sub(mapped.bias);
        Some(Within { symbol: mapped.module.own_table(mapped.flat_base).code_symbol(address)?, address })
    }

    /// Such as `PC 0x40200010 in main+0x10 (main.c:12)`.
    pub fn describe(&self, pid: u32, VirtualAddress(pc): VirtualAddress) -> String {
        let place = self.map.find(pid, pc).and_then(|(range, &number)| {
            let mapped = self.mapped(number, range);
            let address = pc.wrapping_sub(mapped.bias);
            let file = mapped.module.path.rsplit('/').next().filter(|_| mapped.bias != 0);
            mapped.module.describe(mapped.flat_base, address).or_else(|| Some(format!("{}+{address:#x}", file?)))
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
        Arc::new(Module::new("file".into(), Arc::default()).with_symbols(symbols))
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
        assert_eq!(found, [vec![(Some(1), VirtualAddress(0x1000))], vec![], vec![(Some(1), VirtualAddress(0x1200))]]);
        assert_eq!(
            [0x1104, 0x1204].map(|pc| modules.describe(1, VirtualAddress(pc))),
            ["PC 0x1104", "PC 0x1204 in high+0x4"]
        );
    }

    #[test]
    fn a_whole_name_in_one_module_hides_a_namesake_in_another() {
        let mut modules = Modules::default();
        modules.update(&map(1, 0x1000, &module(&[(0, "_ZN4File4readEv")])));
        assert_eq!(modules.addresses("read"), [(Some(1), VirtualAddress(0x1000))]);
        modules.update(&map(1, 0x2000, &module(&[(0, "read")])));
        assert_eq!(modules.addresses("read"), [(Some(1), VirtualAddress(0x2000))]);
    }

    #[test]
    fn the_table_is_the_one_that_the_writer_sees() {
        let (mut modules, library) = (Modules::default(), module(&[(0, "work")]));
        modules.update(&map(1, 0x1000, &library));
        let writers = std::thread::scope(|scope| scope.spawn(|| library.table(0)).join().unwrap());
        assert!(std::ptr::eq(modules.iter().next().unwrap().symbols(), writers));
    }

    #[test]
    fn processes_share_one_table_and_leave_nothing_behind() {
        let (mut modules, library) = (Modules::default(), module(&[(0, "work")]));
        (0..10_000).for_each(|pid| assert!(modules.update(&map(pid, 0x1000, &library))));
        assert_eq!(modules.addresses("work").len(), 10_000);
        assert_eq!(modules.in_use.len(), 1);
        (0..10_000).for_each(|pid| assert!(modules.update(&Note::Unmap { pid: Some(pid), start: 0, end: u64::MAX })));
        assert!(modules.map.is_empty() && modules.mappings.is_empty() && modules.in_use.is_empty());
    }

    proptest! {
        #![proptest_config(SEEDED.clone())]

        #[test]
        fn each_address_has_what_was_last_put_there(notes in prop::collection::vec((0..2u32, 0..16u64, 0..16u64, any::<bool>()), 12)) {
            let (mut modules, mut expected, module) = (Modules::default(), BTreeMap::new(), module(&[]));
            let pids = &Vec::from_iter(notes.iter().map(|note| Some(note.0)));
            for (bias, (process, start, end, maps)) in (0..).zip(notes) {
                let (pid, module) = (Some(process), module.clone());
                modules.update(&if maps { Note::MapModule { pid, start, end, bias, module } } else { Note::Unmap { pid, start, end } });
                expected.extend((start..end).map(|address| ((pid, address), maps.then_some(bias))));
            }
            prop_assert!(modules.iter().is_sorted_by_key(|mapped| mapped.bias));
            let places = modules.iter().flat_map(|mapped| mapped.range.clone().map(move |at| ((pids[mapped.bias as usize], at), Some(mapped.bias))));
            let mut places = Vec::from_iter(places);
            places.sort_unstable();
            prop_assert_eq!(places, Vec::from_iter(expected.into_iter().filter(|(_, bias)| bias.is_some())));
        }
    }
}
