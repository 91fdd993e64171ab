//! Gives an id to each `who`, module, function and instruction, the first time that it turns up.

use super::insert::{Bulk, insert, row, sql};
use super::recent::Recent;
use super::store::Store;
use indexmap::{IndexMap, IndexSet};
use pmusim_model::VirtualAddress;
use pmusim_model::record::Who;
use pmusim_symbols::{AddressMap, Module, SymbolKind, SymbolTable};
use rustc_hash::{FxBuildHasher, FxHashMap};
use sha2::{Digest, Sha256};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

pub type WhoId = u32;
pub type ModuleId = u32;
pub type FunctionId = u32;
pub type CodeId = u32;

pub const UNKNOWN: &str = "[unknown]";
const NO_MODULE: ModuleId = 0;

#[derive(Clone)]
pub enum MappedContents {
    Module { module: ModuleId, bias: u64 },
    Data(Arc<str>),
}

pub struct NamedModule {
    pub file: Arc<Module>,
    pub name: String,
    flat_base: u64,
}

impl NamedModule {
    pub fn symbols(&self) -> &SymbolTable {
        self.file.table(self.flat_base)
    }
}

#[derive(Clone, Copy)]
pub struct KnownInstruction {
    pub function: FunctionId,
    /// The first version that ran, if any has.
    pub word: Option<u32>,
    /// That of the census which gave the word.
    rank: u64,
}

/// What a process has at a virtual address of code.
#[derive(Clone, Copy, Default)]
pub struct CodePlace {
    pub module: ModuleId,
    pub function: FunctionId,
    /// The kind of symbol that starts here, if one does.
    pub starts: Option<SymbolKind>,
    /// From the module's own addresses to the process's.
    bias: u64,
    /// The first of the addresses around it that are in the same function, and how many they are.
    start: VirtualAddress,
    bytes: u64,
}

impl CodePlace {
    #[inline]
    pub fn holds(&self, address: VirtualAddress) -> bool {
        address.beyond(self.start) < self.bytes
    }

    #[inline]
    pub fn module_pc(&self, VirtualAddress(pc): VirtualAddress) -> u64 {
        pc.wrapping_sub(self.bias)
    }
}

#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct RecentPlace {
    pc: VirtualAddress,
    pid: u32,
    code_version: u64,
    place: CodePlace,
}

pub struct Catalog {
    pub map: AddressMap<MappedContents>,
    /// Rises from 1 whenever code is mapped or unmapped.
    pub code_version: u64,
    recent: Recent<RecentPlace>,
    pub whos: IndexSet<Who, FxBuildHasher>,
    pub modules: Vec<NamedModule>,
    /// The address ranges of each function. Symbols of one name in one module count as one function.
    pub functions: IndexMap<(ModuleId, String), Vec<Range<u64>>, FxBuildHasher>,
    /// By the module's own address.
    pub code: IndexMap<(ModuleId, u64), KnownInstruction, FxBuildHasher>,
    last_code: usize,
    by_symbol: FxHashMap<(ModuleId, Option<u64>), FunctionId>,
}

impl Catalog {
    pub fn new() -> Catalog {
        let mut catalog = Catalog {
            map: AddressMap::default(),
            code_version: 1,
            recent: Recent::new(),
            whos: IndexSet::default(),
            modules: Vec::new(),
            functions: IndexMap::default(),
            code: IndexMap::default(),
            last_code: 0,
            by_symbol: FxHashMap::default(),
        };
        catalog.module(Arc::new(Module::new(UNKNOWN.into(), Arc::default())), 0);
        catalog
    }

    pub fn who_id(&mut self, who: Who) -> WhoId {
        self.whos.insert_full(who.without_thread()).0 as WhoId
    }

    pub fn who(&self, id: WhoId) -> Who {
        self.whos[id as usize]
    }

    /// `flat_base` is the module's own address of its first byte, which matters if it is not ELF.
    pub fn module(&mut self, module: Arc<Module>, flat_base: u64) -> ModuleId {
        let is_same = |known: &NamedModule| {
            Arc::ptr_eq(&known.file, &module)
                || known.file.path == module.path
                    && (Arc::ptr_eq(&known.file.bytes, &module.bytes) || known.file.bytes == module.bytes)
        };
        let index = self.modules.iter().position(is_same).unwrap_or_else(|| {
            let stem = Path::new(&module.path).file_name().map_or(module.path.as_str().into(), |n| n.to_string_lossy());
            let mut names = (1..).map(|copy| if copy == 1 { stem.to_string() } else { format!("{stem}#{copy}") });
            let name = names.find(|name| self.modules.iter().all(|known| known.name != *name)).unwrap_or_default();
            self.modules.push(NamedModule { file: module.clone(), name, flat_base });
            self.modules.len() - 1
        });
        index as ModuleId
    }

