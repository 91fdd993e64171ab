//! Puts a history through the memory system, on a clock of its own, and counts nothing.

use super::{History, Touch, Use};
use crate::ledger::Ledger;
use crate::memory::MemorySystem;
use crate::{Cycle, Cycles, Records, Totals};
use pmusim_isa::{Access, AddressSpace, PlacedAccess, WalkSource};

/// How much of a whole line is written at once, before the time that the rest took.
const FIRST_STORE_BYTES: u8 = 16;

/// A core's translations at the time of a replay.
#[derive(Clone, Copy)]
pub struct PresentTables<'a> {
    pub space: AddressSpace,
    pub tables: &'a dyn WalkSource,
}

struct Replay<'a> {
    memory: &'a mut MemorySystem,
    present: &'a [PresentTables<'a>],
    time: Cycle,
    /// Thrown away.
    counted: (Totals, Records),
}

impl History {
    pub fn replay(&mut self, memory: &mut MemorySystem, present: &[PresentTables]) {
        memory.forget_times();
        let mut replay = Replay { memory, present, time: Cycle::RESET, counted: Default::default() };
        for touch in &self.digest.touches {
            match *touch {
                // Whether the line is streamed depends on how long its stores took.
                Touch::Use(whole) if whole.fills_line() && whole.gap > 0 => {
                    replay.use_again(&Use { bytes: FIRST_STORE_BYTES, gap: 1, ..whole });
                    replay.use_again(&whole.without_first(FIRST_STORE_BYTES));
                }
                _ => replay.touch_again(touch),
            }
        }
        self.earlier.iter().chain(&self.latest).for_each(|touch| replay.touch_again(touch));
        memory.forget_times();
        self.is_ahead = false;
    }
}

impl Replay<'_> {
    fn touch_again(&mut self, touch: &Touch) {
        match touch {
            Touch::Use(used) => self.use_again(used),
            Touch::Maintenance { core, operation } => self.memory.invalidate((*core).into(), operation),
            Touch::PowerDown { core } => self.memory.power_down((*core).into()),
        }
    }

    fn use_again(&mut self, used: &Use) {
        let Use { address, location, bytes, .. } = *used;
        let (core, PresentTables { space, tables }) = (usize::from(used.core), self.present[usize::from(used.core)]);
        // Only the present tables can be walked. They hold the upper half for every process.
        let is_mapped = used.regime == space.regime && (used.asid == space.asid || address.0 >> 55 & 1 != 0);
        self.memory.cores[core].enter(if is_mapped { space } else { AddressSpace::default() });
        let mut port = self.memory.port(core, Ledger::new(&mut self.counted.0, &mut self.counted.1), tables);
        self.time += Cycles(used.gap.into());
        self.time += match used.kind.map(|kind| Access::single(kind, bytes)) {
            None => port.fetch(address, location, self.time, Cycles::ZERO),
            Some(ref whole) => port.access(&[PlacedAccess { index: 0, whole, address, location, bytes }], self.time),
        };
    }
}
