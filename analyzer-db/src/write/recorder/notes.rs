//! Follows what the simulator says beyond timing.

use super::Recorder;
use crate::write::catalog::{CodeId, MappedContents};
use crate::write::insert::{insert, row, sql};
use crate::write::interrupts::InterruptRow;
use crate::write::patterns::Placement;
use crate::{Finding, Note};
use anyhow::Result;
use pmusim_model::VirtualAddress;
use std::ops::Range;

impl Recorder<'_> {
    pub(super) fn note(&mut self, note: Note) -> Result<()> {
        match note {
            Note::MapModule { pid, start, end, bias, module } => {
                let module = self.catalog.module(module, start.wrapping_sub(bias));
                self.remap(pid, start..end, Some(MappedContents::Module { module, bias }));
            }
            Note::MapData { pid, start, end, name } => {
                self.remap(pid, start..end, Some(MappedContents::Data(name.into())));
            }
            Note::Unmap { pid, start, end } => self.remap(pid, start..end, None),
            Note::Process { pid, name } => {
                self.pools.name(pid, &name);
                insert(self.db, sql!("processes"), row! { pid, name })?;
            }
            Note::ProcessEnded { pid } => {
                self.pools.end(pid);
                if self.calls.nodes() >= self.next_pooling {
                    self.pool_processes(false)?;
                }
            }
            Note::Interrupt { core, intid, raised_cycle, taken_cycle, return_cycle, pc } => {
                let code = self.code_at(self.pids.get(usize::from(core)).copied().unwrap_or(0), pc);
                self.interrupts.add(InterruptRow { core, intid, raised_cycle, taken_cycle, return_cycle, code })?;
            }
            Note::Unplaced { core, cycles } => self.sums.add_unplaced(core, cycles, &mut self.catalog),
            Note::Finding(Finding { code: name, core, pid, cycle, pc, message, advice }) => {
                let code = self.code_at(pid, pc);
                insert(self.db, sql!("findings"), row! { name, core, pid, cycle, code, message, advice })?;
            }
        }
        Ok(())
    }

    fn code_at(&mut self, pid: u32, pc: VirtualAddress) -> CodeId {
        self.catalog.code(self.catalog.locate(pid, pc), None).0
    }

    fn remap(&mut self, pid: Option<u32>, addresses: Range<u64>, contents: Option<MappedContents>) {
        let is_module = |contents: &MappedContents| matches!(contents, MappedContents::Module { .. });
        let adds_code = contents.as_ref().is_some_and(is_module);
        let displaced = self.catalog.map.replace(pid, addresses, contents);
        if adds_code || displaced.iter().any(|(_, contents)| is_module(contents)) {
            self.patterns.forget_placements(pid);
            self.context.placement = Placement::UNKNOWN;
        }
    }
}
