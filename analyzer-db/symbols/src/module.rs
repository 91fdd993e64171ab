//! A program, library or kernel.

use std::sync::Arc;

#[derive(Debug, PartialEq, Eq)]
pub struct Module {
    pub path: String,
    /// The file: ELF, unless `symbols` stands in for its symbol table.
    pub bytes: Arc<[u8]>,
    /// Code addresses and names, for a file that is not ELF.
    pub symbols: Vec<(u64, String)>,
}
