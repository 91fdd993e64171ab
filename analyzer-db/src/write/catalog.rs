//! Gives an id to each `who`, module, function and instruction, the first time that it turns up.

use super::insert::{Bulk, insert, row, sql};
use anyhow::Result;
use indexmap::{IndexMap, IndexSet};
use pmusim_model::VirtualAddress;
use pmusim_model::record::Who;
use pmusim_symbols::{AddressMap, Module, SymbolKind, SymbolTable};
use rusqlite::Connection;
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
    /// The kind of symbol that starts here, if one does.
    pub starts: Option<SymbolKind>,
    /// `None` until it runs.
    pub word: Option<u32>,
}

pub struct Catalog {
    pub map: AddressMap<MappedContents>,
    pub whos: IndexSet<Who, FxBuildHasher>,
    pub modules: Vec<NamedModule>,
    /// The address ranges of each function. Symbols of one name in one module count as one function.
    pub functions: IndexMap<(ModuleId, String), Vec<Range<u64>>, FxBuildHasher>,
    /// By the module's own address.
    pub code: IndexMap<(ModuleId, u64), KnownInstruction, FxBuildHasher>,
    by_symbol: FxHashMap<(ModuleId, Option<u64>), FunctionId>,
}

impl Catalog {
    pub fn new() -> Catalog {
        let mut catalog = Catalog {
            map: AddressMap::default(),
            whos: IndexSet::default(),
            modules: Vec::new(),
            functions: IndexMap::default(),
            code: IndexMap::default(),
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

    /// The module that a process has at a virtual address, and its own address for it.
    pub fn locate(&self, pid: u32, VirtualAddress(address): VirtualAddress) -> (ModuleId, u64) {
        match self.map.find(pid, address) {
            Some((_, &MappedContents::Module { module, bias })) => (module, address.wrapping_sub(bias)),
            _ => (NO_MODULE, address),
        }
    }

    pub fn code(&mut self, (module, pc): (ModuleId, u64), word: Option<u32>) -> (CodeId, KnownInstruction) {
        if let Some((id, _, code)) = self.code.get_full_mut(&(module, pc)) {
            code.word = code.word.or(word);
            return (id as CodeId, *code);
        }
        let symbol = self.modules[module as usize].symbols().code_symbol(pc);
        let function = *self.by_symbol.entry((module, symbol.map(|symbol| symbol.range.start))).or_insert_with(|| {
            let entry = self.functions.entry((module, symbol.map_or(UNKNOWN.into(), |symbol| symbol.name().into())));
            let function = entry.index() as FunctionId;
            entry.or_default().extend(symbol.map(|symbol| symbol.range.clone()));
            function
        });
        let starts = symbol.filter(|symbol| symbol.starts_routine_at(pc)).map(|symbol| symbol.kind);
        let code = KnownInstruction { function, starts, word };
        (self.code.insert_full((module, pc), code).0 as CodeId, code)
    }

    /// Writes all but the instructions.
    pub fn write(&self, db: &Connection) -> Result<()> {
        for (id, &Who { core, el, pid, .. }) in self.whos.iter().enumerate() {
            insert(db, sql!("who"), row! { id, core, el, pid })?;
        }
        let mut functions = Bulk::new(db, sql!("functions"));
        let mut used = vec![false; self.modules.len()];
        for (id, ((module, name), ranges)) in self.functions.iter().enumerate() {
            used[*module as usize] = true;
            let pc = ranges.first().map(|range| range.start);
            functions.push(row! { id, module: *module, name, pc })?;
        }
        functions.flush()?;
        for (id, known) in self.modules.iter().enumerate().filter(|(id, _)| used[*id]) {
            let file = (id != NO_MODULE as usize).then_some(&known.file);
            let sha256 = file.map(|file| format!("{:x}", Sha256::digest(&file.bytes)));
            insert(db, sql!("modules"), row! { id, name: &known.name, path: file.map(|file| &file.path), sha256 })?;
        }
        Ok(())
    }
}
