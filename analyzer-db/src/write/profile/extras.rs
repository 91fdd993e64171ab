//! Sums the extras of each instruction and data object. This runs at every miss, so it finds its row in one look.

use super::sums::{Owner, SparseSums};
use crate::write::catalog::{Catalog, CodeId, WhoId};
use crate::write::data::{DataObjects, FoundObject, NO_OBJECT, STACK};
use crate::write::recent::Recent;
use pmusim_model::record::{CommonSums, DataUse, Extras};
use pmusim_model::{Event, VirtualAddress};
use rustc_hash::FxHashMap;

const NO_ROW: u32 = u32::MAX;

/// What an instruction was last charged for.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct RecentInstruction {
    pc: VirtualAddress,
    who: WhoId,
    code: CodeId,
    /// The low bits of the catalog's.
    code_version: u32,
    map_version: u32,
    object: FoundObject,
    /// Those for no object, for `object` and for the stack.
    rows: [u32; 3],
}

pub struct ExtraSums {
    recent: Recent<RecentInstruction>,
    rows: Vec<CommonSums>,
    row_of: FxHashMap<(CodeId, Owner), u32>,
    pub objects: DataObjects,
}

impl ExtraSums {
    pub fn new() -> ExtraSums {
        let (rows, row_of) = Default::default();
        ExtraSums { recent: Recent::new(), rows, row_of, objects: DataObjects::new() }
    }

    /// The extras of the instruction at `pc`, in whose cycles the bus clock ticked so often. Returns the instruction.
    #[inline]
    pub fn add(
        &mut self,
        (who, pc): (WhoId, VirtualAddress),
        extras: &Extras,
        ticks: u64,
        catalog: &mut Catalog,
        rest: &mut SparseSums,
    ) -> CodeId {
        let slot = ((pc.0 / 4) ^ (pc.0 >> 18) ^ u64::from(who).wrapping_mul(0x9e5)) as usize;
        let recent = &self.recent[slot];
        if (recent.pc, recent.who, recent.code_version) != (pc, who, catalog.code_version as u32) {
            self.meet(slot, who, pc, catalog);
        }
        let (way, object) = match extras.data {
            None => (0, NO_OBJECT),
            Some(data) => {
                let recent = &self.recent[slot];
                if !recent.object.holds(data) || recent.map_version != catalog.map.version() as u32 {
                    self.change_object(slot, data, catalog);
                }
                let object = &self.recent[slot].object;
                if object.yields_to_stack(data) { (2, STACK) } else { (1, object.id) }
            }
        };
        let (RecentInstruction { code, rows, .. }, owner) = (self.recent[slot], Owner { who, object });
        let row = if rows[way] == NO_ROW { self.find_row(slot, way, owner) } else { rows[way] };
        let (sums, mut common) = (&mut self.rows[row as usize], extras.common);
        if !common.try_add(Event::BUS_CYCLES.into(), ticks) {
            rest.add(code, owner, Event::BUS_CYCLES.into(), ticks);
        }
        sums.add(&common);
        if sums.is_large() {
            std::mem::take(sums).charges().for_each(|(id, amount)| rest.add(code, owner, id, amount));
        }
        extras.rare.iter().for_each(|&(id, amount)| rest.add(code, owner, id, amount));
        code
    }

    #[inline(never)]
    fn meet(&mut self, slot: usize, who: WhoId, pc: VirtualAddress, catalog: &mut Catalog) {
        let (code, code_version) = (catalog.code_at(catalog.who(who).pid, pc), catalog.code_version as u32);
        self.recent
            .replace(slot, RecentInstruction { pc, who, code, code_version, rows: [NO_ROW; 3], ..Default::default() });
    }

    #[inline(never)]
    fn change_object(&mut self, slot: usize, data: DataUse, catalog: &Catalog) {
        let recent = &mut self.recent[slot];
        let object = self.objects.find(catalog.who(recent.who).pid, data, catalog);
        if std::mem::replace(&mut recent.object, object).id != object.id {
            recent.rows[1] = NO_ROW;
        }
        recent.map_version = catalog.map.version() as u32;
    }

    #[inline(never)]
    fn find_row(&mut self, slot: usize, way: usize, owner: Owner) -> u32 {
        let recent = &mut self.recent[slot];
        recent.rows[way] = *self.row_of.entry((recent.code, owner)).or_insert_with(|| {
            self.rows.push(CommonSums::default());
            self.rows.len() as u32 - 1
        });
        recent.rows[way]
    }

    pub fn drain_into(&mut self, sums: &mut SparseSums) {
        for ((code, owner), row) in self.row_of.drain() {
            self.rows[row as usize].charges().for_each(|(id, amount)| sums.add(code, owner, id, amount));
        }
        self.rows.clear();
        self.recent.clear();
    }

    /// With what draining it will add.
    pub fn size(&self) -> usize {
        3 * size_of_val(&self.rows[..])
    }
}
