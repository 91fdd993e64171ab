//! Gives an id to each `who`, module, function and instruction, the first time that it turns up.

use super::insert::{Bulk, insert, int};
use super::memory_map::{Contents, MemoryMap};
use anyhow::Result;
use indexmap::{IndexMap, IndexSet};
use pmusim_symbols::Module;
use pmusim_symbols::{Kind, SymbolTable};
use rusqlite::Connection;
use rustc_hash::{FxBuildHasher, FxHashMap};
use sha2::{Digest, Sha256};
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, OnceLock};

pub type WhoId = u32;
pub type ModuleId = u32;
pub type FunctionId = u32;
pub type CodeId = u32;

pub const UNKNOWN: &str = "[unknown]";
const NO_MODULE: ModuleId = 0;

/// A `who` of the database, which does not tell threads apart.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Owner {
    pub core: u8,
    pub el: u8,
    pub pid: u32,
}

pub struct Image {
    pub module: Arc<Module>,
    pub name: String,
    flat_base: u64,
    symbols: OnceLock<SymbolTable>,
}

impl Image {
    pub fn symbols(&self) -> &SymbolTable {
        self.symbols.get_or_init(|| SymbolTable::load(&self.module, Some(self.flat_base)))
    }
}

#[derive(Clone, Copy)]
pub struct Code {
    pub function: FunctionId,
    /// The kind of symbol that starts here, if one does.
    pub starts: Option<Kind>,
    /// `None` until it runs.
    pub word: Option<u32>,
}

pub struct Catalog {
    pub map: MemoryMap,
    pub owners: IndexSet<Owner, FxBuildHasher>,
    pub images: Vec<Image>,
    /// The address ranges of each function. Symbols of one name in one module count as one function.
    pub functions: IndexMap<(ModuleId, String), Vec<Range<u64>>, FxBuildHasher>,
    /// By the module's own address.
    pub code: IndexMap<(ModuleId, u64), Code, FxBuildHasher>,
    by_symbol: FxHashMap<(ModuleId, Option<u64>), FunctionId>,
}

impl Catalog {
    pub fn new() -> Catalog {
        let mut catalog = Catalog {
            map: MemoryMap::default(),
            owners: IndexSet::default(),
            images: Vec::new(),
            functions: IndexMap::default(),
            code: IndexMap::default(),
            by_symbol: FxHashMap::default(),
        };
        catalog.module(Arc::new(Module { path: UNKNOWN.into(), bytes: Arc::default(), symbols: Vec::new() }), 0);
        catalog
    }

    pub fn who(&mut self, owner: Owner) -> WhoId {
        self.owners.insert_full(owner).0 as WhoId
    }

    pub fn owner(&self, who: WhoId) -> Owner {
        self.owners[who as usize]
    }

    /// `flat_base` is the module's own address of its first byte, which matters if it is not ELF.
    pub fn module(&mut self, module: Arc<Module>, flat_base: u64) -> ModuleId {
        let is_same = |image: &Image| {
            Arc::ptr_eq(&image.module, &module)
                || image.module.path == module.path
                    && (Arc::ptr_eq(&image.module.bytes, &module.bytes) || image.module.bytes == module.bytes)
        };
        let index = self.images.iter().position(is_same).unwrap_or_else(|| {
            let stem = Path::new(&module.path).file_name().map_or(module.path.as_str().into(), |n| n.to_string_lossy());
            let mut names = (1..).map(|copy| if copy == 1 { stem.to_string() } else { format!("{stem}#{copy}") });
            let name = names.find(|name| self.images.iter().all(|image| image.name != *name)).unwrap_or_default();
            self.images.push(Image { module: module.clone(), name, flat_base, symbols: OnceLock::new() });
            self.images.len() - 1
        });
        index as ModuleId
    }

    /// The module that a process has at a virtual address, and its own address for it.
    pub fn locate(&self, pid: u32, address: u64) -> (ModuleId, u64) {
        match self.map.find(pid, address) {
            Some((_, &Contents::Module { module, bias })) => (module, address.wrapping_sub(bias)),
            _ => (NO_MODULE, address),
        }
    }

    pub fn code(&mut self, (module, pc): (ModuleId, u64), word: Option<u32>) -> (CodeId, Code) {
        if let Some((id, _, code)) = self.code.get_full_mut(&(module, pc)) {
            code.word = code.word.or(word);
            return (id as CodeId, *code);
        }
        let symbol = self.images[module as usize].symbols().code_symbol(pc);
        let function = *self.by_symbol.entry((module, symbol.map(|symbol| symbol.range.start))).or_insert_with(|| {
            let entry = self.functions.entry((module, symbol.map_or(UNKNOWN.into(), |symbol| symbol.name().into())));
            let function = entry.index() as FunctionId;
            entry.or_default().extend(symbol.map(|symbol| symbol.range.clone()));
            function
        });
        let starts = symbol.filter(|symbol| symbol.starts_routine_at(pc)).map(|symbol| symbol.kind);
        let code = Code { function, starts, word };
        (self.code.insert_full((module, pc), code).0 as CodeId, code)
    }

    /// Writes all but the instructions.
    pub fn write(&self, db: &Connection) -> Result<()> {
        for (id, owner) in self.owners.iter().enumerate() {
            insert(db, "INSERT INTO _who VALUES (?, ?, ?, ?)", (id, owner.core, owner.el, owner.pid))?;
        }
        let mut functions = Bulk::new(db, "_functions");
        let mut used = vec![false; self.images.len()];
        for (id, ((module, name), ranges)) in self.functions.iter().enumerate() {
            used[*module as usize] = true;
            let pc = ranges.first().map(|range| range.start as i64);
            functions.push([int(id as u64), int(*module), name.clone().into(), pc.into()])?;
        }
        functions.flush()?;
        for (id, image) in self.images.iter().enumerate().filter(|(id, _)| used[*id]) {
            let file = (id != NO_MODULE as usize).then_some(&image.module);
            let sha256 = file.map(|file| format!("{:x}", Sha256::digest(&file.bytes)));
            let row = (id, &image.name, file.map(|file| &file.path), sha256);
            insert(db, "INSERT INTO _modules VALUES (?, ?, ?, ?)", row)?;
        }
        Ok(())
    }
}
