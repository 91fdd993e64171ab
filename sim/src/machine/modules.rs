//! Which file's code lies where, for naming addresses and finding symbols.

use pmusim_db::SymbolTable;
use pmusim_model::record::{Module, Note};
use std::cell::OnceCell;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

pub struct Mapped {
    /// `None` if every process has it.
    pub pid: Option<u32>,
    pub range: Range<u64>,
    pub bias: u64,
    pub module: Arc<Module>,
    /// Shared by every mapping of the module.
    symbols: Rc<OnceCell<SymbolTable>>,
}

impl Mapped {
    pub fn symbols(&self) -> &SymbolTable {
        self.symbols.get_or_init(|| SymbolTable::new(&self.module))
    }
}

#[derive(Default)]
pub struct Modules(Vec<Mapped>);

impl Modules {
    /// Follows a note, and says whether it changed anything.
    pub(super) fn update(&mut self, note: &Note) -> bool {
        let (Note::MapModule { pid, start, end, .. } | Note::Unmap { pid, start, end }) = *note else { return false };
        let before = self.0.len();
        self.0.retain(|mapped| mapped.pid != pid || mapped.range.start < start || mapped.range.end > end);
        let Note::MapModule { bias, module, .. } = note else { return self.0.len() != before };
        let twin = self.0.iter().find(|mapped| Arc::ptr_eq(&mapped.module, module));
        let symbols = twin.map(|mapped| mapped.symbols.clone()).unwrap_or_default();
        self.0.push(Mapped { pid, range: start..end, bias: *bias, module: module.clone(), symbols });
        true
    }

    /// In the order in which they were mapped.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Mapped> {
        self.0.iter()
    }

    /// Such as `PC 0x40200010 in main+0x10 (main.c:12)`.
    pub fn describe(&self, pid: u32, pc: u64) -> String {
        let holder = self.iter().rfind(|mapped| mapped.pid.is_none_or(|own| own == pid) && mapped.range.contains(&pc));
        let place = holder.and_then(|mapped| {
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
