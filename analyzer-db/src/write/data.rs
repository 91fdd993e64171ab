//! Names the data that an access touched.

use super::catalog::{Catalog, CodeId, MappedContents, WhoId};
use super::insert::{insert, row, sql};
use anyhow::Result;
use indexmap::IndexSet;
use pmusim_model::record::Cost;
use pmusim_model::{Cause, Event};
use pmusim_symbols::SymbolKind;
use rusqlite::Connection;
use rustc_hash::FxBuildHasher;
use std::ops::Range;

pub type ObjectId = u32;

pub const NO_OBJECT: ObjectId = ObjectId::MAX;
const STACK: ObjectId = 0;
/// Where an access must lie, from the stack pointer, to count as the stack's if no symbol claims it.
const STACK_REACH: Range<i64> = -1024..8192;
/// Memory that has no name at all is told apart in blocks of this size.
const BLOCK_BYTES: u64 = 1 << 20;
/// So many small mappings, and so many large ones, are told apart by their addresses.
const MAX_ANONYMOUS: usize = 256;
const LARGE_MAPPING_BYTES: u64 = 1 << 20;
const RECENT_OBJECTS: usize = 4096;

/// Whether a data access can be the reason for this cost.
pub fn is_data_cost(cost: Cost) -> bool {
    use {Cause::*, Event::*};
    match cost {
        Cost::Cycles(cause) => match cause {
            LoadTlb | LoadL2 | LoadSnoop | LoadDram | LoadUncached | StoreTlb | StoreBuffer | Barrier => true,
            InstructionTlb | InstructionCache | FetchUncached | Fetch | Mispredict | Flush => false,
            AddressDependency | SimdDependency | LoadUse | Dependency | Issue | MultiCycle => false,
            Kernel | Sleep | Off | Unrecorded => false,
        },
        Cost::Event(event) => !matches!(
            event,
            L1I_CACHE
                | L1I_CACHE_REFILL
                | L1I_TLB_REFILL
                | L1I_TLB_WALK
                | L1I_MICRO_TLB_MISS
                | INST_RETIRED
                | DUAL_ISSUE
        ),
    }
}

#[derive(Clone, Default)]
struct RecentObject {
    id: ObjectId,
    /// Whether a symbol with a size says so.
    is_certain: bool,
    addresses: Range<u64>,
    who: WhoId,
    map_version: u64,
}

pub struct DataObjects {
    names: IndexSet<String, FxBuildHasher>,
    /// How many names there are of small and of large anonymous mappings.
    anonymous: [usize; 2],
    /// What each instruction accessed last, by its id.
    recent: Vec<RecentObject>,
}

impl DataObjects {
    pub fn new() -> DataObjects {
        let names = IndexSet::from_iter(["[stack]".to_owned()]);
        DataObjects { names, anonymous: [0; 2], recent: vec![RecentObject::default(); RECENT_OBJECTS] }
    }

    pub fn object(
        &mut self,
        code: CodeId,
        who: WhoId,
        address: u64,
        stack_pointer: u64,
        catalog: &Catalog,
    ) -> ObjectId {
        let object = &mut self.recent[code as usize % RECENT_OBJECTS];
        if !object.addresses.contains(&address) || object.who != who || object.map_version != catalog.map.version() {
            let (mut name, is_certain, addresses) = identify(catalog, catalog.who(who).pid, address);
            if name.starts_with("[mmap ") && !self.names.contains(&name) {
                let count = &mut self.anonymous[usize::from(addresses.end - addresses.start >= LARGE_MAPPING_BYTES)];
                if *count == MAX_ANONYMOUS { name = "[other mappings]".into() } else { *count += 1 }
            }
            let id = self.names.insert_full(name).0 as ObjectId;
            *object = RecentObject { id, is_certain, addresses, who, map_version: catalog.map.version() };
        }
        let is_stack = !object.is_certain && STACK_REACH.contains(&(address.wrapping_sub(stack_pointer) as i64));
        if is_stack { STACK } else { object.id }
    }

    pub fn write(&self, db: &Connection) -> Result<()> {
        self.names.iter().enumerate().try_for_each(|(id, name)| insert(db, sql!("objects"), row! { id, name }))
    }
}

/// The name of the data at an address, whether that is certain, and the addresses that share it.
fn identify(catalog: &Catalog, pid: u32, address: u64) -> (String, bool, Range<u64>) {
    let alone = address..address.saturating_add(1);
    match catalog.map.find(pid, address) {
        Some((mapping, MappedContents::Data(name))) => (name.to_string(), false, mapping.clone()),
        Some((mapping, &MappedContents::Module { module, bias })) => {
            let named = &catalog.modules[module as usize];
            let Some(symbol) = named.symbols().data_symbol(address.wrapping_sub(bias)) else {
                return (format!("[{}]", named.name), false, alone);
            };
            let (start, end) = (symbol.range.start.wrapping_add(bias), symbol.range.end.wrapping_add(bias));
            let name = match symbol.kind {
                SymbolKind::Section => format!("[{} {}]", named.name, symbol.name()),
                _ => symbol.name().into(),
            };
            (name, symbol.kind == SymbolKind::Whole, start.max(mapping.start)..end.min(mapping.end))
        }
        None => {
            let block = address / BLOCK_BYTES * BLOCK_BYTES;
            (
                format!("[memory at {block:#x}]"),
                false,
                catalog.map.gap(pid, address, block..block.saturating_add(BLOCK_BYTES)),
            )
        }
    }
}
