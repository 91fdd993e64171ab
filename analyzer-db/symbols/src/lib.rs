//! ELF files, their symbols and source lines, and where each process has them.
//!
//! Internal to pmusim: this API may change in any release.

mod address_map;
mod disassembly;
pub mod elf;
mod lines;
mod module;
pub mod names;
mod table;

pub use address_map::AddressMap;
pub use disassembly::disassemble;
pub use lines::{Checksum, LinePlace, LineTable};
pub use module::Module;
pub use table::{Symbol, SymbolKind, SymbolTable};
