//! ELF files, their symbols and source lines, and where each process has them.
//!
//! Internal to pmusim: this API may change in any release.

mod disassembly;
pub mod encoding;
mod lines;
pub mod names;
mod table;

pub use disassembly::disassemble;
pub use lines::{Checksum, Line, Lines, with_lines};
pub use table::{Kind, Symbol, SymbolTable};

use std::sync::Arc;

#[derive(Debug, PartialEq, Eq)]
pub struct Module {
    pub path: String,
    /// The file: ELF, unless `symbols` stands in for its symbol table.
    pub bytes: Arc<[u8]>,
    /// Code addresses and names, for a file that is not ELF.
    pub symbols: Vec<(u64, String)>,
}
