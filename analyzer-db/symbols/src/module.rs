//! A program, library or kernel.

use crate::debug_files::{DebugFile, DebugFinder, DebugSearch, FileTree, SkippedFile, wanted_name};
use crate::elf::Elf;
use crate::{LineTable, ModuleDwarf, SymbolTable};
use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

/// Its symbols and DWARF are found and parsed by the first thread that asks for them.
pub struct Module {
    pub path: String,
    /// The file: ELF, unless `symbols` stands in for its symbol table.
    pub bytes: Arc<[u8]>,
    /// Code addresses and names, for a file that is not ELF.
    pub symbols: Vec<(u64, String)>,
    /// Where `path` is, if not on the host.
    tree: Option<Arc<dyn FileTree>>,
    finder: OnceLock<Arc<DebugFinder>>,
    debug_file: OnceLock<Option<DebugFile>>,
    table: OnceLock<SymbolTable>,
    own_table: OnceLock<SymbolTable>,
    dwarf: OnceLock<Option<Arc<ModuleDwarf>>>,
}

/// A module's symbol table has been stripped, and no debug file makes up for it.
pub struct MissingSymbols {
    /// The path in a debug folder that would, if the module has a build ID or a link.
    pub wanted: Option<PathBuf>,
}

impl Module {
    pub fn new(path: String, bytes: Arc<[u8]>) -> Module {
        let (symbols, tree, finder, debug_file, table, own_table, dwarf) = Default::default();
        Module { path, bytes, symbols, tree, finder, debug_file, table, own_table, dwarf }
    }

    pub fn with_symbols(self, symbols: Vec<(u64, String)>) -> Module {
        Module { symbols, ..self }
    }

    /// For a module that is not on the host.
    pub fn in_tree(self, tree: Arc<dyn FileTree>) -> Module {
        Module { tree: Some(tree), ..self }
    }

    /// Call it before anything is asked of the module, which otherwise has only its own file. It reads nothing yet.
    pub fn use_debug_search(&self, search: &Arc<DebugSearch>) {
        self.finder.get_or_init(|| Arc::new(DebugFinder::new(search.clone(), self.tree.clone(), self.path.clone())));
    }

    fn debug_file(&self) -> Option<&DebugFile> {
        let find = || {
            let lacks_something = |elf: &Elf| !elf.has_symbol_table() || !elf.has_dwarf();
            self.finder.get()?.separate(&Elf::parse(&self.bytes).filter(lacks_something)?)
        };
        self.debug_file.get_or_init(find).as_ref()
    }

    /// `flat_base` is the module's own address of its first byte, which only matters if it is not ELF.
    pub fn table(&self, flat_base: u64) -> &SymbolTable {
        match self.debug_file() {
            Some(file) => self.table.get_or_init(|| SymbolTable::new(self, Some(&file.bytes), flat_base)),
            None => self.own_table(flat_base),
        }
    }

    /// The same without any debug file, for decisions that bear on the guest's run.
    pub fn own_table(&self, flat_base: u64) -> &SymbolTable {
        self.own_table.get_or_init(|| SymbolTable::new(self, None, flat_base))
    }

    /// From its own file, or else from its debug file.
    pub fn dwarf(&self) -> Option<&Arc<ModuleDwarf>> {
        let load = || {
            let Some(finder) = self.finder.get() else { return ModuleDwarf::within(&self.bytes) };
            if Elf::parse(&self.bytes)?.has_dwarf() {
                ModuleDwarf::starting_at(&DebugFile { place: finder.module_place(), bytes: self.bytes.clone() }, finder)
            } else {
                ModuleDwarf::starting_at(self.debug_file()?, finder)
            }
        };
        self.dwarf.get_or_init(|| load().map(Arc::new)).as_ref()
    }

    /// The module's own addresses of the symbol of this name, from its own file or else from its debug file.
    pub fn variable(&self, name: &str) -> Option<std::ops::Range<u64>> {
        // One that is only referred to has no address.
        let find = |file: &[u8]| Elf::parse(file)?.symbol(name).filter(|addresses| addresses.start != 0);
        find(&self.bytes).or_else(|| find(&self.debug_file()?.bytes))
    }

    /// Such as `main+0x1c (main.c:12)`.
    pub fn describe(&self, flat_base: u64, address: u64) -> Option<String> {
        let place = self.table(flat_base).sure_place(address)?;
        Some(match LineTable::new(self).find(address) {
            Some(line) => format!("{place} ({}:{})", line.file, line.line),
            None => place,
        })
    }

    pub fn missing_symbols(&self) -> Option<MissingSymbols> {
        let own = Elf::parse(&self.bytes).filter(|elf| !elf.has_symbol_table() && self.symbols.is_empty())?;
        let debug_file = self.debug_file().and_then(|file| Elf::parse(&file.bytes));
        debug_file.is_none_or(|elf| !elf.has_symbol_table()).then(|| MissingSymbols { wanted: wanted_name(&own) })
    }

    /// The debug files that have been of no use so far.
    pub fn skipped_files(&self) -> Vec<SkippedFile> {
        self.finder.get().map(|finder| finder.skipped()).unwrap_or_default()
    }
}

impl PartialEq for Module {
    fn eq(&self, other: &Module) -> bool {
        (&self.path, &self.bytes, &self.symbols) == (&other.path, &other.bytes, &other.symbols)
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Module").field("path", &self.path).finish_non_exhaustive()
    }
}
