//! A program, library or kernel.

use crate::SymbolTable;
use std::fmt;
use std::sync::{Arc, OnceLock};

pub struct Module {
    pub path: String,
    /// The file: ELF, unless `symbols` stands in for its symbol table.
    pub bytes: Arc<[u8]>,
    /// Code addresses and names, for a file that is not ELF.
    pub symbols: Vec<(u64, String)>,
    table: OnceLock<SymbolTable>,
}

impl Module {
    pub fn new(path: String, bytes: Arc<[u8]>) -> Module {
        Module { path, bytes, symbols: Vec::new(), table: OnceLock::new() }
    }

    pub fn with_symbols(self, symbols: Vec<(u64, String)>) -> Module {
        Module { symbols, ..self }
    }

    /// Parsed by the first thread that asks. `flat_base` is the module's own address of its first byte, which only
    /// matters if it is not ELF.
    pub fn table(&self, flat_base: u64) -> &SymbolTable {
        self.table.get_or_init(|| SymbolTable::new(self, flat_base))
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