    /// Maps `contents`, or unmaps.
    pub fn remap(&mut self, pid: Option<u32>, addresses: Range<u64>, contents: Option<MappedContents>) {
        let is_module = |contents: &MappedContents| matches!(contents, MappedContents::Module { .. });
        let adds_code = contents.as_ref().is_some_and(is_module);
        let displaced = self.map.replace(pid, addresses, contents);
        self.code_version += u64::from(adds_code || displaced.iter().any(|(_, contents)| is_module(contents)));
    }

    /// Ask only of code that has run, or has been about to.
    #[inline]
    pub fn place(&mut self, pid: u32, pc: VirtualAddress) -> CodePlace {
        let slot = ((pc.0 / 4) ^ (pc.0 >> 18) ^ u64::from(pid).wrapping_mul(0x9e5)) as usize;
        let recent = &self.recent[slot];
        if (recent.pc, recent.pid, recent.code_version) != (pc, pid, self.code_version) {
            let place = self.look_up(pid, pc);
            self.recent.replace(slot, RecentPlace { pc, pid, code_version: self.code_version, place });
        }
        self.recent[slot].place
    }

    #[inline(never)]
    fn look_up(&mut self, pid: u32, VirtualAddress(address): VirtualAddress) -> CodePlace {
        let (module, bias) = match self.map.find(pid, address) {
            Some((_, &MappedContents::Module { module, bias })) => (module, bias),
            _ => (NO_MODULE, 0),
        };
        let (symbols, pc) = (self.modules[module as usize].symbols(), address.wrapping_sub(bias));
        let symbol = symbols.code_symbol(pc);
        let function = *self.by_symbol.entry((module, symbol.map(|symbol| symbol.range.start))).or_insert_with(|| {
            let entry = self.functions.entry((module, symbol.map_or(UNKNOWN.into(), |symbol| symbol.name().into())));
            let function = entry.index() as FunctionId;
            entry.or_default().extend(symbol.map(|symbol| symbol.range.clone()));
            function
        });
        let starts = symbol.filter(|symbol| symbol.starts_routine_at(pc)).map(|symbol| symbol.kind);
        let (own, mapped) =
            (symbol.map_or_else(|| symbols.code_gap(pc), |symbol| symbol.range.clone()), self.map.extent(pid, address));
        let (below, above) = ((pc - own.start).min(address - mapped.start), (own.end - pc).min(mapped.end - address));
        CodePlace { module, function, starts, bias, start: VirtualAddress(address - below), bytes: below + above }
    }

    /// The instruction at `pc`, which `place` holds. A `version` is a word that ran there, and its census's rank.
    pub fn code(&mut self, place: &CodePlace, pc: VirtualAddress, version: Option<(u32, u64)>) -> CodeId {
        // Instructions mostly come in the order in which they first came.
        let key = (place.module, place.module_pc(pc));
        self.last_code += 1;
        if self.code.get_index(self.last_code).is_none_or(|(&next, _)| next != key) {
            let entry = self.code.entry(key);
            self.last_code = entry.index();
            entry.or_insert(KnownInstruction { function: place.function, word: None, rank: u64::MAX });
        }
        let (id, known) = (self.last_code as CodeId, &mut self.code[self.last_code]);
        if let Some((word, rank)) = version.filter(|&(_, rank)| rank < known.rank) {
            (known.word, known.rank) = (Some(word), rank);
        }
        id
    }

    pub fn code_at(&mut self, pid: u32, pc: VirtualAddress) -> CodeId {
        let place = self.place(pid, pc);
        self.code(&place, pc, None)
    }

    /// Writes all but the instructions.
    pub fn write(&self, store: &Store) {
        for (id, &Who { core, el, pid, .. }) in self.whos.iter().enumerate() {
            insert(store, sql!("who"), row! { id, core, el, pid });
        }
        let mut functions = Bulk::new(store, sql!("functions"));
        let mut used = vec![false; self.modules.len()];
        for (id, ((module, name), ranges)) in self.functions.iter().enumerate() {
            used[*module as usize] = true;
            let pc = ranges.first().map(|range| range.start);
            functions.push(row! { id, module: *module, name, pc });
        }
        for (id, known) in self.modules.iter().enumerate().filter(|(id, _)| used[*id]) {
            let file = (id != NO_MODULE as usize).then_some(&known.file);
            let sha256 = file.map(|file| format!("{:x}", Sha256::digest(&file.bytes)));
            insert(store, sql!("modules"), row! { id, name: &known.name, path: file.map(|file| &file.path), sha256 });
        }
    }
}
